//! PyTorch's tensors, streams, allocator and autograd.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock};

use dlpark::DlpackFlags;
use dlpark::ffi::{DLDeviceType, DLTensor};
use pyo3::exceptions::PyBufferError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{IntoPyDict, PyTuple};
use restride::{DType, Error, Memory};

use super::found::{Exchange, Found, Named, attribute, axes, imported, within};
use super::producer::Producer;
use crate::element::Element;
use crate::error::Result;

/// Calls a method of one of its classes, which is looked up once. A small copy makes nine
/// such calls, and takes about as long as they and its launch do.
macro_rules! method {
    ($class:literal, $name:literal, $object:expr $(, $argument:expr)?) => {{
        static METHOD: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let py = $object.py();
        let find = || Ok::<_, PyErr>(py.import("torch")?.getattr($class)?.getattr($name)?.unbind());
        // SAFETY: all are live objects, the list ends in null, and the result is a new reference or null.
        METHOD.get_or_try_init(py, find).and_then(|method| unsafe {
            let end = std::ptr::null_mut::<pyo3::ffi::PyObject>();
            let result = pyo3::ffi::PyObject_CallFunctionObjArgs(method.as_ptr(), $object.as_ptr(), $($argument.as_ptr(),)? end);
            Bound::from_owned_ptr_or_err(py, result)
        })
    }};
}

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
            let dtype = restride::bindings::dtype_from_dlpack(raw.dtype, DlpackFlags::empty())?;
            // SAFETY: the struct is fresh.
            let [shape, strides] = unsafe { lists(&raw) };
            Found::new(
                raw.data as usize + raw.byte_offset as usize,
                shape.iter().map(|&extent| extent as usize).collect(),
                strides.iter().map(|&stride| stride as isize).collect(),
                dtype.into(),
                restride::bindings::memory_from_dlpack(raw.device)?,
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
    let lazy = if method!("Tensor", "is_neg", tensor)?.is_truthy()? {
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
    // SAFETY: the lists are valid, and have the struct's own rank.
    unsafe { [tensor.shape().ok(), tensor.strides().ok().flatten()] }.map(Option::unwrap_or_default)
}

#[inline]
pub(crate) fn storage<'py>(tensor: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    method!("Tensor", "untyped_storage", tensor)
}

/// The addresses of a storage.
#[inline]
pub(crate) fn span(storage: &Bound<PyAny>) -> PyResult<Range<usize>> {
    let start: usize = method!("UntypedStorage", "data_ptr", storage)?.extract()?;
    Ok(start..start + method!("UntypedStorage", "nbytes", storage)?.extract::<usize>()?)
}

/// A tensor's memory as it was when a view was made of it. Resizing moves it, and frees the view's.
pub(crate) struct Storage {
    pub(crate) tensor: Py<PyAny>,
    place: u64,
    storage: Py<PyAny>,
    start: usize,
    end: usize,
}

/// A hash of a tensor's address, shape and strides.
#[inline]
fn place(tensor: &Bound<PyAny>) -> Result<u64> {
    let hasher = BuildHasherDefault::<DefaultHasher>::new();
    Ok(match Producer::of(tensor)?.exchange {
        Some(exchange) => {
            let raw = peek(tensor, exchange)?;
            // SAFETY: the struct is fresh.
            hasher.hash_one((raw.data, raw.byte_offset, unsafe { lists(&raw) }))
        }
        None => describe_by_attributes(tensor)
            .map(|it| hasher.hash_one((it.first, it.shape, it.strides)))?,
    })
}

impl Storage {
    pub(crate) fn of(tensor: &Bound<PyAny>) -> PyResult<Self> {
        let storage = storage(tensor)?;
        let Range { start, end } = span(&storage)?;
        Ok(Self {
            place: place(tensor)?,
            tensor: tensor.clone().unbind(),
            storage: storage.unbind(),
            start,
            end,
        })
    }

    pub(crate) fn clone_ref(&self, py: Python) -> Self {
        Self {
            tensor: self.tensor.clone_ref(py),
            storage: self.storage.clone_ref(py),
            ..*self
        }
    }

    pub(crate) fn objects(&self) -> [&Py<PyAny>; 2] {
        [&self.tensor, &self.storage]
    }

