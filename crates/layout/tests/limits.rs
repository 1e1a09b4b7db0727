//! Numbers at the edge of `isize`, and ranks at the limit. Nothing may panic or wrap.

mod common;

use std::ops::Range;

use common::*;
use rand::RngExt;
use rand::seq::IndexedRandom;
use restride_layout::{Error, Index, Layout, MAX_RANK, Slice, s};

const MAX: isize = isize::MAX;
const MIN: isize = isize::MIN;
const ROOT: isize = 1 << (isize::BITS / 2 - 1);

fn extreme(rng: &mut Rng) -> isize {
    let edges = [
        MAX,
        MAX - 1,
        MAX / 2,
        MAX / 2 + 1,
        MAX / 3,
        MIN,
        MIN + 1,
        MIN / 2,
        ROOT,
        -ROOT,
    ];
    if rng.random_bool(0.3) {
        *edges.choose(rng).unwrap()
    } else {
        rng.random_range(-1..=4i32) as isize
    }
}

fn extreme_shape(rng: &mut Rng) -> Vec<usize> {
    (0..rng.random_range(0..4))
        .map(|_| extreme(rng) as usize)
        .collect()
}

/// The length and span in wider arithmetic, if the invariants hold.
fn measure(
    shape: &[usize],
    strides: &[isize],
    item_size: usize,
    offset: isize,
) -> Option<(usize, Range<isize>)> {
    let fit = |value: i128| isize::try_from(value).ok();
    fit(item_size as i128).filter(|&size| size > 0)?;
    fit(shape.iter().copied().max().unwrap_or(0) as i128)?;
    if shape.contains(&0) {
        return Some((0, 0..0));
    }
    let (mut len, mut start, mut end) = (1, offset as i128, offset as i128 + item_size as i128);
    for (&extent, &stride) in shape.iter().zip(strides) {
        len = fit(len * extent as i128)? as i128;
        let reach = (extent as i128 - 1) * stride as i128;
        start += reach.min(0);
        end += reach.max(0);
    }
    fit(len * item_size as i128)?;
    fit(end - start)?;
    Some((len as usize, fit(start)?..fit(end)?))
}

/// Checks the gate on random extremes, and returns the layouts that pass it.
fn extreme_layouts() -> Vec<Layout> {
    let mut rng = rng();
    let mut layouts = vec![];
    for _ in 0..60_000 {
        let shape = extreme_shape(&mut rng);
        let strides: Vec<_> = shape.iter().map(|_| extreme(&mut rng)).collect();
        let (item_size, offset) = (extreme(&mut rng) as usize, extreme(&mut rng));
        let layout = Layout::byte_strided(&shape, &strides, item_size)
            .and_then(|layout| layout.with_byte_offset(offset))
            .ok();
        assert_eq!(
            layout.as_ref().map(|layout| (layout.len(), layout.span())),
            measure(&shape, &strides, item_size, offset),
            "{shape:?}:{strides:?} @{offset}, {item_size}"
        );
        layouts.extend(layout);
    }
    layouts
}

#[test]
fn transforms_of_extreme_layouts_stay_inside_them() {
    let rng = &mut rng();
    for old in extreme_layouts() {
        let axis = if rng.random_bool(0.9) {
            rng.random_range(0..3)
        } else {
            usize::MAX
        };
        let mut bound = || rng.random_bool(0.5).then(|| extreme(rng));
        let slice = Slice {
            start: bound(),
            stop: bound(),
            step: extreme(rng),
        };
        let stretched = [&extreme_shape(rng), old.shape()].concat();
        let results = [
            Ok(old.transpose()),
            Ok(old.squeeze()),
            old.unsqueeze(axis),
            old.flip(axis),
            old.slice_axis(axis, slice),
            old.index_axis(axis, extreme(rng)),
            old.slice(s![slice, ..., extreme(rng)]),
            old.split_at(axis, extreme(rng) as usize)
                .map(|(_, second)| second),
            old.broadcast_to(&stretched),
            old.reshape(&extreme_shape(rng)),
            old.reshape_infer(&[extreme(rng), -1]),
            old.flatten_axes(axis..extreme(rng) as usize),
            old.merge_axes(rng.random()),
            old.repack(axis, extreme(rng) as usize),
        ];
        for new in results.into_iter().flatten().filter(|new| !new.is_empty()) {
            let (outer, inner) = (old.span(), new.span());
            assert!(
                outer.start <= inner.start && inner.end <= outer.end,
                "{old} -> {new}"
            );
            assert!(new.overlaps(0, &old, 0), "{old} -> {new}");
        }
    }
}

