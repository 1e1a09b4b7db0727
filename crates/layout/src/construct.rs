//! Building layouts, and converting between elements and bytes.

use crate::error::fail;
use crate::layout::{Parts, check_axis_count, check_item_size, check_rank};
use crate::transform::check_permutation;
use crate::{Axes, Error, Layout, Result};

/// The order in which the axes of a dense layout nest in memory.
///
/// ```
/// use restride_layout::{Layout, Order};
///
/// // Indexed as channel, row, column, and stored with the channels innermost.
/// let image = Layout::dense(&[3, 4, 5], 1, Order::Axes(&[1, 2, 0]))?;
/// assert_eq!(image.byte_strides(), [1, 15, 3]);
/// # Ok::<(), restride_layout::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order<'a> {
    /// Row-major: the last axis is fastest.
    C,
    /// Column-major: the first axis is fastest.
    F,
    /// Every axis once, slowest first.
    Axes(&'a [usize]),
}

impl Layout {
    /// A dense row-major layout.
    ///
    /// ```
    /// # use restride_layout::Layout;
    /// assert_eq!(Layout::c(&[2, 3], 4)?.byte_strides(), [12, 4]);
    /// # Ok::<(), restride_layout::Error>(())
    /// ```
    #[inline]
    pub fn c(shape: &[usize], item_size: usize) -> Result<Layout> {
        Self::dense(shape, item_size, Order::C)
    }

    /// A dense column-major layout.
    ///
    /// ```
    /// # use restride_layout::Layout;
    /// assert_eq!(Layout::f(&[2, 3], 4)?.byte_strides(), [4, 8]);
    /// # Ok::<(), restride_layout::Error>(())
    /// ```
    #[inline]
    pub fn f(shape: &[usize], item_size: usize) -> Result<Layout> {
        Self::dense(shape, item_size, Order::F)
    }

    /// A layout with no gaps and offset 0, whose axes nest in the given [`Order`].
    pub fn dense(shape: &[usize], item_size: usize, order: Order<'_>) -> Result<Layout> {
        check_rank(shape.len())?;
        check_item_size(item_size)?;
        let mut parts = Parts::new(item_size, 0);
        match order {
            Order::C => parts.set_dense(shape, (0..shape.len()).rev()),
            Order::F => parts.set_dense(shape, 0..shape.len()),
            Order::Axes(axes) => {
                check_permutation(axes, shape.len())?;
                parts.set_dense(shape, axes.iter().rev().copied());
            }
        }
        parts.finish()
    }

    /// A dense layout with this shape, item size and [`stride_order`](Self::stride_order).
    /// Its strides are positive and its offset is 0.
    ///
    /// ```
    /// # use restride_layout::Layout;
    /// let sparse = Layout::strided(&[2, 3], &[-2, 100], 4)?;
    /// assert_eq!(sparse.dense_like(), Layout::f(&[2, 3], 4)?);
    /// # Ok::<(), restride_layout::Error>(())
    /// ```
    #[must_use]
    pub fn dense_like(&self) -> Layout {
        let mut parts = Parts::new(self.item_size(), 0);
        parts.set_dense(self.shape(), self.stride_order().iter().rev().copied());
        // The new span is `byte_len` long, which fits by invariant 2.
        parts.finish_valid()
    }

    /// A layout with strides in elements, and offset 0.
    ///
    /// A stride that is never stepped along, and is too large to express in bytes, becomes 0.
    ///
    /// ```
    /// # use restride_layout::Layout;
    /// assert_eq!(Layout::strided(&[2, 3], &[8, -1], 4)?.byte_strides(), [32, -4]);
    /// assert!(Layout::strided(&[5], &[isize::MAX / 2], 1).is_err());
    /// # Ok::<(), restride_layout::Error>(())
    /// ```
    pub fn strided(shape: &[usize], element_strides: &[isize], item_size: usize) -> Result<Layout> {
        check_rank(shape.len())?;
        check_axis_count(shape.len(), element_strides.len())?;
        check_item_size(item_size)?;
        let mut parts = Parts::new(item_size, 0);
        for (axis, (&extent, &stride)) in shape.iter().zip(element_strides).enumerate() {
            match stride.checked_mul(item_size as isize) {
                Some(byte_stride) => parts.push(extent, byte_stride),
                None if extent == 1 || shape.contains(&0) => parts.push(extent, 0),
                None => {
                    return fail(Error::StrideOverflow {
                        axis,
                        stride,
                        item_size,
                    });
                }
            }
        }
        parts.finish()
    }

