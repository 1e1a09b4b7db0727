//! Other frameworks' GPU memory: `cust`, `cudarc` and DLPack.

#![cfg(feature = "cuda")]

use cudarc::driver::CudaContext;
use restride::cuda::Stream;
use restride::cuda::cust::memory::{DeviceBuffer, LockedBuffer, UnifiedBuffer};
use restride::dlpack::Ready;
use restride::dlpack::dlpark::versioned::Dlpack;
use restride::{Array, Error, Memory, Place, SharedArray, View, ViewMut};
use restride_tests::Foreign;
use restride_tests::cuda::{SIDE, assert_transposed, context, is_busy, square, stall, turn};

fn counting(first: u32) -> Vec<u32> {
    (first..).take(SIDE * SIDE).collect()
}

fn squared(line: View<u32>) -> View<u32> {
    line.reshape(&[SIDE, SIDE]).unwrap()
}

fn transpose_into(dst: ViewMut<u32>, src: View<u32>, stream: &Stream) {
    let mut dst = dst.reshape(&[SIDE, SIDE]).unwrap();
    dst.copy_with(&squared(src).transpose(), stream).unwrap();
}

/// A tensor over the elements of `array`, with the given device label.
fn foreign(array: &Array<u32>, device: (u32, i32)) -> Foreign {
    Foreign::new(array.as_ptr(), &[SIDE as i64; 2], &[SIDE as i64, 1]).with(|it| it.device = device)
}

#[test]
fn borrowed_cust_buffers_are_ordered_and_may_go_at_once() {
    let (_turn, stream) = turn();
    let _context = context();
    let src = DeviceBuffer::from_slice(&counting(3)).unwrap();
    let mut dst = DeviceBuffer::from_slice(&counting(0)).unwrap();
    stall(&stream);
    transpose_into(
        ViewMut::of(&mut dst).unwrap(),
        View::of(&src).unwrap(),
        &stream,
    );
    assert!(is_busy(&stream));
    assert_eq!(dst.as_host_vec().unwrap()[1], 3 + SIDE as u32);

    let src = DeviceBuffer::from_slice(&counting(4)).unwrap();
    stall(&stream);
    transpose_into(
        ViewMut::of(&mut dst).unwrap(),
        View::of(&src).unwrap(),
        &stream,
    );
    drop(src);
    let _reused = DeviceBuffer::from_slice(&counting(1000)).unwrap();
    assert_transposed(squared(View::of(&dst).unwrap()), 4);
}

#[test]
fn borrowed_host_buffers_are_finished_with_on_return() {
    let (_turn, stream) = turn();
    let _context = context();
    let src = LockedBuffer::from_slice(&counting(5)).unwrap();
    let mut dst = UnifiedBuffer::from_slice(&counting(0)).unwrap();
    stall(&stream);
    transpose_into(
        ViewMut::of(&mut dst).unwrap(),
        View::of(&src).unwrap(),
        &stream,
    );
    assert!(!is_busy(&stream));
    assert_eq!(dst[1], 5 + SIDE as u32);
}

#[test]
fn cudarc_slices_work_on_any_of_its_streams() {
    let (_turn, other) = turn();
    let context = CudaContext::new(0).unwrap();
    let streams: [&dyn Fn() -> _; 3] = [
        &|| context.default_stream(),
        &|| context.new_stream().unwrap(),
        &|| context.per_thread_stream(),
    ];
    for (first, theirs) in (1..).zip(streams) {
        let theirs = theirs();
        let ours = Stream::from_cudarc(theirs.clone()).unwrap();
        for stream in [&ours, &other] {
            let src = theirs.clone_htod(&counting(first)).unwrap();
            let mut dst = theirs.alloc_zeros::<u32>(SIDE * SIDE).unwrap();
            stall(stream);
            transpose_into(
                ViewMut::of(&mut dst).unwrap(),
                View::of(&src.as_view()).unwrap(),
                stream,
            );
            drop(src);
            let _reused = theirs.clone_htod(&counting(1000)).unwrap();
            assert_eq!(theirs.clone_dtoh(&dst).unwrap()[1], first + SIDE as u32);
            let owned = Array::from_tensor(dst).unwrap();
            assert_transposed(squared(owned.view()), first);
        }
    }
}

