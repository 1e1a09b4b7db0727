//! What each kernel is told about a copy, apart from its two addresses.
//!
//! The host's planner fills these in. All are plain data with one layout on host and
//! device. They change along with the kernels and are not a stable interface.
//!
//! A kernel reads them through the constant cache, which is empty when it starts. Each line of 64
//! bytes that it touches then costs about 60 ns, one after another, which is a twentieth of a small
//! copy. So fields lie with those that the same kernels read.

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

/// Whether this offset in a kernel's parameters starts a line of the constant cache, on sm_90.
const fn starts_line(offset: usize) -> bool {
    offset % 64 == 32
}
