//! Builds each destination vector from a few windows of the source.
//!
//! That serves flips, steps, broadcasts and short axes, at any unit size.
//!
//! A vector that ends inside a pixel may need another window for that pixel alone. So vectors can
//! follow each other at a *pitch* of whole pixels. Each then ends in a few zeros, which the next
//! overwrites, and the last is stored under a mask.

use std::ops::RangeInclusive;

use super::loops::{self, Loop};
use super::traffic::Traffic;
use super::{Body, Kernel, Nest, Stage, StageOptions};
use crate::cpu::thresholds::WORTH_BUFFERS;
use crate::cpu::vector::{CACHE_LINE, Isa, LANE, Mask, Picker, Picking, Vector};
use crate::problem::{Canonical, DST, Run};

/// The bytes in a box, at most, unless its picks repeat. Its masks must stay in the nearest cache.
const MOST_BYTES: usize = 1024;

/// The most picks to a vector that have a loop of their own.
const MOST_UNROLLED: usize = 4;

/// The source of a byte that is no part of the destination.
const GAP: isize = isize::MIN;

/// A window of the source for each part of a vector.
#[derive(Clone, Copy)]
struct Pick {
    from: [isize; 2],
    wanted: u64,
}

impl Pick {
    fn nothing(from: [isize; 2]) -> (Self, Mask) {
        (Self { from, wanted: 0 }, Mask([Mask::NONE; CACHE_LINE]))
    }

    /// Adds to `picks` the fewest windows that hold the `sources` of a vector's bytes, from
    /// its byte `first` on. They begin in `starts`. `None` if that takes over `most`.
    fn cover(
        picks: &mut Vec<(Self, Mask)>,
        (first, sources): (usize, &[isize]),
        window: usize,
        starts: &RangeInclusive<isize>,
        most: usize,
    ) -> Option<()> {
        let (mut count, mut reached) = (0, GAP + 1);
        while let Some(lowest) = sources.iter().copied().filter(|&src| src >= reached).min() {
            let from = lowest.min(*starts.end());
            reached = from + window as isize;
            if count == most || !starts.contains(&from) || lowest >= reached {
                return None;
            }
            picks.resize(picks.len().max(count + 1), Self::nothing([from; 2]));
            let (pick, mask) = &mut picks[count];
            pick.from[first / window] = from;
            for (at, src) in (first..).zip(sources) {
                if (lowest..reached).contains(src) {
                    mask.0[at] = (src - from) as u8;
                    pick.wanted |= 1 << at;
                }
            }
            count += 1;
        }
        Some(())
    }

    /// The picks of a vector, each of whose parts has windows of its own.
    fn apart(
        sources: &[isize],
        window: usize,
        starts: &RangeInclusive<isize>,
        most: usize,
    ) -> Option<Vec<(Self, Mask)>> {
        let mut picks = Vec::new();
        for part in (0..).step_by(window).zip(sources.chunks(window)) {
            Self::cover(&mut picks, part, window, starts, most)?;
        }
        Some(picks)
    }

