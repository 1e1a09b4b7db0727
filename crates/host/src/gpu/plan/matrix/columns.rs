//! Plans for the columns kernel.

use restride_kernels::copy::Kernel;
use restride_kernels::copy::params::{CHUNK, Divisor, Loaders, MatrixParams, ROW_ENTRY, Storers};

use super::Split;
use crate::gpu::plan::cost::Demand;
use crate::gpu::plan::weights::DIRECT_BYTE;
use crate::gpu::plan::words::{MOST_SHARED, SECTOR, power_dividing};
use crate::gpu::plan::{Launch, Summary, Words, boxed};
use crate::problem::{DST, SRC};

const THREADS: usize = 512;
/// So many rows in a block make up for its look-ups.
const ENOUGH_ROWS: usize = 16;

/// `None` unless it gathers enough of each dense source row, in slices too short to fill sectors.
pub(super) fn plan(words: &Words) -> Option<Launch> {
    let map = words.map.as_ref()?;
    let (axes, reach) = map.gathered_row(words.word, SECTOR)?;
    let split = &Split::new(words, axes)?;
    let ([positions, rows], gpu) = (split.counts, words.setting.gpu);
    let pitch = reach.next_multiple_of(CHUNK as usize);
    let (each, is_dense) = (
        pitch + ROW_ENTRY as usize,
        split.gapless && map.pool_bytes(axes - 1, DST).is_none(),
    );
    let entry = if is_dense { 2 } else { 2 + 8 };
    let tiles = positions.div_ceil((MOST_SHARED.checked_sub(each + entry)? + entry) / entry);
    let step = positions.div_ceil(tiles);
    (positions >= THREADS / 8 && 4 * step * words.word >= reach && 64 * rows >= positions)
        .then_some(())?;
    // Every processor still gets a few blocks.
    let most = (rows * tiles / (4 * gpu.processors as usize)).clamp(1, rows);
    let height = most.min((MOST_SHARED - step * entry) / each);
    let block_rows = most.min(ENOUGH_ROWS.next_multiple_of(height));
    let (tables, shared_bytes) = (height * each, height * each + step * entry);

    let starts = split
        .rows
        .iter()
        .fold(words.setting.phases[SRC] | reach, |bits, axis| {
            bits | axis.src() as usize
        });
    let (load, threads) = (
        power_dividing(starts, CHUNK as usize),
        step.next_power_of_two().min(THREADS),
    );
    let width = (reach / load).next_power_of_two().min(threads);
    let (walked_positions, walked_rows) = split.walks(|at| map.term(at))?;
    let matrix = MatrixParams {
        tiles: tiles as u32,
        by_tiles: Divisor::new(tiles as u32),
        step: step as u32,
        length: positions as u32,
        loaders: Loaders::new(height, block_rows, false),
        dst_table: if is_dense { 0 } else { tables as u16 },
        src_table: (shared_bytes - 2 * step) as u16,
        reach: reach as u32,
        cells: height as u32 * ROW_ENTRY,
        pitch: pitch as u32,
        storers: Storers::new(width, threads),
        positions: walked_positions,
        rows: walked_rows,
        ..bytemuck::Zeroable::zeroed()
    };
    let blocks =
        Some(rows.div_ceil(block_rows) * tiles).filter(|&it| it < Divisor::LIMIT as usize)?;
    let footprint = (words.bytes + rows * reach) as f32;
    let demand = Demand {
        memory: &[(DIRECT_BYTE, footprint)],
        issue: &[],
        latency: &[],
        blocks: blocks as f32,
        resident: 1.0,
        footprint,
        requests: [[0.0; 2]; 2],
    };
    Some(Launch {
        kernel: Kernel::columns(words.word, load),
        blocks: blocks as u32,
        threads: threads as u32,
        shared_bytes: shared_bytes as u32,
        params: boxed(&map.with_lookups(split, matrix)),
        setting: words.setting,
        summary: Summary::Columns(height),
        cost: demand.cost(words.setting, None),
    })
}
