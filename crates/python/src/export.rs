//! From an array to a DLPack capsule.

use dlpark::ffi::{DLDevice, DLManagedTensor, DLManagedTensorVersioned, DLPACK_MAJOR_VERSION};
use dlpark::{DlpackFlags, Managed, ManagedTensorBase};
use pyo3::exceptions::{PyBufferError, PyValueError};
use pyo3::prelude::*;
use restride::dlpack::{self, Ready};
use restride::{Memory, Order};

use crate::array::Array;
use crate::error::Result;
use crate::torch;

/// The arguments of `__dlpack__`.
pub(crate) struct Request<'a, 'py> {
    pub(crate) stream: Option<&'a Bound<'py, PyAny>>,
    pub(crate) max_version: Option<(u32, u32)>,
    pub(crate) device: Option<(u32, i32)>,
    pub(crate) copy: Option<bool>,
    /// Whether `copy` was given at all, as NumPy and CuPy always do.
    pub(crate) names_copy: bool,
}

/// Pinned memory goes out as plain host memory, the one label that every framework takes.
pub(crate) fn label(memory: Memory) -> Memory {
    match memory {
        Memory::Pinned => Memory::Host,
        memory => memory,
    }
}

pub(crate) fn pair(memory: Memory) -> (u32, i32) {
    let device = dlpack::device(memory);
    (device.device_type.0, device.device_id)
}

pub(crate) fn export<'py>(
    py: Python<'py>,
    array: &Array,
    request: &Request,
) -> Result<Bound<'py, PyAny>> {
    let memory = array.elements.memory();
    let target = match request.device {
        Some(device) => {
            let ordinal = Memory::Device(device.1.unsigned_abs());
            let mut known = [Memory::Host, Memory::Pinned, Memory::Managed, ordinal].into_iter();
            let unknown =
                || PyBufferError::new_err(format!("cannot export to the device {device:?}"));
            known
                .find(|&memory| pair(memory) == device)
                .ok_or_else(unknown)?
        }
        None => label(memory),
    };
    let versioned = request
        .max_version
        .is_some_and(|(major, _)| major >= DLPACK_MAJOR_VERSION);
    let flipped = array
        .elements
        .byte_strides()
        .iter()
        .any(|&stride| stride < 0);
    let obstacle = if target != memory && target != label(memory) {
        Some("it is on another device")
    } else if !versioned && array.read_only.is_some() {
        Some("the legacy struct cannot mark it as read-only")
    } else if flipped && (!request.names_copy || torch::is_importing(py)?) {
        // PyTorch aborts on those, and a bare capsule may be meant for it.
        Some("this consumer may not survive a negative stride")
    } else {
        None
    };
    if let (Some(obstacle), Some(false)) = (obstacle, request.copy) {
        Err(PyBufferError::new_err(format!(
            "exporting the array needs a copy, because {obstacle}"
        )))?;
    }
    let copied = obstacle.is_some() || request.copy == Some(true);
    let array = &if copied {
        array.copied(py, Order::C, target)?
    } else {
        array.clone()
    };
    let device = dlpack::device(target);
    if !versioned {
        let tensor = tensor::<DLManagedTensor>(py, array, device, request)?;
        return Ok(tensor.into_pyobject(py)?);
    }
    let mut tensor = tensor::<DLManagedTensorVersioned>(py, array, device, request)?;
    // SAFETY: a copy has no other owner once this call returns.
    unsafe { tensor.flags_mut() }.set(DlpackFlags::IS_COPIED, copied);
    Ok(tensor.into_pyobject(py)?)
}

fn tensor<M: ManagedTensorBase>(
    py: Python,
    array: &Array,
    device: DLDevice,
    request: &Request,
) -> Result<Managed<M>> {
    let share = |ready: Ready| match array.read_only {
        Some(_) => array.elements.to_dlpack::<M>(ready),
        // SAFETY: the memory is writable, and Python code avoids its own races.
        None => unsafe { array.elements.to_dlpack_mut::<M>(ready) },
    };
    let tensor = match (request.stream, array.elements.memory()) {
        (Some(stream), _) if stream.eq(-1)? => share(Ready::Unordered)?,
        (Some(_), Memory::Host | Memory::Pinned) => Err(PyValueError::new_err(
            "an array in host memory takes no stream",
        ))?,
        (stream, Memory::Device(_) | Memory::Managed) => {
            crate::gpu::hand_over(py, array, stream, share)?
        }
        _ => py.detach(|| share(Ready::Now))?,
    };
    // SAFETY: the struct is new and not shared, and the label is true of the memory.
    unsafe { (*tensor.as_ptr()).tensor_mut().device = device };
    Ok(tensor)
}
