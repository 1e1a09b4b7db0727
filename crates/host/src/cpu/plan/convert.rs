//! Plans a conversion as tiles, each of which is converted between dense runs.
//!
//! ```text
//! source --gather--> buffer --convert--> buffer --scatter or drain--> destination
//! ```
//!
//! A side with long dense runs needs no buffer. Gathers and scatters are plain copies, which also
//! reverse the bytes of the other byte order.

use restride_layout::convert::{Conversion, Number};

use super::tile::Tile;
use super::{Schedule, Stores};
use crate::Result;
use crate::cpu::kernel::convert::{Converter, GROUP};
use crate::cpu::kernel::loops::{Loop, list};
use crate::cpu::kernel::traffic::{Drain, Flow};
use crate::cpu::thresholds::*;
use crate::cpu::vector::{CACHE_LINE, Isa};
use crate::error::{make_room, try_collect_results};
use crate::problem::{Axis, AxisList, Canonical, DST, OFFSET, Part, SCALE, SRC, Shifts, reduce};

/// What is converted, and how.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct Job {
    pub(in crate::cpu) conversion: Conversion,
    /// The types of the scale and the offset.
    pub(in crate::cpu) factors: [Number; 2],
    pub(in crate::cpu) isa: Isa,
    pub(in crate::cpu) stores: Stores,
}

/// A plain copy between a tile and a buffer, with the way to its first units.
pub(in crate::cpu) type Move = (Schedule, Shifts);

/// Tiles of one shape. A conversion is a few of these: tiles cannot overlap, as it may be in place.
pub(in crate::cpu) struct Tiling {
    pub(in crate::cpu) job: Job,
    /// To its first tile.
    pub(in crate::cpu) shifts: Shifts<4>,
    /// The loops over tiles, for the two sides and for the two factors.
    pub(in crate::cpu) tiles: [Vec<Loop>; 2],
    pub(in crate::cpu) gather: Option<Move>,
    pub(in crate::cpu) scatter: Option<Move>,
    /// Where factors change within a run, the casts that list them for a whole tile.
    pub(in crate::cpu) tables: Option<[Vec<Tiling>; 2]>,
    pub(in crate::cpu) converter: Converter,
    /// The numbers in a run, and the loops over a tile's runs, paired as those over tiles.
    pub(in crate::cpu) run: usize,
    pub(in crate::cpu) runs: [Vec<Loop>; 2],
    pub(in crate::cpu) flow: Flow,
    /// The bytes in the buffers for two destinations, the source and the factors.
    pub(in crate::cpu) buffers: [usize; 5],
}

/// The strides of two operands from `first` on, as loops.
pub(in crate::cpu) fn loops(axes: &[Axis<4>], first: usize) -> Vec<Loop> {
    axes.iter()
        .map(|axis| Loop::whole(pair(axis, [first, first + 1])))
        .collect()
}

fn pair(axis: &Axis<4>, operands: [usize; 2]) -> Axis {
    Axis {
        extent: axis.extent,
        strides: operands.map(|at| axis.strides[at]),
    }
}

/// The elements in a run along which `operand` has this stride for each.
fn run(axes: &[Axis<4>], operand: usize, stride: usize) -> usize {
    let mut count = 1;
    for axis in axes {
        if axis.strides[operand] != (count * stride) as isize {
            break;
        }
        count *= axis.extent;
    }
    count
}

/// Whether an axis only repeats rows of results, which are then converted once.
fn repeats(axis: &Axis<4>) -> bool {
    Tile::repeats_rows(&pair(axis, [DST, SRC])) && axis.strides[SCALE..] == [0; 2]
}

/// `axes` with dense strides for one operand.
fn densely(axes: &[Axis<4>], operand: usize, mut stride: usize) -> AxisList<4> {
    let mut axes = AxisList::from_slice(axes);
    for axis in &mut axes {
        (axis.strides[operand], stride) = (stride as isize, stride * axis.extent);
    }
    axes
}

/// `axes` with the buffer of their results as the source.
fn from_results(axes: &[Axis<4>], mut stride: usize) -> AxisList<4> {
    let mut axes = AxisList::from_slice(axes);
    for axis in axes.iter_mut().filter(|axis| !repeats(axis)) {
        (axis.strides[SRC], stride) = (stride as isize, stride * axis.extent);
    }
    axes
}

/// The whole of `axes` as a box, of which only the two sides count.
pub(super) fn whole_tile(axes: &[Axis<4>], unit: usize) -> Tile {
    Tile::new(&sides(axes, unit), usize::MAX / 4, usize::MAX / 4, [0; 2])
}

