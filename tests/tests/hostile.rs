//! Extreme shapes, strides and offsets: errors, never panics or wrap-arounds.
//!
//! `RESTRIDE_CASES` sets how many each test runs.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use restride::tuning::{Method, Recipe, Traversal, Trial};
use restride::{Batch, DType, Index, Layout, Memory, Plan, Slice, View, ViewMut};
use restride_tests::generate::{self, Rng};
use restride_tests::{Case, Foreign};

fn rngs(usual: u64) -> impl Iterator<Item = Rng> {
    let count = std::env::var("RESTRIDE_CASES").map_or(usual, |count| count.parse().unwrap());
    (0..count).map(Rng::seed_from_u64)
}

/// Mostly small, and otherwise near a power of two or a limit.
fn number(rng: &mut Rng) -> i64 {
    match rng.random_range(0..10) {
        0 => (1i64 << rng.random_range(0..64)).wrapping_add(rng.random_range(-2..=2)),
        1 => *[i64::MIN, i64::MAX, -1, 0, -(1 << 62), -(1 << 31)]
            .choose(rng)
            .unwrap(),
        2 => -rng.random_range(0..9),
        _ => rng.random_range(1..6),
    }
}

fn numbers(rng: &mut Rng, count: usize) -> Vec<i64> {
    (0..count).map(|_| number(rng)).collect()
}

fn rank(rng: &mut Rng) -> usize {
    if rng.random_bool(0.05) {
        rng.random_range(60..68)
    } else {
        rng.random_range(0..6)
    }
}

/// The span, worked out in integers that cannot wrap.
fn true_span(layout: &Layout) -> std::ops::Range<i128> {
    let axes = layout.shape().iter().zip(layout.byte_strides());
    let first = layout.byte_offset() as i128;
    axes.fold(
        first..first + layout.item_size() as i128,
        |span, (&extent, &stride)| {
            let reach = (extent as i128 - 1) * stride as i128;
            span.start + reach.min(0)..span.end + reach.max(0)
        },
    )
}

fn transform(layout: &Layout, rng: &mut Rng) -> Result<Layout, restride::LayoutError> {
    let axis = rng.random_range(0..=layout.rank());
    let [a, b, c] = [0; 3].map(|_| number(rng) as isize);
    let count = rank(rng);
    let list = numbers(rng, count).into_iter();
    match rng.random_range(0..10) {
        0 => layout.slice_axis(axis, Slice::from(a..b).step(c)),
        1 => layout.slice(&[
            Index::At(a),
            Index::Ellipsis,
            Index::NewAxis,
            Slice::from(..).step(b).into(),
        ]),
        2 => layout.flip(axis),
        3 => layout.reshape_infer(&Vec::from_iter(list.map(|n| n as isize))),
        4 => layout.broadcast_to(&Vec::from_iter(
            list.map(|n| n as usize)
                .chain(layout.shape().iter().copied()),
        )),
        5 => layout.repack(axis, a as usize),
        6 => layout.flatten_axes(a as usize..axis),
        7 => layout.swap_axes(axis, a as usize),
        8 => layout.split_at(axis, a as usize).map(|parts| parts.1),
        _ => layout.unsqueeze(axis),
    }
}

#[test]
fn transforms_stay_inside_their_layout() {
    let mut checked = 0;
    for mut rng in rngs(100_000) {
        let rng = &mut rng;
        let rank = rank(rng);
        let shape = Vec::from_iter(numbers(rng, rank).into_iter().map(|n| n as usize));
        let strides = Vec::from_iter(numbers(rng, rank).into_iter().map(|n| n as isize));
        let built = Layout::strided(&shape, &strides, number(rng) as usize);
        let Ok(mut layout) = built.and_then(|layout| layout.with_offset(number(rng) as isize))
        else {
            continue;
        };
        for _ in 0..6 {
            let Some(next) = transform(&layout, rng).ok().filter(|next| !next.is_empty()) else {
                continue;
            };
            let (outer, inner) = (true_span(&layout), true_span(&next));
            assert_eq!(
                inner,
                next.span().start as i128..next.span().end as i128,
                "{next}"
            );
            assert!(
                outer.start <= inner.start && inner.end <= outer.end,
                "{layout} to {next}"
            );
            assert!(
                next.overlaps(1 << 63, &layout, 1 << 63),
                "{layout} to {next}"
            );
            (layout, checked) = (next, checked + 1);
        }
    }
    assert!(checked > 100);
}

