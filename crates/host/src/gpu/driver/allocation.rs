//! Pinned, device and managed memory.

use std::sync::OnceLock;

use super::api::{self, CUmemPoolProps, CUmemoryPool};
use super::call::{ask, call, code};
use super::gpu::{Gpu, Relaxed};
use super::stream::Stream;
use crate::threads::lock;
use crate::{Error, Memory, Result};

/// The freed bytes that a pool keeps. The default pool gives all back at each
/// synchronisation, which makes the next allocation slow.
pub(crate) const KEPT_BYTES: usize = 64 << 20;

/// Memory from the driver. Dropping it frees it at once, so all work on it must be done.
/// Unless it [is pooled](Allocation::is_pooled), that drop also does what [`drain`] does.
pub(crate) struct Allocation {
    address: u64,
    pub(crate) bytes: usize,
    pub(crate) memory: Memory,
    pub(crate) gpu: &'static Gpu,
}

impl Allocation {
    /// Allocates memory that is ready in the order of `stream`, which must not be capturing.
    pub(crate) fn new(bytes: usize, memory: Memory, stream: &Stream) -> Result<Self> {
        let (gpu, size) = (stream.gpu(), bytes.max(1));
        let _state = (gpu.enter()?, Relaxed::new());
        // SAFETY: these calls take plain values and valid handles.
        let address = unsafe {
            match memory {
                Memory::Device(_) if gpu.has_pools => {
                    let (pool, _entered) = (pool(gpu)?, stream.enter()?);
                    ask!(cuMemAllocFromPoolAsync(size, pool, stream.handle.raw))
                }
                Memory::Device(_) => ask!(cuMemAlloc_v2(size)),
                Memory::Managed => ask!(cuMemAllocManaged(size, api::CU_MEM_ATTACH_GLOBAL)),
                Memory::Pinned | Memory::Host => pin(size),
            }
        };
        match address {
            Ok(address) => Ok(Self {
                address,
                bytes,
                memory,
                gpu,
            }),
            Err(Error::Cuda {
                code: api::CUDA_ERROR_OUT_OF_MEMORY,
                ..
            }) => Err(Error::OutOfMemory { bytes, memory }),
            Err(error) => Err(error),
        }
    }

    pub(crate) fn address(&self) -> *mut u8 {
        self.address as *mut u8
    }

    /// Whether it can be freed without waiting for the GPU.
    pub(crate) fn is_pooled(&self) -> bool {
        self.memory.device().is_some() && self.gpu.has_pools
    }

    /// Writes zeros: at once to pinned memory, and otherwise in the order of `stream`.
    ///
    /// # Safety
    /// Nothing else may use it meanwhile, and it must stay until that is done.
    pub(crate) unsafe fn clear(&self, stream: &Stream) -> Result<()> {
        let _entered = stream.enter()?;
        // SAFETY: it is `bytes` long, and the host can write it if it is pinned.
        unsafe {
            match self.memory {
                Memory::Pinned => self.address().write_bytes(0, self.bytes),
                _ => call!(cuMemsetD8Async(
                    self.address,
                    0,
                    self.bytes,
                    stream.handle.raw
                ))?,
            }
        }
        Ok(())
    }

    /// Queues the release of pooled memory, or gives it back if the driver refuses.
    ///
    /// # Safety
    /// All work on it must come before this point of `stream`.
    pub(crate) unsafe fn free_on(self, stream: &Stream) -> Result<(), Self> {
        let Ok(_entered) = stream.enter() else {
            return Err(self);
        };
        let _relaxed = Relaxed::new();
        // SAFETY: the address came from a pool, and success forgets it.
        if unsafe { code!(cuMemFreeAsync(self.address, stream.handle.raw)) } != 0 {
            return Err(self);
        }
        std::mem::forget(self);
        Ok(())
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let _state = (self.gpu.enter(), Relaxed::new());
        // SAFETY: the address came from the matching call, and is freed once.
        unsafe {
            match self.memory {
                Memory::Device(_) | Memory::Managed => code!(cuMemFree_v2(self.address)),
                Memory::Pinned | Memory::Host => code!(cuMemFreeHost(self.address as _)),
            }
        };
    }
}

fn pin(bytes: usize) -> Result<u64> {
    // SAFETY: takes plain values.
    unsafe { ask!(cuMemHostAlloc(bytes, api::CU_MEMHOSTALLOC_PORTABLE)) }.map(|host| host as u64)
}

/// The GPU's pool, made on first use.
fn pool(gpu: &Gpu) -> Result<CUmemoryPool> {
    let mut slot = lock(&gpu.pool);
    if let Some(pool) = *slot {
        return Ok(pool);
    }
    let properties = CUmemPoolProps {
        allocType: api::CU_MEM_ALLOCATION_TYPE_PINNED,
        handleTypes: 0,
        location: [api::CU_MEM_LOCATION_TYPE_DEVICE, gpu.ordinal],
        win32SecurityAttributes: [0; 9],
    };
    let (threshold, mut kept) = (api::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, KEPT_BYTES as u64);
    // SAFETY: both calls get valid values of the types that they read.
    unsafe {
        let pool = *slot.insert(ask!(cuMemPoolCreate(&properties))?);
        call!(cuMemPoolSetAttribute(
            pool,
            threshold,
            (&raw mut kept).cast()
        ))
        .map(|()| pool)
    }
}

/// Blocks until all work that is queued on any stream of `gpu` is done. Other threads'
/// launches wait meanwhile, so this is the last resort.
///
/// `cuCtxSynchronize` and `cuCtxRecordEvent` would spoil every capture, in any mode, and
/// no call says whether there is one. But the driver cannot know which kernels use a
/// block of pinned memory, so it waits for all before it frees one, and captures survive that.
pub(crate) fn drain(gpu: &Gpu) -> Result<()> {
    // With one byte pinned for good, a second costs microseconds and not milliseconds.
    static ANCHOR: OnceLock<Option<u64>> = OnceLock::new();
    let _state = (gpu.enter()?, Relaxed::new());
    ANCHOR.get_or_init(|| pin(1).ok());
    let byte = pin(1)?;
    // SAFETY: nothing else knows the address.
    unsafe { call!(cuMemFreeHost(byte as _)) }
}
