//! Asks for the next tile's cache lines, a few at a time, while one tile is copied.

use super::vector::Vector;

/// Each byte that a kernel writes earns `rate` of these, and each line costs one.
const LINE_PRICE: usize = 1 << 16;

pub(super) struct Ahead<'a> {
    /// Offsets, with bit 0 set for those from the destination.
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
