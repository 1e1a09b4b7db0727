//! `copyto`, from its arguments to the library's copy.

use dlpark::{DlpackFlags, TensorRef};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use restride::{Description, Error, Memory, Options, View, ViewMut};

use crate::array::Array;
use crate::error::Result;
use crate::import::from_dlpack;
use crate::producer::{Framework, Producer};
use crate::{arguments, torch};

/// From this size on, a copy lets other Python threads run.
pub(crate) const LONG: usize = 128 << 10;

/// One side of a copy.
pub(crate) struct Operand<'py> {
    pub(crate) elements: Elements,
    /// The tensor that lends the elements, if one does.
    pub(crate) lender: Option<Bound<'py, PyAny>>,
    #[cfg_attr(
        not(feature = "cuda"),
        expect(dead_code, reason = "there are no streams")
    )]
    pub(crate) work: Work,
}

/// Where the producer of GPU memory queues its own work on it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Work {
    /// It has none to come.
    None,
    /// On the stream with this handle.
    On(usize),
    /// It does not say.
    Unknown,
}

pub(crate) enum Elements {
    /// A PyTorch tensor's, which needs no DLPack owner.
    Lent(Box<Description>),
    Held(Box<Array>),
}

// SAFETY: a description only holds an address.
unsafe impl Sync for Elements {}

impl Elements {
    #[cfg(feature = "cuda")]
    pub(crate) fn memory(&self) -> Memory {
        match self {
            Self::Lent(description) => description.memory,
            Self::Held(array) => array.elements.memory(),
        }
    }

    pub(crate) fn bytes(&self) -> usize {
        match self {
            Self::Lent(description) => description.layout.byte_len(),
            Self::Held(array) => array.elements.byte_len(),
        }
    }

    pub(crate) fn view(&self) -> restride::Result<View<'_>> {
        match self {
            // SAFETY: the lender is alive, and its allocator is told of queued work.
            Self::Lent(it) => unsafe {
                View::from_raw(it.base, it.layout.clone(), it.dtype, it.memory)
            },
            Self::Held(array) => Ok(array.elements.view()),
        }
    }

    /// [`Operand::prepare_write`] must have passed.
    pub(crate) fn view_mut(&self) -> restride::Result<ViewMut<'_>> {
        // SAFETY: as above. The memory is writable, and Python code keeps its own
        // threads from racing, as with NumPy.
        unsafe {
            match self {
                Self::Lent(it) => {
                    ViewMut::from_raw(it.base, it.layout.clone(), it.dtype, it.memory)
                }
                Self::Held(array) => array.elements.view_mut_unchecked(),
            }
        }
    }
}

impl<'py> Operand<'py> {
    pub(crate) fn read(object: &Bound<'py, PyAny>) -> Result<Self> {
        Self::new(object, false)
    }

    fn new(object: &Bound<'py, PyAny>, writes: bool) -> Result<Self> {
        let producer = Producer::of(object)?;
        if let (Framework::Torch, Some(exchange)) = (producer.framework, &producer.exchange)
            && !(writes && torch::requires_grad(object)?)
        {
            let (mut description, stream) =
                exchange.with_tensor_view_no_sync(object.as_borrowed(), |tensor, stream| {
                    // SAFETY: the table gives a valid struct for the length of this call.
                    let tensor = unsafe { TensorRef::from_raw(tensor) };
                    let tensor = tensor.map_err(|error| Error::DLPack(error.to_string()))?;
                    Ok::<_, Error>((
                        Box::new(restride::dlpack::describe(&tensor, DlpackFlags::empty())?),
                        stream,
                    ))
                })??;
            // PyTorch labels pinned memory as plain host memory.
            if description.memory == Memory::Host {
                description.confirm_memory()?;
            }
            // Queued work on other memory needs an owner to keep it alive.
            if let Memory::Host | Memory::Device(_) = description.memory {
                torch::check(
                    object,
                    description.base,
                    &description.layout,
                    description.dtype,
                )?;
                let on_host = description.memory == Memory::Host;
                return Ok(Self {
                    work: if on_host {
                        Work::None
                    } else {
                        Work::On(stream as usize)
                    },
                    elements: Elements::Lent(description),
                    lender: Some(object.clone()),
                });
            }
        }
        Self::held(object.py(), from_dlpack(object)?)
    }

