//! Compiles and launches the copy kernels.

use std::ffi::{CString, c_void};
use std::sync::{Mutex, PoisonError};

use restride_kernels::copy::{Family, Kernel};

use super::api::{self, CUfunction, CUlaunchAttribute, CUlaunchConfig};
use super::call::{ask, call, error};
use super::gpu::{Entered, Gpu, Relaxed};
use super::stream::Stream;
use crate::threads::lock;
use crate::{Cache, Result};

/// Lets a kernel do its setup while the one before it ends.
const EARLY: CUlaunchAttribute = CUlaunchAttribute {
    id: api::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
    value: [1, 0, 0, 0, 0, 0, 0, 0],
};

/// A copy kernel, for single copies or for batches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Function {
    /// Its family and constants.
    pub kernel: Kernel,
    /// Whether its blocks take their work from a table.
    pub batched: bool,
    /// What it leaves in the L2 cache.
    pub cache: Cache,
}

impl Function {
    /// Its name, which profilers show.
    fn name(self) -> String {
        format!(
            "{}{}",
            if self.batched { "batch_" } else { "" },
            self.kernel
        )
    }

    /// Its PTX for a GPU of this compute capability, if there is any.
    pub fn ptx(self, sm: i32) -> Option<String> {
        macro_rules! embedded {
            ($entry:expr) => {
                (
                    $entry,
                    match sm {
                        ..75 => return None,
                        75..80 => include_str!(concat!("../../../ptx/sm_75/", $entry, ".ptx")),
                        80..90 => include_str!(concat!("../../../ptx/sm_80/", $entry, ".ptx")),
                        90.. => include_str!(concat!("../../../ptx/sm_90/", $entry, ".ptx")),
                    },
                )
            };
        }
        let (entry, text) = match (self.kernel.family, self.batched) {
            (Family::Direct, false) => embedded!("direct"),
            (Family::Direct, true) => embedded!("batch_direct"),
            (Family::Deep, false) => embedded!("deep"),
            (Family::Deep, true) => embedded!("batch_deep"),
            (Family::Tile, false) => embedded!("tile"),
            (Family::Tile, true) => embedded!("batch_tile"),
            (Family::Shuffle, false) => embedded!("shuffle"),
            (Family::Matrix, false) => embedded!("matrix"),
            (Family::Map, false) => embedded!("map"),
            (Family::Join, false) => embedded!("join"),
            (_, true) => return None,
        };
        let head = |name: &str| format!(".entry {name}(");
        let named = text.replacen(&head(entry), &head(&self.name()), 1);
        let fill =
            |text: String, (name, value)| text.replace(&format!("{name};"), &format!("{value};"));
        Some(self.kernel.constants(self.cache).fold(named, fill))
    }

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
        let function = self.loaded(gpu).map_or_else(|| self.compile(gpu), Ok)?;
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

    #[inline]
    fn loaded(self, gpu: &Gpu) -> Option<CUfunction> {
        let functions = gpu.functions.read().unwrap_or_else(PoisonError::into_inner);
        functions
            .get(&(self.kernel, self.batched, self.cache))
            .copied()
    }

    #[cold]
    fn compile(self, gpu: &Gpu) -> Result<CUfunction> {
        // Launches of other kernels go on meanwhile.
        static COMPILING: Mutex<()> = Mutex::new(());
        let _alone = lock(&COMPILING);
        if let Some(function) = self.loaded(gpu) {
            return Ok(function);
        }
        let too_old = || error("cuModuleLoadData", api::CUDA_ERROR_NO_BINARY_FOR_GPU);
        let [name, ptx] = [self.name(), self.ptx(gpu.sm).ok_or_else(too_old)?]
            .map(|text| CString::new(text).expect("PTX has no zero byte"));
        let _state = (gpu.enter()?, Relaxed::new());
        // SAFETY: both strings end in a zero byte.
        let function = unsafe {
            let module = ask!(cuModuleLoadData(ptx.as_ptr().cast()))?;
            ask!(cuModuleGetFunction(module, name.as_ptr()))?
        };
        let mut functions = gpu
            .functions
            .write()
            .unwrap_or_else(PoisonError::into_inner);
        functions.insert((self.kernel, self.batched, self.cache), function);
        Ok(function)
    }
}