    /// Fails if any of them has moved.
    pub(crate) fn check_all(all: &[Self], py: Python) -> PyResult<()> {
        for (at, own) in all.iter().enumerate() {
            // The tensors of a batch are often views of one or two storages.
            let same = |other: &Self| {
                other.storage.is(&own.storage) && (other.start, other.end) == (own.start, own.end)
            };
            let is_checked = all[..at].iter().rev().take(2).any(same);
            // A smaller block can take the place of the old one.
            let stays = || {
                span(own.storage.bind(py)).map(|now| now.start == own.start && now.end >= own.end)
            };
            if place(own.tensor.bind(py))? != own.place || !(is_checked || stays()?) {
                return Err(PyBufferError::new_err(
                    "the tensor's storage has been resized or replaced, or its layout changed; make the view or batch again",
                ));
            }
        }
        Ok(())
    }

    /// Forbids resizing a storage on the host from now on, as `Tensor.numpy` does.
    pub(crate) fn freeze(&self, py: Python) -> PyResult<()> {
        let storage = self.storage.bind(py);
        if !storage.getattr("is_cuda")?.is_truthy()? {
            let bytes = attribute!(py, "torch", "ByteTensor")?.call0()?;
            bytes
                .call_method1("set_", (storage,))?
                .call_method0("numpy")?;
        }
        Ok(())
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

/// Its own streams that have been seen, which it never destroys. Its allocator would abort
/// on one that has gone. No Python code runs under this lock.
fn lasting() -> MutexGuard<'static, Vec<(Named, Py<PyAny>)>> {
    static LASTING: Mutex<Vec<(Named, Py<PyAny>)>> = Mutex::new(Vec::new());
    LASTING.lock().unwrap_or_else(|error| error.into_inner())
}

/// The object of the stream with this name, if it has been seen to be one of its own.
#[inline]
pub(crate) fn known_stream(py: Python, name: Named) -> Option<Py<PyAny>> {
    lasting()
        .iter()
        .find(|known| known.0 == name)
        .map(|known| known.1.clone_ref(py))
}

/// Notes `stream`, which has this handle, if it is one of its own.
pub(crate) fn note_stream(stream: &Bound<PyAny>, handle: usize) -> PyResult<()> {
    let py = stream.py();
    if lasting().iter().any(|known| known.1.is(stream))
        || imported(intern!(py, "torch.cuda"))?.is_none()
        || !stream.is_instance(attribute!(py, "torch.cuda", "Stream")?)?
    {
        return Ok(());
    }
    let name = (
        handle,
        stream.getattr(intern!(py, "device_index"))?.extract()?,
    );
    // The id of an external stream is its handle.
    let external = handle != 0 && stream.getattr(intern!(py, "stream_id"))?.eq(handle)?;
    if !external && known_stream(py, name).is_none() {
        lasting().push((name, stream.clone().unbind()));
    }
    Ok(())
}

/// The object of its `current` stream, if that is one of its own.
#[inline]
pub(crate) fn lasting_stream(py: Python, current: Named) -> PyResult<Option<Py<PyAny>>> {
    if let Some(stream) = known_stream(py, current) {
        return Ok(Some(stream));
    }
    note_stream(
        &attribute!(py, "torch.cuda", "current_stream")?.call1((current.1,))?,
        current.0,
    )?;
    Ok(known_stream(py, current))
}

/// Has its allocator wait for `stream` before it reuses the memory of `tensor`, which has
/// this `storage`. Returns false if the memory is not that allocator's.
#[inline]
pub(crate) fn record_stream(
    tensor: &Bound<PyAny>,
    storage: &Bound<PyAny>,
    stream: &Py<PyAny>,
) -> PyResult<bool> {
    let owned = method!("UntypedStorage", "resizable", storage)?.is_truthy()?;
    if owned {
        method!("Tensor", "record_stream", tensor, stream)?;
    }
    Ok(owned)
}

/// Whether a negative stride in an import ends the process. From 2.14 on, it is an error.
pub(crate) fn aborts_on_flips(py: Python) -> PyResult<bool> {
    Ok(version(py)?.is_some_and(|version| version < (2, 14)))
}

#[inline]
fn has_dispatch_mode(py: Python) -> PyResult<bool> {
    attribute!(py, "torch._C", "_len_torch_dispatch_stack")?
        .call0()?
        .is_truthy()
}

/// Whether `jit.trace` or `make_fx` is recording its operations, and so would miss a copy of ours.
#[inline]
pub(crate) fn is_traced(py: Python) -> PyResult<bool> {
    let proxy = || {
        let key = attribute!(py, "torch._C", "_TorchDispatchModeKey")?.getattr("PROXY")?;
        attribute!(py, "torch._C", "_get_dispatch_mode")?.call1((key,))
    };
    Ok((has_dispatch_mode(py)? && !proxy()?.is_none())
        || (attribute!(py, "torch._C", "_is_tracing")?.call0()?).is_truthy()?)
}

/// Has PyTorch do the copies, if it is tracing and each is between tensors of one type.
/// Returns whether it did.
pub(crate) fn copy_in_trace(dsts: &[Bound<PyAny>], srcs: &[Bound<PyAny>]) -> PyResult<bool> {
    let Some(py) = dsts.first().map(Bound::py) else {
        return Ok(false);
    };
    if dsts.len() != srcs.len() || version(py)?.is_none() || !is_traced(py)? {
        return Ok(false);
    }
    let tensor = attribute!(py, "torch", "Tensor")?;
    for (dst, src) in dsts.iter().zip(srcs) {
        let both = dst.is_instance(tensor)? && src.is_instance(tensor)?;
        if !both || !dst.getattr("dtype")?.is(src.getattr("dtype")?) {
            return Ok(false);
        }
    }
    for (dst, src) in dsts.iter().zip(srcs) {
        // `copy_` does not read all of an overlapping source first.
        dst.call_method1("copy_", (src.call_method0("clone")?,))?;
    }
    Ok(true)
}

/// Whether it is an ordinary tensor with its values in memory, and nothing is tracing or transforming.
fn is_eager(tensor: &Bound<PyAny>) -> PyResult<bool> {
    let py = tensor.py();
    let class = tensor.get_type();
    let is_set = |name| tensor.getattr(name)?.is_truthy();
    Ok((class.is(attribute!(py, "torch", "Tensor")?)
        || class.is(attribute!(py, "torch.nn", "Parameter")?))
        && !has_dispatch_mode(py)?
        && !is_traced(py)?
        && !attribute!(py, "torch._C", "_are_functorch_transforms_active")?
            .call0()?
            .is_truthy()?
        && attribute!(py, "torch.autograd", "forward_ad")?
            .getattr(intern!(py, "_current_level"))?
            .lt(0)?
        && (is_set(intern!(py, "is_cuda"))? || is_set(intern!(py, "is_cpu"))?)
        && !is_set(intern!(py, "is_quantized"))?)
}

/// Its name for the type that a `dtype` argument names.
pub(crate) fn dtype<'py>(dtype: &Bound<'py, PyAny>) -> Result<Bound<'py, PyAny>> {
    if dtype.is_instance(attribute!(dtype.py(), "torch", "dtype")?)? {
        return Ok(dtype.clone());
    }
    let name = crate::arguments::element(dtype)?.name();
    let found = dtype.py().import("torch")?.getattr_opt(&name)?;
    Ok(found.ok_or_else(|| {
        pyo3::exceptions::PyTypeError::new_err(format!("PyTorch has no type {name}"))
    })?)
}

