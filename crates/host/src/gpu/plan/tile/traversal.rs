//! The order in which blocks take tiles.

use std::fmt;

use restride_layout::Axes;

use super::shape::Shape;

/// Which neighbours of a tile are copied at about the same time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Traversal {
    /// Those next to it in the destination.
    Destination,
    /// Those next to it in the source.
    Source,
    /// Those on whichever side has the shorter stretch so far.
    Balanced,
}

impl Traversal {
    /// The spans that have several tiles, fastest first.
    pub(super) fn of(self, shape: &Shape) -> Axes<usize> {
        let src = |at: usize| shape.spans[at].axis.src().unsigned_abs() * shape.spans[at].step;
        let dst = |at: usize| shape.spans[at].axis.dst() as usize * shape.spans[at].step;
        let mut order: Axes<usize> = (0..shape.spans.len())
            .filter(|&at| !shape.spans[at].is_whole())
            .collect();
        order.sort_unstable_by_key(|&at| match self {
            // A repeat of the source comes soon, while the cache still has it.
            Self::Destination => (
                dst(at).min(if src(at) == 0 { 1 << 20 } else { usize::MAX }),
                at,
            ),
            Self::Source => (src(at), at),
            Self::Balanced => (dst(at).min(src(at).saturating_mul(4)), at),
        });
        order
    }
}

impl fmt::Display for Traversal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Destination => "destination",
            Self::Source => "source",
            Self::Balanced => "balanced",
        })
    }
}
