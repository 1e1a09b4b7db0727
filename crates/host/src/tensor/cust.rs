//! `cust`'s streams, and its buffers as tensors of one axis.

use std::sync::Arc;

use bytemuck::Pod;
use cust::memory::{DeviceBuffer, DeviceCopy, LockedBuffer, UnifiedBuffer};

use super::{Description, Tensor};
use crate::gpu::driver::{Stream, pointer};
use crate::gpu::order::Then;
use crate::{Memory, Result};

impl Stream {
    /// Uses a `cust` stream of the GPU with this ordinal, and keeps it alive.
    pub fn from_cust(stream: impl Into<Arc<cust::stream::Stream>>, device: u32) -> Result<Self> {
        let stream = stream.into();
        // SAFETY: the handle lives as long as the owner does.
        unsafe { Self::from_owner(stream.as_inner().cast(), device, stream) }
    }
}

// SAFETY: the buffer owns its elements, and its safe methods run on the legacy default
// stream. `drop_async` can free it on any other, so work that borrows it is waited for.
unsafe impl<T: Pod + DeviceCopy> Tensor for DeviceBuffer<T> {
    type Element = T;

    fn describe(&self) -> Result<Description> {
        let base = self.as_device_ptr().as_raw() as *const T;
        // An empty buffer has no address, and so no GPU.
        let device = match self.len() {
            0 => 0,
            _ => pointer::device_of(base.cast())?,
        };
        let stream = Stream::legacy(device)?;
        // With a green context current, earlier work may be on the primary one's stream too.
        stream.wait_for(
            &stream
                .gpu()
                .enter()
                .and_then(|_entered| Stream::legacy(device))?,
        )?;
        Ok(Description {
            stream: Some((stream, Then::Wait)),
            ..Description::line(base, self.len(), Memory::Device(device))?
        })
    }

    fn describe_mut(&mut self) -> Result<Description> {
        self.describe()
    }
}

macro_rules! host_accessible {
    ($($buffer:ident: $memory:ident),*) => {$(
        // SAFETY: the buffer owns its elements, and lends them as a slice.
        unsafe impl<T: Pod + DeviceCopy> Tensor for $buffer<T> {
            type Element = T;

            fn describe(&self) -> Result<Description> {
                Description::line(self.as_ptr(), self.len(), Memory::$memory)
            }

            fn describe_mut(&mut self) -> Result<Description> {
                Description::line(self.as_mut_ptr(), self.len(), Memory::$memory)
            }
        }
    )*};
}
host_accessible!(LockedBuffer: Pinned, UnifiedBuffer: Managed);