    /// A layout with strides in bytes, and offset 0.
    ///
    /// ```
    /// # use restride_layout::Layout;
    /// // Rows of three doubles, with four bytes between the rows.
    /// assert_eq!(Layout::byte_strided(&[2, 3], &[28, 8], 8)?.span(), 0..52);
    /// # Ok::<(), restride_layout::Error>(())
    /// ```
    #[inline(always)]
    pub fn byte_strided(
        shape: &[usize],
        byte_strides: &[isize],
        item_size: usize,
    ) -> Result<Layout> {
        check_rank(shape.len())?;
        check_axis_count(shape.len(), byte_strides.len())?;
        let mut parts = Parts::new(item_size, 0);
        for (&extent, &byte_stride) in shape.iter().zip(byte_strides) {
            parts.push(extent, byte_stride);
        }
        parts.finish()
    }

    /// Sets the offset of index zero, in elements. Fails if the span would leave `isize`.
    #[inline]
    pub fn with_offset(self, elements: isize) -> Result<Layout> {
        let item_size = self.item_size();
        match elements.checked_mul(item_size as isize) {
            Some(bytes) => self.with_byte_offset(bytes),
            None => fail(Error::OffsetOverflow {
                offset: elements,
                item_size,
            }),
        }
    }

    /// The stride of each axis in elements. Fails if one is not a whole number of them, unless
    /// it is never stepped along: then it is rounded towards zero.
    ///
    /// ```
    /// # use restride_layout::Layout;
    /// assert_eq!(Layout::c(&[2, 3], 8)?.strides()?[..], [3, 1]);
    /// assert!(Layout::byte_strided(&[2, 3], &[28, 8], 8)?.strides().is_err());
    /// # Ok::<(), restride_layout::Error>(())
    /// ```
    pub fn strides(&self) -> Result<Axes<isize>> {
        let item_size = self.item_size();
        let mut strides = Axes::new();
        for (axis, &byte_stride) in self.byte_strides().iter().enumerate() {
            let stride = byte_stride / item_size as isize;
            let is_whole = stride * item_size as isize == byte_stride;
            if !is_whole && self.shape()[axis] > 1 && !self.is_empty() {
                return fail(Error::IndivisibleStride {
                    axis,
                    byte_stride,
                    item_size,
                });
            }
            strides.push(stride);
        }
        Ok(strides)
    }

    /// The offset of index zero in elements. Fails if it is not a whole number of them.
    #[inline]
    pub fn offset(&self) -> Result<isize> {
        let (byte_offset, item_size) = (self.byte_offset(), self.item_size());
        if byte_offset % item_size as isize != 0 {
            return fail(Error::IndivisibleOffset {
                byte_offset,
                item_size,
            });
        }
        Ok(byte_offset / item_size as isize)
    }
}

impl Parts {
    /// Gives parts that have no axes yet this shape, with no gaps.
    #[inline(always)]
    pub(crate) fn set_dense(
        &mut self,
        shape: &[usize],
        fastest_first: impl Iterator<Item = usize>,
    ) {
        for &extent in shape {
            self.push(extent, 0);
        }
        let mut run = self.item_size;
        for axis in fastest_first {
            // Past `isize::MAX`, either the shape is empty or the gate refuses its size.
            self.byte_strides[axis] = isize::try_from(run).unwrap_or(isize::MAX);
            run = run.saturating_mul(shape[axis].max(1));
        }
    }
}
