//! DLPack tensors as another framework would make them, valid or not.

use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use restride::dlpack::Ready;
use restride::dlpack::dlpark::ffi::{
    DLDataType, DLDataTypeCode, DLDevice, DLDeviceType, DLManagedTensor, DLManagedTensorVersioned,
    DLTensor,
};
use restride::dlpack::dlpark::{DlpackFlags, Managed, ManagedTensorBase};
use restride::{Result, SharedArray};

/// The fields of a tensor.
#[derive(Clone, Debug)]
pub struct Foreign {
    /// The address that `byte_offset` counts from.
    pub data: usize,
    /// From `data` to index zero.
    pub byte_offset: u64,
    /// The extents. None make a null pointer.
    pub shape: Vec<i64>,
    /// The strides in elements. None make a null pointer.
    pub strides: Vec<i64>,
    /// Code, bits and lanes.
    pub dtype: (u8, u8, u16),
    /// Type and id.
    pub device: (u32, i32),
    /// The legacy struct drops these.
    pub flags: DlpackFlags,
    deleted: Arc<AtomicUsize>,
}

impl Foreign {
    /// A tensor of `u32` on the host.
    pub fn new<T>(data: *const T, shape: &[i64], strides: &[i64]) -> Self {
        Self {
            data: data as usize,
            byte_offset: 0,
            shape: shape.into(),
            strides: strides.into(),
            dtype: (1, 32, 1),
            device: (1, 0),
            flags: DlpackFlags::empty(),
            deleted: Arc::default(),
        }
    }

    /// The same with one change.
    #[must_use]
    pub fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    /// How often a deleter has run.
    pub fn deleted(&self) -> usize {
        self.deleted.load(Ordering::SeqCst)
    }

    /// The versioned struct.
    pub fn versioned(&self) -> Managed<DLManagedTensorVersioned> {
        self.managed()
    }

    /// The legacy struct.
    pub fn legacy(&self) -> Managed<DLManagedTensor> {
        self.managed()
    }

    /// Imports the versioned struct.
    ///
    /// # Safety
    /// The result's elements may be used only if the fields are true.
    pub unsafe fn import(&self) -> Result<SharedArray> {
        // SAFETY: the elements are used only if the fields are true, and the deleter runs once.
        Ok(unsafe { SharedArray::from_dlpack(self.versioned(), Ready::Now) }?)
    }

    fn managed<M: ManagedTensorBase>(&self) -> Managed<M> {
        unsafe extern "C" fn delete<M: ManagedTensorBase>(managed: *mut M) {
            // SAFETY: both boxes were made below.
            let fields =
                unsafe { Box::from_raw(Box::from_raw(managed).manager_ctx().cast::<Foreign>()) };
            fields.deleted.fetch_add(1, Ordering::SeqCst);
        }
        let mut fields = Box::new(self.clone());
        let list = |list: &mut Vec<i64>| {
            if list.is_empty() {
                null_mut()
            } else {
                list.as_mut_ptr()
            }
        };
        let (code, bits, lanes) = self.dtype;
        let tensor = DLTensor {
            data: self.data as _,
            device: DLDevice {
                device_type: DLDeviceType(self.device.0),
                device_id: self.device.1,
            },
            ndim: self.shape.len() as i32,
            dtype: DLDataType {
                code: DLDataTypeCode(code),
                bits,
                lanes,
            },
            shape: list(&mut fields.shape),
            strides: list(&mut fields.strides),
            byte_offset: self.byte_offset,
        };
        let mut managed = M::from_parts(tensor, Box::into_raw(fields).cast(), Some(delete::<M>));
        // SAFETY: the struct is new, and its lists live until the deleter runs.
        unsafe {
            managed.set_flags_unchecked(self.flags);
            Managed::from_raw(Box::into_raw(Box::new(managed))).unwrap()
        }
    }
}
