//! Finds the windows of the source that one vector picks from.

use std::ops::RangeInclusive;

use crate::cpu::vector::{CACHE_LINE, Mask};

/// The source of a byte that is no part of the destination.
pub(super) const GAP: isize = isize::MIN;

/// A window of the source for each part of a vector.
#[derive(Clone, Copy)]
pub(super) struct Pick {
    pub(super) from: [isize; 2],
    pub(super) wanted: u64,
}

impl Pick {
    pub(super) fn nothing(from: [isize; 2]) -> (Self, Mask) {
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
            if count == picks.len() {
                picks.try_reserve(1).ok()?;
                picks.push(Self::nothing([from; 2]));
            }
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
    pub(super) fn apart(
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
    pub(super) fn joined(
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
