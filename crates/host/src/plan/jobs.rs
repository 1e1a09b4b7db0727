//! The pairs of a batch, as addresses and canonical copies.

use super::{Axis, Canonical};
use crate::Memory;
use crate::threads::Ends;

/// One pair that is not empty.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Job {
    /// The first units.
    pub(crate) ends: Ends,
    pub(crate) kind: u32,
    /// Its place among the pairs.
    pub(crate) index: usize,
    pub(crate) guards: u32,
    /// Whether its two sides share memory.
    pub(crate) overlaps: bool,
}

/// What jobs that differ only in their addresses have in common.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Kind {
    pub(crate) unit: usize,
    pub(crate) axes: Box<[Axis]>,
    /// That of the destination and that of the source.
    pub(crate) memories: [Memory; 2],
}

impl Kind {
    pub(crate) fn copy(&self) -> Canonical {
        Canonical::of(self.unit, self.axes.iter().copied())
    }

    #[cfg(feature = "cuda")]
    pub(crate) fn needs_gpu(&self) -> bool {
        self.memories.iter().any(|memory| memory.needs_gpu())
    }
}
