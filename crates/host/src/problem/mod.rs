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
            if layout.shape() != shape {
                broadcast(operand, layout, shape)?;
            }
        }
        if layouts[DST].is_empty() {
            return Ok(None);
        }
        // Axes pair up from the last. One that is missing or has extent 1 repeats.
        let axes = (1..=shape.len()).map(|back| Axis {
            extent: shape[shape.len() - back],
            strides: layouts.map(|layout| match layout.rank().checked_sub(back) {
                Some(at) if layout.shape()[at] != 1 => layout.byte_strides()[at],
                _ => 0,
            }),
        });
        let (axes, shifts) = reduce(axes);
        Ok(Some(Self {
            dtypes,
            axes,
            shifts,
        }))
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
