//! Asks for the next tile's cache lines, a few at a time, while one tile is copied.

use crate::cpu::vector::Vector;
use crate::problem::Addresses;

/// Each byte that a kernel writes earns `rate` of these, and each line costs one.
const LINE_PRICE: usize = 1 << 16;

pub(in crate::cpu) struct Prefetcher<'a> {
    /// The offsets that are left, each with its side in bit 0.
    lines: &'a [isize],
    /// The destination and the source.
    bases: [*const u8; 2],
    rate: usize,
    credit: usize,
}

impl<'a> Prefetcher<'a> {
    /// Spreads `lines` over the writing of so many bytes.
    #[inline(always)]
    pub(in crate::cpu) fn new(lines: &'a [isize], at: Addresses, bytes: usize) -> Self {
        let rate = (lines.len() * LINE_PRICE).div_ceil(bytes);
        Self {
            lines,
            bases: [at.dst, at.src],
            rate,
            credit: 0,
        }
    }

    #[inline(always)]
    pub(in crate::cpu) fn none() -> Self {
        let (dst, src) = (std::ptr::null_mut(), std::ptr::null());
        Self::new(&[], Addresses { dst, src }, 1)
    }

    /// Notes that `bytes` were written.
    #[inline(always)]
    pub(in crate::cpu) fn tick<V: Vector>(&mut self, bytes: usize) {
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
