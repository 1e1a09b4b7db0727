//! The array class.

use std::sync::Arc;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use restride::{DType, Memory, Order, Place, SharedArray};

use crate::copy::copyto;
use crate::error::Result;
use crate::import::Origin;
use crate::{arguments, export};

/// A strided view of memory that it keeps alive. Views share memory, as in NumPy.
#[pyclass(frozen, module = "restride")]
#[derive(Clone)]
pub(crate) struct Array {
    pub(crate) elements: SharedArray,
    /// Why it must not be written, if so.
    pub(crate) read_only: Option<&'static str>,
    pub(crate) origin: Option<Arc<Origin>>,
}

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
    let extents = arguments::shape(arguments::ints(shape)?)?;
    let dtype = dtype.map_or(Ok(DType::F32), arguments::dtype)?;
    let memory = device.map_or(Ok(Memory::Host), arguments::memory)?;
    arguments::with_order(order, extents.len(), |order| {
        Array::allocate(shape.py(), &extents, dtype, order, memory)
    })
}

impl Array {
    fn owning(array: restride::Array) -> Self {
        Self {
            elements: array.into_shared(),
            read_only: None,
            origin: None,
        }
    }

    fn allocate(
        py: Python,
        shape: &[usize],
        dtype: DType,
        order: Order,
        memory: Memory,
    ) -> Result<Self> {
        let allocate = |place: Place| restride::Array::empty_dyn(shape, dtype, order, place);
        Ok(Self::owning(match memory {
            Memory::Host => allocate(Place::Host),
            _ => py.detach(|| crate::gpu::with_place(memory, allocate)),
        }?))
    }

    pub(crate) fn copied(&self, py: Python, order: Order, memory: Memory) -> Result<Self> {
        let elements = &self.elements;
        let new = Self::allocate(py, elements.shape(), elements.dtype(), order, memory)?;
        new.assign(py, Bound::new(py, self.clone())?.as_any())?;
        Ok(new)
    }

    fn assign(&self, py: Python, src: &Bound<PyAny>) -> Result<()> {
        copyto(Bound::new(py, self.clone())?.as_any(), src, None)
    }

    fn with(&self, elements: SharedArray) -> Self {
        Self {
            elements,
            read_only: self.read_only,
            origin: self.origin.clone(),
        }
    }

    fn axis(&self, axis: isize) -> PyResult<usize> {
        arguments::axis(axis, self.elements.rank())
    }
}

