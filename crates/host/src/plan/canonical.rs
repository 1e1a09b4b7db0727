//! The simplest description of a copy, which every back end starts from.

use std::fmt;

use restride_layout::Axes;

use crate::{Layout, Result};

/// One axis of a copy, with its strides in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Axis {
    pub(crate) extent: usize,
    pub(crate) src: isize,
    pub(crate) dst: isize,
}

impl Axis {
    /// The bytes that are contiguous in the destination of a box, fastest axis first.
    pub(crate) fn dst_run(unit: usize, axes: impl Iterator<Item = Self>) -> usize {
        axes.fold(unit, |run, axis| match axis.dst as usize == run {
            true => run * axis.extent,
            false => run,
        })
    }

    /// Whether `next` carries on where this axis ends in the destination.
    #[inline]
    pub(crate) fn dst_runs_into(&self, next: &Self) -> bool {
        self.dst.checked_mul(self.extent as isize) == Some(next.dst)
    }

    /// Whether `next` carries on where this axis ends in the source.
    #[inline]
    pub(crate) fn src_runs_into(&self, next: &Self) -> bool {
        self.src.checked_mul(self.extent as isize) == Some(next.src)
    }
}

/// A copy that is not empty, reduced as far as it goes.
///
/// Extents are at least 2. Destination strides are positive and rise from the
/// first axis on, and no two neighbours can merge.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Canonical {
    /// The bytes that are contiguous on both sides, and so move as one.
    pub(crate) unit: usize,
    pub(crate) axes: Axes<Axis>,
    /// From the source's index zero to the first unit.
    pub(crate) src_shift: isize,
    /// From the destination's index zero to the first unit.
    pub(crate) dst_shift: isize,
}

impl Canonical {
    /// Reduces a copy between layouts of one item size; `None` if it is empty.
    /// `dst` must be unique, and `src` is broadcast to it.
    #[inline]
    pub(crate) fn new(dst: &Layout, src: &Layout) -> Result<Option<Self>> {
        let mut copy = Self::unit(dst.item_size());
        Ok(copy.add_layouts(dst, src)?.then_some(copy))
    }

    /// The copy of one unit.
    #[inline]
    pub(crate) fn unit(unit: usize) -> Self {
        Self {
            unit,
            axes: Axes::new(),
            src_shift: 0,
            dst_shift: 0,
        }
    }

    /// Makes the copy of one element into that of [`Canonical::new`], and returns whether there is
    /// any. This spares a small copy the time to move over a kilobyte.
    #[inline]
    pub(crate) fn add_layouts(&mut self, dst: &Layout, src: &Layout) -> Result<bool> {
        let broadcast;
        let src = if src.shape() == dst.shape() {
            src
        } else {
            // As in NumPy, the source may have extra leading axes of extent 1.
            let mut trimmed = src.clone();
            while trimmed.rank() > dst.rank() && trimmed.shape()[0] == 1 {
                trimmed = trimmed.squeeze_axis(0)?;
            }
            broadcast = trimmed.broadcast_to(dst.shape())?;
            &broadcast
        };
        if dst.is_empty() {
            return Ok(false);
        }
        let strides = src.byte_strides().iter().zip(dst.byte_strides());
        let axes = dst.shape().iter().zip(strides).rev();
        let axes = axes.map(|(&extent, (&src, &dst))| Axis { extent, src, dst });
        self.add_axes(axes);
        Ok(true)
    }

    /// Reduces the axes of two valid layouts that are not empty. It is quickest
    /// with the destination's fastest axis first.
    #[inline]
    pub(crate) fn of(unit: usize, axes: impl Iterator<Item = Axis>) -> Self {
        let mut copy = Self::unit(unit);
        copy.add_axes(axes);
        copy
    }

    #[inline]
    fn add_axes(&mut self, axes: impl Iterator<Item = Axis>) {
        axes.filter(|axis| axis.extent > 1)
            .for_each(|axis| self.insert(axis));
        self.merge();
    }

    /// The destination's layout and the source's, from their first units, with a unit as an element.
    pub(crate) fn layouts(&self) -> Result<[Layout; 2]> {
        let shape: Axes<_> = self.axes.iter().rev().map(|axis| axis.extent).collect();
        let layout = |stride: fn(&Axis) -> isize| {
            let strides: Axes<_> = self.axes.iter().rev().map(stride).collect();
            Layout::byte_strided(&shape, &strides, self.unit)
        };
        Ok([layout(|axis| axis.dst)?, layout(|axis| axis.src)?])
    }

    /// The bytes that are contiguous in the destination.
    #[cfg(feature = "cuda")]
    pub(crate) fn dst_run(&self) -> usize {
        Axis::dst_run(self.unit, self.axes.iter().copied())
    }

    /// How often each source unit is read, by broadcasting.
    pub(crate) fn repeats(&self) -> usize {
        self.axes
            .iter()
            .filter(|axis| axis.src == 0)
            .map(|axis| axis.extent)
            .product()
    }

    /// Sorts in an axis, flipped if need be. The layouts' invariants bound every sum.
    #[inline]
    fn insert(&mut self, mut axis: Axis) {
        if axis.dst < 0 {
            let last = axis.extent as isize - 1;
            self.src_shift += last * axis.src;
            self.dst_shift += last * axis.dst;
            (axis.src, axis.dst) = (-axis.src, -axis.dst);
        }
        self.axes.push(axis);
        let mut at = self.axes.len() - 1;
        while at > 0 && self.axes[at - 1].dst > axis.dst {
            self.axes.swap(at - 1, at);
            at -= 1;
        }
    }

    /// | before (extent: src, dst) | after |
    /// |---|---|
    /// | unit 4, (3: 4, 4) | unit 12 |
    /// | (3: 8, 4), (5: 24, 12) | (15: 8, 4) |
    /// | (3: 0, 4), (5: 0, 12) | (15: 0, 4) |
    #[inline]
    fn merge(&mut self) {
        let mut kept = 0;
        for at in 0..self.axes.len() {
            let axis = self.axes[at];
            match self.axes[..kept].last_mut() {
                None if axis.src == self.unit as isize && axis.dst == axis.src => {
                    self.unit *= axis.extent
                }
                Some(last) if last.src_runs_into(&axis) && last.dst_runs_into(&axis) => {
                    last.extent *= axis.extent
                }
                _ => {
                    self.axes[kept] = axis;
                    kept += 1;
                }
            }
        }
        self.axes.truncate(kept);
    }

    /// The bytes that the copy writes.
    #[inline]
    pub(crate) fn bytes(&self) -> usize {
        self.axes
            .iter()
            .fold(self.unit, |bytes, axis| bytes * axis.extent)
    }

    /// The first units' addresses, from those of index zero, as `(dst, src)`.
    #[inline]
    pub(crate) fn start(&self, dst: *mut u8, src: *const u8) -> (*mut u8, *const u8) {
        (
            dst.wrapping_offset(self.dst_shift),
            src.wrapping_offset(self.src_shift),
        )
    }
}

impl fmt::Display for Canonical {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |of: fn(&Axis) -> isize| self.axes.iter().rev().map(of).collect::<Vec<_>>();
        write!(
            f,
            "{:?} units of {} bytes, source strides {:?}, destination strides {:?}",
            list(|axis| axis.extent as isize),
            self.unit,
            list(|axis| axis.src),
            list(|axis| axis.dst),
        )
    }
}
