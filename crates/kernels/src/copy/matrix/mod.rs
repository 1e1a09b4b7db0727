//! Moves a tile of a matrix for each block, with little setup and at any alignment.
//!
//! A tile is a range of rows by a range of positions, so it divides no axis and needs no
//! box. Threads load words one by one. Neighbouring lanes take neighbouring rows, which lie
//! together in the source, and the L1 cache serves what they leave of each line.
//!
//! ```text
//!            positions -->
//!  lane 0  [ cell | cell | cell ]     A thread packs the words of a cell. It stores that itself,
//!  lane 1  [ cell | cell | cell ]     or leaves it in shared memory, from which lanes then
//!  lane 2  [ cell | cell | cell ]     store along the rows.
//! ```

mod load;
mod store;

use super::params::{MatrixParams, ROW_ENTRY, Stores};
use super::registers::{halves, joined, share};
use super::{Arguments, Kernel, Operands, Width};
use crate::arch;

/// Where this block's tile lies.
struct Tile<'a> {
    params: Arguments<'a, MatrixParams>,
    operands: Operands,
    kernel: Kernel,
    /// The words in a cell, as a width.
    packing: Width,
    first_row: u32,
    first_position: u32,
    rows: u32,
    positions: u32,
    cells: u32,
}

impl Tile<'_> {
    #[inline(always)]
    fn stores(&self, stores: Stores) -> bool {
        self.kernel.variant == stores as u32
    }

    /// Lists the addresses of the rows, and the offsets of the positions from those.
    ///
    /// Both run on to whole cells and to the tile's full height by repeating their last
    /// entry, so that loads need no tests.
    ///
    /// # Safety
    /// The tile must come from its parameters.
    #[inline(always)]
    unsafe fn list(&self) {
        let (params, shared) = (self.params, arch::shared_base());
        let mut origin = [0; 2];
        if params.far != 0 {
            origin = params.offsets(&params.positions, self.first_position);
        }
        for position in share(arch::block_size(), self.packing.times(self.cells)) {
            let index = self.first_position + position.min(self.positions - 1);
            let offsets = params.offsets(&params.positions, index);
            let entry = |side: usize| [offsets[side].wrapping_sub(origin[side]) as u32, 0, 0, 0];
            // SAFETY: each table has an entry for each position, and each position one thread.
            unsafe {
                arch::store_shared::<4>(shared + params.src_table + 4 * position, entry(1));
                if self.stores(Stores::Words) {
                    arch::store_shared::<4>(shared + params.dst_table + 4 * position, entry(0));
                }
            }
        }
        // The last threads do this, so that they work beside the first.
        let row = arch::block_size() - 1 - arch::thread_index();
        if row < params.height {
            let [to, from] = params.offsets(&params.rows, self.first_row + row.min(self.rows - 1));
            if !self.stores(Stores::Words) {
                origin[0] = i64::from(self.first_position) * i64::from(self.kernel.word.bytes());
            }
            let dst = halves(
                self.operands
                    .dst
                    .wrapping_add_signed(to.wrapping_add(origin[0])),
            );
            let src = halves(
                self.operands
                    .src
                    .wrapping_add_signed(from.wrapping_add(origin[1])),
            );
            // SAFETY: the table has an entry for each row, and each row one thread.
            unsafe {
                arch::store_shared::<16>(shared + row * ROW_ENTRY, [dst[0], dst[1], src[0], src[1]])
            };
        }
    }

    /// The destination and source addresses that the tables count from, in one row. For a
    /// row with no gaps, the first is that of the tile's first position.
    ///
    /// # Safety
    /// A barrier must separate this from [`Tile::list`], and the row must be under the height.
    #[inline(always)]
    unsafe fn row(&self, row: u32) -> [u64; 2] {
        // SAFETY: the table is complete, and has this row.
        let entry = unsafe { arch::load_shared::<16>(arch::shared_base() + row * ROW_ENTRY) };
        [joined(entry[0], entry[1]), joined(entry[2], entry[3])]
    }

    /// The shared address of a row's cells.
    #[inline(always)]
    fn cells_of(&self, row: u32) -> u32 {
        arch::shared_base() + self.params.cells + row * self.params.pitch
    }
}

/// Copies a tile.
///
/// # Safety
/// See the contract in the parent module.
#[inline(always)]
pub(super) unsafe fn copy(
    kernel: Kernel,
    operands: Operands,
    params: Arguments<MatrixParams>,
    block: u32,
) {
    let slower = params.by_tiles.divide(block);
    let faster = block - slower * params.tiles;
    let (down, across) = if params.rows_first != 0 {
        (faster, slower)
    } else {
        (slower, faster)
    };
    let (first_row, first_position) = (down * params.height, across * params.step);
    let positions = (params.positions.count() - first_position).min(params.reach);
    let packing = Width(kernel.store.0.wrapping_sub(kernel.word.0));
    let tile = Tile {
        params,
        operands,
        kernel,
        packing,
        first_row,
        first_position,
        rows: (params.rows.count() - first_row).min(params.height),
        positions,
        cells: packing.count_in(positions + packing.bytes() - 1),
    };
    // SAFETY: no thread leaves early, so all reach the same barriers, and each step
    // reads only what the steps before its barrier wrote.
    unsafe {
        tile.list();
        arch::sync_block();
        tile.load_cells();
        if !tile.stores(Stores::Cells) {
            arch::sync_block();
            match tile.stores(Stores::Chunks) {
                true => tile.store_chunks(),
                false => tile.store_words(),
            }
        }
    }
}
