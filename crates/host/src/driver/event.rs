//! Points in streams.

use super::call::{NOT_READY, ask, beside_capture, call, code, sys};
use super::context::Gpu;
use super::stream::Stream;
use crate::Result;

/// A point in a stream.
pub(crate) struct Event {
    pub(super) raw: sys::CUevent,
    pub(super) gpu: &'static Gpu,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Event {}
// SAFETY: as above.
unsafe impl Sync for Event {}

impl Event {
    /// The point after all that is now queued on `stream`.
    pub(crate) fn after(stream: &Stream) -> Result<Self> {
        let _entered = stream.gpu.enter()?;
        // SAFETY: the stream's handle is valid, and the event's is new.
        unsafe {
            let raw = ask!(cuEventCreate(
                sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32
            ))?;
            let event = Self {
                raw,
                gpu: stream.gpu,
            };
            call!(cuEventRecord(raw, stream.raw()))?;
            Ok(event)
        }
    }

    /// [`Event::after`], moving an old event if that is of the same GPU.
    pub(crate) fn reuse(old: Option<Self>, stream: &Stream) -> Result<Self> {
        let Some(event) = old.filter(|old| std::ptr::eq(old.gpu, stream.gpu)) else {
            return Self::after(stream);
        };
        let _entered = stream.gpu.enter()?;
        // SAFETY: both handles are valid.
        unsafe { call!(cuEventRecord(event.raw, stream.raw())) }.map(|()| event)
    }

    /// Whether the point has been passed. A failed context runs nothing more, so that counts.
    pub(crate) fn is_done(&self) -> bool {
        let _entered = self.gpu.enter();
        // SAFETY: the handle is valid.
        beside_capture(|| unsafe { code!(cuEventQuery(self.raw)) }) != NOT_READY
    }

    pub(crate) fn wait(&self) -> Result<()> {
        let _entered = self.gpu.enter()?;
        // SAFETY: the handle is valid.
        beside_capture(|| unsafe { call!(cuEventSynchronize(self.raw)) })
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        let _entered = self.gpu.enter();
        // SAFETY: the handle is valid, and waits that were queued on it still hold.
        unsafe { code!(cuEventDestroy_v2(self.raw)) };
    }
}
