//! Graph captures: what goes into them, and what must leave them alone.

use std::sync::atomic::{AtomicBool, Ordering};

use restride::cuda::Stream;
use restride::{Array, Batch, BatchPlan, Error, Memory, Order, Place, Plan, View, ViewMut};
use restride_tests::call;
use restride_tests::cuda::{
    Context, ForeignStream, Graph, SIDE, assert_transposed, square, stall, turn,
};

/// Transposes `src` into `dst`, a row at a time.
fn rows<'a>(dst: &'a mut Array<u32>, src: &'a Array<u32>) -> Batch<'a> {
    let mut batch = Batch::new();
    for (at, row) in (0..).zip(dst.view_mut().into_axis_iter(0).unwrap()) {
        batch
            .push(row, &src.view().index_axis(1, at).unwrap())
            .unwrap();
    }
    batch
}

#[test]
fn a_captured_copy_is_one_node_and_replays() {
    let (_turn, stream) = turn();
    let other = Stream::new(0).unwrap();
    let (mut src, mut dst, doomed) = (square(0, &other), square(0, &stream), square(0, &stream));
    let graph = Graph::capture(&stream, || {
        let (mut to, from) = (dst.view_mut(), src.view().transpose());
        Plan::new(&to, &from).unwrap().run(&mut to, &from).unwrap();
        assert!(matches!(to.view().to_vec(), Err(Error::Capturing(_))));
        assert!(matches!(
            Array::<u8>::zeros(&[1], &stream),
            Err(Error::Capturing(_))
        ));
        drop(doomed);
    });
    assert_eq!(graph.nodes, 1);
    for first in [10, 20] {
        src.copy_from(&square(first, &other).view()).unwrap();
        other.synchronize().unwrap();
        // SAFETY: both arrays are alive and idle.
        unsafe { graph.replay(&stream) };
        assert_transposed(dst.view(), first);
    }
}

#[test]
fn batches_and_pinned_transfers_replay_without_their_host_objects() {
    let (_turn, stream) = turn();
    let (mut src, mut pageable) = (square(0, &stream), square(0, Place::Host));
    let mut dsts = [
        Place::Device(&stream),
        Place::Pinned(&stream),
        Place::Pinned(&stream),
    ]
    .map(|place| square(0, place));
    let [planned, unplanned, single] = &mut dsts;
    let plan = BatchPlan::new(&rows(planned, &src)).unwrap();
    let graph = Graph::capture(&stream, || {
        plan.run(&mut rows(planned, &src)).unwrap();
        rows(unplanned, &src).run().unwrap();
        single.copy_from(&src.view().transpose()).unwrap();
        assert!(matches!(pageable.copy_from(&src), Err(Error::Capturing(_))));
        assert!(matches!(
            rows(&mut pageable, &src).run(),
            Err(Error::Pair(0, _))
        ));
    });
    drop(plan);
    assert!(
        (3..=7).contains(&graph.nodes),
        "{} nodes for {SIDE} pairs",
        graph.nodes
    );
    for first in [10, 20] {
        stream.synchronize().unwrap();
        let _reused = [0; 4].map(|_| Array::<u64>::zeros(&[4096], &stream).unwrap());
        src.copy_from(&square(first, &stream)).unwrap();
        // SAFETY: the arrays are alive, and used on this stream alone.
        unsafe { graph.replay(&stream) };
        dsts.iter()
            .for_each(|dst| assert_transposed(dst.view(), first));
    }
}