    pub(crate) fn held(py: Python<'py>, array: Array) -> Result<Self> {
        Ok(Self {
            work: Work::of(py, &array)?,
            elements: Elements::Held(Box::new(array)),
            lender: None,
        })
    }

    fn prepare_write(&self, py: Python) -> PyResult<()> {
        let Elements::Held(array) = &self.elements else {
            return self.lender.iter().try_for_each(torch::note_write);
        };
        if let Some(why) = array.read_only {
            return Err(PyValueError::new_err(format!(
                "the destination is read-only: {why}"
            )));
        }
        let origin = array
            .origin
            .iter()
            .filter(|origin| origin.producer.framework == Framework::Torch);
        origin
            .into_iter()
            .try_for_each(|origin| torch::note_write(origin.object.bind(py)))
    }
}

impl Work {
    pub(crate) fn of(py: Python, array: &Array) -> PyResult<Self> {
        let on_gpu = matches!(array.elements.memory(), Memory::Device(_) | Memory::Managed);
        Ok(match &array.origin {
            Some(origin) if on_gpu && origin.producer.framework != Framework::Jax => {
                (origin.producer.stream(origin.object.bind(py))?).map_or(Self::Unknown, Self::On)
            }
            _ => Self::None,
        })
    }
}

/// Copies `src` into `dst`, for any two DLPack objects of one dtype.
///
/// `src` broadcasts as in NumPy. With no `stream`, the copy is ordered after
/// both producers' queued work and before their later work, and host memory is
/// finished with on return. With one, it is queued there after their queued
/// work, pinned memory included, and the caller orders what comes later. Either
/// way the objects may be dropped at once.
#[pyfunction]
#[pyo3(signature = (dst, src, *, stream=None))]
pub(crate) fn copyto(
    dst: &Bound<PyAny>,
    src: &Bound<PyAny>,
    stream: Option<&Bound<PyAny>>,
) -> Result<()> {
    let stream = stream.map(arguments::stream).transpose()?;
    copy(
        dst.py(),
        &Operand::new(dst, true)?,
        &Operand::read(src)?,
        stream,
    )
}

pub(crate) fn copy(py: Python, dst: &Operand, src: &Operand, stream: Option<usize>) -> Result<()> {
    dst.prepare_write(py)?;
    let (to, from) = (&dst.elements, &src.elements);
    run(py, &[dst, src], stream, |options| {
        to.view_mut()?.copy_with(&from.view()?, options)
    })
}

/// Calls `work`, which copies between these operands, in its place among their streams.
fn run(
    py: Python,
    operands: &[&Operand],
    _stream: Option<usize>,
    work: impl FnOnce(Options) -> restride::Result<()> + Send,
) -> Result<()> {
    let bytes = operands.iter().map(|operand| operand.elements.bytes());
    let long = bytes.fold(0, usize::saturating_add) >= LONG;
    #[cfg(feature = "cuda")]
    let streamless = (operands.iter()).all(|operand| match operand.elements.memory() {
        Memory::Host => true,
        Memory::Pinned => _stream.is_none(),
        _ => false,
    });
    #[cfg(feature = "cuda")]
    if !streamless {
        return crate::gpu::run(py, operands, _stream, long, work);
    }
    Ok(detach_if(py, long, || work(Options::new()))?)
}

pub(crate) fn detach_if<R: Send>(py: Python, long: bool, work: impl FnOnce() -> R + Send) -> R {
    if long { py.detach(work) } else { work() }
}
