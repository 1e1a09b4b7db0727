//! Builds each destination vector from a few windows of the source.
//!
//! That serves flips, steps, broadcasts and short axes, at any unit size.
//!
//! A vector that ends inside a pixel may need another window for that pixel alone. So vectors can
//! follow each other at a *pitch* of whole pixels. Each then ends in a few zeros, which the next
//! overwrites, and the last is stored under a mask.

mod pick;
mod run;

use std::iter::repeat_n;

use super::loops::{self, Loop};
use super::{Kernel, Stage, StageOptions};
use crate::cpu::thresholds::WORTH_BUFFERS;
use crate::cpu::vector::{LANE, Mask, Picking};
use crate::error::try_collect;
use crate::problem::{Canonical, DST, Run};
use crate::vec_with_capacity;
use pick::{GAP, Pick};

/// The bytes in a box, at most, unless its picks repeat. Its masks must stay in the nearest cache.
const MOST_BYTES: usize = 1024;

/// The most picks to a vector that have a loop of their own.
const MOST_UNROLLED: usize = 4;

/// A box that is contiguous in the destination, but for small gaps.
pub(super) struct Shuffle {
    bytes: usize,
    /// Each vector's picks, all of one number.
    picks: Vec<Pick>,
    masks: Vec<Mask>,
    each: usize,
    /// From one vector to the next in the destination. It is their width at most.
    pitch: usize,
    /// Whether there are gaps, which stores must skip.
    gaps: bool,
    /// Whether its vectors are single lanes.
    narrow: bool,
    /// Whether each pick's second window follows its first, in all vectors but the first and last.
    joined: bool,
    period: Option<Period>,
}

/// How the picks repeat, in all vectors but the first and last.
#[derive(Clone, Copy)]
struct Period {
    vectors: usize,
    /// From one period to the next in the source.
    shift: isize,
}

impl Shuffle {
    /// A kernel that costs less than `limit`, if there is one, and memory for its lists.
    pub(super) fn plan(copy: &Canonical, options: StageOptions, limit: f32) -> Option<Stage> {
        let (run, _) = Run::of_dst(copy.unit, 1, copy.axes.iter().copied());
        let picking = options.isa.picking(run.min(options.work / 32));
        let width = picking.width;
        let full = Self::at_pitch(copy, options, limit, picking, width);
        if !picking.masks_stores || run < width || options.work <= WORTH_BUFFERS {
            return full;
        }
        // A pixel is the first unit, with the first axes while two of it fit a vector.
        let sizes = copy.axes.iter().scan(copy.unit, |bytes, axis| {
            *bytes *= axis.extent;
            Some(*bytes)
        });
        let pixel = sizes.take_while(|bytes| 2 * bytes <= width).last();
        let pitch = width - width % pixel.unwrap_or(copy.unit);
        let limit = full.as_ref().map_or(limit, |stage| stage.cost);
        let shorter = (pitch < width).then(|| Self::at_pitch(copy, options, limit, picking, pitch));
        shorter.flatten().or(full)
    }