/// `axes` as a plain copy of such units.
pub(super) fn sides(axes: &[Axis<4>], unit: usize) -> Canonical {
    Canonical {
        unit,
        axes: axes.iter().map(|axis| pair(axis, [DST, SRC])).collect(),
    }
}

impl Job {
    /// Plans it over axes that are in the destination's order.
    pub(in crate::cpu) fn plan(self, axes: &[Axis<4>]) -> Result<Vec<Tiling>> {
        let [dst, src] = self.conversion.bytes();
        let copy = sides(axes, dst.max(src));
        let is_far = self.stores == Stores::Streamed || copy.bytes() >= WORTH_PREFETCHING;
        let is_dense = self.conversion.swapped == [false; 2]
            && matches!(axes, [axis] if axis.strides == [dst as isize, src as isize, 0, 0]);
        let mut tile = match (copy.bytes() < BEYOND_L2, self.isa.fills_lines()) {
            // One dense run keeps nothing in the cache, and each tile costs it two groups.
            _ if is_dense && !is_far => whole_tile(axes, copy.unit),
            (true, _) => Tile::new(&copy, SMALL_TILE, SMALL_TILE, [LONG_RUN / 2; 2]),
            (false, true) => Tile::new(&copy, SMALL_TILE, LARGE_TILE, [LONG_RUN / 2; 2]),
            (false, false) => Tile::new(&copy, LARGE_TILE / 2, LARGE_TILE, CONVERTED_RUNS),
        };
        if axes
            .iter()
            .all(|axis| axis.src() != 0 || axis.strides[SCALE..] == [0; 2])
        {
            tile.add_repeats();
        }
        // Each axis that is cut doubles the list: whole steps, and what is left.
        let mut boxes = vec![(AxisList::<4>::new(), AxisList::<4>::new(), [0; 4])];
        for (&axis, &Loop { step, .. }) in axes.iter().zip(&tile.loops) {
            let (count, left) = (axis.extent / step, axis.extent % step);
            for at in 0..boxes.len() {
                if left > 0 {
                    let mut rest = boxes[at].clone();
                    rest.0.extend((left > 1).then_some(Axis {
                        extent: left,
                        ..axis
                    }));
                    axis.advance((count * step) as isize, &mut rest.2);
                    make_room(&mut boxes, 1)?;
                    boxes.push(rest);
                }
                let strides = axis
                    .strides
                    .map(|stride| stride.wrapping_mul(step as isize));
                boxes[at].0.extend((step > 1).then_some(Axis {
                    extent: step,
                    ..axis
                }));
                boxes[at].1.extend((count > 1).then_some(Axis {
                    extent: count,
                    strides,
                }));
            }
        }
        let tiling = |(inner, outer, shifts): (AxisList<4>, _, _)| {
            self.tiling(&inner, outer, shifts, is_far)
        };
        try_collect_results(boxes.into_iter().map(tiling))
    }

    /// The copy between one side of a tile and its buffer.
    fn moving(self, axes: &[Axis<4>], side: usize, work: usize) -> Result<Move> {
        let (size, number) = (
            self.conversion.bytes()[side],
            self.conversion.numbers[side].bytes() as usize,
        );
        let dense = match side {
            DST => from_results(axes, size),
            _ => densely(axes, DST, size),
        };
        let flip = if self.conversion.swapped[side] { -1 } else { 1 };
        let within = [
            Axis::new(number, 1, flip),
            Axis::new(size / number, number as isize, number as isize),
        ];
        let part = Part::new(
            1,
            within
                .into_iter()
                .chain(dense.iter().map(|axis| pair(axis, [DST, SRC]))),
        );
        let part = part.shifted([0, if flip < 0 { number as isize - 1 } else { 0 }]);
        let schedule = Schedule::new(&part.copy, self.isa, Stores::Cached, work * size)?;
        Ok((schedule, part.shifts))
    }

