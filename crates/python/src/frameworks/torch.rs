//! PyTorch's tensors, streams, allocator and autograd.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};

use dlpark::DlpackFlags;
use dlpark::ffi::{DLDeviceType, DLTensor};
use pyo3::exceptions::PyBufferError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{IntoPyDict, PyTuple};
use restride::{DType, Error, Memory};

use super::found::{Exchange, Found, Named, attribute, axes, imported, within};
use crate::element::Element;
use crate::error::Result;

/// Its table, once a tensor has been seen that has one.
static EXCHANGE: OnceLock<Exchange> = OnceLock::new();

/// Its struct, whose lists are valid until Python code next runs.
#[inline]
fn peek(tensor: &Bound<PyAny>, exchange: Exchange) -> PyResult<DLTensor> {
    let (mut raw, fill) = (
        DLTensor::default(),
        exchange.table.dltensor_from_py_object_no_sync,
    );
    // SAFETY: the function is that of the tensor's type, and the GIL is held.
    match fill.map(|fill| unsafe { fill(tensor.as_ptr().cast(), &raw mut raw) }) {
        Some(0) => Ok(raw),
        _ => Err(PyErr::fetch(tensor.py())),
    }
}

/// The elements. Pinned memory is labelled as plain host memory.
#[inline]
pub(crate) fn describe(tensor: &Bound<PyAny>, exchange: Option<Exchange>) -> Result<Found> {
    let mut found = match exchange {
        Some(exchange) => {
            let raw = peek(tensor, exchange)?;
            EXCHANGE.get_or_init(|| exchange);
            let dtype = restride::dlpack::dtype(raw.dtype, DlpackFlags::empty())?;
            // SAFETY: the struct is fresh.
            let [shape, strides] = unsafe { lists(&raw) };
            Found::new(
                raw.data as usize + raw.byte_offset as usize,
                shape.iter().map(|&extent| extent as usize).collect(),
                strides.iter().map(|&stride| stride as isize).collect(),
                dtype.into(),
                restride::dlpack::memory(raw.device)?,
            )
        }
        None => describe_by_attributes(tensor)?,
    };
    let dtype = found.element.dtype;
    // Both ways give strides in elements.
    (found.strides.iter_mut()).for_each(|it| *it = it.saturating_mul(dtype.size() as isize));
    check(tensor, found.first, found.shape.contains(&0), dtype)?;
    Ok(found)
}

/// For versions before 2.10, which have no exchange table.
fn describe_by_attributes(tensor: &Bound<PyAny>) -> Result<Found> {
    let py = tensor.py();
    let memory = if tensor.getattr(intern!(py, "is_cuda"))?.is_truthy()? {
        Memory::Device(tensor.call_method0(intern!(py, "get_device"))?.extract()?)
    } else if tensor.getattr(intern!(py, "is_cpu"))?.is_truthy()? {
        Memory::Host
    } else {
        let device = tensor.getattr("device")?;
        Err(Error::DLPack(format!(
            "expected a CPU or CUDA tensor, found one on {device}"
        )))?
    };
    let element = Element::of(&tensor.getattr(intern!(py, "dtype"))?)?;
    let shape = axes(&tensor.getattr(intern!(py, "shape"))?)?;
    let strides = axes(&tensor.call_method0(intern!(py, "stride"))?)?;
    let first = tensor.call_method0(intern!(py, "data_ptr"))?.extract()?;
    Ok(Found::new(first, shape, strides, element, memory))
}

/// Refuses a tensor whose memory is missing, or holds other values than it
/// shows. PyTorch exports those silently.
#[inline]
fn check(tensor: &Bound<PyAny>, first: usize, is_empty: bool, dtype: DType) -> PyResult<()> {
    let py = tensor.py();
    // With no storage, the address is just the tensor's offset, and so is low.
    if (first as u64) < 1 << 40 && !is_empty {
        let offset: usize = tensor
            .call_method0(intern!(py, "storage_offset"))?
            .extract()?;
        if first == 0 || first == offset.wrapping_mul(dtype.size()) {
            return Err(PyBufferError::new_err(
                "the tensor has no storage of its own",
            ));
        }
    }
    let complex = [DType::COMPLEX32, DType::COMPLEX64, DType::COMPLEX128].contains(&dtype);
    let lazy = if tensor.call_method0(intern!(py, "is_neg"))?.is_truthy()? {
        "neg"
    } else if complex && tensor.call_method0(intern!(py, "is_conj"))?.is_truthy()? {
        "conj"
    } else {
        return Ok(());
    };
    Err(PyBufferError::new_err(format!(
        "the tensor has PyTorch's lazy {lazy} bit set; call `resolve_{lazy}()` on it first"
    )))
}

/// The plain tensor within a `ReadOnlyTensorWrapper`, which refuses every method.
pub(crate) fn unwrap<'py>(wrapper: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let py = wrapper.py();
    let plainly = attribute!(py, "torch._C", "DisableTorchFunctionSubclass")?.call0()?;
    within(&plainly, || {
        wrapper.call_method1("as_subclass", (attribute!(py, "torch", "Tensor")?,))
    })
}

