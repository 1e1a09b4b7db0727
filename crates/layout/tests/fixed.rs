//! `FixedLayout` against the same oracle as `Layout`.

mod common;

use common::*;
use restride_layout::{Error, FixedLayout, Layout};

fn check<const N: usize>(layout: &Layout) {
    let fixed = FixedLayout::<N>::try_from(layout);
    if layout.rank() != N {
        assert_eq!(
            fixed,
            Err(Error::RankMismatch {
                expected: N,
                found: layout.rank()
            })
        );
        return;
    }
    let fixed = fixed.unwrap();
    assert_eq!(Layout::try_from(fixed).as_ref(), Ok(layout));
    assert_eq!(
        (fixed.len(), fixed.is_empty()),
        (layout.len(), layout.is_empty())
    );
    for (flat, index) in indices(layout.shape()).into_iter().enumerate() {
        let offset = offset_at(layout, &index);
        let index: [usize; N] = index.try_into().unwrap();
        assert_eq!(fixed.index_of(flat), index);
        assert_eq!(fixed.byte_offset_of(index), Some(offset));
        assert_eq!(fixed.byte_offset_unchecked(index), offset);
    }
    for axis in 0..N {
        let mut outside = [0; N];
        outside[axis] = layout.shape()[axis];
        assert_eq!(fixed.byte_offset_of(outside), None);
        assert!(!fixed.contains(fixed.index_of(layout.len() + axis)));
    }
}

#[test]
fn every_index_matches() {
    for_layouts(|layout, _| {
        for check in [check::<0>, check::<1>, check::<2>, check::<3>, check::<4>] {
            check(layout);
        }
    });
}

#[test]
fn the_representation_is_shape_strides_offset_and_item_size() {
    let layout = Layout::strided(&[3, 4], &[4, -1], 8)
        .unwrap()
        .with_offset(3)
        .unwrap();
    let fixed = FixedLayout::<2>::try_from(&layout).unwrap();
    assert_eq!(bytemuck::cast::<_, [i64; 6]>(fixed), [3, 4, 32, -8, 24, 8]);
}

#[test]
fn forged_bits_wrap_and_do_not_become_a_layout() {
    let forged: FixedLayout<2> = bytemuck::cast([-1i64; 6]);
    assert_eq!(forged.len(), 1);
    assert_eq!(forged.byte_offset_unchecked([usize::MAX; 2]), 1);
    assert!(Layout::try_from(forged).is_err());

    let too_deep: FixedLayout<65> = bytemuck::Zeroable::zeroed();
    assert_eq!(
        Layout::try_from(too_deep),
        Err(Error::RankTooHigh { rank: 65 })
    );
}
