//! Concatenating, stacking, padding and rolling, against index loops.

use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use restride::{Array, DType, Error, Join, Order, Padding, Place, View, s};
use restride_tests::generate::Rng;
use restride_tests::{cuda, driver, noise};

/// An array of noise, which is mostly in C order, and now and then permuted, flipped or cropped.
fn random(rng: &mut Rng, shape: &[usize], size: usize, place: Place) -> Array {
    let (mut order, is_odd) = (Vec::from_iter(0..shape.len()), rng.random_bool(0.3));
    if is_odd && rng.random() {
        order.shuffle(rng);
    }
    let leads = Vec::from_iter(
        shape
            .iter()
            .map(|_| usize::from(is_odd && rng.random_bool(0.3))),
    );
    let whole = Vec::from_iter(shape.iter().zip(&leads).map(|(extent, lead)| extent + lead));
    let layout = restride::Layout::c(&whole, size).unwrap();
    let bytes = noise(layout.byte_len(), rng.random::<u32>().into());
    let mut array = bytes
        .view()
        .as_strided(layout, DType::bytes(size))
        .unwrap()
        .to_array(Order::Axes(&order), place)
        .unwrap();
    for (axis, &lead) in leads.iter().enumerate() {
        array = array.slice_axis(axis, (lead..).into()).unwrap();
        array = if is_odd && rng.random_bool(0.15) {
            array.flip(axis).unwrap()
        } else {
            array
        };
    }
    array
}

fn bytes(view: View) -> Vec<u8> {
    let dense = view.to_array(Order::C, Place::Host).unwrap();
    let layout = restride::Layout::c(&[dense.byte_len()], 1).unwrap();
    dense
        .view()
        .as_strided(layout, DType::U8)
        .unwrap()
        .into_typed()
        .unwrap()
        .to_vec()
        .unwrap()
}

