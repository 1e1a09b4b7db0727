//! What PyTorch needs beyond DLPack.

use pyo3::exceptions::PyBufferError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyTuple;
use restride::DType;

use crate::producer::Producer;

/// Refuses a tensor whose memory is missing, or holds other values than it
/// shows. PyTorch exports those silently.
pub(crate) fn check(
    tensor: &Bound<PyAny>,
    first: *const u8,
    is_empty: bool,
    dtype: DType,
) -> PyResult<()> {
    let py = tensor.py();
    // With no storage, the address is just the tensor's offset, and so is low.
    if (first as u64) < 1 << 40 && !is_empty {
        let offset: usize = tensor
            .call_method0(intern!(py, "storage_offset"))?
            .extract()?;
        if first as usize == offset.wrapping_mul(dtype.size()) {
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

/// Whether autograd relies on the tensor, and would not see a write to it.
pub(crate) fn requires_grad(tensor: &Bound<PyAny>) -> PyResult<bool> {
    tensor
        .getattr(intern!(tensor.py(), "requires_grad"))?
        .is_truthy()
}

/// Tells autograd of writes, so that it refuses to use values that it saved before.
pub(crate) fn note_writes(py: Python, tensors: &[Py<PyAny>]) -> PyResult<()> {
    let Some(first) = tensors.first() else {
        return Ok(());
    };
    static INCREMENT: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    // The public wrapper costs a tenth of a small copy. Versions with no
    // exchange table have another private form, and are slower anyway.
    let increment = INCREMENT.get_or_try_init(py, || {
        let (module, name) = match Producer::of(first.bind(py))?.exchange {
            Some(_) => ("torch._C", "_increment_version"),
            None => ("torch.autograd.graph", "increment_version"),
        };
        py.import(module)?.getattr(name).map(Bound::unbind)
    })?;
    increment.call1(py, (PyTuple::new(py, tensors)?,)).map(drop)
}

/// The current stream of the tensor's GPU.
pub(crate) fn current_stream<'py>(tensor: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let cuda = tensor.py().import("torch.cuda")?;
    cuda.call_method1("current_stream", (tensor.getattr("device")?,))
}

/// Whether `torch.from_dlpack` is on the stack. It aborts the process on a
/// negative stride, and the protocol does not say who is asking.
pub(crate) fn is_importing(py: Python) -> PyResult<bool> {
    let mut frame = (py.import("sys")?.call_method0("_getframe")).ok();
    while let Some(caller) = frame.filter(|frame| !frame.is_none()) {
        let module = caller.getattr("f_globals")?.get_item("__name__");
        if module.is_ok_and(|module| module.eq("torch.utils.dlpack").unwrap_or(false)) {
            return Ok(true);
        }
        frame = Some(caller.getattr("f_back")?);
    }
    Ok(false)
}

pub(crate) use recording::record_stream;

mod recording {
    use std::sync::{Mutex, MutexGuard};

    use pyo3::intern;
    use pyo3::prelude::*;
    use pyo3::sync::MutexExt;
    use pyo3::types::PyWeakrefReference;
    use restride::cuda::Stream;

    /// Storages that were recorded lately, at a place that their address picks.
    const PLACES: usize = 251;

    /// A stream's handle and GPU.
    type Name = (usize, u32);

    struct Recent {
        recorded: [Option<(Py<PyWeakrefReference>, Name)>; PLACES],
        stream: Option<(Py<PyAny>, Name)>,
    }

    fn recent(py: Python) -> MutexGuard<'static, Recent> {
        static RECENT: Mutex<Recent> = Mutex::new(Recent {
            recorded: [const { None }; PLACES],
            stream: None,
        });
        RECENT
            .lock_py_attached(py)
            .unwrap_or_else(|error| error.into_inner())
    }

    /// Has PyTorch's allocator wait for `stream`, its current one, before it
    /// reuses the tensor's memory. That holds until the memory is freed, so
    /// repeats are skipped. Returns false if the memory is not that allocator's.
    pub(crate) fn record_stream(tensor: &Bound<PyAny>, stream: &Stream) -> PyResult<bool> {
        let py = tensor.py();
        let name = (stream.as_raw() as usize, stream.device());
        let storage = tensor.call_method0(intern!(py, "untyped_storage"))?;
        let place = storage.as_ptr() as usize % PLACES;
        if let Some((known, on)) = &recent(py).recorded[place]
            && *on == name
            && known
                .bind(py)
                .upgrade()
                .is_some_and(|known| known.is(&storage))
        {
            return Ok(true);
        }
        if !storage
            .call_method0(intern!(py, "resizable"))?
            .is_truthy()?
        {
            return Ok(false);
        }
        tensor.call_method1(
            intern!(py, "record_stream"),
            (stream_object(tensor, name)?,),
        )?;
        let known = PyWeakrefReference::new(&storage)?.unbind();
        recent(py).recorded[place] = Some((known, name));
        Ok(true)
    }

    fn stream_object<'py>(tensor: &Bound<'py, PyAny>, name: Name) -> PyResult<Bound<'py, PyAny>> {
        let py = tensor.py();
        if let Some((object, known)) = &recent(py).stream
            && *known == name
        {
            return Ok(object.bind(py).clone());
        }
        let object = super::current_stream(tensor)?;
        recent(py).stream = Some((object.clone().unbind(), name));
        Ok(object)
    }
}
