//! One GPU: its primary context and the kernels loaded in it.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::sync::{Mutex, OnceLock, PoisonError};

use restride_layout::for_each_kernel;
use restride_layout::launch::KERNELS;

use super::call::{ask, beside_capture, call, code, error, sys};
use super::launch::LaunchEx;
use crate::Result;

const TARGETS: [i32; 3] = [75, 80, 90];

macro_rules! module {
    ($($name:expr),*) => {
        (
            concat!($($name,)* "\0"),
            [
                concat!(include_str!(concat!("../../ptx/sm_75/", $($name,)* ".ptx")), "\0"),
                concat!(include_str!(concat!("../../ptx/sm_80/", $($name,)* ".ptx")), "\0"),
                concat!(include_str!(concat!("../../ptx/sm_90/", $($name,)* ".ptx")), "\0"),
            ],
        )
    };
}

macro_rules! embed {
    ($(($name:ident, $($rest:tt)*))*) => {
        /// Each kernel's name and its PTX for each of [`TARGETS`], then the same for batches.
        static MODULES: [(&str, [&str; TARGETS.len()]); 2 * KERNELS.len()] =
            [$(module!(stringify!($name)),)* $(module!("batch_", stringify!($name)),)*];
    };
}
for_each_kernel!(embed);

/// Lives as long as the process, as do the context and modules that it holds.
pub(crate) struct Gpu {
    pub(crate) ordinal: u32,
    pub(crate) context: sys::CUcontext,
    /// Which of a kernel's modules to load.
    variant: usize,
    /// Set if those modules can start before the kernel ahead of them ends.
    pub(super) launch_early: Option<LaunchEx>,
    functions: [OnceLock<sys::CUfunction>; 2 * KERNELS.len()],
    /// Where device arrays come from.
    pool: OnceLock<usize>,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Gpu {}
// SAFETY: as above.
unsafe impl Sync for Gpu {}

impl Gpu {
    pub(crate) fn get(ordinal: u32) -> Result<&'static Self> {
        static OPEN: Mutex<Vec<&Gpu>> = Mutex::new(Vec::new());
        let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(gpu) = open.iter().find(|gpu| gpu.ordinal == ordinal) {
            return Ok(gpu);
        }
        let gpu = Box::leak(Box::new(Self::open(ordinal)?));
        open.push(gpu);
        Ok(gpu)
    }

    fn open(ordinal: u32) -> Result<Self> {
        use sys::CUdevice_attribute::*;
        // SAFETY: these calls take plain values, and the driver checks them. The
        // address that it gives is null or that of the function named.
        unsafe {
            call!(cuInit(0))?;
            let device = ask!(cuDeviceGet(i32::try_from(ordinal).unwrap_or(-1)))?;
            let major = ask!(cuDeviceGetAttribute(
                CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                device
            ))?;
            let minor = ask!(cuDeviceGetAttribute(
                CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
                device
            ))?;
            // The variable lets a newer GPU test the code for older ones.
            let limit = std::env::var("RESTRIDE_SM")
                .ok()
                .filter(|_| cfg!(feature = "tuning"))
                .and_then(|sm| sm.parse().ok());
            let sm = (10 * major + minor).min(limit.unwrap_or(i32::MAX));
            let Some(variant) = TARGETS.iter().rposition(|&target| target <= sm) else {
                let code = sys::CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU as u32;
                return Err(error("cuModuleLoadData", code));
            };
            // Older drivers cannot capture such a launch in a graph.
            let mut launch_early = std::ptr::null_mut();
            if sm >= 90 && ask!(cuDriverGetVersion())? >= 12030 {
                call!(cuGetProcAddress(
                    c"cuLaunchKernelEx".as_ptr(),
                    &raw mut launch_early,
                    12000,
                    0
                ))?;
            }
            Ok(Self {
                ordinal,
                context: ask!(cuDevicePrimaryCtxRetain(device))?,
                variant,
                launch_early: std::mem::transmute::<*mut c_void, Option<LaunchEx>>(launch_early),
                functions: [const { OnceLock::new() }; 2 * KERNELS.len()],
                pool: OnceLock::new(),
            })
        }
    }

    /// Makes the context current until the guard is dropped.
    #[inline]
    pub(crate) fn enter(&self) -> Result<Entered> {
        // SAFETY: the context is retained for good.
        unsafe {
            let pushed = ask!(cuCtxGetCurrent())? != self.context;
            if pushed {
                call!(cuCtxPushCurrent_v2(self.context))?;
            }
            Ok(Entered {
                pushed,
                thread: PhantomData,
            })
        }
    }

    /// The pool of device memory, made on first use.
    pub(super) fn pool(&self, _: &Entered) -> Result<sys::CUmemoryPool> {
        if self.pool.get().is_none() {
            let pool = super::allocation::create_pool(self.ordinal as i32)?;
            if self.pool.set(pool as usize).is_err() {
                // SAFETY: another thread's pool came first, and this one is unused.
                unsafe { code!(cuMemPoolDestroy(pool)) };
            }
        }
        Ok(*self.pool.wait() as _)
    }

    /// The kernel with this index in [`MODULES`], compiled on first use.
    #[inline]
    pub(crate) fn function(&self, kernel: usize, _: &Entered) -> Result<sys::CUfunction> {
        match self.functions[kernel].get() {
            Some(&function) => Ok(function),
            None => self.load(kernel),
        }
    }

    #[cold]
    fn load(&self, kernel: usize) -> Result<sys::CUfunction> {
        static LOADING: Mutex<()> = Mutex::new(());
        let _alone = LOADING.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&function) = self.functions[kernel].get() {
            return Ok(function);
        }
        let (name, ptx) = MODULES[kernel];
        // SAFETY: both strings end in a zero byte.
        let function = beside_capture(|| unsafe {
            let module = ask!(cuModuleLoadData(ptx[self.variant].as_ptr().cast()))?;
            ask!(cuModuleGetFunction(module, name.as_ptr().cast()))
        })?;
        Ok(*self.functions[kernel].get_or_init(|| function))
    }
}

/// Proof that a GPU's context is current. Dropping it restores the caller's.
pub(crate) struct Entered {
    pushed: bool,
    thread: PhantomData<*const ()>,
}

impl Drop for Entered {
    #[inline]
    fn drop(&mut self) {
        if self.pushed {
            // SAFETY: pops what `enter` pushed on this thread.
            unsafe { code!(cuCtxPopCurrent_v2(std::ptr::null_mut())) };
        }
    }
}
