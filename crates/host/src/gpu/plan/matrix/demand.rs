//! What a matrix asks of the GPU.

use restride_kernels::copy::params::{CHUNK, Features};

use super::{Shape, Split, Stores};
use crate::gpu::plan::Words;
use crate::gpu::plan::cost::{Cost, Demand, Log, Runs, further_terms, when};
use crate::gpu::plan::weights::*;
use crate::gpu::plan::words::{L2_LINE, SECTOR, power_dividing};
use crate::problem::{Axis, DST, SRC};

/// How a warp's lanes lie: so many neighbours go along a row if it is true, or else across rows, and
/// the words from one cell to the next.
type Warp = (usize, bool, usize);

/// For each kind of warp that has been counted: the lines and the passes of one load.
pub(super) type Loads = Vec<(Warp, [f32; 2])>;

/// The source offsets of so many indices, `step` apart.
fn offsets(axes: &[Axis], count: usize, step: usize) -> [isize; 32] {
    let mut offsets = [0; 32];
    for (at, offset) in offsets[..count].iter_mut().enumerate() {
        let mut left = (at * step) as u32;
        for axis in axes {
            if left == 0 {
                break;
            }
            *offset += (left % axis.extent as u32) as isize * axis.src();
            left /= axis.extent as u32;
        }
    }
    offsets
}

impl Split<'_> {
    /// The cache lines that a warp's first load touches, and the most words of it in one bank.
    fn count_load(&self, (side, is_along, packing): Warp) -> [f32; 2] {
        let order = |faster, slower| {
            if is_along {
                (slower, faster)
            } else {
                (faster, slower)
            }
        };
        let (rows, lanes) = order(side, 32usize.div_ceil(side));
        let [down, along] = [
            offsets(&self.rows, rows, 1),
            offsets(self.positions, lanes, packing),
        ];
        let first = self.words.setting.phases[SRC] as isize;
        let mut cells: [isize; 32] = std::array::from_fn(|lane| {
            let (row, cell) = order(lane % side, lane / side);
            (first + down[row] + along[cell]) >> 2
        });
        cells.sort_unstable();
        let (mut lines, mut banks) = (0, [0u8; 32]);
        for (at, cell) in cells
            .into_iter()
            .enumerate()
            .filter(|&(at, cell)| at == 0 || cells[at - 1] != cell)
        {
            lines += u8::from(at == 0 || cells[at - 1] >> 5 != cell >> 5);
            banks[cell as usize % 32] += 1;
        }
        let most = rows as f32 * (self.first_pool() / L2_LINE as f32 + 1.0);
        let passes = banks.into_iter().max().unwrap_or(0);
        [most.min(lines.into()), most.min(passes.into())]
    }

    /// The bytes that a row can reach in the source, if indices pick all its positions. Otherwise infinity.
    fn first_pool(&self) -> f32 {
        let map = self
            .words
            .map
            .as_ref()
            .filter(|_| self.positions.len() == 1);
        (map.and_then(|map| map.pool_bytes(0, SRC))).map_or(f32::INFINITY, |bytes| bytes as f32)
    }

    /// The runs of so many positions and rows on one side, and what divides their addresses.
    fn runs(&self, side: usize, counts: [f32; 2], steps: [usize; 2]) -> (Runs, usize) {
        let filled = [
            Runs::fill(self.positions, counts[0]),
            Runs::fill(&self.rows, counts[1]),
        ];
        let runs = Runs::sorted(
            [self.words.word, self.words.load][side],
            side,
            filled.clone().into_iter().flatten(),
        );
        let mut starts = self.words.setting.phases[side];
        for (axes, step) in filled.into_iter().zip(steps) {
            for (at, (axis, extent)) in axes.enumerate() {
                let stride = axis.strides[side].unsigned_abs();
                starts |= match (stride as f32) < runs.bytes {
                    true if extent == axis.extent as f32 && step.is_multiple_of(axis.extent) => 0,
                    true if at == 0 => stride.wrapping_mul(step) | stride.wrapping_mul(axis.extent),
                    _ => stride,
                };
            }
        }
        (runs, power_dividing(starts, L2_LINE))
    }
}