    /// The same for one `pitch`, which may be under the width only if the box has no gaps.
    fn at_pitch(
        copy: &Canonical,
        options: StageOptions,
        limit: f32,
        picking: Picking,
        pitch: usize,
    ) -> Option<Stage> {
        let (unit, Picking { width, window, .. }) = (copy.unit, picking);
        // A box takes in gaps only if its gapless run is shorter than a vector.
        let joined = |gap: usize| Run::of_dst(unit, gap + 1, copy.axes.iter().copied());
        let (contiguous, spacing) = match joined(0) {
            // Axes that interleave in the destination make no run.
            (run, _) if run < width && picking.masks_stores && copy.dst_rises() => {
                (joined(LANE).1, copy.axes.first()?.dst() as usize)
            }
            (_, count) => (count, unit),
        };
        // A store that skips gaps is slow, and one at a short pitch nearly always splits a line.
        let store = match (spacing > unit, pitch < width) {
            (true, _) => 3.0,
            (_, true) => 2.0,
            _ => 1.0,
        };
        let cost = |picks: usize| (store + picking.cycles * picks as f32) / pitch as f32;
        if cost(1) >= limit || contiguous == 0 {
            return None;
        }
        // Planning a byte costs about as much as copying thirty.
        // A mask takes a whole line, however narrow its vector.
        let most_vectors = if width == LANE {
            16
        } else {
            MOST_BYTES / width
        };
        let most = (options.work / 32).min(most_vectors * pitch) / spacing;
        let (inner, mut loops) =
            loops::split_box(&copy.axes, contiguous, most, |extent, room, below| {
                // The step that wastes least on overlaps, and on its own turn of the loop.
                let vectors = |step: usize| {
                    extent.div_ceil(step) * (2 * (step * below * spacing).div_ceil(pitch) + 1)
                };
                let steps = (1..=most_vectors)
                    .map(|count| (count * pitch / (below * spacing)).clamp(1, room));
                steps.min_by_key(|&step| vectors(step)).unwrap_or(1)
            });
        let units = loops::list(inner.into_iter()).ok()?;
        let bytes = units.last()?[DST] as usize + unit;
        let written = units.len() * unit;
        let (low, high) = units.iter().fold((0, 0), |(low, high), &[_, src]| {
            (src.min(low), src.max(high))
        });
        let last_window = high + unit as isize - window as isize;
        if bytes < width || (last_window < low && !options.overread) {
            return None;
        }
        let repeats: f32 = loops
            .iter()
            .map(|it| (it.count() * it.step) as f32 / it.axis.extent as f32)
            .product();
        debug_assert!(pitch == width || written == bytes);
        let count = (bytes - width).div_ceil(pitch) + 1;
        let overlap = repeats * (count * pitch) as f32 / written as f32;

        let mut sources = try_collect(repeat_n(GAP, bytes)).ok()?;
        for &[dst, src] in &units {
            for (source, src) in sources[dst as usize..][..unit].iter_mut().zip(src..) {
                *source = src;
            }
        }
        // Windows stay between the box's first and last bytes.
        let starts = low..=if options.overread {
            isize::MAX
        } else {
            last_window
        };
        let most = (1..=window)
            .take_while(|&picks| cost(picks) * overlap < limit)
            .last()?;
        // The last vector slides back. At a short pitch it leaves out what the others have stored.
        let mut last = sources[bytes - width..].to_vec();
        if pitch < width {
            last[..(count - 1) * pitch - (bytes - width)].fill(GAP);
        }
        let vector = |at: usize| match at + 1 < count {
            true => &sources[at * pitch..][..pitch],
            false => &last[..],
        };
        let apart = |at| Pick::apart(vector(at), window, &starts, most);
        let mut vectors = (0..count).map(apart).collect::<Option<Vec<_>>>()?;
        let each = vectors.iter().map(Vec::len).max()?;
        // One load serves two windows that follow each other. At the box's ends they would stick out.
        let mut joined = false;
        if window < width && count > 2 {
            let inner =
                (1..count - 1).map(|at| Pick::joined(vector(at), window, low..=last_window, each));
            if let Some(inner) = inner.collect::<Option<Vec<_>>>() {
                vectors.splice(1..count - 1, inner);
                joined = true;
            }
        }
        let mut picks = vec_with_capacity::<Pick>(count * each).ok()?;
        let mut masks = vec_with_capacity::<Mask>(count * each).ok()?;
        for own in vectors {
            // A pick that names no byte still reads its windows.
            let padding = repeat_n(Pick::nothing(own[0].0.from), each - own.len());
            for (pick, mask) in own.into_iter().chain(padding) {
                picks.push(pick);
                masks.push(mask);
            }
        }
        // Vectors that overlap must be stored in order, which a longer period would not do.
        let allowed = |&period: &usize| window < width || (pitch < width && period == 1);
        let is_unrolled = each <= MOST_UNROLLED && written == bytes;
        let longest = if is_unrolled { count / 8 } else { 0 };
        let period = (1..=longest).filter(allowed).find_map(|period| {
            let (inner, skip) = (each..(count - 1) * each, period * each);
            let shift = picks[each + skip].from[0] - picks[each].from[0];
            let repeats = |at: usize| {
                let windows = if joined || window == width { 1 } else { 2 };
                picks[at].from[..windows]
                    == picks[at - skip].from.map(|from| from + shift)[..windows]
                    && masks[at].0 == masks[at - skip].0
            };
            inner.skip(skip).all(repeats).then_some(Period {
                vectors: period,
                shift,
            })
        });
        let mut shuffle = Self {
            bytes,
            picks,
            masks,
            each,
            pitch,
            gaps: written < bytes,
            narrow: width == LANE,
            joined,
            period,
        };
        if let Some(first) = loops.first_mut().filter(|it| it.step > 1) {
            shuffle.lengthen(first);
        }
        Some(Stage::of(
            Kernel::Shuffle(shuffle),
            loops,
            cost(each) * overlap,
        ))
    }

    /// Adds whole periods to a box that is a step of the loop `along`, since each box has a cost
    /// of its own. They need no more picks: only the last vector moves.
    fn lengthen(&mut self, along: &mut Loop) {
        let Some(Period { vectors, shift }) = self.period else {
            return;
        };
        let (bytes, extent) = (vectors * self.pitch, along.axis.extent);
        let steps = bytes / along.axis.dst() as usize;
        if along.axis.strides.map(|it| it * steps as isize) != [bytes as isize, shift] {
            return;
        }
        // One box if it fits exactly, or else two that overlap a little.
        let periods = match (extent - along.step).is_multiple_of(steps) {
            true => (extent - along.step) / steps,
            false => (extent.div_ceil(2).saturating_sub(along.step)).div_ceil(steps),
        };
        debug_assert!(along.step + periods * steps <= extent);
        along.step += periods * steps;
        self.bytes += periods * bytes;
        for pick in self.picks.iter_mut().rev().take(self.each) {
            pick.from = pick.from.map(|from| from + periods as isize * shift);
        }
    }
}
