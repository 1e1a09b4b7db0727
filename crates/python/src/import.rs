//! From any DLPack object to an array.

use std::sync::Arc;

use dlpark::DlpackFlags;
use dlpark::ffi::{DLDeviceType, DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
use dlpark::python::ImportedDlpack;
use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict};
use restride::SharedArray;
use restride::dlpack::Ready;

use crate::array::Array;
use crate::error::Result;
use crate::producer::{Framework, Producer};
use crate::torch;

/// The object that an array's memory came from.
pub(crate) struct Origin {
    pub(crate) object: Py<PyAny>,
    pub(crate) producer: Arc<Producer>,
}

/// Views any DLPack object as an array, without copying.
#[pyfunction]
#[pyo3(signature = (x, /))]
pub(crate) fn from_dlpack(x: &Bound<PyAny>) -> Result<Array> {
    if let Ok(array) = x.cast::<Array>() {
        return Ok(array.get().clone());
    }
    let producer = Producer::of(x)?;
    let is_torch = producer.framework == Framework::Torch;
    let learns = is_torch && torch::requires_grad(x)?;
    // An alias keeps the storage, even if the tensor is given another.
    let x = &if is_torch {
        x.call_method0(intern!(x.py(), "detach"))?
    } else {
        x.clone()
    };
    let (tensor, stream) = take(x, &producer)?;
    let read_only = match (&tensor, producer.framework) {
        _ if learns => Some("it requires a gradient; write to its `detach()`"),
        (_, Framework::Jax) => Some("JAX arrays are immutable"),
        (ImportedDlpack::Legacy(_), Framework::Other) => {
            Some("a legacy DLPack tensor cannot say that it is writable")
        }
        _ if tensor.flags().contains(DlpackFlags::READ_ONLY) => Some("its producer marks it so"),
        _ if tensor.flags().contains(DlpackFlags::IS_COPIED) => Some("its producer gave a copy"),
        _ => None,
    };
    let elements = adopt(tensor, stream)?;
    if is_torch {
        torch::check(x, elements.as_ptr(), elements.is_empty(), elements.dtype())?;
    }
    let object = x.clone().unbind();
    Ok(Array {
        elements,
        read_only,
        origin: Some(Arc::new(Origin { object, producer })),
    })
}

/// A GPU stream's handle and ordinal.
type Named = Option<(usize, u32)>;

fn on_gpu((kind, id): (u32, i32)) -> Option<u32> {
    let gpu = [DLDeviceType::CUDA, DLDeviceType::CUDAMANAGED].contains(&DLDeviceType(kind));
    id.try_into().ok().filter(|_| gpu)
}

/// Gets the tensor, with the stream that it is ready on.
fn take(object: &Bound<PyAny>, producer: &Producer) -> PyResult<(ImportedDlpack, Named)> {
    let py = object.py();
    let open =
        |capsule: &Bound<PyAny>| dlpark::python::from_dlpack(capsule.as_borrowed(), None, None);
    if object.is_instance_of::<PyCapsule>() {
        return Ok((open(object)?, None));
    }
    if let Some(exchange) = &producer.exchange {
        let (tensor, stream) = exchange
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
    let Some(export) = object.getattr_opt(intern!(py, "__dlpack__"))? else {
        let class = object.get_type().name()?;
        return Err(PyTypeError::new_err(format!(
            "expected an object with `__dlpack__`, found {class}"
        )));
    };
    let gpu = match producer.framework {
        Framework::NumPy => None,
        _ => on_gpu(
            object
                .call_method0(intern!(py, "__dlpack_device__"))?
                .extract()?,
        ),
    };
    let (options, mut stream) = (PyDict::new(py), None);
    if let Some(gpu) = gpu {
        // The protocol calls the legacy default stream 1.
        let handle = producer.stream(object)?.unwrap_or(1).max(1);
        options.set_item(intern!(py, "stream"), handle)?;
        stream = Some((handle, gpu));
    }
    let version = intern!(py, "max_version");
    options.set_item(version, (DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION))?;
    options.set_item(intern!(py, "copy"), py.None())?;
    let capsule = export.call((), Some(&options)).or_else(|error| {
        if !error.is_instance_of::<PyTypeError>(py) {
            return Err(error);
        }
        options.del_item(version)?;
        options.del_item(intern!(py, "copy"))?;
        export.call((), Some(&options))
    })?;
    Ok((open(capsule.cast::<PyCapsule>()?)?, stream))
}

fn adopt(tensor: ImportedDlpack, stream: Named) -> Result<SharedArray> {
    let stream = stream.map(crate::gpu::stream).transpose()?;
    let ready = stream.as_ref().map_or(Ready::Now, Ready::On);
    // SAFETY: the protocol has the producer give a valid tensor that is ready on
    // the stream. Python code keeps its own threads from racing, as with NumPy.
    Ok(unsafe {
        match tensor {
            ImportedDlpack::Legacy(tensor) => SharedArray::from_dlpack(tensor, ready)?,
            ImportedDlpack::Versioned(tensor) => SharedArray::from_dlpack(tensor, ready)?,
        }
    })
}