#[test]
fn a_cudarc_stream_made_during_a_borrow_sees_the_copy() {
    let (_turn, stream) = turn();
    let (context, src) = (CudaContext::new(0).unwrap(), square(7, &stream));
    let mut dst = (context.default_stream().alloc_zeros::<u32>(SIDE * SIDE)).unwrap();
    let view = ViewMut::of(&mut dst).unwrap();
    let late = context.new_stream().unwrap();
    stall(&stream);
    transpose_into(view, src.view(), &stream);
    assert_eq!(late.clone_dtoh(&dst).unwrap()[1], 7 + SIDE as u32);
}

#[test]
fn an_export_is_ready_where_it_says() {
    let (_turn, first) = turn();
    let second = Stream::new(0).unwrap();
    let legacy = Stream::legacy(0).unwrap();
    // SAFETY: the per-thread default stream is always there.
    let per_thread = unsafe { Stream::from_raw(2 as _, 0) }.unwrap();
    for consumer in [None, Some(&second), Some(&legacy), Some(&per_thread)] {
        let (src, mut array, mut dst) = (square(7, &first), square(0, &first), square(0, &second));
        stall(&first);
        array.copy_from(&src).unwrap();
        let ready = consumer.map_or(Ready::Now, Ready::On);
        let tensor: Dlpack = array.into_dlpack(ready).unwrap();
        assert_eq!(is_busy(&first), consumer.is_some());
        // SAFETY: it is our own export.
        let array = unsafe { Array::from_dlpack(tensor, ready) }.unwrap();
        dst.copy_from(&array.into_typed().unwrap().transpose())
            .unwrap();
        assert_transposed(dst.view(), 7);
    }
}

#[test]
fn the_deleter_waits_for_the_copy_and_the_caller_does_not() {
    let (_turn, stream) = turn();
    let (owner, mut dst) = (square(2, &stream), square(0, &stream));
    stream.synchronize().unwrap();
    let tensor = foreign(&owner, (2, 0));
    // SAFETY: `owner` is idle and outlives the copy.
    let src = unsafe { tensor.import() }
        .unwrap()
        .into_typed::<u32>()
        .unwrap();
    stall(&stream);
    dst.copy_from(&src.transpose()).unwrap();
    drop(src);
    assert_eq!((tensor.deleted(), is_busy(&stream)), (0, true));
    assert_transposed(dst.view(), 2);
    for _ in 0..5000 {
        if tensor.deleted() == 0 {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
    }
    assert_eq!(tensor.deleted(), 1);
}

#[test]
fn wrong_labels_are_errors_and_the_context_survives() {
    let (_turn, stream) = turn();
    let (host, device) = (square(0, Place::Host), square(1, &stream));
    let pinned = square(0, Place::Pinned(&stream));
    // SAFETY: no element of these imports is used.
    let import =
        |tensor: Foreign| unsafe { tensor.import() }.map(|array: SharedArray| array.memory());
    let mislabelled = |expected, found| Err(Error::Mislabelled { expected, found });
    let gpu = Memory::Device;
    assert_eq!(
        import(foreign(&host, (2, 0))),
        mislabelled(gpu(0), Memory::Host)
    );
    assert_eq!(
        import(foreign(&device, (1, 0))),
        mislabelled(Memory::Host, gpu(0))
    );
    assert_eq!(
        import(foreign(&device, (2, 1))),
        mislabelled(gpu(1), gpu(0))
    );
    assert!(import(foreign(&device, (2, 0)).with(|it| it.strides[0] = 1 << 40)).is_err());
    assert_eq!(import(foreign(&pinned, (1, 0))), Ok(Memory::Pinned));
    assert_eq!(import(foreign(&host, (3, 0))), Ok(Memory::Host));

    let mut dst = square(0, &stream);
    // SAFETY: the copy is refused before any element is used.
    let far = unsafe {
        View::from_raw(
            device.as_ptr(),
            device.layout().clone(),
            device.dtype(),
            gpu(1),
        )
    };
    let far = far.unwrap().into_typed().unwrap();
    assert_eq!(dst.copy_from(&far), Err(Error::TwoDevices(0, 1)));
    dst.copy_from(&device.view().transpose()).unwrap();
    assert_transposed(dst.view(), 1);
}
