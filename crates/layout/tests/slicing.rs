//! The laws of slicing and indexing, and the `s!` macro.

mod common;

use common::*;
use rand::RngExt;
use restride_layout::{Error, Index, Layout, Slice, SliceRange, s};

fn random_slice(rng: &mut Rng) -> Slice {
    let mut bound = || rng.random_bool(0.6).then(|| signed(rng, 6));
    let (start, stop) = (bound(), bound());
    let step = [1, 1, 2, 3, -1, -2, isize::MAX, isize::MIN][rng.random_range(0..8)];
    Slice { start, stop, step }
}

/// Walks the whole axis in the step's direction, and keeps what lies between the bounds.
fn positions(slice: Slice, extent: usize) -> Vec<usize> {
    let sign = slice.step.signum();
    let resolve = |bound: isize| {
        if bound < 0 {
            bound + extent as isize
        } else {
            bound
        }
    };
    let mut all: Vec<_> = (0..extent).collect();
    all.sort_by_key(|&at| sign * at as isize);
    all.retain(|&at| {
        slice
            .start
            .is_none_or(|start| sign * at as isize >= sign * resolve(start))
    });
    all.retain(|&at| {
        slice
            .stop
            .is_none_or(|stop| sign * (at as isize) < sign * resolve(stop))
    });
    all.into_iter().step_by(slice.step.unsigned_abs()).collect()
}

#[track_caller]
fn assert_picks(old: &Layout, new: &Layout, axis: usize, picked: impl IntoIterator<Item = usize>) {
    let picked: Vec<_> = picked.into_iter().collect();
    let shape = replaced(old.shape(), axis, picked.len());
    assert_law(old, new, &shape, |index| {
        replaced(&index, axis, picked[index[axis]])
    });
}

#[test]
fn slice_axis() {
    for_axes(|old, axis, rng| {
        let slice = random_slice(rng);
        let extent = old.shape()[axis];
        let new = old.slice_axis(axis, slice.clamp_to(extent)).unwrap();
        assert_picks(old, &new, axis, positions(slice, extent));
        // The bounds of an axis are its positions, and one more in the step's direction.
        let fits = |bound: isize| {
            let position = bound + if bound < 0 { extent as isize } else { 0 };
            (0..=extent as isize).contains(&(position + isize::from(slice.step < 0)))
        };
        let expected = match slice
            .start
            .into_iter()
            .chain(slice.stop)
            .find(|&it| !fits(it))
        {
            Some(bound) => Err(Error::SliceOutOfRange {
                axis,
                bound,
                extent,
            }),
            None => Ok(new),
        };
        assert_eq!(old.slice_axis(axis, slice), expected);
    });
}

#[test]
fn flip() {
    for_axes(|old, axis, _| {
        assert_picks(
            old,
            &old.flip(axis).unwrap(),
            axis,
            (0..old.shape()[axis]).rev(),
        );
    });
}

#[test]
fn split_at() {
    for_axes(|old, axis, rng| {
        let extent = old.shape()[axis];
        let index = rng.random_range(0..=extent);
        let (first, second) = old.split_at(axis, index).unwrap();
        assert_picks(old, &first, axis, 0..index);
        assert_picks(old, &second, axis, index..extent);
        let position = extent + 1;
        assert_eq!(
            old.split_at(axis, position),
            Err(Error::PositionOutOfRange {
                axis,
                position,
                extent
            })
        );
    });
}

#[test]
fn index_axis() {
    for_axes(|old, axis, rng| {
        let (extent, index) = (old.shape()[axis], signed(rng, 5));
        let new = old.index_axis(axis, index);
        if (-(extent as isize)..extent as isize).contains(&index) {
            let position = index.rem_euclid(extent as isize) as usize;
            let shape = removed(old.shape(), axis);
            assert_law(old, &new.unwrap(), &shape, |index| {
                inserted(&index, axis, position)
            });
        } else {
            assert_eq!(
                new,
                Err(Error::IndexOutOfRange {
                    axis,
                    index,
                    extent
                })
            );
        }
    });
}

