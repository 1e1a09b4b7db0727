//! Uniqueness and overlap: small layouts against brute force, and huge ones by construction.

mod common;

use common::*;
use rand::RngExt;
use restride_layout::{Error, Index, Layout, Slice, s};

/// A layout whose axes interleave, so that the search has to decide.
fn interleaved(rng: &mut Rng) -> Layout {
    let rank = rng.random_range(1..=4);
    let shape: Vec<usize> = (0..rank).map(|_| rng.random_range(2..=4)).collect();
    let strides: Vec<_> = (0..rank).map(|_| signed(rng, 90)).collect();
    Layout::byte_strided(&shape, &strides, rng.random_range(1..=3)).unwrap()
}

fn any_layout(rng: &mut Rng) -> Layout {
    if rng.random() {
        interleaved(rng)
    } else {
        small_layout(rng)
    }
}

/// Forty axes of 2 with unrelated strides of one magnitude: a hard subset-sum problem.
#[cfg(target_pointer_width = "64")]
fn knapsack() -> Layout {
    let mut rng = rng();
    let strides: Vec<_> = (0..40)
        .map(|_| rng.random_range(1i64 << 55..1 << 56) as isize)
        .collect();
    Layout::byte_strided(&[2; 40], &strides, 1).unwrap()
}

#[test]
fn uniqueness_matches_brute_force() {
    let mut rng = rng();
    for _ in 0..20_000 {
        let layout = any_layout(&mut rng);
        if bytes(&layout).windows(2).any(|pair| pair[0] == pair[1]) {
            assert!(
                matches!(layout.check_unique(), Err(Error::NotUnique { .. })),
                "{layout}"
            );
        } else {
            assert_eq!(layout.check_unique(), Ok(()), "{layout}");
        }
    }
}

#[test]
fn overlap_matches_brute_force() {
    let mut rng = rng();
    for _ in 0..20_000 {
        let (a, b) = (any_layout(&mut rng), any_layout(&mut rng));
        let shift = signed(&mut rng, 40);
        // Near zero, so that some addresses wrap around.
        let base = rng.random_range(0..200usize);
        let other_base = base.wrapping_add_signed(shift);
        let taken = bytes(&a);
        let expected = bytes(&b)
            .iter()
            .any(|at| taken.binary_search(&(at + shift)).is_ok());
        assert_eq!(
            a.overlaps(base, &b, other_base),
            expected,
            "{a} | {b} | {shift}"
        );
        assert_eq!(
            b.overlaps(other_base, &a, base),
            expected,
            "{a} | {b} | {shift}"
        );
    }
}

#[test]
fn a_collision_names_its_axis() {
    let check = |shape: [usize; 2], strides: [isize; 2]| {
        Layout::strided(&shape, &strides, 1).unwrap().check_unique()
    };
    assert_eq!(check([3, 2], [2, 3]), Ok(()));
    assert_eq!(check([2, 3], [5, 2]), Ok(()));
    assert_eq!(check([1 << 29, 2], [2, 3]), Ok(()));
    assert_eq!(
        check([2, 3], [2, 1]),
        Err(Error::NotUnique {
            axis: 0,
            extent: 2,
            byte_stride: 2
        })
    );
    assert_eq!(
        check([5, 6], [0, 1]),
        Err(Error::NotUnique {
            axis: 0,
            extent: 5,
            byte_stride: 0
        })
    );
}

#[test]
fn views_of_large_dense_arrays_are_unique_and_split_apart() {
    let mut rng = rng();
    for _ in 0..3000 {
        let shape: Vec<usize> = (0..4).map(|_| rng.random_range(1..140)).collect();
        let mut view = Layout::c(&shape, rng.random_range(1..=4)).unwrap();
        for axis in 0..4 {
            let step = [1, 2, 3, 7, -1, -5][rng.random_range(0..6)];
            view = view.slice_axis(axis, Slice::from(..).step(step)).unwrap();
        }
        let view = view.permute(&permutation(&mut rng, 4)).unwrap();
        assert_eq!(view.check_unique(), Ok(()), "{view}");
        let (first, second) = view.split_at(0, view.shape()[0] / 2).unwrap();
        assert!(!first.overlaps(0, &second, 0), "{view}");
    }
}

#[test]
#[cfg(target_pointer_width = "64")]
fn interleaved_parts_of_huge_arrays_are_disjoint() {
    for side in [1 << 28, 100_000_007] {
        let image = Layout::c(&[side, side, 3], 4).unwrap();
        let half = side / 2;
        let pairs: [(&[Index], &[Index]); 7] = [
            (s![..;2], s![1..;2]),
            (s![.., ..;2], s![.., 1..;2]),
            (s![.., ..half], s![.., half..]),
            (s![..., 0], s![..;-1, ..;3, 2]),
            (s![..;2, ..;2], s![1..;2, 1..;2]),
            (s![..;2, 1..;2], s![1..;2, ..;2]),
            (s![..;2, ..half;2], s![..;3, half..;5]),
        ];
        for (a, b) in pairs {
            let (a, b) = (image.slice(a).unwrap(), image.slice(b).unwrap());
            assert!(!a.overlaps(0, &b, 0), "{a} | {b}");
            assert!(!b.overlaps(0, &a.transpose(), 0), "{a} | {b}");
            assert!(a.overlaps(0, &image, 0), "{a}");
        }
    }
}

#[test]
fn buffers_that_only_touch_are_disjoint() {
    let layout = Layout::c(&[4], 4).unwrap();
    let overlaps = |other_base| layout.overlaps(100, &layout, other_base);
    assert_eq!([84, 85, 115, 116].map(overlaps), [false, true, true, false]);
}

#[test]
#[cfg(target_pointer_width = "64")]
fn running_out_of_budget_errs_on_the_safe_side() {
    let layout = knapsack();
    assert!(matches!(
        layout.check_unique(),
        Err(Error::UniquenessUnproved { .. })
    ));
    assert!(!layout.is_unique());
    assert!(layout.overlaps(0, &layout, 1));
}
