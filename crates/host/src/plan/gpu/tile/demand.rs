//! What a tiled copy asks of the GPU.

use restride_layout::Axes;
use restride_layout::launch::EDGES_AT_SEAMS;

use super::Draft;
use super::shape::Shape;
use crate::plan::gpu::cost::{Cost, Demand, PROCESSORS, Runs, Witness, when};
use crate::plan::gpu::words::{LINE, SECTOR, power_dividing};
use crate::plan::gpu::{Crowd, Words};

/// About how many tiles are in flight at once.
const WINDOW: f32 = 512.0;

/// Writes with gaps under this many bytes still share a page of DRAM.
const PAGE: f32 = 512.0;

impl Shape {
    /// Of the tiles that are in flight together: the source's runs, the destination's, and its pages.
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
        let src = src.map(|at| (self.spans[at].axis.src.unsigned_abs(), extents[at]));
        let dst = self.spans.iter().zip(&extents);
        let dst = dst.map(|(span, &extent)| (span.axis.dst as usize, extent));
        [
            Runs::of(word, src),
            Runs::of(word, dst.clone()),
            Runs::across(PAGE, word, dst),
        ]
    }

    /// The destination runs of one tile, and whether they are whole sectors.
    fn written(&self, words: &Words) -> (Runs, bool) {
        let steps = self
            .spans
            .iter()
            .map(|span| (span.axis.dst as usize, span.step as f32));
        let runs = Runs::of(words.word, steps);
        let starts = self.spans.iter().fold(words.setting.dst, |bits, span| {
            let stride = span.axis.dst as usize;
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
    pub(super) fn warm_step(&self, words: &Words) -> usize {
        if self.shape.gapless || !self.recipe.warms {
            return 0;
        }
        match self.shape.written(words) {
            (runs, true) if runs.bytes == runs.words * words.word as f32 => 0,
            // Two to a sector reach most of those at the ends of runs too.
            (runs, _) => ((SECTOR / 2) as f32 * runs.words / runs.bytes).max(1.0) as usize,
        }
    }

    pub(super) fn cost(&self, words: &Words, witness: Witness) -> Cost {
        let Self {
            recipe,
            shape,
            rows,
        } = self;
        let order = recipe.order.of(shape);
        let (along, [src, dst]) = (shape.spans[shape.along], words.whole);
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
        let moving = shape.spans.iter().filter(|span| span.axis.src != 0);
        let fresh = src.words * src.count / moving.map(|span| span.step as f32).product::<f32>();
        let all_src_rows = gathered / volume * rows.src_rows as f32;
        let src_rows = fresh * rows.src_rows as f32;
        let row_bytes = (rows.src_run + SECTOR.saturating_sub(rows.src_align)) as f32;
        let dst_rows = stored / volume * rows.dst_rows as f32;
        let [src_window, dst_window, dst_pages] = shape.window(words.word, &order);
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
        let warms = when(recipe.warms);
        // Whether a write to part of a sector waits for DRAM.
        let stalls = when(words.is_cold() && !recipe.warms);

        // These are for one tile.
        let gather = gathered / tiles / word;
        let steps = stored / tiles / recipe.store as f32 / threads;
        let chunks = all_src_rows / tiles * row_bytes / 16.0;
        let edge_lanes = edges * (rows.dst_rows * (rows.edge_mask + 1)) as f32 / word;
        let tables = (rows.src_rows + rows.dst_rows + rows.table_len) as f32;
        let warmed = match self.warm_step(words) {
            0 => 0.0,
            step => gather / step as f32,
        };
        let packed = when(recipe.store > words.word);
        let period = self.period(words) as f32;
        let reloads = gather * packed * when(period > 1.0) * (period / 16.0).min(1.0);
        // Neighbouring lanes read bytes that lie a store apart, and so share banks.
        let crowded = gather * when(words.axes[0].src.unsigned_abs() < 4 && recipe.store == 16);
        let busiest = match words.setting.crowd {
            Crowd::Alone => (tiles / PROCESSORS + 0.999) as u64 as f32 * PROCESSORS,
            _ => tiles,
        };

        let registers = if recipe.store / words.word == 16 {
            56
        } else {
            40
        };
        let resident = ((228 << 10) / (rows.shared_bytes as u32 + 1024))
            .min((1 << 16) / (registers * recipe.threads));
        let dst_align = rows.dst_align.max(recipe.seam).min(if along.is_whole() {
            rows.end_align
        } else {
            LINE
        });
        let footprint = src.total() + dst.total() * repeats;
        let demand = Demand {
            memory: &[
                (3.26e-4, src.total() + stored * gaps),
                (8.83e-5, (src_rows * row_bytes - src.total()).max(0.0)),
                (6.54e-5, (all_src_rows - src_rows).max(0.0) * row_bytes),
                (2.55e-3, src_rows),
                (
                    8.67e-3,
                    src.total() / src_window.bytes * when(rows.src_align < 64),
                ),
                (5.79e-2, stored * gaps / (dst_window.bytes + 256.0)),
                (2.29e1, split / (dst_pages.bytes + 1024.0)),
                (2.49e-2, split),
                (1.05e-2, holes * when(split > 0.0) * stalls),
                (3.37e-3, holes * when(split > 0.0) * warms),
                (
                    3.83e-3,
                    split * when(shape.gapless && rows.edge_mask + 1 < SECTOR),
                ),
                (8.62e-3, pieces * when(!shape.gapless)),
                (1.59e-4, stored * gaps * when(gaps > 1.05) * stalls),
                (1.79e-2, split * stalls),
                (5.14e-4, stored * when(gaps > 1.05)),
                (1.58e-6, stored * steps),
                (2.81e-10, stored * rows.shared_bytes as f32),
                (3.95e-3, holes * steps.sqrt()),
                (6.18e-6, holes * steps * recipe.store as f32),
            ],
            issue: &[
                (7.49e-3, busiest * threads),
                (
                    1.22e-3,
                    busiest * threads * order.len().saturating_sub(2) as f32,
                ),
                (1.05e-2, busiest * rows.src_rows as f32),
                (7.81e-3, busiest * rows.dst_rows as f32),
                (2.53e-3, busiest * rows.table_len as f32),
                (8.78e-4, busiest * chunks),
                (9.04e-4, busiest * gather * word / recipe.store as f32),
                (1.08e-4, busiest * gather),
                (2.28e-3, busiest * edge_lanes),
                (8.85e-5, busiest * reloads),
                (9.79e-5, busiest * crowded),
                (7.18e-5, busiest * reloads * when(period > 32.0)),
                (9.08e-5, busiest * warmed),
                (1.92e-3, dst_rows * warms),
            ],
            latency: &[
                (2.03e3, 1.0),
                (2.25e1, gather / threads),
                (6.06e1, steps),
                (8.03e1, chunks / threads),
                (2.69e2, tables / threads),
                (2.87e2, edge_lanes / threads),
            ],
            blocks: tiles,
            resident: resident.clamp(1, 32) as f32,
            footprint,
            requests: [
                Runs {
                    bytes: rows.src_run as f32,
                    count: all_src_rows,
                    ..src
                }
                .requests(rows.src_align),
                Runs {
                    bytes: stored * gaps / pieces,
                    count: pieces,
                    ..dst
                }
                .requests(dst_align),
            ],
        };
        demand.cost(words.setting, witness)
    }
}
