//! The CPU back end.
//!
//! [`plan`] cuts a copy into tiles and picks a few [`kernel`]s for them. [`run`] shares the
//! work among threads and walks the tiles. Kernels are written once, over [`vector`].

mod kernel;
pub(crate) mod plan;
pub(crate) mod run;
mod thresholds;
mod vector;

pub use plan::Stores;
#[cfg(any(test, feature = "tuning"))]
pub use vector::Isa;
