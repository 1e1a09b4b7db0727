//! The CUDA driver's functions and objects.
//!
//! It decides nothing: when work runs and when memory goes is up to [`crate::gpu::order`].
//! Each file imports only from those before it in this list: `api`, `load`, `call`, `gpu`,
//! `handle`, `event`, `exposure`, `stream`, then the rest.

mod allocation;
mod api;
mod call;
mod event;
mod exposure;
pub(crate) mod faults;
#[cfg_attr(not(feature = "tuning"), allow(unreachable_pub))]
mod function;
mod gpu;
pub(crate) mod graph;
mod handle;
pub(crate) mod load;
mod memcpy;
#[cfg_attr(not(feature = "bindings"), allow(dead_code, unreachable_pub))]
pub(crate) mod pointer;
mod stream;

pub(crate) use allocation::{Allocation, KEPT_BYTES, drain};
pub(crate) use event::Event;
#[cfg(feature = "cudarc")]
pub(crate) use event::SliceEvent;
#[cfg_attr(not(feature = "tuning"), allow(unreachable_pub))]
pub use function::Function;
pub(crate) use function::launch_named;
pub use gpu::device_count;
pub(crate) use gpu::{Entered, Gpu, Relaxed, managed_is_shared};
pub(crate) use handle::{Capture, Handle};
pub use stream::Stream;