/// One random join. Returns the nodes of its graph, if it `captures` on a stream.
fn check(seed: u64, places: &[Place], captures: Option<&restride::cuda::Stream>) -> usize {
    let rng = &mut Rng::seed_from_u64(seed);
    let (size, rank) = (
        *[1, 1, 2, 2, 4, 4, 8, 16, 3, 12].choose(rng).unwrap(),
        rng.random_range(1..=4),
    );
    let most = [300, 40, 12, 7][rank - 1];
    let shape = Vec::from_iter(
        (0..rank).map(|_| rng.random_range(usize::from(!seed.is_multiple_of(31))..most)),
    );
    let (axis, kind) = (
        rng.random_range(0..rank).max(rng.random_range(0..rank)),
        seed % 4,
    );
    let count = if kind < 2 {
        *[1, 2, 2, 3, 3, 4, 9, 70].choose(rng).unwrap()
    } else {
        1
    };
    let shapes = Vec::from_iter((0..count).map(|_| {
        let mut own = shape.clone();
        own[axis] = if kind == 0 {
            rng.random_range(0..6)
        } else {
            own[axis]
        };
        own
    }));
    let place = |rng: &mut Rng| *places.choose(rng).unwrap();
    let srcs = Vec::from_iter(shapes.iter().map(|shape| {
        let place = place(rng);
        random(rng, shape, size, place)
    }));
    let moves =
        Vec::from_iter((0..rank).map(|at| rng.random_bool(if at + 2 < rank { 0.15 } else { 0.8 })));
    let most = if rng.random_bool(0.2) { 25 } else { 4 };
    let widths = Vec::from_iter(
        moves
            .iter()
            .map(|&moves| [0; 2].map(|_| rng.random_range(0..most) * usize::from(moves))),
    );
    let shifts = Vec::from_iter(
        (0..rank)
            .filter(|&at| moves[at])
            .map(|at| (at, rng.random_range(-50..50i64) as isize)),
    );
    let value = if rng.random() {
        vec![9; size]
    } else {
        (1..=size as u8).collect()
    };
    let modes = [
        Padding::Constant(value.clone()),
        Padding::Edge,
        Padding::Reflect,
        Padding::Wrap,
    ];
    let (mode, views) = (
        modes[if shape.contains(&0) {
            0
        } else {
            rng.random_range(0..4)
        }]
        .clone(),
        srcs.iter().map(Array::view),
    );
    let axis = axis + usize::from(kind == 1 && rng.random());
    let join = match kind {
        0 => Join::concatenate(views, axis),
        1 => Join::stack(views, axis),
        2 => Join::pad_bytes(srcs[0].view(), &widths, mode.clone()),
        _ => Join::roll(srcs[0].view(), &shifts),
    }
    .unwrap();

    // The source, and the index in it, of an index of the result.
    let origin = |mut index: Vec<isize>| {
        let mut source = if kind == 1 {
            index.remove(axis) as usize
        } else {
            0
        };
        while kind == 0 && index[axis] >= shapes[source][axis] as isize {
            (index[axis], source) = (index[axis] - shapes[source][axis] as isize, source + 1);
        }
        for &(at, shift) in shifts.iter().filter(|_| kind == 3) {
            index[at] = (index[at] - shift).rem_euclid(shape[at] as isize);
        }
        for at in (0..rank).filter(|_| kind == 2) {
            let (inner, last) = (index[at] - widths[at][0] as isize, shape[at] as isize - 1);
            index[at] = match mode {
                Padding::Constant(_) => Some(inner).filter(|inner| (0..=last).contains(inner))?,
                Padding::Edge => inner.clamp(0, last),
                Padding::Wrap => inner.rem_euclid(last + 1),
                Padding::Reflect => last - (inner.rem_euclid((2 * last).max(1)) - last).abs(),
            };
        }
        Some((
            source,
            index
                .iter()
                .zip(&shapes[source])
                .fold(0, |flat, (&at, extent)| flat * extent + at as usize),
        ))
    };
    let (values, mut expected) = (
        Vec::from_iter(srcs.iter().map(|src| bytes(src.view()))),
        Vec::<u8>::new(),
    );
    for flat in 0..join.shape().iter().product() {
        let below = |at: usize| join.shape()[at + 1..].iter().product::<usize>();
        let index =
            (0..join.shape().len()).map(|at| (flat / below(at) % join.shape()[at]) as isize);
        expected.extend(origin(index.collect()).map_or(&value[..], |(source, at)| {
            &values[source][at * size..][..size]
        }));
    }

    // A margin on the last axis shows stray writes.
    let (mut wider, place) = (join.shape().to_vec(), place(rng));
    let (last, margin) = (wider.len() - 1, usize::from(rng.random_bool(0.2)));
    wider[last] += margin;
    let mut dst = random(rng, &wider, size, place);
    let beside = |dst: &Array| {
        bytes(
            dst.view()
                .slice_axis(last, (wider[last] - margin..).into())
                .unwrap(),
        )
    };
    let (before, mut nodes) = (beside(&dst), 0);
    let mut inner = dst
        .view_mut()
        .slice_axis(last, (..wider[last] - margin).into())
        .unwrap();
    match captures {
        Some(stream) => {
            let graph = cuda::Graph::capture(stream, || inner.join_from(&join).unwrap());
            // SAFETY: the arrays are alive, and used on this stream alone.
            unsafe { graph.replay(stream) };
            nodes = graph.nodes;
        }
        None => inner.join_from(&join).unwrap(),
    }
    assert!(
        bytes(inner.view()) == expected,
        "seed {seed}: {join:?} into {inner:?}"
    );
    assert_eq!(beside(&dst), before, "seed {seed}");
    nodes
}

#[test]
fn joins_are_exact_on_the_cpu() {
    (0..driver::cases(1000, 1000))
        .into_par_iter()
        .for_each(|seed| _ = check(seed, &[Place::Host], None));
}

#[test]
fn joins_are_exact_with_operands_anywhere() {
    let (_turn, stream) = cuda::turn();
    let places = [
        Place::Device(&stream),
        Place::Device(&stream),
        Place::Pinned(&stream),
        Place::Managed(&stream),
        Place::Host,
    ];
    (0..driver::cases(150, 400)).for_each(|seed| _ = check(seed, &places, None));
}

#[test]
fn joins_are_exact_in_graphs_and_often_one_launch() {
    let (_turn, stream) = cuda::turn();
    let count = driver::cases(500, 1000) as usize;
    let nodes = (0..count).map(|seed| check(seed as u64, &[Place::Device(&stream)], Some(&stream)));
    assert!(4 * nodes.filter(|&nodes| nodes == 1).count() > count);
}

