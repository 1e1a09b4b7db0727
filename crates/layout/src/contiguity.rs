//! Whether elements follow each other without gaps, and in which order.

use core::cmp::Reverse;

use crate::{Axes, Layout};

/// A block of elements that follow index zero with no gaps.
pub(crate) struct Run {
    pub(crate) bytes: usize,
    /// One bit for each axis that the block covers.
    pub(crate) axes: u64,
}

impl Layout {
    /// Whether each element directly follows the one before it in C order, at any offset.
    /// An empty layout is contiguous in every order.
    #[inline]
    pub fn is_c_contiguous(&self) -> bool {
        self.is_contiguous_along(self.stepped_axes().rev())
    }

    /// Whether each element directly follows the one before it in Fortran order, at any offset.
    #[inline]
    pub fn is_f_contiguous(&self) -> bool {
        self.is_contiguous_along(self.stepped_axes())
    }

    /// Whether some permutation of the axes is [C-contiguous](Self::is_c_contiguous).
    ///
    /// ```
    /// # use restride_layout::Layout;
    /// let layout = Layout::c(&[2, 3, 4], 4)?.permute(&[1, 0, 2])?;
    /// assert!(layout.is_contiguous() && !layout.is_c_contiguous());
    /// assert!(!layout.flip(0)?.is_contiguous());
    /// # Ok::<(), restride_layout::Error>(())
    /// ```
    #[inline]
    pub fn is_contiguous(&self) -> bool {
        self.is_empty() || self.contiguous_run().bytes == self.byte_len()
    }

    /// Whether the layout is [contiguous](Self::is_contiguous) and has offset 0.
    #[inline]
    pub fn is_dense(&self) -> bool {
        self.byte_offset() == 0 && self.is_contiguous()
    }

    /// The axes from slowest to fastest, by the magnitude of their strides.
    ///
    /// Ties stay in C order. An axis whose stride is never stepped along keeps its place.
    ///
    /// ```
    /// # use restride_layout::Layout;
    /// let layout = Layout::strided(&[2, 3, 4], &[1, -8, 2], 4)?;
    /// assert_eq!(layout.stride_order()[..], [1, 2, 0]);
    /// # Ok::<(), restride_layout::Error>(())
    /// ```
    pub fn stride_order(&self) -> Axes<usize> {
        let mut sorted = Axes::new();
        self.sort_stepped_axes(&mut sorted);
        let mut order: Axes<usize> = (0..self.rank()).collect();
        for ((place, ..), &axis) in self.stepped_axes().zip(&sorted) {
            order[place] = axis;
        }
        order
    }

    /// Fills the empty list `axes` with the stepped axes, slowest first.
    #[inline]
    pub(crate) fn sort_stepped_axes(&self, axes: &mut Axes<usize>) {
        axes.extend(self.stepped_axes().map(|(axis, ..)| axis));
        let byte_strides = self.byte_strides();
        axes.sort_unstable_by_key(|&axis| (Reverse(byte_strides[axis].unsigned_abs()), axis));
    }

    /// The longest run, taking axes in whatever order extends it.
    #[inline]
    pub(crate) fn contiguous_run(&self) -> Run {
        let mut run = Run {
            bytes: self.item_size(),
            axes: 0,
        };
        // The run only grows, so no axis matches twice, and `bytes` stays within `byte_len`.
        while let Some((axis, extent, _)) = self
            .stepped_axes()
            .rfind(|&(.., byte_stride)| byte_stride == run.bytes as isize)
        {
            run.bytes *= extent;
            run.axes |= 1 << axis;
        }
        run
    }

    #[inline]
    fn is_contiguous_along(
        &self,
        fastest_first: impl Iterator<Item = (usize, usize, isize)>,
    ) -> bool {
        let mut run = self.item_size();
        for (_, extent, byte_stride) in fastest_first {
            if byte_stride != run as isize {
                return false;
            }
            run *= extent;
        }
        true
    }
}