#[test]
fn an_import_is_refused_or_is_what_it_says() {
    let mut accepted = 0;
    for mut rng in rngs(100_000) {
        let rng = &mut rng;
        let rank = rank(rng);
        let tensor = Foreign::new(
            std::ptr::null::<u8>(),
            &numbers(rng, rank),
            &numbers(rng, rank),
        )
        .with(|it| {
            it.data = *[0, 4096, 1 << 40, usize::MAX - 64].choose(rng).unwrap();
            it.byte_offset = number(rng) as u64;
            it.dtype = (
                rng.random_range(0..20),
                *[0, 4, 6, 8, 32, 255].choose(rng).unwrap(),
                number(rng) as u16,
            );
        });
        // SAFETY: no element is used.
        if let Some(array) = unsafe { tensor.import() }
            .ok()
            .filter(|array| !array.is_empty())
        {
            let span = true_span(array.layout());
            let [start, end] = [span.start, span.end].map(|at| at + tensor.data as i128);
            assert!(0 < start && end <= usize::MAX as i128, "{tensor:?}");
            for ((&extent, &given), &found) in tensor
                .shape
                .iter()
                .zip(&tensor.strides)
                .zip(array.byte_strides())
            {
                let bytes = i128::from(given) * array.dtype().size() as i128;
                assert!(
                    extent == 1 || [bytes, bytes - (1 << 64)].contains(&(found as i128)),
                    "{tensor:?}"
                );
            }
            accepted += 1;
        }
        assert_eq!(tensor.deleted(), 1);
    }
    assert!(accepted > 100);
}

/// Views far apart, of memory that does not exist.
fn phantom(case: &Case, memory: Memory) -> restride::Result<(ViewMut<'static>, View<'static>)> {
    let (dtype, base) = (DType::bytes(case.itemsize), 1usize << 62);
    // SAFETY: they are only planned with.
    unsafe {
        Ok((
            ViewMut::from_raw(base as _, case.layout(&case.dst)?, dtype, memory)?,
            View::from_raw((3 * base) as _, case.layout(&case.src)?, dtype, memory)?,
        ))
    }
}

#[test]
fn vast_copies_are_planned_or_refused() {
    for (seed, mut rng) in (0..).zip(rngs(3000)) {
        let rng = &mut rng;
        let bytes = 1 << rng.random_range(24..38);
        let mut case = generate::realistic(seed, bytes);
        let (dst, src) = phantom(&case, Memory::Device(0)).unwrap();
        // All that fits a GPU of today has a plan.
        assert!(Trial::new(&dst, &src, None).is_ok(), "{case:?}");

        let axis = rng.random_range(0..case.shape.len());
        case.src.strides[axis] = number(rng) as isize;
        let slowest = (0..case.shape.len())
            .max_by_key(|&axis| case.dst.strides[axis].abs())
            .unwrap();
        case.dst.strides[slowest] <<= rng.random_range(0..24);
        case.shape[slowest] <<= rng.random_range(0..20) * u32::from(rng.random::<bool>());
        if let Ok((dst, src)) = phantom(&case, Memory::Host) {
            _ = Trial::new(&dst, &src, None);
            assert!(Plan::new(&dst, &src).unwrap().to_string().contains("CPU"));
            let mut batch = Batch::new();
            batch.push(dst, &src).unwrap();
            restride::BatchPlan::new(&batch).unwrap();
        }
    }
}

#[test]
fn a_tile_refuses_rows_whose_offsets_pass_32_bits() {
    let recipe = Recipe {
        folds: true,
        prefetches: true,
        src_run: 32,
        bytes: 1024,
        store: 1,
        seam: 1,
        sector_edges: false,
        repeats: 1,
        traversal: Traversal::Destination,
        threads: 64,
    };
    for (stride, fits) in [(1 << 30, true), (1 << 31, false)] {
        let case = Case::new(1, &[2, 3], &[1, 2], &[4 * stride, stride]);
        let (dst, src) = phantom(&case, Memory::Device(0)).unwrap();
        assert_eq!(
            Trial::new(&dst, &src, Some(Method::Tile(recipe)))
                .unwrap()
                .is_some(),
            fits
        );
    }
}