#[test]
fn a_blocking_stream_captures_what_was_last_used_on_the_legacy_one() {
    let _turn = turn();
    let (legacy, blocking) = (Stream::legacy(0).unwrap(), ForeignStream::new(0, true));
    let (mut src, mut dsts) = (square(0, &legacy), [0; 4].map(|_| square(0, &legacy)));
    let [planned, unplanned, single, refused] = &mut dsts;
    let plan = BatchPlan::new(&rows(planned, &src)).unwrap();
    plan.run(&mut rows(planned, &src)).unwrap();
    stall(&legacy);
    src.copy_from(&square(5, &legacy)).unwrap();
    let graph = Graph::capture(&blocking, || {
        plan.run_with(&mut rows(planned, &src), &*blocking).unwrap();
        rows(unplanned, &src).run_with(&*blocking).unwrap();
        single
            .copy_with(&src.view().transpose(), &*blocking)
            .unwrap();
        // These would go to the legacy stream.
        assert!(matches!(refused.copy_from(&src), Err(Error::Capturing(_))));
        assert!(matches!(
            plan.run(&mut rows(planned, &src)),
            Err(Error::Capturing(_))
        ));
    });
    // SAFETY: the arrays are alive and idle.
    unsafe { graph.replay(&blocking) };
    dsts[..3]
        .iter()
        .for_each(|dst| assert_transposed(dst.view(), 5));
}

#[test]
fn a_fill_replays_its_value() {
    let (_turn, stream) = turn();
    let mut dst = square(0, &stream);
    let graph = Graph::capture(&stream, || dst.fill(9).unwrap());
    restride::tuning::reclaim();
    dst.fill(1).unwrap();
    // SAFETY: the array is alive, and used on this stream alone.
    unsafe { graph.replay(&stream) };
    assert_eq!(dst.view().to_vec().unwrap(), vec![9; SIDE * SIDE]);
}

#[test]
fn another_thread_works_beside_a_capture() {
    let (_turn, stream) = turn();
    let (src, mut captured) = (square(1, &stream), square(0, &stream));
    let beside = || {
        let own = Stream::new(0).unwrap();
        let (src, mut pinned) = (square(2, &own), square(0, Place::Pinned(&own)));
        // SAFETY: `pinned` outlives the view, and the wait below ends its use.
        let mut raw = unsafe {
            let base = pinned.view_mut().as_mut_ptr();
            ViewMut::from_raw(base, src.layout().clone(), src.dtype(), Memory::Pinned)
        };
        let from: View = src.view().transpose().into_dyn();
        raw.as_mut().unwrap().copy_from(&from).unwrap();
        own.synchronize().unwrap();
        assert_transposed(pinned.view(), 2);
        let mut managed = square(0, Place::Managed(&own));
        rows(&mut managed, &src).run().unwrap();
        assert_eq!(managed.view().get(&[1, 0]), Ok(3));
    };
    let graph = Graph::capture(&stream, || {
        captured.copy_from(&src.view().transpose()).unwrap();
        std::thread::scope(|scope| _ = scope.spawn(beside));
    });
    // SAFETY: the arrays are alive, and used on this stream alone.
    unsafe { graph.replay(&stream) };
    assert_transposed(captured.view(), 1);
}

#[test]
fn two_threads_capture_copies_of_one_array() {
    let (_turn, stream) = turn();
    let other = Stream::new(0).unwrap();
    let (src, mut dst) = (square(1, &stream), square(0, &other));
    let mut graph = None;
    let beside = || {
        graph = Some(Graph::capture(&other, || {
            dst.copy_from(&src.view().transpose()).unwrap()
        }))
    };
    Graph::capture(&stream, || {
        std::thread::scope(|scope| _ = scope.spawn(beside))
    });
    // SAFETY: the arrays are alive, and only the graph has work on them.
    unsafe { graph.unwrap().replay(&other) };
    assert_transposed(dst.view(), 1);
}

#[test]
fn work_from_before_a_handle_was_given_out_counts() {
    let (_turn, stream) = turn();
    let (src, mut dst) = (square(1, &stream), square(0, &stream));
    let mut read = square(0, &Stream::new(0).unwrap());
    stall(&stream);
    dst.copy_from(&src.view().transpose()).unwrap();
    Graph::capture(&stream, || dst.copy_from(&src.view()).unwrap());
    read.copy_from(&dst.view()).unwrap();
    assert_transposed(read.view(), 1);
}