/// A C-ordered copy of `tensor`, which `copy` fills unless PyTorch must see it.
pub(crate) fn contiguous<'py>(
    tensor: &Bound<'py, PyAny>,
    dtype: Option<Bound<'py, PyAny>>,
    copy: impl FnOnce(&Bound<PyAny>, &Bound<PyAny>) -> Result<()>,
) -> Result<Bound<'py, PyAny>> {
    let py = tensor.py();
    let format = [(
        intern!(py, "memory_format"),
        attribute!(py, "torch", "contiguous_format")?,
    )]
    .into_py_dict(py)?;
    let is_seen = !is_eager(tensor)?;
    if is_seen
        || method!("Tensor", "is_neg", tensor)?.is_truthy()?
        || method!("Tensor", "is_conj", tensor)?.is_truthy()?
    {
        let plain = tensor.call_method(intern!(py, "clone"), (), Some(&format))?;
        return match dtype {
            Some(dtype) if is_seen => Ok(plain.call_method1("to", (dtype,))?),
            Some(_) => contiguous(&plain, dtype, copy),
            None => Ok(plain),
        };
    }
    if requires_grad(tensor)? && is_recording(py)? {
        let function = attribute!(py, "restride._autograd", "Contiguous")?;
        return Ok(function.call_method1("apply", (tensor, dtype))?);
    }
    if let Some(dtype) = dtype {
        format.set_item(intern!(py, "dtype"), dtype)?;
    }
    let dense = attribute!(py, "torch", "empty_like")?.call((tensor,), Some(&format))?;
    copy(&dense, tensor).map(|()| dense)
}
