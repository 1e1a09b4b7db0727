//! Kernels that are launched straight through the driver, as another library's would be.

use std::collections::HashMap;
use std::ffi::{CString, c_void};
use std::sync::Mutex;

use anyhow::{Context, Result};
use restride::cuda::Stream;
use restride::tuning::{Function, Kernel, Method, Trial};
use restride::{Cache, View, ViewMut};
use restride_tests::{ask, call};

/// One copy, whose views must outlive its launches. It needs sm_90 or later to start early.
pub struct Bare {
    function: usize,
    trial: Trial,
    addresses: [usize; 2],
}

impl Bare {
    /// Plans a copy between views whose first elements are their lowest. A context must be current.
    pub fn new(dst: &ViewMut, src: &View, method: Option<Method>) -> Result<Self> {
        static LOADED: Mutex<Option<HashMap<Kernel, usize>>> = Mutex::new(None);
        let trial = Trial::new(dst, src, method)?.context("there is nothing to launch")?;
        let (kernel, batched, cache) = (trial.kernel(), false, Cache::Normal);
        let (mut major, mut minor) = (0i32, 0i32);
        call!(cuDeviceComputeCapability(
            &raw mut major,
            &raw mut minor,
            0i32
        ));
        let ptx = Function {
            kernel,
            batched,
            cache,
        }
        .ptx(10 * major + minor)
        .context("the GPU is too old")?;
        let (ptx, name) = (CString::new(ptx)?, CString::new(kernel.to_string())?);
        let function = *LOADED
            .lock()
            .unwrap()
            .get_or_insert_default()
            .entry(kernel)
            .or_insert_with(|| {
                let module = ask!(cuModuleLoadData(ptx.as_ptr()));
                ask!(cuModuleGetFunction(module, name.as_ptr()))
            });
        let addresses = [dst.as_ptr().addr(), src.as_ptr().addr()];
        Ok(Self {
            function,
            trial,
            addresses,
        })
    }

    /// Queues it. If it is `early`, it may start before the kernel ahead of it ends, as the library's do.
    #[inline]
    pub fn launch(&self, stream: &Stream, early: bool) {
        let arguments: [*const c_void; 3] = [
            (&raw const self.addresses[0]).cast(),
            (&raw const self.addresses[1]).cast(),
            self.trial.params().as_ptr().cast(),
        ];
        // A `CUlaunchConfig`, and its one attribute.
        let ([blocks, threads, shared], attribute) =
            (self.trial.grid(), [6u64, 1, 0, 0, 0, 0, 0, 0, 0]);
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let config = [
            pair(blocks, 1),
            pair(1, threads),
            pair(1, 1),
            pair(shared, 0),
            stream.as_raw() as u64,
            attribute.as_ptr() as u64,
            early.into(),
        ];
        call!(cuLaunchKernelEx(
            config.as_ptr(),
            self.function,
            arguments.as_ptr(),
            0usize
        ));
    }
}
