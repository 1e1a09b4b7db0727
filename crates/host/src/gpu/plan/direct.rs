//! Plans for the direct kernel.

use restride_kernels::copy::params::{
    DEEP_RANK, DIRECT_RANK, DIRECT_SHAPES, DIRECT_SLOTS, DirectParams, Walk,
};
use restride_kernels::copy::{Family, Kernel};
use restride_layout::Axes;

use super::cost::{Cost, Demand, Log, Runs, further_terms, when};
use super::weights::*;
use super::words::{L2_LINE, SECTOR, power_dividing};
use super::{Batching, Launch, Summary, Words, boxed};
use crate::problem::{Axis, DST, SRC};

/// The best threads to a block and words to a thread, with their cost.
pub(super) fn choose(words: &Words) -> ((u32, u32), Cost) {
    let access = Access::new(words);
    let price = |shape| (shape, access.cost(words, shape, None));
    let others = DIRECT_SHAPES.into_iter().skip(1);
    let others = others
        .filter(|shape| words.setting.allows(shape.0))
        .map(price);
    others.fold(price(DIRECT_SHAPES[0]), |best, other| {
        if other.1.total < best.1.total {
            other
        } else {
            best
        }
    })
}

/// How words in destination order lie in memory.
struct Access {
    /// The runs that one warp writes and reads.
    warp: [Runs; 2],
    /// The runs that a block or two read.
    block: Runs,
    aligned: [usize; 2],
}

impl Access {
    fn new(words: &Words) -> Self {
        let runs = |count: f32| {
            words.runs(&Axes::from_iter(
                Runs::fill(&words.axes, count).map(|axis| axis.1),
            ))
        };
        let outer = words.axes[1..].iter();
        let starts = outer.fold(words.setting.phases, |[dst, src], axis| {
            [dst | axis.dst() as usize, src | axis.src() as usize]
        });
        Self {
            warp: runs(32.0),
            block: runs(1024.0)[SRC],
            aligned: starts.map(|bits| power_dividing(bits, L2_LINE)),
        }
    }

    fn cost(&self, words: &Words, (threads, slots): (u32, u32), log: Log) -> Cost {
        let (deep, gpu) = (words.axes.len() > DIRECT_RANK, words.setting.gpu);
        let (threads, slots) = (threads as f32, if deep { 1.0 } else { slots as f32 });
        let count = (words.bytes / words.word) as f32;
        let ([written, read], [dst, src], warps) = (self.warp, words.whole, count / 32.0);
        let slack = 32.0 - (self.aligned[SRC].min(SECTOR) as f32).min(self.block.bytes);
        let fetched = self.block.count * (self.block.bytes + slack) * count / 1024.0;
        let again = (fetched - src.total()).max(0.0);
        let footprint = src.total() + dst.total();
        let partial = when(written.bytes % 32.0 != 0.0 || self.aligned[DST] < SECTOR);
        let gappy = dst.total() * when(dst.bytes > 1.05 * dst.words * words.word as f32);
        let terms = further_terms(words.axes.len());
        let demand = Demand {
            memory: &[
                (DIRECT_BYTE, footprint),
                (DIRECT_REREAD_BYTE, again),
                (
                    DIRECT_UNCACHED_REREAD_BYTE,
                    again * when(gpu.cache_share(src.total()) > 0.381),
                ),
                (
                    DIRECT_COLD_PARTIAL_WRITE,
                    warps * written.count * partial * when(words.is_cold()),
                ),
                (DIRECT_COLD_GAPPY_BYTE, gappy * when(words.is_cold())),
                (DIRECT_PARTIAL_WRITE, warps * written.count * partial),
                (DIRECT_WRITE, warps * written.count),
                (
                    DIRECT_UNCACHED_READ,
                    self.block.count * count / 1024.0 * when(gpu.cache_share(footprint) > 0.763),
                ),
            ],
            issue: &[
                (DIRECT_WORD, count),
                (DIRECT_THREAD, count / slots),
                (DIRECT_TERM, count * terms),
                (DIRECT_READ, warps * read.count),
            ],
            latency: &[
                (DIRECT_BASE_WAIT, 1.0),
                (DIRECT_SLOT_WAIT, slots),
                (DIRECT_TERM_WAIT, slots * terms),
                (DIRECT_READ_WAIT, slots * read.count),
                (
                    DIRECT_RUN_WAIT,
                    slots * threads / 32.0 * (read.count + written.count),
                ),
                (DIRECT_BYTE_WAIT, slots * threads * words.word as f32),
            ],
            blocks: (count / (threads * slots)).max(1.0),
            resident: gpu.threads as f32 / threads,
            footprint,
            requests: [DST, SRC].map(|side| {
                self.warp[side]
                    .requests(self.aligned[side])
                    .map(|count| count * warps)
            }),
        };
        demand.cost(words.setting, log)
    }
}

pub(super) fn cost(words: &Words, shape: (u32, u32), log: Log) -> Cost {
    Access::new(words).cost(words, shape, log)
}

pub(super) fn plan(words: &Words, (threads, slots): (u32, u32), cost: Cost) -> Option<Launch> {
    with_room::<DIRECT_RANK>(
        words,
        Family::Direct,
        threads,
        slots.min(DIRECT_SLOTS as u32),
        cost,
    )
    .or_else(|| with_room::<DEEP_RANK>(words, Family::Deep, threads, 1, cost))
}

fn with_room<const RANK: usize>(
    words: &Words,
    family: Family,
    threads: u32,
    slots: u32,
    cost: Cost,
) -> Option<Launch> {
    let params = DirectParams::<RANK> {
        threads,
        slots,
        words: Walk::new(words.axes.iter().map(Axis::term))?,
    };
    let kernel = Kernel::new(family, words.word, words.word)?;
    Some(Launch {
        kernel: match words.setting.batching {
            Batching::None => kernel.shaped(threads, slots),
            _ => kernel,
        },
        blocks: params.words.count().div_ceil(threads * slots),
        threads,
        shared_bytes: 0,
        params: boxed(&params),
        setting: words.setting,
        summary: Summary::Direct,
        cost,
    })
}
