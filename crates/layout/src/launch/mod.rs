//! Parameter blocks that the planner fills in and the copy kernels read.
//!
//! All are plain data with one layout on host and device. They change along
//! with the kernels and are not a stable interface.

mod catalog;
mod divisor;
mod params;
mod walk;

pub use catalog::{Family, KERNELS, Kernel};
pub use divisor::{Digit, Divisor};
pub use params::*;
pub use walk::Walk;