#[test]
fn queries_of_extreme_layouts_agree_with_each_other() {
    for layout in extreme_layouts() {
        let dense = layout.dense_like();
        assert!(dense.is_dense() && dense.is_unique(), "{layout}");
        assert_eq!(dense.required_bytes(), Ok(layout.byte_len()));
        assert!(!layout.is_contiguous() || layout.is_unique(), "{layout}");
        assert_eq!(
            layout.is_c_contiguous(),
            layout.transpose().is_f_contiguous()
        );
        assert!(
            layout.widest_word(usize::MAX, usize::MAX)
                <= layout.alignment(usize::MAX).max(layout.byte_len())
        );
        assert!(
            layout
                .byte_offsets()
                .take(20)
                .all(|at| layout.span().contains(&at)),
            "{layout}"
        );
        if let Ok(strides) = layout.strides() {
            let rebuilt = Layout::strided(layout.shape(), &strides, layout.item_size()).unwrap();
            assert_eq!(rebuilt.span().len(), layout.span().len(), "{layout}");
        }
    }
}

#[test]
fn overflow_is_refused_when_the_layout_is_built() {
    let stride = MAX / 2 + 1;
    let bytes = || Layout::c(&[4], 2).unwrap();
    assert_eq!(
        Layout::strided(&[5], &[stride], 1),
        Err(Error::SpanOverflow {
            axis: 0,
            extent: 5,
            byte_stride: stride
        })
    );
    assert_eq!(
        Layout::strided(&[2], &[stride], 4),
        Err(Error::StrideOverflow {
            axis: 0,
            stride,
            item_size: 4
        })
    );
    assert_eq!(
        Layout::f(&[stride as usize, 4], 1),
        Err(Error::SizeOverflow { axis: 1, extent: 4 })
    );
    assert_eq!(
        bytes().with_offset(MAX),
        Err(Error::OffsetOverflow {
            offset: MAX,
            item_size: 2
        })
    );
    assert_eq!(
        bytes().with_byte_offset(MAX - 7),
        Err(Error::ByteOffsetOverflow {
            byte_offset: MAX - 7,
            span_len: 8
        })
    );
}

#[test]
fn strides_that_are_never_stepped_along_cannot_overflow() {
    assert_eq!(
        Layout::strided(&[2, 1, 1, 0], &[MAX, MIN, 3, MAX], 8)
            .unwrap()
            .span(),
        0..0
    );
    assert_eq!(
        Layout::strided(&[1, 2], &[MIN, 1], 8).unwrap().span(),
        0..16
    );
    assert_eq!(
        Layout::f(&[MAX as usize, MAX as usize, 0], 8)
            .unwrap()
            .len(),
        0
    );
}

#[test]
fn rank_64_works() {
    let mut shape = [1; MAX_RANK];
    (shape[0], shape[63]) = (2, 3);
    let layout = Layout::c(&shape, 1).unwrap();
    let reversed: Vec<_> = (0..MAX_RANK).rev().collect();
    assert_eq!(
        offsets(&layout.permute(&reversed).unwrap()),
        [0, 3, 1, 4, 2, 5]
    );
    assert_eq!(layout.mergeable_axes(), !1);
    assert_eq!(layout.merge_axes(u64::MAX), Layout::c(&[6], 1));
    assert_eq!(layout.merge_axes(0).as_ref(), Ok(&layout));
    assert_eq!(layout.widest_word(0, 16), 2);
    assert_eq!(layout.slice(s![NewAxis, ..., 0]).unwrap().rank(), MAX_RANK);
}

#[test]
fn rank_65_is_an_error() {
    let full = Layout::c(&[1; MAX_RANK], 1).unwrap();
    for result in [
        Layout::c(&[1; 65], 1),
        Layout::strided(&[1; 65], &[1; 65], 1),
        Layout::byte_strided(&[1; 65], &[1; 65], 1),
        full.unsqueeze(0),
        full.flatten_axes(3..3),
        full.slice(&[Index::NewAxis]),
        full.broadcast_to(&[1; 65]),
        full.reshape(&[1; 65]),
        full.reshape_infer(&[1; 65]),
    ] {
        assert_eq!(result, Err(Error::RankTooHigh { rank: 65 }));
    }
}
