//! From an array to a DLPack tensor.

use std::sync::Arc;

use dlpark::ffi::{DLDataType, DLDataTypeCode, DLDevice, DLDeviceType};
use dlpark::metadata::Dynamic;
use dlpark::{DlpackFlags, Managed, ManagedTensorBase};

use super::Ready;
use crate::memory::Access;
use crate::refused::Refusal;
use crate::{Array, Element, Error, Memory, Refused, Result, SharedArray};

/// DLPack's name for a kind of memory.
pub fn device(memory: Memory) -> DLDevice {
    let (device_type, ordinal) = match memory {
        Memory::Host => (DLDeviceType::CPU, 0),
        Memory::Pinned => (DLDeviceType::CUDAHOST, 0),
        Memory::Device(ordinal) => (DLDeviceType::CUDA, ordinal),
        Memory::Managed => (DLDeviceType::CUDAMANAGED, 0),
    };
    DLDevice {
        device_type,
        device_id: ordinal as i32,
    }
}

impl<T: Element> Array<T> {
    /// Gives the array away as a writable DLPack tensor.
    ///
    /// Fails if a stride is no whole number of elements.
    pub fn into_dlpack<M: ManagedTensorBase>(
        self,
        ready: Ready,
    ) -> Result<Managed<M>, Refused<Self>> {
        let shared = self.into_shared();
        shared.export(Access::Write, ready).map_err(|error| {
            let storage = Arc::into_inner(shared.storage).expect("a failed export keeps no owner");
            Refused::of(Self::new(shared.raw, storage), error)
        })
    }
}

impl<T: Element> SharedArray<T> {
    /// Shares the elements as a read-only DLPack tensor, which the legacy struct cannot be.
    pub fn to_dlpack<M: ManagedTensorBase>(&self, ready: Ready) -> Result<Managed<M>> {
        self.export(Access::Read, ready)
    }

    pub(crate) fn export<M: ManagedTensorBase>(
        &self,
        access: Access,
        ready: Ready,
    ) -> Result<Managed<M>> {
        let refused = |error: &dyn std::fmt::Display| Error::DLPack(error.to_string());
        let dtype = self.dtype();
        if dtype.swapped {
            return Err(refused(
                &"it has no types in the other byte order; cast the array first",
            ));
        }
        let lanes = u16::try_from(dtype.lanes())
            .map_err(|_| refused(&format_args!("{dtype} has over 65535 lanes")))?;
        let strides = (self.layout().strides())
            .map_err(|error| refused(&format_args!("strides must count elements, but {error}")))?;
        let mut flags = DlpackFlags::empty();
        flags.set(DlpackFlags::READ_ONLY, access == Access::Read);
        flags.set(DlpackFlags::IS_SUBBYTE_TYPE_PADDED, dtype.is_padded());

        let mut tensor = Dynamic::new(self.shape(), &strides[..])
            .initialize_as::<M>(self.storage.clone())
            .map_err(|error| refused(&error))?;
        // Some consumers ignore `byte_offset`, so it stays zero.
        if !self.is_empty() {
            tensor.set_data(self.raw.first().cast());
        }
        tensor.set_device(device(self.memory()));
        tensor.set_dtype(DLDataType {
            code: DLDataTypeCode(dtype.code),
            bits: dtype.bits,
            lanes,
        });
        tensor.set_flags(flags).map_err(|error| refused(&error))?;
        // SAFETY: every field is set, and the context keeps the memory alive.
        let tensor = unsafe { tensor.finish() };
        if tensor.flags() != flags {
            return Err(refused(
                &"the legacy struct cannot mark a tensor as read-only or padded",
            ));
        }
        if matches!(ready, Ready::Now) {
            self.storage.guard().wait_on_host(access)?;
        }
        #[cfg(feature = "cuda")]
        (self.storage.tracker).lend_out(
            self.memory(),
            ready.stream(),
            matches!(ready, Ready::On(_)),
            access,
        )?;
        Ok(tensor)
    }
}
