//! Compiles and launches the copy kernels, and users' own.

use std::ffi::{CString, c_void};
use std::sync::{Mutex, PoisonError};

use restride_kernels::copy::{Family, Kernel};

use super::api::{self, CUfunction, CUlaunchAttribute, CUlaunchConfig};
use super::call::{ask, call, error};
use super::gpu::{Entered, Gpu, Relaxed};
use super::stream::Stream;
use crate::error::unexpected;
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
            (Family::DirectMap, false) => embedded!("direct_map"),
            (Family::Columns, false) => embedded!("columns"),
            (Family::Join, false) => embedded!("join"),
            (_, true) => return None,
        };
        let head = |name: &str| format!(".entry {name}(");
        let mut named = text.replacen(&head(entry), &head(&self.name()), 1);
        // Older targets need more of them, and would spill.
        if let Some(registers) = self.kernel.registers().filter(|_| sm >= 90) {
            let body = named.find(&head(&self.name()))?;
            named.insert_str(
                body + named[body..].find('{')?,
                &format!(".maxnreg {registers}\n"),
            );
        }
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
        grid: [u32; 3],
        arguments: &mut [*mut c_void],
        stream: &Stream,
        _: &Entered,
    ) -> Result<()> {
        let gpu = stream.gpu();
        let function = self.loaded(gpu).map_or_else(|| self.compile(gpu), Ok)?;
        // SAFETY: the caller vouches for the arguments. Every copy kernel that may
        // start early waits for earlier ones itself.
        unsafe { launch(function, grid, arguments, stream, gpu.starts_early) }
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
        let function = load(&self.ptx(gpu.sm).ok_or_else(too_old)?, &self.name(), gpu)?;
        let mut functions = gpu
            .functions
            .write()
            .unwrap_or_else(PoisonError::into_inner);
        functions.insert((self.kernel, self.batched, self.cache), function);
        Ok(function)
    }
}

/// Compiles `ptx` and finds a kernel in it. The module stays for the life of the process.
fn load(ptx: &str, name: &str, gpu: &Gpu) -> Result<CUfunction> {
    let text = |text| CString::new(text).map_err(|_| unexpected("PTX with no zero byte", "one"));
    let (ptx, name, _state) = (text(ptx)?, text(name)?, (gpu.enter()?, Relaxed::new()));
    // SAFETY: both strings end in a zero byte.
    unsafe {
        let module = ask!(cuModuleLoadData(ptx.as_ptr().cast()))?;
        ask!(cuModuleGetFunction(module, name.as_ptr()))
    }
}

/// # Safety
/// The function's contract must hold for `arguments`, also if it starts `early`.
#[inline]
unsafe fn launch(
    function: CUfunction,
    [blocks, threads, shared_bytes]: [u32; 3],
    arguments: &mut [*mut c_void],
    stream: &Stream,
    early: bool,
) -> Result<()> {
    let config = CUlaunchConfig {
        gridDimX: [blocks, 1, 1],
        blockDimX: [threads, 1, 1],
        sharedMemBytes: shared_bytes,
        hStream: stream.handle.raw,
        attrs: &EARLY,
        numAttrs: early.into(),
    };
    // SAFETY: the caller vouches for the arguments.
    unsafe {
        call!(cuLaunchKernelEx(
            &config,
            function,
            arguments.as_mut_ptr(),
            std::ptr::null_mut()
        ))
    }
}

/// Queues a user's kernel. Its first use on a GPU compiles it.
///
/// # Safety
/// The kernel's contract must hold for `arguments`.
pub(crate) unsafe fn launch_named(
    ptx: &'static str,
    name: &'static str,
    grid: [u32; 3],
    arguments: &mut [*mut c_void],
    stream: &Stream,
) -> Result<()> {
    let (gpu, key) = (stream.gpu(), (ptx.as_ptr().addr(), ptx.len(), name));
    let known = lock(&gpu.named).get(&key).copied();
    let function = match known {
        Some(function) => function,
        None => {
            let function = load(ptx, name, gpu)?;
            *lock(&gpu.named).entry(key).or_insert(function)
        }
    };
    let _entered = stream.enter()?;
    // SAFETY: the caller vouches for the arguments.
    unsafe { launch(function, grid, arguments, stream, false) }
}
