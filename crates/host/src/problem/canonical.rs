//! A copy that only moves bits, in the form that every back end starts from.

use std::fmt;
use std::ops::Range;

use restride_layout::Axes;

use super::axis::reduce;
use super::{Axis, AxisList, DST, Problem, Run, SRC, Shifts};
use crate::error::no_room;
use crate::{Layout, Result};

/// A [`Problem`] whose elements have merged into units. Its axes keep the same laws.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Canonical<List = AxisList> {
    /// The bytes that are contiguous on both sides, and so move as one.
    pub(crate) unit: usize,
    pub(crate) axes: List,
}

/// A canonical copy as every cache stores it, with no room to spare. The two hash alike.
pub(crate) type Key = Canonical<Box<[Axis]>>;

/// A canonical copy, with the way from some origin to its first units.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Part {
    pub(crate) copy: Canonical,
    pub(crate) shifts: Shifts,
}

/// The addresses of a copy's first units.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Addresses {
    pub(crate) dst: *mut u8,
    pub(crate) src: *const u8,
}

// SAFETY: these are only addresses. Whoever uses them says why that is safe.
unsafe impl Send for Addresses {}
// SAFETY: as above.
unsafe impl Sync for Addresses {}

impl Addresses {
    #[inline(always)]
    pub(crate) fn shifted(self, [dst, src]: Shifts) -> Self {
        Self {
            dst: self.dst.wrapping_offset(dst),
            src: self.src.wrapping_offset(src),
        }
    }

    /// Both as numbers, the destination first.
    #[inline(always)]
    pub(crate) fn numbers(self) -> [usize; 2] {
        [self.dst.addr(), self.src.addr()]
    }
}

impl Problem {
    /// Forgets the elements, which must be of one type.
    #[inline(always)]
    pub(crate) fn lower(self) -> Part {
        debug_assert_eq!(self.dtypes[DST], self.dtypes[SRC]);
        Part::merged(self.dtypes[DST].size(), self.axes, self.shifts)
    }
}

impl Part {
    /// Reduces a copy of `unit`-byte elements, whose axes count from the origin.
    #[inline]
    pub(crate) fn new(unit: usize, axes: impl IntoIterator<Item = Axis>) -> Self {
        let (axes, shifts) = reduce(axes.into_iter());
        Self::merged(unit, axes, shifts)
    }

    #[inline(always)]
    fn merged(mut unit: usize, mut axes: AxisList, shifts: Shifts) -> Self {
        if (axes.first()).is_some_and(|first| first.strides == [unit as isize; 2]) {
            unit *= axes.remove(0).extent;
        }
        let copy = Canonical { unit, axes };
        Self { copy, shifts }
    }

    /// The same copy, so much further from the origin.
    #[inline]
    pub(crate) fn shifted(mut self, by: Shifts) -> Self {
        self.shifts = [DST, SRC].map(|side| self.shifts[side] + by[side]);
        self
    }
}

impl<List: AsRef<[Axis]>> Canonical<List> {
    #[inline(always)]
    fn axes(&self) -> impl DoubleEndedIterator<Item = &Axis> {
        self.axes.as_ref().iter()
    }

    /// The bytes that the copy writes.
    #[inline]
    pub(crate) fn bytes(&self) -> usize {
        self.axes().fold(self.unit, |bytes, it| bytes * it.extent)
    }

    /// The bytes that are contiguous in the destination.
    #[cfg(feature = "cuda")]
    pub(crate) fn dst_run(&self) -> usize {
        Run::of_dst(self.unit, 1, self.axes().copied()).0
    }

    /// How often each source unit is read, by broadcasting.
    pub(crate) fn repeats(&self) -> usize {
        let repeated = self.axes().filter(|axis| axis.src() == 0);
        repeated.map(|axis| axis.extent).product()
    }

    /// The offsets that one side covers, from its first unit, along the axes whose stride `counts`.
    #[inline]
    pub(crate) fn span(&self, side: usize, counts: impl Fn(usize) -> bool) -> Range<isize> {
        let counted = |axis: &&Axis| counts(axis.strides[side].unsigned_abs());
        (self.axes().filter(counted)).fold(0..self.unit as isize, |span, axis| {
            let reach = (axis.extent as isize - 1) * axis.strides[side];
            span.start + reach.min(0)..span.end + reach.max(0)
        })
    }

    /// Whether each destination unit lies wholly above the one before it, in the order of the axes.
    pub(crate) fn dst_rises(&self) -> bool {
        let mut whole = Run::new(self.unit, usize::MAX / 2);
        self.axes().all(|axis| {
            let stride = axis.dst() as usize;
            stride >= whole.bytes && whole.join(stride, axis.extent)
        })
    }

    /// One side's layout, from its first unit, with a unit as an element.
    pub(crate) fn layout(&self, side: usize) -> Result<Layout> {
        let shape: Axes<_> = self.axes().rev().map(|axis| axis.extent).collect();
        let strides: Axes<_> = self.axes().rev().map(|axis| axis.strides[side]).collect();
        Ok(Layout::byte_strided(&shape, &strides, self.unit)?)
    }

    /// Whether its sides may share a byte, from these first units.
    #[inline]
    pub(crate) fn overlaps(&self, at: Addresses) -> bool {
        let ([dst, src], [to, from]) = (at.numbers(), [DST, SRC].map(|it| self.span(it, |_| true)));
        let end = |first: usize, offset: isize| first.wrapping_add_signed(offset);
        let near =
            end(dst, to.start) < end(src, from.end) && end(src, from.start) < end(dst, to.end);
        near && self.meets(at)
    }

    #[cold]
    fn meets(&self, at: Addresses) -> bool {
        match (self.layout(DST), self.layout(SRC)) {
            (Ok(dst), Ok(src)) => dst.overlaps(at.dst.addr(), &src, at.src.addr()),
            _ => true,
        }
    }
}

impl Canonical {
    pub(crate) fn to_key(&self) -> Key {
        let (unit, axes) = (self.unit, self.axes.as_slice().into());
        Key { unit, axes }
    }

    /// [`Canonical::to_key`], where input decides how many keys there are.
    pub(crate) fn try_to_key(&self) -> Result<Key> {
        let mut axes = Vec::new();
        (axes.try_reserve_exact(self.axes.len())).map_err(|_| no_room(size_of_val(&*self.axes)))?;
        axes.extend_from_slice(&self.axes);
        let (unit, axes) = (self.unit, axes.into());
        Ok(Key { unit, axes })
    }

    /// Its axes with the bytes of a unit as the first, so that a cut can fall anywhere.
    pub(crate) fn byte_axes(&self) -> impl Iterator<Item = Axis> {
        std::iter::once(Axis::new(self.unit, 1, 1)).chain(self.axes.iter().copied())
    }
}

impl Key {
    pub(crate) fn to_copy(&self) -> Canonical {
        let (unit, axes) = (self.unit, AxisList::from_slice(&self.axes));
        Canonical { unit, axes }
    }

    #[inline]
    pub(crate) fn is(&self, copy: &Canonical) -> bool {
        self.unit == copy.unit && *self.axes == *copy.axes
    }
}

impl fmt::Display for Canonical {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |of: fn(&Axis) -> isize| self.axes().rev().map(of).collect::<Vec<_>>();
        write!(
            f,
            "{:?} units of {} bytes, destination strides {:?}, source strides {:?}",
            list(|axis| axis.extent as isize),
            self.unit,
            list(Axis::dst),
            list(Axis::src),
        )
    }
}
