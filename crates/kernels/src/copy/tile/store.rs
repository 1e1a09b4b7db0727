//! The destination side of a tile: shared memory to global memory.

use crate::copy::params::{CHUNK, EDGES_AT_SEAMS, POSITION_ENTRY, ROW_ENTRY, SECTOR, TileParams};

use super::Tile;
use crate::arch;
use crate::copy::registers::{halves, joined, pack, share};
use crate::copy::{Arguments, Operands, Width, with_width};

/// One word to a store.
const SINGLY: Width = Width::of(1);

/// One destination row. The tile owns its positions `start..end`.
struct Row {
    /// The address of position zero.
    address: u64,
    /// The shared address of position zero.
    shared: u32,
    start: u32,
    /// The first position past its leading edge.
    aligned: u32,
    end: u32,
}

impl Row {
    /// The first position of its trailing edge.
    #[inline(always)]
    fn tail(&self, params: Arguments<TileParams>, word: Width) -> u32 {
        self.end - ((self.end - self.aligned) & word.count_in(params.edge_mask))
    }

    /// # Safety
    /// A barrier must separate this from [`list_rows`].
    #[inline(always)]
    unsafe fn read(params: Arguments<TileParams>, row: u32) -> Self {
        // SAFETY: every row has an entry.
        let [low, high, first, second] = unsafe {
            arch::load_shared::<16>(arch::shared_base() + params.dst_table + row * ROW_ENTRY)
        };
        Self {
            address: joined(low, high),
            shared: arch::shared_base() + (first & 0xffff),
            start: first >> 16,
            aligned: second & 0xffff,
            end: second >> 16,
        }
    }
}

/// Writes the table of destination rows.
///
/// A seam between two tiles moves up to the next sector boundary, into the
/// halo, so that no two blocks write parts of one sector.
///
/// # Safety
/// `tile` must come from `params`.
#[inline(always)]
pub(super) unsafe fn list_rows(params: Arguments<TileParams>, tile: &Tile) {
    for row in share(params.threads, params.dst_rows.count()) {
        let [dst, shared] = params.offsets(|it| &it.dst_rows, row);
        let address = tile.dst.wrapping_add_signed(dst);
        let round_up = |position: u32, mask: u32| {
            let at = (address as u32).wrapping_add(tile.word.times(position));
            position + tile.word.count_in(at.wrapping_neg() & mask)
        };
        let mut end = round_up(params.along.step * params.inner, params.seam_mask)
            .min(tile.along.len * params.inner);
        if params.dst_row_across.of(row) >= tile.across.len {
            end = 0;
        }
        let start = match tile.along.start {
            0 => 0,
            _ => round_up(0, params.seam_mask).min(end),
        };
        let aligned = round_up(start, params.edge_mask).min(end);
        if params.prefetches_ends != 0 && start < end {
            // Each end, with how far back its last byte lies.
            for (position, back) in [(start, 0), (end, 1)] {
                let bound = address + u64::from(tile.word.times(position));
                if !(bound as u32).is_multiple_of(SECTOR) {
                    // SAFETY: the row has no gaps, so this is a byte of an owned position.
                    unsafe { tile.prefetch(params, bound - back) };
                }
            }
        }
        let [low, high] = halves(address);
        let shared = tile.shared.wrapping_add(shared as u32);
        let entry = [low, high, shared | start << 16, aligned | end << 16];
        // SAFETY: the table has an entry for each row, and each row one thread.
        unsafe {
            arch::store_shared::<16>(
                arch::shared_base() + params.dst_table + row * ROW_ENTRY,
                entry,
            )
        };
    }
}