#[pymethods]
impl Array {
    /// The extent of each axis.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.elements.shape())
    }

    /// The stride of each axis, in bytes.
    #[getter]
    fn strides<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.elements.byte_strides())
    }

    /// The number of axes.
    #[getter]
    fn ndim(&self) -> usize {
        self.elements.rank()
    }

    /// The number of elements.
    #[getter]
    fn size(&self) -> usize {
        self.elements.len()
    }

    /// The bytes in one element.
    #[getter]
    fn itemsize(&self) -> usize {
        self.elements.dtype().size()
    }

    /// The bytes in all elements.
    #[getter]
    fn nbytes(&self) -> usize {
        self.elements.byte_len()
    }

    /// The name of the element type, such as "bfloat16".
    #[getter]
    fn dtype(&self) -> String {
        self.elements.dtype().to_string()
    }

    /// "cpu", "pinned", "managed" or "cuda:N".
    #[getter]
    fn device(&self) -> String {
        arguments::memory_name(self.elements.memory())
    }

    /// The address of the element at index zero.
    #[getter]
    fn ptr(&self) -> usize {
        self.elements.as_ptr() as usize
    }

    /// The largest power of two that divides every element's address.
    #[getter]
    fn alignment(&self) -> usize {
        self.elements.alignment()
    }

    /// Whether writing is refused.
    #[getter]
    fn readonly(&self) -> bool {
        self.read_only.is_some()
    }

    /// A view with the axes reversed.
    #[getter(T)]
    fn transposed(&self) -> Self {
        self.with(self.elements.transpose())
    }

    fn __repr__(&self, py: Python) -> String {
        let text = py.detach(|| format!("{:?}", self.elements));
        text.replacen("SharedArray", "restride.Array", 1)
    }

    fn __len__(&self) -> PyResult<usize> {
        let first = self.elements.shape().first().copied();
        first.ok_or_else(|| PyTypeError::new_err("an array of rank 0 has no length"))
    }

    /// Elements are not Python values, so there is nothing to test or search for.
    fn __bool__(&self) -> PyResult<bool> {
        Err(PyTypeError::new_err(
            "an array has no truth value; use `numpy.from_dlpack`",
        ))
    }

    fn __contains__(&self, _value: &Bound<PyAny>) -> PyResult<bool> {
        self.__bool__()
    }

    #[pyo3(signature = (dtype=None, copy=None))]
    fn __array__<'py>(
        this: &Bound<'py, Self>,
        dtype: Option<&Bound<'py, PyAny>>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let view = this
            .py()
            .import("numpy")?
            .call_method1("from_dlpack", (this,))?;
        let view = if copy == Some(true) {
            view.call_method0("copy")?
        } else {
            view
        };
        view.call_method1("__array__", (dtype,))
    }

    fn __getitem__(&self, key: &Bound<PyAny>) -> Result<Self> {
        Ok(self.with(self.elements.slice(&arguments::key(key)?)?))
    }

    fn __setitem__(&self, key: &Bound<PyAny>, value: &Bound<PyAny>) -> Result<()> {
        let (py, part) = (key.py(), self.__getitem__(key)?);
        if !value.hasattr(pyo3::intern!(py, "__dlpack__"))? {
            return part.fill(value);
        }
        part.assign(py, value)
    }

    /// A view whose axis `k` is the old axis `axes[k]`. With no axes, all are reversed.
    #[pyo3(signature = (*axes))]
    fn transpose(&self, axes: &Bound<PyTuple>) -> Result<Self> {
        if axes.is_empty() {
            Ok(self.transposed())
        } else {
            self.permute(axes)
        }
    }

    /// A view whose axis `k` is the old axis `axes[k]`.
    #[pyo3(signature = (*axes))]
    fn permute(&self, axes: &Bound<PyTuple>) -> Result<Self> {
        let axes = arguments::axes(arguments::spread(axes)?, self.ndim())?;
        Ok(self.with(self.elements.permute(&axes)?))
    }

    /// A view with two axes exchanged.
    fn swapaxes(&self, a: isize, b: isize) -> Result<Self> {
        Ok(self.with(self.elements.swap_axes(self.axis(a)?, self.axis(b)?)?))
    }

    /// A view with these axes reversed, or all of them.
    #[pyo3(signature = (*axes))]
    fn flip(&self, axes: &Bound<PyTuple>) -> Result<Self> {
        let axes = match axes.len() {
            0 => (0..self.ndim()).collect(),
            _ => arguments::axes(arguments::spread(axes)?, self.ndim())?,
        };
        let mut elements = self.elements.clone();
        for (at, axis) in axes.iter().enumerate() {
            if axes[..at].contains(axis) {
                Err(PyValueError::new_err(format!("axis {axis} is given twice")))?;
            }
            elements = elements.flip(*axis)?;
        }
        Ok(self.with(elements))
    }

    /// A view with another shape, in which one extent may be -1. Never copies.
    #[pyo3(signature = (*shape))]
    fn reshape(&self, shape: &Bound<PyTuple>) -> Result<Self> {
        Ok(self.with(self.elements.reshape_infer(&arguments::spread(shape)?)?))
    }

    /// A view with one axis. Never copies.
    fn flatten(&self) -> Result<Self> {
        Ok(self.with(self.elements.flatten()?))
    }

    /// A view without this axis of extent 1, or without all of them.
    #[pyo3(signature = (axis=None))]
    fn squeeze(&self, axis: Option<isize>) -> Result<Self> {
        Ok(self.with(match axis {
            Some(axis) => self.elements.squeeze_axis(self.axis(axis)?)?,
            None => self.elements.squeeze(),
        }))
    }

    /// A view with a new axis of extent 1.
    fn unsqueeze(&self, axis: isize) -> Result<Self> {
        Ok(self.with(
            self.elements
                .unsqueeze(arguments::axis(axis, self.ndim() + 1)?)?,
        ))
    }

    /// A read-only view that repeats elements to fill a shape.
    #[pyo3(signature = (*shape))]
    fn broadcast_to(&self, shape: &Bound<PyTuple>) -> Result<Self> {
        let shape = arguments::shape(arguments::spread(shape)?)?;
        Ok(Self {
            read_only: Some("it is a broadcast"),
            ..self.with(self.elements.broadcast_to(&shape)?)
        })
    }

    /// A view of the same bytes as another type. Another size changes the last axis.
    fn view(&self, dtype: &Bound<PyAny>) -> Result<Self> {
        Ok(self.with(self.elements.with_dtype(arguments::dtype(dtype)?)?))
    }

    /// A dense copy in the order "C", "F" or that of a sequence of axes, slowest first.
    #[pyo3(signature = (order=None, *, device=None))]
    fn copy(
        &self,
        py: Python,
        order: Option<&Bound<PyAny>>,
        device: Option<&Bound<PyAny>>,
    ) -> Result<Self> {
        let memory = device.map_or(Ok(self.elements.memory()), arguments::memory)?;
        arguments::with_order(order, self.ndim(), |order| self.copied(py, order, memory))
    }

    /// Sets every element to a number.
    fn fill(&self, value: &Bound<PyAny>) -> Result<()> {
        let (py, dtype) = (value.py(), self.elements.dtype());
        let bytes = arguments::scalar(value, dtype)?;
        let bytes = restride::Array::from_vec(bytes, &[dtype.size()])?.into_dyn();
        let scalar = Self::owning(bytes);
        let scalar = scalar.with(scalar.elements.with_dtype(dtype)?);
        self.assign(py, Bound::new(py, scalar)?.as_any())
    }

    fn __dlpack_device__(&self) -> (u32, i32) {
        export::pair(export::label(self.elements.memory()))
    }

    #[pyo3(signature = (*, stream=None, max_version=None, dl_device=None, **options))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<&Bound<'py, PyAny>>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(u32, i32)>,
        options: Option<&Bound<PyDict>>,
    ) -> Result<Bound<'py, PyAny>> {
        let copy = options.map_or(Ok(None), |options| options.get_item("copy"))?;
        if options.map_or(0, |options| options.len()) > usize::from(copy.is_some()) {
            Err(PyTypeError::new_err(
                "__dlpack__ got an unexpected keyword argument",
            ))?;
        }
        let request = export::Request {
            stream,
            max_version,
            device: dl_device,
            names_copy: copy.is_some(),
            copy: copy.map_or(Ok(None), |copy| copy.extract())?,
        };
        export::export(py, self, &request)
    }
}
