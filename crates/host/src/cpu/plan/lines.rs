//! Which cache lines of a tile to ask for ahead of its turn.

use super::tile::Tile;
use crate::cpu::vector::CACHE_LINE;
use crate::problem::{DST, SRC};

/// The cache lines of a tile that are worth asking for.
#[derive(Default)]
pub(in crate::cpu) struct Lines {
    /// Offsets, each with its side in bit 0.
    offsets: Vec<isize>,
    /// How many of them are needed where the destination starts on a line.
    aligned: usize,
}

impl Lines {
    pub(super) fn new(tile: &Tile, streams: bool) -> Self {
        let mut offsets = Vec::from_iter(tile.lines(SRC, false).map(|line| line | 1));
        let reads = offsets.len();
        // Streams leave only a run's partial lines to be fetched.
        offsets.extend(tile.lines(DST, streams).map(|line| line & !1));
        let aligned = match streams && tile.writes_whole_lines() {
            true => reads,
            false => offsets.len(),
        };
        Self { offsets, aligned }
    }

    #[inline]
    pub(in crate::cpu) fn for_destination(&self, dst: *const u8) -> &[isize] {
        match dst.addr() % CACHE_LINE {
            0 => &self.offsets[..self.aligned],
            _ => &self.offsets,
        }
    }
}
