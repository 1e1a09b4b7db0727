//! What a tiled copy asks of the GPU.

use restride_kernels::copy::params::EDGES_AT_SEAMS;
use restride_layout::Axes;

use super::Draft;
use super::shape::Shape;
use crate::gpu::plan::cost::{Cost, Demand, Log, Runs, when};
use crate::gpu::plan::weights::*;
use crate::gpu::plan::words::{L2_LINE, SECTOR, power_dividing};
use crate::gpu::plan::{Batching, Words};
use crate::problem::DST;

/// About how many tiles are in flight at once.
const WINDOW: f32 = 512.0;

/// Writes with gaps under this many bytes still share a page of DRAM.
const PAGE: f32 = 512.0;

impl Shape {
    /// Of the tiles that are in flight together: the destination's runs, the source's, and the destination's pages.
    fn window(&self, word: usize, order: &[usize]) -> [Runs; 3] {
        let mut extents = Axes::new();
        extents.extend(self.spans.iter().map(|span| span.step as f32));
        let mut left = WINDOW;
        for &at in order {
            let whole = self.spans[at].axis.extent as f32;
            let tiles = (whole / extents[at]).min(left);
            (extents[at], left) = (extents[at] * tiles, left / tiles);
        }
        let src = self.by_source.iter().map(|&at| usize::from(at));
        let src = src.filter(|&at| at != self.along || self.folded == 1);
        let src = src.map(|at| (self.spans[at].axis.src().unsigned_abs(), extents[at]));
        let dst = self.spans.iter().zip(&extents);
        let dst = dst.map(|(span, &extent)| (span.axis.dst() as usize, extent));
        [
            Runs::of(word, dst.clone()),
            Runs::of(word, src),
            Runs::across(PAGE, word, dst),
        ]
    }

    /// The destination runs of one tile, and whether they are whole sectors.
    fn written(&self, words: &Words) -> (Runs, bool) {
        let steps = self
            .spans
            .iter()
            .map(|span| (span.axis.dst() as usize, span.step as f32));
        let runs = Runs::of(words.word, steps);
        let starts = self
            .spans
            .iter()
            .fold(words.setting.phases[DST], |bits, span| {
                let stride = span.axis.dst() as usize;
                match (stride as f32) < runs.bytes {
                    true if span.is_whole() => bits,
                    true => bits | stride.wrapping_mul(span.step),
                    false => bits | stride,
                }
            });
        (
            runs,
            power_dividing(starts | runs.bytes as usize, SECTOR) == SECTOR,
        )
    }
}

impl Draft {
    /// The positions between two prefetches in a row with gaps, or zero if it needs none.
    pub(super) fn prefetch_step(&self, words: &Words) -> usize {
        if self.shape.gapless || !self.recipe.prefetches {
            return 0;
        }
        match self.shape.written(words) {
            (runs, true) if runs.bytes == runs.words * words.word as f32 => 0,
            // Two to a sector reach most of those at the ends of runs too.
            (runs, _) => ((SECTOR / 2) as f32 * runs.words / runs.bytes).max(1.0) as usize,
        }
    }

