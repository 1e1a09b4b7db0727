//! One GPU and its primary context, and the calling thread's state in the driver.

use std::marker::PhantomData;
use std::sync::atomic::AtomicUsize;
use std::sync::{Mutex, Once, OnceLock, RwLock};

use hashbrown::HashMap;
use restride_kernels::copy::Kernel;

use super::api::{self, CUcontext, CUevent, CUfunction, CUmemoryPool};
use super::call::{ask, call, code};
use super::load;
use crate::gpu::plan::GpuSize;
use crate::threads::lock;
use crate::{Cache, Result};

/// Lives as long as the process, as do the context and all else that it holds.
pub(crate) struct Gpu {
    pub(crate) ordinal: u32,
    pub(super) context: CUcontext,
    /// The compute capability, such as 90.
    pub(super) sm: i32,
    /// Whether a copy kernel may start before the kernel ahead of it ends.
    pub(super) starts_early: bool,
    pub(super) has_pools: bool,
    pub(crate) size: GpuSize,
    /// The kernels that have been compiled, by whether they are for batches and their policy.
    pub(super) functions: RwLock<HashMap<(Kernel, bool, Cache), CUfunction>>,
    /// Users' kernels, by the address and the length of their PTX and their names.
    pub(super) named: Mutex<HashMap<(usize, usize, &'static str), CUfunction>>,
    pub(super) pool: Mutex<Option<CUmemoryPool>>,
    /// Events that are free to be recorded again, which takes a fifth of the time of a new one.
    pub(super) spare_events: Mutex<Vec<CUevent>>,
    /// About how many freed bytes the pool has not given back to the system.
    pub(crate) idle_bytes: AtomicUsize,
}

static OPEN: Mutex<Vec<&Gpu>> = Mutex::new(Vec::new());

impl Gpu {
    /// Those that this process has used so far.
    pub(crate) fn all() -> Vec<&'static Self> {
        if load::is_forked() {
            Vec::new()
        } else {
            lock(&OPEN).clone()
        }
    }

