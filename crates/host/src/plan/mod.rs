//! From two layouts to plain data that says how to copy. Nothing here touches memory.

mod canonical;
#[cfg(any(feature = "cuda", feature = "tuning"))]
pub(crate) mod gpu;
mod jobs;

#[cfg(any(feature = "cuda", feature = "tuning"))]
mod pieces;

pub(crate) use canonical::{Axis, Canonical};
pub(crate) use jobs::{Job, Kind};
#[cfg(any(feature = "cuda", feature = "tuning"))]
pub(crate) use pieces::{Piece, Pieces};