/// Writes the table of positions.
///
/// For single-word stores an entry is a shared and a destination offset. For
/// packed stores it is a shared offset alone, laid out as [`slot`] says.
///
/// # Safety
/// `tile` must come from `params`.
#[inline(always)]
pub(super) unsafe fn list_positions(params: Arguments<TileParams>, tile: &Tile) {
    let count = tile.packing.bytes();
    for position in share(params.threads, params.table_len) {
        let [dst, shared] = params.offsets(|it| &it.positions, position);
        let (_, phase) = tile.wrap(params, params.by_inner.divide(position));
        let entry = [(shared as u32).wrapping_add(phase), dst as u32, 0, 0];
        let slot = slot(params, position, tile.packing);
        // SAFETY: the table has room for these slots, each with one thread.
        unsafe {
            if count == 1 {
                arch::store_shared::<8>(slot, entry);
                continue;
            }
            arch::store_shared::<4>(slot, entry);
            if position >= count && position & (count - 1) != count - 1 {
                arch::store_shared::<4>(slot - 4 * (count - 1), entry);
            }
        }
    }
}

/// The shared address of a position's entry, with `packing` words to a store.
///
/// Each group of that many entries is followed by all but one of the next group.
/// So any store finds its entries side by side, and neighbouring lanes are an
/// odd number of banks apart.
#[inline(always)]
fn slot(params: Arguments<TileParams>, position: u32, packing: Width) -> u32 {
    arch::shared_base()
        + params.position_table
        + match packing.bytes() {
            1 => position * POSITION_ENTRY,
            count => (position + packing.count_in(position) * (count - 1)) * 4,
        }
}

/// Splits a position into the shared address of its period, the number of that
/// period, and the position within it.
#[inline(always)]
fn locate(params: Arguments<TileParams>, row: &Row, position: u32) -> (u32, u32, u32) {
    let periods = params.by_period.divide(position);
    let base = row
        .shared
        .wrapping_add(periods.wrapping_mul(params.period_shared));
    (base, periods, position - periods * params.period)
}

/// The shared and the global address of the word at one position.
///
/// # Safety
/// The tables must be complete.
#[inline(always)]
unsafe fn find_word(
    params: Arguments<TileParams>,
    row: &Row,
    position: u32,
    word: Width,
    packing: Width,
) -> (u32, u64) {
    let (base, periods, rest) = locate(params, row, position);
    let slot = slot(params, rest, packing);
    // SAFETY: the table covers a period.
    let (shared, dst) = unsafe {
        if packing.bytes() == 1 {
            let [shared, dst, ..] = arch::load_shared::<8>(slot);
            (
                shared,
                i64::from(periods) * params.period_dst + i64::from(dst),
            )
        } else {
            (
                arch::load_shared::<4>(slot)[0],
                i64::from(word.times(position)),
            )
        }
    };
    (
        params.swizzle.apply(base.wrapping_add(shared)),
        row.address.wrapping_add_signed(dst),
    )
}

/// Stores the word at one position.
///
/// # Safety
/// The tile must own the position, and the data and tables must be complete.
#[inline(always)]
unsafe fn one_word(
    params: Arguments<TileParams>,
    operands: &Operands,
    tile: &Tile,
    packing: Width,
    row: &Row,
    position: u32,
) {
    // SAFETY: the tables are complete, and the position is owned and so was fetched.
    unsafe {
        let (shared, address) = find_word(params, row, position, tile.word, packing);
        with_width!(tile.word, |WORD| {
            tile.store::<WORD>(params, operands, address, arch::load_shared::<WORD>(shared));
        });
    }
}

/// Prefetches the sectors of rows that have gaps, and so single-word stores.
///
/// # Safety
/// The tables must be complete.
#[inline(always)]
pub(super) unsafe fn prefetch_gaps(params: Arguments<TileParams>, tile: &Tile) {
    for item in share(params.threads, params.store.items) {
        let (row, piece) = params.store.place(item);
        // SAFETY: the tables are complete.
        let row = unsafe { Row::read(params, row) };
        let mut position = row.start + piece * params.prefetch_step;
        while position < row.end {
            // SAFETY: the position is owned.
            unsafe {
                tile.prefetch(
                    params,
                    find_word(params, &row, position, tile.word, SINGLY).1,
                )
            };
            position += params.store.stride * params.prefetch_step;
        }
    }
}

