//! NumPy's arrays, which are read directly: DLPack cannot carry all their types and strides.

use numpy::npyffi::NPY_ARRAY_WRITEABLE;
use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use restride::{Memory, SharedArray};

use super::found::{Axes, Found, attribute, shape_and_type};
use crate::element::Element;
use crate::error::Result;

/// `array` must be an `ndarray`.
#[inline]
pub(crate) fn describe(array: &Bound<PyAny>) -> Result<Found> {
    let array = array.cast::<PyUntypedArray>().map_err(PyErr::from)?;
    let element = Element::of(array.dtype().as_any())?;
    // SAFETY: the array is alive, and the GIL keeps it from changing.
    let (first, flags) = unsafe {
        let fields = &(*array.as_array_ptr()).fields;
        (fields.data, fields.flags)
    };
    let (shape, strides) = (
        Axes::from_slice(array.shape()),
        Axes::from_slice(array.strides()),
    );
    let mut found = Found::new(first as usize, shape, strides, element, Memory::Host);
    if flags & NPY_ARRAY_WRITEABLE == 0 {
        found.read_only = Some("its producer marks it so");
    }
    Ok(found)
}

pub(crate) fn asarray<'py>(object: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    attribute!(object.py(), "numpy", "asarray")?.call1((object,))
}

/// A list of indices as an array. NumPy would take an empty one for floats.
pub(crate) fn indices<'py>(list: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let dtype = list.is_empty()?.then_some("int64");
    attribute!(list.py(), "numpy", "asarray")?.call1((list, dtype))
}

pub(crate) fn empty_like<'py>(
    array: &Bound<'py, PyAny>,
    dtype: Option<Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, (shape, dtype)) = (array.py(), shape_and_type(array, dtype)?);
    attribute!(py, "numpy", "empty")?.call1((shape, dtype))
}

pub(crate) fn is_exact(array: &Bound<PyAny>) -> PyResult<bool> {
    Ok(array
        .get_type()
        .is(attribute!(array.py(), "numpy", "ndarray")?))
}

/// Whether it is one of NumPy's scalars.
pub(crate) fn is_scalar(object: &Bound<PyAny>) -> PyResult<bool> {
    object.is_instance(attribute!(object.py(), "numpy", "generic")?)
}

/// A scalar or nested sequences as an array of this type, by the rules of `numpy.copyto`.
pub(crate) fn convert<'py>(
    value: &Bound<'py, PyAny>,
    element: &Element,
) -> PyResult<Bound<'py, PyAny>> {
    let numpy = value.py().import("numpy")?;
    let shape = numpy.call_method1("shape", (value,))?;
    let array = numpy.call_method1("empty", (shape, element.descr(value.py())?))?;
    numpy.call_method1("copyto", (&array, value)).map(|_| array)
}

/// Views elements in host memory, which `owner` keeps.
pub(crate) fn view<'py>(
    elements: &SharedArray,
    element: &Element,
    read_only: bool,
    owner: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    let py = owner.py();
    let (interface, holder) = (PyDict::new(py), PyDict::new(py));
    interface.set_item("version", 3)?;
    interface.set_item("shape", PyTuple::new(py, elements.shape())?)?;
    interface.set_item("strides", PyTuple::new(py, elements.byte_strides())?)?;
    interface.set_item("typestr", format!("|V{}", elements.dtype().size()))?;
    interface.set_item("data", ((elements.as_ptr() as usize).max(1), read_only))?;
    holder.set_item("__array_interface__", interface)?;
    holder.set_item("owner", owner)?;
    let holder = attribute!(py, "types", "SimpleNamespace")?.call((), Some(&holder))?;
    asarray(&holder)?.call_method1("view", (element.descr(py)?,))
}
