//! The embedded copy kernels: compiling and launching them.

use std::ffi::c_void;
use std::sync::Mutex;

use restride_layout::for_each_kernel;
use restride_layout::launch::KERNELS;

use super::api::{self, CUfunction, CUlaunchAttribute, CUlaunchConfig};
use super::call::{ask, call, error};
use super::gpu::{Entered, Gpu, Relaxed};
use super::stream::Stream;
use crate::Result;
use crate::threads::lock;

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

/// Lets a kernel do its setup while the one before it ends.
const EARLY: CUlaunchAttribute = CUlaunchAttribute {
    id: api::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
    value: [1, 0, 0, 0, 0, 0, 0, 0],
};

/// A copy kernel, by its index in [`KERNELS`].
#[derive(Clone, Copy)]
pub(crate) enum Kernel {
    Single(usize),
    Batch(usize),
}

impl Kernel {
    /// Queues it with so many blocks, threads and shared bytes. The first use compiles it.
    ///
    /// # Safety
    /// The kernel's contract must hold for `arguments`, which the driver copies.
    #[inline]
    pub(crate) unsafe fn launch(
        self,
        [blocks, threads, shared_bytes]: [u32; 3],
        arguments: &mut [*mut c_void],
        stream: &Stream,
        _: &Entered,
    ) -> Result<()> {
        let gpu = stream.gpu();
        let index = match self {
            Self::Single(index) => index,
            Self::Batch(index) => KERNELS.len() + index,
        };
        let function = match gpu.functions[index].get() {
            Some(&function) => function,
            None => compile(gpu, index)?,
        };
        let config = CUlaunchConfig {
            gridDimX: [blocks, 1, 1],
            blockDimX: [threads, 1, 1],
            sharedMemBytes: shared_bytes,
            hStream: stream.handle.raw,
            attrs: &EARLY,
            numAttrs: gpu.starts_early.into(),
        };
        let (arguments, none) = (arguments.as_mut_ptr(), std::ptr::null_mut());
        // SAFETY: the caller vouches for the arguments. Every copy kernel that may
        // start early waits for earlier ones itself.
        unsafe { call!(cuLaunchKernelEx(&config, function, arguments, none)) }
    }
}

#[cold]
fn compile(gpu: &Gpu, index: usize) -> Result<CUfunction> {
    static COMPILING: Mutex<()> = Mutex::new(());
    let _alone = lock(&COMPILING);
    if let Some(&function) = gpu.functions[index].get() {
        return Ok(function);
    }
    let target = TARGETS.iter().rposition(|&target| target <= gpu.sm);
    let target =
        target.ok_or_else(|| error("cuModuleLoadData", api::CUDA_ERROR_NO_BINARY_FOR_GPU))?;
    let (name, ptx) = MODULES[index];
    let _state = (gpu.enter()?, Relaxed::new());
    // SAFETY: both strings end in a zero byte.
    let function = unsafe {
        let module = ask!(cuModuleLoadData(ptx[target].as_ptr().cast()))?;
        ask!(cuModuleGetFunction(module, name.as_ptr().cast()))?
    };
    Ok(*gpu.functions[index].get_or_init(|| function))
}