impl Shape {
    pub(super) fn cost(&self, split: &Split, known: &mut Loads, log: Log) -> Cost {
        let (words, gpu) = (split.words, split.words.setting.gpu);
        let ([dst, src], [positions, rows]) = (words.whole, split.counts.map(|count| count as f32));
        let (word, bytes, threads) = (
            words.word as f32,
            words.bytes as f32,
            self.threads().next_multiple_of(32) as f32,
        );
        let (height, reach, blocks) = (self.height as f32, self.reach as f32, self.blocks() as f32);
        let (across, processors) = (self.tiles[0] as f32, gpu.processors as f32);
        let is = |stores| when(self.stores == stores);
        let (packing, side) = (
            self.packing(),
            if self.along { self.lanes } else { self.height },
        );
        let warp = (side.min(32), self.along, packing);
        if known.iter().all(|known| known.0 != warp) {
            known.push((warp, split.count_load(warp)));
        }
        let [lines, passes] = known
            .iter()
            .find(|known| known.0 == warp)
            .map_or([0.0; 2], |known| known.1);
        let loaded = words.load * packing / self.loads_in_cell();

        // Tiles that are not whole read less.
        let whole = positions * rows / (self.step as f32 * height);
        let (read, align) = split.runs(SRC, [reach, height], [self.step, self.height]);
        let pools = height * split.first_pool();
        let [sectors, read_lines] = read.requests(align);
        let fetched = [
            sectors.min(pools),
            read_lines.min(pools / L2_LINE as f32 + height),
        ]
        .map(|each| each * whole);
        let again = (fetched[0] - src.total()).max(0.0);

        // What one store instruction writes, and how many of those there are.
        let width = self.width.min(32) as f32;
        let (lanes, each) = match self.stores {
            Stores::Cells if self.along => (self.lanes.min(32) as f32, packing as f32),
            Stores::Cells => (
                (32.0 / height).clamp(1.0, self.lanes as f32),
                packing as f32,
            ),
            Stores::Chunks => (width, CHUNK as f32 / word),
            Stores::Words => (width, 1.0),
        };
        let along = (lanes * each).min(self.step as f32);
        let stored = positions * rows / (along * (32.0 / lanes).min(height));
        let (written, mut dst_align) = split.runs(
            DST,
            [along, (32.0 / lanes).min(height)],
            [along as usize, self.height],
        );
        let has_halo = self.reach > self.step;
        let mut edges = 0.0;
        if self.stores == Stores::Chunks {
            let seams = if has_halo { 1.0 } else { across };
            edges = rows
                * seams
                * when(
                    !(split.dst_align | (split.counts[0] * words.word))
                        .is_multiple_of(CHUNK as usize),
                );
            dst_align = dst_align.max(SECTOR);
        }
        let has_slack = self.slack > 0;
        if has_slack {
            (edges, dst_align) = (rows, dst_align.max(self.skew_mask + 1));
        }
        // A row that starts aligned still ends word by word, unless it has whole cells.
        if self.stores == Stores::Cells && !split.counts[0].is_multiple_of(packing) {
            edges = rows;
        }
        let sent = written.requests(dst_align).map(|each| each * stored);
        let partial = (sent[0] - bytes).max(0.0) / SECTOR as f32;
        let at_once = (gpu.threads * 32 / self.kernel.registers().unwrap_or(32)) as usize;
        let resident = (gpu.shared_bytes as usize / (self.shared_bytes() + 1024))
            .min(at_once / threads as usize)
            .clamp(1, 32) as f32;
        // The bytes in each run that the tiles in flight make together.
        let (in_flight, cold) = (resident * processors, when(words.is_cold()));
        let flight = |side: usize| {
            let fast = usize::from(self.rows_first);
            let mut tiles = [(in_flight / self.tiles[fast] as f32).max(1.0); 2];
            tiles[fast] = in_flight;
            let counts = [reach * tiles[0], height * tiles[1]];
            split.runs(side, counts, [1; 2]).0.bytes + 256.0
        };
        let far = [DST, SRC].map(|side| {
            if words.is_cold() {
                1.0 / flight(side)
            } else {
                0.0
            }
        });
        let tile_runs = match words.is_cold() {
            true => blocks * split.runs(DST, [reach, height], [1; 2]).0.count,
            false => 0.0,
        };
        let footprint = src.total() + dst.total();
        let gappy = dst.total() * when(dst.bytes > 1.05 * dst.words * word);
        let ends = dst.count * when(dst.bytes % SECTOR as f32 != 0.0 || split.dst_align < SECTOR);

        // These are for one thread.
        let slots = self.kernel.slots as usize;
        let rounds = self.cells.div_ceil(self.lanes * slots) as f32;
        let loads = rounds * (slots * self.loads_in_cell()) as f32;
        let steps = self.height.div_ceil(self.threads() / self.width) as f32;
        let chunks = is(Stores::Chunks)
            * steps
            * (self.step as f32 * word / (CHUNK as usize * self.width) as f32).ceil();
        let singles =
            is(Stores::Words) * (steps / 4.0).ceil() * 4.0 * self.reach.div_ceil(self.width) as f32;
        let terms = [split.positions.len(), split.rows.len()].map(further_terms);
        let ([listed, tabled], features) =
            (self.entries().map(|it| it as f32), self.kernel.features);
        let (linear, by_cells) = (
            when(self.is_linear()),
            when(features.has(Features::LOADS_CELLS)),
        );
        let ragged_cells = when(features.has(Features::RAGGED)) * rounds * slots as f32;
        let shifts = by_cells * ragged_cells;
        let shaped = when(tabled > 0.0 && !features.has(Features::SQUARE));
        let factors = self.factors.iter().product::<usize>() as f32;
        let by_position = when(features.has(Features::INDEXES_POSITIONS));
        let lookups = by_position * listed + when(features.has(Features::INDEXES_ROWS)) * height;
        // Indexed neighbours in memory lie in other tiles of the row, which this order runs much later.
        let scattered = by_position * when(self.rows_first && across > 1.0) * bytes / word;
        let held = rounds * (slots * packing) as f32;
        let entries = (listed / threads).ceil();
        let edge_words = when(edges > 0.0) * chunks * CHUNK as f32 / word;
        let edge_share = (edges / (rows * across)).min(1.0);
        // A warp goes word by word through a cell if any of its lanes is at an end of a row.
        let at_ends = (2.0 * lanes * packing as f32 / positions).min(1.0);
        let end_words = when(has_slack) * packing as f32;

        let all = (blocks / processors).ceil() * processors * threads;
        let demand = Demand {
            memory: &[
                (MATRIX_BYTE, footprint),
                (MATRIX_REREAD_BYTE, again),
                (MATRIX_COLD_REREAD_BYTE, again * cold),
                (MATRIX_READ_LINE, fetched[1]),
                (MATRIX_COLD_READ_LINE, fetched[1] * cold),
                (MATRIX_WRITTEN_LINE, sent[1]),
                (MATRIX_COLD_WRITTEN_LINE, sent[1] * cold),
                (MATRIX_PARTIAL_WRITE, partial),
                (MATRIX_COLD_PARTIAL_WRITE, partial * cold),
                (MATRIX_EDGE_WORD, edges * CHUNK as f32 / word),
                (MATRIX_COLD_EDGE, edges * cold),
                (MATRIX_COLD_END, ends * cold),
                (MATRIX_COLD_GAPPY_BYTE, gappy * cold),
                (MATRIX_COLD_SCATTERED_WORD, scattered * cold),
                (MATRIX_COLD_DST_RUN, dst.total() * far[DST]),
                (MATRIX_COLD_SRC_RUN, src.total() * far[SRC]),
                (MATRIX_COLD_DST_SPREAD, dst.total() * far[DST].sqrt().sqrt()),
                (MATRIX_COLD_SRC_SPREAD, src.total() * far[SRC].sqrt().sqrt()),
                (
                    MATRIX_COLD_FLYING_BYTE,
                    footprint * cold * (in_flight / blocks).min(1.0),
                ),
                (MATRIX_COLD_TILE_RUN, tile_runs),
                (MATRIX_COLD_BYTE, footprint * cold),
            ],
            issue: &[
                (MATRIX_THREAD, all),
                (MATRIX_SHAPE, all * shaped),
                (
                    MATRIX_ENTRY,
                    all / threads * when(tabled > 0.0) * (listed + tabled).max(64.0),
                ),
                (
                    MATRIX_TERM,
                    all / threads
                        * (listed.max(32.0) * terms[0]
                            + when(tabled > 0.0) * tabled.max(32.0) * terms[1]),
                ),
                (MATRIX_OWN_ROW, all * linear),
                (MATRIX_OWN_TERM, all * linear * terms[1]),
                (MATRIX_OWN_LOOKUP, all * linear * when(lookups > 0.0)),
                (
                    MATRIX_OWN_FACTORS,
                    all * when(features.has(Features::OWN_FACTORS)),
                ),
                (MATRIX_LOAD, all * loads),
                (MATRIX_LINEAR_LOAD, all * loads * linear),
                (MATRIX_RAGGED_CELL, all * ragged_cells),
                (MATRIX_SHIFT, all * shifts),
                (
                    MATRIX_END_STEP,
                    all * rounds * slots as f32 * end_words * at_ends,
                ),
                (MATRIX_LOADED_LINE, all * loads * lines),
                (
                    MATRIX_LOAD_PASS,
                    all * loads * (passes - loaded as f32 / 4.0).max(0.0),
                ),
                (MATRIX_CHUNK, all * chunks),
                (MATRIX_SINGLE, all * singles),
                (MATRIX_SHAPED_SINGLE, all * singles * shaped),
                (MATRIX_EDGE_STEP, all * edge_words * edge_share),
                (MATRIX_ROUND, all * rounds),
                (MATRIX_CELL, all * rounds * slots as f32),
                (
                    MATRIX_CONVERSION,
                    all * held * when(features.has(Features::CONVERTS)),
                ),
                (
                    MATRIX_FACTOR,
                    all / threads * (factors / 32.0).ceil() * 32.0,
                ),
                (
                    MATRIX_FACTOR_READ,
                    all * held * when(features.has(Features::FACTOR_PER_WORD)),
                ),
                (MATRIX_LOOKUP, all / threads * lookups),
                (
                    MATRIX_INDEXED_LOAD,
                    all * loads * by_position * height.min(32.0),
                ),
            ],
            latency: &[
                (MATRIX_BASE_WAIT, 1.0),
                (MATRIX_STAGE_WAIT, 1.0 - is(Stores::Cells)),
                (MATRIX_TABLE_WAIT, 1.0 - linear),
                (MATRIX_SHAPE_WAIT, shaped),
                (MATRIX_RAGGED_WAIT, ragged_cells),
                (MATRIX_SHIFT_WAIT, shifts),
                (MATRIX_END_WAIT, end_words),
                (MATRIX_ENTRY_WAIT, entries),
                (MATRIX_TERM_WAIT, (entries * terms[0]).max(terms[1])),
                (MATRIX_ROUND_WAIT, rounds),
                (MATRIX_CELL_WAIT, rounds * slots as f32),
                (MATRIX_LOAD_WAIT, loads),
                (MATRIX_CHUNK_WAIT, chunks),
                (MATRIX_SINGLE_WAIT, singles),
                (MATRIX_EDGE_WAIT, edge_words),
                (MATRIX_THREAD_WAIT, threads),
                (MATRIX_FACTOR_WAIT, (factors / threads).ceil()),
                (MATRIX_LOOKUP_WAIT, (lookups / threads).ceil()),
                (MATRIX_COLD_LOOKUP_WAIT, (lookups / threads).ceil() * cold),
                (MATRIX_LINE_WAIT, threads / 32.0 * loads * lines),
            ],
            blocks,
            resident,
            footprint,
            // The link is asked for each load's lines, whatever L1 has.
            requests: [
                sent,
                [
                    fetched[0],
                    fetched[1].max(blocks * threads * loads * lines / 32.0),
                ],
            ],
        };
        demand.cost(words.setting, log)
    }
}

/// No matrix costs less than this.
pub(in crate::gpu::plan) fn least(words: &Words) -> f32 {
    let footprint = words.whole[DST].total() + words.whole[SRC].total();
    let demand = Demand {
        memory: &[(MATRIX_BYTE, footprint)],
        issue: &[],
        latency: &[
            (MATRIX_BASE_WAIT, 1.0),
            (MATRIX_ROUND_WAIT, 1.0),
            (MATRIX_LOAD_WAIT, 1.0),
        ],
        blocks: 0.0,
        resident: 1.0,
        footprint,
        requests: [[0.0; 2]; 2],
    };
    demand.cost(words.setting, None).total
}
