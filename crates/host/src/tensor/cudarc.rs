//! `cudarc`'s streams, and its slices as tensors of one axis.

use std::sync::Arc;

use bytemuck::Pod;
use cudarc::driver::{CudaSlice, CudaStream, CudaView, CudaViewMut};
use cudarc::driver::{DevicePtr, DevicePtrMut, DeviceSlice, SyncOnDrop};

use super::{Description, Tensor};
use crate::gpu::driver::{Gpu, SliceEvent, Stream};
use crate::gpu::order::Then;
use crate::{Error, Memory, Result};

impl Stream {
    /// Uses a `cudarc` stream, and keeps it alive.
    pub fn from_cudarc(stream: Arc<CudaStream>) -> Result<Self> {
        let device = stream.context().ordinal() as u32;
        if !stream.context().is_primary() {
            return Err(Error::ForeignContext(device));
        }
        // Its default streams are the primary context's, even if a green one is current.
        let _entered = Gpu::get(device)?.enter()?;
        // SAFETY: the handle lives as long as the owner does.
        unsafe { Self::from_owner(stream.cu_stream().cast(), device, stream) }
    }
}

/// The address must have been asked for on `owner`, which orders that stream
/// after the slice's other uses.
fn describe<T: Pod>(
    (address, on_drop): (u64, SyncOnDrop),
    len: usize,
    owner: &Arc<CudaStream>,
) -> Result<Description> {
    let stream = Stream::from_cudarc(owner.clone())?;
    let line = Description::line(address as *const T, len, Memory::Device(stream.device()))?;
    // cudarc's other streams, which may be made while the view lives, wait for this event.
    let then = match &on_drop {
        SyncOnDrop::Record(Some((event, _))) => Then::Record(SliceEvent::new(event)),
        SyncOnDrop::Record(None) => Then::Return,
        SyncOnDrop::Sync(_) => Then::Wait,
    };
    Ok(Description {
        stream: Some((stream, then)),
        ..line
    })
}

macro_rules! slices {
    ($($slice:ty $(, $write:ident)?;)*) => {$(
        // SAFETY: the slice owns or borrows its elements, and `describe` names the
        // stream that has its work and the event by which others wait for it.
        unsafe impl<T: Pod> Tensor for $slice {
            type Element = T;

            fn describe(&self) -> Result<Description> {
                let stream = DeviceSlice::stream(self);
                describe::<T>(self.device_ptr(stream), self.len(), stream)
            }

            $(fn describe_mut(&mut self) -> Result<Description> {
                let (stream, len) = (DeviceSlice::stream(self).clone(), self.len());
                describe::<T>(self.$write(&stream), len, &stream)
            })?
        }
    )*};
}

slices! {
    CudaSlice<T>, device_ptr_mut;
    CudaViewMut<'_, T>, device_ptr_mut;
    CudaView<'_, T>;
}
