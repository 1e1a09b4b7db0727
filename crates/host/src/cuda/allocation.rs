//! Pinned, device and managed memory: getting it, and giving it back in time.

use std::sync::{Mutex, PoisonError};

use super::driver::{OUT_OF_MEMORY, ask, beside_capture, call, code, sys};
use super::stream::Stream;
use super::tracker::{Pending, Tracker};
use crate::array::Owner;
use crate::view::Access;
use crate::{Error, Memory, Result};

/// Frees its memory when dropped, which must come after all work that uses it.
pub(super) struct Allocation {
    address: u64,
    memory: Memory,
    stream: Stream,
}

impl Allocation {
    pub(super) fn new(bytes: usize, memory: Memory, stream: &Stream) -> Result<Self> {
        let _entered = stream.gpu.enter()?;
        stream.check_not_capturing("cannot allocate")?;
        let size = bytes.max(1);
        let global = sys::CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL as u32;
        // SAFETY: these calls take plain values and a valid stream.
        let address = beside_capture(|| unsafe {
            match memory {
                Memory::Device(_) => ask!(cuMemAllocAsync(size, stream.raw())),
                Memory::Managed => ask!(cuMemAllocManaged(size, global)),
                _ => ask!(cuMemHostAlloc(size, sys::CU_MEMHOSTALLOC_PORTABLE))
                    .map(|host| host as u64),
            }
        });
        match address {
            Ok(address) => Ok(Self {
                address,
                memory,
                stream: stream.clone(),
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
                    code!(cuMemFreeAsync(self.address, self.stream.raw()))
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
    release_finished();
    let allocation = Allocation::new(bytes, memory, stream)?;
    let address = allocation.address;
    let tracker = Tracker::new(Box::new(allocation), Some(stream.clone()));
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

/// Owners whose work could not be waited for, because its stream was capturing.
static WAITING: Mutex<Vec<(Owner, Vec<Pending>)>> = Mutex::new(Vec::new());

/// Drops `owner` once `work` is done: now if that can be waited for.
pub(super) fn release_later(owner: Owner, mut work: Vec<Pending>) {
    // After any other error the context has failed, and runs nothing more.
    work.retain_mut(|work| {
        matches!(
            work.event().and_then(|event| event.wait()),
            Err(Error::Capturing(_))
        )
    });
    if !work.is_empty() {
        WAITING
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push((owner, work));
    }
}

fn release_finished() {
    let waiting = std::mem::take(&mut *WAITING.lock().unwrap_or_else(PoisonError::into_inner));
    for (owner, work) in waiting {
        release_later(owner, work);
    }
}
