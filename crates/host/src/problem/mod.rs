//! What a copy is to do, as plain data. Nothing here touches memory or knows a back end.
//!
//! Layouts become a [`Problem`], which still has elements, and one stride for each operand
//! on every axis. A copy that only moves bits is lowered from that to a [`Canonical`] one,
//! and one that converts or looks up indices to a [`Map`].

mod axis;
mod canonical;
mod jobs;
mod map;
mod pieces;
mod run;

use restride_layout::Layout;

pub(crate) use axis::{Axis, AxisList, DST, SRC, Shifts, reduce};
pub(crate) use canonical::{Addresses, Canonical, Key, Part};
pub(crate) use jobs::{Job, Kind};
pub(crate) use map::{DST_INDEX, Elements, Indexed, Lookup, Map, OFFSET, SCALE, SRC_INDEX, Slices};
pub(crate) use pieces::{Piece, Pieces};
pub(crate) use run::Run;

use crate::{DType, Error, Result};

/// An element-wise operation that is not empty, over as few axes as it can have.
///
/// Its `N` operands are the destination, the source, and any others that are read along
/// with it. Extents are at least 2. Destination strides are positive and rise from the first
/// axis on, and no two neighbours can merge. Axes merge and flip for all operands or for
/// none, so one along which only a scale or an index varies stays an axis of its own.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Problem<const N: usize = 2> {
    pub(crate) dtypes: [DType; N],
    pub(crate) axes: AxisList<N>,
    /// From each operand's index zero to its first element.
    pub(crate) shifts: Shifts<N>,
}

impl<const N: usize> Problem<N> {
    /// Broadcasts the other layouts to the destination's, which must be unique. `None` if that is empty.
    #[inline]
    pub(crate) fn new(layouts: [&Layout; N], dtypes: [DType; N]) -> Result<Option<Self>> {
        let shape = layouts[DST].shape();
        for (operand, layout) in layouts.into_iter().enumerate().skip(SRC) {
            check_broadcast(operand, layout, shape)?;
        }
        Ok((!layouts[DST].is_empty()).then(|| Self::over(shape, layouts.map(Some), dtypes, None)))
    }

    /// The same for layouts that are known to suit `shape`, which is not empty. `None` is one
    /// number. An axis that is `left_out` stays at index zero.
    #[inline(always)]
    pub(crate) fn over(
        shape: &[usize],
        layouts: [Option<&Layout>; N],
        dtypes: [DType; N],
        left_out: Option<usize>,
    ) -> Self {
        let kept = (0..shape.len()).rev().filter(|&at| Some(at) != left_out);
        let (axes, shifts) = reduce(kept.map(|at| axis_of(shape, layouts, at)));
        Self {
            dtypes,
            axes,
            shifts,
        }
    }
}

/// One axis of `shape`. Layouts pair up with it from the last, and repeat where they have no
/// such axis, or an extent of 1.
#[inline(always)]
pub(crate) fn axis_of<const N: usize>(
    shape: &[usize],
    layouts: [Option<&Layout>; N],
    at: usize,
) -> Axis<N> {
    let mut strides = [0; N];
    for (stride, layout) in strides.iter_mut().zip(layouts) {
        if let Some(layout) = layout
            && let Some(own) = (layout.rank() + at).checked_sub(shape.len())
            && layout.shape()[own] != 1
        {
            *stride = layout.byte_strides()[own];
        }
    }
    Axis {
        extent: shape[at],
        strides,
    }
}

/// Whether so many elements of this size have no more bytes than a layout may have.
#[inline]
pub(crate) fn fits_isize(shape: &[usize], item_size: usize) -> bool {
    let bytes = (shape.iter()).try_fold(item_size, |bytes, &extent| bytes.checked_mul(extent));
    bytes.is_some_and(|bytes| bytes <= isize::MAX as usize)
}

/// Fails where [`broadcast`] does. The usual cases need no new layout, which takes longer than a small copy.
#[inline(always)]
pub(crate) fn check_broadcast(operand: usize, layout: &Layout, shape: &[usize]) -> Result<()> {
    if layout.shape() == shape {
        return Ok(());
    }
    let mut pairs = layout.shape().iter().rev().zip(shape.iter().rev());
    let stretches =
        layout.rank() <= shape.len() && pairs.all(|(&own, &extent)| own == extent || own == 1);
    match stretches && fits_isize(shape, layout.item_size()) {
        true => Ok(()),
        false => broadcast(operand, layout, shape).map(drop),
    }
}

/// NumPy's rule for an `operand`, which may have extra leading axes of extent 1.
pub(crate) fn broadcast(operand: usize, layout: &Layout, shape: &[usize]) -> Result<Layout> {
    let mut trimmed = layout.clone();
    while trimmed.rank() > shape.len() && trimmed.shape()[0] == 1 {
        trimmed = trimmed.squeeze_axis(0)?;
    }
    trimmed
        .broadcast_to(shape)
        .map_err(|cause| Error::Broadcast {
            operand: ["destination", "source", "scale", "offset"][operand],
            expected: shape.into(),
            found: layout.shape().into(),
            cause: cause.into(),
        })
}

#[cfg(test)]
pub(crate) mod tests;
