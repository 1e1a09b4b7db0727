//! Picks a box that fits the caches and has long runs on both sides.

use restride_layout::Axes;

use super::Stores;
use crate::Result;
use crate::cpu::kernel::loops::{Loop, Offsets, even_step};
use crate::cpu::thresholds::{NEAR_GAP, SETS, SHORTER_RUNS};
use crate::cpu::vector::{CACHE_LINE, LANE};
use crate::error::try_collect;
use crate::problem::{Axis, Canonical, DST, Run, SRC};

/// A box over the axes of a copy.
pub(super) struct Tile {
    pub(super) unit: usize,
    /// In destination order, each with the box's extent as its step.
    pub(super) loops: Axes<Loop>,
    /// The loops that move in the source, fastest first.
    by_source: Axes<usize>,
}

impl Tile {
    /// Grows whichever side has the shorter run, until the box has `least` bytes
    /// and `long` runs, or `most` bytes.
    pub(super) fn new(copy: &Canonical, least: usize, most: usize, long: [usize; 2]) -> Self {
        let mut tile = Self {
            unit: copy.unit,
            loops: Axes::new(),
            by_source: Axes::new(),
        };
        tile.loops
            .extend(copy.axes.iter().copied().map(Loop::whole));
        tile.by_source
            .extend((0..copy.axes.len()).filter(|&at| copy.axes[at].src() != 0));
        tile.by_source
            .sort_unstable_by_key(|&at| copy.axes[at].src().unsigned_abs());
        // A source that is broadcast is read less often than the destination is written.
        // A tile takes in a few repeats along a slow axis, and all along the fastest.
        let filled = copy.axes.first().filter(|axis| axis.src() == 0);
        let repeats = copy
            .repeats()
            .min(4)
            .max(filled.map_or(1, |axis| axis.extent));
        let long = [long[DST], long[SRC].div_ceil(repeats)];
        loop {
            let (bytes, runs) = (
                tile.held().max(tile.bytes() / 8),
                [DST, SRC].map(|side| tile.span(side, NEAR_GAP)),
            );
            let open = (0..2).filter(|&side| runs[side].1.is_some());
            let side = open.min_by_key(|&side| runs[side].0.saturating_mul(long[1 - side]));
            let short = side.is_some_and(|side| runs[side].0 < long[side]);
            let any = tile.loops.iter().position(|it| it.step < it.axis.extent);
            let next = side
                .and_then(|side| runs[side].1)
                .filter(|_| short)
                .or(runs[0].1)
                .or(any);
            let Some(at) = next.filter(|_| 3 * bytes <= 2 * if short { most } else { least })
            else {
                return tile;
            };
            let Loop { axis, step } = &mut tile.loops[at];
            *step = if axis.extent <= 3 * *step {
                axis.extent
            } else {
                2 * *step
            };
        }
    }

    /// Whether a loop only repeats rows that are already permuted, and so needs no room in a buffer.
    pub(super) fn repeats_rows(axis: &Axis) -> bool {
        axis.src() == 0 && axis.dst() >= 256
    }

    /// Takes more of such loops, which spreads the cost of permuting.
    pub(super) fn add_repeats(&mut self) {
        let mut wanted = 8;
        for Loop { axis, step } in self
            .loops
            .iter_mut()
            .filter(|it| Self::repeats_rows(&it.axis))
        {
            *step = even_step(axis.extent, wanted.max(*step));
            wanted = wanted.div_ceil(*step);
        }
    }

    /// The bytes that it takes in a buffer.
    pub(super) fn held(&self) -> usize {
        let held = self.loops.iter().filter(|it| !Self::repeats_rows(&it.axis));
        held.fold(self.unit, |bytes, it| bytes * it.step)
    }

    /// Evens out steps whose last tile would mostly repeat the one before.
    pub(super) fn even_out(&mut self) {
        for Loop { axis, step } in &mut self.loops {
            if axis.extent.next_multiple_of(*step) - axis.extent > axis.extent / 32 {
                *step = even_step(axis.extent, *step + *step / 3);
                // Steps that divide by four can be bundled.
                if *step >= 16 {
                    *step = step.next_multiple_of(4).min(axis.extent);
                }
            }
        }
    }

