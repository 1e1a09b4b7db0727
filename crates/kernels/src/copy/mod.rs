//! The copy kernels, and the parameters that the host gives them.
//!
//! Each body takes its constants, the addresses of the first destination and source
//! words, its parameters and its block's index. They share one contract: the planner made
//! the parameters and launch shape for this kernel, for two valid views that do
//! not overlap and whose addresses have the alignment that it was told.

mod arguments;
mod catalog;
mod columns;
mod convert;
mod direct;
mod direct_map;
mod entries;
mod indices;
mod join;
mod matrix;
mod operands;
pub mod params;
mod registers;
mod shuffle;
mod tile;

pub use catalog::{Family, Kernel, Width};
#[cfg(not(target_arch = "nvptx64"))]
pub use entries::{params_bytes, run_batch_thread, run_thread};
use {arguments::Arguments, catalog::with_width, operands::Operands};
