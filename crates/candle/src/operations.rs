//! Operations from tensors to tensors.

use candle_core::shape::Dim;
use candle_core::{DType, Device, Error, Result, Tensor};
use restride::{Join, View};

use crate::storage::{candle_dtype, create, dtype_of};
use crate::{read, write};

/// Whether restride can stand in for candle: it has no gradients, no Metal and no packed types.
fn suits(tensor: &Tensor) -> bool {
    let is_reached = match tensor.device() {
        Device::Cpu => true,
        #[cfg(feature = "cuda")]
        Device::Cuda(device) => !captures_per_thread(&device.cuda_stream()),
        _ => false,
    };
    is_reached && !tensor.track_op() && dtype_of(tensor.dtype()).is_some()
}

/// Work for the per-thread stream goes by the legacy one, which cannot be captured.
#[cfg(feature = "cuda")]
fn captures_per_thread(stream: &candle_core::cuda::cudarc::driver::CudaStream) -> bool {
    use candle_core::cuda::cudarc::driver::sys::CUstreamCaptureStatus as Status;
    const PER_THREAD: usize = 2;
    stream.cu_stream().addr() == PER_THREAD
        && stream.capture_status() != Ok(Status::CU_STREAM_CAPTURE_STATUS_NONE)
}

fn converted(src: &View, dtype: DType, device: &Device) -> restride::Result<Tensor> {
    let is_copy = dtype_of(dtype) == Some(src.dtype());
    // SAFETY: a copy or a cast writes every element, and reads none.
    unsafe {
        create(
            src.shape(),
            dtype,
            device,
            false,
            &mut |dst| match is_copy {
                true => dst.copy_from(src),
                false => dst.cast_from(src),
            },
        )
    }
}

pub(crate) fn duplicate(src: &Tensor) -> Result<Tensor> {
    read(&[src], |views| {
        converted(&views[0], src.dtype(), src.device())
    })
}

/// A new tensor on `device`, with the elements of a view in any memory.
///
/// ```
/// let view = restride::View::from_shape(&[1u8, 2, 3, 4], &[2, 2])?.transpose();
/// let tensor = restride_candle::from_view(&view, &candle_core::Device::Cpu)?;
/// assert_eq!(tensor.to_vec2::<u8>()?, [[1, 3], [2, 4]]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn from_view<T: restride::Element>(src: &View<T>, device: &Device) -> Result<Tensor> {
    let src = &src.clone().into_dyn();
    (candle_dtype(src.dtype()).and_then(|dtype| converted(src, dtype, device))).map_err(Error::wrap)
}

/// Copies `src` into `dst`, which have one type and any strides and devices. The source
/// broadcasts. See [`write()`] for tensors that share a storage.
///
/// ```
/// use candle_core::{DType, Device, Tensor};
///
/// let grid = Tensor::zeros((2, 2), DType::U8, &Device::Cpu)?;
/// restride_candle::copy(&grid.narrow(1, 1, 1)?, &Tensor::new(7u8, &Device::Cpu)?)?;
/// assert_eq!(grid.to_vec2::<u8>()?, [[0, 7], [0, 7]]);
/// # Ok::<(), candle_core::Error>(())
/// ```
pub fn copy(dst: &Tensor, src: &Tensor) -> Result<()> {
    write(dst, &[src], |mut dst, srcs| dst.copy_from(&srcs[0]))
}

/// [`Tensor::contiguous`].
///
/// ```
/// let rows = candle_core::Tensor::new(&[[1u8, 2], [3, 4]], &candle_core::Device::Cpu)?;
/// assert!(restride_candle::contiguous(&rows.t()?)?.is_contiguous());
/// # Ok::<(), candle_core::Error>(())
/// ```
pub fn contiguous(src: &Tensor) -> Result<Tensor> {
    match suits(src) && !src.is_contiguous() {
        true => duplicate(src),
        false => src.contiguous(),
    }
}

/// [`Tensor::to_dtype`], by the rules of [`restride::Operation::cast`].
///
/// ```
/// let floats = candle_core::Tensor::new(&[1.5f32, 300.0], &candle_core::Device::Cpu)?;
/// assert_eq!(restride_candle::to_dtype(&floats, candle_core::DType::U8)?.to_vec1::<u8>()?, [1, 255]);
/// # Ok::<(), candle_core::Error>(())
/// ```
pub fn to_dtype(src: &Tensor, dtype: DType) -> Result<Tensor> {
    match suits(src) && src.dtype() != dtype && dtype_of(dtype).is_some() {
        true => read(&[src], |views| converted(&views[0], dtype, src.device())),
        false => src.to_dtype(dtype),
    }
}

