//! Memory that copies pass through.

use crate::array::Storage;
use crate::gpu::order::Guard;
use crate::{Memory, Place, Result};

/// Buffers that the copies of one call share, one after the other.
#[derive(Default)]
pub(crate) struct Scratch(Vec<Buffer>);

pub(super) struct Buffer {
    pub(super) address: *mut u8,
    pub(super) memory: Memory,
    /// The side of a copy that it serves. Two GPUs' sides each have their own.
    side: usize,
    bytes: usize,
    storage: Storage,
}

impl Buffer {
    pub(super) fn guard(&self) -> Guard<'_> {
        self.storage.guard()
    }
}

impl Scratch {
    /// Sees that `side` has a buffer of so many bytes in `place`, and returns its number.
    pub(super) fn reserve(&mut self, side: usize, place: Place, bytes: usize) -> Result<usize> {
        let memory = match place {
            #[cfg(feature = "cuda")]
            Place::Device(stream) => Memory::Device(stream.device()),
            _ => Memory::Host,
        };
        let known = (self.0.iter()).position(|it| (it.side, it.memory) == (side, memory));
        if let Some(number) = known.filter(|&number| self.0[number].bytes >= bytes) {
            return Ok(number);
        }
        let (storage, address, _) = Storage::allocate(bytes, crate::DType::U8, place, false)?;
        self.0.push(Buffer {
            address,
            memory,
            side,
            bytes,
            storage,
        });
        // The new one takes the place of one that was too small.
        known.inspect(|&number| drop(self.0.swap_remove(number)));
        Ok(known.unwrap_or(self.0.len() - 1))
    }

    pub(super) fn get(&self, number: usize) -> &Buffer {
        &self.0[number]
    }
}
