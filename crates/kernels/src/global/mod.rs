//! Typed access to global memory. Its types come only from the host or from
//! `unsafe` code, so no hint can land on shared or local memory.

mod pointer;
mod view;
mod words;

pub use pointer::{GlobalPtr, GlobalPtrMut};
pub use view::{DeviceView, DeviceViewMut};
