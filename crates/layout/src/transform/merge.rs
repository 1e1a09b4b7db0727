//! Merging neighbouring axes into one.
//!
//! | Outer axis | Inner axis | Merged |
//! |---|---|---|
//! | `m : n * s` | `n : s` | `m * n : s` |
//! | `1 : any` | `n : s` | `n : s` |
//! | `m : s` | `1 : any` | `m : s` |
//! | any, in an empty layout | any | `m * n : any` |

use core::ops::Range;

use crate::error::fail;
use crate::layout::{Parts, checked_len};
use crate::{Error, Layout, Result};

impl Layout {
    /// A mask with bit `k` set if axis `k` can merge into the axis before it. Bit 0 is never set.
    ///
    /// An axis of extent 1 always can, and the axis after it is judged against the nearest
    /// earlier one that is longer. So every subset of the mask can be merged too.
    ///
    /// ```
    /// # use restride_layout::Layout;
    /// assert_eq!(Layout::strided(&[2, 3, 4], &[100, 4, 1], 1)?.mergeable_axes(), 0b100);
    /// # Ok::<(), restride_layout::Error>(())
    /// ```
    pub fn mergeable_axes(&self) -> u64 {
        let all = u64::MAX.unbounded_shr(u64::BITS - self.rank() as u32);
        let mut mask = all & !1;
        let mut outer_stride = None;
        for (axis, extent, byte_stride) in self.stepped_axes() {
            if outer_stride.is_some_and(|outer| !continues(outer, extent, byte_stride)) {
                mask &= !(1 << axis);
            }
            outer_stride = Some(byte_stride);
        }
        mask
    }

    /// Merges each axis into the one before it, if its bit is set both in `mask` and in
    /// [`mergeable_axes`](Self::mergeable_axes). Two layouts of one shape, merged by the
    /// intersection of their masks, have one shape again.
    ///
    /// Law: the elements and their C order stay the same.
    ///
    /// ```
    /// # use restride_layout::Layout;
    /// let dense = Layout::c(&[2, 3, 4], 1)?;
    /// let padded = Layout::strided(&[2, 3, 4], &[100, 4, 1], 1)?;
    /// let mask = dense.mergeable_axes() & padded.mergeable_axes();
    /// assert_eq!(dense.merge_axes(mask)?.shape(), [2, 12]);
    /// assert_eq!(padded.merge_axes(mask)?.shape(), [2, 12]);
    /// # Ok::<(), restride_layout::Error>(())
    /// ```
    pub fn merge_axes(&self, mask: u64) -> Result<Layout> {
        let mask = mask & self.mergeable_axes();
        let mut parts = self.without_axes();
        let mut start = 0;
        while start < self.rank() {
            let end = start + 1 + (mask >> start >> 1).trailing_ones() as usize;
            parts.push_merged(self, start..end)?;
            start = end;
        }
        parts.finish()
    }

    /// Merges all axes into one. Fails if that would need a copy.
    ///
    /// Law: the elements and their C order stay the same.
    #[inline]
    pub fn flatten(&self) -> Result<Layout> {
        self.flatten_axes(0..self.rank())
    }

    /// Merges a range of axes into one, which has extent 1 if the range is empty. Fails if that
    /// would need a copy.
    ///
    /// Law: the elements and their C order stay the same.
    ///
    /// ```
    /// # use restride_layout::Layout;
    /// let padded = Layout::strided(&[2, 3, 4], &[100, 4, 1], 1)?;
    /// assert_eq!(padded.flatten_axes(1..3)?.shape(), [2, 12]);
    /// assert!(padded.flatten_axes(0..2).is_err());
    /// # Ok::<(), restride_layout::Error>(())
    /// ```
    pub fn flatten_axes(&self, axes: Range<usize>) -> Result<Layout> {
        let (Range { start, end }, rank) = (axes, self.rank());
        if start > end || end > rank {
            return fail(Error::InvalidAxisRange { start, end, rank });
        }
        if start == end {
            return self.unsqueeze(start);
        }
        let mut parts = self.without_axes();
        parts.push_from(self, 0..start);
        parts.push_merged(self, start..end)?;
        parts.push_from(self, end..rank);
        parts.finish()
    }
}

/// Whether a step of `outer_stride` lands just where an inner axis would have gone on.
#[inline]
pub(super) fn continues(outer_stride: isize, inner_extent: usize, inner_stride: isize) -> bool {
    inner_stride.checked_mul(inner_extent as isize) == Some(outer_stride)
}

impl Parts {
    /// Appends one or more of `source`'s axes as a single axis.
    #[inline]
    fn push_merged(&mut self, source: &Layout, axes: Range<usize>) -> Result<()> {
        // Only in an empty layout can some of the extents overflow.
        let merged_extent =
            checked_len(&source.shape()[axes.clone()], 1).map_err(|error| match error {
                Error::SizeOverflow { axis, extent } => Error::SizeOverflow {
                    axis: axes.start + axis,
                    extent,
                },
                other => other,
            })?;
        let mut outer = None;
        for inner in axes.clone() {
            let (extent, inner_stride) = source.axis(inner)?;
            if extent == 1 || source.is_empty() {
                continue;
            }
            if let Some((axis, byte_stride)) = outer
                && !continues(byte_stride, extent, inner_stride)
            {
                return fail(Error::NeedsCopy {
                    axis,
                    byte_stride,
                    inner,
                });
            }
            outer = Some((inner, inner_stride));
        }
        let fastest = outer.map_or(axes.end - 1, |(axis, _)| axis);
        self.push(merged_extent, source.byte_strides()[fastest]);
        Ok(())
    }
}
