//! Driver calls that the GPU tests make beside the library's.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use restride::cuda::Stream;
use restride::cuda::cust::{self, sys};
use restride::{Array, Order, Place, View};

/// Panics unless a driver call succeeded.
#[track_caller]
pub fn ok(code: sys::CUresult) {
    assert_eq!(code, sys::CUresult::CUDA_SUCCESS);
}

/// Makes GPU 0's primary context current on this thread.
pub fn context() -> cust::context::Context {
    cust::init(cust::CudaFlags::empty()).unwrap();
    cust::context::Context::new(cust::device::Device::get_device(0).unwrap()).unwrap()
}

/// Holds up `stream` for a while, so that what is queued next is still pending
/// when later calls are made.
pub fn stall(stream: &Stream) {
    unsafe extern "C" fn sleep(_: *mut c_void) {
        std::thread::sleep(Duration::from_millis(150));
    }
    let _context = context();
    // SAFETY: the stream is alive and the callback takes no data.
    ok(unsafe { sys::cuLaunchHostFunc(stream.as_raw().cast(), Some(sleep), null_mut()) });
}

/// Whether `stream` has work left.
pub fn is_busy(stream: &Stream) -> bool {
    let _context = context();
    // SAFETY: the stream is alive.
    unsafe { sys::cuStreamQuery(stream.as_raw().cast()) == sys::CUresult::CUDA_ERROR_NOT_READY }
}

/// Work captured from a stream.
pub struct Graph {
    replay: sys::CUgraphExec,
    /// The number of operations in it.
    pub nodes: usize,
}

impl Graph {
    /// Captures what `work` queues on `stream`, and panics if that spoils the capture.
    pub fn capture(stream: &Stream, work: impl FnOnce()) -> Self {
        let _context = context();
        let (raw, mut graph, mut replay, mut nodes) =
            (stream.as_raw().cast(), null_mut(), null_mut(), 0);
        // SAFETY: the stream is alive, and each handle comes from the call before.
        unsafe {
            // The strictest mode that leaves other tests' threads alone.
            ok(sys::cuStreamBeginCapture_v2(
                raw,
                sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL,
            ));
            work();
            ok(sys::cuStreamEndCapture(raw, &raw mut graph));
            ok(sys::cuGraphGetNodes(graph, null_mut(), &raw mut nodes));
            ok(sys::cuGraphInstantiateWithFlags(&raw mut replay, graph, 0));
            ok(sys::cuGraphDestroy(graph));
        }
        Self { replay, nodes }
    }

    /// Runs the work again and waits for it.
    ///
    /// # Safety
    /// The memory that it uses must be alive and idle.
    pub unsafe fn replay(&self, stream: &Stream) {
        let _context = context();
        // SAFETY: the caller's duty.
        ok(unsafe { sys::cuGraphLaunch(self.replay, stream.as_raw().cast()) });
        stream.synchronize().unwrap();
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the handle is valid and not used again.
        unsafe { sys::cuGraphExecDestroy(self.replay) };
    }
}

/// The side of a [`square`], which is large enough for the tile kernel.
pub const SIDE: usize = 700;

/// A stream, for a test that watches whether it is busy. Another test's blocking
/// call would upset that, so such tests take turns.
pub fn turn() -> (MutexGuard<'static, ()>, Stream) {
    static TURN: Mutex<()> = Mutex::new(());
    let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let stream = Stream::new(0).unwrap();
    // Loading a kernel waits for the GPU, so the ones used here are loaded first.
    let mut warm = square(0, &stream);
    warm.copy_from(&square(0, &stream).view().transpose())
        .unwrap();
    warm.copy_from(&square(0, &stream).view()).unwrap();
    warm.fill(1).unwrap();
    stream.synchronize().unwrap();
    (turn, stream)
}

/// A square whose elements count up from `first`.
pub fn square<'p>(first: u32, place: impl Into<Place<'p>>) -> Array<u32> {
    let host = Array::from_vec((first..).take(SIDE * SIDE).collect(), &[SIDE, SIDE]).unwrap();
    host.view().to_array(Order::C, place).unwrap()
}

/// Panics unless `array` is the transpose of `square(first)`.
#[track_caller]
pub fn assert_transposed(array: View<u32>, first: u32) {
    let expected = (0..SIDE * SIDE).map(|at| first + (at % SIDE * SIDE + at / SIDE) as u32);
    assert!(array.to_vec().unwrap().into_iter().eq(expected));
}
