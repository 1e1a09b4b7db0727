//! Plans for the shuffle kernel.

use restride_kernels::copy::Kernel;
use restride_kernels::copy::params::{
    Arrangement, BOX_BYTES, PATTERNS, Pattern, ShuffleParams, Walk,
};

use super::cost::{Cost, Demand, Log, Runs, further_terms, when};
use super::weights::*;
use super::words::{L2_LINE, SECTOR, power_dividing};
use super::{Launch, Summary, Words, boxed};
use crate::problem::{Axis, AxisList, DST, SRC, Shifts};

/// The free choices that lead to a shuffle.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Recipe {
    /// The number of its pattern.
    pub pattern: usize,
    /// The most neighbouring threads that go along the box's first axis, and then along its second.
    pub lanes: [usize; 2],
    /// Threads in a block.
    pub threads: u32,
}

/// A copy as boxes of one pattern.
struct Boxes {
    pattern: &'static Pattern,
    /// The axes of one box.
    inner: [Axis; 2],
    /// From box to box: along those two, then along the others.
    outer: AxisList,
    /// From the first words to the first store and the first load.
    shifts: Shifts,
    pitches: Shifts,
}

impl Boxes {
    /// `None` unless the boxes divide the copy, and each access is aligned and has no gaps.
    fn new(words: &Words, pattern: &'static Pattern) -> Option<Self> {
        let (word, [width, height]) = (words.word as isize, pattern.extents);
        let first = words.axes[0];
        if pattern.word != words.word || first.dst() != word || !first.extent.is_multiple_of(width)
        {
            return None;
        }
        let transposes = pattern.arrangement == Arrangement::Transposed;
        let place = match transposes {
            true => {
                1 + words.axes[1..]
                    .iter()
                    .position(|axis| axis.src().abs() == word)?
            }
            false => 1,
        };
        let (mut second, mut shifts) =
            (words.axes.get(place).copied().unwrap_or(Axis::ONE), [0; 2]);
        if !second.extent.is_multiple_of(height) {
            return None;
        }
        if transposes {
            second.flip_up(SRC, &mut shifts);
        }
        let inner = [
            Axis {
                extent: width,
                ..first
            },
            Axis {
                extent: height,
                ..second
            },
        ];
        let steps = |axis: Axis, by: usize| Axis {
            extent: axis.extent / by,
            strides: axis.strides.map(|stride| stride.wrapping_mul(by as isize)),
        };
        let mut outer = AxisList::from_slice(&[steps(first, width), steps(second, height)]);
        outer.extend(
            (1..words.axes.len())
                .filter(|&at| at != place)
                .map(|at| words.axes[at]),
        );

        let mut pitches = [0; 2];
        for side in [DST, SRC] {
            // The offsets of the box's words, in the order of the registers.
            let mut offsets = [0; BOX_BYTES];
            for stored in 0..width * height {
                let offset = (stored % width) as isize * first.strides[side]
                    + (stored / width) as isize * second.strides[side];
                offsets[if side == DST {
                    stored
                } else {
                    pattern.source_of(stored)
                }] = offset;
            }
            let (offsets, each) = (
                &offsets[..width * height],
                pattern.accesses[side] / pattern.word,
            );
            pitches[side] = offsets.get(each).map_or(0, |second| second - offsets[0]);
            shifts[side] += offsets[0];
            let expected = (0..).map(|at| {
                offsets[0] + (at / each) as isize * pitches[side] + (at % each) as isize * word
            });
            let stepped = outer.iter().filter(|axis| axis.extent > 1);
            let start = words.setting.phases[side] as isize + shifts[side];
            let starts = stepped.fold(start | pitches[side], |bits, axis| {
                bits | axis.strides[side]
            });
            let is_aligned = (starts as usize).is_multiple_of(pattern.accesses[side]);
            if !is_aligned
                || !expected
                    .zip(offsets)
                    .all(|(expected, &offset)| expected == offset)
            {
                return None;
            }
        }
        Some(Self {
            pattern,
            inner,
            outer,
            shifts,
            pitches,
        })
    }

    /// The axes in the order of the threads. Lanes divide their axes, so no thread is idle.
    fn order(&self, lanes: [usize; 2]) -> AxisList {
        let mut axes = self.outer.clone();
        for at in 0..2 {
            let axis = axes[2 * at];
            let most = lanes[at].min(axis.extent);
            let mut near = (most.div_ceil(2)..=most).rev().take(32);
            let count = near
                .find(|&count| axis.extent.is_multiple_of(count))
                .unwrap_or(axis.extent);
            axes[2 * at] = Axis {
                extent: axis.extent / count,
                strides: axis
                    .strides
                    .map(|stride| stride.wrapping_mul(count as isize)),
            };
            axes.insert(
                at,
                Axis {
                    extent: count,
                    ..axis
                },
            );
        }
        axes.retain(|axis| axis.extent > 1);
        axes
    }

