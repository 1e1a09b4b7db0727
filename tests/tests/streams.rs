//! Streams, contexts, graphs and lifetimes on a GPU.

#![cfg(feature = "cuda")]

use restride::cuda::Stream;
use restride::cuda::cust::{self, sys};
use restride::{Array, Error, Place, Plan};
use restride_tests::cuda::{Graph, assert_transposed, context, is_busy, ok, square, stall, turn};

#[test]
fn a_copy_returns_while_its_stream_is_busy() {
    let (_turn, stream) = turn();
    let (src, mut dst) = (square(5, &stream), square(0, &stream));
    stall(&stream);
    dst.copy_from(&src.view().transpose()).unwrap();
    assert!(is_busy(&stream));
    assert_transposed(dst.view(), 5);
}

#[test]
fn the_current_context_is_left_as_it_was() {
    let (_turn, stream) = turn();
    let current = || {
        let mut context = std::ptr::null_mut();
        // SAFETY: only reads.
        ok(unsafe { sys::cuCtxGetCurrent(&raw mut context) });
        context as usize
    };
    let work = || {
        let before = current();
        let mut dst = square(0, &stream);
        dst.copy_from(&square(3, &stream).view().transpose())
            .unwrap();
        assert_transposed(dst.view(), 3);
        drop(dst);
        assert_eq!(current(), before);
    };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            assert_eq!(current(), 0);
            work();
            let mut own = std::ptr::null_mut();
            // SAFETY: makes a context of this thread's own, with a stream, and destroys it.
            unsafe {
                ok(sys::cuCtxCreate_v2(&raw mut own, 0, 0));
                work();
                let mut foreign = std::ptr::null_mut();
                ok(sys::cuStreamCreate(&raw mut foreign, 0));
                assert_eq!(
                    Stream::from_raw(foreign.cast(), 0).unwrap_err(),
                    Error::ForeignContext(0)
                );
                ok(sys::cuCtxDestroy_v2(own));
            }
        });
    });
}

#[test]
fn cust_and_raw_streams_carry_the_copy() {
    let (_turn, home) = turn();
    let _context = context();
    let new = || cust::stream::Stream::new(cust::stream::StreamFlags::DEFAULT, None).unwrap();
    let (src, mut dst) = (square(1, &home), square(0, &home));
    let owned = Stream::from_cust(new(), 0).unwrap();
    stall(&owned);
    dst.view_mut()
        .copy_with(&src.view().transpose(), &owned)
        .unwrap();
    assert_transposed(dst.view(), 1);

    let (src, lent) = (square(2, &home), new());
    // SAFETY: `lent` outlives its last use.
    let borrowed = unsafe { Stream::from_raw(lent.as_inner().cast(), 0) }.unwrap();
    stall(&borrowed);
    dst.view_mut()
        .copy_with(&src.view().transpose(), &borrowed)
        .unwrap();
    drop((borrowed, lent));
    assert_transposed(dst.view(), 2);
}

#[test]
fn work_on_other_streams_is_ordered() {
    let (_turn, first) = turn();
    let second = Stream::new(0).unwrap();
    let (src, mut middle, mut dst) = (square(9, &first), square(0, &first), square(0, &second));
    stall(&first);
    middle.copy_from(&src.view()).unwrap();
    dst.copy_from(&middle.view().transpose()).unwrap();
    assert_transposed(dst.view(), 9);

    // A write must also wait for an earlier read.
    stall(&second);
    dst.copy_from(&middle.view().transpose()).unwrap();
    middle.fill(0).unwrap();
    assert_transposed(dst.view(), 9);
}

#[test]
fn a_source_that_is_dropped_early_outlives_the_copy() {
    let (_turn, home) = turn();
    let busy = Stream::new(0).unwrap();
    for place in [
        Place::Device(&home),
        Place::Pinned(&home),
        Place::Managed(&home),
    ] {
        let (src, mut dst) = (square(4, place), square(0, &busy));
        stall(&busy);
        dst.copy_from(&src.view().transpose()).unwrap();
        drop(src);
        let _reused = square(1000, place);
        assert_transposed(dst.view(), 4);
    }
}

#[test]
fn host_access_waits_for_queued_work() {
    let (_turn, stream) = turn();
    for place in [Place::Pinned(&stream), Place::Managed(&stream)] {
        let (mut device, mut host) = (square(6, &stream), square(0, place));
        stall(&stream);
        host.copy_from(&device.view().transpose()).unwrap();
        assert_eq!(host.view().get(&[1, 0]), Ok(7));
        stall(&stream);
        device.copy_from(&host.view()).unwrap();
        host.view_mut().set(&[0, 0], 99).unwrap();
        assert_transposed(device.view(), 6);
        assert!(matches!(
            device.view().get(&[0, 0]),
            Err(Error::NotOnHost(_))
        ));
    }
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
fn running_out_of_device_memory_is_an_error() {
    let (_turn, stream) = turn();
    assert!(matches!(
        Array::<u8>::zeros(&[1 << 42], &stream),
        Err(Error::OutOfMemory { .. })
    ));
    assert_eq!(square(8, &stream).view().to_vec().unwrap()[1], 9);
}