#[test]
fn slice_acts_one_axis_at_a_time() {
    for_layouts(|old, rng| {
        let (mut entries, mut expected) = (vec![], old.clone());
        let mut axis = 0;
        while axis < expected.rank() {
            let extent = expected.shape()[axis];
            match rng.random_range(0..5) {
                0 if extent > 0 => {
                    let index = rng.random_range(0..2 * extent) as isize - extent as isize;
                    entries.push(Index::At(index));
                    expected = expected.index_axis(axis, index).unwrap();
                }
                1 => {
                    entries.push(Index::NewAxis);
                    expected = expected.unsqueeze(axis).unwrap();
                    axis += 1;
                }
                2 if !entries.contains(&Index::Ellipsis) => {
                    if rng.random() {
                        break;
                    }
                    entries.push(Index::Ellipsis);
                    axis = rng.random_range(axis..=expected.rank());
                }
                _ => {
                    let slice = random_slice(rng);
                    entries.push(slice.clamped());
                    expected = expected.slice_axis(axis, slice.clamp_to(extent)).unwrap();
                    axis += 1;
                }
            }
        }
        let new = old.slice(&entries).unwrap();
        assert_eq!(new.shape(), expected.shape(), "{old} {entries:?}");
        assert_eq!(offsets(&new), offsets(&expected), "{old} {entries:?}");
    });
}

#[test]
fn bad_lists_are_named() {
    let layout = Layout::c(&[2, 3], 1).unwrap();
    assert_eq!(
        layout.slice(s![0, .., 0]),
        Err(Error::TooManyIndices { found: 3, rank: 2 })
    );
    assert_eq!(
        layout.slice(s![..., 0, ...]),
        Err(Error::RepeatedEllipsis { position: 2 })
    );
    assert_eq!(
        layout.slice(s![..., ..;0]),
        Err(Error::ZeroStep { axis: 1 })
    );
}

#[test]
fn the_macro_picks_what_numpy_picks() {
    let six = Layout::c(&[6], 1).unwrap();
    let picked = |entries: &[Index]| offsets(&six.slice(entries).unwrap());
    assert_eq!(picked(s![]), [0, 1, 2, 3, 4, 5]);
    assert_eq!(picked(s![1..-1]), [1, 2, 3, 4]);
    assert_eq!(picked(s![5..1;-1]), [5, 4, 3, 2]);
    assert_eq!(picked(s![1..5;-1]), []);
    assert_eq!(picked(s![(-100..100).with_step(4).clamped()]), [0, 4]);
    assert_eq!(picked(s![(100..-100).with_step(-4).clamped()]), [5, 1]);
    assert_eq!(picked(s![Slice::from(4..usize::MAX).clamped()]), [4, 5]);
    assert_eq!(picked(s![-2isize]), [4]);
}

#[test]
fn inclusive_ends_are_included_in_both_directions() {
    let six = Layout::c(&[6], 1).unwrap();
    let picked = |entries: &[Index]| offsets(&six.slice(entries).unwrap());
    assert_eq!(picked(s![1..=3]), [1, 2, 3]);
    assert_eq!(picked(s![4..=-1]), [4, 5]);
    assert_eq!(picked(s![Slice::from(4..=usize::MAX).clamped()]), [4, 5]);
    assert_eq!(picked(s![3..=1;-1]), [3, 2, 1]);
    assert_eq!(picked(s![2..=0;-1]), [2, 1, 0]);
    assert_eq!(picked(s![..=-2;-1]), [5, 4]);
}

#[test]
fn the_macro_takes_every_kind_of_entry() {
    let (row, whole) = (3usize, Slice::from(..));
    let entries: &[Index; 6] = s![row + 1, whole, whole;2, NewAxis, ..., Index::At(-1),];
    let expected = [
        Index::At(4),
        whole.into(),
        whole.step(2).into(),
        Index::NewAxis,
        Index::Ellipsis,
        Index::At(-1),
    ];
    assert_eq!(entries, &expected);
}
