//! Queries against a list of every addressed byte.

mod common;

use common::*;
use rand::RngExt;
use restride_layout::{Error, Layout};

fn counts_up(layout: &Layout) -> bool {
    let item_size = layout.item_size() as isize;
    offsets(layout)
        .windows(2)
        .all(|pair| pair[1] - pair[0] == item_size)
}

#[test]
fn offsets_match_at_every_index() {
    for_layouts(|layout, _| {
        assert_eq!(layout.byte_offsets().collect::<Vec<_>>(), offsets(layout));
        assert_eq!(layout.byte_offsets().len(), offsets(layout).len());
        for index in indices(layout.shape()) {
            assert_eq!(layout.byte_offset_of(&index), Ok(offset_at(layout, &index)));
        }
    });
}

#[test]
fn bad_indices_are_named() {
    let layout = Layout::c(&[2, 3], 4).unwrap();
    assert_eq!(
        layout.byte_offset_of(&[1]),
        Err(Error::RankMismatch {
            expected: 2,
            found: 1
        })
    );
    assert_eq!(
        layout.byte_offset_of(&[1, 3]),
        Err(Error::PositionOutOfRange {
            axis: 1,
            position: 3,
            extent: 3
        })
    );
}

#[test]
fn the_span_is_tight() {
    for_layouts(|layout, _| {
        let bytes = bytes(layout);
        let span = bytes.last().map_or(0..0, |last| bytes[0]..last + 1);
        assert_eq!(
            (layout.span(), layout.byte_len()),
            (span.clone(), bytes.len())
        );
        if span.start < 0 {
            assert_eq!(
                layout.check_fits(usize::MAX),
                Err(Error::BelowBase { lowest: span.start })
            );
            return;
        }
        let required = span.end as usize;
        assert_eq!(layout.required_bytes(), Ok(required));
        assert_eq!(layout.check_fits(required), Ok(()));
        if let Some(available) = required.checked_sub(1) {
            assert_eq!(
                layout.check_fits(available),
                Err(Error::BufferTooSmall {
                    required,
                    available
                })
            );
        }
    });
}

#[test]
fn contiguous_means_counting_up() {
    for_layouts(|layout, _| {
        let in_some_order = indices(&vec![layout.rank(); layout.rank()])
            .iter()
            .filter_map(|axes| layout.permute(axes).ok())
            .any(|permuted| counts_up(&permuted));
        assert_eq!(layout.is_c_contiguous(), counts_up(layout), "{layout}");
        assert_eq!(
            layout.is_f_contiguous(),
            counts_up(&layout.transpose()),
            "{layout}"
        );
        assert_eq!(layout.is_contiguous(), in_some_order, "{layout}");
        assert_eq!(
            layout.is_dense(),
            in_some_order && layout.byte_offset() == 0,
            "{layout}"
        );
    });
}

#[test]
fn stride_order_sorts_only_the_strides_that_matter() {
    for_layouts(|layout, _| {
        let order = layout.stride_order();
        for (place, &axis) in order.iter().enumerate() {
            assert!(axis == place || (layout.shape()[axis] > 1 && !layout.is_empty()));
        }
        let sorted = layout.permute(&order).unwrap().squeeze();
        let strides = sorted.byte_strides();
        assert!(
            layout.is_empty() || strides.is_sorted_by(|a, b| a.abs() >= b.abs()),
            "{layout}"
        );
    });
}

#[test]
fn alignment_is_that_of_the_worst_element() {
    for_layouts(|layout, rng| {
        let base = 4 * rng.random_range(0..64usize);
        let zeros = offsets(layout)
            .into_iter()
            .map(|at| (base as isize + at).trailing_zeros());
        let expected = 1 << zeros.fold(usize::BITS - 1, u32::min);
        assert_eq!(layout.alignment(base), expected, "{layout} at {base}");
    });
}

#[test]
fn the_widest_word_tiles_the_addressed_bytes() {
    for_layouts(|layout, rng| {
        let base = 8 * rng.random_range(0..4usize);
        let mut bytes = bytes(layout);
        bytes.dedup();
        let tiles = |word: usize| {
            bytes.chunks(word).all(|chunk| {
                (base as isize + chunk[0]) % word as isize == 0
                    && chunk.get(word - 1) == Some(&(chunk[0] + word as isize - 1))
            })
        };
        let word = layout.widest_word(base, 16);
        assert!(
            word.is_power_of_two() && word <= 16 && tiles(word),
            "{layout} at {base}"
        );
        if layout.is_contiguous() {
            assert!(word == 16 || !tiles(2 * word), "{layout} at {base}");
        }
    });
}

#[test]
fn the_widest_word_stops_at_gaps_flips_and_the_limit() {
    let word = |strides: [isize; 2], max| {
        Layout::strided(&[4, 8], &strides, 2)
            .unwrap()
            .widest_word(0, max)
    };
    assert_eq!(word([8, 1], usize::MAX), 64);
    assert_eq!(word([8, 1], 24), 16);
    assert_eq!(word([8, 1], 0), 1);
    assert_eq!(word([1, 8], 64), 8);
    assert_eq!(word([10, 1], 64), 4);
    assert_eq!(word([-8, 1], 64), 16);
    assert_eq!(word([0, 1], 64), 16);
    assert_eq!(word([8, -1], 64), 2);
}
