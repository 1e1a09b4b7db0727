//! New arrays: ours, and those of other frameworks' allocators.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use restride::cuda::Stream;
use restride::{DType, Error, Memory, Order, Place};

use crate::arguments;
use crate::array::Array;
use crate::claims::on_current_stream;
use crate::copy::{cast, copy};
use crate::element::Element;
use crate::error::{Raise, Result};
use crate::exit::Call;
use crate::frameworks::{Framework, Producer, cupy, jax, numpy, torch};

/// Allocates an array whose contents are unspecified. The defaults are float32,
/// "cpu" and C order.
#[pyfunction]
#[pyo3(signature = (shape, dtype=None, *, device=None, order=None))]
pub(crate) fn empty(
    shape: &Bound<PyAny>,
    dtype: Option<&Bound<PyAny>>,
    device: Option<&Bound<PyAny>>,
    order: Option<&Bound<PyAny>>,
) -> Result<Array> {
    let _call = Call::begin()?;
    let extents = arguments::shape(arguments::ints(shape)?)?;
    let element = dtype.map_or(Ok(DType::F32.into()), arguments::element)?;
    let memory = device.map_or(Ok(Memory::Host), arguments::memory)?;
    arguments::with_order(order, extents.len(), |order| {
        allocate(shape.py(), &extents, element, order, memory)
    })
}

fn allocate(
    py: Python,
    shape: &[usize],
    element: Element,
    order: Order,
    memory: Memory,
) -> Result<Array> {
    let dtype = element.dtype;
    let at = |place: Place| restride::Array::empty_dyn(shape, dtype, order, place);
    let on_gpu = |current: &[Stream]| {
        // A graph would go on writing the memory after the array had gone.
        for stream in current {
            if stream.is_capturing()? {
                return Err(Error::Capturing("cannot allocate"));
            }
        }
        // Its home must outlive it, which a framework's stream may not.
        let home = &Stream::legacy(current[0].device())?;
        at(match memory {
            Memory::Device(_) => Place::Device(home),
            Memory::Managed => Place::Managed(home),
            _ => Place::Pinned(home),
        })
    };
    let array = match memory {
        Memory::Host => at(Place::Host)?,
        _ => on_current_stream(py, memory, on_gpu)?,
    };
    Ok(Array::owning(array.into_shared(), element))
}

/// A dense copy of an array.
pub(crate) fn copied<'py>(
    array: &Bound<'py, Array>,
    order: Order,
    memory: Memory,
) -> Result<Bound<'py, Array>> {
    let (py, old) = (array.py(), array.get());
    let new = Bound::new(
        py,
        allocate(py, old.elements.shape(), old.element.clone(), order, memory)?,
    )?;
    copy(&new, array).map(|()| new)
}

/// A C-ordered copy of `x`, in the same framework, on the same device and from that
/// framework's allocator. It is cast to any `dtype`. PyTorch's gradients flow through it.
#[pyfunction]
#[pyo3(signature = (x, /, dtype=None))]
pub(crate) fn contiguous<'py>(
    x: &Bound<'py, PyAny>,
    dtype: Option<&Bound<'py, PyAny>>,
) -> Result<Bound<'py, PyAny>> {
    let (py, _call) = (x.py(), Call::begin()?);
    let element = || dtype.map(arguments::element).transpose();
    let for_numpy = || Ok::<_, Raise>(element()?.map(|it| it.descr(py)).transpose()?);
    let for_torch = || dtype.map(torch::dtype).transpose();
    let dense = match Producer::of(x)?.framework {
        _ if let Ok(array) = x.cast::<Array>().map(Bound::get) => {
            let (old, element) = (
                &array.elements,
                element()?.unwrap_or_else(|| array.element.clone()),
            );
            Bound::new(
                py,
                allocate(py, old.shape(), element, Order::C, old.memory())?,
            )?
            .into_any()
        }
        Framework::Torch => return torch::contiguous(x, for_torch()?, cast),
        Framework::WrappedTorch => {
            return torch::contiguous(&torch::unwrap(x)?, for_torch()?, cast);
        }
        Framework::Jax => return Ok(jax::contiguous(x, for_numpy()?)?),
        // A subclass may have more than its elements, such as a mask.
        Framework::NumPy if !numpy::is_exact(x)? => match for_numpy()? {
            Some(dtype) => x.call_method1("astype", (dtype, "C"))?,
            None => return Ok(x.call_method1("copy", ("C",))?),
        },
        Framework::NumPy => numpy::empty_like(x, for_numpy()?)?,
        Framework::CuPy => cupy::empty_like(x, for_numpy()?)?,
        Framework::Other => Err(PyTypeError::new_err(format!(
            "cannot allocate in the framework of {}; use `restride.from_dlpack(x).copy()`",
            x.get_type().name()?
        )))?,
    };
    cast(&dense, x).map(|()| dense)
}
