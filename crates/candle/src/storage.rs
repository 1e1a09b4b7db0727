//! candle's storage, as views.

use candle_core::op::BackpropOp;
use candle_core::{CpuStorage, CudaStorage, Device, Storage, Tensor};
use restride::{DType, Error, F8E4M3, Layout, Memory, Result, View, ViewMut, bf16, f16};

#[cfg(feature = "cuda")]
use candle_core::{backend::BackendDevice, cuda::CudaStorageSlice};

/// The storage of a destination.
pub(crate) enum StorageMut<'a> {
    Cpu(&'a mut CpuStorage),
    #[cfg_attr(not(feature = "cuda"), expect(dead_code))]
    Cuda(&'a mut CudaStorage),
}

pub(crate) fn unsupported() -> Error {
    let gpus = ", and with the feature `cuda` on an NVIDIA GPU";
    Error::custom(format!(
        "restride takes integers and floats of whole bytes on the CPU{gpus}"
    ))
}

/// candle's strides and offsets count elements. One past `isize` wraps, and then fits no storage.
#[inline]
fn layout_of(layout: &candle_core::Layout, item_size: usize) -> Result<Layout> {
    let strides = bytemuck::cast_slice(layout.stride());
    let strided = Layout::strided(layout.dims(), strides, item_size)?;
    Ok(strided.with_offset(layout.start_offset() as isize)?)
}

/// Defines all that depends on the element type. Both crates give a type the same name.
macro_rules! types {
    ($($name:ident: $type:ty),*) => {
        pub(crate) fn dtype_of(dtype: candle_core::DType) -> Option<DType> {
            match dtype {
                $(candle_core::DType::$name => Some(DType::$name),)*
                _ => None,
            }
        }

        pub(crate) fn candle_dtype(dtype: DType) -> Result<candle_core::DType> {
            $(if dtype == DType::$name {
                return Ok(candle_core::DType::$name);
            })*
            Err(Error::custom(format!("candle has no tensors of {dtype}")))
        }

        pub(crate) fn view<'a>(storage: &'a Storage, layout: &candle_core::Layout) -> Result<View<'a>> {
            let layout = |dtype: DType| layout_of(layout, dtype.size());
            let (bytes, dtype) = match storage {
                $(Storage::Cpu(CpuStorage::$name(data)) => (bytemuck::cast_slice(data), DType::$name),)*
                $(#[cfg(feature = "cuda")]
                Storage::Cuda(CudaStorage { slice: CudaStorageSlice::$name(data), .. }) => {
                    return View::of(data)?.as_strided(layout(DType::$name)?, DType::$name);
                })*
                _ => return Err(unsupported()),
            };
            View::from_bytes(bytes, layout(dtype)?, dtype)
        }

        pub(crate) fn view_mut<'a>(storage: StorageMut<'a>, layout: &candle_core::Layout) -> Result<ViewMut<'a>> {
            let layout = |dtype: DType| layout_of(layout, dtype.size());
            let (bytes, dtype) = match storage {
                $(StorageMut::Cpu(CpuStorage::$name(data)) => (bytemuck::cast_slice_mut(data), DType::$name),)*
                $(#[cfg(feature = "cuda")]
                StorageMut::Cuda(CudaStorage { slice: CudaStorageSlice::$name(data), .. }) => {
                    return ViewMut::of(data)?.into_strided(layout(DType::$name)?, DType::$name);
                })*
                _ => return Err(unsupported()),
            };
            ViewMut::from_bytes(bytes, layout(dtype)?, dtype)
        }

        /// # Safety
        /// As for [`create`].
        unsafe fn create_on_cpu(shape: &[usize], dtype: candle_core::DType, fill: Fill) -> Result<CpuStorage> {
            match dtype {
                // SAFETY: `fill` writes every element, and reads none.
                $(candle_core::DType::$name => unsafe { filled::<$type>(shape, fill) }.map(CpuStorage::$name),)*
                _ => Err(unsupported()),
            }
        }
    };
}
types!(U8: u8, U32: u32, I16: i16, I32: i32, I64: i64, BF16: bf16, F16: f16, F32: f32, F64: f64, F8E4M3: F8E4M3);

type Fill<'a> = &'a mut dyn FnMut(&mut ViewMut) -> Result<()>;

/// # Safety
/// As for [`create`].
unsafe fn filled<T: bytemuck::Pod>(shape: &[usize], fill: Fill) -> Result<Vec<T>> {
    let layout = Layout::c(shape, size_of::<T>())?;
    let len = layout.len();
    let mut data = restride::vec_with_capacity::<T>(len)?;
    // SAFETY: the vector has room for the layout, and `fill` writes all of it and reads none.
    unsafe {
        let base = data.as_mut_ptr().cast();
        fill(&mut ViewMut::from_raw(
            base,
            layout,
            DType::of::<T>(),
            Memory::Host,
        )?)?;
        data.set_len(len);
    }
    Ok(data)
}

/// A new tensor in C order, from the allocator that candle uses on `device`.
///
/// # Safety
/// `fill` must read no element. If it succeeds it must have written all, unless they
/// are on a GPU and `zeroed`.
#[cfg_attr(not(feature = "cuda"), expect(unused_variables))]
pub(crate) unsafe fn create(
    shape: &[usize],
    dtype: candle_core::DType,
    device: &Device,
    zeroed: bool,
    fill: Fill,
) -> Result<Tensor> {
    let storage = match device {
        // SAFETY: `fill` writes every element, and reads none.
        Device::Cpu => Storage::Cpu(unsafe { create_on_cpu(shape, dtype, fill) }?),
        #[cfg(feature = "cuda")]
        Device::Cuda(device) => {
            // candle multiplies extents without a check.
            Layout::c(shape, dtype_of(dtype).ok_or_else(unsupported)?.size())?;
            let layout = candle_core::Layout::contiguous(shape);
            let storage = match zeroed {
                true => device.zeros_impl(layout.shape(), dtype),
                // SAFETY: `fill` writes every element, and reads none.
                false => unsafe { device.alloc_uninit(layout.shape(), dtype) },
            };
            let mut storage = storage.map_err(Error::custom)?;
            fill(&mut view_mut(StorageMut::Cuda(&mut storage), &layout)?)?;
            Storage::Cuda(storage)
        }
        _ => return Err(unsupported()),
    };
    Ok(Tensor::from_storage(
        storage,
        shape,
        BackpropOp::none(),
        false,
    ))
}
