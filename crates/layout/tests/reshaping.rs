//! The laws of reshaping, merging and repacking. Each must succeed whenever strides exist.

mod common;

use common::*;
use rand::RngExt;
use restride_layout::{Error, Layout, Result};

/// Whether any strides give `shape` the elements of `old`. Its unit indices leave one candidate.
fn has_strides(old: &Layout, shape: &[usize]) -> bool {
    let offsets = offsets(old);
    let stride = |axis: usize| offsets[shape[axis + 1..].iter().product::<usize>()] - offsets[0];
    indices(shape).iter().zip(&offsets).all(|(index, offset)| {
        let moved = index
            .iter()
            .enumerate()
            .filter(|&(_, &position)| position > 0);
        let distance: isize = moved
            .map(|(axis, &position)| position as isize * stride(axis))
            .sum();
        offset - offsets[0] == distance
    })
}

#[track_caller]
fn assert_reshaped(old: &Layout, new: Result<Layout>, shape: &[usize]) {
    if has_strides(old, shape) {
        assert_same_elements(old, &new.unwrap(), shape);
    } else {
        assert!(
            matches!(new, Err(Error::NeedsCopy { .. })),
            "{old} -> {new:?}"
        );
    }
}

fn random_shape(rng: &mut Rng, mut len: usize) -> Vec<usize> {
    let mut shape = vec![];
    for _ in 0..rng.random_range(0..8) {
        let extent = rng.random_range(1..=6);
        if len.is_multiple_of(extent) {
            shape.push(extent);
            len /= extent;
        }
    }
    inserted(&shape, rng.random_range(0..=shape.len()), len)
}

#[test]
fn reshape() {
    for_layouts(|old, rng| {
        for _ in 0..4 {
            let shape = random_shape(rng, old.len());
            assert_reshaped(old, old.reshape(&shape), &shape);
        }
    });
}

#[test]
fn reshape_infer() {
    for_layouts(|old, rng| {
        let shape = random_shape(rng, old.len());
        let mut extents: Vec<_> = shape.iter().map(|&extent| extent as isize).collect();
        assert_eq!(old.reshape_infer(&extents), old.reshape(&shape));

        let axis = rng.random_range(0..shape.len());
        extents[axis] = -1;
        let ambiguous = Err(Error::CannotInfer {
            axis,
            len: 0,
            known: 0,
        });
        let expected = if extents.contains(&0) {
            ambiguous
        } else {
            old.reshape(&shape)
        };
        assert_eq!(old.reshape_infer(&extents), expected);
    });
}

#[test]
fn flatten() {
    for_layouts(|old, _| assert_reshaped(old, old.flatten(), &[old.len()]));
}

#[test]
fn flatten_axes() {
    for_axes(|old, start, _| {
        for end in start..=old.rank() {
            let merged = old.shape()[start..end].iter().product();
            let shape = [&old.shape()[..start], &[merged], &old.shape()[end..]].concat();
            assert_reshaped(old, old.flatten_axes(start..end), &shape);
        }
    });
}

#[test]
fn merge_axes_merges_any_subset_of_the_mask() {
    for_layouts(|old, rng| {
        let mask: u64 = rng.random();
        let mut shape = vec![];
        for (axis, &extent) in old.shape().iter().enumerate() {
            if (mask & old.mergeable_axes()) >> axis & 1 == 1 {
                *shape.last_mut().unwrap() *= extent;
            } else {
                shape.push(extent);
            }
        }
        assert_same_elements(old, &old.merge_axes(mask).unwrap(), &shape);
        assert_eq!(old.mergeable_axes() >> old.rank(), 0);
    });
}

#[test]
fn merging_everything_leaves_nothing_to_merge() {
    for_layouts(|old, _| {
        let merged = old.merge_axes(u64::MAX).unwrap();
        for axis in 1..merged.rank() {
            assert!(
                merged.flatten_axes(axis - 1..axis + 1).is_err(),
                "{old} -> {merged}"
            );
        }
    });
}

#[test]
fn repack() {
    for_axes(|old, axis, rng| {
        let (extent, byte_stride) = (old.shape()[axis], old.byte_strides()[axis]);
        let (item_size, new_size) = (old.item_size(), rng.random_range(1..=8));
        let row = extent * item_size;
        let new = old.repack(axis, new_size);
        if extent > 1 && !old.is_empty() && byte_stride != item_size as isize {
            assert_eq!(
                new,
                Err(Error::RepackStride {
                    axis,
                    byte_stride,
                    item_size
                })
            );
        } else if row % new_size != 0 {
            assert_eq!(
                new,
                Err(Error::RepackSize {
                    axis,
                    bytes: row,
                    item_size: new_size
                })
            );
        } else {
            let new = new.unwrap();
            assert_eq!(new.shape(), replaced(old.shape(), axis, row / new_size));
            assert_eq!((new.item_size(), bytes(&new)), (new_size, bytes(old)));
            for index in indices(new.shape()) {
                let start = offset_at(old, &replaced(&index, axis, 0));
                assert_eq!(
                    offset_at(&new, &index),
                    start + (index[axis] * new_size) as isize
                );
            }
        }
    });
}

#[test]
fn refusals_are_named() {
    let layout = Layout::strided(&[2, 1, 3], &[4, 9, 1], 1).unwrap();
    let needs_copy = Err(Error::NeedsCopy {
        axis: 0,
        byte_stride: 4,
        inner: 2,
    });
    assert_eq!(layout.flatten(), needs_copy);
    assert_eq!(layout.reshape(&[3, 2]), needs_copy);
    assert_eq!(
        layout.reshape(&[7]),
        Err(Error::LenMismatch { len: 6, target: 7 })
    );
    assert_eq!(
        layout.reshape_infer(&[4, -1]),
        Err(Error::CannotInfer {
            axis: 1,
            len: 6,
            known: 4
        })
    );
    assert_eq!(
        layout.reshape_infer(&[-1, -1]),
        Err(Error::NegativeExtent {
            axis: 1,
            extent: -1
        })
    );
    assert_eq!(
        layout.flatten_axes(1..4),
        Err(Error::InvalidAxisRange {
            start: 1,
            end: 4,
            rank: 3
        })
    );
}
