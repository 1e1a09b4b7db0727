//! Points in streams.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::api::{self, CUevent};
use super::call::{ask, call, check, code};
use super::gpu::{Gpu, Relaxed};
use super::stream::{Capture, Stream};
use crate::Result;
use crate::threads::lock;

/// The event by which `cudarc`'s other streams wait for a slice, with no claim on it.
#[cfg(feature = "cudarc")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct SliceEvent {
    raw: CUevent,
    /// The address of its `CudaContext`.
    context: usize,
}

#[cfg(feature = "cudarc")]
impl SliceEvent {
    pub(crate) fn new(event: &cudarc::driver::CudaEvent) -> Self {
        Self {
            raw: CUevent(event.cu_event().expose_provenance()),
            context: std::sync::Arc::as_ptr(event.context()).expose_provenance(),
        }
    }

    /// Whether `cudarc` has streams that heed it. Before it makes its first such stream, it
    /// waits for all that is queued.
    ///
    /// # Safety
    /// It must be alive.
    pub(crate) unsafe fn is_heeded(self) -> bool {
        let context =
            std::ptr::with_exposed_provenance::<cudarc::driver::CudaContext>(self.context);
        // SAFETY: an event keeps its context.
        unsafe { &*context }.is_managing_stream_synchronization()
    }

    /// Makes the event stand for all that is now queued on `stream`, as well as what it stood for.
    ///
    /// # Safety
    /// It must be alive, and of the stream's GPU.
    pub(crate) unsafe fn extend(self, stream: &Stream) -> Result<()> {
        let _entered = stream.enter()?;
        // SAFETY: both handles are valid.
        unsafe {
            call!(cuStreamWaitEvent(stream.handle.raw, self.raw, 0))?;
            call!(cuEventRecord(self.raw, stream.handle.raw))
        }
    }
}

/// A point in a stream. It lies in the primary context, and so outlives a green one.
pub(crate) struct Event {
    raw: CUevent,
    pub(crate) gpu: &'static Gpu,
}

impl Event {
    /// The point after all that is now queued on `stream`.
    pub(crate) fn after(stream: &Stream) -> Result<Self> {
        Self::reuse(None, stream)
    }

    /// [`Event::after`], moving an old event if that is of the same GPU.
    pub(crate) fn reuse(old: Option<Self>, stream: &Stream) -> Result<Self> {
        let old = old.filter(|old| old.gpu == stream.gpu());
        let event = old.map_or_else(|| Self::new(stream.gpu()), Ok)?;
        let _entered = stream.enter()?;
        // SAFETY: both handles are valid.
        unsafe { call!(cuEventRecord(event.raw, stream.handle.raw)) }.map(|()| event)
    }

    /// [`Event::after`], unless a capture forbids that, which another thread may begin at any moment.
    ///
    /// The driver has no lock between the end of a capture and the calls on its events. So nothing
    /// that can block comes between the question and the record, and an event that a new capture has
    /// caught is kept until that stream's next capture catches one.
    pub(crate) fn outside_capture(stream: &Stream) -> Result<Option<Self>> {
        static CAUGHT: Mutex<BTreeMap<usize, Event>> = Mutex::new(BTreeMap::new());
        let (event, _entered) = (Self::new(stream.gpu())?, stream.enter()?);
        if stream.capture()? != Capture::None {
            return Ok(None);
        }
        let event = Self::reuse(Some(event), stream)?;
        if !stream.is_capturing()? {
            return Ok(Some(event));
        }
        lock(&CAUGHT).insert(stream.key(), event);
        Ok(None)
    }

    fn new(gpu: &'static Gpu) -> Result<Self> {
        let _entered = gpu.enter()?;
        // SAFETY: takes only a flag.
        let raw = unsafe { ask!(cuEventCreate(api::CU_EVENT_DISABLE_TIMING)) }?;
        Ok(Self { raw, gpu })
    }

    /// Makes later work on `stream`, which may be of another GPU, wait for this point.
    pub(crate) fn precede(&self, stream: &Stream) -> Result<()> {
        let _entered = stream.enter()?;
        // SAFETY: both handles are valid.
        unsafe { call!(cuStreamWaitEvent(stream.handle.raw, self.raw, 0)) }
    }

    /// Whether the point has been passed.
    pub(crate) fn is_done(&self) -> Result<bool> {
        let _state = (self.gpu.enter()?, Relaxed::new());
        // SAFETY: the handle is valid.
        match unsafe { code!(cuEventQuery(self.raw)) } {
            api::CUDA_ERROR_NOT_READY => Ok(false),
            code => check("cuEventQuery", code).map(|()| true),
        }
    }

    /// Blocks until the point has been passed. Pools then give back what was freed before it.
    pub(crate) fn block(&self) -> Result<()> {
        let _state = (self.gpu.enter()?, Relaxed::new());
        // SAFETY: the handle is valid.
        unsafe { call!(cuEventSynchronize(self.raw)) }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        let _entered = self.gpu.enter();
        // SAFETY: the handle is valid, and waits that were queued on it still hold.
        unsafe { code!(cuEventDestroy_v2(self.raw)) };
    }
}