    fn cost(&self, words: &Words, order: &[Axis], threads: u32, log: Log) -> Cost {
        let (pattern, gpu, [dst, src]) = (self.pattern, words.setting.gpu, words.whole);
        let count = (words.bytes / pattern.bytes()) as f32;
        let (warps, threads) = (count / 32.0, threads as f32);
        let accesses = pattern
            .accesses
            .map(|bytes| (pattern.bytes() / bytes) as f32);
        // The runs of so many threads: of one access each, or of their whole boxes.
        let runs = |side: usize, threads: f32, whole: bool| {
            let inner = self
                .inner
                .iter()
                .filter(|_| whole)
                .map(|axis| (axis, axis.extent as f32));
            let bytes = if whole {
                pattern.word
            } else {
                pattern.accesses[side]
            };
            let runs = Runs::sorted(bytes, side, inner.chain(Runs::fill(order, threads)));
            let beyond = order
                .iter()
                .map(|axis| axis.strides[side])
                .chain([self.pitches[side]]);
            let start = words.setting.phases[side] as isize + self.shifts[side];
            let beyond = beyond.filter(|stride| stride.unsigned_abs() as f32 >= runs.bytes);
            (
                runs,
                power_dividing(
                    beyond.fold(start, |bits, stride| bits | stride) as usize,
                    L2_LINE,
                ),
            )
        };
        let requests = [DST, SRC].map(|side| {
            let (runs, align) = runs(side, 32.0, false);
            runs.requests(align)
                .map(|each| each * warps * accesses[side])
        });
        // A warp's accesses of one line share a request to L2.
        let [written, fetched] = [DST, SRC].map(|side| {
            let (runs, align) = runs(side, 32.0, true);
            runs.requests(align)[1] * warps
        });
        let ((block, align), blocks) = (runs(SRC, threads, true), (count / threads).max(1.0));
        let again = (block.requests(align.min(SECTOR))[0] * blocks - src.total()).max(0.0);
        let partial = (requests[DST][0] - words.bytes as f32).max(0.0);
        let [far_dst, far_src] =
            [DST, SRC].map(|side| 1.0 / (runs(side, 65536.0, true).0.bytes + 256.0));
        let (footprint, cold) = (src.total() + dst.total(), when(words.is_cold()));
        let terms = further_terms(order.len());
        // The multiprocessor with the most blocks has so many times the mean.
        let processors = gpu.processors as f32;
        let busiest = (blocks / processors).ceil() * processors / blocks;
        let demand = Demand {
            memory: &[
                (SHUFFLE_BYTE, footprint),
                (SHUFFLE_REREAD_BYTE, again),
                (SHUFFLE_PARTIAL_BYTE, partial),
                (SHUFFLE_COLD_PARTIAL_BYTE, partial * cold),
                (
                    SHUFFLE_PARTIAL_LINE,
                    (requests[DST][1] - words.bytes as f32 / 128.0).max(0.0),
                ),
                (SHUFFLE_READ_LINE, requests[SRC][1]),
                (SHUFFLE_WRITTEN_LINE, requests[DST][1]),
                (SHUFFLE_WARP_READ_LINE, fetched),
                (SHUFFLE_WARP_WRITTEN_LINE, written),
                (
                    SHUFFLE_COLD_READ_LINE,
                    block.requests(align)[1] * blocks * cold,
                ),
                (SHUFFLE_COLD_WRITTEN_LINE, requests[DST][1] * cold),
                (
                    SHUFFLE_COLD_RUN,
                    (dst.total() * far_dst + src.total() * far_src) * cold,
                ),
            ],
            issue: &[
                (SHUFFLE_THREAD, count),
                (SHUFFLE_TERM, count * terms),
                (SHUFFLE_ACCESS, count * (accesses[DST] + accesses[SRC])),
                (SHUFFLE_STORED_LINE, requests[DST][1] * busiest),
                (SHUFFLE_LOADED_LINE, requests[SRC][1] * busiest),
                (SHUFFLE_MISSED_LINE, fetched * busiest),
            ],
            latency: &[
                (SHUFFLE_BASE_WAIT, 1.0),
                (SHUFFLE_TERM_WAIT, terms),
                (SHUFFLE_ACCESS_WAIT, accesses[DST] + accesses[SRC]),
                (
                    SHUFFLE_LINE_WAIT,
                    (requests[DST][1] + requests[SRC][1]) / blocks,
                ),
            ],
            blocks,
            resident: gpu.threads as f32 / threads,
            footprint,
            requests,
        };
        demand.cost(words.setting, log)
    }
}

/// The cheapest recipe, if any pattern fits.
pub(super) fn choose(words: &Words) -> Option<(Recipe, f32)> {
    let mut best: Option<(Recipe, f32)> = None;
    for (pattern, boxes) in PATTERNS
        .iter()
        .enumerate()
        .filter_map(|(at, it)| Some((at, Boxes::new(words, it)?)))
    {
        let mut seen = AxisList::new();
        for lanes in [[usize::MAX; 2], [16, 2], [8, 4], [4, 8], [2, 16], [8, 32]] {
            let order = boxes.order(lanes);
            for threads in [128, 256].into_iter().filter(|_| order != seen) {
                let cost = boxes.cost(words, &order, threads, None).total;
                if best.is_none_or(|best| cost < best.1) {
                    best = Some((
                        Recipe {
                            pattern,
                            lanes,
                            threads,
                        },
                        cost,
                    ));
                }
            }
            seen = order;
        }
    }
    best
}

pub(super) fn plan_by(words: &Words, recipe: Recipe, log: Log) -> Option<Launch> {
    let boxes = Boxes::new(words, PATTERNS.get(recipe.pattern)?)?;
    let order = boxes.order(recipe.lanes);
    let params = ShuffleParams {
        shifts: boxes.shifts.map(|shift| shift as i64),
        pitches: boxes.pitches.map(|pitch| pitch as i64),
        boxes: Walk::new(order.iter().map(Axis::term))?,
    };
    Some(Launch {
        kernel: Kernel::shuffle(recipe.pattern),
        blocks: params.boxes.count().div_ceil(recipe.threads),
        threads: recipe.threads,
        shared_bytes: 0,
        params: boxed(&params),
        setting: words.setting,
        summary: Summary::Shuffle(boxes.pattern.extents),
        cost: boxes.cost(words, &order, recipe.threads, log),
    })
}
