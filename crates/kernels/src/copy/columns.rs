//! Gathers along the source's fastest axis. Words at random places would each cost a request to the
//! cache, so a block brings a few whole source rows at a time into shared memory. It looks up its
//! indices once for all its rows, and keeps the offsets in tables.
//!
//! It takes a map's parameters. Positions end with the indexed axis, and a block has `step` of them in
//! `lanes` rows. `reach` is the bytes in a source row. With no `dst_table`, destination rows are dense.

use super::params::{MapParams, MatrixParams, ROW_ENTRY};
use super::registers::{halves, joined, share};
use super::{Arguments, Kernel, Operands, with_width};
use crate::arch;

/// The source offset of a position that is not written. No row that fits shared memory is so long.
const SKIPPED: u32 = 0xffff;

/// The shared address of a source row.
#[inline(always)]
fn row_at(params: Arguments<MatrixParams>, row: u32) -> u32 {
    arch::shared_base() + params.cells + row * params.pitch
}

/// Fills the tables for so many positions.
///
/// # Safety
/// They must be the block's.
#[inline(always)]
unsafe fn list(
    kernel: Kernel,
    operands: Operands,
    map: Arguments<MapParams>,
    [first, count]: [u32; 2],
    reports: bool,
) {
    let (params, shared) = (map.field(|it| &it.matrix), arch::shared_base());
    for entry in share(arch::block_size(), count) {
        let mut offsets = params.offsets(|it| &it.positions, first + entry);
        // SAFETY: the position is the copy's, and has one thread and an entry in each table.
        unsafe {
            let is_kept = map.field(|it| &it.inputs).look_up(
                kernel,
                operands,
                first + entry,
                reports,
                &mut offsets,
            );
            let src = if is_kept { offsets[1] as u32 } else { SKIPPED };
            arch::store_shared::<2>(
                shared + u32::from(params.src_table) + 2 * entry,
                [src, 0, 0, 0],
            );
            if params.dst_table != 0 {
                let [low, high] = halves(offsets[0] as u64);
                arch::store_shared::<8>(
                    shared + u32::from(params.dst_table) + 8 * entry,
                    [low, high, 0, 0],
                );
            }
        }
    }
}

/// Brings so many source rows into shared memory, and lists their destinations.
///
/// # Safety
/// They must be the copy's, at most its `height`, and no thread may still use the rows before them.
#[inline(always)]
unsafe fn fetch(
    kernel: Kernel,
    operands: Operands,
    params: Arguments<MatrixParams>,
    [first, count]: [u32; 2],
) {
    // So many threads fetch each row.
    let width = params.storers.width;
    let mut row = params.storers.by_width.divide(arch::thread_index());
    let lane = arch::thread_index() - row * width;
    while row < count {
        let [dst, src] = params.offsets(|it| &it.rows, first + row);
        if lane == 0 {
            let [low, high] = halves(operands.dst.wrapping_add_signed(dst));
            // SAFETY: each row has an entry.
            unsafe {
                arch::store_shared::<8>(arch::shared_base() + row * ROW_ENTRY, [low, high, 0, 0])
            };
        }
        let mut at = kernel.load.times(lane);
        while at < params.reach {
            let (to, from) = (
                row_at(params, row) + at,
                operands.src.wrapping_add_signed(src) + u64::from(at),
            );
            // SAFETY: each piece of a row has one thread and its room.
            unsafe {
                with_width!(kernel.load, |LOAD| match LOAD {
                    16 => arch::fetch_chunk(to, from, operands.read),
                    _ => arch::store_shared::<LOAD>(to, operands.load::<LOAD>(from)),
                })
            };
            at += kernel.load.times(width);
        }
        row += params.storers.depth;
    }
    arch::finish_fetches();
}

/// Writes so many positions of each row in shared memory.
///
/// # Safety
/// A barrier must separate this from [`list`] of those positions and [`fetch`] of those rows.
#[inline(always)]
unsafe fn store(
    kernel: Kernel,
    operands: Operands,
    params: Arguments<MatrixParams>,
    [first, count]: [u32; 2],
    rows: u32,
) {
    let (shared, mut left) = (arch::shared_base(), rows);
    while left != 0 {
        left -= 1;
        // SAFETY: the tables are complete. Indices that are kept name words of the row, and each
        // position has one thread.
        unsafe {
            let [low, high, ..] = arch::load_shared::<8>(shared + left * ROW_ENTRY);
            for entry in share(arch::block_size(), count) {
                let [src, ..] =
                    arch::load_shared::<2>(shared + u32::from(params.src_table) + 2 * entry);
                let mut dst = u64::from(first + entry) << kernel.word.0;
                if params.dst_table != 0 {
                    let [low, high, ..] =
                        arch::load_shared::<8>(shared + u32::from(params.dst_table) + 8 * entry);
                    dst = joined(low, high);
                }
                if src != SKIPPED {
                    let (to, from) = (
                        joined(low, high).wrapping_add(dst),
                        row_at(params, left) + src,
                    );
                    with_width!(kernel.word, |WORD| operands
                        .store::<WORD>(to, arch::load_shared::<WORD>(from)));
                }
            }
        }
    }
}

/// Gathers some positions of some rows.
///
/// # Safety
/// See the contract in the parent module. The indices must be readable too.
#[inline(always)]
pub(super) unsafe fn gather(
    kernel: Kernel,
    operands: Operands,
    map: Arguments<MapParams>,
    block: u32,
) {
    let params = map.field(|it| &it.matrix);
    let down = params.by_tiles.divide(block);
    let first = (block - down * params.tiles) * params.step;
    let positions = [first, (params.length - first).min(params.step)];
    let block_rows = u32::from(params.loaders.lanes);
    let mut row = down * block_rows;
    let end = params.rows.count().min(row + block_rows);
    arch::wait_for_earlier_kernels();
    // SAFETY: the positions and the rows are the block's, and barriers part the steps.
    unsafe {
        list(kernel, operands, map, positions, down == 0);
        while row < end {
            let rows = (end - row).min(params.loaders.height.into());
            fetch(kernel, operands, params, [row, rows]);
            arch::sync_block();
            store(kernel, operands, params, positions, rows);
            arch::sync_block();
            row += rows;
        }
    }
}
