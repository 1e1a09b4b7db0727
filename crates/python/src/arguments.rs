//! Python values as the library's types.

use pyo3::exceptions::{PyIndexError, PyMemoryError, PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PySlice, PyString, PyTuple};
use restride::{DType, Index, MAX_RANK, Memory, Order, Slice};

use crate::element::{Element, numpy_dtype};
use crate::error::Result;

/// One integer, or a sequence of them.
pub(crate) fn ints(value: &Bound<PyAny>) -> PyResult<Vec<isize>> {
    match value.len() {
        // A vast range must not be listed.
        Ok(count) if count > MAX_RANK && Vec::<isize>::new().try_reserve(count).is_err() => Err(
            PyMemoryError::new_err(format!("{count} extents do not fit in memory")),
        ),
        Ok(count) if count > MAX_RANK => Err(PyValueError::new_err(format!(
            "{count} axes are more than the {MAX_RANK} that an array can have"
        ))),
        Ok(_) => value.extract(),
        Err(_) => Ok(vec![value.extract()?]),
    }
}

/// Integers as separate arguments, or as one sequence.
pub(crate) fn spread(arguments: &Bound<PyTuple>) -> PyResult<Vec<isize>> {
    match arguments.len() {
        1 => ints(&arguments.get_item(0)?),
        _ => arguments.extract(),
    }
}

pub(crate) fn shape(extents: Vec<isize>) -> PyResult<Vec<usize>> {
    let extent = |(axis, extent): (usize, isize)| {
        let negative = || format!("axis {axis} has the negative extent {extent}");
        usize::try_from(extent).map_err(|_| PyValueError::new_err(negative()))
    };
    extents.into_iter().enumerate().map(extent).collect()
}

/// An axis that may count from the end. The library checks the upper bound.
pub(crate) fn axis(axis: isize, rank: usize) -> PyResult<usize> {
    let counted = usize::try_from(axis).ok().or(rank.checked_add_signed(axis));
    counted.ok_or_else(|| {
        PyValueError::new_err(format!("axis {axis} is out of range for rank {rank}"))
    })
}

pub(crate) fn axes(axes: Vec<isize>, rank: usize) -> PyResult<Vec<usize>> {
    axes.into_iter().map(|at| axis(at, rank)).collect()
}

/// Calls `then` with "C", "F", or axes from slowest to fastest.
pub(crate) fn with_order<R>(
    order: Option<&Bound<PyAny>>,
    rank: usize,
    then: impl FnOnce(Order) -> Result<R>,
) -> Result<R> {
    let Some(order) = order else {
        return then(Order::C);
    };
    match order.extract::<&str>() {
        Ok("C") => then(Order::C),
        Ok("F") => then(Order::F),
        Ok(other) => Err(PyValueError::new_err(format!(
            "the order is \"C\", \"F\" or a sequence of axes, not {other:?}"
        )))?,
        Err(_) => then(Order::Axes(&axes(ints(order)?, rank)?)),
    }
}

/// NumPy's basic indexing.
pub(crate) fn key(key: &Bound<PyAny>) -> PyResult<Vec<Index>> {
    match key.cast::<PyTuple>() {
        Ok(items) => items.iter().map(|item| index(&item)).collect(),
        Err(_) => Ok(vec![index(key)?]),
    }
}

fn index(item: &Bound<PyAny>) -> PyResult<Index> {
    let py = item.py();
    if item.is_none() {
        return Ok(Index::NewAxis);
    }
    if item.is(py.Ellipsis()) {
        return Ok(Index::Ellipsis);
    }
    if item.is_instance_of::<PySlice>() {
        let (mut start, mut stop, mut step) = (0, 0, 0);
        // SAFETY: the item is a slice. This clamps huge bounds and fills in missing ones.
        if unsafe { pyo3::ffi::PySlice_Unpack(item.as_ptr(), &mut start, &mut stop, &mut step) } < 0
        {
            return Err(PyErr::fetch(py));
        }
        return Ok(Slice::from(start..stop).step(step).clamped());
    }
    match item.extract() {
        Ok(at) if !item.is_instance_of::<PyBool>() => Ok(Index::At(at)),
        _ => Err(PyIndexError::new_err(format!(
            "an index is an integer, a slice, `...` or None, not {}",
            item.repr()?
        ))),
    }
}

/// A name such as "bfloat16", a dtype of PyTorch, or anything that NumPy takes for one.
pub(crate) fn element(dtype: &Bound<PyAny>) -> Result<Element> {
    let name = dtype.str()?;
    let name = name.to_str()?;
    match name
        .trim_start_matches("torch.")
        .replace("_x", "x")
        .parse::<DType>()
    {
        Ok(plain) if dtype.is_instance_of::<PyString>() || name.starts_with("torch.") => {
            Ok(plain.into())
        }
        _ => Element::of(&numpy_dtype(dtype)?),
    }
}

pub(crate) fn memory(device: &Bound<PyAny>) -> PyResult<Memory> {
    let name = device.str()?;
    let name = name.to_str()?;
    let ordinal = name.strip_prefix("cuda:").and_then(|n| n.parse().ok());
    match (name, ordinal) {
        ("cpu", _) => Ok(Memory::Host),
        ("pinned", _) => Ok(Memory::Pinned),
        ("managed", _) => Ok(Memory::Managed),
        ("cuda", _) => Ok(Memory::Device(0)),
        (_, Some(ordinal)) => Ok(Memory::Device(ordinal)),
        _ => Err(PyValueError::new_err(format!(
            "the device is \"cpu\", \"pinned\", \"managed\", \"cuda\" or \"cuda:N\", not {name:?}"
        ))),
    }
}

pub(crate) fn memory_name(memory: Memory) -> String {
    match memory {
        Memory::Host => "cpu".into(),
        Memory::Pinned => "pinned".into(),
        Memory::Managed => "managed".into(),
        Memory::Device(ordinal) => format!("cuda:{ordinal}"),
    }
}

/// The handle of an integer or of a framework's stream object.
pub(crate) fn stream(stream: &Bound<PyAny>) -> PyResult<usize> {
    let py = stream.py();
    let handle = if stream.is_instance_of::<pyo3::types::PyInt>() {
        stream.clone()
    } else if let Some(handle) =
        attribute(stream, [intern!(py, "cuda_stream"), intern!(py, "ptr")])?
    {
        handle
    } else if let Some(method) = stream.getattr_opt(intern!(py, "__cuda_stream__"))? {
        method.call0()?.get_item(1)?
    } else {
        let class = stream.get_type().name()?;
        return Err(PyTypeError::new_err(format!(
            "a stream is a handle or a CUDA stream object, not {class}"
        )));
    };
    // No address lies in the first page, where a slip such as a device number would.
    match handle.extract() {
        Ok(handle @ (0..=2 | 4096..)) => Ok(handle),
        _ => Err(PyValueError::new_err(format!(
            "{handle} is not a stream handle"
        ))),
    }
}

fn attribute<'py>(
    object: &Bound<'py, PyAny>,
    [first, second]: [&Bound<'py, PyString>; 2],
) -> PyResult<Option<Bound<'py, PyAny>>> {
    object
        .getattr_opt(first)?
        .map_or_else(|| object.getattr_opt(second), |found| Ok(Some(found)))
}
