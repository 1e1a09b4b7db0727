//! Objects of any other framework: DLPack, the two array interfaces and the buffer protocol.

use dlpark::DlpackFlags;
use dlpark::ffi::{DLDeviceType, DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
use dlpark::python::ImportedDlpack;
use pyo3::exceptions::{PyBufferError, PyTypeError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict, PyMemoryView, PyTuple};
use restride::bindings::locate;
use restride::cuda::Stream;
use restride::dlpack::Ready;
use restride::{Error, Layout, Memory, SharedArray};

use super::found::{Exchange, Found, Named};
use super::numpy;
use crate::arguments;
use crate::element::{Element, numpy_dtype};
use crate::error::Result;

pub(crate) const MAY_BE_A_COPY: &str = "its `__array__` may give a copy";

/// The stream with this name, for the length of one call.
#[inline]
pub(crate) fn stream((handle, device): Named) -> restride::Result<Stream> {
    // SAFETY: whoever names a stream keeps it alive through the call, and the
    // library keeps no borrowed handle.
    unsafe { Stream::from_raw(handle as _, device) }
}

fn cuda_interface<'py>(object: &Bound<'py, PyAny>) -> Option<Bound<'py, PyAny>> {
    // Some producers raise other errors than `AttributeError` for an array that has none.
    object
        .getattr(intern!(object.py(), "__cuda_array_interface__"))
        .ok()
}

fn entry<'py>(interface: &Bound<'py, PyAny>, key: &str) -> Option<Bound<'py, PyAny>> {
    interface
        .get_item(key)
        .ok()
        .filter(|value| !value.is_none())
}

/// The handle of the stream on which the producer of `object` now works on it, if it says.
pub(crate) fn current_stream(
    object: &Bound<PyAny>,
    exchange: Option<Exchange>,
) -> PyResult<Option<usize>> {
    if let Some(exchange) = exchange {
        let tensor = exchange.api.import_managed_no_sync(object.as_borrowed())?;
        return Ok(Some(tensor.current_work_stream() as usize));
    }
    let stream = cuda_interface(object).and_then(|interface| entry(&interface, "stream"));
    stream.as_ref().map(arguments::stream).transpose()
}

/// Calls `__dlpack__`, by which the producer has the stream with this handle wait for its queued work.
pub(crate) fn capsule<'py>(
    object: &Bound<'py, PyAny>,
    stream: Option<usize>,
) -> PyResult<Bound<'py, PyAny>> {
    let py = object.py();
    let (export, options) = (object.getattr(intern!(py, "__dlpack__"))?, PyDict::new(py));
    if let Some(handle) = stream {
        // The protocol calls the legacy default stream 1.
        options.set_item(intern!(py, "stream"), handle.max(1))?;
    }
    let version = intern!(py, "max_version");
    options.set_item(version, (DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION))?;
    options.set_item(intern!(py, "copy"), py.None())?;
    export.call((), Some(&options)).or_else(|error| {
        if !error.is_instance_of::<PyTypeError>(py) {
            return Err(error);
        }
        options.del_item(version)?;
        options.del_item(intern!(py, "copy"))?;
        export.call((), Some(&options))
    })
}

/// Gets the tensor, with the stream that it is ready on.
fn take(
    object: &Bound<PyAny>,
    exchange: Option<Exchange>,
) -> PyResult<(ImportedDlpack, Option<Named>)> {
    let on_gpu = |(kind, id): (u32, i32)| {
        let gpu = [DLDeviceType::CUDA, DLDeviceType::CUDAMANAGED].contains(&DLDeviceType(kind));
        u32::try_from(id).ok().filter(|_| gpu)
    };
    let open =
        |capsule: &Bound<PyAny>| dlpark::python::from_dlpack(capsule.as_borrowed(), None, None);
    if object.is_instance_of::<PyCapsule>() {
        return Ok((open(object)?, None));
    }
    if let Some(exchange) = exchange {
        let (tensor, stream) = exchange
            .api
            .import_managed_no_sync(object.as_borrowed())?
            .into_parts();
        // SAFETY: the tensor has just been validated.
        let device = unsafe { tensor.tensor() }.device;
        let gpu = on_gpu((device.device_type.0, device.device_id));
        return Ok((
            ImportedDlpack::Versioned(tensor),
            gpu.map(|gpu| (stream as usize, gpu)),
        ));
    }
    if !object.hasattr(intern!(object.py(), "__dlpack__"))? {
        let class = object.get_type().name()?;
        return Err(PyTypeError::new_err(format!(
            "expected an array, with `__dlpack__`, an array interface or a buffer, found {class}"
        )));
    }
    let stream = match on_gpu(
        object
            .call_method0(intern!(object.py(), "__dlpack_device__"))?
            .extract()?,
    ) {
        Some(gpu) => Some((current_stream(object, None)?.unwrap_or(1), gpu)),
        None => None,
    };
    let capsule = capsule(object, stream.map(|stream| stream.0))?;
    Ok((open(capsule.cast::<PyCapsule>()?)?, stream))
}

