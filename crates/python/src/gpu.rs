//! Puts copies and exports in their place among other frameworks' streams.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use restride::cuda::Stream;
use restride::dlpack::Ready;
use restride::{Memory, Options, Place};

use crate::array::Array;
use crate::copy::{Operand, Work, detach_if};
use crate::error::Result;
use crate::import::keep_alive;
use crate::{arguments, torch};

/// The stream with this handle on this GPU, for the length of one call.
pub(crate) fn stream((handle, device): (usize, u32)) -> restride::Result<Stream> {
    // SAFETY: whoever names a stream keeps it alive through the call, and the
    // library keeps no borrowed handle.
    unsafe { Stream::from_raw(handle as _, device) }
}

fn ordinal(memory: Memory) -> Option<u32> {
    match memory {
        Memory::Device(ordinal) => Some(ordinal),
        _ => None,
    }
}

/// Calls `allocate` with the place for this kind of memory.
pub(crate) fn with_place<R>(
    memory: Memory,
    allocate: impl FnOnce(Place) -> restride::Result<R>,
) -> restride::Result<R> {
    let stream = &Stream::legacy(ordinal(memory).unwrap_or(0))?;
    allocate(match memory {
        Memory::Host => Place::Host,
        Memory::Pinned => Place::Pinned(stream),
        Memory::Managed => Place::Managed(stream),
        Memory::Device(_) => Place::Device(stream),
    })
}

/// Calls `work` on the given stream, or on a producer's, as `copyto` describes.
pub(crate) fn run(
    py: Python,
    operands: &[&Operand],
    given: Option<usize>,
    long: bool,
    work: impl FnOnce(Options) -> restride::Result<()> + Send,
) -> Result<()> {
    let memories = || operands.iter().map(|operand| operand.elements.memory());
    let device = memories().find_map(ordinal).unwrap_or(0);
    if let Some(other) = memories()
        .filter_map(ordinal)
        .find(|&other| other != device)
    {
        Err(restride::Error::TwoDevices(device, other))?;
    }
    // The copy's own stream comes first.
    let mut handles = given
        .into_iter()
        .chain(operands.iter().filter_map(|operand| match operand.work {
            Work::On(handle) => Some(handle),
            _ => None,
        }));
    let handle = handles.next().unwrap_or(0);
    let own = &stream((handle, device))?;
    let mut others = Vec::new();
    for other in handles.filter(|&other| other != handle) {
        let other = stream((other, device))?;
        if !others.contains(&other) {
            others.push(other);
        }
    }
    let mut unrecorded = Vec::new();
    for operand in operands {
        if let (Some(tensor), Work::On(current)) = (&operand.lender, operand.work)
            && !(current == handle && torch::record_stream(tensor, own)?)
        {
            unrecorded.push(tensor);
        }
    }

    let on_host = |memory| matches!(memory, Memory::Host | Memory::Pinned);
    // No stream orders the host's later work, or that of a producer that names none.
    let unordered = memories().any(|memory| memory == Memory::Pinned)
        || operands.iter().any(|operand| operand.work == Work::Unknown);
    let (all_host, any_host) = (memories().all(on_host), memories().any(on_host));
    let queued = detach_if(py, long || any_host || unordered, || {
        if all_host {
            own.synchronize()?;
            return work(Options::new());
        }
        if given.is_some() {
            others.iter().try_for_each(|other| own.wait_for(other))?;
            return work(own.into());
        }
        splice(own, &others, || work(own.into()))?;
        if unordered && !own.is_capturing()? {
            own.synchronize()?;
        }
        Ok(())
    });
    for tensor in unrecorded {
        keep_alive(tensor, own)?;
    }
    Ok(queued?)
}

fn splice(
    own: &Stream,
    others: &[Stream],
    work: impl FnOnce() -> restride::Result<()>,
) -> restride::Result<()> {
    match others {
        [] => work(),
        [other, rest @ ..] => own.splice(other, || splice(own, rest, work)),
    }
}

/// Calls `share` once the array's queued work, and its producer's, comes before the consumer's.
pub(crate) fn hand_over<R: Send>(
    py: Python,
    array: &Array,
    consumer: Option<&Bound<PyAny>>,
    share: impl FnOnce(Ready) -> restride::Result<R> + Send,
) -> Result<R> {
    if consumer.map_or(Ok(false), |consumer| consumer.eq(0))? {
        Err(PyValueError::new_err(
            "DLPack forbids stream 0; the legacy default stream is 1",
        ))?;
    }
    let handle = consumer.map(arguments::stream).transpose()?;
    let (memory, work) = (array.elements.memory(), Work::of(py, array)?);
    Ok(py.detach(|| {
        let device = ordinal(memory).unwrap_or(0);
        let consumer = stream((handle.unwrap_or(0), device))?;
        if let Work::On(producer) = work {
            consumer.wait_for(&stream((producer, device))?)?;
        }
        let shared = share(Ready::On(&consumer))?;
        // Whoever names no stream may read managed memory from the host.
        if handle.is_none() && memory == Memory::Managed {
            consumer.synchronize()?;
        }
        Ok::<_, restride::Error>(shared)
    })?)
}

/// A deleter that needs the interpreter must not run on another thread while that shuts down.
pub(crate) fn finish_at_exit(module: &Bound<PyModule>) -> PyResult<()> {
    #[pyfunction]
    fn finish_releases(py: Python) {
        py.detach(restride::cuda::finish_releases);
    }
    let finish = wrap_pyfunction!(finish_releases, module)?;
    module
        .py()
        .import("atexit")?
        .call_method1("register", (finish,))?;
    Ok(())
}
