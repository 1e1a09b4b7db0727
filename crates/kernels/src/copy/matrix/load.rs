//! The source side of a matrix.

use super::Tile;
use super::cells::Row;
use crate::arch::{self, Word};
use crate::copy::params::{Features, MATRIX_SLOTS, MATRIX_WORDS};
use crate::copy::registers::{reversed, unroll, window};
use crate::copy::with_width;

impl Tile<'_> {
    /// The address of a linear position, or of an offset from the table.
    #[inline(always)]
    fn source(&self, row: Row, position: i32) -> u64 {
        arch::add_product(row.src, position, self.params.src_stride)
    }

    /// What [`Tile::source`] takes for each word of a `cell` for each slot. One outside the row
    /// repeats its last.
    ///
    /// # Safety
    /// As for [`Tile::load_words`].
    #[inline(always)]
    unsafe fn find_words(&self, row: Row, cell: impl Fn(u32) -> u32) -> [i32; MATRIX_WORDS] {
        let (mut found, packing) = ([0; MATRIX_WORDS], self.packing);
        if self.has(Features::LINEAR) {
            // A position before the row wraps, and so comes to the last too.
            let last = if self.is_even() {
                u32::MAX
            } else {
                row.count as u32 - 1
            };
            unroll!(at < MATRIX_WORDS => {
                let first = self.position(row, cell(packing.count_in(at as u32)));
                let position = (first as u32).wrapping_add(at as u32 & (packing.bytes() - 1));
                found[at] = position.min(last) as i32;
            });
            return found;
        }
        let table = arch::shared_base() + u32::from(self.params.src_table);
        with_width!(packing, |COUNT| {
            const ENTRIES: usize = if COUNT < 4 { COUNT } else { 4 };
            unroll!(group < MATRIX_WORDS.min(MATRIX_SLOTS * COUNT) / ENTRIES => {
                let slot = (group * ENTRIES / COUNT) as u32;
                let at = (group * ENTRIES) as u32 - slot * COUNT as u32;
                // SAFETY: the table covers whole cells.
                let entries = unsafe { arch::load_shared::<{ 4 * ENTRIES }>(table + 4 * (cell(slot) * COUNT as u32 + at)) };
                unroll!(next < ENTRIES => found[group * ENTRIES + next] = entries[next] as i32);
            });
        });
        found
    }

    /// Loads the words of a `cell` for each slot, one by one. All are in flight before the first is used.
    ///
    /// # Safety
    /// The tables that it loads by must be complete, and the row and each cell must be the tile's.
    #[inline(always)]
    pub(super) unsafe fn load_words(
        &self,
        row: Row,
        cell: impl Fn(u32) -> u32,
    ) -> [Word; MATRIX_WORDS] {
        // SAFETY: the contract is the same.
        let found = unsafe { self.find_words(row, cell) };
        let (mut words, kernel) = ([[0; 4]; MATRIX_WORDS], self.kernel);
        unroll!(at < MATRIX_WORDS => if (at as u32) < self.packing.times(kernel.slots) {
            let address = self.source(row, found[at]);
            // SAFETY: this is a word of the row.
            words[at] = unsafe {
                match self.has(Features::UNALIGNED_SRC) {
                    true => self.operands.load_bytes(address, kernel.load.bytes()),
                    // Only the first few words can be as wide as a chunk.
                    false => with_width!(kernel.load, |LOAD| match LOAD < 16 || at < MATRIX_SLOTS {
                        true => self.operands.load::<LOAD>(address),
                        false => [0; 4],
                    }),
                }
            };
        });
        words
    }

    /// The same for whole cells, whose words follow each other in the source. Each comes out of one
    /// aligned load or two, along with bytes that are not its own. Those past the tile are left out.
    /// So are loads with no word of the row, which could meet a page that is not mapped.
    ///
    /// # Safety
    /// As for [`Tile::load_words`].
    #[inline(always)]
    pub(super) unsafe fn load_cells(
        &self,
        row: Row,
        cell: impl Fn(u32) -> u32,
    ) -> [Word; MATRIX_SLOTS] {
        let (kernel, width) = (self.kernel, self.kernel.loaded_width());
        let (is_ragged, is_reversed) = (self.has(Features::RAGGED), self.has(Features::REVERSED));
        let first = self
            .operands
            .src
            .wrapping_add_signed(self.params.src_span[0]);
        let span = self.params.src_span[1].wrapping_sub(self.params.src_span[0]) as u64;
        let lowest = self.source(row, if is_reversed { row.count - 1 } else { 0 });
        let length = u64::from(row.count as u32) << kernel.load.0;
        let is_inside = |address: u64| address.wrapping_sub(lowest) < length;
        let last = self.packing.bytes() as i32 - 1;
        // Loads that start in so many of the source's first bytes end inside it.
        let room = span.saturating_sub(u64::from(2 * width.bytes()) - 1);
        // A cell's lowest address, how far that is from being aligned, and whether its loads stay in the source.
        let find = |slot: usize| {
            let position = self.position(row, cell(slot as u32));
            let address = self.source(row, position + if is_reversed { last } else { 0 });
            let skip = if is_ragged {
                address as u32 & (width.bytes() - 1)
            } else {
                0
            };
            (
                address,
                skip,
                !is_ragged || (address - u64::from(skip)).wrapping_sub(first) < room,
            )
        };
        let (mut cells, mut nexts) = ([[0; 4]; MATRIX_SLOTS], [[0; 4]; MATRIX_SLOTS]);
        unroll!(slot < MATRIX_SLOTS => if (slot as u32) < kernel.slots && cell(slot as u32) < self.cells {
            let (address, skip, is_whole) = find(slot);
            let start = address - u64::from(skip);
            // The row's words below the cell, and then below the first load.
            let position = self.position(row, cell(slot as u32));
            let below = if is_reversed { row.count - 1 - last - position } else { position };
            let below = below - kernel.load.count_in(skip) as i32;
            let meets_row = |below: i32| !is_ragged || ((below + last) as u32) < (row.count + last) as u32;
            // SAFETY: both loads are aligned, and lie inside the source.
            with_width!(width, |CELL| unsafe {
                if CELL >= 4 && is_whole && meets_row(below) {
                    cells[slot] = self.operands.load::<CELL>(start);
                }
                if CELL >= 4 && is_whole && skip != 0 && meets_row(below + last + 1) {
                    nexts[slot] = self.operands.load::<CELL>(start + CELL as u64);
                }
            });
        });
        unroll!(slot < MATRIX_SLOTS => if (slot as u32) < kernel.slots && cell(slot as u32) < self.cells {
            let ((address, skip, is_whole), own, next) = (find(slot), cells[slot], nexts[slot]);
            if is_ragged {
                let both = match width.bytes() {
                    4 => [own[0], next[0], 0, 0],
                    8 => [own[0], own[1], next[0], next[1]],
                    _ => own,
                };
                cells[slot] = window(both, next, skip, kernel.load.bytes());
            }
            if !is_whole {
                // SAFETY: only the row's bytes are read.
                cells[slot] = unsafe { self.operands.load_bytes_if(address, width.bytes(), is_inside) };
            }
            if is_reversed {
                cells[slot] = reversed(cells[slot], width.bytes(), kernel.load.bytes());
            }
        });
        cells
    }
}
