//! From two layouts to plain data that says how to copy. Nothing here touches memory.

mod canonical;
#[cfg(any(feature = "cuda", feature = "simulator"))]
pub(crate) mod gpu;

#[cfg(any(feature = "cuda", feature = "simulator"))]
mod pieces;

pub(crate) use canonical::{Axis, Canonical};
#[cfg(any(feature = "cuda", feature = "simulator"))]
pub(crate) use pieces::{Piece, Pieces};
