//! The laws of problems and their pieces, and seeded copies for the planners' tests.

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng, rngs::SmallRng};

use super::*;

/// Axes of `unit`-byte elements, at most about `count`, permuted, padded, flipped and broadcast.
pub(crate) fn random_axes(seed: u64, unit: usize, count: usize) -> Vec<Axis> {
    let rng = &mut SmallRng::seed_from_u64(seed);
    let (mut axes, mut left) = (Vec::new(), count as f64);
    for axes_left in (1..=rng.random_range(1..=5)).rev() {
        let extent = left.powf(rng.random_range(0.3..1.7) / f64::from(axes_left));
        let extent = extent.min(left).max(1.0) as usize;
        left /= extent as f64;
        axes.push(Axis::new(extent, 0, 0));
    }
    for side in [SRC, DST] {
        let mut stride = unit;
        for axis in &mut axes {
            let sign = match rng.random_range(0..8) {
                0 => -1,
                1 if side == SRC => continue,
                _ => 1,
            };
            axis.strides[side] = sign * stride as isize;
            stride *= axis.extent + usize::from(rng.random_ratio(1, 5));
        }
        if rng.random() {
            axes.shuffle(rng);
        }
    }
    axes
}

/// A seeded copy of up to about `bytes`.
pub(crate) fn random_copy(seed: u64, bytes: usize) -> Canonical {
    let unit = [1, 2, 3, 4, 8, 16][seed as usize % 6];
    Part::new(unit, random_axes(seed, unit, bytes / unit)).copy
}

/// The offsets of every element, in the order of the axes.
fn offsets<const N: usize>(axes: &[Axis<N>], first: Shifts<N>) -> Vec<Shifts<N>> {
    axes.iter().fold(vec![first], |below, axis| {
        let step = |at: usize| {
            below.iter().map(move |&(mut shifts)| {
                axis.advance(at as isize, &mut shifts);
                shifts
            })
        };
        (0..axis.extent).flat_map(step).collect()
    })
}

/// The offsets of every byte, in the order of the axes.
pub(crate) fn moves(part: &Part) -> Vec<Shifts> {
    offsets(&Vec::from_iter(part.copy.byte_axes()), part.shifts)
}

pub(crate) fn sorted<T: Ord>(mut list: Vec<T>) -> Vec<T> {
    list.sort_unstable();
    list
}

#[test]
fn reducing_keeps_every_move_and_leaves_nothing_to_reduce() {
    for seed in 0..500 {
        let axes = random_axes(seed, 2, 300);
        let part = Part::new(2, axes.iter().copied());
        let bytes = [&[Axis::new(2, 1, 1)], &axes[..]].concat();
        assert_eq!(sorted(moves(&part)), sorted(offsets(&bytes, [0; 2])));
        assert!(part.copy.dst_rises() && moves(&part).is_sorted());
        let again = Part::new(1, part.copy.byte_axes());
        assert_eq!((again.copy, again.shifts), (part.copy, [0; 2]));
    }
}

#[test]
fn a_further_operand_keeps_its_axis_and_the_elements_stay_whole() {
    let image = Layout::c(&[4, 5, 3], 4).unwrap();
    let scale = Layout::c(&[3], 2).unwrap().flip(0).unwrap();
    let dtypes = [DType::F32, DType::I32, DType::F16];
    let problem = Problem::new([&image, &image, &scale], dtypes)
        .unwrap()
        .unwrap();
    let axis = |extent, strides| Axis { extent, strides };
    assert_eq!(*problem.axes, [axis(3, [4, 4, -2]), axis(20, [12, 12, 0])]);

    let plain = Problem::new([&image; 2], [DType::F32; 2]).unwrap().unwrap();
    assert_eq!(*plain.axes, [Axis::new(60, 4, 4)]);
    assert_eq!(plain.lower().copy.unit, 240);
}

#[test]
fn pieces_fit_their_buffer_and_together_make_every_move_once() {
    for seed in 0..500 {
        let (copy, bytes) = (random_copy(seed, 1000), 1 + seed as usize);
        let pieces = Pieces::new(&copy, seed as usize / 6 % 2, bytes);
        assert!(pieces.buffer_bytes() <= bytes);
        let mut made = Vec::new();
        for Piece { pack, unpack } in pieces.iter() {
            let mut buffer = vec![None; pieces.buffer_bytes()];
            for [to, from] in moves(&pack) {
                assert_eq!(buffer[to as usize].replace(from), None);
            }
            let through = |[to, from]: Shifts| [to, buffer[from as usize].unwrap()];
            made.extend(moves(&unpack).into_iter().map(through));
        }
        let shifts = [0; 2];
        assert_eq!(sorted(made), moves(&Part { copy, shifts }));
    }
}