#[test]
fn a_wide_reflection_goes_back_and_forth() {
    let row = Array::from_vec(vec![1, 2, 3], &[3]).unwrap();
    let padded = Join::pad(row.view(), &[[1, 7]], Padding::Reflect)
        .unwrap()
        .to_array(Place::Host)
        .unwrap();
    assert_eq!(
        padded.view().as_slice().unwrap(),
        [2, 1, 2, 3, 2, 1, 2, 3, 2, 1, 2]
    );
}

#[test]
fn a_large_stack_on_the_last_axis_is_exact() {
    let planes = [1, 2, 3].map(|seed| noise(2001 * 1000, seed).reshape(&[2001, 1000]).unwrap());
    let pixels = Join::stack(planes.iter().map(Array::view), 2)
        .unwrap()
        .to_array(Place::Host)
        .unwrap();
    for (at, plane) in (0..).zip(&planes) {
        assert!(
            pixels.view().index_axis(2, at).unwrap().to_vec().unwrap()
                == plane.view().as_slice().unwrap()
        );
    }
}

#[test]
fn bad_joins_are_errors() {
    let (a, mut dst) = (
        Array::from_vec(vec![1; 6], &[2, 3]).unwrap(),
        Array::zeros(&[4, 3], Place::Host).unwrap(),
    );
    let empty = a.view().slice(s![..0]).unwrap();
    for join in [
        Join::concatenate([], 0),
        Join::concatenate([a.view(), a.view().transpose()], 0),
        Join::concatenate([a.view()], 2),
        Join::stack([a.view(), empty.clone()], 0),
        Join::pad(a.view(), &[[1, 1]], Padding::Edge),
        Join::pad(a.view(), &[[usize::MAX, 1]; 2], Padding::Edge),
        Join::pad(empty, &[[1, 1]; 2], Padding::Wrap),
        Join::roll(a.view(), &[(2, 1)]),
    ] {
        assert!(
            matches!(join, Err(Error::Operand { .. } | Error::Layout(_))),
            "{join:?}"
        );
    }
    assert!(matches!(
        dst.join_from(&Join::roll(a.view(), &[]).unwrap()),
        Err(Error::Operand { .. })
    ));
    assert_eq!(dst.view().as_slice().unwrap(), [0; 12]);
}

#[test]
fn copies_within_one_array_read_first() {
    let (_turn, stream) = cuda::turn();
    for place in [Place::Host, Place::Device(&stream)] {
        let mut square = cuda::square(0, place);
        square
            .copy_within(|all| Ok(all), |all| Ok(all.transpose()))
            .unwrap();
        cuda::assert_transposed(square.view(), 0);
    }
}

#[test]
fn empty_sources_and_results_are_no_trouble() {
    let (_turn, stream) = cuda::turn();
    let empty = Array::<u8>::zeros(&[0, 2], &stream).unwrap();
    let padded = Join::pad(empty.view(), &[[1, 0]; 2], Padding::Constant(7))
        .unwrap()
        .to_array(&stream)
        .unwrap();
    assert_eq!(padded.into_vec().unwrap(), [7; 3]);
    let many = Array::<u8>::zeros(&[&[0][..], &[2; 60]].concat(), Place::Host).unwrap();
    let rolled = Join::roll(many.view(), &Vec::from_iter((1..=60).map(|axis| (axis, 1)))).unwrap();
    assert!(rolled.to_array(Place::Host).unwrap().is_empty());
}

#[test]
fn many_short_rows_join_on_the_cpu() {
    (0..120).into_par_iter().for_each(|seed| {
        let rng = &mut Rng::seed_from_u64(seed);
        let (size, rows) = (
            *[1, 2, 3, 4].choose(rng).unwrap(),
            [rng.random_range(1..700), rng.random_range(30..300)],
        );
        let widths = Vec::from_iter((0..rng.random_range(2..6)).map(|_| rng.random_range(0..4)));
        let mut array = |width| random(rng, &[rows[0], rows[1], width], size, Place::Host);
        let srcs = Vec::from_iter(widths.iter().map(|&width| array(width)));
        let (mut dst, mut end) = (array(widths.iter().sum()), 0);
        dst.join_from(&Join::concatenate(srcs.iter().map(Array::view), 2).unwrap())
            .unwrap();
        for (src, width) in srcs.iter().zip(widths) {
            end += width;
            let part = dst.view().slice(s![.., .., end - width..end]).unwrap();
            assert!(bytes(part) == bytes(src.view()), "seed {seed}");
        }
    });
}
