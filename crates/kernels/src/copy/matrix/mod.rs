//! Moves a tile of a matrix for each block, with little setup and at any alignment.
//!
//! A tile is a range of rows by a range of positions, so it divides no axis and needs no
//! box. Threads load words one by one. Neighbouring lanes take whichever of rows and cells
//! lie together in the source, and the L1 cache serves what they leave of each line.
//!
//! ```text
//!            positions -->
//!  lane 0  [ cell | cell | cell ]     A thread packs the words of a cell. It stores that itself,
//!  lane 1  [ cell | cell | cell ]     or leaves it in shared memory, from which lanes then
//!  lane 2  [ cell | cell | cell ]     store along the rows.
//! ```
//!
//! Where positions are linear, each thread works out its own addresses. A *ragged* row then has its
//! cells where the destination is aligned, so its first and last hold fewer words:
//!
//! ```text
//!  destination  |    . . a b|c d e f|g h i .|     | is a multiple of 16 bytes
//!  source       |. a b c|d e f g|h i . .|         Two aligned loads hold each cell.
//! ```
//!
//! The map kernel is the same body with more [`Features`]: it converts each word between its
//! load and its cell, and adds what indices say to the tables.

mod cells;
mod factors;
mod load;
mod store;

use super::params::{CHUNK, Features, Loaders, MapParams, MatrixParams, ROW_ENTRY, Stores};
use super::registers::{halves, joined, select, share};
use super::{Arguments, Kernel, Operands, Width};
use crate::arch;

/// The destination offset of a position that is not written.
const SKIPPED: u32 = 1 << 31;

/// Where this block's tile lies.
struct Tile<'a> {
    params: Arguments<'a, MatrixParams>,
    /// `None` in the plain kernel.
    map: Option<Arguments<'a, MapParams>>,
    operands: Operands,
    kernel: Kernel,
    /// The words in a cell, as a width.
    packing: Width,
    loaders: Loaders,
    first_row: u32,
    first_position: u32,
    rows: u32,
    positions: u32,
    /// The cells that it loads in each row.
    cells: u32,
}

impl Tile<'_> {
    #[inline(always)]
    fn stores(&self, stores: Stores) -> bool {
        self.kernel.stores(stores)
    }

    #[inline(always)]
    fn has(&self, features: u32) -> bool {
        const OF_BOTH: u32 = Features::LOADS_CELLS
            | Features::LINEAR
            | Features::RAGGED
            | Features::REVERSED
            | Features::SQUARE;
        // The plain kernel's PTX has no code for a map's features.
        let known = if self.map.is_some() {
            u32::MAX
        } else {
            OF_BOTH
        };
        self.kernel.features.has(features & known)
    }

    /// Whether its rows are whole cells that are loaded with no table, so that none needs a test.
    #[inline(always)]
    fn is_even(&self) -> bool {
        self.has(Features::LINEAR) && self.stores(Stores::Cells) && !self.has(Features::RAGGED)
    }

    #[inline(always)]
    fn threads(&self) -> u32 {
        u32::from(self.loaders.height) * u32::from(self.loaders.lanes)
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
            origin = params.offsets(|it| &it.positions, self.first_position);
        }
        let is_needed = !self.has(Features::LINEAR) || self.stores(Stores::Words);
        for entry in share(
            self.threads(),
            u32::from(is_needed) * self.packing.times(self.cells),
        ) {
            let index = self.first_position + entry.min(self.positions - 1);
            let mut offsets = params.offsets(|it| &it.positions, index);
            // SAFETY: the position is the copy's.
            let is_kept = !self.has(Features::INDEXES_POSITIONS)
                || unsafe { self.look_up(index, self.first_row == 0, &mut offsets) };
            let offset = |side: usize| offsets[side].wrapping_sub(origin[side]) as u32;
            // SAFETY: each table has an entry for each position, and each position one thread.
            unsafe {
                arch::store_shared::<4>(
                    shared + u32::from(params.src_table) + 4 * entry,
                    [offset(1), 0, 0, 0],
                );
                if self.stores(Stores::Words) {
                    let offset = if is_kept { offset(0) } else { SKIPPED };
                    arch::store_shared::<4>(
                        shared + u32::from(params.dst_table) + 4 * entry,
                        [offset, 0, 0, 0],
                    );
                }
            }
        }
        // The last threads do this, so that they work beside the first.
        let row = self.threads() - 1 - arch::thread_index();
        if row < self.loaders.height.into() {
            if !self.stores(Stores::Words) {
                origin[0] = i64::from(self.first_position) * i64::from(self.kernel.word.bytes());
            }
            // SAFETY: the tile comes from its parameters.
            let [dst, src] = unsafe { self.find_row(row, origin, true) };
            let (dst, src) = (halves(dst), halves(src));
            // SAFETY: the table has an entry for each row, and each row one thread.
            unsafe {
                arch::store_shared::<16>(shared + row * ROW_ENTRY, [dst[0], dst[1], src[0], src[1]])
            };
        }
    }

    /// The addresses of a row, or else of the tile's last, so much further on. One thread that
    /// finds each row `reports` a bad index.
    ///
    /// # Safety
    /// The tile must come from its parameters.
    #[inline(always)]
    unsafe fn find_row(&self, row: u32, further: [i64; 2], reports: bool) -> [u64; 2] {
        let index = self.first_row + row.min(self.rows - 1);
        let mut offsets = self.params.offsets(|it| &it.rows, index);
        let reports = reports && row < self.rows && self.first_position == 0;
        // SAFETY: the row is the copy's.
        let is_kept = !self.has(Features::INDEXES_ROWS)
            || unsafe { self.look_up(index, reports, &mut offsets) };
        let address = |first: u64, side: usize| {
            first.wrapping_add_signed(offsets[side].wrapping_add(further[side]))
        };
        [
            if is_kept {
                address(self.operands.dst, 0)
            } else {
                0
            },
            address(self.operands.src, 1),
        ]
    }

    /// # Safety
    /// As for the map's own `look_up`.
    #[inline(always)]
    unsafe fn look_up(&self, flat: u32, reports: bool, offsets: &mut [i64; 2]) -> bool {
        // SAFETY: the contract is the same.
        self.map.is_none_or(
            #[inline(always)]
            |map| unsafe {
                map.field(|it| &it.inputs).look_up(
                    self.kernel,
                    self.operands,
                    flat,
                    reports,
                    offsets,
                )
            },
        )
    }

    /// Whether the row with this destination address is written.
    #[inline(always)]
    fn keeps(&self, dst: u64) -> bool {
        !self.has(Features::INDEXES_ROWS) || dst != 0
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
    // SAFETY: the contract is the same.
    unsafe { run(kernel, operands, params, None, block) }
}