#[test]
fn work_before_a_scope_counts_if_a_capture_begins_inside() {
    let (_turn, stream) = turn();
    let (src, mut dst) = (square(1, &stream), square(0, &stream));
    let (foreign, _context) = (ForeignStream::new(0, false), Context::primary(0));
    let (mut read, mut graph) = (square(0, &Stream::new(0).unwrap()), 0usize);
    stall(&stream);
    dst.copy_from(&src.view().transpose()).unwrap();
    let lent = foreign.scope(|scope| {
        let _: restride_kernels::DeviceViewMut<u32, 2> = scope.write(&mut dst)?;
        call!(cuStreamBeginCapture_v2(foreign.as_raw(), 0u32));
        Ok(())
    });
    call!(cuStreamEndCapture(foreign.as_raw(), &raw mut graph));
    call!(cuGraphDestroy(graph));
    lent.and(read.copy_from(&dst.view())).unwrap();
    assert_transposed(read.view(), 1);
}

#[test]
fn a_capture_waits_for_earlier_work_on_its_own_stream() {
    let (_turn, stream) = turn();
    let (mut src, mut dst, fresh) = (square(0, &stream), square(0, &stream), square(7, &stream));
    stall(&stream);
    src.copy_from(&fresh.view()).unwrap();
    let graph = Graph::capture(&stream, || dst.copy_from(&src.view().transpose()).unwrap());
    // SAFETY: the arrays are alive, and the capture has waited for their work.
    unsafe { graph.replay(&Stream::new(0).unwrap()) };
    assert_transposed(dst.view(), 7);
}

/// The stream as another thread has it that was passed only its handle.
fn by_handle(stream: &Stream) -> Stream {
    // SAFETY: the tests keep `stream` for longer.
    unsafe { Stream::from_raw(stream.as_raw(), 0) }.unwrap()
}

#[test]
fn an_array_is_read_while_a_thread_that_was_passed_the_handle_captures() {
    let (_turn, stream) = turn();
    let (lent, other) = (by_handle(&stream), Stream::new(0).unwrap());
    let (src, mut dst, mut read) = (square(1, &stream), square(0, &stream), square(0, &other));
    stall(&stream);
    dst.copy_from(&src.view().transpose()).unwrap();
    let meeting = std::sync::Barrier::new(2);
    let copied = std::thread::scope(|scope| {
        scope.spawn(|| Graph::capture(&lent, || _ = [meeting.wait(), meeting.wait()]));
        meeting.wait();
        let copied = read.copy_from(&dst.view());
        drop((src, dst));
        meeting.wait();
        copied
    });
    copied.unwrap();
    assert_transposed(read.view(), 1);
}

/// A real driver crashes if another thread's call on a stream meets the end of its capture.
#[test]
fn arrays_are_read_and_dropped_while_another_threads_captures_begin_and_end() {
    let (_turn, stream) = turn();
    let (own, count) = (
        Stream::new(0).unwrap(),
        restride_tests::driver::cases(20, 2000),
    );
    let new = |value| {
        Array::from_vec(vec![value; 4], &[4])
            .unwrap()
            .view()
            .to_array(Order::C, &stream)
            .unwrap()
    };
    let (src, mut dst) = (new(0), new(0));
    let mut read = Array::<u64>::zeros(&[4], &own).unwrap();
    let arrays = Vec::from_iter((0..count).map(new));
    let (lent, is_over) = (by_handle(&stream), AtomicBool::new(false));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Ordering::Relaxed) {
                let graph = Graph::capture(&lent, || dst.copy_with(&src.view(), &lent).unwrap());
                assert_eq!(graph.nodes, 1);
            }
        });
        let reader = std::panic::AssertUnwindSafe(|| {
            // Every other array is dropped unread.
            for (value, array) in (0..).zip(arrays).step_by(2) {
                read.copy_from(&array.view()).unwrap();
                assert_eq!(read.view().to_vec().unwrap(), [value; 4]);
            }
        });
        let read = std::panic::catch_unwind(reader);
        is_over.store(true, Ordering::Relaxed);
        read.unwrap();
    });
}
