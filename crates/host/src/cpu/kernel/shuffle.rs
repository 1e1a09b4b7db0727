//! Builds each destination vector from a few windows of the source.
//!
//! That serves flips, steps, broadcasts and short axes, at any unit size.

use super::loops;
use super::prefetch::Prefetcher;
use super::{Body, Kernel, Stage, StageOptions};
use crate::cpu::vector::{CACHE_LINE, LANE, Mask, Picker, Vector};
use crate::problem::{Canonical, DST, Run};

/// The vectors in a box, at most. Their masks must stay in the nearest cache.
const MOST_VECTORS: usize = 16;

/// The source of a byte that is no part of the destination.
const GAP: isize = isize::MIN;

/// One window of the source.
struct Pick {
    from: isize,
    wanted: u64,
}

/// A box that is contiguous in the destination, but for small gaps.
pub(super) struct Shuffle {
    bytes: usize,
    /// Each vector's picks, all of one number.
    picks: Vec<Pick>,
    masks: Vec<Mask>,
    each: usize,
    /// Whether there are gaps, which stores must skip.
    gaps: bool,
    /// Whether aligned boxes are stored past the caches.
    streams: bool,
}

impl Shuffle {
    /// A kernel that costs less than `limit`, if there is one.
    pub(super) fn plan(copy: &Canonical, options: StageOptions, limit: f32) -> Option<Stage> {
        let (unit, (width, pick_cost)) = (copy.unit, options.isa.picker());
        let cost = |picks: usize| (1.0 + pick_cost * picks as f32) / width as f32;
        // A box takes in gaps only if its gapless run is shorter than a vector.
        let joined = |gap: usize| Run::of_dst(unit, gap + 1, copy.axes.iter().copied());
        let (contiguous, spacing) = match joined(0) {
            // Axes that interleave in the destination make no run.
            (run, _) if run < width && options.isa.masks_stores() && copy.dst_rises() => {
                (joined(LANE).1, copy.axes.first()?.dst() as usize)
            }
            (_, count) => (count, unit),
        };
        if cost(1) >= limit || contiguous == 0 {
            return None;
        }
        // Planning a byte costs about as much as copying thirty.
        let most = (options.work / 32).min(MOST_VECTORS * width) / spacing;
        let (inner, loops) =
            loops::split_box(&copy.axes, contiguous, most, |extent, room, below| {
                // The step that wastes least on overlaps, and on its own turn of the loop.
                let vectors = |step: usize| {
                    extent.div_ceil(step) * (2 * (step * below * spacing).div_ceil(width) + 1)
                };
                let steps = (1..=MOST_VECTORS)
                    .map(|count| (count * width / (below * spacing)).clamp(1, room));
                steps.min_by_key(|&step| vectors(step)).unwrap_or(1)
            });
        let units = loops::list(inner.into_iter());
        let bytes = units.last()?[DST] as usize + unit;
        let written = units.len() * unit;
        let (low, high) = units.iter().fold((0, 0), |(low, high), &[_, src]| {
            (src.min(low), src.max(high))
        });
        let last_window = high + unit as isize - width as isize;
        if bytes < width || (last_window < low && !options.overread) {
            return None;
        }
        let repeats: f32 = loops
            .iter()
            .map(|it| (it.count() * it.step) as f32 / it.axis.extent as f32)
            .product();
        let overlap = repeats * bytes.next_multiple_of(width) as f32 / written as f32;

        let mut sources = vec![GAP; bytes];
        for &[dst, src] in &units {
            for (source, src) in sources[dst as usize..][..unit].iter_mut().zip(src..) {
                *source = src;
            }
        }
        let mut vectors = Vec::new();
        for start in (0..bytes)
            .step_by(width)
            .map(|start| start.min(bytes - width))
        {
            let sources = &sources[start..start + width];
            let (mut windows, mut reached) = (Vec::new(), GAP + 1);
            while let Some(lowest) = sources.iter().copied().filter(|&src| src >= reached).min() {
                // Windows stay between the box's first and last bytes.
                let from = if options.overread {
                    lowest
                } else {
                    lowest.min(last_window)
                };
                debug_assert!(options.overread || (low..=last_window).contains(&from));
                let (mut mask, mut wanted) = (Mask([Mask::NONE; CACHE_LINE]), 0);
                for (at, &src) in sources.iter().enumerate() {
                    let inside = lowest <= src && src < from + width as isize;
                    mask.0[at] = if inside {
                        (src - from) as u8
                    } else {
                        Mask::NONE
                    };
                    wanted |= u64::from(inside) << at;
                }
                reached = from + width as isize;
                windows.push((from, wanted, mask));
                if cost(windows.len()) * overlap >= limit {
                    return None;
                }
            }
            vectors.push(windows);
        }
        let each = vectors.iter().map(Vec::len).max()?;
        let mut shuffle = Self {
            bytes,
            picks: Vec::new(),
            masks: Vec::new(),
            each,
            gaps: written < bytes,
            streams: options.stream && written == bytes && bytes.is_multiple_of(CACHE_LINE),
        };
        for mut windows in vectors {
            windows.resize(each, (windows[0].0, 0, Mask([Mask::NONE; CACHE_LINE])));
            shuffle.picks.extend(
                windows
                    .iter()
                    .map(|&(from, wanted, _)| Pick { from, wanted }),
            );
            shuffle.masks.extend(windows.iter().map(|window| window.2));
        }
        Some(Stage::of(
            Kernel::Shuffle(shuffle),
            loops,
            cost(each) * overlap,
        ))
    }

