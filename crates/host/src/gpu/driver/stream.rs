//! Queues of GPU work.

use std::any::Any;
use std::ffi::c_void;
use std::fmt;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex};

use super::api::{self, CUcontext, CUgraph, CUgreenCtx, CUstream};
use super::call::{ask, call, check, code};
use super::event::Event;
use super::exposure::Exposure;
use super::gpu::{Entered, Gpu, Relaxed};
use super::handle::{Capture, Handle};
use crate::threads::lock;
use crate::{Error, Result};

const LEGACY: CUstream = CUstream(api::CU_STREAM_LEGACY);
const PER_THREAD: CUstream = CUstream(api::CU_STREAM_PER_THREAD);

/// A CUDA stream, in a GPU's primary context or in a green one. Clones are the same stream.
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
    pub(crate) handle: Handle,
    owner: Owner,
}

/// What destroys a stream.
#[derive(Clone)]
enum Owner {
    Unknown,
    Own(Arc<Created>),
    Other(#[expect(dead_code, reason = "it is only kept")] Arc<dyn Any + Send + Sync>),
}

impl Handle {
    /// The stream, for as long as something else keeps it alive.
    #[inline]
    pub(crate) fn lend(self) -> Stream {
        Stream {
            handle: self,
            owner: Owner::Unknown,
        }
    }
}

struct Created(Handle, Exposure);

impl Drop for Created {
    fn drop(&mut self) {
        let _entered = self.0.gpu.enter();
        // SAFETY: no clone is left. Work that is queued still finishes.
        unsafe { code!(cuStreamDestroy_v2(self.0.raw)) };
    }
}

impl Stream {
    /// Creates a non-blocking stream on the GPU with this ordinal.
    ///
    /// Where there is no driver or no such GPU, the error says what to do.
    pub fn new(device: u32) -> Result<Self> {
        Self::create(Gpu::get(device)?, api::CU_STREAM_NON_BLOCKING)
    }

    fn create(gpu: &'static Gpu, flags: u32) -> Result<Self> {
        let _entered = gpu.enter()?;
        // SAFETY: takes only a flag.
        let raw = unsafe { ask!(cuStreamCreate(flags)) }?;
        let context = gpu.context;
        let handle = Handle { raw, context, gpu };
        let owner = Owner::Own(Arc::new(Created(handle, Exposure::default())));
        Ok(Self { handle, owner })
    }

    /// The crate's own stream of this kind. No program knows it, so it never captures or goes.
    fn own(gpu: &'static Gpu, flags: u32) -> Result<Self> {
        static STREAMS: Mutex<Vec<(Stream, u32)>> = Mutex::new(Vec::new());
        let mut streams = lock(&STREAMS);
        match streams.iter().find(|it| it.0.gpu() == gpu && it.1 == flags) {
            Some((stream, _)) => Ok(stream.clone()),
            None => Self::create(gpu, flags).inspect(|it| streams.push((it.clone(), flags))),
        }
    }

    /// The stream for uploads that outlast a call.
    pub(crate) fn private(device: u32) -> Result<Self> {
        Self::own(Gpu::get(device)?, api::CU_STREAM_NON_BLOCKING)
    }

    /// A stream whose new work comes after all that is queued on this one, for waits and releases.
    ///
    /// That is this one, unless it is the legacy stream: to use that would spoil a blocking
    /// capture, which another thread may begin at any moment. A blocking stream waits for
    /// the legacy one implicitly, and has nothing to do with other blocking streams.
    pub(crate) fn stand_in(&self) -> Result<Self> {
        match self.is_legacy() && self.can_be_kept() {
            true => Self::own(self.gpu(), api::CU_STREAM_DEFAULT),
            false => Ok(self.clone()),
        }
    }

    /// The legacy default stream of the GPU with this ordinal.
    ///
    /// If a green context of that GPU is current, it is that context's, as for any
    /// CUDA call, and must not be used once the context is destroyed.
    pub fn legacy(device: u32) -> Result<Self> {
        // SAFETY: every context has this stream.
        unsafe { Self::from_raw(null_mut(), device) }
    }