    /// The picks of a vector of two parts and no gaps, whose second windows follow the first.
    fn joined(
        sources: &[isize],
        window: usize,
        starts: RangeInclusive<isize>,
        most: usize,
    ) -> Option<Vec<(Self, Mask)>> {
        let in_first = |(at, src): (usize, &isize)| src - (at / window * window) as isize;
        let sources = Vec::from_iter(sources.iter().enumerate().map(in_first));
        let (mut picks, starts) = (Vec::new(), *starts.start()..=starts.end() - window as isize);
        Self::cover(&mut picks, (0, &sources), window, &starts, most)?;
        Some(picks)
    }
}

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
    /// A kernel that costs less than `limit`, if there is one.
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
        let units = loops::list(inner.into_iter());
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

        let mut sources = vec![GAP; bytes];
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
        let padded = vectors.into_iter().flat_map(|mut picks| {
            // A pick that names no byte still reads its windows.
            picks.resize(each, Pick::nothing(picks[0].0.from));
            picks
        });
        let (picks, masks): (Vec<_>, Vec<_>) = padded.unzip();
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

    /// # Safety
    /// As for [`Stage::run`].
    pub(super) unsafe fn dispatch(&self, isa: Isa, nest: Nest) {
        // SAFETY: the nest's places are valid, and each arm has the box's own count, or none.
        unsafe {
            match self.each {
                _ if self.gaps => isa.run((nest, &Vectors::<0, true>(self))),
                1 => isa.run((nest, &Vectors::<1, false>(self))),
                2 => isa.run((nest, &Vectors::<2, false>(self))),
                3 => isa.run((nest, &Vectors::<3, false>(self))),
                MOST_UNROLLED => isa.run((nest, &Vectors::<MOST_UNROLLED, false>(self))),
                _ => isa.run((nest, &Vectors::<0, false>(self))),
            }
        }
    }
}

/// A shuffle with `EACH` picks to a vector, or with any number if that is 0.
struct Vectors<'a, const EACH: usize, const GAPS: bool>(&'a Shuffle);