    pub(super) fn cost(&self, words: &Words, log: Log) -> Cost {
        let Self {
            recipe,
            shape,
            rows,
        } = self;
        let order = recipe.traversal.of(shape);
        let (along, [dst, src]) = (shape.spans[shape.along], words.whole);
        let (word, threads) = (words.word as f32, recipe.threads as f32);
        let repeats = words.repeat.extent as f32;
        let passes = words.repeat.extent.div_ceil(recipe.repeats) as f32;
        let tiles = passes
            * order
                .iter()
                .map(|&at| shape.spans[at].tiles() as f32)
                .product::<f32>();

        // Figures are for the whole copy. A word is gathered once a pass.
        let (gathered, stored) = (words.bytes as f32 * passes, words.bytes as f32 * repeats);
        let volume = shape.volume() as f32 * word;
        let moving = shape.spans.iter().filter(|span| span.axis.src() != 0);
        let fresh = src.words * src.count / moving.map(|span| span.step as f32).product::<f32>();
        let all_src_rows = gathered / volume * rows.src_rows as f32;
        let src_rows = fresh * rows.src_rows as f32;
        let row_bytes = (rows.src_run + SECTOR.saturating_sub(rows.src_align)) as f32;
        let dst_rows = stored / volume * rows.dst_rows as f32;
        let [dst_window, src_window, dst_pages] = shape.window(words.word, &order);
        let (runs, whole_sectors) = shape.written(words);
        let gaps = runs.bytes / (runs.words * word);
        let pieces = dst_rows.max(stored / (runs.words * word));

        let ends = 1.0 / along.tiles() as f32;
        let split = match shape.gapless {
            true => {
                let seams = when(rows.dst_align.max(recipe.seam) < SECTOR) * (1.0 - ends);
                dst_rows * (seams + when(rows.end_align < SECTOR) * ends)
            }
            false => pieces * when(!whole_sectors),
        };
        let edges = match rows.edges {
            0 => 0.0,
            EDGES_AT_SEAMS => 1.0,
            _ => (2.0 * ends).min(1.0),
        };
        let holes = when(dst.bytes < 4096.0) * dst.count * repeats;
        let prefetches = when(recipe.prefetches);
        // Whether a write to part of a sector waits for DRAM.
        let stalls = when(words.is_cold() && !recipe.prefetches);

        // These are for one tile.
        let gather = gathered / tiles / word;
        let steps = stored / tiles / recipe.store as f32 / threads;
        let chunks = all_src_rows / tiles * row_bytes / 16.0;
        let edge_lanes = edges * (rows.dst_rows * (rows.edge_mask + 1)) as f32 / word;
        let tables = (rows.src_rows + rows.dst_rows + rows.table_len) as f32;
        let prefetched = match self.prefetch_step(words) {
            0 => 0.0,
            step => gather / step as f32,
        };
        let packed = when(recipe.store > words.word);
        let period = self.period(words) as f32;
        let reloads = gather * packed * when(period > 1.0) * (period / 16.0).min(1.0);
        // Neighbouring lanes read bytes that lie a store apart, and so share banks.
        let bank_sharing =
            gather * when(words.axes[0].src().unsigned_abs() < 4 && recipe.store == 16);
        let (gpu, processors) = (words.setting.gpu, words.setting.gpu.processors as f32);
        let busiest = match words.setting.batching {
            Batching::None => (tiles / processors + 0.999) as u64 as f32 * processors,
            _ => tiles,
        };

        let registers = if recipe.store / words.word == 16 {
            56
        } else {
            40
        };
        let resident = (gpu.shared_bytes / (rows.shared_bytes as u32 + 1024))
            .min((1 << 16) / (registers * recipe.threads));
        let dst_align = rows.dst_align.max(recipe.seam).min(if along.is_whole() {
            rows.end_align
        } else {
            L2_LINE
        });
        let footprint = src.total() + dst.total() * repeats;
        let demand = Demand {
            memory: &[
                (TILE_BYTE, src.total() + stored * gaps),
                (
                    TILE_OVERREAD_BYTE,
                    (src_rows * row_bytes - src.total()).max(0.0),
                ),
                (
                    TILE_REREAD_BYTE,
                    (all_src_rows - src_rows).max(0.0) * row_bytes,
                ),
                (TILE_SRC_ROW_READ, src_rows),
                (
                    TILE_UNALIGNED_SRC_RUN,
                    src.total() / src_window.bytes * when(rows.src_align < 64),
                ),
                (TILE_DST_RUN, stored * gaps / (dst_window.bytes + 256.0)),
                (
                    TILE_SCATTERED_PARTIAL_WRITE,
                    split / (dst_pages.bytes + 1024.0),
                ),
                (TILE_PARTIAL_WRITE, split),
                (TILE_COLD_SHORT_RUN, holes * when(split > 0.0) * stalls),
                (
                    TILE_PREFETCHED_SHORT_RUN,
                    holes * when(split > 0.0) * prefetches,
                ),
                (
                    TILE_NARROW_EDGE,
                    split * when(shape.gapless && rows.edge_mask + 1 < SECTOR),
                ),
                (TILE_GAPPY_RUN, pieces * when(!shape.gapless)),
                (
                    TILE_COLD_GAPPY_BYTE,
                    stored * gaps * when(gaps > 1.05) * stalls,
                ),
                (TILE_COLD_PARTIAL_WRITE, split * stalls),
                (TILE_GAPPY_BYTE, stored * when(gaps > 1.05)),
                (TILE_BYTE_PER_STEP, stored * steps),
                (TILE_BYTE_PER_SHARED_BYTE, stored * rows.shared_bytes as f32),
                (TILE_SHORT_RUN_PER_ROOT_STEP, holes * steps.sqrt()),
                (
                    TILE_SHORT_RUN_PER_THREAD_BYTE,
                    holes * steps * recipe.store as f32,
                ),
            ],
            issue: &[
                (TILE_THREAD, busiest * threads),
                (
                    TILE_TERM,
                    busiest * threads * order.len().saturating_sub(2) as f32,
                ),
                (TILE_SRC_ROW, busiest * rows.src_rows as f32),
                (TILE_DST_ROW, busiest * rows.dst_rows as f32),
                (TILE_POSITION, busiest * rows.table_len as f32),
                (TILE_CHUNK, busiest * chunks),
                (TILE_STORE, busiest * gather * word / recipe.store as f32),
                (TILE_GATHER, busiest * gather),
                (TILE_EDGE_LANE, busiest * edge_lanes),
                (TILE_RELOAD, busiest * reloads),
                (TILE_SHARED_BANK, busiest * bank_sharing),
                (TILE_LONG_RELOAD, busiest * reloads * when(period > 32.0)),
                (TILE_PREFETCH, busiest * prefetched),
                (TILE_END_PREFETCH, dst_rows * prefetches),
            ],
            latency: &[
                (TILE_BASE_WAIT, 1.0),
                (TILE_GATHER_WAIT, gather / threads),
                (TILE_STORE_WAIT, steps),
                (TILE_CHUNK_WAIT, chunks / threads),
                (TILE_TABLE_WAIT, tables / threads),
                (TILE_EDGE_WAIT, edge_lanes / threads),
            ],
            blocks: tiles,
            resident: resident.clamp(1, 32) as f32,
            footprint,
            requests: [
                Runs {
                    bytes: stored * gaps / pieces,
                    count: pieces,
                    ..dst
                }
                .requests(dst_align),
                Runs {
                    bytes: rows.src_run as f32,
                    count: all_src_rows,
                    ..src
                }
                .requests(rows.src_align),
            ],
        };
        demand.cost(words.setting, log)
    }
}
