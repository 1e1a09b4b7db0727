//! The GPU back end.
//!
//! It works in each GPU's primary context, which PyTorch, CuPy, JAX, `cust` and
//! `cudarc` share, and leaves the caller's current context as it was.

mod allocation;
pub(crate) mod batch;
mod copy;
mod driver;
mod event;
mod gpu;
mod graph;
mod launch;
mod order;
pub(crate) mod pointer;
mod release;
mod scope;
mod staged;
mod stream;
mod tracker;

pub(crate) use allocation::allocate;
pub(crate) use copy::{copy, plan};
/// The version of `cust` that this crate's interface uses.
pub use cust;
pub use release::finish_releases;
pub use restride_kernels::{DeviceView, DeviceViewMut};
pub use scope::Scope;
pub use staged::set_staging_limit;
pub(crate) use stream::Handle;
pub use stream::Stream;
pub(crate) use tracker::Tracker;