    pub(crate) fn get(ordinal: u32) -> Result<&'static Self> {
        load::load()?;
        let mut open = lock(&OPEN);
        if let Some(gpu) = open.iter().find(|gpu| gpu.ordinal == ordinal) {
            return Ok(gpu);
        }
        let gpu = Box::leak(Box::new(Self::open(ordinal)?));
        open.push(gpu);
        Ok(gpu)
    }

    fn open(ordinal: u32) -> Result<Self> {
        let _relaxed = Relaxed::new();
        // SAFETY: these calls take plain values, which the driver checks.
        unsafe {
            start()?;
            let device = ask!(cuDeviceGet(i32::try_from(ordinal).unwrap_or(-1)))?;
            let attribute = |name| ask!(cuDeviceGetAttribute(name, device));
            let count = |name| attribute(name).map(|count| count.max(1) as u32);
            let sm = 10 * attribute(api::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
                + attribute(api::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
            // The variable lets a newer GPU test the code for older ones.
            let limit = std::env::var("RESTRIDE_SM")
                .ok()
                .filter(|_| cfg!(feature = "tuning"))
                .and_then(|sm| sm.parse().ok());
            let sm = sm.min(limit.unwrap_or(i32::MAX));
            Ok(Self {
                ordinal,
                sm,
                // Older drivers cannot capture such a launch in a graph.
                starts_early: sm >= 90 && ask!(cuDriverGetVersion())? >= 12030,
                has_pools: attribute(api::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0,
                size: GpuSize {
                    processors: count(api::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
                    cache_bytes: count(api::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?,
                    shared_bytes: count(
                        api::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR,
                    )?,
                    threads: count(api::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
                },
                context: ask!(cuDevicePrimaryCtxRetain(device))?,
                functions: RwLock::default(),
                named: Mutex::default(),
                pool: Mutex::new(None),
                spare_events: Mutex::default(),
                idle_bytes: AtomicUsize::new(0),
            })
        }
    }

    /// Makes the primary context current until the guard is dropped.
    #[inline]
    pub(crate) fn enter(&self) -> Result<Entered> {
        // SAFETY: the context is retained for good.
        unsafe { Entered::new(self.context) }
    }
}

impl PartialEq for Gpu {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

/// How many GPUs the driver lists: none if there is no driver.
///
/// It makes no context, but starts the driver, so a child forked later cannot use a GPU.
///
/// ```
/// use restride::cuda::{Stream, device_count};
///
/// // For a GPU that is not there, `Stream::new` says why.
/// assert!(Stream::new(device_count()).is_err());
/// ```
pub fn device_count() -> u32 {
    count().map_or(0, i32::unsigned_abs)
}

fn count() -> Result<i32> {
    start()?;
    // SAFETY: it only writes its answer.
    unsafe { ask!(cuDeviceGetCount()) }
}

/// Starts the driver, after which no forked child can use it.
fn start() -> Result<()> {
    static WATCH: Once = Once::new();
    load::load()?;
    // SAFETY: it takes a plain value.
    unsafe { call!(cuInit(0)) }.map(|()| WATCH.call_once(load::watch_for_forks))
}

/// Whether the host may touch managed memory while a kernel runs. On Windows, in WSL
/// and on Jetson, that is a crash, even if the kernel uses other memory.
pub(crate) fn managed_is_shared() -> Result<bool> {
    static SHARED: OnceLock<bool> = OnceLock::new();
    if let Some(&shared) = SHARED.get() {
        return Ok(shared);
    }
    if !load::is_present() {
        return Ok(true);
    }
    let (name, mut shared) = (api::CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, true);
    for ordinal in 0..count()? {
        // SAFETY: these calls take plain values, which the driver checks.
        unsafe {
            let device = ask!(cuDeviceGet(ordinal))?;
            shared &= ask!(cuDeviceGetAttribute(name, device))? != 0;
        }
    }
    Ok(*SHARED.get_or_init(|| shared))
}

/// Proof that a context is current. Dropping it restores the caller's.
pub(crate) struct Entered {
    pushed: bool,
    thread: PhantomData<*const ()>,
}

impl Entered {
    /// # Safety
    /// The context must outlive the result.
    #[inline]
    pub(super) unsafe fn new(context: CUcontext) -> Result<Self> {
        // SAFETY: the context is alive.
        unsafe {
            let pushed = ask!(cuCtxGetCurrent())? != context;
            if pushed {
                call!(cuCtxPushCurrent_v2(context))?;
            }
            Ok(Self {
                pushed,
                thread: PhantomData,
            })
        }
    }
}

impl Drop for Entered {
    #[inline]
    fn drop(&mut self) {
        if self.pushed {
            // SAFETY: pops what `new` pushed on this thread.
            unsafe { code!(cuCtxPopCurrent_v2(std::ptr::null_mut())) };
        }
    }
}

/// While it lives, this thread may wait, ask, allocate and free beside a graph capture.
/// Otherwise each of those fails and spoils the capture, even another thread's.
pub(crate) struct Relaxed {
    mode: api::CUstreamCaptureMode,
    thread: PhantomData<*const ()>,
}

impl Relaxed {
    /// `None` if the driver has not started, in which case nothing is capturing.
    pub(crate) fn new() -> Option<Self> {
        let mut mode = api::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: swaps this thread's mode with a valid one.
        let swapped = unsafe { code!(cuThreadExchangeStreamCaptureMode(&raw mut mode)) } == 0;
        swapped.then(|| Self {
            mode,
            thread: PhantomData,
        })
    }
}

impl Drop for Relaxed {
    fn drop(&mut self) {
        // SAFETY: swaps the mode back.
        unsafe { code!(cuThreadExchangeStreamCaptureMode(&raw mut self.mode)) };
    }
}
