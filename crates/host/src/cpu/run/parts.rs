//! Cuts a copy into disjoint parts for threads.

use crate::Result;
use crate::error::try_collect;
use crate::problem::{Axis, AxisList, Canonical, Part, Shifts};

/// At least `wanted` parts, if it has so many bytes, which together are `copy`.
pub(super) fn cut(copy: &Canonical, wanted: usize) -> Result<Vec<Part>> {
    let reduced = |(axes, shifts)| Part::new(1, axes).shifted(shifts);
    let boxes = boxes(AxisList::from_iter(copy.byte_axes()), wanted)?;
    try_collect(boxes.into_iter().map(reduced))
}

/// The same for any operands. A box may have axes of extent 1.
pub(super) fn boxes<const N: usize>(
    axes: AxisList<N>,
    wanted: usize,
) -> Result<Vec<(AxisList<N>, Shifts<N>)>> {
    let mut boxes = vec![(axes, [0; N])];
    let can_halve = |(axes, _): &(AxisList<N>, _)| axes.iter().any(|axis| axis.extent > 1);
    while boxes.len() < wanted && boxes.iter().any(can_halve) {
        // Odd extents leave some boxes with one element before others.
        let halves = |whole| match can_halve(&whole) {
            true => halve(whole).map(Some),
            false => [Some(whole), None],
        };
        boxes = try_collect(boxes.into_iter().flat_map(halves).flatten())?;
    }
    Ok(boxes)
}

/// Cuts the axis that leaves the longest runs on both sides.
fn halve<const N: usize>(
    (mut axes, shifts): (AxisList<N>, Shifts<N>),
) -> [(AxisList<N>, Shifts<N>); 2] {
    let reach = |axis: &Axis<N>| {
        let [dst, src] =
            [axis.dst(), axis.src()].map(|stride| stride.unsigned_abs() * (axis.extent / 2));
        // Cutting a broadcast axis has both halves read the source.
        let run = if src == 0 { dst / 16 } else { dst.min(src) };
        (axis.extent > 1, run)
    };
    let at = (0..axes.len()).max_by_key(|&at| reach(&axes[at]));
    let (at, mut rest, mut further) = (at.unwrap_or(0), axes.clone(), shifts);
    let extent = axes[at].extent;
    debug_assert!(extent > 1);
    // Threads then share no cache line.
    let half = if extent >= 256 {
        extent / 128 * 64
    } else {
        extent / 2
    };
    (axes[at].extent, rest[at].extent) = (half, extent - half);
    axes[at].advance(half as isize, &mut further);
    [(axes, shifts), (rest, further)]
}

#[cfg(test)]
mod tests {
    use crate::problem::tests::{moves, random_copy, sorted};
    use crate::problem::{Axis, Part};

    #[test]
    fn a_single_element_is_never_halved() {
        let axes = (0..6).map(|at| Axis::new(3, 3isize.pow(at), 3isize.pow(5 - at)));
        for wanted in [68, 729, 1000] {
            let boxes = super::boxes(axes.clone().collect(), wanted).unwrap();
            let counts = boxes
                .iter()
                .map(|it| it.0.iter().map(|axis| axis.extent).product::<usize>());
            assert!(boxes.len() >= wanted.min(729) && counts.clone().all(|count| count > 0));
            assert_eq!(counts.sum::<usize>(), 729);
        }
    }

    #[test]
    fn parts_together_make_every_move_once() {
        for copy in (0..300).map(|seed| random_copy(seed, 5000)) {
            let parts = super::cut(&copy, (copy.bytes() / 200).min(5)).unwrap();
            let (made, shifts) = (parts.iter().flat_map(moves).collect(), [0; 2]);
            assert_eq!(sorted(made), moves(&Part { copy, shifts }));
        }
    }
}
