//! The laws of transforms that reorder, add, remove and stretch axes.

mod common;

use common::*;
use rand::RngExt;
use restride_layout::{Error, Layout};

#[track_caller]
fn assert_permuted(old: &Layout, new: &Layout, axes: &[usize]) {
    let shape: Vec<_> = axes.iter().map(|&axis| old.shape()[axis]).collect();
    assert_law(old, new, &shape, |index| {
        let mut source = index.clone();
        for (&axis, position) in axes.iter().zip(index) {
            source[axis] = position;
        }
        source
    });
}

#[test]
fn permute() {
    for_layouts(|old, rng| {
        let axes = permutation(rng, old.rank());
        assert_permuted(old, &old.permute(&axes).unwrap(), &axes);
    });
}

#[test]
fn transpose() {
    for_layouts(|old, _| {
        let axes: Vec<_> = (0..old.rank()).rev().collect();
        assert_permuted(old, &old.transpose(), &axes);
    });
}

#[test]
fn swap_axes() {
    for_axes(|old, a, rng| {
        let b = rng.random_range(0..old.rank());
        let mut axes: Vec<_> = (0..old.rank()).collect();
        axes.swap(a, b);
        assert_permuted(old, &old.swap_axes(a, b).unwrap(), &axes);
    });
}

#[test]
fn squeeze() {
    for_layouts(|old, _| {
        let shape: Vec<_> = old
            .shape()
            .iter()
            .copied()
            .filter(|&extent| extent != 1)
            .collect();
        assert_same_elements(old, &old.squeeze(), &shape);
    });
}

#[test]
fn squeeze_axis() {
    for_axes(
        |old, axis, _| match (old.shape()[axis], old.squeeze_axis(axis)) {
            (1, new) => assert_same_elements(old, &new.unwrap(), &removed(old.shape(), axis)),
            (extent, new) => assert_eq!(new, Err(Error::NotUnitAxis { axis, extent })),
        },
    );
}

#[test]
fn unsqueeze() {
    for_layouts(|old, rng| {
        let axis = rng.random_range(0..=old.rank());
        assert_same_elements(
            old,
            &old.unsqueeze(axis).unwrap(),
            &inserted(old.shape(), axis, 1),
        );
    });
}

#[test]
fn broadcast_to() {
    for_layouts(|old, rng| {
        let added = rng.random_range(0..3);
        let shape: Vec<_> = [&vec![1; added], old.shape()]
            .concat()
            .into_iter()
            .map(|extent| {
                if extent == 1 {
                    rng.random_range(0..4)
                } else {
                    extent
                }
            })
            .collect();
        assert_law(old, &old.broadcast_to(&shape).unwrap(), &shape, |index| {
            let kept = index[added..].iter().zip(old.shape());
            kept.map(|(&position, &extent)| if extent == 1 { 0 } else { position })
                .collect()
        });
    });
}

#[test]
fn broadcasting_never_shrinks_or_fills_an_empty_axis() {
    let layout = Layout::c(&[0, 3], 1).unwrap();
    assert_eq!(
        layout.broadcast_to(&[3]),
        Err(Error::BroadcastRank { rank: 2, target: 1 })
    );
    assert_eq!(
        layout.broadcast_to(&[0, 1]),
        Err(Error::BroadcastExtent {
            axis: 1,
            extent: 3,
            target: 1
        })
    );
    assert_eq!(
        layout.broadcast_to(&[1, 3]),
        Err(Error::BroadcastExtent {
            axis: 0,
            extent: 0,
            target: 1
        })
    );
}

#[test]
fn a_missing_axis_is_named() {
    let layout = Layout::c(&[2, 3], 1).unwrap();
    for result in [
        layout.permute(&[0, 2]),
        layout.swap_axes(0, 2),
        layout.swap_axes(2, 0),
        layout.squeeze_axis(2),
        layout.flip(2),
        layout.index_axis(2, 0),
        layout.repack(2, 1),
        layout.split_at(2, 0).map(|(first, _)| first),
    ] {
        assert_eq!(result, Err(Error::AxisOutOfRange { axis: 2, rank: 2 }));
    }
    assert_eq!(
        layout.unsqueeze(3),
        Err(Error::AxisOutOfRange { axis: 3, rank: 3 })
    );
}
