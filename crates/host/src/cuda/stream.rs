//! Queues of GPU work.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use super::driver::{ask, call, code, sys};
use super::gpu::Gpu;
use crate::{Error, Result};

/// The driver's name for the legacy default stream.
const LEGACY: usize = 1;
/// And for the calling thread's own default stream.
const PER_THREAD: usize = 2;

/// A CUDA stream in a GPU's primary context. Clones are the same stream.
///
/// ```no_run
/// use restride::{Array, Order, cuda::Stream};
///
/// let stream = Stream::new(0)?;
/// let host = Array::from_vec(vec![1.0f32, 2.0, 3.0, 4.0], &[2, 2])?;
/// let device = host.view().transpose().to_array(Order::C, &stream)?;
/// assert_eq!(device.view().to_vec()?, [1.0, 3.0, 2.0, 4.0]);
/// # Ok::<(), restride::Error>(())
/// ```
#[derive(Clone)]
pub struct Stream {
    raw: sys::CUstream,
    pub(crate) gpu: &'static Gpu,
    /// What destroys the stream, where that is known.
    owner: Option<Arc<dyn Any + Send + Sync>>,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Stream {}
// SAFETY: as above.
unsafe impl Sync for Stream {}

struct Created(Stream);

impl Drop for Created {
    fn drop(&mut self) {
        if let Ok(_entered) = self.0.gpu.enter() {
            // SAFETY: no clone is left. Work that is queued still finishes.
            unsafe { code!(cuStreamDestroy_v2(self.0.raw)) };
        }
    }
}

impl Stream {
    /// Creates a non-blocking stream on the GPU with this ordinal.
    pub fn new(device: u32) -> Result<Self> {
        let gpu = Gpu::get(device)?;
        let _entered = gpu.enter()?;
        // SAFETY: takes only a flag.
        let raw = unsafe {
            ask!(cuStreamCreate(
                sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32
            ))
        }?;
        let owner = Arc::new(Created(Self {
            raw,
            gpu,
            owner: None,
        }));
        Ok(Self {
            raw,
            gpu,
            owner: Some(owner),
        })
    }

    /// The legacy default stream of the GPU with this ordinal.
    pub fn legacy(device: u32) -> Result<Self> {
        Ok(Self {
            raw: LEGACY as _,
            gpu: Gpu::get(device)?,
            owner: None,
        })
    }

    /// Uses a `cust` stream of the GPU with this ordinal, and keeps it alive.
    pub fn from_cust(stream: impl Into<Arc<cust::stream::Stream>>, device: u32) -> Result<Self> {
        let stream = stream.into();
        // SAFETY: the handle lives as long as the owner does.
        unsafe { Self::from_owner(stream.as_inner().cast(), device, stream) }
    }

    /// Borrows a `CUstream` of the GPU with this ordinal. Null is the legacy default stream.
    ///
    /// Because the handle may then go, each copy that involves an
    /// [`Array`](crate::Array) also records an event on it.
    ///
    /// # Safety
    /// The handle must stay valid while the result, a clone of it, or an array
    /// allocated on it is in use. An array must not be allocated on the
    /// per-thread default stream.
    pub unsafe fn from_raw(handle: *mut std::ffi::c_void, device: u32) -> Result<Self> {
        let gpu = Gpu::get(device)?;
        let raw = (handle as usize).max(LEGACY) as sys::CUstream;
        if raw as usize > PER_THREAD {
            let _entered = gpu.enter()?;
            let mut context = std::ptr::null_mut();
            // SAFETY: the caller vouches for the handle.
            unsafe { call!(cuStreamGetCtx(raw, &raw mut context)) }?;
            if context != gpu.context {
                return Err(Error::ForeignContext(device));
            }
        }
        Ok(Self {
            raw,
            gpu,
            owner: None,
        })
    }

    /// Uses a `CUstream` that `owner` keeps alive.
    ///
    /// # Safety
    /// The handle must stay valid while `owner` lives, and must not be the
    /// per-thread default stream.
    pub unsafe fn from_owner(
        handle: *mut std::ffi::c_void,
        device: u32,
        owner: Arc<dyn Any + Send + Sync>,
    ) -> Result<Self> {
        // SAFETY: every clone holds the owner.
        let stream = unsafe { Self::from_raw(handle, device) }?;
        Ok(Self {
            owner: Some(owner),
            ..stream
        })
    }

    /// The `CUstream`.
    pub fn as_raw(&self) -> *mut std::ffi::c_void {
        self.raw.cast()
    }

    /// The ordinal of its GPU.
    pub fn device(&self) -> u32 {
        self.gpu.ordinal
    }

    /// Waits until all queued work is done.
    pub fn synchronize(&self) -> Result<()> {
        let _entered = self.gpu.enter()?;
        self.check_not_capturing("cannot wait for a stream")?;
        // SAFETY: the handle is valid.
        unsafe { call!(cuStreamSynchronize(self.raw)) }
    }

    /// Makes later work on this stream wait for all that is queued on `other`.
    pub fn wait_for(&self, other: &Self) -> Result<()> {
        if self == other {
            return Ok(());
        }
        self.wait_event(&Event::after(other)?)
    }

    pub(crate) fn wait_event(&self, event: &Event) -> Result<()> {
        let _entered = self.gpu.enter()?;
        // SAFETY: both handles are valid.
        unsafe { call!(cuStreamWaitEvent(self.raw, event.raw, 0)) }
    }

    #[inline]
    pub(crate) fn raw(&self) -> sys::CUstream {
        self.raw
    }

    /// Whether a clone can be kept and used later, from any thread.
    #[inline]
    pub(crate) fn can_be_kept(&self) -> bool {
        self.owner.is_some() || self.raw as usize == LEGACY
    }

    pub(crate) fn is_capturing(&self) -> Result<bool> {
        let _entered = self.gpu.enter()?;
        let mut status = sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
        // SAFETY: the handle is valid.
        unsafe { call!(cuStreamIsCapturing(self.raw, &raw mut status)) }?;
        Ok(status != sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE)
    }

    pub(crate) fn check_not_capturing(&self, what: &'static str) -> Result<()> {
        if self.is_capturing()? {
            Err(Error::Capturing(what))
        } else {
            Ok(())
        }
    }
}

impl PartialEq for Stream {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.raw == other.raw && std::ptr::eq(self.gpu, other.gpu)
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stream({:p} on GPU {})", self.raw, self.gpu.ordinal)
    }
}

/// A point in a stream.
pub(crate) struct Event {
    raw: sys::CUevent,
    gpu: &'static Gpu,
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
            call!(cuEventRecord(raw, stream.raw))?;
            Ok(event)
        }
    }

    /// Whether the point has been passed. A failed context runs nothing more, so that counts.
    pub(crate) fn is_done(&self) -> bool {
        let _entered = self.gpu.enter();
        // SAFETY: the handle is valid.
        super::driver::beside_capture(|| unsafe { code!(cuEventQuery(self.raw)) })
            != super::driver::NOT_READY
    }

    pub(crate) fn wait(&self) -> Result<()> {
        let _entered = self.gpu.enter()?;
        // SAFETY: the handle is valid.
        super::driver::beside_capture(|| unsafe { call!(cuEventSynchronize(self.raw)) })
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        let _entered = self.gpu.enter();
        // SAFETY: the handle is valid, and waits that were queued on it still hold.
        unsafe { code!(cuEventDestroy_v2(self.raw)) };
    }
}
