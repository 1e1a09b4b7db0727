//! Points in streams.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use super::api::{self, CUevent};
use super::call::{ask, call, check, code};
use super::gpu::{Gpu, Relaxed};
use super::handle::{Capture, Handle};
use super::load;
use crate::Result;
use crate::threads::lock;

/// The most events that a GPU keeps for reuse.
const MOST_SPARE: usize = 64;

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
    pub(crate) unsafe fn extend(self, stream: Handle) -> Result<()> {
        let _entered = stream.enter()?;
        // SAFETY: both handles are valid.
        unsafe {
            call!(cuStreamWaitEvent(stream.raw, self.raw, 0))?;
            call!(cuEventRecord(self.raw, stream.raw))
        }
    }
}

/// A point in a stream. It lies in the primary context, and so outlives a green one.
pub(crate) struct Event {
    raw: CUevent,
    pub(crate) gpu: &'static Gpu,
    /// Ticks from before and after it was recorded, if it is known to lie in no capture. One
    /// that does is never reused, since the capture refers to it until its end.
    queued: Option<Range<u64>>,
}

impl Event {
    /// The point after all that is now queued on `stream`.
    pub(crate) fn after(stream: Handle) -> Result<Self> {
        let (gpu, spare) = (stream.gpu, &stream.gpu.spare_events);
        let _entered = stream.enter()?;
        let create = || {
            let _entered = gpu.enter()?;
            // SAFETY: takes only a flag.
            unsafe { ask!(cuEventCreate(api::CU_EVENT_DISABLE_TIMING)) }
        };
        let raw = lock(spare).pop();
        let event = Self {
            raw: raw.map_or_else(create, Ok)?,
            gpu,
            queued: None,
        };
        // SAFETY: both handles are valid.
        unsafe { call!(cuEventRecord(event.raw, stream.raw)) }.map(|()| event)
    }

    /// [`Event::after`], unless a capture hides that work.
    pub(crate) fn queued(stream: Handle) -> Result<Option<Self>> {
        if stream.capture()? != Capture::None {
            return Ok(None);
        }
        static TICKS: AtomicU64 = AtomicU64::new(0);
        let before = TICKS.load(Ordering::Acquire);
        let mut event = Self::after(stream)?;
        let after = TICKS.fetch_add(1, Ordering::AcqRel) + 1;
        // A capture may have begun meanwhile, and to use the event would spoil it.
        event.queued = (stream.capture()? != Capture::Active).then_some(before..after);
        Ok(event.queued.is_some().then_some(event))
    }

    /// Whether both are queued, and this one was certainly recorded later.
    #[inline]
    pub(crate) fn is_later_than(&self, other: &Self) -> bool {
        (self.queued.as_ref().zip(other.queued.as_ref()))
            .is_some_and(|(own, other)| other.end <= own.start)
    }

    /// Destroys the events that are kept for reuse.
    pub(crate) fn free_spares() {
        for gpu in Gpu::all() {
            let spare = std::mem::take(&mut *lock(&gpu.spare_events));
            spare.into_iter().for_each(|raw| {
                drop(Self {
                    raw,
                    gpu,
                    queued: None,
                })
            });
        }
    }

    /// Makes later work on `stream`, which may be of another GPU, wait for this point.
    pub(crate) fn precede(&self, stream: Handle) -> Result<()> {
        let _entered = stream.enter()?;
        // SAFETY: both handles are valid.
        unsafe { call!(cuStreamWaitEvent(stream.raw, self.raw, 0)) }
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
        if self.queued.is_some() && !load::is_forked() {
            let mut spare = lock(&self.gpu.spare_events);
            if spare.len() < MOST_SPARE {
                // Waits that were queued on it still hold when it is recorded again.
                return spare.push(self.raw);
            }
        }
        let _entered = self.gpu.enter();
        // SAFETY: the handle is valid, and waits that were queued on it still hold.
        unsafe { code!(cuEventDestroy_v2(self.raw)) };
    }
}
