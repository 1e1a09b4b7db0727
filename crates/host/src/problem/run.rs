//! How many bytes lie together on one side.

use std::ops::{Add, Mul, Sub};

/// A stretch of memory that grows by axes, taken in the order of their strides.
///
/// An axis joins if the gap that it leaves is under `gap` bytes, so a `gap` of 1 gives a
/// run with none. `T` is a float where extents are averages.
#[derive(Clone, Copy)]
pub(crate) struct Run<T = usize> {
    /// From its first byte to its last, gaps included.
    pub(crate) bytes: T,
    gap: T,
}

impl<T> Run<T>
where
    T: Copy + PartialOrd + From<u8> + Add<Output = T> + Sub<Output = T> + Mul<Output = T>,
{
    /// The run of one element of so many bytes.
    #[inline(always)]
    pub(crate) fn new(bytes: T, gap: T) -> Self {
        Self { bytes, gap }
    }

    /// Whether an axis with a stride of this size would join.
    #[inline(always)]
    pub(crate) fn reaches(&self, stride: T) -> bool {
        stride < self.bytes + self.gap
    }

    /// Adds an axis if it joins, and returns whether it did.
    #[inline(always)]
    pub(crate) fn join(&mut self, stride: T, extent: T) -> bool {
        let joins = self.reaches(stride);
        if joins {
            self.bytes = self.bytes + (extent - T::from(1)) * stride;
        }
        joins
    }
}

impl Run {
    /// The destination's first run over `axes`, and how many of them it takes in.
    #[inline]
    pub(crate) fn of_dst(
        unit: usize,
        gap: usize,
        axes: impl IntoIterator<Item = super::Axis>,
    ) -> (usize, usize) {
        let mut run = Self::new(unit, gap);
        let joins = |axis: &super::Axis| run.join(axis.dst() as usize, axis.extent);
        let count = axes.into_iter().take_while(joins).count();
        (run.bytes, count)
    }
}