/// A tensor on a GPU, for later ones that differ only in their addresses.
pub(crate) struct Pattern {
    class: usize,
    exchange: Exchange,
    tensor: DLTensor,
    /// Its shape and strides.
    lists: [Vec<i64>; 2],
    dtype: DType,
}

impl Pattern {
    pub(crate) fn of(
        object: &Bound<PyAny>,
        exchange: Exchange,
        dtype: DType,
    ) -> PyResult<Option<Self>> {
        let tensor = peek(object, exchange)?;
        Ok(
            (tensor.device.device_type == DLDeviceType::CUDA).then(|| Self {
                class: object.get_type_ptr().addr(),
                exchange,
                tensor,
                // SAFETY: the struct is fresh.
                lists: unsafe { lists(&tensor) }.map(Vec::from),
                dtype,
            }),
        )
    }

    /// If `object` is alike, takes its place, and returns its address and how many bytes on that lies.
    #[inline]
    pub(crate) fn advance(&mut self, object: &Bound<PyAny>) -> PyResult<Option<(usize, isize)>> {
        if object.get_type_ptr().addr() != self.class {
            return Ok(None);
        }
        let next = peek(object, self.exchange)?;
        let kind = |tensor: &DLTensor| (tensor.dtype, tensor.device, tensor.byte_offset);
        // SAFETY: the struct is fresh.
        if kind(&next) != kind(&self.tensor) || unsafe { lists(&next) } != self.lists {
            return Ok(None);
        }
        let first = next.data as usize;
        check(object, first, self.lists[0].contains(&0), self.dtype)?;
        let last = std::mem::replace(&mut self.tensor, next);
        Ok(Some((
            first,
            first.wrapping_sub(last.data as usize) as isize,
        )))
    }
}

/// # Safety
/// The struct's lists must be valid.
unsafe fn lists(tensor: &DLTensor) -> [&[i64]; 2] {
    // SAFETY: the caller's duty.
    unsafe { [tensor.shape().ok(), tensor.strides().ok().flatten()] }.map(Option::unwrap_or_default)
}

#[inline]
pub(crate) fn storage<'py>(tensor: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    tensor.call_method0(intern!(tensor.py(), "untyped_storage"))
}

/// A storage as it was when a view was made of it. Resizing moves it, and frees the view's memory.
pub(crate) struct Storage {
    pub(crate) object: Py<PyAny>,
    place: (usize, usize),
}

impl Storage {
    pub(crate) fn of(tensor: &Bound<PyAny>) -> PyResult<Self> {
        let object = storage(tensor)?;
        Ok(Self {
            place: Self::place(&object)?,
            object: object.unbind(),
        })
    }

    fn place(storage: &Bound<PyAny>) -> PyResult<(usize, usize)> {
        let ask = |name| storage.call_method0(name)?.extract();
        Ok((
            ask(intern!(storage.py(), "data_ptr"))?,
            ask(intern!(storage.py(), "nbytes"))?,
        ))
    }

    pub(crate) fn check(&self, py: Python) -> PyResult<()> {
        let (start, bytes) = Self::place(self.object.bind(py))?;
        if start == self.place.0 && bytes >= self.place.1 {
            return Ok(());
        }
        Err(PyBufferError::new_err(
            "the tensor's storage has been resized or moved; make the view or batch again",
        ))
    }
}

#[inline]
pub(crate) fn requires_grad(tensor: &Bound<PyAny>) -> PyResult<bool> {
    tensor
        .getattr(intern!(tensor.py(), "requires_grad"))?
        .is_truthy()
}

/// Whether autograd is recording, and so would miss a write to a tensor that requires a gradient.
pub(crate) fn is_recording(py: Python) -> PyResult<bool> {
    attribute!(py, "torch", "is_grad_enabled")?
        .call0()?
        .is_truthy()
}

/// Its major and minor version, if the program has imported it.
fn version(py: Python) -> PyResult<Option<(u32, u32)>> {
    static VERSION: PyOnceLock<(u32, u32)> = PyOnceLock::new();
    if VERSION.get(py).is_none() && imported(intern!(py, "torch.version"))?.is_none() {
        return Ok(None);
    }
    let read = || -> PyResult<_> {
        let text: String = py
            .import("torch.version")?
            .getattr("__version__")?
            .extract()?;
        let mut numbers = text.split('.').map(|number| number.parse().unwrap_or(0));
        Ok((numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)))
    };
    VERSION.get_or_try_init(py, read).copied().map(Some)
}

