//! The destination side of a matrix: cells to global memory.

use super::{SKIPPED, Tile};
use crate::arch;
use crate::copy::params::{CHUNK, Features, SECTOR, Storers, Stores};
use crate::copy::registers::{select, unroll, window};
use crate::copy::{Width, with_width};

impl Tile<'_> {
    #[inline(always)]
    fn storers(&self) -> Storers {
        let is_constant = self.has(Features::SQUARE) && self.stores(Stores::Words);
        select(is_constant, Storers::SQUARE, self.params.storers)
    }

    /// This thread's first row, and its lane among those that store it.
    #[inline(always)]
    fn store_place(&self) -> (u32, u32) {
        let storers = self.storers();
        let row = storers.by_width.divide(arch::thread_index());
        let lane = arch::thread_index() - row * storers.width;
        let is_spare = row >= storers.depth;
        (if is_spare { self.rows } else { row }, lane)
    }

    /// Stores rows that have no gaps in aligned chunks, wherever they start.
    ///
    /// With a halo, the seam between two tiles moves up to a sector boundary, row by row, so
    /// that no two blocks write parts of one sector.
    ///
    /// # Safety
    /// The tables and the cells must be complete.
    #[inline(always)]
    pub(super) unsafe fn store_chunks(&self) {
        let (params, word) = (self.params, self.kernel.word);
        let (mut row, lane) = self.store_place();
        let is_last = self.first_position + self.positions == params.length;
        let seam_mask = if params.reach == params.step {
            0
        } else {
            SECTOR - 1
        };
        let last = self.kernel.store.times(self.cells) - CHUNK;
        while row < self.rows {
            // SAFETY: the row is the tile's.
            let [dst, _] = unsafe { self.row(row) };
            let skew = (dst as u32).wrapping_neg() & seam_mask;
            let start = if self.first_position == 0 {
                0
            } else {
                skew as i32
            };
            let end = if is_last {
                word.times(self.positions)
            } else {
                word.times(params.step) + skew
            } as i32;
            let mut at = start - ((dst as u32).wrapping_add(start as u32) % SECTOR) as i32
                + (lane * CHUNK) as i32;
            while at < end && self.keeps(dst) {
                // It spans two shared chunks. One that the tile lacks holds none of the bytes that it stores.
                let cell =
                    |byte: i32| self.cells_of(row) + (byte.max(0) as u32 & !(CHUNK - 1)).min(last);
                // SAFETY: the cells are complete, and the bytes from `start` to `end` are the tile's.
                unsafe {
                    let first = arch::load_shared::<16>(cell(at));
                    let second = arch::load_shared::<16>(cell(at + CHUNK as i32 - 1));
                    let chunk = window(first, second, at as u32 % CHUNK, word.bytes());
                    self.operands.store_part(
                        dst.wrapping_add_signed(at.into()),
                        chunk,
                        [Width::of(CHUNK as usize), word],
                        start - at..end - at,
                    );
                }
                at += (self.storers().width * CHUNK) as i32;
            }
            row += self.storers().depth;
        }
    }

    /// Stores word by word, so rows may have gaps.
    ///
    /// # Safety
    /// The tables and the cells must be complete.
    #[inline(always)]
    pub(super) unsafe fn store_words(&self) {
        const TOGETHER: usize = 4;
        let (params, word) = (self.params, self.kernel.word);
        let is_square = self.has(Features::SQUARE);
        let storers = self.storers();
        let (mut first, lane) = self.store_place();
        // With a constant end, the loop over positions unrolls.
        let end = if is_square {
            self.packing.times(self.cells)
        } else {
            self.positions
        };
        while first < self.rows {
            let row = |at: usize| first + at as u32 * storers.depth;
            // A square tile has loaded as many rows as its threads take.
            let loaded = |at: usize| row(at).min(if is_square { u32::MAX } else { self.rows - 1 });
            let (mut dsts, mut start) = ([0; TOGETHER], 0);
            // SAFETY: the rows and the positions are the tile's, and each word has one thread.
            unsafe {
                unroll!(at < TOGETHER => dsts[at] = self.row(loaded(at))[0]);
                while start < end {
                    let position = start + lane;
                    start += storers.width;
                    if position >= self.positions {
                        continue;
                    }
                    let [offset, ..] = arch::load_shared::<4>(
                        arch::shared_base() + u32::from(params.dst_table) + 4 * position,
                    );
                    let is_skipped = self.has(Features::INDEXES_POSITIONS) && offset == SKIPPED;
                    let mut held = [[0; 4]; TOGETHER];
                    unroll!(at < TOGETHER => {
                        let shared = self.cells_of(loaded(at)) + word.times(position);
                        held[at] = with_width!(word, |WORD| arch::load_shared::<WORD>(shared));
                    });
                    unroll!(at < TOGETHER => if row(at) < self.rows && self.keeps(dsts[at]) && !is_skipped {
                        let address = dsts[at].wrapping_add_signed((offset as i32).into());
                        match self.has(Features::UNALIGNED_DST) {
                            true => self.operands.store_singly(address, held[at], Width(0), 0..word.bytes() as i32),
                            false => with_width!(word, |WORD| self.operands.store::<WORD>(address, held[at])),
                        }
                    });
                }
            }
            if is_square {
                break;
            }
            first = row(TOGETHER);
        }
    }
}