/// Takes over an object's DLPack tensor. Also says why it must not be written, if so.
pub(crate) fn import(
    object: &Bound<PyAny>,
    exchange: Option<Exchange>,
) -> Result<(SharedArray, Option<&'static str>)> {
    let (tensor, named) = take(object, exchange)?;
    let says_writable = || {
        let interface =
            cuda_interface(object).or_else(|| object.getattr("__array_interface__").ok());
        let flag = interface.and_then(|it| entry(&it, "data")?.get_item(1).ok());
        flag.is_some_and(|read_only| read_only.is_truthy().is_ok_and(|it| !it))
    };
    let read_only = match &tensor {
        ImportedDlpack::Legacy(_) if !says_writable() => {
            Some("a legacy DLPack tensor cannot say that it is writable")
        }
        _ if tensor.flags().contains(DlpackFlags::READ_ONLY) => Some("its producer marks it so"),
        _ if tensor.flags().contains(DlpackFlags::IS_COPIED) => Some("its producer gave a copy"),
        _ => None,
    };
    let adopt = || {
        let stream = named.map(stream).transpose()?;
        let ready = stream.as_ref().map_or(Ready::Now, Ready::On);
        // SAFETY: the protocol has the producer give a valid tensor that is ready on
        // the stream. Python code keeps its own threads from racing, as with NumPy.
        Ok::<_, Error>(unsafe {
            match tensor {
                ImportedDlpack::Legacy(tensor) => SharedArray::from_dlpack(tensor, ready)?,
                ImportedDlpack::Versioned(tensor) => SharedArray::from_dlpack(tensor, ready)?,
            }
        })
    };
    let elements = if named.is_some() {
        object.py().detach(adopt)
    } else {
        adopt()
    }?;
    Ok((elements, read_only))
}

/// The elements of an object that has any other protocol, with what keeps them.
pub(crate) fn describe<'py>(
    object: &Bound<'py, PyAny>,
) -> Result<Option<(Found, Bound<'py, PyAny>)>> {
    if let Some(interface) = cuda_interface(object) {
        return Ok(Some((describe_on_gpu(&interface)?, object.clone())));
    }
    // The garbage collector cannot see what an `ndarray` holds, so one is kept only if it must be.
    if let Ok(view) = PyMemoryView::from(object) {
        return Ok(Some((
            numpy::describe(&numpy::asarray(&view)?)?,
            view.into_any(),
        )));
    }
    let interface = object.getattr_opt("__array_interface__")?;
    if interface.is_none() && !object.hasattr("__array__")? {
        return Ok(None);
    }
    let array = numpy::asarray(object)?;
    let mut found = numpy::describe(&array)?;
    let data = interface
        .as_ref()
        .and_then(|interface| entry(interface, "data"));
    if interface.is_none() {
        found.read_only = Some(MAY_BE_A_COPY);
    }
    let by_address = data.is_some_and(|data| data.is_instance_of::<PyTuple>())
        && !object.hasattr("__array__")?;
    Ok(Some((
        found,
        if by_address { object.clone() } else { array },
    )))
}

fn describe_on_gpu(interface: &Bound<PyAny>) -> Result<Found> {
    if entry(interface, "mask").is_some() {
        Err(PyBufferError::new_err("masked arrays are not supported"))?;
    }
    let (first, read_only): (usize, bool) = interface.get_item("data")?.extract()?;
    let (shape, kind): (Vec<usize>, _) = (
        interface.get_item("shape")?.extract()?,
        interface.get_item("typestr")?,
    );
    let descr = match entry(interface, "descr") {
        Some(fields) if kind.contains("V")? && fields.len()? > 1 => interface
            .py()
            .import("numpy.lib.format")?
            .call_method1("descr_to_dtype", (fields,))?,
        _ => numpy_dtype(&kind)?,
    };
    let element = Element::of(&descr)?;
    let strides: Vec<isize> = match entry(interface, "strides") {
        Some(strides) => strides.extract()?,
        None => Layout::c(&shape, element.dtype.size())
            .map_err(Error::from)?
            .byte_strides()
            .into(),
    };
    let memory = locate(first as _).map_or(Memory::Device(0), |located| located.memory);
    let mut found = Found::new(first, shape.into(), strides.into(), element, memory);
    found.confirm()?;
    found.read_only = read_only.then_some("its producer marks it so");
    Ok(found)
}