/// Tells autograd of writes, so that it refuses to use values that it saved before.
#[inline]
pub(crate) fn note_writes(py: Python, tensors: &[Py<PyAny>]) -> PyResult<()> {
    if tensors.is_empty() {
        return Ok(());
    }
    // The public wrapper costs a tenth of a small copy.
    let increment = attribute!(py, "torch._C", "_increment_version")?;
    if version(py)? < Some((2, 5)) {
        return tensors
            .iter()
            .try_for_each(|tensor| increment.call1((tensor,)).map(drop));
    }
    increment.call1((PyTuple::new(py, tensors)?,)).map(drop)
}

/// Its current stream on this GPU or its current one, if the program uses PyTorch on a GPU.
#[inline]
pub(crate) fn current_stream(py: Python, device: Option<u32>) -> PyResult<Option<Named>> {
    static STARTED: AtomicBool = AtomicBool::new(false);
    if !STARTED.load(Ordering::Relaxed) {
        let Some(cuda) = imported(intern!(py, "torch.cuda"))? else {
            return Ok(None);
        };
        let started = cuda.getattr_opt(intern!(py, "_initialized"))?;
        if !started.map_or(Ok(false), |started| started.is_truthy())? {
            return Ok(None);
        }
        STARTED.store(true, Ordering::Relaxed);
    }
    let device = match device {
        Some(device) => device,
        None => attribute!(py, "torch._C", "_cuda_getDevice")?
            .call0()?
            .extract()?,
    };
    let mut handle = std::ptr::null_mut();
    if let Some(ask) = EXCHANGE
        .get()
        .and_then(|exchange| exchange.table.current_work_stream)
    {
        // SAFETY: it only writes its answer, and the GIL is held.
        return match unsafe { ask(DLDeviceType::CUDA, device as i32, &raw mut handle) } {
            0 => Ok(Some((handle as usize, device))),
            _ => Err(PyErr::fetch(py)),
        };
    }
    let handle = attribute!(py, "torch._C", "_cuda_getCurrentRawStream")?.call1((device,))?;
    Ok(Some((handle.extract()?, device)))
}

/// The object of its `current` stream, if that is one of its own, which it never destroys.
/// Its allocator would abort on one that has gone.
pub(crate) fn lasting_stream(py: Python, current: Named) -> PyResult<Option<Py<PyAny>>> {
    static OWN: Mutex<Vec<(Named, Py<PyAny>)>> = Mutex::new(Vec::new());
    let own = || OWN.lock().unwrap_or_else(|error| error.into_inner());
    if let Some((_, stream)) = own().iter().find(|known| known.0 == current) {
        return Ok(Some(stream.clone_ref(py)));
    }
    // The id of an external stream is its handle.
    let id = attribute!(py, "torch._C", "_cuda_getCurrentStream")?
        .call1((current.1,))?
        .get_item(0)?;
    if current.0 != 0 && id.eq(current.0)? {
        return Ok(None);
    }
    let stream = attribute!(py, "torch.cuda", "current_stream")?
        .call1((current.1,))?
        .unbind();
    own().push((current, stream.clone_ref(py)));
    Ok(Some(stream))
}

/// Has its allocator wait for `stream` before it reuses the memory of `tensor`, which has
/// this `storage`. Returns false if the memory is not that allocator's.
#[inline]
pub(crate) fn record_stream(
    tensor: &Bound<PyAny>,
    storage: &Bound<PyAny>,
    stream: &Py<PyAny>,
) -> PyResult<bool> {
    let py = tensor.py();
    let owned = storage
        .call_method0(intern!(py, "resizable"))?
        .is_truthy()?;
    if owned {
        tensor.call_method1(intern!(py, "record_stream"), (stream,))?;
    }
    Ok(owned)
}

/// Whether a negative stride in an import ends the process. From 2.14 on, it is an error.
pub(crate) fn aborts_on_flips(py: Python) -> PyResult<bool> {
    Ok(version(py)?.is_some_and(|version| version < (2, 14)))
}

/// A C-ordered copy of `tensor`, which `copy` fills unless autograd must see it.
pub(crate) fn contiguous<'py>(
    tensor: &Bound<'py, PyAny>,
    copy: impl FnOnce(&Bound<PyAny>, &Bound<PyAny>) -> Result<()>,
) -> Result<Bound<'py, PyAny>> {
    let py = tensor.py();
    if requires_grad(tensor)? && is_recording(py)? {
        let function = attribute!(py, "restride._autograd", "Contiguous")?;
        return Ok(function.call_method1("apply", (tensor,))?);
    }
    let mut tensor = tensor.clone();
    for (is, resolve) in [
        (intern!(py, "is_neg"), "resolve_neg"),
        (intern!(py, "is_conj"), "resolve_conj"),
    ] {
        if tensor.call_method0(is)?.is_truthy()? {
            tensor = tensor.call_method0(resolve)?;
        }
    }
    let format = [(
        intern!(py, "memory_format"),
        attribute!(py, "torch", "contiguous_format")?,
    )];
    let dense =
        attribute!(py, "torch", "empty_like")?.call((&tensor,), Some(&format.into_py_dict(py)?))?;
    copy(&dense, &tensor).map(|()| dense)
}