impl<const EACH: usize, const GAPS: bool> Vectors<'_, EACH, GAPS> {
    #[inline(always)]
    unsafe fn cover<V: Vector, P: Picker>(
        &self,
        dst: *mut u8,
        src: *const u8,
        traffic: &mut Traffic,
    ) {
        let Shuffle {
            bytes,
            ref picks,
            ref masks,
            each,
            pitch,
            ..
        } = *self.0;
        debug_assert!(bytes >= P::BYTES && picks.len() == masks.len());
        // Only whole periods of vectors have no picks of their own.
        debug_assert!(
            (each * ((bytes - P::BYTES).div_ceil(pitch) + 1) - picks.len())
                .is_multiple_of(each * self.0.period.map_or(0, |it| it.vectors))
        );
        let each = if EACH == 0 { each } else { EACH };
        let (mut picks, mut masks) = (picks.as_ptr(), masks.as_ptr());
        // SAFETY: each vector has `each` picks, whose windows the caller
        // vouches for, and lies inside the box.
        unsafe {
            let (mut to, last) = (dst, dst.add(bytes - P::BYTES));
            let mut vector = Self::vector::<P, false>(src, picks, masks, each);
            // Each vector is picked before the one before it is stored. A load waits for an
            // earlier store to the same place in another page, and the two sides often lie alike.
            macro_rules! advance {
                ($joined:literal, $src:expr, $picks:expr, $masks:expr, $to:expr) => {
                    let next = Self::vector::<P, $joined>($src, $picks, $masks, each);
                    Self::store(std::mem::replace(&mut vector, next), to);
                    to = $to;
                };
            }
            if let (1.., Some(period)) = (EACH, self.0.period) {
                let (end, mut at, mut from) = (bytes - P::BYTES, pitch, src);
                // The picks of a short period stay in registers.
                macro_rules! periods {
                    ($joined:literal, $vectors:expr, $picks:expr, $masks:expr) => {{
                        let (vectors, picks, masks) = ($vectors, $picks, $masks);
                        let step = vectors * pitch;
                        while at + step - pitch < end {
                            let (start, stop) = (at, (end + pitch - step).min(at + MOST_BYTES));
                            while at < stop {
                                for first in (0..vectors).map(|vector| vector * EACH) {
                                    advance!(
                                        $joined,
                                        from,
                                        picks.add(first),
                                        masks.add(first),
                                        dst.add(at)
                                    );
                                    at += pitch;
                                }
                                from = from.wrapping_offset(period.shift);
                            }
                            traffic.tick::<V>(at - start);
                        }
                    }};
                    ($joined:literal, $vectors:literal) => {{
                        let picks = picks.add(EACH).cast::<[[Pick; EACH]; $vectors]>().read();
                        let masks = masks.add(EACH).cast::<[[Mask; EACH]; $vectors]>().read();
                        periods!(
                            $joined,
                            $vectors,
                            picks.as_ptr().cast::<Pick>(),
                            masks.as_ptr().cast::<Mask>()
                        )
                    }};
                    ($joined:literal) => {{
                        match period.vectors {
                            1 => periods!($joined, 1),
                            3 if P::BYTES == 2 * LANE => periods!($joined, 3),
                            vectors => periods!($joined, vectors, picks.add(EACH), masks.add(EACH)),
                        }
                        for (vector, at) in (1..).zip((at..end).step_by(pitch)) {
                            advance!(
                                $joined,
                                from,
                                picks.add(vector * EACH),
                                masks.add(vector * EACH),
                                dst.add(at)
                            );
                        }
                    }};
                }
                match self.0.joined || P::BYTES != 2 * LANE {
                    true => periods!(true),
                    false => periods!(false),
                }
                traffic.tick::<V>(bytes + pitch - at);
                let at = self.0.picks.len() - EACH;
                advance!(false, src, picks.add(at), masks.add(at), last);
            } else if self.0.joined {
                for _ in 2..bytes.div_ceil(P::BYTES) {
                    (picks, masks) = (picks.add(each), masks.add(each));
                    advance!(true, src, picks, masks, to.add(pitch));
                }
            }
            while to < last {
                (picks, masks) = (picks.add(each), masks.add(each));
                advance!(false, src, picks, masks, to.add(pitch));
            }
            match pitch < P::BYTES {
                true => vector.0.store_some(last, vector.1),
                false => Self::store(vector, last),
            }
            if EACH == 0 || self.0.period.is_none() {
                traffic.tick::<V>(bytes);
            }
        }
    }

    /// A vector, with a bit for each byte that its picks name.
    #[inline(always)]
    unsafe fn vector<P: Picker, const JOINED: bool>(
        src: *const u8,
        picks: *const Pick,
        masks: *const Mask,
        each: usize,
    ) -> (P, u64) {
        // SAFETY: the caller vouches for `each` picks and their windows, which are joined if it says so.
        unsafe {
            let (mut vector, mut all) = Self::pick::<P, JOINED>(src, &*picks, &*masks);
            for at in 1..each {
                let (more, wanted) = Self::pick::<P, JOINED>(src, &*picks.add(at), &*masks.add(at));
                (vector, all) = (vector.or(more), all | wanted);
            }
            (vector, all)
        }
    }

    #[inline(always)]
    unsafe fn pick<P: Picker, const JOINED: bool>(
        src: *const u8,
        pick: &Pick,
        mask: &Mask,
    ) -> (P, u64) {
        // SAFETY: the caller vouches for the windows.
        let vector = unsafe {
            match JOINED {
                true => P::pick_joined(src, pick.from[0], mask, pick.wanted),
                false => P::pick(src, pick.from, mask, pick.wanted),
            }
        };
        (vector, pick.wanted)
    }

    #[inline(always)]
    unsafe fn store<P: Picker>((vector, wanted): (P, u64), to: *mut u8) {
        // SAFETY: the caller vouches for the wanted bytes, and for all of them unless there are gaps.
        unsafe {
            match GAPS {
                true => vector.store_some(to, wanted),
                false => vector.store(to),
            }
        }
    }
}

impl<const EACH: usize, const GAPS: bool> Body for Vectors<'_, EACH, GAPS> {
    #[inline(always)]
    unsafe fn copy<V: Vector>(&self, dst: *mut u8, src: *const u8, traffic: &mut Traffic) {
        // SAFETY: the box is valid here, and was planned for a vector of this width.
        unsafe {
            match self.0.narrow {
                true => self.cover::<V, <V::Lane as Vector>::Picker>(dst, src, traffic),
                false => self.cover::<V, V::Picker>(dst, src, traffic),
            }
        }
    }
}
