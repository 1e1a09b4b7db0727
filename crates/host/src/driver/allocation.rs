//! Pinned, device and managed memory: getting it, and giving it back in time.

use super::call::{OUT_OF_MEMORY, ask, beside_capture, call, code, sys};
use super::release::retry_stuck;
use super::stream::Stream;
use super::tracker::Tracker;
use crate::memory::Access;
use crate::{Error, Memory, Result};

/// Makes a pool that keeps a little freed memory. The default pool gives all back
/// at each synchronisation, which makes the next allocation slow.
pub(super) fn create_pool(device: sys::CUdevice) -> Result<sys::CUmemoryPool> {
    let properties = sys::CUmemPoolProps {
        allocType: sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
        handleTypes: sys::CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_NONE,
        location: sys::CUmemLocation {
            type_: sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE,
            id: device,
        },
        win32SecurityAttributes: std::ptr::null_mut(),
        reserved: [0; 64],
    };
    let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
    let mut kept: u64 = 64 << 20;
    // SAFETY: both calls get valid values of the types that they read.
    beside_capture(|| unsafe {
        let pool = ask!(cuMemPoolCreate(&raw const properties))?;
        call!(cuMemPoolSetAttribute(
            pool,
            threshold,
            (&raw mut kept).cast()
        ))
        .map(|()| pool)
    })
}

/// Frees its memory when dropped, which must come after all work that uses it.
pub(crate) struct Allocation {
    pub(crate) address: u64,
    memory: Memory,
    /// Has the release, if that is stream-ordered.
    stream: Stream,
    /// Whether work on unknown streams may use it, which the release must wait for.
    pub(super) escaped: bool,
}

impl Allocation {
    /// Allocates in the order of `stream`, to be released in that of `home`.
    pub(crate) fn new(
        bytes: usize,
        memory: Memory,
        home: &Stream,
        stream: &Stream,
    ) -> Result<Self> {
        let entered = stream.gpu.enter()?;
        stream.check_not_capturing("cannot allocate")?;
        let size = bytes.max(1);
        let global = sys::CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL as u32;
        // SAFETY: these calls take plain values and a valid stream.
        let address = beside_capture(|| unsafe {
            match memory {
                Memory::Device(_) => ask!(cuMemAllocFromPoolAsync(
                    size,
                    stream.gpu.pool(&entered)?,
                    stream.raw()
                )),
                Memory::Managed => ask!(cuMemAllocManaged(size, global)),
                _ => ask!(cuMemHostAlloc(size, sys::CU_MEMHOSTALLOC_PORTABLE))
                    .map(|host| host as u64),
            }
        });
        match address {
            Ok(address) => Ok(Self {
                address,
                memory,
                stream: home.clone(),
                escaped: false,
            }),
            Err(Error::Cuda {
                code: OUT_OF_MEMORY,
                ..
            }) => Err(Error::OutOfMemory { bytes, memory }),
            Err(error) => Err(error),
        }
    }

    /// Whether dropping it queues the release on its stream.
    pub(super) fn is_stream_ordered(&self) -> bool {
        matches!(self.memory, Memory::Device(_))
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let Ok(_entered) = self.stream.gpu.enter() else {
            return;
        };
        // SAFETY: the address came from the matching call, and is freed once.
        beside_capture(|| unsafe {
            match self.memory {
                Memory::Device(_) if self.stream.is_capturing() == Ok(false) => {
                    match self.escaped.then(|| code!(cuCtxSynchronize())) {
                        None | Some(0) => code!(cuMemFreeAsync(self.address, self.stream.raw())),
                        // The memory may still be in use.
                        Some(failure) => failure,
                    }
                }
                Memory::Device(_) | Memory::Managed => code!(cuMemFree_v2(self.address)),
                _ => code!(cuMemFreeHost(self.address as *mut _)),
            }
        });
    }
}

/// Allocates memory for an array whose home is `stream`.
pub(crate) fn allocate(
    bytes: usize,
    memory: Memory,
    stream: &Stream,
    zeroed: bool,
) -> Result<(Tracker, *mut u8)> {
    retry_stuck();
    let home = stream.lasting();
    let allocation = Allocation::new(bytes, memory, &home, stream)?;
    let device_bytes = if memory.needs_gpu() { bytes } else { 0 };
    let address = allocation.address;
    let tracker = Tracker::new(Box::new(allocation), device_bytes, Some(home));
    if memory == Memory::Pinned {
        // SAFETY: the memory is new, on the host and `bytes` long.
        unsafe { (address as *mut u8).write_bytes(0, if zeroed { bytes } else { 0 }) };
        return Ok((tracker, address as *mut u8));
    }
    if zeroed {
        let _entered = stream.gpu.enter()?;
        // SAFETY: the memory is new and `bytes` long.
        unsafe { call!(cuMemsetD8Async(address, 0, bytes, stream.raw())) }?;
    }
    tracker.end(stream, Access::Write)?;
    Ok((tracker, address as *mut u8))
}
