//! The source side of a matrix: words to cells.

use super::Tile;
use crate::arch::{self, Word};
use crate::copy::params::{CHUNK, MATRIX_SLOTS, MATRIX_WORDS, Stores};
use crate::copy::registers::{pack, unroll};
use crate::copy::with_width;

/// The cells that a thread has room for, with words of so many bytes.
const fn most_slots(word: usize) -> usize {
    if word < MATRIX_SLOTS {
        word
    } else {
        MATRIX_SLOTS
    }
}

impl Tile<'_> {
    /// Loads this thread's cells, and stores them or leaves them in shared memory.
    ///
    /// # Safety
    /// The tables must be complete.
    #[inline(always)]
    pub(super) unsafe fn load_cells(&self) {
        let (params, slots) = (self.params, self.kernel.slots);
        let mut first = params.by_height.divide(arch::thread_index());
        let row = arch::thread_index() - first * params.height;
        // SAFETY: the row is under the height.
        let [dst, src] = unsafe { self.row(row) };
        arch::wait_for_earlier_kernels();
        while first < self.cells {
            let cell = |slot: usize| first + slot as u32 * params.lanes;
            // SAFETY: the cells are the tile's, and the address is that of one of its rows.
            let packed = unsafe { self.gather(src, |slot| cell(slot).min(self.cells - 1)) };
            unroll!(slot < MATRIX_SLOTS => if (slot as u32) < slots && cell(slot) < self.cells {
                let at = cell(slot) * CHUNK;
                // SAFETY: each cell has one thread and its room in shared memory. For `Cells`,
                // the row is aligned, and the tile owns all its positions.
                unsafe {
                    if !self.stores(Stores::Cells) {
                        arch::store_shared::<16>(self.cells_of(row) + at, packed[slot]);
                    } else if row < self.rows {
                        let left = self.kernel.word.times(self.positions) - at;
                        self.store_chunk(dst + u64::from(at), packed[slot], 0, left as i32);
                    }
                }
            });
            first += slots * params.lanes;
        }
    }

    /// Loads and packs a `cell` for each slot. All loads are in flight before the first is used.
    ///
    /// # Safety
    /// The tables must be complete, `src` must be a row's address, and each cell one of the tile's.
    #[inline(always)]
    unsafe fn gather(&self, src: u64, cell: impl Fn(usize) -> u32) -> [Word; MATRIX_SLOTS] {
        let (mut words, mut packed) = ([[0; 4]; MATRIX_WORDS], [[0; 4]; MATRIX_SLOTS]);
        let table = arch::shared_base() + self.params.src_table;
        let is_used = |slot: usize| (slot as u32) < self.kernel.slots;
        with_width!(self.kernel.word, |WORD| {
            const COUNT: usize = CHUNK as usize / WORD;
            const ENTRIES: usize = if COUNT < 4 { COUNT } else { 4 };
            unroll!(group < most_slots(WORD) * COUNT / ENTRIES => {
                let (slot, at) = (group * ENTRIES / COUNT, group * ENTRIES % COUNT);
                if is_used(slot) {
                    let entry = table + 4 * (cell(slot) * COUNT as u32 + at as u32);
                    // SAFETY: the table covers whole cells, with the offsets of source words.
                    unsafe {
                        let offsets = arch::load_shared::<{ 4 * ENTRIES }>(entry);
                        unroll!(next < ENTRIES => {
                            let address = src.wrapping_add_signed(i64::from(offsets[next] as i32) * i64::from(self.params.one));
                            words[group * ENTRIES + next] = self.operands.load::<WORD>(address);
                        });
                    }
                }
            });
            unroll!(at < most_slots(WORD) * COUNT => pack::<WORD>(&mut packed[at / COUNT], at % COUNT, words[at]));
        });
        packed
    }
}
