//! Random layouts, and a naive oracle that shares no code with the crate.

#![allow(dead_code, reason = "each test file uses a different part")]

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use restride_layout::Layout;

pub(crate) type Rng = Xoshiro256PlusPlus;

pub(crate) fn rng() -> Rng {
    Rng::seed_from_u64(1)
}

pub(crate) fn signed(rng: &mut Rng, limit: i32) -> isize {
    rng.random_range(-limit..=limit) as isize
}

pub(crate) fn permutation(rng: &mut Rng, rank: usize) -> Vec<usize> {
    let mut axes: Vec<_> = (0..rank).collect();
    axes.shuffle(rng);
    axes
}

/// A small layout: dense, nested with gaps and flips, or arbitrary.
pub(crate) fn small_layout(rng: &mut Rng) -> Layout {
    let rank = rng.random_range(0..=4);
    let shortest = usize::from(rng.random_bool(0.8));
    let shape: Vec<usize> = (0..rank).map(|_| rng.random_range(shortest..=4)).collect();
    let item_size = [1, 1, 2, 3, 4, 8][rng.random_range(0..6)];
    let order = if rng.random() {
        (0..rank).collect()
    } else {
        permutation(rng, rank)
    };
    let irregularity = [0.0, 0.2, 1.0][rng.random_range(0..3)];

    let mut strides = vec![0; rank];
    let mut run = item_size as isize;
    for &axis in order.iter().rev() {
        strides[axis] = if rng.random_bool(irregularity) {
            [-run, 2 * run, signed(rng, 8), signed(rng, 40)][rng.random_range(0..4)]
        } else {
            run
        };
        run = strides[axis] * shape[axis] as isize;
        if shape[axis] == 1 || shape.contains(&0) {
            strides[axis] = [strides[axis], 7, isize::MIN, isize::MAX][rng.random_range(0..4)];
        }
    }
    let offset = if rng.random() { 0 } else { signed(rng, 64) };
    let layout = Layout::byte_strided(&shape, &strides, item_size).unwrap();
    layout.with_byte_offset(offset).unwrap()
}

/// Runs `check` on a few thousand small layouts.
pub(crate) fn for_layouts(mut check: impl FnMut(&Layout, &mut Rng)) {
    let mut rng = rng();
    for _ in 0..3000 {
        check(&small_layout(&mut rng), &mut rng);
    }
}

/// Runs `check` on every axis of those layouts.
pub(crate) fn for_axes(mut check: impl FnMut(&Layout, usize, &mut Rng)) {
    for_layouts(|layout, rng| (0..layout.rank()).for_each(|axis| check(layout, axis, rng)));
}

/// Every index of `shape`, in C order.
pub(crate) fn indices(shape: &[usize]) -> Vec<Vec<usize>> {
    shape.iter().fold(vec![vec![]], |prefixes, &extent| {
        prefixes
            .iter()
            .flat_map(|prefix| (0..extent).map(move |last| [prefix, &[last][..]].concat()))
            .collect()
    })
}

pub(crate) fn offset_at(layout: &Layout, index: &[usize]) -> isize {
    assert_eq!(index.len(), layout.rank());
    let mut offset = layout.byte_offset() as i128;
    for (axis, &position) in index.iter().enumerate() {
        assert!(position < layout.shape()[axis], "{index:?} in {layout}");
        offset += position as i128 * layout.byte_strides()[axis] as i128;
    }
    offset.try_into().unwrap()
}

/// The offset of every element, in C order.
pub(crate) fn offsets(layout: &Layout) -> Vec<isize> {
    indices(layout.shape())
        .iter()
        .map(|index| offset_at(layout, index))
        .collect()
}

/// Every addressed byte, sorted, with repeats.
pub(crate) fn bytes(layout: &Layout) -> Vec<isize> {
    let item_size = layout.item_size() as isize;
    let mut bytes: Vec<_> = offsets(layout)
        .into_iter()
        .flat_map(|at| at..at + item_size)
        .collect();
    bytes.sort_unstable();
    bytes
}

/// Checks that `new` has `shape`, and that `new[j] = old[source(j)]` at every index.
#[track_caller]
pub(crate) fn assert_law(
    old: &Layout,
    new: &Layout,
    shape: &[usize],
    source: impl Fn(Vec<usize>) -> Vec<usize>,
) {
    assert_eq!(new.shape(), shape, "{old} -> {new}");
    assert_eq!(new.item_size(), old.item_size());
    for index in indices(shape) {
        let found = offset_at(new, &index);
        assert_eq!(found, offset_at(old, &source(index)), "{old} -> {new}");
    }
    if new.is_empty() {
        assert_eq!(new.byte_offset(), old.byte_offset(), "{old} -> {new}");
    }
}

/// Checks that `new` has `shape`, and the elements of `old` in the same C order.
#[track_caller]
pub(crate) fn assert_same_elements(old: &Layout, new: &Layout, shape: &[usize]) {
    assert_eq!(new.shape(), shape, "{old} -> {new}");
    assert_eq!(new.item_size(), old.item_size());
    assert_eq!(new.byte_offset(), old.byte_offset());
    assert_eq!(offsets(new), offsets(old), "{old} -> {new}");
}

/// `values` with the one at `axis` replaced.
pub(crate) fn replaced(values: &[usize], axis: usize, value: usize) -> Vec<usize> {
    [&values[..axis], &[value], &values[axis + 1..]].concat()
}

/// `values` with one more at `axis`.
pub(crate) fn inserted(values: &[usize], axis: usize, value: usize) -> Vec<usize> {
    [&values[..axis], &[value], &values[axis..]].concat()
}

/// `values` without the one at `axis`.
pub(crate) fn removed(values: &[usize], axis: usize) -> Vec<usize> {
    [&values[..axis], &values[axis + 1..]].concat()
}
