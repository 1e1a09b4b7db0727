//! Plans for the columns kernel.

use restride_kernels::copy::Kernel;
use restride_kernels::copy::params::{CHUNK, Divisor, Loaders, MatrixParams, ROW_ENTRY, Storers};

use super::Split;
use crate::gpu::plan::cost::{Demand, Log, when};
use crate::gpu::plan::weights::*;
use crate::gpu::plan::words::{L2_LINE, MOST_SHARED, SECTOR, power_dividing};
use crate::gpu::plan::{Launch, Summary, Words, boxed};
use crate::problem::{DST, SRC};

/// The free choices that lead to a gather of columns.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Recipe {
    /// The most threads in a block.
    pub threads: usize,
    /// About the rows of a block, which share its look-ups.
    pub rows: usize,
}

/// Plans a map by the cheapest recipe, if the kernel suits it.
pub(in crate::gpu::plan) fn plan(words: &Words) -> Option<Launch> {
    let recipes = [256, 512]
        .into_iter()
        .flat_map(|threads| [2, 4, 8, 16].map(|rows| Recipe { threads, rows }));
    let ways = recipes.map_while(|recipe| plan_by(words, recipe, None));
    ways.min_by(|a, b| a.cost.total.total_cmp(&b.cost.total))
}

/// `None` unless it gathers enough of each dense source row, in slices too short to fill sectors.
pub(in crate::gpu::plan) fn plan_by(words: &Words, recipe: Recipe, log: Log) -> Option<Launch> {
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
    (positions >= 64 && 4 * step * words.word >= reach && 64 * rows >= positions).then_some(())?;
    let height = recipe
        .rows
        .min(rows)
        .min((MOST_SHARED - step * entry) / each);
    let block_rows = recipe.rows.next_multiple_of(height).min(rows);
    let (tables, shared_bytes) = (height * each, height * each + step * entry);

    let starts = split
        .rows
        .iter()
        .fold(words.setting.phases[SRC] | reach, |bits, axis| {
            bits | axis.src() as usize
        });
    let (load, threads) = (
        power_dividing(starts, CHUNK as usize),
        step.next_power_of_two().min(recipe.threads),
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
    let (processors, all_rows) = (gpu.processors as f32, block_rows as f32);
    let all = (blocks as f32 / processors).ceil() * processors * threads as f32;
    // These are for one thread.
    let entries = step.div_ceil(threads) as f32;
    let rounds = block_rows.div_ceil(height) as f32;
    let loads = rounds * (height.div_ceil(threads / width) * (reach / load).div_ceil(width)) as f32;
    let resident = gpu.shared_bytes as usize / (shared_bytes + 1024);
    let demand = Demand {
        memory: &[
            (COLUMNS_BYTE, footprint),
            (COLUMNS_COLD_BYTE, footprint * when(words.is_cold())),
            (
                COLUMNS_PARTIAL_WRITE,
                (words.bytes / words.word) as f32 * when(!is_dense),
            ),
        ],
        issue: &[
            (COLUMNS_THREAD, all),
            (COLUMNS_LOOKUP, all * entries),
            (COLUMNS_WORD, all * entries * all_rows),
            (COLUMNS_LOAD, all * loads),
            (COLUMNS_ROW, all * all_rows),
        ],
        latency: &[
            (COLUMNS_BASE_WAIT, 1.0),
            (COLUMNS_LOOKUP_WAIT, entries),
            (COLUMNS_ROUND_WAIT, rounds),
            (COLUMNS_WORD_WAIT, entries * all_rows),
            (COLUMNS_LOAD_WAIT, loads),
        ],
        blocks: blocks as f32,
        resident: resident.min(gpu.threads as usize / threads).max(1) as f32,
        footprint,
        requests: [words.bytes, rows * reach * tiles]
            .map(|bytes| [bytes as f32, (bytes / L2_LINE) as f32]),
    };
    Some(Launch {
        kernel: map.with_inputs(Kernel::columns(words.word, load)),
        blocks: blocks as u32,
        threads: threads as u32,
        shared_bytes: shared_bytes as u32,
        params: boxed(&map.with_lookups(split, matrix)),
        setting: words.setting,
        summary: Summary::Columns(height),
        cost: demand.cost(words.setting, log),
    })
}