/// [`Tensor::cat`]. The result of two or more is contiguous, and lies on the first one's device.
///
/// ```
/// let row = candle_core::Tensor::new(&[1u8, 2], &candle_core::Device::Cpu)?;
/// assert_eq!(restride_candle::cat(&[&row, &row], 0)?.to_vec1::<u8>()?, [1, 2, 1, 2]);
/// # Ok::<(), candle_core::Error>(())
/// ```
pub fn cat(srcs: &[impl AsRef<Tensor>], dim: impl Dim) -> Result<Tensor> {
    if srcs.len() < 2 || !srcs.iter().all(|src| suits(src.as_ref())) {
        return Tensor::cat(srcs, dim);
    }
    let first = srcs[0].as_ref();
    let axis = dim.to_index(first.shape(), "cat")?;
    if is_a_few_rows(srcs, axis) {
        return Tensor::cat(srcs, axis);
    }
    read(srcs, |views| {
        let join = &Join::concatenate(views.iter().cloned(), axis)?;
        let fill = &mut |dst: &mut restride::ViewMut| dst.join_from(join);
        // SAFETY: a join writes every element, and reads none.
        unsafe { create(join.shape(), first.dtype(), first.device(), false, fill) }
    })
}

/// Whether candle joins these by a few calls of `memcpy`, which are done before views could be made.
fn is_a_few_rows(srcs: &[impl AsRef<Tensor>], axis: usize) -> bool {
    /// So many short calls take about as long as a join's fixed cost of a few microseconds.
    const MOST_ROWS: usize = 512;
    /// From this size on, restride has threads.
    const THREADED: usize = 1 << 20;
    let (first, all) = (srcs[0].as_ref(), || srcs.iter().map(AsRef::as_ref));
    let rows = srcs.len() * first.dims()[..axis].iter().product::<usize>();
    all().all(|it| it.device().is_cpu() && it.is_contiguous() && it.dtype() == first.dtype())
        && rows <= MOST_ROWS
        && all().map(Tensor::elem_count).sum::<usize>() * first.dtype().size_in_bytes() < THREADED
}

/// [`Tensor::index_select`], by the rules of [`restride::Operation::gather`]. So a negative index
/// counts from the end, and the type's largest is out of range, where candle gives zeros.
///
/// ```
/// use candle_core::{Device, Tensor};
///
/// let (table, ids) = (Tensor::new(&[5u8, 6, 7], &Device::Cpu)?, Tensor::new(&[2u32, 0], &Device::Cpu)?);
/// assert_eq!(restride_candle::index_select(&table, &ids, 0)?.to_vec1::<u8>()?, [7, 5]);
/// # Ok::<(), candle_core::Error>(())
/// ```
pub fn index_select(src: &Tensor, indices: &Tensor, dim: impl Dim) -> Result<Tensor> {
    if !(suits(src) && suits(indices)) {
        return src.index_select(indices, dim);
    }
    let axis = dim.to_index(src.shape(), "index-select")?;
    if indices.dtype() == DType::U8 {
        // 255 must stay out of range once it is widened.
        let reached = &src.narrow(axis, 0, src.dims()[axis].min(u8::MAX.into()))?;
        return index_select(reached, &to_dtype(indices, DType::U32)?, axis);
    }
    let mut shape = smallvec::SmallVec::<[usize; 8]>::from_slice(src.dims());
    shape[axis] = indices.dims1()?;
    read(&[src, indices], |views| {
        let fill = &mut |dst: &mut restride::ViewMut| dst.gather_from(&views[0], axis, &views[1]);
        // SAFETY: a gather reads no element. It writes all, unless a GPU meets a bad index of its own.
        unsafe {
            create(
                &shape,
                src.dtype(),
                src.device(),
                !indices.device().is_cpu(),
                fill,
            )
        }
    })
}

#[cfg(all(test, feature = "cuda"))]
mod tests {
    use candle_core::cuda::cudarc::driver::{result::stream, sys::CUstreamCaptureMode as Mode};
    use candle_core::{Device, Tensor};

    #[test]
    fn candle_does_the_work_while_its_default_stream_captures() {
        let device = Device::new_cuda(0).unwrap();
        let tensor = &Tensor::new(&[1u8], &device).unwrap();
        let own = device.as_cuda_device().unwrap().cuda_stream();
        own.begin_capture(Mode::CU_STREAM_CAPTURE_MODE_RELAXED)
            .unwrap();
        assert!(!super::suits(tensor));
        // SAFETY: the stream is live, and captures.
        unsafe { stream::end_capture(own.cu_stream()) }.unwrap();
        assert!(super::suits(tensor));
    }
}