    /// Borrows a `CUstream` of the GPU with this ordinal. Null is [`Stream::legacy`].
    ///
    /// Because the handle may then go, each copy that involves an
    /// [`Array`](crate::Array) also records an event on it.
    ///
    /// # Safety
    /// The handle must stay valid while the result, a clone of it, or an array
    /// allocated on it is in use.
    pub unsafe fn from_raw(handle: *mut c_void, device: u32) -> Result<Self> {
        let gpu = Gpu::get(device)?;
        let raw = CUstream(handle.expose_provenance().max(LEGACY.0));
        let (context, mut in_green) = (gpu.context, None);
        // SAFETY: the caller vouches for the handle, and a current context is alive.
        unsafe {
            if raw == LEGACY || raw == PER_THREAD {
                let current = ask!(cuCtxGetCurrent())?;
                if ![context, CUcontext(0)].contains(&current) {
                    let (raw, context) = (LEGACY, current);
                    // To ask a legacy stream for its context would spoil a blocking capture.
                    if (Handle { raw, context, gpu }).capture()? == Capture::Blocked {
                        return Err(Error::Capturing("cannot use the legacy stream"));
                    }
                    in_green = is_green(raw, context, gpu)?.then_some(current);
                }
            } else {
                let (_entered, mut own) = (gpu.enter()?, CUcontext(0));
                call!(cuStreamGetCtx(raw, &raw mut own))?;
                if own != context && !is_green(raw, own, gpu)? {
                    return Err(Error::ForeignContext(device));
                }
            }
        }
        let context = in_green.unwrap_or(context);
        Ok(Handle { raw, context, gpu }.lend())
    }

    /// Uses a `CUstream` that `owner` keeps alive. Copies record events as on [`Stream::from_raw`]'s,
    /// since any thread may capture on it.
    ///
    /// # Safety
    /// The handle must stay valid while `owner` lives.
    pub unsafe fn from_owner(
        handle: *mut c_void,
        device: u32,
        owner: Arc<dyn Any + Send + Sync>,
    ) -> Result<Self> {
        // SAFETY: every clone holds the owner.
        let handle = unsafe { Self::from_raw(handle, device) }?.handle;
        let owner = Owner::Other(owner);
        Ok(Self { handle, owner })
    }

    /// The `CUstream`.
    ///
    /// Any thread may then capture on it. So from the first call on, each copy that involves an
    /// [`Array`](crate::Array) also records an event on it.
    pub fn as_raw(&self) -> *mut c_void {
        if let Owner::Own(created) = &self.owner {
            created.1.expose(self.handle);
        }
        std::ptr::with_exposed_provenance_mut(self.handle.raw.0)
    }

    /// The `CUstream`, for a test that never captures on it and must not change how it is treated.
    #[cfg(feature = "tuning")]
    #[doc(hidden)]
    pub fn peek(&self) -> usize {
        self.handle.raw.0
    }

    /// The ordinal of its GPU.
    #[inline]
    pub fn device(&self) -> u32 {
        self.gpu().ordinal
    }

    /// Whether the stream is capturing a graph.
    pub fn is_capturing(&self) -> Result<bool> {
        Ok(self.capture()? == Capture::Active)
    }

    #[inline]
    pub(crate) fn gpu(&self) -> &'static Gpu {
        self.handle.gpu
    }

    /// Makes the context current in which its handle means this stream.
    #[inline]
    pub(crate) fn enter(&self) -> Result<Entered> {
        self.handle.enter()
    }

    #[inline]
    pub(crate) fn is_legacy(&self) -> bool {
        self.handle.raw == LEGACY
    }

    /// Whether a clone can be kept and used later, from any thread.
    #[inline]
    pub(crate) fn can_be_kept(&self) -> bool {
        match self.handle.raw {
            LEGACY => self.handle.context == self.gpu().context,
            PER_THREAD => false,
            _ => !matches!(self.owner, Owner::Unknown),
        }
    }

    /// Whether its work can go without an event until one is needed. That is so unless it may go, or be
    /// capturing on another thread by then. The legacy stream has a [stand-in](Self::stand_in).
    #[inline]
    pub(crate) fn can_be_asked_later(&self) -> bool {
        match &self.owner {
            Owner::Own(created) => !created.1.is_exposed(),
            _ => self.is_legacy() && self.can_be_kept(),
        }
    }

