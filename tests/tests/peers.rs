//! Copies between two GPUs. A machine with one runs the same route within it.

use restride::cuda::{Stream, device_count};
use restride::tuning::copy_as_peers;
use restride::{Array, Batch, BatchPlan, Error, Memory, Order, Plan, View, ViewMut};
use restride_tests::cuda::{Context, Graph, Turn, assert_transposed, is_busy, square, stall, turn};
use restride_tests::{call, driver, generate, noise, oracle};

/// A stream of each of two GPUs, where there are two.
fn two() -> Option<(Turn, Stream, Stream)> {
    let (turn, first) = turn();
    (device_count() > 1).then(|| (turn, first, Stream::new(1).unwrap()))
}

#[test]
fn random_pairs_are_exact_in_pieces_of_any_size() {
    let (_turn, first) = turn();
    let second = Stream::new(device_count().min(2) - 1).unwrap();
    for seed in 0..driver::cases(400, 2000) {
        let large = !driver::is_model() && seed % 100 == 1;
        let case = generate::awkward(seed, if large { 1 << 27 } else { 1 << 13 });
        let piece = if large {
            32 << 20
        } else {
            200 + seed.pow(2) as usize % 9000
        };
        let (src, dst) = (noise(case.src.len, 1), noise(case.dst.len, 2));
        let mut expected = dst.view().to_vec().unwrap();
        oracle::copy(&case, &mut expected, src.view().as_slice().unwrap());
        let src = src.view().to_array(Order::C, &first).unwrap();
        let mut dst = dst.view().to_array(Order::C, &second).unwrap();
        let (mut to, from) = case.views(dst.view_mut(), src.view()).unwrap();
        copy_as_peers(&mut to, &from, piece).unwrap();
        drop(src);
        assert!(dst.view().to_vec().unwrap() == expected, "{case:?}");
    }
}

#[test]
fn the_route_is_queued_and_ordered_on_both_streams() {
    let (_turn, first) = turn();
    let second = Stream::new(device_count().min(2) - 1).unwrap();
    let (newer, mut src, mut dst) = (square(7, &first), square(0, &first), square(0, &second));
    let run = |dst: &mut Array<u32>, src: &Array<u32>| {
        let from = src.view().transpose().into_dyn();
        copy_as_peers(&mut dst.view_mut().into_dyn(), &from, 1 << 19).unwrap();
    };
    run(&mut dst, &src);
    for stalled in [&first, &second] {
        stall(stalled);
        src.copy_from(&newer).unwrap();
        run(&mut dst, &src);
        assert!(is_busy(stalled));
        src.fill(0).unwrap();
        assert_transposed(dst.view(), 7);
    }
}

#[test]
fn every_entry_point_copies_between_two_gpus() {
    let Some((_turn, first, second)) = two() else {
        return eprintln!("skipped: it needs two GPUs");
    };
    let (src, far) = (square(3, &first), square(4, &second));
    let turned = src.view().transpose();
    assert_transposed(turned.to_array(Order::C, &second).unwrap().view(), 3);
    for stream in [&first, &second] {
        let mut dst = square(0, &second);
        let plan = Plan::new(&dst, &turned).unwrap();
        assert!(plan.to_string().contains("two GPUs"), "{plan}");
        plan.run_with(&mut dst, &turned, stream).unwrap();
        assert_transposed(dst.view(), 3);
    }

    let mut dsts = [&first, &second, &second].map(|stream| square(0, stream));
    let mut batch = Batch::new();
    for (dst, src) in dsts.iter_mut().zip([&src, &src, &far]) {
        batch.push(dst.view_mut(), &src.view().transpose()).unwrap();
    }
    let plan = BatchPlan::new(&batch).unwrap();
    plan.run(&mut batch).unwrap();
    plan.run_with(&mut batch, &second).unwrap();
    for (dst, first) in dsts.iter().zip([3, 3, 4]) {
        assert_transposed(dst.view(), first);
    }
    Graph::capture(&second, || {
        assert!(matches!(dsts[1].copy_from(&src), Err(Error::Capturing(_))));
    });
}

#[test]
fn a_given_stream_orders_memory_that_the_caller_keeps() {
    let Some((_turn, first, second)) = two() else {
        return eprintln!("skipped: it needs two GPUs");
    };
    for given in [&first, &second] {
        let (src, mut dst) = (square(6, &first), square(0, &second));
        [&first, &second]
            .iter()
            .for_each(|it| it.synchronize().unwrap());
        let (layout, dtype) = (src.layout(), src.dtype());
        // SAFETY: both arrays are idle, and outlive the wait below.
        let (to, from) = unsafe {
            (
                ViewMut::from_raw(
                    dst.view_mut().as_mut_ptr(),
                    layout.clone(),
                    dtype,
                    Memory::Device(1),
                ),
                View::from_raw(src.as_ptr(), layout.clone(), dtype, Memory::Device(0)),
            )
        };
        to.unwrap()
            .copy_with(&from.unwrap().transpose(), given)
            .unwrap();
        given.synchronize().unwrap();
        drop(src);
        assert_transposed(dst.view(), 6);
    }
}

#[test]
fn scratch_is_no_larger_than_a_piece() {
    let (_turn, first) = turn();
    let second = Stream::new(device_count().min(2) - 1).unwrap();
    let (src, mut dst) = (square(1, &first), square(0, &second));
    let free = || {
        let (_context, mut free, mut total) = (Context::primary(second.device()), 0usize, 0usize);
        call!(cuMemGetInfo_v2(&raw mut free, &raw mut total));
        free
    };
    let before = free();
    let from = src.view().transpose().into_dyn();
    copy_as_peers(&mut dst.view_mut().into_dyn(), &from, 1 << 16).unwrap();
    assert!(before.saturating_sub(free()) <= 1 << 16);
    assert_transposed(dst.view(), 1);
}
