//! Asks for the next tile's cache lines, a few at a time, while one tile is copied.

use super::tile::Tile;
use super::vector::{LINE, Vector};

/// Each byte that a kernel writes earns `rate` of these, and each line costs one.
const LINE_PRICE: usize = 1 << 16;

/// The cache lines of a tile that are worth asking for.
#[derive(Default)]
pub(super) struct Lines {
    /// Offsets, with bit 0 set for those from the destination.
    offsets: Vec<isize>,
    /// How many of them are needed where the destination starts on a line.
    aligned: usize,
}

impl Lines {
    pub(super) fn new(tile: &Tile, streams: bool) -> Self {
        let mut offsets = Vec::from_iter(tile.lines(false, false).map(|line| line & !1));
        let reads = offsets.len();
        // Streams leave only a run's partial lines to be fetched.
        offsets.extend(tile.lines(true, streams).map(|line| line | 1));
        let aligned = match streams && tile.writes_whole_lines() {
            true => reads,
            false => offsets.len(),
        };
        Self { offsets, aligned }
    }

    #[inline]
    pub(super) fn for_destination(&self, dst: *const u8) -> &[isize] {
        match dst.addr() % LINE {
            0 => &self.offsets[..self.aligned],
            _ => &self.offsets,
        }
    }
}

pub(super) struct Ahead<'a> {
    /// What is left of the [`Lines`].
    lines: &'a [isize],
    /// The source and the destination.
    bases: [*const u8; 2],
    rate: usize,
    credit: usize,
}

impl<'a> Ahead<'a> {
    /// Spreads `lines` over the writing of so many bytes.
    #[inline(always)]
    pub(super) fn new(lines: &'a [isize], dst: *const u8, src: *const u8, bytes: usize) -> Self {
        let rate = (lines.len() * LINE_PRICE).div_ceil(bytes);
        Self {
            lines,
            bases: [src, dst],
            rate,
            credit: 0,
        }
    }

    #[inline(always)]
    pub(super) fn none() -> Self {
        Self::new(&[], std::ptr::null(), std::ptr::null(), 1)
    }

    /// Notes that `bytes` were written.
    #[inline(always)]
    pub(super) fn tick<V: Vector>(&mut self, bytes: usize) {
        self.credit += bytes * self.rate;
        while self.credit >= LINE_PRICE
            && let [line, rest @ ..] = self.lines
        {
            // SAFETY: a prefetch takes any address.
            unsafe { V::prefetch(self.bases[*line as usize & 1].wrapping_offset(*line)) };
            (self.lines, self.credit) = (rest, self.credit - LINE_PRICE);
        }
    }
}
