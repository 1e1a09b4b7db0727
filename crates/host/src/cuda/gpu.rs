//! One GPU: its primary context and the kernels loaded in it.

use std::ffi::CString;
use std::marker::PhantomData;
use std::sync::{Mutex, OnceLock, PoisonError};

use restride_layout::for_each_kernel;
use restride_layout::launch::KERNELS;

use super::driver::{ask, beside_capture, call, check, code, sys};
use crate::Result;

macro_rules! embed {
    ($(($name:ident, $($rest:tt)*))*) => {
        /// For each kernel, its PTX for sm_75 and for sm_80.
        const PTX: &[[&str; 2]] = &[$([
            concat!(include_str!(concat!("../../ptx/sm_75/", stringify!($name), ".ptx")), "\0"),
            concat!(include_str!(concat!("../../ptx/sm_80/", stringify!($name), ".ptx")), "\0"),
        ]),*];
    };
}
for_each_kernel!(embed);

/// Lives as long as the process, as do the context and modules that it holds.
pub(crate) struct Gpu {
    pub(crate) ordinal: u32,
    pub(crate) context: sys::CUcontext,
    /// Which of a kernel's modules to load.
    variant: usize,
    functions: [OnceLock<sys::CUfunction>; KERNELS.len()],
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
        // SAFETY: these calls take plain values, and the driver checks them.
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
            if (major, minor) < (7, 5) {
                check(
                    "cuModuleLoadData",
                    sys::CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU as u32,
                )?;
            }
            // The switch lets a newer GPU test the code for older ones.
            let oldest = major < 8 || std::env::var_os("RESTRIDE_FORCE_SM75").is_some();
            Ok(Self {
                ordinal,
                context: ask!(cuDevicePrimaryCtxRetain(device))?,
                variant: usize::from(!oldest),
                functions: [const { OnceLock::new() }; KERNELS.len()],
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

    /// The kernel with this index, compiled on first use.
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
        let name = CString::new(KERNELS[kernel].name).unwrap_or_default();
        // SAFETY: both strings end in a zero byte.
        let function = beside_capture(|| unsafe {
            let module = ask!(cuModuleLoadData(PTX[kernel][self.variant].as_ptr().cast()))?;
            ask!(cuModuleGetFunction(module, name.as_ptr()))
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
