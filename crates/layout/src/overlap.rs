//! Whether a layout addresses a byte twice, or shares one with another layout.

use crate::error::fail;
use crate::solver::{GaveUp, Solver, Term};
use crate::{Axes, Error, Layout, Result};

impl Layout {
    /// Checks that no byte belongs to two elements, as a layout to write through requires.
    ///
    /// Anything sliced, flipped or permuted from a dense layout passes without a search.
    /// Interleaved axes take an exact search with a work limit, and if that is reached the error
    /// is [`Error::UniquenessUnproved`] instead of [`Error::NotUnique`].
    ///
    /// ```
    /// # use restride_layout::Layout;
    /// Layout::strided(&[3, 2], &[2, 3], 4)?.check_unique()?;
    /// assert!(Layout::strided(&[2, 3], &[2, 1], 4)?.check_unique().is_err());
    /// # Ok::<(), restride_layout::Error>(())
    /// ```
    #[inline]
    pub fn check_unique(&self) -> Result<()> {
        if self.nests_in_c_order() {
            return Ok(());
        }
        self.check_unique_sorted()
    }

    /// Whether [`check_unique`](Self::check_unique) succeeds.
    #[inline]
    pub fn is_unique(&self) -> bool {
        self.check_unique().is_ok()
    }

    /// Whether this layout at address `base` may share a byte with `other` at `other_base`.
    ///
    /// `false` is certain. `true` is too, unless the search reached its work limit, which takes
    /// many unrelated strides. Addresses wrap around, as with `wrapping_offset` on a pointer.
    ///
    /// ```
    /// # use restride_layout::{Layout, s};
    /// let matrix = Layout::c(&[1000, 1000], 4)?;
    /// let (left, right) = matrix.split_at(1, 500)?;
    /// assert!(!left.overlaps(0x1000, &right, 0x1000));
    /// assert!(left.overlaps(0x1001, &right, 0x1000));
    /// # Ok::<(), restride_layout::Error>(())
    /// ```
    #[inline]
    pub fn overlaps(&self, base: usize, other: &Layout, other_base: usize) -> bool {
        self.try_overlaps(base, other, other_base).unwrap_or(true)
    }

    /// [`overlaps`](Self::overlaps), with `None` where the search reached its work limit.
    ///
    /// ```
    /// # use restride_layout::{Layout, s};
    /// let image = Layout::c(&[1080, 1920, 3], 1)?;
    /// let (outer, green) = (image.slice(s![..;2, ..;2, ..;2])?, image.slice(s![..;3, ..;3, 1])?);
    /// assert_eq!(outer.try_overlaps(0, &green, 0), Some(false));
    /// # Ok::<(), restride_layout::Error>(())
    /// ```
    #[inline]
    pub fn try_overlaps(&self, base: usize, other: &Layout, other_base: usize) -> Option<bool> {
        if self.is_empty() || other.is_empty() {
            return Some(false);
        }
        let (span, other_span) = (self.span(), other.span());
        let first = base.wrapping_add_signed(span.start);
        let other_last = other_base.wrapping_add_signed(other_span.end - 1);
        let distance = other_last.wrapping_sub(first);
        match distance < span.len() + other_span.len() - 1 {
            true => self.meets(other, distance).ok(),
            false => Some(false),
        }
    }

    /// Whether a byte reached upwards from our lowest is also reached downwards from `other`'s
    /// highest, which lies `distance` above it.
    fn meets(&self, other: &Layout, distance: usize) -> Result<bool, GaveUp> {
        let axes = self.stepped_axes().chain(other.stepped_axes());
        let terms = axes.map(|(_, extent, byte_stride)| term(byte_stride, extent - 1));
        let slack = (self.item_size() - 1) + (other.item_size() - 1);
        Solver::new().can_sum(terms, slack as u64, distance as u64)
    }

    /// Whether each axis steps over all that the later ones span. Most do, and need no sorting.
    #[inline]
    fn nests_in_c_order(&self) -> bool {
        let mut span = self.item_size();
        for (_, extent, byte_stride) in self.stepped_axes().rev() {
            if byte_stride.unsigned_abs() < span {
                return false;
            }
            span += byte_stride.unsigned_abs() * (extent - 1);
        }
        true
    }

    /// Adds one axis at a time, fastest first, to a block that is known to be unique.
    fn check_unique_sorted(&self) -> Result<()> {
        let mut order = Axes::new();
        self.sort_stepped_axes(&mut order);
        let mut solver = Solver::new();
        let mut span = self.item_size();
        let mut bytes = self.item_size();
        for (place, &axis) in order.iter().enumerate().rev() {
            let (extent, byte_stride) = self.axis(axis)?;
            let step = byte_stride.unsigned_abs();
            let inner_span = span;
            span += step * (extent - 1);
            bytes *= extent;
            if step >= inner_span {
                continue;
            }
            let collides = if bytes > span {
                // There are more bytes than places for them.
                Ok(true)
            } else {
                self.collides_along(axis, &order[place + 1..], inner_span, &mut solver)
            };
            match collides {
                Ok(false) => {}
                Ok(true) => {
                    return fail(Error::NotUnique {
                        axis,
                        extent,
                        byte_stride,
                    });
                }
                Err(GaveUp) => {
                    return fail(Error::UniquenessUnproved {
                        axis,
                        extent,
                        byte_stride,
                    });
                }
            }
        }
        Ok(())
    }

    /// Whether the block of the `inner` axes meets a copy of itself further along `axis`.
    ///
    /// This is [`meets`](Self::meets) for all the later copies against the first. They start one
    /// stride up, and each inner axis counts twice, once for either side.
    fn collides_along(
        &self,
        axis: usize,
        inner: &[usize],
        inner_span: usize,
        solver: &mut Solver,
    ) -> Result<bool, GaveUp> {
        let (shape, byte_strides) = (self.shape(), self.byte_strides());
        let terms = inner
            .iter()
            .map(|&axis| term(byte_strides[axis], 2 * (shape[axis] - 1)))
            .chain([term(byte_strides[axis], shape[axis] - 2)]);
        let slack = 2 * (self.item_size() - 1);
        let distance = inner_span - 1 - byte_strides[axis].unsigned_abs();
        solver.can_sum(terms, slack as u64, distance as u64)
    }
}

fn term(byte_stride: isize, max_steps: usize) -> Term {
    Term {
        step: byte_stride.unsigned_abs() as u64,
        max: max_steps as u64,
    }
}
