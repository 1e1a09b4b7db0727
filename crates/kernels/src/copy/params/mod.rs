//! What each kernel is told about a copy, apart from its two addresses.
//!
//! The host's planner fills these in. All are plain data with one layout on host and
//! device. They change along with the kernels and are not a stable interface.

mod batch;
mod direct;
mod divisor;
mod join;
mod map;
mod matrix;
mod shuffle;
mod tile;
mod walk;

pub use batch::*;
pub use direct::*;
pub use divisor::{Digit, Divisor};
pub use join::*;
pub use map::*;
pub use matrix::*;
pub use shuffle::*;
pub use tile::*;
pub use walk::Walk;
