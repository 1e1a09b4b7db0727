//! Plans a map as loops around its indexed axis, and a way to do the slices within that.

use crate::Result;
use crate::cpu::kernel::loops::Loop;
use crate::cpu::plan::convert::{Job, Tiling, loops, room, whole_tile};
use crate::cpu::plan::{Schedule, Stores};
use crate::cpu::thresholds::{
    BEYOND_L2, LARGE_TILE, LEAST_STREAMED, LINES_AHEAD, SMALL_TILE, WORTH_PREFETCHING,
};
use crate::cpu::vector::{CACHE_LINE, Isa};
use crate::problem::{Axis, DST, Elements, Indexed, Map, Part, SCALE, SRC};

/// What is done at each place.
pub(in crate::cpu) enum Slice {
    /// So many bytes move, perhaps past the caches.
    Unit(usize, bool),
    Copy(Schedule),
    Convert(Vec<Tiling>),
}

/// A map that goes slice by slice. One with no indices has a single slice.
pub(in crate::cpu) struct Direct {
    pub(in crate::cpu) isa: Isa,
    /// The loops around the indexed axis, for the two sides and for the two factors.
    pub(in crate::cpu) outer: [Vec<Loop>; 2],
    pub(in crate::cpu) slice: Slice,
    /// The lines of a slice that are asked for, and how many places early.
    pub(in crate::cpu) lines: [Vec<isize>; 2],
    pub(in crate::cpu) ahead: usize,
    /// Where the source's slices are short and make up a row: the way to the next row, and its lines.
    pub(in crate::cpu) next_row: (isize, usize),
    /// The scratch bytes that it needs.
    pub(in crate::cpu) room: usize,
}

/// The indexed axis, unless its places are too few to repay a pass for each step of the slower axes.
fn looped(map: &Map) -> Option<Indexed> {
    map.indexed.filter(|it| it.axis.extent >= 8)
}

/// The axes that lie around the loop over places, and those of a slice.
pub(super) fn split(map: &Map) -> (Vec<Axis<4>>, Vec<Axis<4>>) {
    map.axes.iter().partition(|axis| {
        looped(map).is_some_and(|it| {
            let is_slower = |side: usize| {
                axis.strides[side].unsigned_abs() > it.axis.strides[side].unsigned_abs()
            };
            is_slower(DST) && (is_slower(SRC) || axis.src() == 0)
        })
    })
}

impl Direct {
    pub(super) fn new(map: &Map, isa: Isa, stores: Stores) -> Result<Self> {
        let sizes = map.elements.bytes();
        let (indexed, (outer, inner)) = (looped(map), split(map));
        let count: usize = inner.iter().map(|axis| axis.extent).product();
        // Each schedule that streams ends in a fence.
        let own = if count * sizes[DST] >= SMALL_TILE {
            stores
        } else {
            Stores::Cached
        };
        let slice = match map.elements {
            Elements::Bits(bytes) if inner.is_empty() => {
                let is_lines = map
                    .all_axes()
                    .all(|axis| axis.dst() % CACHE_LINE as isize == 0)
                    && bytes.is_multiple_of(CACHE_LINE);
                Slice::Unit(
                    bytes,
                    stores == Stores::Streamed
                        && isa.streams()
                        && (is_lines || bytes >= 2 * LEAST_STREAMED),
                )
            }
            Elements::Bits(bytes) => {
                let part = Part::new(bytes, loops(&inner, DST).iter().map(|it| it.axis));
                Slice::Copy(Schedule::new(&part.copy, isa, own, map.count() * bytes)?)
            }
            Elements::Converted(conversion, factors) => Slice::Convert(
                Job {
                    conversion,
                    factors,
                    isa,
                    stores: own,
                }
                .plan(&inner)?,
            ),
        };
        let is_streamed = matches!(slice, Slice::Unit(_, true)) || own == Stores::Streamed;
        let lines = |side: usize| {
            // The bytes that this side's indices reach, or that it passes through.
            let is_far = indexed.is_some_and(|it| match it.lookups[side] {
                Some(lookup) => {
                    lookup
                        .slices
                        .saturating_mul(it.axis.strides[side].unsigned_abs())
                        >= WORTH_PREFETCHING
                }
                None => stores == Stores::Streamed && count * sizes[side] >= CACHE_LINE,
            });
            // A loop over single elements is so short that the processor itself runs far enough ahead.
            let is_single = matches!(slice, Slice::Unit(..=8, _));
            match is_far && !is_single && count * sizes[side] <= 2 * SMALL_TILE {
                // Only the partial lines at a streamed unit's ends are read.
                true if side == DST
                    && matches!(slice, Slice::Unit(bytes, true) if !bytes.is_multiple_of(CACHE_LINE)) =>
                {
                    Ok(vec![0, sizes[DST] as isize - 1])
                }
                true if side == SRC || !is_streamed => whole_tile(&inner, sizes[side]).lines(side),
                _ => Ok(Vec::new()),
            }
        };
        let lines = [lines(DST)?, lines(SRC)?];
        let asked = lines[DST].len().max(lines[SRC].len());
        let next_row = indexed.zip(outer.first()).and_then(|(it, next)| {
            let (slices, stride) = (it.lookups[SRC]?.slices, it.axis.src());
            let reach = (slices as isize - 1) * stride;
            let lines = reach.unsigned_abs() / CACHE_LINE + 2;
            // With fewer picks than lines, most of those would go unread.
            let is_read = lines <= it.axis.extent.min(LARGE_TILE / CACHE_LINE);
            (is_read && map.count() * sizes[SRC] >= BEYOND_L2)
                .then_some((next.src() + reach.min(0), lines))
        });
        Ok(Self {
            isa,
            next_row: next_row.unwrap_or_default(),
            outer: [DST, SCALE].map(|first| loops(&outer, first)),
            room: match &slice {
                Slice::Unit(..) => 0,
                Slice::Copy(schedule) => schedule.room(),
                Slice::Convert(tilings) => room(tilings),
            },
            slice,
            ahead: if asked == 0 {
                0
            } else {
                LINES_AHEAD.div_ceil(asked)
            },
            lines,
        })
    }
}
