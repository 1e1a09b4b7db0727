//! What the GPU tests do beside the library: stall streams, capture graphs, take turns.

use std::ffi::c_void;
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

use restride::cuda::Stream;
use restride::{Array, Order, Place, View};

use crate::{ask, call, code, driver};

/// A new stream of GPU 0, on the chosen driver.
pub fn stream() -> Stream {
    driver::start();
    Stream::new(0).unwrap()
}

/// Has a context current on this thread until it is dropped.
pub struct Context(std::marker::PhantomData<*const ()>);

impl Context {
    /// The primary context of a GPU.
    pub fn primary(device: u32) -> Self {
        Self::push(ask!(cuDevicePrimaryCtxRetain(device)))
    }

    /// The live context with this handle.
    pub fn push(context: usize) -> Self {
        call!(cuCtxPushCurrent_v2(context));
        Self(std::marker::PhantomData)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        code!(cuCtxPopCurrent_v2(0usize));
    }
}

/// A stream of another framework, which destroys it without a word to the library.
pub struct ForeignStream(Stream);

impl ForeignStream {
    /// Creates one. A `blocking` one is ordered with the legacy stream.
    pub fn new(device: u32, blocking: bool) -> Self {
        let _context = Context::primary(device);
        let raw = ask!(cuStreamCreate(u32::from(!blocking)));
        // SAFETY: the tests use no clone once this is dropped.
        Self(driver::spared(|| unsafe { Stream::from_raw(raw as _, device) }).unwrap())
    }
}

impl std::ops::Deref for ForeignStream {
    type Target = Stream;

    fn deref(&self) -> &Stream {
        &self.0
    }
}

impl Drop for ForeignStream {
    fn drop(&mut self) {
        code!(cuStreamDestroy_v2(self.as_raw()));
    }
}

/// Holds up the stream with this handle, in the current context, until the result
/// is dropped or the time is up.
pub fn hold_raw(stream: usize, most: Duration) -> mpsc::Sender<()> {
    type Gate = (mpsc::Receiver<()>, Duration);
    unsafe extern "C" fn wait(gate: *mut Gate) {
        // SAFETY: this is the box made below.
        let gate = unsafe { Box::from_raw(gate) };
        _ = gate.0.recv_timeout(gate.1);
    }
    let (opener, gate) = mpsc::channel();
    let gate: *mut Gate = Box::into_raw(Box::new((gate, most)));
    call!(cuLaunchHostFunc(stream, wait as *const c_void, gate));
    opener
}

/// Holds up `stream` until the result is dropped. A call that wrongly waits for it
/// gets through after some seconds, and leaves it idle.
pub fn hold(stream: &Stream) -> mpsc::Sender<()> {
    let _context = Context::primary(stream.device());
    hold_raw(stream.peek(), Duration::from_secs(5))
}

/// Holds up `stream` for so long, so that what is queued next is still pending when later
/// calls are made. On the model, the time starts only when something waits.
pub fn stall_for(stream: &Stream, time: Duration) {
    let _context = Context::primary(stream.device());
    std::mem::forget(hold_raw(stream.peek(), time));
}

/// [`stall_for`] long enough for any test's next few calls.
pub fn stall(stream: &Stream) {
    stall_for(stream, Duration::from_millis(150));
}

/// Whether `stream` has work left that the host has not waited for.
pub fn is_busy(stream: &Stream) -> bool {
    let _context = Context::primary(stream.device());
    code!(cuStreamQuery(stream.peek())) == 600
}

/// Panics unless `done` becomes true, as it should when a background thread has had its turn.
#[track_caller]
pub fn eventually(mut done: impl FnMut() -> bool) {
    let pause = || std::thread::sleep(Duration::from_millis(1));
    assert!((0..10_000).any(|_| done() || (pause(), false).1));
}

/// Makes calls that a capture in global mode would otherwise forbid.
pub fn relaxed<R>(calls: impl FnOnce() -> R) -> R {
    let mut mode = 2u32;
    call!(cuThreadExchangeStreamCaptureMode(&raw mut mode));
    let result = calls();
    call!(cuThreadExchangeStreamCaptureMode(&raw mut mode));
    result
}

/// Work captured from a stream.
pub struct Graph {
    replay: usize,
    /// The number of operations in it.
    pub nodes: usize,
}

impl Graph {
    /// Captures what `work` queues on `stream`, and panics if that spoils the capture.
    /// The mode is global, which forbids the most, to every thread.
    pub fn capture(stream: &Stream, work: impl FnOnce()) -> Self {
        let _context = Context::primary(stream.device());
        let (mut graph, mut nodes) = (0usize, 0usize);
        call!(cuStreamBeginCapture_v2(stream.as_raw(), 0u32));
        let worked = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        let code = code!(cuStreamEndCapture(stream.as_raw(), &raw mut graph));
        worked.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        assert_eq!(code, 0, "the capture is spoilt");
        call!(cuGraphGetNodes(graph, 0usize, &raw mut nodes));
        let replay = relaxed(|| ask!(cuGraphInstantiateWithFlags(graph, 0u64)));
        relaxed(|| call!(cuGraphDestroy(graph)));
        Self { replay, nodes }
    }

    /// Queues the work again.
    ///
    /// # Safety
    /// The memory that it uses must be alive and ready on `stream`.
    pub unsafe fn launch(&self, stream: &Stream) {
        let _context = Context::primary(stream.device());
        relaxed(|| call!(cuGraphLaunch(self.replay, stream.as_raw())));
    }

    /// [`Graph::launch`], and waits for it.
    ///
    /// # Safety
    /// As for that.
    pub unsafe fn replay(&self, stream: &Stream) {
        // SAFETY: the memory that the graph uses is alive and ready.
        unsafe { self.launch(stream) };
        stream.synchronize().unwrap();
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        relaxed(|| code!(cuGraphExecDestroy(self.replay)));
    }
}

/// The side of a [`square`], which is large enough for the tile kernel.
pub const SIDE: usize = 700;

/// A test's sole use of the GPU. At its end, the model must have found no fault.
pub struct Turn(#[expect(dead_code, reason = "held for its drop")] MutexGuard<'static, ()>);

impl Drop for Turn {
    fn drop(&mut self) {
        let fault = driver::is_model()
            .then(restride_model::take_fault)
            .flatten();
        restride::tuning::reclaim();
        assert!(fault.is_none() || std::thread::panicking(), "{fault:?}");
    }
}

/// A stream, for a test that watches whether it is busy, or that captures. Another
/// test's blocking call would upset that, so such tests take turns.
pub fn turn() -> (Turn, Stream) {
    static TURN: Mutex<()> = Mutex::new(());
    static WARM: std::sync::Once = std::sync::Once::new();
    let turn = Turn(TURN.lock().unwrap_or_else(PoisonError::into_inner));
    let stream = stream();
    // Loading a kernel waits for the GPU, so the ones used here are loaded first.
    WARM.call_once(|| {
        let mut warm = square(0, &stream);
        warm.copy_from(&square(0, &stream).view().transpose())
            .unwrap();
        warm.copy_from(&square(0, &stream).view()).unwrap();
        warm.fill(1).unwrap();
        stream.synchronize().unwrap();
    });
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
