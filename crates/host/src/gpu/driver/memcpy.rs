//! The driver's own copies of dense bytes.

use super::call::call;
use super::gpu::{Gpu, Relaxed};
use super::stream::Stream;
use crate::Result;

impl Stream {
    /// Queues the driver's own copy of `bytes`, within this GPU or between it and pinned memory.
    ///
    /// # Safety
    /// Both stretches must be valid, apart and free of races until it is done.
    pub(crate) unsafe fn memcpy(&self, dst: *mut u8, src: *const u8, bytes: usize) -> Result<()> {
        let _entered = self.enter()?;
        // SAFETY: the caller vouches for the memory.
        unsafe {
            call!(cuMemcpyAsync(
                dst as u64,
                src as u64,
                bytes,
                self.handle.raw
            ))
        }
    }

    /// The same from this GPU's memory to that of `peer`. It cannot be captured.
    ///
    /// # Safety
    /// As for [`Stream::memcpy`].
    pub(crate) unsafe fn memcpy_to_peer(
        &self,
        peer: &Gpu,
        dst: *mut u8,
        src: *const u8,
        bytes: usize,
    ) -> Result<()> {
        let _state = (self.enter()?, Relaxed::new());
        let (own, raw) = (self.gpu().context, self.handle.raw);
        // SAFETY: the caller vouches for the memory.
        unsafe {
            call!(cuMemcpyPeerAsync(
                dst as u64,
                peer.context,
                src as u64,
                own,
                bytes,
                raw
            ))
        }
    }
}
