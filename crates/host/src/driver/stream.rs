//! Queues of GPU work.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use super::call::{ask, call, code, sys};
use super::context::Gpu;
use super::event::Event;
use super::tracker::Tracker;
use crate::memory::Access;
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

/// A stream's name, with no claim on it.
#[derive(Clone, Copy)]
pub(crate) struct Handle(usize, &'static Gpu);

impl Handle {
    /// The stream, for as long as something else keeps it alive.
    #[inline]
    pub(crate) fn lend(self) -> Stream {
        Stream {
            raw: self.0 as _,
            gpu: self.1,
            owner: None,
        }
    }
}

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
    /// allocated on it is in use.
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
    /// The handle must stay valid while `owner` lives.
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
    ///
    /// A graph cannot depend on work outside it. So if this stream alone is
    /// capturing, the host waits instead.
    #[inline]
    pub fn wait_for(&self, other: &Self) -> Result<()> {
        if self == other {
            return Ok(());
        }
        match (self.capture()?, other.capture()?) {
            (own, others) if own == others => self.wait_event(&Event::after(other)?),
            (_, None) => Event::after(other)?.wait(),
            _ => Err(Error::Capturing(
                "cannot wait for work from outside its capture",
            )),
        }
    }

    /// Orders what `queue` puts on this stream as if it were on `other` too:
    /// after the work there now, and before the work to come.
    #[inline]
    pub fn splice<R>(&self, other: &Self, queue: impl FnOnce() -> Result<R>) -> Result<R> {
        self.wait_for(other)?;
        let queued = queue();
        self.hand_back(other).and(queued)
    }

    /// Drops `owner`, which holds about `device_bytes`, once the work that is
    /// now queued is done. That may be on a background thread.
    pub fn keep_alive(&self, owner: impl Send + Sync + 'static, device_bytes: usize) -> Result<()> {
        Tracker::new(Box::new(owner), device_bytes, None).end(self, Access::Write)
    }

    /// Puts later work on `other` after what has been queued here.
    #[inline]
    pub(crate) fn hand_back(&self, other: &Self) -> Result<()> {
        // Captured work is not queued. Whoever replays the graph orders it.
        if self == other || self.capture() != other.capture() {
            return Ok(());
        }
        other.wait_for(self).or_else(|_| self.synchronize())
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
        match self.raw as usize {
            LEGACY => true,
            PER_THREAD => false,
            _ => self.owner.is_some(),
        }
    }

    pub(crate) fn legacy_of_its_gpu(&self) -> Self {
        Handle(LEGACY, self.gpu).lend()
    }

    /// A stream that means the same on every thread: this one, unless it is the
    /// per-thread default, which the legacy one is ordered with.
    pub(crate) fn lasting(&self) -> Self {
        match self.raw as usize {
            PER_THREAD => self.legacy_of_its_gpu(),
            _ => self.clone(),
        }
    }

    #[inline]
    pub(crate) fn handle(&self) -> Handle {
        Handle(self.raw as usize, self.gpu)
    }

    /// An even number that no other live stream has.
    #[inline]
    pub(super) fn key(&self) -> usize {
        match self.raw as usize {
            LEGACY => self.gpu.context as usize,
            raw => raw,
        }
    }

    /// Whether the stream is capturing a graph.
    pub fn is_capturing(&self) -> Result<bool> {
        Ok(self.capture()?.is_some())
    }

    /// The number of the capture that the stream is part of.
    fn capture(&self) -> Result<Option<u64>> {
        let _entered = self.gpu.enter()?;
        let (mut status, mut id) = (sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE, 0);
        // SAFETY: the handle is valid.
        unsafe {
            call!(cuStreamGetCaptureInfo(
                self.raw,
                &raw mut status,
                &raw mut id
            ))
        }?;
        Ok((status != sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE).then_some(id))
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

impl Eq for Stream {}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stream({:p} on GPU {})", self.raw, self.gpu.ordinal)
    }
}
