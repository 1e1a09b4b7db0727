//! Points in streams.

use super::api::{self, CUevent};
use super::call::{ask, call, check, code};
use super::gpu::{Gpu, Relaxed};
use super::stream::Stream;
use crate::Result;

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

    /// Whether `cudarc` has streams that heed it. Its first such stream starts after all that
    /// is queued on a default stream.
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
        let gpu = stream.gpu();
        let _entered = gpu.enter()?;
        let event = match old.filter(|old| old.gpu == gpu) {
            Some(old) => old,
            None => Self {
                // SAFETY: takes only a flag.
                raw: unsafe { ask!(cuEventCreate(api::CU_EVENT_DISABLE_TIMING)) }?,
                gpu,
            },
        };
        let _entered = stream.enter()?;
        // SAFETY: both handles are valid.
        unsafe { call!(cuEventRecord(event.raw, stream.handle.raw)) }.map(|()| event)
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
