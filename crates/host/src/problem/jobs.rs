//! The pairs of a batch, as addresses and canonical copies.

use super::{Addresses, Key};
use crate::Memory;

/// One pair that is not empty.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Job {
    pub(crate) at: Addresses,
    /// The number of its [`Kind`].
    pub(crate) kind: u32,
    /// Its place among the pairs.
    pub(crate) index: u32,
    /// The number of its guards.
    pub(crate) guards: u32,
    /// Whether its two sides share memory.
    pub(crate) overlaps: bool,
}

/// What jobs that differ only in their addresses have in common.
#[derive(Clone, PartialEq)]
pub(crate) struct Kind {
    pub(crate) copy: Key,
    pub(crate) memories: [Memory; 2],
}

impl Kind {
    #[cfg(feature = "cuda")]
    pub(crate) fn needs_gpu(&self) -> bool {
        self.memories.iter().any(|memory| memory.needs_gpu())
    }
}

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [dst, src] = self.memories;
        write!(f, "{} (to {dst} from {src})", self.copy.to_copy())
    }
}
