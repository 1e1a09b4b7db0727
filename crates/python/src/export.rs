//! From an array to a DLPack capsule.

use dlpark::ffi::{DLDevice, DLManagedTensor, DLManagedTensorVersioned, DLPACK_MAJOR_VERSION};
use dlpark::{DlpackFlags, Managed, ManagedTensorBase};
use pyo3::exceptions::{PyBufferError, PyValueError};
use pyo3::prelude::*;
use restride::cuda::Stream;
use restride::dlpack::Ready;
use restride::{Description, Memory, Order, SharedArray, bindings};

use crate::arguments;
use crate::array::{Array, Lent, drop_detached};
use crate::claims::Claims;
use crate::create::copied;
use crate::error::Result;
use crate::frameworks::torch;
use crate::kept::Exported;

/// The arguments of `__dlpack__`.
pub(crate) struct Request<'a, 'py> {
    pub(crate) stream: Option<&'a Bound<'py, PyAny>>,
    pub(crate) max_version: Option<(u32, u32)>,
    pub(crate) device: Option<(u32, i32)>,
    pub(crate) copy: Option<bool>,
    /// Whether `copy` was given at all, as NumPy 2 and CuPy always do.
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
    let device = bindings::dlpack_device(memory);
    (device.device_type.0, device.device_id)
}

pub(crate) fn export<'py>(
    object: &Bound<'py, Array>,
    request: &Request,
) -> Result<Bound<'py, PyAny>> {
    let (py, array) = (object.py(), object.get());
    if !array.element.is_plain() {
        let name = array.element.name();
        Err(PyBufferError::new_err(format!(
            "DLPack has no type for {name}; use `numpy.asarray` or `copyto`"
        )))?;
    }
    // A stride that is never stepped along is no reason for a copy.
    let mut elements = SharedArray::clone(&array.elements);
    for (axis, &stride) in array.elements.byte_strides().iter().enumerate() {
        if stride < 0 && (elements.shape()[axis] == 1 || elements.is_empty()) {
            elements = elements.flip(axis)?;
        }
    }
    let object = Bound::new(py, array.with(py, elements))?;
    let array = object.get();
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
    } else if array.elements.layout().strides().is_err() {
        Some("its strides are no whole elements")
    } else if !versioned && read_only(array) {
        Some("the legacy struct cannot mark it as read-only")
    } else if flipped && may_be_for_torch(py, request)? {
        Some("PyTorch cannot take a negative stride")
    } else {
        None
    };
    if let (Some(obstacle), Some(false)) = (obstacle, request.copy) {
        Err(PyBufferError::new_err(format!(
            "exporting the array needs a copy, because {obstacle}"
        )))?;
    }
    let is_copy = obstacle.is_some() || request.copy == Some(true);
    let object = if is_copy {
        copied(&object, Order::C, target)?
    } else {
        object.clone()
    };
    let array = object.get();
    let device = bindings::dlpack_device(target);
    if !versioned {
        let tensor = tensor::<DLManagedTensor>(py, array, device, request)?;
        return Ok(tensor.into_pyobject(py)?);
    }
    let mut tensor = tensor::<DLManagedTensorVersioned>(py, array, device, request)?;
    // SAFETY: a copy has no other owner once this call returns.
    unsafe { tensor.flags_mut() }.set(DlpackFlags::IS_COPIED, is_copy);
    Ok(tensor.into_pyobject(py)?)
}

/// Whether a consumer must not write it. No export can follow `torch.no_grad`.
pub(crate) fn read_only(array: &Array) -> bool {
    array.read_only.is_some() || array.origin().is_some_and(|origin| origin.requires_grad)
}

/// Whether PyTorch is asking, or Python code wants a bare capsule that would end the process
/// if it went there. The protocol does not say who is asking, so this reads the stack.
fn may_be_for_torch(py: Python, request: &Request) -> PyResult<bool> {
    let mut frame = py.import("sys")?.call_method0("_getframe").ok();
    let mut bare = None;
    while let Some(caller) = frame.filter(|frame| !frame.is_none()) {
        let module = caller.getattr("f_globals")?.get_item("__name__");
        if module.is_ok_and(|module| module.eq("torch.utils.dlpack").unwrap_or(false)) {
            return Ok(true);
        }
        let code = caller.getattr("f_code")?;
        let name = code.getattr("co_name")?;
        // A wrapper's own `__dlpack__` only passes the request on.
        if bare.is_none() && name.ne("__dlpack__")? {
            bare = Some(
                code.getattr("co_names")?.contains("__dlpack__")?
                    && !name.contains("from_dlpack")?,
            );
        }
        frame = Some(caller.getattr("f_back")?);
    }
    Ok(bare == Some(true) && !request.names_copy && torch::aborts_on_flips(py)?)
}