/// Copies a tile, with the kernel's features.
///
/// # Safety
/// See the contract in the parent module. Factors and indices must be readable too.
#[inline(always)]
pub(super) unsafe fn map(
    kernel: Kernel,
    operands: Operands,
    params: Arguments<MapParams>,
    block: u32,
) {
    // SAFETY: the contract is the same.
    unsafe {
        run(
            kernel,
            operands,
            params.field(|it| &it.matrix),
            Some(params),
            block,
        )
    }
}

#[inline(always)]
unsafe fn run(
    kernel: Kernel,
    operands: Operands,
    params: Arguments<MatrixParams>,
    map: Option<Arguments<MapParams>>,
    block: u32,
) {
    let slower = params.by_tiles.divide(block);
    let faster = block - slower * params.tiles;
    let (down, across) = if params.rows_first != 0 {
        (faster, slower)
    } else {
        (slower, faster)
    };
    let is_square = kernel.features.has(Features::SQUARE);
    let loaders = select(is_square, Loaders::SQUARE, params.loaders);
    let height = u32::from(loaders.height);
    let (first_row, first_position) = (down * height, across * params.step);
    let slack = if kernel.features.has(Features::RAGGED) {
        params.slack.into()
    } else {
        0
    };
    let positions = (params.length + slack - first_position).min(params.reach);
    let packing = kernel.packing();
    // Chunks are read whole, so their cells run on to fill them.
    let mut bytes = kernel.word.times(positions) + kernel.store.bytes() - 1;
    if kernel.stores(Stores::Chunks) {
        bytes = (kernel.word.times(positions) + CHUNK - 1) & !(CHUNK - 1);
    }
    let cells = match is_square {
        true => kernel.slots * u32::from(loaders.lanes),
        false => kernel.store.count_in(bytes),
    };
    let tile = Tile {
        params,
        map,
        operands,
        kernel,
        packing,
        loaders,
        first_row,
        first_position,
        rows: (params.rows.count() - first_row).min(height),
        positions,
        cells,
    };
    // SAFETY: no thread leaves early, so all reach the same barriers, and each step
    // reads only what the steps before its barrier wrote.
    unsafe {
        if !(tile.has(Features::LINEAR) && tile.stores(Stores::Cells)) {
            tile.list();
        }
        let (row, lane) = tile.load_place();
        let factors = tile.list_factors(row);
        if !tile.has(Features::LINEAR) || (tile.rescales() && !tile.has(Features::OWN_FACTORS)) {
            arch::sync_block();
        }
        tile.move_cells(row, lane, factors);
        if !tile.stores(Stores::Cells) {
            arch::sync_block();
            match tile.stores(Stores::Chunks) {
                true => tile.store_chunks(),
                false => tile.store_words(),
            }
        }
    }
}
