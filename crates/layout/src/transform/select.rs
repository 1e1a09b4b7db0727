//! Picking positions along axes.

use crate::error::fail;
use crate::layout::{Parts, check_rank};
use crate::{Error, Index, Layout, Result, Slice, offset};

impl Layout {
    /// Keeps part of one axis.
    ///
    /// Law: `new[.., k, ..] = old[.., first + k * step, ..]`, for the positions that NumPy picks.
    ///
    /// ```
    /// # use restride_layout::{Layout, Slice};
    /// let odd_columns = Layout::c(&[2, 4], 1)?.slice_axis(1, Slice::from(1..).step(2))?;
    /// assert!(odd_columns.byte_offsets().eq([1, 3, 5, 7]));
    /// # Ok::<(), restride_layout::Error>(())
    /// ```
    pub fn slice_axis(&self, axis: usize, slice: Slice) -> Result<Layout> {
        self.axis(axis)?;
        let mut parts = self.without_axes();
        parts.push_from(self, 0..axis);
        parts.push_slice(self, axis, slice)?;
        parts.push_from(self, axis + 1..self.rank());
        parts.finish_selection(self)
    }

    /// Picks one position along `axis`, and drops that axis. A negative index counts from the end.
    ///
    /// Law: `new[.., ..] = old[.., index, ..]`.
    ///
    /// ```
    /// # use restride_layout::Layout;
    /// assert!(Layout::c(&[2, 3], 1)?.index_axis(0, -1)?.byte_offsets().eq([3, 4, 5]));
    /// # Ok::<(), restride_layout::Error>(())
    /// ```
    pub fn index_axis(&self, axis: usize, index: isize) -> Result<Layout> {
        let mut parts = self.without_axes();
        parts.move_to(self, axis, index)?;
        parts.push_from(self, 0..axis);
        parts.push_from(self, axis + 1..self.rank());
        parts.finish_selection(self)
    }

    /// Reverses one axis.
    ///
    /// Law: `new[.., k, ..] = old[.., extent - 1 - k, ..]`.
    #[inline]
    pub fn flip(&self, axis: usize) -> Result<Layout> {
        self.slice_axis(axis, Slice::from(..).step(-1))
    }

    /// Cuts `axis` into the positions before `index` and the rest. Either part may be empty.
    /// The parts of a unique layout share no byte.
    ///
    /// Law: `first[.., k, ..] = old[.., k, ..]` and `second[.., k, ..] = old[.., index + k, ..]`.
    ///
    /// ```
    /// # use restride_layout::Layout;
    /// let (top, bottom) = Layout::c(&[5, 4], 1)?.split_at(0, 2)?;
    /// assert_eq!((top.span(), bottom.span()), (0..8, 8..20));
    /// # Ok::<(), restride_layout::Error>(())
    /// ```
    pub fn split_at(&self, axis: usize, index: usize) -> Result<(Layout, Layout)> {
        let (extent, _) = self.axis(axis)?;
        if index > extent {
            return fail(Error::PositionOutOfRange {
                axis,
                position: index,
                extent,
            });
        }
        Ok((
            self.slice_axis(axis, Slice::from(..index))?,
            self.slice_axis(axis, Slice::from(index..))?,
        ))
    }

    /// Applies a NumPy index expression, usually written with [`s!`](crate::s). Axes after the
    /// last entry are kept whole.
    ///
    /// Law: each entry acts on its own axis as [`index_axis`](Self::index_axis),
    /// [`slice_axis`](Self::slice_axis) or [`unsqueeze`](Self::unsqueeze) does.
    ///
    /// ```
    /// # use restride_layout::{Layout, s};
    /// let batch = Layout::c(&[8, 32, 32, 3], 1)?;
    /// assert_eq!(batch.slice(s![0, 1..-1, ..;2])?.shape(), [30, 16, 3]);
    /// # Ok::<(), restride_layout::Error>(())
    /// ```
    pub fn slice(&self, indices: &[Index]) -> Result<Layout> {
        let unnamed = count_unnamed_axes(indices, self.rank())?;
        let mut parts = self.without_axes();
        let mut axis = 0;
        for &index in indices {
            match index {
                Index::At(index) => {
                    parts.move_to(self, axis, index)?;
                    axis += 1;
                }
                Index::Slice(slice) => {
                    parts.push_slice(self, axis, slice)?;
                    axis += 1;
                }
                Index::Clamped(slice) => {
                    parts.push_slice(self, axis, slice.clamp_to(self.shape()[axis]))?;
                    axis += 1;
                }
                Index::NewAxis => parts.push(1, 0),
                Index::Ellipsis => {
                    parts.push_from(self, axis..axis + unnamed);
                    axis += unnamed;
                }
            }
        }
        parts.push_from(self, axis..self.rank());
        parts.finish_selection(self)
    }
}

/// The number of axes that `indices` leaves whole, if the list suits `rank`.
#[inline]
fn count_unnamed_axes(indices: &[Index], rank: usize) -> Result<usize> {
    let (mut dropped, mut sliced, mut added) = (0, 0, 0);
    let mut has_ellipsis = false;
    for (position, index) in indices.iter().enumerate() {
        match index {
            Index::At(_) => dropped += 1,
            Index::Slice(_) | Index::Clamped(_) => sliced += 1,
            Index::NewAxis => added += 1,
            Index::Ellipsis if has_ellipsis => return fail(Error::RepeatedEllipsis { position }),
            Index::Ellipsis => has_ellipsis = true,
        }
    }
    let found = dropped + sliced;
    if found > rank {
        return fail(Error::TooManyIndices { found, rank });
    }
    check_rank(rank - dropped + added)?;
    Ok(rank - found)
}

// If the result has elements, its offset is that of an element of `source`, so by invariant 3
// moving there does not wrap. If it has none, `finish_selection` undoes the move.
impl Parts {
    #[inline(always)]
    fn move_to(&mut self, source: &Layout, axis: usize, index: isize) -> Result<()> {
        let (extent, byte_stride) = source.axis(axis)?;
        let position = if index < 0 {
            index + extent as isize
        } else {
            index
        };
        if !(0..extent as isize).contains(&position) {
            return fail(Error::IndexOutOfRange {
                axis,
                index,
                extent,
            });
        }
        self.byte_offset = offset::advance(self.byte_offset, byte_stride, position as usize);
        Ok(())
    }

    #[inline(always)]
    fn push_slice(&mut self, source: &Layout, axis: usize, slice: Slice) -> Result<()> {
        let (extent, byte_stride) = source.axis(axis)?;
        let selection = slice.select(axis, extent)?;
        self.byte_offset = offset::advance(self.byte_offset, byte_stride, selection.first);
        // A stride between two elements fits, so one that overflows is never stepped along.
        self.push(
            selection.count,
            byte_stride.checked_mul(selection.step).unwrap_or(0),
        );
        Ok(())
    }

    #[inline(always)]
    fn finish_selection(&mut self, source: &Layout) -> Result<Layout> {
        if self.shape.contains(&0) {
            self.byte_offset = source.byte_offset();
        }
        self.finish()
    }
}
