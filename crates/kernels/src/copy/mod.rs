//! The bodies of the copy kernels.
//!
//! Each takes the addresses of the first source and destination words, its
//! parameters and its block's index. They share one contract: the planner made
//! the parameters and launch shape for this kernel, for two valid views that do
//! not overlap and whose addresses have the alignment that it was told.

mod direct;
mod ends;
mod entries;
mod params;
mod tile;

#[cfg(not(target_arch = "nvptx64"))]
pub use entries::{run_batch_thread, run_thread};
use {ends::Ends, params::Params};
