//! From a DLPack tensor to an array.

use dlpark::ffi::{DLDataType, DLDevice, DLDeviceType};
use dlpark::{DlpackFlags, Managed, ManagedTensorBase, TensorRef};
use restride_layout::Axes;

use super::Ready;
use crate::dtype::CODES;
use crate::{
    Array, DType, Description, Dyn, Error, Layout, LayoutError, MAX_RANK, Memory, Refused, Result,
    SharedArray, Tensor,
};

/// Checks a DLPack tensor and says where its elements lie.
///
/// Its device is taken on trust until [`Description::confirm_memory`] is called.
#[inline]
fn describe(tensor: &TensorRef, flags: DlpackFlags) -> Result<Description> {
    let dtype = dtype(tensor.dtype(), flags)?;
    let offset = isize::try_from(tensor.byte_offset())
        .map_err(|_| Error::DLPack(format!("byte_offset {} is too large", tensor.byte_offset())))?;
    let (base, memory) = (tensor.data_ptr().cast::<u8>(), memory(tensor.device())?);
    let mut layout = layout(tensor, dtype.size())?;
    if offset != 0 {
        layout = layout.with_byte_offset(offset)?;
    }
    Ok(Description::new(base, layout, dtype, memory))
}

/// The element type that DLPack names so. Packed sub-byte elements are an error.
#[inline]
pub fn dtype(found: DLDataType, flags: DlpackFlags) -> Result<DType> {
    let dtype = DType::with_lanes(found.code.0, found.bits, found.lanes);
    if let Some(&(name, Some(bits @ ..8))) = CODES.get(usize::from(dtype.code))
        && bits != dtype.bits
    {
        return Err(Error::DLPack(format!(
            "expected {bits} bits for {name}, found {}",
            dtype.bits
        )));
    }
    if dtype.is_padded() && !flags.contains(DlpackFlags::IS_SUBBYTE_TYPE_PADDED) {
        return Err(Error::DLPack(format!(
            "packed {dtype} elements of {} bits are no whole number of bytes, so they cannot be \
             strided; view the tensor as bytes first",
            usize::from(found.bits) * usize::from(found.lanes)
        )));
    }
    Ok(dtype)
}

/// The kind of memory that DLPack names so.
#[inline]
pub fn memory(device: DLDevice) -> Result<Memory> {
    match (device.device_type, u32::try_from(device.device_id)) {
        (DLDeviceType::CPU, _) => Ok(Memory::Host),
        (DLDeviceType::CUDAHOST, _) => Ok(Memory::Pinned),
        (DLDeviceType::CUDAMANAGED, _) => Ok(Memory::Managed),
        (DLDeviceType::CUDA, Ok(ordinal)) => Ok(Memory::Device(ordinal)),
        (DLDeviceType(kind), _) => Err(Error::DLPack(format!(
            "expected a CPU or CUDA device, found type {kind} with id {}",
            device.device_id
        ))),
    }
}

#[inline]
fn layout(tensor: &TensorRef, item_size: usize) -> Result<Layout> {
    let rank = tensor.ndim();
    if rank > MAX_RANK {
        return Err(LayoutError::RankTooHigh { rank }.into());
    }
    // `TensorRef` has checked that every extent fits.
    let mut shape = Axes::new();
    shape.extend(tensor.shape().iter().map(|&extent| extent as usize));
    let Some(strides) = tensor.strides() else {
        return Ok(Layout::c(&shape, item_size)?);
    };
    let mut bytes = Axes::new();
    for (axis, &stride) in strides.iter().enumerate() {
        let unused = shape[axis] == 1 || tensor.num_elements() == 0;
        let Some(stride) = byte_stride(stride, item_size).or(unused.then_some(0)) else {
            return Err(Error::DLPack(format!(
                "the stride {stride} of axis {axis} overflows with {item_size}-byte elements"
            )));
        };
        bytes.push(stride);
    }
    Ok(Layout::byte_strided(&shape, &bytes, item_size)?)
}

/// CuPy divides a negative byte stride as an unsigned number, so -1 on a 4-byte
/// type arrives as 2^62 - 1. An unsigned product undoes just that.
fn byte_stride(stride: i64, item_size: usize) -> Option<isize> {
    let bytes = match u64::try_from(stride) {
        Ok(stride) => stride.checked_mul(item_size as u64)? as i64,
        Err(_) => stride.checked_mul(item_size as i64)?,
    };
    bytes.try_into().ok()
}

/// A tensor that the caller of `from_dlpack` vouched for.
struct Imported<M: ManagedTensorBase> {
    tensor: Managed<M>,
    #[cfg(feature = "cuda")]
    stream: Option<crate::gpu::driver::Stream>,
}

impl<M: ManagedTensorBase> Imported<M> {
    fn new(tensor: Managed<M>, _ready: Ready) -> Self {
        Self {
            tensor,
            #[cfg(feature = "cuda")]
            stream: _ready.stream().cloned(),
        }
    }
}

// SAFETY: the contract of `from_dlpack`. Only arrays take this type, and they
// order its release themselves.
unsafe impl<M: ManagedTensorBase> Tensor for Imported<M> {
    type Element = Dyn;

    fn describe(&self) -> Result<Description> {
        let tensor = self.tensor.validate();
        let tensor = tensor.map_err(|error| Error::DLPack(error.to_string()))?;
        let mut description = describe(&tensor, self.tensor.flags())?;
        description.confirm_memory()?;
        #[cfg(feature = "cuda")]
        if let Some(stream) = &self.stream {
            return Ok(description.on_stream(stream.clone()));
        }
        Ok(description)
    }

    fn describe_mut(&mut self) -> Result<Description> {
        if self.tensor.flags().contains(DlpackFlags::READ_ONLY) {
            return Err(Error::ReadOnly);
        }
        self.describe()
    }
}

impl Array {
    /// Takes over a DLPack tensor. Its deleter runs once, after the array and
    /// all GPU work on it are done.
    ///
    /// Fails if it is read-only or addresses an element twice; for those, see
    /// [`SharedArray::from_dlpack`].
    ///
    /// # Safety
    /// As for [`SharedArray::from_dlpack`]. Nothing else may read the elements
    /// while the array writes them, and a legacy tensor, which has no read-only
    /// flag, must be writable.
    pub unsafe fn from_dlpack<M: ManagedTensorBase + 'static>(
        tensor: Managed<M>,
        ready: Ready,
    ) -> Result<Self, Refused<Managed<M>>> {
        Self::from_tensor(Imported::new(tensor, ready))
            .map_err(|refused| refused.map(|it| it.tensor))
    }
}

impl SharedArray {
    /// Takes over a DLPack tensor for reading. See [`Array::from_dlpack`].
    ///
    /// # Safety
    /// The tensor must address initialised elements of one allocation, ready as
    /// `ready` says. Nothing else may write them while the array reads them.
    pub unsafe fn from_dlpack<M: ManagedTensorBase + 'static>(
        tensor: Managed<M>,
        ready: Ready,
    ) -> Result<Self, Refused<Managed<M>>> {
        Self::from_tensor(Imported::new(tensor, ready))
            .map_err(|refused| refused.map(|it| it.tensor))
    }
}