    /// Whether it is kept, but only a call that names it may use it.
    #[inline]
    pub(crate) fn is_out_of_reach(&self) -> bool {
        self.can_be_kept() && !self.can_be_asked_later()
    }

    /// If it is one of the crate's whose handle is out, the point after all its work until then.
    #[inline]
    pub(crate) fn exposed_at(&self) -> Option<&Arc<Event>> {
        match &self.owner {
            Owner::Own(created) => created.1.point(),
            _ => None,
        }
    }

    /// Runs `calls`, which use it on behalf of earlier work, unless another thread may be capturing on it.
    /// A stream that is only lent is the running call's to use.
    pub(crate) fn unasked<R>(&self, calls: impl FnOnce() -> R) -> Option<R> {
        let _held = match &self.owner {
            Owner::Own(created) => Some(created.1.hold()?),
            Owner::Other(_) if !self.is_legacy() => return None,
            _ => None,
        };
        Some(calls())
    }

    pub(crate) fn is_per_thread(&self) -> bool {
        self.handle.raw == PER_THREAD
    }

    /// A stream that means the same on every thread: this one, unless it is the
    /// per-thread default, which the legacy one is ordered with.
    pub(crate) fn lasting(&self) -> Self {
        let mut stream = self.clone();
        if self.is_per_thread() {
            stream.handle.raw = LEGACY;
        }
        stream
    }

    /// An even number that no other live stream has, but for per-thread defaults.
    #[inline]
    pub(crate) fn key(&self) -> usize {
        match self.handle.raw {
            LEGACY => self.handle.context.0,
            raw => raw.0,
        }
    }

    #[inline]
    pub(crate) fn capture(&self) -> Result<Capture> {
        self.handle.capture()
    }

    /// The graph that it is capturing, and into any `number` that capture's own.
    fn capture_info(&self, number: Option<&mut u64>) -> Result<CUgraph> {
        let _entered = self.enter()?;
        let (mut status, mut graph) = Default::default();
        // SAFETY: the handle is valid, and all answers but the status are optional.
        unsafe {
            call!(cuStreamGetCaptureInfo_v2(
                self.handle.raw,
                &raw mut status,
                number.map_or(null_mut(), std::ptr::from_mut),
                &raw mut graph,
                null_mut(),
                null_mut()
            ))
        }?;
        Ok(graph)
    }

    pub(super) fn captured_graph(&self) -> Result<CUgraph> {
        self.capture_info(None)
    }

    /// The number of its capture, which the calling thread must be adding work to. The
    /// driver crashes if another thread ends the capture while it reads that.
    pub(crate) fn capture_number(&self) -> Result<u64> {
        let mut number = 0;
        self.capture_info(Some(&mut number)).map(|_| number)
    }

    /// Whether `other`, which may be any thread's, is part of the capture that this stream is in.
    pub(crate) fn captures_with(&self, other: &Self) -> Result<bool> {
        Ok(other.is_capturing()? && other.captured_graph()? == self.captured_graph()?)
    }

    /// Blocks until it is idle. Its state must be [`Capture::None`].
    pub(crate) fn block(&self) -> Result<()> {
        let _state = (self.enter()?, Relaxed::new());
        // SAFETY: the handle is valid.
        unsafe { call!(cuStreamSynchronize(self.handle.raw)) }
    }
}

/// Whether `stream` belongs to a green context of `gpu`.
///
/// # Safety
/// It must be a live stream of `context`.
unsafe fn is_green(stream: CUstream, context: CUcontext, gpu: &Gpu) -> Result<bool> {
    let mut green = CUgreenCtx(0);
    // SAFETY: both handles are alive.
    unsafe {
        let _entered = Entered::new(context)?;
        match code!(cuStreamGetGreenCtx(stream, &raw mut green)) {
            // The driver is older than green contexts.
            api::CUDA_ERROR_NOT_FOUND => return Ok(false),
            code => check("cuStreamGetGreenCtx", code)?,
        }
        Ok(green.0 != 0 && ask!(cuCtxGetDevice())? == gpu.ordinal as i32)
    }
}

impl PartialEq for Stream {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.handle == other.handle
    }
}

impl Eq for Stream {}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Stream({:#x} on GPU {})",
            self.handle.raw.0,
            self.device()
        )
    }
}
