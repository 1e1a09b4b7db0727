//! Slices of one axis.

use core::ops::{Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

use crate::error::fail;
use crate::{Error, Index, Result};

/// NumPy's `start:stop:step`.
///
/// Negative bounds count from the end. A negative step walks from `start` down to just above
/// `stop`. A bound past the axis is an error, as for a Rust slice, unless it is
/// [`clamped`](Slice::clamped).
///
/// ```
/// use restride_layout::{Layout, Slice};
///
/// let ten = Layout::c(&[10], 1)?;
/// assert!(ten.slice_axis(0, Slice::from(-3..))?.byte_offsets().eq([7, 8, 9]));
/// assert!(ten.slice_axis(0, Slice::from(..4).step(-2))?.byte_offsets().eq([9, 7, 5]));
/// # Ok::<(), restride_layout::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slice {
    /// The first position, or `None` for the end that the step leads away from.
    pub start: Option<isize>,
    /// The position to stop short of, or `None` to go all the way.
    pub stop: Option<isize>,
    /// The distance between positions. Slicing fails if it is zero.
    pub step: isize,
}

/// The positions that a slice picks from an axis.
pub(crate) struct Selection {
    /// Meaningless if `count` is zero.
    pub(crate) first: usize,
    pub(crate) count: usize,
    pub(crate) step: isize,
}

impl Slice {
    /// Sets the step, and leaves `start` and `stop` as they are.
    ///
    /// To walk an inclusive range backwards use [`SliceRange::with_step`] or [`s!`](crate::s),
    /// since `Slice::from(a..=b)` has already set `stop` to `b + 1`.
    #[inline]
    #[must_use]
    pub const fn step(self, step: isize) -> Slice {
        Slice { step, ..self }
    }

    /// An entry for [`s!`](crate::s) whose bounds move onto the axis, as NumPy's do.
    ///
    /// ```
    /// use restride_layout::{Layout, Slice, s};
    ///
    /// let ten = Layout::c(&[10], 1)?;
    /// assert!(ten.slice(s![8..12]).is_err());
    /// assert_eq!(ten.slice(s![Slice::from(8..12).clamped()])?.shape(), [2]);
    /// assert_eq!(ten.slice_axis(0, Slice::from(8..12).clamp_to(10))?.shape(), [2]);
    /// # Ok::<(), restride_layout::Error>(())
    /// ```
    #[inline]
    pub const fn clamped(self) -> Index {
        Index::Clamped(self)
    }

    /// Moves its bounds onto an axis of this extent. See [`Slice::clamped`].
    #[inline]
    #[must_use]
    pub fn clamp_to(self, extent: usize) -> Slice {
        let (lowest, highest) = self.limits(saturate(extent));
        let clamp = |bound: isize| bound.clamp(lowest, highest);
        Slice {
            start: self.start.map(clamp),
            stop: self.stop.map(clamp),
            ..self
        }
    }

    /// The lowest and the highest bound that an axis has.
    #[inline]
    fn limits(self, extent: isize) -> (isize, isize) {
        let back = isize::from(self.step < 0);
        (-extent - back, extent - back)
    }

    /// Applies the slice to an extent, which fits `isize` by invariant 2.
    #[inline]
    pub(crate) fn select(self, axis: usize, extent: usize) -> Result<Selection> {
        let Slice { start, stop, step } = self;
        let extent = extent as isize;
        let (near, far) = match step {
            0 => return fail(Error::ZeroStep { axis }),
            1.. => (0, extent),
            _ => (extent - 1, -1),
        };
        let (lowest, highest) = self.limits(extent);
        let resolve = |bound: isize| match bound {
            _ if !(lowest..=highest).contains(&bound) => fail(Error::SliceOutOfRange {
                axis,
                bound,
                extent: extent as usize,
            }),
            ..0 => Ok(bound + extent),
            _ => Ok(bound),
        };
        let (start, stop) = (
            start.map_or(Ok(near), resolve)?,
            stop.map_or(Ok(far), resolve)?,
        );
        let distance = ((stop - start) * step.signum()).max(0) as usize;
        let count = match step.unsigned_abs() {
            // The usual case needs no division.
            1 => distance,
            step => distance.div_ceil(step),
        };
        Ok(Selection {
            first: start as usize,
            count,
            step,
        })
    }
}

/// A range of integers of 32 or 64 bits that can become a [`Slice`].
///
/// ```
/// use restride_layout::{Slice, SliceRange};
///
/// assert_eq!((..=0).with_step(-1), Slice { start: None, stop: None, step: -1 });
/// ```
pub trait SliceRange {
    /// The slice from this range's start to its end. An inclusive end is included whichever way
    /// `step` goes.
    fn with_step(self, step: isize) -> Slice;
}

impl SliceRange for Slice {
    #[inline]
    fn with_step(self, step: isize) -> Slice {
        self.step(step)
    }
}

/// Saturating changes no slice, since no extent is above `isize::MAX`.
#[inline]
pub(crate) fn saturate<I: TryInto<isize> + PartialOrd + Default>(position: I) -> isize {
    let nearest = if position < I::default() {
        isize::MIN
    } else {
        isize::MAX
    };
    position.try_into().unwrap_or(nearest)
}

/// The `stop` that makes `last` the final position.
#[inline]
fn stop_after(last: isize, step: isize) -> Option<isize> {
    match (last, step < 0) {
        // One further would change the sign, and so count from the other end.
        (-1, false) | (0, true) => None,
        (_, false) => Some(last.saturating_add(1)),
        (_, true) => Some(last.saturating_sub(1)),
    }
}

macro_rules! slice_range {
    ($type:ty, |$range:pat_param, $step:ident| $bounds:expr) => {
        impl SliceRange for $type {
            #[inline]
            fn with_step(self, $step: isize) -> Slice {
                let $range = self;
                let (start, stop) = $bounds;
                Slice {
                    start,
                    stop,
                    step: $step,
                }
            }
        }

        impl From<$type> for Slice {
            #[inline]
            fn from(range: $type) -> Slice {
                range.with_step(1)
            }
        }

        impl From<$type> for Index {
            #[inline]
            fn from(range: $type) -> Index {
                Index::Slice(range.into())
            }
        }
    };
}

macro_rules! slice_ranges_of {
    ($($int:ty),*) => {$(
        slice_range!(Range<$int>, |r, step| (Some(saturate(r.start)), Some(saturate(r.end))));
        slice_range!(RangeFrom<$int>, |r, step| (Some(saturate(r.start)), None));
        slice_range!(RangeTo<$int>, |r, step| (None, Some(saturate(r.end))));
        slice_range!(RangeToInclusive<$int>, |r, step| (None, stop_after(saturate(r.end), step)));
        slice_range!(RangeInclusive<$int>, |r, step| {
            (Some(saturate(*r.start())), stop_after(saturate(*r.end()), step))
        });
    )*};
}

slice_range!(RangeFull, |_, step| (None, None));
slice_ranges_of!(isize, usize, i32, u32, i64, u64);
