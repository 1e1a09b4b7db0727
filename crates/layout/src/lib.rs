//! Strided layouts: where each element of an N-dimensional array lies in memory.
//!
//! A [`Layout`] maps indices to byte offsets and owns no memory. It can be sliced, permuted,
//! broadcast and reshaped, and asked whether it is contiguous, addresses a byte twice or overlaps
//! another. [`FixedLayout`] is its compact form for kernels.
//!
//! The crate needs neither `std` nor an allocator. Bad input is an [`Error`], never a panic.
//!
//! ```
//! use restride_layout::{Layout, s};
//!
//! let image = Layout::c(&[480, 640, 3], 1)?;
//! let red = image.slice(s![..., 0])?;
//! let green_upside_down = image.slice(s![..;-1, .., 1])?;
//!
//! assert_eq!(green_upside_down.byte_strides(), [-1920, 3]);
//! assert_eq!(green_upside_down.byte_offset_of(&[479, 2])?, 7);
//! assert!(!red.overlaps(0, &green_upside_down, 0));
//! # Ok::<(), restride_layout::Error>(())
//! ```

#![no_std]
#![warn(missing_debug_implementations)]

mod address;
mod cache;
mod construct;
mod contiguity;
#[doc(hidden)]
pub mod convert;
mod error;
mod fixed;
mod index;
mod layout;
mod offset;
mod overlap;
mod slice;
mod solver;
mod transform;

pub use address::ByteOffsets;
pub use cache::Cache;
pub use construct::Order;
pub use error::{Error, Result};
pub use fixed::FixedLayout;
pub use index::Index;
pub use layout::Layout;
pub use slice::{Slice, SliceRange};

/// The most axes that a [`Layout`] can have.
pub const MAX_RANK: usize = 64;

/// One value for each axis, stored inline.
pub type Axes<T> = arrayvec::ArrayVec<T, MAX_RANK>;
