//! Giving the same elements another shape.

use super::merge::continues;
use crate::error::fail;
use crate::layout::{check_rank, checked_len};
use crate::{Axes, Error, Layout, Result};

impl Layout {
    /// Gives the elements another shape. Fails if no strides can do that, so that it would
    /// need a copy.
    ///
    /// Law: the elements and their C order stay the same.
    ///
    /// ```
    /// # use restride_layout::Layout;
    /// let padded = Layout::strided(&[4, 6], &[8, 1], 1)?;
    /// assert_eq!(padded.reshape(&[2, 2, 2, 3])?.byte_strides(), [16, 8, 3, 1]);
    /// assert!(padded.reshape(&[24]).is_err());
    /// # Ok::<(), restride_layout::Error>(())
    /// ```
    pub fn reshape(&self, shape: &[usize]) -> Result<Layout> {
        check_rank(shape.len())?;
        let (len, target) = (self.len(), checked_len(shape, 1)?);
        if len != target {
            return fail(Error::LenMismatch { len, target });
        }
        let mut parts = self.without_axes();
        // These strides remain only where they are never stepped along.
        parts.set_dense(shape, (0..shape.len()).rev());
        if !self.is_empty() {
            self.share_out_strides(shape, &mut parts.byte_strides)?;
        }
        parts.finish()
    }

    /// [`reshape`](Self::reshape), where one extent may be -1 and is then worked out from the rest.
    ///
    /// ```
    /// # use restride_layout::Layout;
    /// assert_eq!(Layout::c(&[4, 6], 1)?.reshape_infer(&[-1, 8])?.shape(), [3, 8]);
    /// # Ok::<(), restride_layout::Error>(())
    /// ```
    pub fn reshape_infer(&self, shape: &[isize]) -> Result<Layout> {
        check_rank(shape.len())?;
        let mut extents = Axes::new();
        let mut unknown = None;
        for (axis, &extent) in shape.iter().enumerate() {
            match extent {
                0.. => {}
                -1 if unknown.is_none() => unknown = Some(axis),
                _ => return fail(Error::NegativeExtent { axis, extent }),
            }
            extents.push(extent.unsigned_abs());
        }
        if let Some(axis) = unknown {
            let (len, known) = (self.len(), checked_len(&extents, 1)?);
            if known == 0 || !len.is_multiple_of(known) {
                return fail(Error::CannotInfer { axis, len, known });
            }
            extents[axis] = len / known;
        }
        self.reshape(&extents)
    }

    /// Finds strides for a `shape` of the same, non-zero, number of elements.
    ///
    /// Both shapes are walked from the fastest axis. Wherever they have covered equally many
    /// elements any stride may follow. In between, the old axes have to merge.
    fn share_out_strides(&self, shape: &[usize], byte_strides: &mut [isize]) -> Result<()> {
        let mut old_axes = self.stepped_axes().rev();
        let (mut old_len, mut new_len) = (1, 1);
        let mut previous = None;
        let mut next_stride = 0;
        for (&extent, new_stride) in shape.iter().zip(byte_strides).rev() {
            if extent == 1 {
                continue;
            }
            if old_len == new_len {
                previous = None;
            }
            new_len *= extent;
            while old_len < new_len
                && let Some((axis, old_extent, byte_stride)) = old_axes.next()
            {
                match previous {
                    None => next_stride = byte_stride,
                    Some((inner, inner_extent, inner_stride)) => {
                        if !continues(byte_stride, inner_extent, inner_stride) {
                            return fail(Error::NeedsCopy {
                                axis,
                                byte_stride,
                                inner,
                            });
                        }
                    }
                }
                previous = Some((axis, old_extent, byte_stride));
                old_len *= old_extent;
            }
            *new_stride = next_stride;
            // While the merged axes have elements left, this is the distance to one of them.
            next_stride = next_stride.saturating_mul(extent as isize);
        }
        Ok(())
    }
}
