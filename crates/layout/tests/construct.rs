//! Constructors, and conversions between elements and bytes.

mod common;

use common::*;
use restride_layout::{Error, Layout, Order};

#[test]
fn dense_layouts_count_up_in_their_order() {
    for_layouts(|layout, rng| {
        let (shape, item_size) = (layout.shape(), layout.item_size());
        let counting: Vec<_> = (0..layout.byte_len() as isize).step_by(item_size).collect();
        let order = permutation(rng, shape.len());
        let dense = Layout::dense(shape, item_size, Order::Axes(&order)).unwrap();
        assert_eq!(offsets(&dense.permute(&order).unwrap()), counting);
        assert_eq!(offsets(&Layout::c(shape, item_size).unwrap()), counting);
        assert_eq!(
            offsets(&Layout::f(shape, item_size).unwrap().transpose()),
            counting
        );
    });
}

#[test]
fn dense_like_keeps_the_stride_order() {
    for_layouts(|layout, _| {
        let dense = layout.dense_like();
        assert_eq!(dense.shape(), layout.shape());
        assert_eq!(dense.stride_order(), layout.stride_order());
        assert!(dense.byte_strides().iter().all(|&stride| stride > 0));
        assert!(bytes(&dense).into_iter().eq(0..layout.byte_len() as isize));
    });
}

#[test]
fn rank_zero_has_one_element() {
    let scalar = Layout::strided(&[], &[], 6).unwrap();
    assert_eq!((scalar.rank(), scalar.len(), scalar.span()), (0, 1, 0..6));
}

#[test]
fn junk_unit_strides_are_kept_and_ignored() {
    for junk in [1024, 7, -3] {
        let layout = Layout::strided(&[1024, 1], &[1, junk], 2).unwrap();
        assert_eq!(layout.strides().unwrap()[..], [1, junk]);
        assert!(layout.is_dense() && layout.is_c_contiguous() && layout.is_f_contiguous());
        assert_eq!(layout.widest_word(0, 16), 16);
    }
    let odd = Layout::byte_strided(&[1, 2], &[7, 4], 4).unwrap();
    assert_eq!(odd.strides().unwrap()[..], [1, 1]);
}

#[test]
fn offsets_are_set_not_added() {
    let layout = Layout::c(&[4], 2)
        .unwrap()
        .with_offset(5)
        .unwrap()
        .with_offset(-3)
        .unwrap();
    assert_eq!(
        (layout.offset(), layout.byte_offset(), layout.span()),
        (Ok(-3), -6, -6..2)
    );
}

#[test]
fn partial_elements_are_named() {
    let layout = Layout::byte_strided(&[2, 3], &[28, 8], 8)
        .unwrap()
        .with_byte_offset(4)
        .unwrap();
    assert_eq!(
        layout.strides(),
        Err(Error::IndivisibleStride {
            axis: 0,
            byte_stride: 28,
            item_size: 8
        })
    );
    assert_eq!(
        layout.offset(),
        Err(Error::IndivisibleOffset {
            byte_offset: 4,
            item_size: 8
        })
    );
}

#[test]
fn malformed_arguments_are_named() {
    let ordered = |axes| Layout::dense(&[2, 3], 1, Order::Axes(axes));
    let one_short = Err(Error::RankMismatch {
        expected: 2,
        found: 1,
    });
    assert_eq!(
        Layout::c(&[2], 0),
        Err(Error::InvalidItemSize { item_size: 0 })
    );
    assert_eq!(Layout::strided(&[2, 3], &[1], 1), one_short);
    assert_eq!(Layout::byte_strided(&[2, 3], &[1], 1), one_short);
    assert_eq!(ordered(&[0]), one_short);
    assert_eq!(ordered(&[1, 1]), Err(Error::RepeatedAxis { axis: 1 }));
    assert_eq!(
        ordered(&[0, 2]),
        Err(Error::AxisOutOfRange { axis: 2, rank: 2 })
    );
}

#[test]
fn layouts_print_as_shape_and_strides() {
    assert_eq!(Layout::c(&[], 4).unwrap().to_string(), "():(), 4B items");
    assert_eq!(
        format!("{:?}", Layout::f(&[2, 3], 4).unwrap()),
        "Layout((2,3):(4B,8B), 4B items)"
    );
}

#[test]
fn errors_are_four_words_at_most() {
    assert!(size_of::<Error>() <= 4 * size_of::<usize>());
}