/// Drops its value with the GIL let go, which a consumer may hold when it calls the deleter.
struct Detaching<T: Send>(Option<T>);

impl<T: Send> Drop for Detaching<T> {
    fn drop(&mut self) {
        drop_detached(self.0.take());
    }
}

/// A tensor of the array's elements, which `origin` keeps if they are lent.
fn share<M: ManagedTensorBase + 'static>(
    array: &Array,
    origin: Option<Exported>,
    ready: Ready,
) -> restride::Result<Managed<M>> {
    let export = |elements: &SharedArray, ready| match read_only(array) {
        true => elements.to_dlpack::<M>(ready),
        // SAFETY: the memory is writable, and Python code avoids its own races.
        false => unsafe { bindings::to_dlpack_mut::<M>(elements, ready) },
    };
    let tensor = match (origin, ready) {
        (None, _) => export(&array.elements, ready)?,
        // The producer's allocator sees to other streams, as after an exchange without us.
        (Some(owner), Ready::Onward(stream)) => {
            let description = array.description().on_stream(stream.clone());
            export(
                &SharedArray::from_tensor(Lent { description, owner })?,
                Ready::On(stream),
            )?
        }
        (Some(owner), _) => export(
            &SharedArray::from_tensor(Lent {
                description: array.description(),
                owner,
            })?,
            ready,
        )?,
    };
    if array.elements.memory() == Memory::Host {
        return Ok(tensor);
    }
    // This outer array is labelled as host memory, so the library only passes the deleter on.
    let mut description: Description = array.description();
    description.memory = Memory::Host;
    let owner = Detaching(Some(tensor));
    export(
        &SharedArray::from_tensor(Lent { description, owner })?,
        Ready::Now,
    )
}

/// Calls `work` once the array's queued work, and the frameworks', comes before that of `consumer`.
/// That is a stream's handle, or else the legacy stream and, where it can reach, the host.
pub(crate) fn hand_over<R: Send>(
    py: Python,
    array: &Array,
    consumer: Option<usize>,
    work: impl FnOnce(Option<&Stream>) -> restride::Result<R> + Send,
) -> Result<R> {
    let mut claims = Claims::default();
    claims.add_array(py, array, false)?;
    let on_host = array.elements.memory().is_host_accessible();
    claims
        .without_owners()
        .run(py, consumer.or((!on_host).then_some(1)), work)
}

fn tensor<M: ManagedTensorBase + 'static>(
    py: Python,
    array: &Array,
    device: DLDevice,
    request: &Request,
) -> Result<Managed<M>> {
    let origin = array.origin.as_ref().filter(|_| array.is_lent());
    let origin = origin.map(|origin| Exported::new(origin.clone_ref(py).into_any()));
    let on_gpu = matches!(array.elements.memory(), Memory::Device(_) | Memory::Managed);
    let tensor = match request.stream {
        Some(stream) if stream.eq(-1)? => {
            array.check(py)?;
            py.detach(|| share::<M>(array, origin, Ready::Unordered))?
        }
        Some(_) if !on_gpu => Err(PyValueError::new_err(
            "an array in host memory takes no stream",
        ))?,
        Some(stream) if stream.eq(0)? => Err(PyValueError::new_err(
            "DLPack forbids stream 0; the legacy default stream is 1",
        ))?,
        consumer => {
            let consumer = consumer.map(arguments::stream).transpose()?;
            hand_over(py, array, consumer, |stream| {
                share(
                    array,
                    origin,
                    stream.filter(|_| on_gpu).map_or(Ready::Now, Ready::Onward),
                )
            })?
        }
    };
    // SAFETY: the struct is new and not shared, and the label is true of the memory.
    unsafe { (*tensor.as_ptr()).tensor_mut().device = device };
    Ok(tensor)
}
