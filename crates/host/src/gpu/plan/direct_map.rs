//! Plans for the direct map kernel.

use bytemuck::Zeroable;
use restride_kernels::copy::Kernel;
use restride_kernels::copy::params::{CHUNK, DirectMapParams, Features, Walk};

use super::cost::{Cost, Demand, Log, Runs, further_terms, when};
use super::matrix::Mapping;
use super::weights::*;
use super::words::{L2_LINE, SECTOR, power_dividing};
use super::{Launch, Route, Summary, Words, boxed};
use crate::problem::{Axis, DST, SRC};

/// The free choices that lead to a direct map.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Recipe {
    /// The most words in a cell: a power of two.
    pub packing: usize,
    /// Whether a cell is one load, if its words lie side by side in the source.
    pub loads_cells: bool,
    /// The cells of a thread: 1, 2 or 4.
    pub slots: u32,
    /// The threads in a block: 128, 256 or 512.
    pub threads: u32,
}

/// A map in cells of one size, and how those lie in memory.
struct Cells<'a> {
    words: &'a Words,
    map: &'a Mapping,
    packing: usize,
    /// Whether each is one load.
    are_whole: bool,
    /// The sectors and the lines of one warp's store, of its load, and of all loads of a block or two, for each cell.
    requests: [[f32; 2]; 3],
}

impl<'a> Cells<'a> {
    /// The largest of at most so many words. `None` if the kernel cannot do the map.
    fn new(words: &'a Words, most: usize, loads_cells: bool) -> Option<Self> {
        let (map, first) = (words.map.as_deref()?, words.axes[0]);
        let is_unaligned = map
            .features
            .has(Features::UNALIGNED_DST | Features::UNALIGNED_SRC);
        // Its weights say nothing of the link.
        (!is_unaligned && words.setting.route == Route::Local).then_some(())?;
        let aligned = |side: usize, width: usize| {
            let outer = map.axes[1..].iter();
            let starts = outer.fold(words.setting.phases[side], |bits, it| {
                bits | it.strides[side] as usize
            });
            power_dividing(starts, CHUNK as usize) / width
        };
        let is_alike = !map.varies(0) && map.indexed.is_none_or(|(at, _)| at != 0);
        // A lone row of numbers may end within a cell.
        let is_lone = map.axes.len() == 1 && map.features.has(Features::CONVERTS);
        let most = if is_lone {
            most
        } else {
            power_dividing(first.extent, most)
        };
        let mut packing = match is_alike && first.dst() == words.word as isize {
            true => most.min(aligned(DST, words.word)),
            false => 1,
        };
        if loads_cells && first.src() == words.load as isize {
            packing = packing.min(aligned(SRC, words.load));
        }
        let are_whole = packing == 1 || (loads_cells && first.src() == words.load as isize);

        let mut axes = words.axes.clone();
        let step = packing as isize;
        axes[0] = Axis::new(
            first.extent.div_ceil(packing),
            first.dst() * step,
            first.src() * step,
        );
        let requests = |side: usize, axes: &[Axis], bytes: usize, count: f32| {
            let runs = Runs::sorted(bytes, side, Runs::fill(axes, count));
            let outer = map.axes[1..].iter().map(|it| it.strides[side] as usize);
            let starts = outer.fold(words.setting.phases[side], |bits, stride| bits | stride);
            let [bytes, lines] = runs.requests(power_dividing(starts, L2_LINE));
            // Indices on the first axis pick within one row.
            let rows = (count / axes[0].extent as f32).max(1.0);
            let most = map
                .pool_bytes(0, side)
                .map_or(f32::INFINITY, |pool| rows * (pool + SECTOR) as f32);
            [
                bytes.min(most) / SECTOR as f32,
                lines.min(most / L2_LINE as f32 + rows),
            ]
            .map(|it| it / count)
        };
        let loaded = if are_whole {
            packing * words.load
        } else {
            words.load
        };
        let block = requests(SRC, &words.axes, words.load, 256.0 * packing as f32)
            .map(|it| it * packing as f32);
        Some(Self {
            words,
            map,
            packing,
            are_whole,
            requests: [
                requests(DST, &axes, packing * words.word, 32.0),
                requests(SRC, &axes, loaded, 32.0),
                block,
            ],
        })
    }

    /// The words of a row past its whole cells.
    fn last_words(&self) -> u32 {
        (self.words.axes[0].extent % self.packing) as u32
    }

    fn kernel(&self, slots: u32, threads: u32) -> Option<Kernel> {
        let features = self
            .map
            .features
            .with(Features::LOADS_CELLS, self.are_whole)
            .with(Features::RAGGED, self.last_words() != 0);
        let widths = [self.words.word, self.words.load];
        Kernel::direct_map(widths, self.packing, slots, threads, features)
            .map(|it| self.map.with_inputs(it))
    }

