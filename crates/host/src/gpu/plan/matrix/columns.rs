//! Plans for the columns kernel.

use restride_kernels::copy::Kernel;
use restride_kernels::copy::params::{CHUNK, Divisor, MatrixParams, ROW_ENTRY};

use super::Split;
use crate::gpu::plan::cost::Demand;
use crate::gpu::plan::weights::DIRECT_BYTE;
use crate::gpu::plan::words::{MOST_SHARED, SECTOR, power_dividing};
use crate::gpu::plan::{Launch, Summary, Words, boxed};
use crate::problem::SRC;

const THREADS: usize = 512;

/// `None` unless it gathers enough of each dense source row, in slices too short to fill sectors.
pub(super) fn plan(words: &Words) -> Option<Launch> {
    let map = words.map.as_ref()?;
    let (axes, reach) = map.gathered_row(words.word, SECTOR)?;
    let split = &Split::new(words, axes)?;
    let ([positions, rows], gpu) = (split.counts, words.setting.gpu);
    let pitch = reach.next_multiple_of(CHUNK as usize);
    // Each block reads all the indices, so it takes as many rows as leave every processor a few blocks.
    let each = pitch + ROW_ENTRY as usize;
    let height = (rows / (4 * gpu.processors as usize))
        .max(1)
        .min(MOST_SHARED / each);
    (height > 0
        && positions >= THREADS / 8
        && 4 * positions * words.word >= reach
        && 64 * rows >= positions)
        .then_some(())?;

    let starts = split
        .rows
        .iter()
        .fold(words.setting.phases[SRC] | reach, |bits, axis| {
            bits | axis.src() as usize
        });
    let (load, threads) = (
        power_dividing(starts, CHUNK as usize),
        positions.next_power_of_two().min(THREADS),
    );
    let width = (reach / load).next_power_of_two().min(threads);
    let (walked_positions, walked_rows) = split.walks(|at| map.term(at))?;
    let matrix = MatrixParams {
        height: height as u32,
        reach: reach as u32,
        cells: height as u32 * ROW_ENTRY,
        pitch: pitch as u32,
        width: width as u32,
        by_width: Divisor::new(width as u32),
        depth: (threads / width) as u32,
        positions: walked_positions,
        rows: walked_rows,
        ..bytemuck::Zeroable::zeroed()
    };
    let (blocks, footprint) = (rows.div_ceil(height), (words.bytes + rows * reach) as f32);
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
        shared_bytes: (height * each) as u32,
        params: boxed(&map.with_lookups(split, matrix)),
        setting: words.setting,
        summary: Summary::Columns(height),
        cost: demand.cost(words.setting, None),
    })
}
