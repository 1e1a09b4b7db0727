//! `cust`'s buffers, as tensors of one axis.

use bytemuck::Pod;
use cust::memory::{DeviceBuffer, DeviceCopy, LockedBuffer, UnifiedBuffer};

use super::{Description, Tensor};
use crate::driver::{Stream, pointer};
use crate::{DType, Layout, Memory, Result};

pub(super) fn line<T: Pod>(base: *const T, len: usize, memory: Memory) -> Result<Description> {
    let layout = Layout::c(&[len], size_of::<T>())?;
    Ok(Description::new(base, layout, DType::of::<T>(), memory))
}

// SAFETY: the buffer owns its elements. Its safe methods run on the legacy
// default stream, and its drop waits for the GPU.
unsafe impl<T: Pod + DeviceCopy> Tensor for DeviceBuffer<T> {
    type Element = T;

    fn describe(&self) -> Result<Description> {
        let base = self.as_device_ptr().as_raw() as *const T;
        // An empty buffer has no address, and so no GPU.
        let device = match self.len() {
            0 => 0,
            _ => pointer::device_of(base.cast())?,
        };
        Ok(line(base, self.len(), Memory::Device(device))?.on_stream(Stream::legacy(device)?))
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
                line(self.as_ptr(), self.len(), Memory::$memory)
            }

            fn describe_mut(&mut self) -> Result<Description> {
                line(self.as_mut_ptr(), self.len(), Memory::$memory)
            }
        }
    )*};
}
host_accessible!(LockedBuffer: Pinned, UnifiedBuffer: Managed);
