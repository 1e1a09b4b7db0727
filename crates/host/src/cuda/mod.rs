//! Streams, and what else is particular to NVIDIA GPUs.
//!
//! All work is done in each GPU's primary context, which PyTorch, CuPy, JAX, `cust`
//! and `cudarc` share, and leaves the caller's current context as it was.

mod scope;

/// The version of `cust` that this crate's interface uses.
pub use cust;
pub use restride_kernels::{DeviceView, DeviceViewMut};
pub use scope::Scope;

pub use crate::driver::{Stream, finish_releases};
pub use crate::gpu::staged::set_staging_limit;
