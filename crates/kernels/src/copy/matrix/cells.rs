//! A thread's cells, on their way from the source to the destination or to shared memory.

use super::Tile;
use super::factors::Factors;
use crate::arch::{self, Word};
use crate::copy::convert::{merge, split};
use crate::copy::params::{Features, MATRIX_SLOTS, NARROW_CELL, Stores};
use crate::copy::registers::unroll;
use crate::copy::with_width;

/// The row that a thread works on.
#[derive(Clone, Copy)]
pub(super) struct Row {
    /// The addresses of position zero. Unless positions are linear, that is the tile's first.
    dst: u64,
    pub(super) src: u64,
    /// The position where the tile's first cell starts, which may lie before the row.
    start: i32,
    /// The positions from zero on.
    pub(super) count: i32,
}

impl Tile<'_> {
    /// # Safety
    /// The tables must be complete, unless positions are linear, and the row must be under the height.
    #[inline(always)]
    unsafe fn own_row(&self, row: u32, is_first: bool) -> Row {
        if !self.has(Features::LINEAR) {
            // SAFETY: the contract is the same.
            let [dst, src] = unsafe { self.row(row) };
            return Row {
                dst,
                src,
                start: 0,
                count: self.positions as i32,
            };
        }
        // SAFETY: the tile comes from its parameters.
        let [dst, src] =
            unsafe { self.find_row(row, [0; 2], is_first && self.stores(Stores::Cells)) };
        let mask = if self.has(Features::RAGGED) {
            self.params.skew_mask.into()
        } else {
            0
        };
        let start = self
            .first_position
            .wrapping_sub(self.kernel.word.count_in(dst as u32 & mask)) as i32;
        Row {
            dst,
            src,
            start,
            count: self.params.length as i32,
        }
    }

    /// The position where a cell starts.
    #[inline(always)]
    pub(super) fn position(&self, row: Row, cell: u32) -> i32 {
        row.start + self.packing.times(cell) as i32
    }

    /// This thread's row, and its lane among those that load it.
    #[inline(always)]
    pub(super) fn load_place(&self) -> (u32, u32) {
        let slower = self.loaders.by_side.divide(arch::thread_index());
        let faster = arch::thread_index() - slower * u32::from(self.loaders.side);
        if self.loaders.along != 0 {
            (slower, faster)
        } else {
            (faster, slower)
        }
    }

    /// Loads the cells of this thread's row from its `first` on, and stores them or leaves them in shared memory.
    ///
    /// # Safety
    /// The tables that it loads by must be complete.
    #[inline(always)]
    pub(super) unsafe fn move_cells(&self, row: u32, mut first: u32, factors: Factors) {
        let (lanes, kernel) = (u32::from(self.loaders.lanes), self.kernel);
        // SAFETY: the row is under the height.
        let own = unsafe { self.own_row(row, first == 0) };
        arch::wait_for_earlier_kernels();
        // A square tile has a cell for each slot of each thread.
        let is_square = self.has(Features::SQUARE);
        let is_inside = |cell: u32| is_square || cell < self.cells;
        while is_inside(first) {
            let cell = |slot: u32| first + slot * lanes;
            // SAFETY: the row is the tile's.
            let cells = unsafe { self.make_cells(own, factors, cell) };
            unroll!(slot < MATRIX_SLOTS => if (slot as u32) < kernel.slots && is_inside(cell(slot as u32)) {
                // SAFETY: each cell has one thread, and its room in shared memory unless it is stored.
                unsafe {
                    if !self.stores(Stores::Cells) {
                        let at = self.cells_of(row) + kernel.store.times(cell(slot as u32));
                        with_width!(kernel.store, |CELL| if CELL >= 4 {
                            arch::store_shared::<CELL>(at, cells[slot])
                        });
                    } else if row < self.rows && self.keeps(own.dst) {
                        self.store_cell(own, cell(slot as u32), cells[slot]);
                    }
                }
            });
            if is_square {
                break;
            }
            first += kernel.slots * lanes;
        }
    }

    /// The bytes of a `cell` for each slot.
    ///
    /// # Safety
    /// As for [`Tile::move_cells`]. The row must be the tile's.
    #[inline(always)]
    unsafe fn make_cells(
        &self,
        row: Row,
        factors: Factors,
        cell: impl Fn(u32) -> u32 + Copy,
    ) -> [Word; MATRIX_SLOTS] {
        let kernel = self.kernel;
        let mut words;
        // A square tile has each cell of the slots that are in use.
        let last = match self.has(Features::SQUARE) {
            true => cell(kernel.slots - 1),
            false => self.cells - 1,
        };
        let inside = |slot: u32| cell(slot).min(last);
        // SAFETY: the contract is the same, and the cells inside are the tile's.
        unsafe {
            if self.has(Features::LOADS_CELLS) {
                let cells = self.load_cells(row, cell);
                if !self.has(Features::CONVERTS) {
                    return cells;
                }
                words = split::<NARROW_CELL>(cells, kernel.loaded_width(), kernel.load);
            } else {
                words = self.load_words(row, inside);
            }
            self.convert(&mut words, factors, inside);
        }
        merge::<NARROW_CELL>(words, kernel.store, kernel.word)
    }

    /// Stores those words of a cell that lie in the row.
    ///
    /// # Safety
    /// The row must have no gaps, and the cell must be aligned and this thread's.
    #[inline(always)]
    unsafe fn store_cell(&self, row: Row, cell: u32, bytes: Word) {
        let (word, position) = (self.kernel.word, self.position(row, cell));
        let in_bytes = |words: i32| word.times(words as u32) as i32;
        let first = if self.has(Features::RAGGED) {
            (-position).max(0)
        } else {
            0
        };
        let whole = self.packing.bytes() as i32;
        let end = if self.is_even() {
            whole
        } else {
            (row.count - position).min(whole)
        };
        if first < end {
            let address = row
                .dst
                .wrapping_add_signed(i64::from(position) * i64::from(word.bytes()));
            // SAFETY: those words are the row's.
            unsafe {
                self.operands.store_part(
                    address,
                    bytes,
                    [self.kernel.store, word],
                    in_bytes(first)..in_bytes(end),
                )
            };
        }
    }
}
