//! `cudarc`'s streams, and its slices as tensors of one axis.

use std::sync::Arc;

use bytemuck::Pod;
use cudarc::driver::{CudaSlice, CudaStream, CudaView, CudaViewMut};
use cudarc::driver::{DevicePtr, DevicePtrMut, DeviceSlice};

use super::cust::line;
use super::{Description, Tensor};
use crate::driver::Stream;
use crate::{Error, Memory, Result};

impl Stream {
    /// Uses a `cudarc` stream, and keeps it alive.
    pub fn from_cudarc(stream: Arc<CudaStream>) -> Result<Self> {
        let device = stream.context().ordinal() as u32;
        if !stream.context().is_primary() {
            return Err(Error::ForeignContext(device));
        }
        // SAFETY: the handle lives as long as the owner does.
        unsafe { Self::from_owner(stream.cu_stream().cast(), device, stream) }
    }
}

/// `address` must have been asked for on `owner`, which orders that stream
/// after the slice's other uses.
fn describe<T: Pod>(address: u64, len: usize, owner: &Arc<CudaStream>) -> Result<Description> {
    let stream = Stream::from_cudarc(owner.clone())?;
    let description = line(address as *const T, len, Memory::Device(stream.device()))?;
    // cudarc orders uses on other streams, which may be made while the view lives, by
    // events that only it can record.
    if owner.context().is_event_tracking() || !stream.can_be_kept() {
        stream.synchronize()?;
        return Ok(description);
    }
    Ok(description.on_stream(stream))
}

macro_rules! slices {
    ($($slice:ty $(, $write:ident)?;)*) => {$(
        // SAFETY: the slice owns or borrows its elements, and `describe` either
        // waits for its work or names the one stream that has any.
        unsafe impl<T: Pod> Tensor for $slice {
            type Element = T;

            fn describe(&self) -> Result<Description> {
                let stream = DeviceSlice::stream(self);
                let address = self.device_ptr(stream).0;
                describe::<T>(address, self.len(), stream)
            }

            $(fn describe_mut(&mut self) -> Result<Description> {
                let stream = DeviceSlice::stream(self).clone();
                let address = self.$write(&stream).0;
                describe::<T>(address, self.len(), &stream)
            })?
        }
    )*};
}

slices! {
    CudaSlice<T>, device_ptr_mut;
    CudaViewMut<'_, T>, device_ptr_mut;
    CudaView<'_, T>;
}