    #[inline(always)]
    unsafe fn vectors<P: Picker, const GAPS: bool>(
        &self,
        each: usize,
        dst: *mut u8,
        src: *const u8,
    ) {
        let (mut pick, mut mask) = (self.picks.as_ptr(), self.masks.as_ptr());
        debug_assert!(self.bytes >= P::BYTES && self.picks.len() == self.masks.len());
        debug_assert_eq!(self.picks.len(), each * self.bytes.div_ceil(P::BYTES));
        let streams = self.streams && dst.addr().is_multiple_of(CACHE_LINE);
        for start in (0..self.bytes).step_by(P::BYTES) {
            // SAFETY: each vector has `each` picks, whose windows the caller
            // vouches for, and lies inside the box. Streams are aligned.
            unsafe {
                let mut vector = P::pick(src.offset((*pick).from), &*mask, (*pick).wanted);
                let mut all = (*pick).wanted;
                for at in 1..each {
                    let Pick { from, wanted } = *pick.add(at);
                    all |= wanted;
                    vector = vector.or(P::pick(src.offset(from), &*mask.add(at), wanted));
                }
                let to = dst.add(start.min(self.bytes - P::BYTES));
                if GAPS {
                    vector.store_some(to, all)
                } else if streams {
                    vector.stream(to)
                } else {
                    vector.store(to)
                }
                (pick, mask) = (pick.add(each), mask.add(each));
            }
        }
    }
}

impl Body for Shuffle {
    #[inline(always)]
    unsafe fn copy<V: Vector>(&self, dst: *mut u8, src: *const u8, prefetcher: &mut Prefetcher) {
        // SAFETY: the box is valid here, and `each` is its own. The usual counts get their own loops.
        unsafe {
            match self.each {
                each if self.gaps => self.vectors::<V::Picker, true>(each, dst, src),
                1 => self.vectors::<V::Picker, false>(1, dst, src),
                2 => self.vectors::<V::Picker, false>(2, dst, src),
                3 => self.vectors::<V::Picker, false>(3, dst, src),
                4 => self.vectors::<V::Picker, false>(4, dst, src),
                each => self.vectors::<V::Picker, false>(each, dst, src),
            }
        }
        prefetcher.tick::<V>(self.bytes);
    }

    #[inline(always)]
    fn streams_in_steps(&self) -> bool {
        self.streams
    }
}
