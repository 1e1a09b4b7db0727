//! Streams, and what else is particular to NVIDIA GPUs.
//!
//! The driver is loaded when the first stream is made. All work is done in each GPU's
//! primary context, which PyTorch, CuPy, JAX, `cust` and `cudarc` share, or in a green
//! context within it, and leaves the caller's current context as it was.

mod launch;
mod scope;

/// The version of `cust` that this crate's interface uses.
#[cfg(feature = "cust")]
pub use cust;
pub use launch::{Arguments, Grid};
pub use restride_kernels::{DeviceView, DeviceViewMut};
pub use scope::Scope;

pub use crate::gpu::driver::{Stream, device_count};
pub use crate::gpu::order::{Foreign, Host};
pub use crate::gpu::run::staged::set_staging_limit;