/// Stores what lies between the edges of each row word by word, so rows may have gaps.
///
/// # Safety
/// The data and tables must be complete.
#[inline(always)]
pub(super) unsafe fn words(params: Arguments<TileParams>, operands: &Operands, tile: &Tile) {
    for item in share(params.threads, params.store.items) {
        let (row, piece) = params.store.place(item);
        // SAFETY: the tables are complete.
        let row = unsafe { Row::read(params, row) };
        let (mut position, tail) = (row.aligned + piece, row.tail(params, tile.word));
        while position < tail {
            // SAFETY: the position is owned, and has one work item.
            unsafe { one_word(params, operands, tile, SINGLY, &row, position) };
            position += params.store.stride;
        }
    }
}

/// Stores what lies between the edges of each gapless row, `STORE` bytes at a time.
///
/// # Safety
/// The data and tables must be complete.
#[inline(always)]
pub(super) unsafe fn packed<const WORD: usize, const STORE: usize>(
    params: Arguments<TileParams>,
    operands: &Operands,
    tile: &Tile,
) {
    let count = STORE / WORD;
    // A thread mostly meets the same table entries again, so it keeps them.
    let mut kept_from = u32::MAX;
    let mut kept = [0u32; CHUNK as usize];
    for item in share(params.threads, params.store.items) {
        let (row, piece) = params.store.place(item);
        // SAFETY: the tables are complete.
        let row = unsafe { Row::read(params, row) };
        let mut position = row.aligned + piece * count as u32;
        let tail = row.tail(params, Width::of(WORD));
        while position < tail {
            let (base, _, rest) = locate(params, &row, position);
            if rest != kept_from {
                kept_from = rest;
                let slot = slot(params, rest, Width::of(count));
                for (index, kept) in kept[..count].iter_mut().enumerate() {
                    // SAFETY: the table runs one store past its period.
                    *kept = unsafe { arch::load_shared::<4>(slot + 4 * index as u32) }[0];
                }
            }
            let mut offsets = kept.map(|kept| kept.wrapping_add(base));
            if params.swizzle.mask != 0 {
                offsets = offsets.map(|offset| params.swizzle.apply(offset));
            }
            let mut packed = [0; 4];
            for (index, &offset) in offsets[..count].iter().enumerate() {
                // SAFETY: owned positions were fetched.
                pack::<WORD>(&mut packed, index, unsafe {
                    arch::load_shared::<WORD>(offset)
                });
            }
            let address = row.address + u64::from(position * WORD as u32);
            // SAFETY: the positions are owned and adjacent, start on a multiple
            // of `STORE`, and have one work item.
            unsafe { tile.store::<STORE>(params, operands, address, packed) };
            position += params.store.stride * count as u32;
        }
    }
}

/// Stores the edges of each row, word by word.
///
/// Each write to part of a sector is dear. So an edge goes in one instruction,
/// along with the next row's if the two share a sector.
///
/// # Safety
/// The data and tables must be complete.
#[inline(always)]
pub(super) unsafe fn edges(params: Arguments<TileParams>, operands: &Operands, tile: &Tile) {
    if params.edges == 0 || (tile.along.inside && params.edges != EDGES_AT_SEAMS) {
        return;
    }
    let (rows, last_lane) = (
        params.dst_rows.count(),
        tile.word.count_in(params.edge_mask),
    );
    let shift = last_lane.count_ones();
    for item in share(params.threads, (rows + 1) << shift) {
        let (next, lane) = (item >> shift, item & last_lane);
        // SAFETY: the tables are complete.
        let [before, after] = unsafe {
            [
                Row::read(params, next.max(1) - 1),
                Row::read(params, next.min(rows - 1)),
            ]
        };
        let tail = before.tail(params, tile.word) + lane;
        let mut has_tail = next != 0 && tail < before.end;
        let mut has_head = next != rows && after.aligned + lane > after.start + last_lane;
        while has_tail || has_head {
            let mut row = Row { ..after };
            let mut position = (after.aligned + lane).wrapping_sub(last_lane + 1);
            if has_tail {
                (row.address, row.shared, position) = (before.address, before.shared, tail);
            }
            (has_tail, has_head) = (false, has_head && has_tail);
            // SAFETY: the position is owned, and lies in an edge that has one lane for it.
            unsafe { one_word(params, operands, tile, tile.packing, &row, position) };
        }
    }
}
