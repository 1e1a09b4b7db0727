//! Streams and contexts.

use std::time::Duration;

use restride::cuda::Stream;
use restride::{Array, Error, Place};
use restride_tests::cuda::{
    Context, ForeignStream, assert_transposed, hold_raw, is_busy, square, stall, turn,
};
use restride_tests::{ask, call};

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
    let current = || ask!(cuCtxGetCurrent());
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
            let own = ask!(cuCtxCreate_v2(0u32, 0i32));
            work();
            // SAFETY: the stream lives as long as the context.
            let foreign = unsafe { Stream::from_raw(ask!(cuStreamCreate(0u32)) as _, 0) };
            assert_eq!(foreign, Err(Error::ForeignContext(0)));
            call!(cuCtxDestroy_v2(own));
        });
    });
}

#[test]
fn a_raw_stream_carries_the_copy_and_may_then_go() {
    let (_turn, home) = turn();
    let (src, mut dst, lent) = (
        square(2, &home),
        square(0, &home),
        ForeignStream::new(0, true),
    );
    stall(&lent);
    dst.copy_with(&src.view().transpose(), &*lent).unwrap();
    drop(lent);
    assert_transposed(dst.view(), 2);
}

#[test]
fn green_contexts_carry_the_copy_and_may_then_go() {
    let (_turn, home) = turn();
    let mut share = [0u64; 128];
    call!(cuDeviceGetDevResource(0i32, share.as_mut_ptr(), 1u32));
    let share = ask!(cuDevResourceGenerateDesc(share.as_mut_ptr(), 1u32));
    let green = ask!(cuGreenCtxCreate(share, 0i32, 1u32));
    let named = ask!(cuGreenCtxStreamCreate(green, 1u32, 0i32));
    let context = Context::push(ask!(cuCtxFromGreenCtx(green)));
    let dsts = [named, 0].map(|handle| {
        let (src, mut dst) = (square(0, &home), square(0, &home));
        home.synchronize().unwrap();
        // The framework's own work, which the copy must come after.
        std::mem::forget(hold_raw(handle, Duration::from_millis(150)));
        call!(cuMemsetD8Async(src.as_ptr(), 1u8, src.byte_len(), handle));
        // SAFETY: the stream outlives its last use.
        let stream = unsafe { Stream::from_raw(handle as _, 0) }.unwrap();
        assert_eq!(stream == Stream::legacy(0).unwrap(), handle == 0);
        dst.copy_with(&src.view().transpose(), &stream).unwrap();
        assert_eq!(
            Array::<u8>::zeros(&[1], &stream).unwrap().view().to_vec(),
            Ok(vec![0])
        );
        dst
    });
    drop(context);
    call!(cuStreamDestroy_v2(named));
    call!(cuGreenCtxDestroy(green));
    for dst in dsts {
        assert!(
            dst.view()
                .to_vec()
                .unwrap()
                .iter()
                .all(|&value| value == 0x0101_0101)
        );
    }
}

#[test]
fn a_gpu_that_is_not_there_is_an_error_that_names_the_cure() {
    let _turn = turn();
    let error = Stream::new(restride::cuda::device_count()).unwrap_err();
    assert!(error.to_string().contains("nvidia-smi"), "{error}");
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
