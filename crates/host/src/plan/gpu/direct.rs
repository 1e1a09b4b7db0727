//! Plans for the direct kernel.

use restride_layout::Axes;
use restride_layout::launch::{DEEP_RANK, DIRECT_RANK, DIRECT_SLOTS, DirectParams, Family, Walk};

use super::cost::{Cost, Demand, Runs, Witness, when};
use super::words::{LINE, SECTOR, power_dividing};
use super::{Launch, Words, boxed, find_kernel};

/// The best threads to a block and words to a thread, with their cost.
pub(super) fn choose(words: &Words) -> ((u32, u32), Cost) {
    let access = Access::new(words);
    let price = |shape| (shape, access.cost(words, shape, &mut |_| ()));
    let others = [(512, 1), (512, 2), (256, 4)].into_iter();
    let others = others
        .filter(|shape| words.setting.allows(shape.0))
        .map(price);
    others.fold(price((256, 1)), |best, other| {
        if other.1.total < best.1.total {
            other
        } else {
            best
        }
    })
}

/// How words in destination order lie in memory.
struct Access {
    /// The runs that one warp reads and writes.
    warp: [Runs; 2],
    /// The runs that a block or two read.
    block: Runs,
    aligned: [usize; 2],
}

impl Access {
    fn new(words: &Words) -> Self {
        let mut extents = Axes::new();
        let mut runs = |count: f32| {
            let mut left = count;
            extents.clear();
            extents.extend(words.axes.iter().map(|axis| {
                let extent = (axis.extent as f32).min(left);
                left /= extent;
                extent
            }));
            words.runs(&extents)
        };
        let outer = words.axes[1..].iter();
        let starts = outer.fold(
            [words.setting.src, words.setting.dst],
            |[src, dst], axis| [src | axis.src as usize, dst | axis.dst as usize],
        );
        Self {
            warp: runs(32.0),
            block: runs(1024.0)[0],
            aligned: starts.map(|bits| power_dividing(bits, LINE)),
        }
    }

    fn cost(&self, words: &Words, (threads, slots): (u32, u32), witness: Witness) -> Cost {
        let deep = words.axes.len() > DIRECT_RANK;
        let (threads, slots) = (threads as f32, if deep { 1.0 } else { slots as f32 });
        let count = (words.bytes / words.word) as f32;
        let ([read, written], [src, dst], warps) = (self.warp, words.whole, count / 32.0);
        let slack = 32.0 - (self.aligned[0].min(SECTOR) as f32).min(self.block.bytes);
        let fetched = self.block.count * (self.block.bytes + slack) * count / 1024.0;
        let again = (fetched - src.total()).max(0.0);
        let footprint = src.total() + dst.total();
        let partial = when(written.bytes % 32.0 != 0.0 || self.aligned[1] < SECTOR);
        let gappy = dst.total() * when(dst.bytes > 1.05 * dst.words * words.word as f32);
        let terms = words.axes.len().saturating_sub(2) as f32;
        let demand = Demand {
            memory: &[
                (3.12e-4, footprint),
                (3.25e-5, again),
                (2.53e-5, again * when(src.total() > 2e7)),
                (
                    1.55e-3,
                    warps * written.count * partial * when(words.is_cold()),
                ),
                (4.27e-4, gappy * when(words.is_cold())),
                (1.87e-3, warps * written.count * partial),
                (3.68e-4, warps * written.count),
                (
                    1.16e-2,
                    self.block.count * count / 1024.0 * when(footprint > 4e7),
                ),
            ],
            issue: &[
                (7.44e-4, count),
                (1.39e-3, count / slots),
                (4.96e-4, count * terms),
                (9.26e-4, warps * read.count),
            ],
            latency: &[
                (1.84e2, 1.0),
                (2.26e2, slots),
                (3.03e1, slots * terms),
                (2.70e0, slots * read.count),
            ],
            blocks: (count / (threads * slots)).max(1.0),
            resident: 2048.0 / threads,
            footprint,
            requests: [0, 1].map(|side| {
                self.warp[side]
                    .requests(self.aligned[side])
                    .map(|count| count * warps)
            }),
        };
        demand.cost(words.setting, witness)
    }
}

pub(super) fn cost(words: &Words, shape: (u32, u32), witness: Witness) -> Cost {
    Access::new(words).cost(words, shape, witness)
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
    let axes = words
        .axes
        .iter()
        .map(|axis| (axis.extent, [axis.src as i64, axis.dst as i64]));
    let params = DirectParams::<RANK> {
        threads,
        slots,
        words: Walk::new(axes)?,
    };
    Some(Launch {
        kernel: find_kernel(family, words.word, words.word)?,
        blocks: params.words.count().div_ceil(threads * slots),
        threads,
        shared_bytes: 0,
        params: boxed(&params),
        setting: words.setting,
        tile: None,
        cost,
    })
}
