//! Gathers along the source's fastest axis. Words at random places would each cost a request to the
//! cache, so a block first brings a few whole source rows into shared memory.
//!
//! It takes a map's parameters. Positions end with the indexed axis, and `reach` is the bytes in a source row.

use super::params::{MapParams, ROW_ENTRY};
use super::registers::{halves, joined, share};
use super::{Arguments, Kernel, Operands, with_width};
use crate::arch;

/// Gathers a few rows.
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
    let (params, shared, threads) = (
        map.field(|it| &it.matrix),
        arch::shared_base(),
        arch::block_size(),
    );
    let first = block * params.height;
    let rows = (params.rows.count() - first).min(params.height);
    let row_at = |row: u32| shared + params.cells + row * params.pitch;
    // So many threads fetch each row.
    let mut row = params.by_width.divide(arch::thread_index());
    let lane = arch::thread_index() - row * params.width;
    arch::wait_for_earlier_kernels();
    // SAFETY: each piece of a row has one thread and its room, and a barrier separates that from its
    // use. Indices that are kept name words of the row, and each position has one thread.
    unsafe {
        while row < rows {
            let [dst, src] = params.offsets(|it| &it.rows, first + row);
            if lane == 0 {
                let [low, high] = halves(operands.dst.wrapping_add_signed(dst));
                arch::store_shared::<8>(shared + row * ROW_ENTRY, [low, high, 0, 0]);
            }
            let mut at = kernel.load.times(lane);
            while at < params.reach {
                let (to, from) = (
                    row_at(row) + at,
                    operands.src.wrapping_add_signed(src) + u64::from(at),
                );
                with_width!(kernel.load, |LOAD| match LOAD {
                    16 => arch::fetch_chunk(to, from, operands.read),
                    _ => arch::store_shared::<LOAD>(to, operands.load::<LOAD>(from)),
                });
                at += kernel.load.times(params.width);
            }
            row += params.depth;
        }
        arch::finish_fetches();
        arch::sync_block();
        for position in share(threads, params.positions.count()) {
            let mut offsets = params.offsets(|it| &it.positions, position);
            if map.look_up(operands, position, block == 0, &mut offsets) {
                for row in 0..rows {
                    let [low, high, ..] = arch::load_shared::<8>(shared + row * ROW_ENTRY);
                    let (to, from) = (
                        joined(low, high).wrapping_add_signed(offsets[0]),
                        row_at(row) + offsets[1] as u32,
                    );
                    with_width!(kernel.word, |WORD| operands
                        .store::<WORD>(to, arch::load_shared::<WORD>(from)));
                }
            }
        }
    }
}
