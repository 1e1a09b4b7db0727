//! The methods of the array class.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyTuple};
use pyo3::{PyTraverseError, PyVisit};
use restride::dlpack::Ready;
use restride::dlpack::dlpark::versioned::Dlpack;
use restride::{DType, Error, Memory, Order, SharedArray};

use crate::array::Array;
use crate::copy::copy;
use crate::create::copied;
use crate::error::Result;
use crate::exit::Call;
use crate::frameworks::found::attribute;
use crate::frameworks::numpy;
use crate::{arguments, export};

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
        self.element.name()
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
        export::read_only(self)
    }

    /// A view with the axes reversed.
    #[getter(T)]
    fn transposed(&self, py: Python) -> Self {
        self.with(py, self.elements.transpose())
    }

    fn __repr__(&self, py: Python) -> String {
        let (layout, memory) = (self.elements.layout(), self.elements.memory());
        let head = format!(
            "restride.Array<{}> {layout} in {memory}",
            self.element.name()
        );
        if !self.element.is_plain() || !memory.is_host_accessible() {
            return head;
        }
        let show = |_: Option<&_>| Ok(format!("{:?}", *self.elements));
        let text = export::hand_over(py, self, None, show);
        text.map_or(head, |text| {
            text.replacen("SharedArray", "restride.Array", 1)
        })
    }

    fn __traverse__(&self, visit: PyVisit) -> std::result::Result<(), PyTraverseError> {
        visit.call(&self.origin)
    }

    fn __copy__<'py>(this: &Bound<'py, Self>) -> Result<Bound<'py, Self>> {
        Self::copy(this, None, None)
    }

    fn __deepcopy__<'py>(
        this: &Bound<'py, Self>,
        _memo: &Bound<PyAny>,
    ) -> Result<Bound<'py, Self>> {
        Self::copy(this, None, None)
    }

    /// A pickle is `empty(shape, dtype)` and the bytes in C order, so it opens on any machine.
    fn __reduce__<'py>(this: &Bound<'py, Self>) -> Result<Bound<'py, PyTuple>> {
        let (py, _call) = (this.py(), Call::begin()?);
        let dense = copied(this, Order::C, Memory::Host)?;
        let (dense, element) = (dense.get(), &this.get().element);
        let bytes = dense
            .elements
            .flatten()?
            .with_dtype(DType::U8)?
            .into_typed::<u8>()?;
        let dtype = match element.is_plain() {
            true => element
                .name()
                .into_pyobject(py)
                .map_err(PyErr::from)?
                .into_any(),
            false => element.descr(py)?,
        };
        let (empty, bytes) = (
            attribute!(py, "restride", "empty")?,
            PyBytes::new(py, bytes.view().as_slice()?),
        );
        Ok((empty, (dense.shape(py)?, dtype), bytes).into_pyobject(py)?)
    }

    fn __setstate__(&self, py: Python, state: &Bound<PyBytes>) -> Result<()> {
        let (expected, found) = (self.nbytes(), state.as_bytes().len());
        if expected != found {
            Err(PyValueError::new_err(format!(
                "the array has {expected} bytes, but its pickle has {found}"
            )))?;
        }
        let mut bytes = self.with(py, self.elements.flatten()?.with_dtype(DType::U8)?);
        bytes.element = DType::U8.into();
        copy(Bound::new(py, bytes)?.as_any(), state)
    }

    fn __len__(&self) -> PyResult<usize> {
        let first = self.elements.shape().first().copied();
        first.ok_or_else(|| PyTypeError::new_err("an array of rank 0 has no length"))
    }

    /// Elements are not Python values, so there is nothing to test or search for.
    fn __bool__(&self) -> PyResult<bool> {
        Err(PyTypeError::new_err(
            "an array has no truth value; use `numpy.asarray`",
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
    ) -> Result<Bound<'py, PyAny>> {
        let (py, array, _call) = (this.py(), this.get(), Call::begin()?);
        if !array.elements.memory().is_host_accessible() {
            Err(PyTypeError::new_err(
                Error::NotOnHost(array.elements.memory()).to_string(),
            ))?;
        }
        // The export of no elements waits for the array's work, as that of all would.
        let none = array
            .elements
            .unsqueeze(0)?
            .slice(restride::s![..0])?
            .reshape(&[0])?;
        let wait = |_: Option<&_>| match array.is_lent() {
            true => Ok(()),
            false => none.to_dlpack(Ready::Now).map(|_: Dlpack| ()),
        };
        export::hand_over(py, array, None, wait)?;
        if let Some(storage) = array.origin().and_then(|origin| origin.storage.as_ref()) {
            storage.freeze(py)?;
        }
        let view = numpy::view(
            &array.elements,
            &array.element,
            export::read_only(array),
            this,
        )?;
        let converts = dtype.map_or(Ok(false), |dtype| view.getattr("dtype")?.ne(dtype))?;
        match (copy, converts) {
            (Some(false), true) => Err(PyValueError::new_err("another dtype needs a copy"))?,
            (_, true) => Ok(view.call_method1("astype", (dtype,))?),
            (Some(true), _) => Ok(view.call_method0("copy")?),
            _ => Ok(view),
        }
    }

    fn __getitem__(&self, py: Python, key: &Bound<PyAny>) -> Result<Self> {
        let _call = Call::begin()?;
        Ok(self.with(py, self.elements.slice(&arguments::key(key)?)?))
    }

    fn __setitem__(&self, key: &Bound<PyAny>, value: &Bound<PyAny>) -> Result<()> {
        let py = key.py();
        copy(Bound::new(py, self.__getitem__(py, key)?)?.as_any(), value)
    }

    /// A view whose axis `k` is the old axis `axes[k]`. With no axes, all are reversed.
    #[pyo3(signature = (*axes))]
    fn transpose(&self, py: Python, axes: &Bound<PyTuple>) -> Result<Self> {
        if axes.is_empty() {
            Ok(self.transposed(py))
        } else {
            self.permute(py, axes)
        }
    }

    /// A view whose axis `k` is the old axis `axes[k]`.
    #[pyo3(signature = (*axes))]
    fn permute(&self, py: Python, axes: &Bound<PyTuple>) -> Result<Self> {
        let axes = arguments::axes(arguments::spread(axes)?, self.ndim())?;
        Ok(self.with(py, self.elements.permute(&axes)?))
    }

    /// A view with two axes exchanged.
    fn swapaxes(&self, py: Python, a: isize, b: isize) -> Result<Self> {
        Ok(self.with(
            py,
            self.elements.swap_axes(
                arguments::axis(a, self.ndim())?,
                arguments::axis(b, self.ndim())?,
            )?,
        ))
    }

    /// A view with these axes reversed, or all of them.
    #[pyo3(signature = (*axes))]
    fn flip(&self, py: Python, axes: &Bound<PyTuple>) -> Result<Self> {
        let axes = match axes.len() {
            0 => (0..self.ndim()).collect(),
            _ => arguments::axes(arguments::spread(axes)?, self.ndim())?,
        };
        let mut elements = SharedArray::clone(&self.elements);
        for (at, axis) in axes.iter().enumerate() {
            if axes[..at].contains(axis) {
                Err(PyValueError::new_err(format!("axis {axis} is given twice")))?;
            }
            elements = elements.flip(*axis)?;
        }
        Ok(self.with(py, elements))
    }

    /// A view with another shape, in which one extent may be -1. Never copies.
    #[pyo3(signature = (*shape))]
    fn reshape(&self, py: Python, shape: &Bound<PyTuple>) -> Result<Self> {
        Ok(self.with(py, self.elements.reshape_infer(&arguments::spread(shape)?)?))
    }

    /// A view with one axis. Never copies.
    fn flatten(&self, py: Python) -> Result<Self> {
        Ok(self.with(py, self.elements.flatten()?))
    }

    /// A view without this axis of extent 1, or without all of them.
    #[pyo3(signature = (axis=None))]
    fn squeeze(&self, py: Python, axis: Option<isize>) -> Result<Self> {
        Ok(self.with(
            py,
            match axis {
                Some(axis) => self
                    .elements
                    .squeeze_axis(arguments::axis(axis, self.ndim())?)?,
                None => self.elements.squeeze(),
            },
        ))
    }

    /// A view with a new axis of extent 1.
    fn unsqueeze(&self, py: Python, axis: isize) -> Result<Self> {
        Ok(self.with(
            py,
            self.elements
                .unsqueeze(arguments::axis(axis, self.ndim() + 1)?)?,
        ))
    }

    /// A read-only view that repeats elements to fill a shape.
    #[pyo3(signature = (*shape))]
    fn broadcast_to(&self, py: Python, shape: &Bound<PyTuple>) -> Result<Self> {
        let shape = arguments::shape(arguments::spread(shape)?)?;
        let mut view = self.with(py, self.elements.broadcast_to(&shape)?);
        view.read_only = Some("it is a broadcast");
        Ok(view)
    }

    /// A view of the same bytes as another type. Another size changes the last axis.
    fn view(&self, py: Python, dtype: &Bound<PyAny>) -> Result<Self> {
        let _call = Call::begin()?;
        let element = arguments::element(dtype)?;
        let mut view = self.with(py, self.elements.with_dtype(element.dtype)?);
        view.element = element;
        Ok(view)
    }

    /// A dense copy in the order "C", "F" or that of a sequence of axes, slowest first.
    #[pyo3(signature = (order=None, *, device=None))]
    fn copy<'py>(
        this: &Bound<'py, Self>,
        order: Option<&Bound<PyAny>>,
        device: Option<&Bound<PyAny>>,
    ) -> Result<Bound<'py, Self>> {
        let _call = Call::begin()?;
        let memory = device.map_or(Ok(this.get().elements.memory()), arguments::memory)?;
        arguments::with_order(order, this.get().ndim(), |order| {
            copied(this, order, memory)
        })
    }

    /// Sets every element to a scalar.
    fn fill(this: &Bound<Self>, value: &Bound<PyAny>) -> Result<()> {
        let _call = Call::begin()?;
        if value.len().is_ok() && this.get().element.is_plain() {
            Err(PyTypeError::new_err(
                "`fill` takes a scalar; assign an array with `a[...] = x`",
            ))?;
        }
        copy(this, value)
    }

    fn __dlpack_device__(&self) -> (u32, i32) {
        export::pair(export::label(self.elements.memory()))
    }

    #[pyo3(signature = (*, stream=None, max_version=None, dl_device=None, **options))]
    fn __dlpack__<'py>(
        this: &Bound<'py, Self>,
        stream: Option<&Bound<'py, PyAny>>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(u32, i32)>,
        options: Option<&Bound<PyDict>>,
    ) -> Result<Bound<'py, PyAny>> {
        let _call = Call::begin()?;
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
        export::export(this, &request)
    }
}