    fn cost(&self, kernel: Kernel, log: Log) -> Cost {
        let (words, gpu, features) = (self.words, self.words.setting.gpu, kernel.features);
        let [slots, threads, packing] =
            [kernel.slots, kernel.threads(), self.packing as u32].map(|it| it as f32);
        let ([dst, src], [written, read, fetched]) = (words.whole, self.requests);
        let count = (words.bytes / words.word) as f32 / packing;
        let (footprint, cold) = (dst.total() + src.total(), when(words.is_cold()));
        let again = (fetched[0] * count * SECTOR as f32 - src.total()).max(0.0);
        let partial = (written[0] * count - words.bytes as f32 / SECTOR as f32).max(0.0);
        let gappy = dst.total() * when(dst.bytes > 1.05 * dst.words * words.word as f32);
        let blocks = (count / (slots * threads)).ceil();
        let processors = gpu.processors as f32;
        let all = (blocks / processors).ceil() * processors * threads * slots;

        // These are for one cell.
        let loads = if self.are_whole { 1.0 } else { packing };
        let terms = further_terms(words.axes.len());
        let lookups = self
            .map
            .indexed
            .map_or(0, |it| it.1.lookups.iter().flatten().count()) as f32;
        let by_position = when(self.map.indexed.is_some_and(|it| it.0 == 0));
        let converted = packing * when(features.has(Features::CONVERTS));
        let rescales = when(features.conversion().rescales);
        let demand = Demand {
            memory: &[
                (DIRECT_MAP_BYTE, footprint),
                (DIRECT_MAP_COLD_BYTE, footprint * cold),
                (DIRECT_MAP_REREAD_BYTE, again),
                (DIRECT_MAP_COLD_REREAD_BYTE, again * cold),
                (DIRECT_MAP_READ_LINE, fetched[1] * count),
                (DIRECT_MAP_COLD_READ_LINE, fetched[1] * count * cold),
                (DIRECT_MAP_WRITTEN_LINE, written[1] * count),
                (DIRECT_MAP_PARTIAL_WRITE, partial),
                (DIRECT_MAP_COLD_PARTIAL_WRITE, partial * cold),
                (DIRECT_MAP_COLD_GAPPY_BYTE, gappy * cold),
            ],
            issue: &[
                (DIRECT_MAP_THREAD, all / slots),
                (DIRECT_MAP_CELL, all),
                (DIRECT_MAP_LOAD, all * loads),
                (DIRECT_MAP_LOADED_LINE, all * loads * read[1]),
                (DIRECT_MAP_TERM, all * terms),
                (DIRECT_MAP_LOOKUP, all * lookups),
                (DIRECT_MAP_OWN_INDEX, all * lookups * by_position),
                (DIRECT_MAP_CONVERSION, all * converted),
                (DIRECT_MAP_FACTOR, all * rescales),
            ],
            latency: &[
                (DIRECT_MAP_BASE_WAIT, 1.0),
                (DIRECT_MAP_SLOT_WAIT, slots),
                (DIRECT_MAP_LOAD_WAIT, slots * loads),
                (DIRECT_MAP_TERM_WAIT, slots * terms),
                (DIRECT_MAP_LOOKUP_WAIT, lookups.min(1.0)),
                (DIRECT_MAP_COLD_LOOKUP_WAIT, lookups.min(1.0) * cold),
                (DIRECT_MAP_FACTOR_WAIT, rescales),
                (DIRECT_MAP_CONVERSION_WAIT, slots * converted),
                (DIRECT_MAP_RAGGED_WAIT, when(features.has(Features::RAGGED))),
                (DIRECT_MAP_THREAD_WAIT, threads),
                (
                    DIRECT_MAP_LINE_WAIT,
                    threads * slots * (loads * read[1] + written[1]),
                ),
            ],
            blocks,
            resident: gpu.threads as f32 / threads,
            footprint,
            requests: [[0.0; 2]; 2],
        };
        demand.cost(words.setting, log)
    }

    fn launch(&self, kernel: Kernel, log: Log) -> Option<Launch> {
        let (map, packing) = (self.map, self.packing);
        let walk = |term: fn(&Mapping, usize) -> (usize, [i64; 2])| {
            Walk::new((0..map.axes.len()).map(|at| match (at, term(map, at)) {
                (0, (extent, strides)) => (
                    extent.div_ceil(packing),
                    strides.map(|it| it * packing as i64),
                ),
                (_, term) => term,
            }))
        };
        let mut params = DirectMapParams {
            cells: walk(Mapping::term)?,
            src_stride: map.axes[0].src() as i64,
            last_words: self.last_words(),
            ..Zeroable::zeroed()
        };
        let below = map.axes[..map.indexed.map_or(0, |it| it.0)].iter();
        params.inputs.lookups =
            map.lookups(below.map(|axis| axis.extent).product::<usize>() / packing);
        params.inputs.factor_walk = walk(Mapping::factor_term)?;
        Some(Launch {
            kernel,
            blocks: params
                .cells
                .count()
                .div_ceil(kernel.slots * kernel.threads()),
            threads: kernel.threads(),
            shared_bytes: 0,
            params: boxed(&params),
            setting: self.words.setting,
            summary: Summary::Direct,
            cost: self.cost(kernel, log),
        })
    }
}

/// Plans a map by the cheapest recipe, if the kernel can do it.
pub(super) fn plan(words: &Words) -> Option<Launch> {
    let mut ways = Vec::<Cells>::new();
    for (most, loads_cells) in [16, 8, 4, 2, 1]
        .into_iter()
        .flat_map(|most| [(most, true), (most, false)])
    {
        let new = Cells::new(words, most, loads_cells)?;
        if ways
            .iter()
            .all(|it| (it.packing, it.are_whole) != (new.packing, new.are_whole))
        {
            ways.push(new);
        }
    }
    let shapes = [
        (1, 128),
        (1, 256),
        (1, 512),
        (2, 128),
        (2, 256),
        (4, 128),
        (4, 256),
    ];
    let priced = ways.iter().flat_map(|cells| {
        let kernels = shapes
            .into_iter()
            .filter_map(|(slots, threads)| cells.kernel(slots, threads));
        kernels.map(move |kernel| (cells, kernel, cells.cost(kernel, None).total))
    });
    let (cells, kernel, _) = priced.min_by(|a, b| a.2.total_cmp(&b.2))?;
    cells.launch(kernel, None)
}

pub(super) fn plan_by(words: &Words, recipe: Recipe, log: Log) -> Option<Launch> {
    let cells = Cells::new(words, recipe.packing, recipe.loads_cells)?;
    cells.launch(cells.kernel(recipe.slots, recipe.threads)?, log)
}
