//! The memory and streams of `cust` and `cudarc`.
//!
//! Those crates load the driver themselves, so this needs `RESTRIDE_DRIVER=system`.
//! CI builds the model as that driver.

use cudarc::driver::CudaContext;
use restride::cuda::Stream;
use restride::cuda::cust::memory::{DeviceBuffer, LockedBuffer, UnifiedBuffer};
use restride::cuda::cust::stream::{Stream as CustStream, StreamFlags};
use restride::{Array, View, ViewMut};
use restride_tests::cuda::{
    Context, ForeignStream, SIDE, Turn, assert_transposed, hold, is_busy, square, stall,
};
use restride_tests::driver;

fn turn() -> (Turn, Stream) {
    let turn = restride_tests::cuda::turn();
    assert!(!driver::is_model(), "set RESTRIDE_DRIVER=system");
    turn
}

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

#[test]
fn borrowed_cust_buffers_are_ordered_and_may_go_at_once() {
    let (_turn, stream) = turn();
    let _context = Context::primary(0);
    let src = DeviceBuffer::from_slice(&counting(3)).unwrap();
    let mut dst = DeviceBuffer::from_slice(&counting(0)).unwrap();
    stall(&stream);
    transpose_into(
        ViewMut::of(&mut dst).unwrap(),
        View::of(&src).unwrap(),
        &stream,
    );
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
    let _context = Context::primary(0);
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
fn a_cudarc_stream_made_after_a_copy_sees_it() {
    let (_turn, stream) = turn();
    let (context, src) = (CudaContext::new(0).unwrap(), square(7, &stream));
    for forks in [false, true] {
        let owner = context.per_thread_stream();
        let mut dst = owner.alloc_zeros::<u32>(SIDE * SIDE).unwrap();
        stall(&stream);
        transpose_into(ViewMut::of(&mut dst).unwrap(), src.view(), &stream);
        let late = if forks {
            owner.fork()
        } else {
            context.new_stream()
        };
        assert_eq!(late.unwrap().clone_dtoh(&dst).unwrap()[1], 7 + SIDE as u32);
    }
}

#[test]
fn a_copy_adds_to_what_a_cudarc_event_stands_for() {
    let (_turn, stream) = turn();
    let context = CudaContext::new(0).unwrap();
    let [owner, other] = [0; 2].map(|_| context.new_stream().unwrap());
    let (slice, mut dst) = (owner.clone_htod(&counting(1)).unwrap(), square(0, &stream));
    let mut theirs = other.alloc_zeros::<u32>(SIDE * SIDE).unwrap();
    let view = View::of(&slice).unwrap();
    // cudarc reads it too, and its release waits for that by the event that our copy then moves.
    stall(&Stream::from_cudarc(other.clone()).unwrap());
    other.memcpy_dtod(&slice, &mut theirs).unwrap();
    dst.copy_from(&squared(view)).unwrap();
    drop(slice);
    let _reused = owner.clone_htod(&counting(1000)).unwrap();
    assert_eq!(other.clone_dtoh(&theirs).unwrap()[0], 1);
}

#[test]
fn a_slice_from_another_threads_default_stream_is_ready() {
    let (_turn, stream) = turn();
    let (context, mut dst) = (CudaContext::new(0).unwrap(), square(0, &stream));
    let src = square(8, &stream);
    let (send, receive) = std::sync::mpsc::channel();
    let (done, wait) = std::sync::mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let theirs = context.per_thread_stream();
            let mut slice = theirs.alloc_zeros::<u32>(SIDE * SIDE).unwrap();
            let ours = Stream::from_cudarc(theirs).unwrap();
            stall(&ours);
            transpose_into(ViewMut::of(&mut slice).unwrap(), src.view(), &ours);
            send.send(slice).unwrap();
            _ = wait.recv();
        });
        let array = Array::from_tensor(receive.recv().unwrap()).unwrap();
        dst.copy_from(&squared(array.view())).unwrap();
        assert_transposed(dst.view(), 8);
        drop(done);
    });
}

#[test]
fn a_cust_stream_carries_the_copy() {
    let (_turn, home) = turn();
    let _context = Context::primary(0);
    let (src, mut dst) = (square(1, &home), square(0, &home));
    let theirs = CustStream::new(StreamFlags::DEFAULT, None).unwrap();
    let stream = Stream::from_cust(theirs, 0).unwrap();
    stall(&stream);
    dst.copy_with(&src.view().transpose(), &stream).unwrap();
    assert_transposed(dst.view(), 1);
}

#[test]
fn a_borrowed_cust_buffer_may_be_freed_on_any_stream() {
    let (_turn, stream) = turn();
    let (_context, other) = (Context::primary(0), ForeignStream::new(0, false));
    let mut dst = square(0, &stream);
    // SAFETY: `cust` has no other way to a non-blocking stream. Its own is just the handle.
    let freeing = std::mem::ManuallyDrop::new(unsafe {
        std::mem::transmute::<*mut std::ffi::c_void, CustStream>(other.as_raw())
    });
    // SAFETY: the buffer is written before it is read.
    let mut src = unsafe { DeviceBuffer::uninitialized_async(SIDE * SIDE, &freeing) }.unwrap();
    freeing.synchronize().unwrap();
    let mut to = ViewMut::of(&mut src)
        .unwrap()
        .reshape(&[SIDE, SIDE])
        .unwrap();
    to.copy_from(&square(3, &stream)).unwrap();
    stall(&stream);
    dst.copy_from(&squared(View::of(&src).unwrap()).transpose())
        .unwrap();
    assert!(!is_busy(&stream));
    src.drop_async(&freeing).unwrap();
    assert_transposed(dst.view(), 3);
}

#[test]
fn copies_of_cudarc_slices_are_queued() {
    let (_turn, _) = turn();
    let context = CudaContext::new(0).unwrap();
    let streams: [&dyn Fn() -> _; 3] = [
        &|| context.per_thread_stream(),
        &|| context.default_stream(),
        &|| context.new_stream().unwrap(),
    ];
    for theirs in streams {
        let theirs = theirs();
        let ours = Stream::from_cudarc(theirs.clone()).unwrap();
        let src = theirs.clone_htod(&counting(6)).unwrap();
        let mut dst = theirs.alloc_zeros::<u32>(SIDE * SIDE).unwrap();
        let held = hold(&ours);
        let mut to = ViewMut::of(&mut dst)
            .unwrap()
            .reshape(&[SIDE, SIDE])
            .unwrap();
        to.copy_from(&squared(View::of(&src).unwrap()).transpose())
            .unwrap();
        assert!(is_busy(&ours));
        drop((held, src));
        assert_eq!(theirs.clone_dtoh(&dst).unwrap()[1], 6 + SIDE as u32);
    }
}
