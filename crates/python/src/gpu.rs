//! Puts copies and exports in their place among other frameworks' streams.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use restride::cuda::Stream;
use restride::dlpack::Ready;
use restride::{Memory, Options, Place};

use crate::array::Array;
use crate::copy::detach_if;
use crate::error::Result;
use crate::operand::{Operands, Work};
use crate::{arguments, torch};

/// The stream with this handle on this GPU, for the length of one call.
pub(crate) fn stream((handle, device): (usize, u32)) -> restride::Result<Stream> {
    // SAFETY: whoever names a stream keeps it alive through the call, and the
    // library keeps no borrowed handle.
    unsafe { Stream::from_raw(handle as _, device) }
}

/// Whether a copy with such memory has a place on a stream.
pub(crate) fn needs_stream(memory: Memory, given: bool) -> bool {
    memory != Memory::Host && (given || memory != Memory::Pinned)
}

/// Calls `allocate` with the place for this kind of memory.
pub(crate) fn with_place<R>(
    memory: Memory,
    allocate: impl FnOnce(Place) -> restride::Result<R>,
) -> restride::Result<R> {
    let stream = &Stream::legacy(memory.device().unwrap_or(0))?;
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
    operands: &mut Operands,
    given: Option<usize>,
    long: bool,
    work: impl FnOnce(Options) -> restride::Result<()> + Send,
) -> Result<()> {
    let memories = || operands.kinds.iter().map(|kind| kind.0);
    let device = memories().find_map(Memory::device).unwrap_or(0);
    if let Some(other) = memories()
        .filter_map(Memory::device)
        .find(|&other| other != device)
    {
        Err(restride::Error::TwoDevices(device, other))?;
    }
    // The copy's own stream comes first.
    let mut handles =
        given
            .into_iter()
            .chain(operands.kinds.iter().filter_map(|kind| match kind.1 {
                Work::On(handle) => Some(handle),
                _ => None,
            }));
    let handle = handles.next().unwrap_or(0);
    let own = &stream((handle, device))?;
    let others = handles
        .filter(|&other| other != handle)
        .map(|other| stream((other, device)));
    let others = others.collect::<restride::Result<Vec<_>>>()?;

    let on_host = |memory| matches!(memory, Memory::Host | Memory::Pinned);
    let (all_host, any_host) = (memories().all(on_host), memories().any(on_host));
    // No stream orders the host's later work, or that of a producer that names none.
    let unordered = |&(memory, work): &_| memory == Memory::Pinned || work == Work::Unknown;
    let waits = given.is_none() && operands.kinds.iter().any(unordered);
    let queued = detach_if(py, long || any_host || waits, || {
        if all_host {
            own.synchronize()?;
            return work(Options::new());
        }
        if given.is_some() {
            others.iter().try_for_each(|other| own.wait_for(other))?;
            return work(own.into());
        }
        let queued = splice(own, &others, || work(own.into()));
        if waits && !own.is_capturing()? {
            own.synchronize()?;
        }
        queued
    });
    if !(waits || all_host) {
        keep_lenders(py, operands, handle, own)?;
    }
    Ok(queued?)
}

/// Tensors or storages that queued work uses.
struct Kept(Vec<(Py<PyAny>, Memory, Work)>);

impl Drop for Kept {
    fn drop(&mut self) {
        Python::try_attach(|_| self.0.clear());
    }
}

/// Keeps the memory of lent tensors until the work on `own`, which has this handle, is done.
fn keep_lenders(py: Python, operands: &mut Operands, handle: usize, own: &Stream) -> Result<()> {
    // The allocator's own record is the cheaper for one pair, and one event for more.
    let few = operands.lenders.len() <= 2;
    operands.lenders.retain(|(tensor, memory, work)| {
        let recorded = || torch::record_stream(tensor.bind(py), own).unwrap_or(false);
        *memory != Memory::Host && !(few && *work == Work::On(handle) && recorded())
    });
    if operands.lenders.is_empty() {
        return Ok(());
    }
    // Off the current stream, even a tensor that is given other data must keep its own.
    for (tensor, ..) in operands
        .lenders
        .iter_mut()
        .filter(|lender| lender.2 != Work::On(handle))
    {
        *tensor = tensor.call_method0(py, pyo3::intern!(py, "untyped_storage"))?;
    }
    let on_device = operands
        .lenders
        .iter()
        .any(|lender| lender.1.device().is_some());
    let bytes = if on_device { operands.bytes } else { 0 };
    let kept = Kept(std::mem::take(&mut operands.lenders));
    Ok(py.detach(|| own.keep_alive(kept, bytes))?)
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
        let device = memory.device().unwrap_or(0);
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
