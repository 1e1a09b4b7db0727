//! The CUDA driver's functions and objects.
//!
//! It decides nothing: when work runs and when memory goes is up to [`crate::order`].
//! Each file imports only from those before it in this list: `api`, `load`, `call`, `gpu`,
//! `stream`, then the rest.

mod allocation;
mod api;
mod call;
mod event;
mod gpu;
pub(crate) mod graph;
mod kernel;
pub(crate) mod load;
pub(crate) mod pointer;
mod stream;

pub(crate) use allocation::{Allocation, KEPT_BYTES, drain};
pub(crate) use event::{Event, EventHandle};
pub use gpu::device_count;
pub(crate) use gpu::{Entered, Gpu, Relaxed, managed_is_shared};
pub(crate) use kernel::Kernel;
pub use stream::Stream;
pub(crate) use stream::{Capture, Handle};