    /// The axes of the box, in destination order.
    pub(super) fn axes(&self) -> impl Iterator<Item = Axis> {
        let moving = self.loops.iter().filter(|it| it.step > 1);
        moving.map(|it| Axis {
            extent: it.step,
            ..it.axis
        })
    }

    /// The bytes that it writes.
    pub(super) fn bytes(&self) -> usize {
        self.loops
            .iter()
            .fold(self.unit, |bytes, it| bytes * it.step)
    }

    /// The loops of one side, fastest first, with their strides.
    fn side(&self, side: usize) -> impl Iterator<Item = (usize, isize)> {
        let count = [self.loops.len(), self.by_source.len()][side];
        let order = (0..count).map(move |at| if side == DST { at } else { self.by_source[at] });
        order.map(move |at| (at, self.loops[at].axis.strides[side]))
    }

    /// The bytes in a run of one side, with the gaps that are under a line.
    pub(super) fn run(&self, side: usize) -> usize {
        self.span(side, CACHE_LINE).0
    }

    /// The bytes in a run with gaps under `gap`, and the loop that can lengthen it.
    fn span(&self, side: usize, gap: usize) -> (usize, Option<usize>) {
        let mut run = Run::new(self.unit, gap);
        for (at, stride) in self.side(side) {
            let Loop { axis, step } = self.loops[at];
            if !run.join(stride.unsigned_abs(), step) {
                break;
            }
            if step < axis.extent {
                return (run.bytes, Some(at));
            }
        }
        (run.bytes, None)
    }

    /// Whether every run of the destination is whole cache lines, if the first starts on one.
    pub(super) fn writes_whole_lines(&self) -> bool {
        let run = self.run(DST);
        let even = |Loop { axis, .. }: &Loop| {
            let within = (axis.dst() as usize) < run && !Self::repeats_rows(axis);
            within || (axis.dst() as usize).is_multiple_of(CACHE_LINE)
        };
        run.is_multiple_of(CACHE_LINE) && self.loops.iter().all(even)
    }

    /// The most source lines that a kernel has under way in one set of L1.
    pub(super) fn crowding(&self, stores: Stores) -> usize {
        // A transpose finishes the rows for one line before it begins others. Single units
        // return to a row after a whole run, which whole lanes can afford within the caches.
        let by_line = match self.unit {
            LANE => stores == Stores::Cached,
            unit => LANE.is_multiple_of(unit),
        };
        let bytes = if by_line {
            CACHE_LINE
        } else {
            SHORTER_RUNS[DST]
        };
        let loops = Vec::from_iter(self.axes().map(Loop::whole));
        let units = Offsets::new(&loops).take(bytes.div_ceil(self.unit));
        let mut lines = Vec::from_iter(units.map(|[_, src]| src.cast_unsigned() / CACHE_LINE));
        lines.sort_unstable();
        lines.dedup();
        let mut sets = [0; SETS];
        lines.iter().for_each(|line| sets[line % SETS] += 1);
        sets.into_iter().fold(0, usize::max)
    }

    /// An offset in each cache line of one side.
    pub(super) fn lines(&self, side: usize) -> Result<Vec<isize>> {
        let (mut run, mut low, mut rows) = (Run::new(self.unit, CACHE_LINE), 0, Vec::new());
        for (at, stride) in self.side(side) {
            let extent = self.loops[at].step;
            if run.join(stride.unsigned_abs(), extent) {
                low += (extent as isize - 1) * stride.min(0);
            } else {
                rows.push(Loop::whole(Axis::new(extent, stride, 0)));
            }
        }
        let within = (0..run.bytes).step_by(CACHE_LINE).chain([run.bytes - 1]);
        let row = |[row, _]: [isize; 2]| within.clone().map(move |at| low + row + at as isize);
        try_collect(Offsets::new(&rows).flat_map(row))
    }
}
