//! A copy that converts its elements, or looks up indices, or both.

use restride_layout::convert::{Conversion, Number};

use super::axis::reduce;
use super::{Axis, AxisList, DST, Problem, SRC, Shifts};

/// The scale's place among the operands.
pub(crate) const SCALE: usize = 2;
/// The offset's.
pub(crate) const OFFSET: usize = 3;
/// That of the destination's indices, which have no stride on any axis but their own.
pub(crate) const DST_INDEX: usize = 4;
/// That of the source's.
pub(crate) const SRC_INDEX: usize = 5;

/// What becomes of each element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Elements {
    /// So many bytes move as they are.
    Bits(usize),
    /// It is one number. If it is rescaled, these are the types of the scale and the offset.
    Converted(Conversion, [Number; 2]),
}

impl Elements {
    /// The bytes of one in the destination and in the source.
    pub(crate) fn bytes(self) -> [usize; 2] {
        match self {
            Self::Bits(bytes) => [bytes; 2],
            Self::Converted(conversion, _) => conversion.bytes(),
        }
    }

    /// The larger of those.
    pub(crate) fn widest(self) -> usize {
        self.bytes()[DST].max(self.bytes()[SRC])
    }
}

/// The indices of one side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Lookup {
    pub(crate) number: Number,
    /// The bytes from one to the next.
    pub(crate) stride: isize,
    /// The side's own extent along the indexed axis.
    pub(crate) slices: usize,
}

/// The axis along which indices pick slices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Indexed {
    /// It has an extent of one for each index, and is neither flipped nor merged. A side with a
    /// lookup takes as many steps as its index says.
    pub(crate) axis: Axis<4>,
    pub(crate) lookups: [Option<Lookup>; 2],
    pub(crate) skips_negative: bool,
}

impl Indexed {
    /// Whether one side's slices differ, and start less than so many `bytes` apart.
    pub(crate) fn is_within(&self, side: usize, bytes: usize) -> bool {
        (1..bytes).contains(&self.axis.strides[side].unsigned_abs())
    }
}

/// For each side that has indices, the slice at each place once they are checked, or -1 for none.
pub(crate) type Slices = [Option<Vec<i64>>; 2];

/// It is not empty. Operands are the destination, the source, the scale and the offset.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Map {
    pub(crate) elements: Elements,
    /// All but the indexed one, with the laws of a [`Problem`].
    pub(crate) axes: AxisList<4>,
    pub(crate) indexed: Option<Indexed>,
}

impl Map {
    /// From a problem whose elements are so many `parts` each, such as lanes or the halves of a
    /// complex number. Returns it with the shifts from index zero.
    pub(crate) fn new(
        problem: Problem<4>,
        elements: Elements,
        parts: usize,
        indexed: Option<Indexed>,
    ) -> (Self, Shifts<4>) {
        (
            Self::over(problem.axes, elements, parts, indexed),
            problem.shifts,
        )
    }

    /// The same from axes that are reduced.
    pub(crate) fn over(
        axes: AxisList<4>,
        elements: Elements,
        parts: usize,
        indexed: Option<Indexed>,
    ) -> Self {
        let [dst, src] = elements.bytes().map(|bytes| bytes as isize);
        let inner = Axis {
            extent: parts,
            strides: [dst, src, 0, 0],
        };
        let (mut axes, _) = reduce([inner].into_iter().chain(axes));
        let elements = match (elements, axes.first()) {
            (Elements::Bits(bytes), Some(first)) if first.strides == inner.strides => {
                Elements::Bits(bytes * axes.remove(0).extent)
            }
            _ => elements,
        };
        Self {
            elements,
            axes,
            indexed,
        }
    }

    /// Its axes, and the indexed one last.
    pub(crate) fn all_axes(&self) -> impl Iterator<Item = Axis<4>> {
        (self.axes.iter().copied()).chain(self.indexed.map(|indexed| indexed.axis))
    }

    /// The extent of the indexed axis, or 1.
    pub(crate) fn places(&self) -> usize {
        self.indexed.map_or(1, |it| it.axis.extent)
    }

    /// The elements that it writes.
    pub(crate) fn count(&self) -> usize {
        self.all_axes().map(|axis| axis.extent).product()
    }

    /// Whether, from one address, each element would be written just where it is read.
    pub(crate) fn is_in_step(&self) -> bool {
        let [dst, src] = self.elements.bytes();
        dst == src
            && self.indexed.is_none()
            && self.axes.iter().all(|axis| axis.dst() == axis.src())
    }
}

impl std::fmt::Display for Map {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let ([dst, src], axes) = (self.elements.bytes(), Vec::from_iter(self.all_axes()));
        let list = |of: fn(&Axis<4>) -> isize| Vec::from_iter(axes.iter().rev().map(of));
        write!(
            f,
            "{:?} elements of {src} bytes to {dst}, destination strides {:?}, source strides {:?}{}",
            list(|axis| axis.extent as isize),
            list(Axis::dst),
            list(Axis::src),
            if self.indexed.is_some() {
                ", with indices on the first axis"
            } else {
                ""
            },
        )
    }
}
