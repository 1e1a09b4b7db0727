//! The source side of a matrix: words to cells.
//!
//! Sizes are constants only once the kernel is loaded, and registers cannot be indexed. So each
//! step that depends on a size has its own `with_width`, between arrays that all sizes share.

use super::Tile;
use crate::arch::{self, Word};
use crate::copy::params::{CHUNK, Features, MATRIX_SLOTS, MATRIX_WORDS, Stores};
use crate::copy::registers::{pack, unpack, unroll};
use crate::copy::{Width, with_width};

/// The registers that a thread's cells fill.
const REGISTERS: usize = MATRIX_SLOTS * CHUNK as usize / 4;

/// The words of so many bytes that a thread has room for.
const fn most_words(word: usize) -> usize {
    if word <= 4 {
        MATRIX_WORDS
    } else {
        4 * REGISTERS / word
    }
}

impl Tile<'_> {
    /// Loads this thread's cells, and stores them or leaves them in shared memory.
    ///
    /// # Safety
    /// The tables must be complete.
    #[inline(always)]
    pub(super) unsafe fn load_cells(&self) {
        let (params, kernel) = (self.params, self.kernel);
        let slower = params.by_side.divide(arch::thread_index());
        let faster = arch::thread_index() - slower * params.side;
        let (row, mut first) = if params.along != 0 {
            (slower, faster)
        } else {
            (faster, slower)
        };
        // SAFETY: the row is under the height.
        let [dst, src] = unsafe { self.row(row) };
        let factor_row = self.factor_row(row);
        arch::wait_for_earlier_kernels();
        while first < self.cells {
            let cell = |slot: u32| first + slot * params.lanes;
            let loaded = |slot: u32| cell(slot).min(self.cells - 1);
            // SAFETY: the cells are the tile's, and the address is that of one of its rows.
            let words = unsafe {
                let mut words = match self.has(Features::LOADS_CELLS) {
                    true => self.load_whole(src, loaded),
                    false => self.load_words(src, loaded),
                };
                self.convert(&mut words, factor_row, loaded);
                words
            };
            let (mut packed, mut cells) = ([0; REGISTERS], [[0; 4]; MATRIX_SLOTS]);
            with_width!(
                kernel.word,
                |WORD| unroll!(at < most_words(WORD) => pack::<WORD>(&mut packed, at, words[at]))
            );
            let store = kernel.store;
            with_width!(
                store,
                |CELL| unroll!(slot < usize::from(CELL >= 4) * MATRIX_SLOTS => cells[slot] = unpack::<CELL>(&packed, slot))
            );
            unroll!(slot < MATRIX_SLOTS => if (slot as u32) < kernel.slots && cell(slot as u32) < self.cells {
                let at = store.times(cell(slot as u32));
                // SAFETY: each cell has one thread and its room in shared memory. For `Cells`,
                // the row is aligned, and the tile owns all its positions.
                unsafe {
                    if !self.stores(Stores::Cells) {
                        with_width!(store, |CELL| if CELL >= 4 {
                            arch::store_shared::<CELL>(self.cells_of(row) + at, cells[slot])
                        });
                    } else if row < self.rows && self.keeps(dst) {
                        let left = kernel.word.times(self.positions) - at;
                        self.operands.store_part(dst + u64::from(at), cells[slot], [store, kernel.word], 0..left as i32);
                    }
                }
            });
            first += kernel.slots * params.lanes;
        }
    }

    #[inline(always)]
    fn source(&self, row: u64, offset: u32) -> u64 {
        arch::add_product(row, offset as i32, self.params.one)
    }

    /// Loads the words of a `cell` for each slot, one by one. All are in flight before the first is used.
    ///
    /// # Safety
    /// The tables must be complete, `src` must be a row's address, and each cell one of the tile's.
    #[inline(always)]
    unsafe fn load_words(&self, src: u64, cell: impl Fn(u32) -> u32) -> [Word; MATRIX_WORDS] {
        let (mut offsets, mut words) = ([0; MATRIX_WORDS], [[0; 4]; MATRIX_WORDS]);
        let (table, kernel) = (arch::shared_base() + self.params.src_table, self.kernel);
        with_width!(self.packing, |COUNT| {
            const ENTRIES: usize = if COUNT < 4 { COUNT } else { 4 };
            unroll!(group < MATRIX_WORDS.min(MATRIX_SLOTS * COUNT) / ENTRIES => {
                let slot = (group * ENTRIES / COUNT) as u32;
                let at = (group * ENTRIES) as u32 - slot * COUNT as u32;
                // SAFETY: the table covers whole cells.
                let entries = unsafe { arch::load_shared::<{ 4 * ENTRIES }>(table + 4 * (cell(slot) * COUNT as u32 + at)) };
                unroll!(next < ENTRIES => offsets[group * ENTRIES + next] = entries[next]);
            });
        });
        unroll!(at < MATRIX_WORDS => if (at as u32) < self.packing.times(kernel.slots) {
            let address = self.source(src, offsets[at]);
            // SAFETY: the table has the offsets of source words.
            words[at] = unsafe {
                match self.has(Features::UNALIGNED << 1) {
                    true => self.operands.load_bytes(address, kernel.load.bytes()),
                    // Only the first few words can be as wide as a cell.
                    false => with_width!(kernel.load, |LOAD| match LOAD < 16 || at < MATRIX_SLOTS {
                        true => self.operands.load::<LOAD>(address),
                        false => [0; 4],
                    }),
                }
            };
        });
        words
    }

    /// The same by one load for each cell, whose words follow each other in the source.
    ///
    /// # Safety
    /// As for [`Tile::load_words`].
    #[inline(always)]
    unsafe fn load_whole(&self, src: u64, cell: impl Fn(u32) -> u32) -> [Word; MATRIX_WORDS] {
        let (mut cells, mut packed, mut words) = (
            [[0; 4]; MATRIX_SLOTS],
            [0; REGISTERS],
            [[0; 4]; MATRIX_WORDS],
        );
        let (kernel, width) = (
            self.kernel,
            Width(self.kernel.load.0.wrapping_add(self.packing.0)),
        );
        unroll!(slot < MATRIX_SLOTS => if (slot as u32) < kernel.slots {
            let cell = cell(slot as u32);
            let left = kernel.load.times(self.positions - self.packing.times(cell));
            // SAFETY: the table has each cell, which is aligned, and whole unless it ends its row.
            cells[slot] = unsafe {
                let [offset, ..] = arch::load_shared::<4>(arch::shared_base() + self.params.src_table + 4 * cell);
                match left < width.bytes() {
                    true => self.operands.load_bytes(self.source(src, offset), left),
                    false => with_width!(width, |CELL| self.operands.load::<CELL>(self.source(src, offset))),
                }
            };
        });
        with_width!(
            width,
            |CELL| unroll!(slot < usize::from(CELL >= 4) * MATRIX_SLOTS => pack::<CELL>(&mut packed, slot, cells[slot]))
        );
        with_width!(
            kernel.load,
            |LOAD| unroll!(at < most_words(LOAD) => words[at] = unpack::<LOAD>(&packed, at))
        );
        words
    }
}