    fn tiling(
        self,
        written: &[Axis<4>],
        mut tiles: AxisList<4>,
        shifts: Shifts<4>,
        is_far: bool,
    ) -> Result<Tiling> {
        let axes = &AxisList::from_iter(written.iter().copied().filter(|axis| !repeats(axis)))[..];
        let is_repeated = axes.len() < written.len();
        let (conversion, count) = (
            self.conversion,
            axes.iter().map(|axis| axis.extent).product::<usize>(),
        );
        let (sizes, factor) = (conversion.bytes(), conversion.factor());
        let work = tiles.iter().fold(count, |work, axis| work * axis.extent);
        // A run ends in a part of a group, which costs as much as several whole ones.
        let is_short = |run: usize| run < count && run < 8 * GROUP && !run.is_multiple_of(GROUP);
        let runs = [DST, SRC].map(|side| run(axes, side, sizes[side]));
        let streams = self.stores == Stores::Streamed
            && self.isa.streams()
            && !conversion.swapped[DST]
            && runs[DST] * sizes[DST] >= 2 * LEAST_STREAMED;
        let moving = |side| {
            let moves = match side {
                DST => !streams && (is_repeated || is_short(runs[DST])),
                _ => is_short(runs[SRC]),
            };
            (moves || conversion.swapped[side])
                .then(|| self.moving([written, axes][side], side, work))
                .transpose()
        };
        let (scatter, gather) = (moving(DST)?, moving(SRC)?);
        let has_tables =
            conversion.rescales && is_short(run(axes, SCALE, 0).min(run(axes, OFFSET, 0)));
        let table = |at: usize| {
            let job = Self {
                conversion: Conversion::cast(factor, self.factors[at - SCALE]),
                stores: Stores::Cached,
                ..self
            };
            let axes = axes.iter().map(|axis| Axis {
                extent: axis.extent,
                strides: [0, axis.strides[at], 0, 0],
            });
            job.plan(
                &reduce(
                    densely(&AxisList::from_iter(axes), DST, factor.bytes() as usize).into_iter(),
                )
                .0,
            )
        };

        // The converter sees the buffers in place of what they hold.
        let (mut seen, mut buffers) = (AxisList::from_slice(axes), [0; 5]);
        let factor_bytes = factor.bytes() as usize;
        let buffered = [
            (streams || scatter.is_some(), sizes[DST]),
            (gather.is_some(), sizes[SRC]),
            (has_tables, factor_bytes),
            (has_tables, factor_bytes),
        ];
        for (operand, (_, size)) in buffered.into_iter().enumerate().filter(|it| it.1.0) {
            (seen, buffers[1 + operand]) = (densely(&seen, operand, size), count * size);
        }
        buffers[0] = if streams { buffers[1] } else { 0 };
        // A group of factors may reach past a table's end. The sizes put the buffers in different cache sets.
        let buffers = buffers.map(|bytes| bytes.next_multiple_of(CACHE_LINE) + 9 * GROUP);
        let (mut seen, _) = reduce(seen.into_iter());
        let run = if seen.is_empty() {
            1
        } else {
            seen.remove(0).extent
        };

        let mut drain = Drain::default();
        if streams {
            let rows = Part::new(
                sizes[DST],
                from_results(written, sizes[DST])
                    .iter()
                    .map(|axis| pair(axis, [DST, SRC])),
            )
            .copy;
            (drain.bytes, drain.rows) = (rows.unit, list(rows.axes.iter().copied())?);
        }
        let lines = |side| match is_far && !tiles.is_empty() && !(side == DST && streams) {
            true => whole_tile(written, sizes[side]).lines(side),
            false => Ok(Vec::new()),
        };
        let lines = [lines(DST)?, lines(SRC)?];
        // Tiles that share their tables follow each other.
        tiles.sort_by_key(|axis| {
            (
                has_tables && axis.strides[SCALE..] != [0; 2],
                axis.src().unsigned_abs(),
            )
        });
        let converter = Converter::new(conversion, self.isa);
        Ok(Tiling {
            job: self,
            shifts,
            tiles: [DST, SCALE].map(|first| loops(&tiles, first)),
            gather,
            scatter,
            tables: match has_tables {
                true => Some([table(SCALE)?, table(OFFSET)?]),
                false => None,
            },
            flow: Flow::new(lines, drain, count * converter.work()),
            converter,
            run,
            runs: [DST, SCALE].map(|first| loops(&seen, first)),
            buffers,
        })
    }
}

/// The scratch bytes that these need.
pub(in crate::cpu) fn room(tilings: &[Tiling]) -> usize {
    let own = |tiling: &Tiling| {
        let tables = tiling.tables.iter().flatten().map(|table| room(table));
        let moves = [&tiling.gather, &tiling.scatter].into_iter().flatten();
        let others = tables.chain(moves.map(|it| it.0.room()));
        tiling.buffers.iter().sum::<usize>() + others.max().unwrap_or(0)
    };
    tilings.iter().map(own).max().unwrap_or(0)
}
