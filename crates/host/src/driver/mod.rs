//! The CUDA driver's objects, and the order and lifetime of memory that work is queued on.
//!
//! It knows nothing of views or copies.

mod allocation;
pub(crate) mod call;
mod context;
mod event;
pub(crate) mod graph;
mod launch;
pub(crate) mod pointer;
mod release;
mod stream;
mod tracker;

pub(crate) use allocation::{Allocation, allocate};
pub(crate) use context::Entered;
pub(crate) use event::Event;
pub(crate) use launch::start;
pub use release::finish_releases;
pub(crate) use stream::Handle;
pub use stream::Stream;
pub(crate) use tracker::Tracker;
