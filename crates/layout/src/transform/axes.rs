//! Reordering axes, and adding or removing those of extent 1.

use crate::error::fail;
use crate::layout::{check_axis_count, check_rank};
use crate::{Error, Layout, Result};

impl Layout {
    /// Reorders the axes, so that new axis `k` is old axis `axes[k]`.
    ///
    /// Law: `new[j] = old[i]` where `j[k] = i[axes[k]]`.
    ///
    /// ```
    /// # use restride_layout::Layout;
    /// assert_eq!(Layout::c(&[2, 3, 4], 1)?.permute(&[2, 0, 1])?.shape(), [4, 2, 3]);
    /// # Ok::<(), restride_layout::Error>(())
    /// ```
    pub fn permute(&self, axes: &[usize]) -> Result<Layout> {
        check_permutation(axes, self.rank())?;
        let mut parts = self.without_axes();
        parts.push_from(self, axes.iter().copied());
        parts.finish()
    }

    /// Reverses the order of the axes.
    ///
    /// Law: `new[a, b, ..., z] = old[z, ..., b, a]`.
    #[must_use]
    pub fn transpose(&self) -> Layout {
        let mut parts = self.without_axes();
        parts.push_from(self, (0..self.rank()).rev());
        parts.finish_valid()
    }

    /// Exchanges two axes.
    ///
    /// Law: `new[.., i, .., j, ..] = old[.., j, .., i, ..]`.
    pub fn swap_axes(&self, a: usize, b: usize) -> Result<Layout> {
        self.axis(a)?;
        self.axis(b)?;
        let mut parts = self.without_axes();
        parts.push_from(self, 0..self.rank());
        parts.shape.swap(a, b);
        parts.byte_strides.swap(a, b);
        parts.finish()
    }

    /// Removes every axis of extent 1.
    ///
    /// Law: the elements and their C order stay the same.
    ///
    /// ```
    /// # use restride_layout::Layout;
    /// assert_eq!(Layout::c(&[1, 3, 1, 2], 1)?.squeeze().shape(), [3, 2]);
    /// # Ok::<(), restride_layout::Error>(())
    /// ```
    #[must_use]
    pub fn squeeze(&self) -> Layout {
        let mut parts = self.without_axes();
        parts.push_from(
            self,
            (0..self.rank()).filter(|&axis| self.shape()[axis] != 1),
        );
        parts.finish_valid()
    }

    /// Removes `axis`, which must have extent 1.
    ///
    /// Law: `new[.., ..] = old[.., 0, ..]`.
    pub fn squeeze_axis(&self, axis: usize) -> Result<Layout> {
        match self.axis(axis)? {
            (1, _) => self.index_axis(axis, 0),
            (extent, _) => fail(Error::NotUnitAxis { axis, extent }),
        }
    }

    /// Inserts an axis of extent 1 and stride 0, which becomes axis number `axis`.
    ///
    /// Law: `new[.., 0, ..] = old[.., ..]`.
    ///
    /// ```
    /// # use restride_layout::Layout;
    /// assert_eq!(Layout::c(&[2, 3], 1)?.unsqueeze(2)?.shape(), [2, 3, 1]);
    /// # Ok::<(), restride_layout::Error>(())
    /// ```
    pub fn unsqueeze(&self, axis: usize) -> Result<Layout> {
        let rank = self.rank() + 1;
        check_rank(rank)?;
        if axis >= rank {
            return fail(Error::AxisOutOfRange { axis, rank });
        }
        let mut parts = self.without_axes();
        parts.push_from(self, 0..axis);
        parts.push(1, 0);
        parts.push_from(self, axis..self.rank());
        parts.finish()
    }
}

/// Checks that `axes` lists each of `rank` axes once. The rank is at most `MAX_RANK`.
#[inline]
pub(crate) fn check_permutation(axes: &[usize], rank: usize) -> Result<()> {
    check_axis_count(rank, axes.len())?;
    let mut seen = 0u64;
    for &axis in axes {
        if axis >= rank {
            return fail(Error::AxisOutOfRange { axis, rank });
        }
        if seen >> axis & 1 == 1 {
            return fail(Error::RepeatedAxis { axis });
        }
        seen |= 1 << axis;
    }
    Ok(())
}
