//! What the frameworks' files have in common.

use std::ops::Range;

use dlpark::ffi::{DLPACK_MAJOR_VERSION, DLPackExchangeAPI};
use dlpark::python::consumer::exchange::ExchangeApi;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyCapsule, PyDict, PyString};
use restride::bindings::{confirm_memory, locate};
use restride::{Description, Layout, Memory};
use smallvec::SmallVec;

use crate::element::Element;

/// A value for each axis. A `Layout` has room for 64, which makes it slow to pass around.
pub(crate) type Axes<T> = SmallVec<[T; 5]>;

/// An object's elements, which it keeps.
pub(crate) struct Found {
    /// The address of index zero.
    pub(crate) first: usize,
    pub(crate) shape: Axes<usize>,
    /// In bytes.
    pub(crate) strides: Axes<isize>,
    pub(crate) element: Element,
    pub(crate) memory: Memory,
    /// Why they must not be written, if so.
    pub(crate) read_only: Option<&'static str>,
    /// All the memory that the object keeps, where its framework says.
    pub(crate) allocation: Option<Range<usize>>,
}

impl Found {
    /// Writable elements.
    #[inline]
    pub(crate) fn new(
        first: usize,
        shape: Axes<usize>,
        strides: Axes<isize>,
        element: Element,
        memory: Memory,
    ) -> Self {
        Self {
            first,
            shape,
            strides,
            element,
            memory,
            read_only: None,
            allocation: None,
        }
    }

    #[inline(always)]
    pub(crate) fn layout(&self) -> Result<Layout, restride::LayoutError> {
        Layout::byte_strided(&self.shape, &self.strides, self.element.dtype.size())
    }

    pub(crate) fn description(&self) -> restride::Result<Description> {
        Ok(Description::new(
            self.first as *const u8,
            self.layout()?,
            self.element.dtype,
            self.memory,
        ))
    }

    /// Has the driver confirm the label.
    pub(crate) fn confirm(&mut self) -> restride::Result<()> {
        let mut description = self.description()?;
        confirm_memory(&mut description).map(|()| self.memory = description.memory)
    }

    /// Labels host memory as what the driver knows it to be. PyTorch and NumPy do not say.
    #[inline]
    pub(crate) fn relabel(&mut self) -> restride::Result<()> {
        match (self.memory == Memory::Host)
            .then(|| locate(self.first as _))
            .flatten()
        {
            Some(located) if located.memory == Memory::Managed => self.memory = Memory::Managed,
            Some(_) => self.confirm()?,
            None => {}
        }
        Ok(())
    }
}

/// The numbers in a tuple.
pub(crate) fn axes<T: for<'a, 'py> FromPyObject<'a, 'py, Error = PyErr>>(
    tuple: &Bound<PyAny>,
) -> PyResult<Axes<T>> {
    tuple.try_iter()?.map(|number| number?.extract()).collect()
}

/// A stream's handle, and the ordinal of its GPU.
pub(crate) type Named = (usize, u32);

/// A type's DLPack C exchange functions.
#[derive(Clone, Copy)]
pub(crate) struct Exchange {
    pub(super) api: &'static ExchangeApi,
    /// For the calls that `api` makes only together with others.
    pub(super) table: &'static DLPackExchangeAPI,
}

// SAFETY: DLPack has the table stay unchanged for the life of the process.
unsafe impl Send for Exchange {}
// SAFETY: as above.
unsafe impl Sync for Exchange {}

impl Exchange {
    pub(super) fn of(object: &Bound<PyAny>) -> PyResult<Option<Self>> {
        let Some(api) = ExchangeApi::from_object(object.as_borrowed())? else {
            return Ok(None);
        };
        let capsule = object.get_type().getattr("__dlpack_c_exchange_api__")?;
        let table = capsule
            .cast::<PyCapsule>()?
            .pointer_checked(Some(c"dlpack_exchange_api"))?;
        // SAFETY: a capsule of that name holds a table that lasts. Only its header is
        // read unless the version is ours.
        let table = unsafe { table.cast::<DLPackExchangeAPI>().as_ref() };
        let is_ours = table.header.version.major == DLPACK_MAJOR_VERSION;
        Ok(is_ours.then(|| Self {
            api: Box::leak(Box::new(api)),
            table,
        }))
    }
}

/// The module of this name, if the program has imported it.
pub(super) fn imported<'py>(name: &Bound<'py, PyString>) -> PyResult<Option<Bound<'py, PyAny>>> {
    static MODULES: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    let modules = MODULES.import(name.py(), "sys", "modules")?;
    Ok(modules.get_item(name)?.filter(|module| !module.is_none()))
}

/// Looks up a module's attribute once.
macro_rules! attribute {
    ($py:expr, $module:literal, $name:literal) => {{
        static FOUND: pyo3::sync::PyOnceLock<Py<PyAny>> = pyo3::sync::PyOnceLock::new();
        FOUND.import($py, $module, $name)
    }};
}
pub(crate) use attribute;

/// Python's `with manager:`, for one that swallows no exception.
pub(super) fn within<R>(manager: &Bound<PyAny>, body: impl FnOnce() -> PyResult<R>) -> PyResult<R> {
    let py = manager.py();
    manager.call_method0(pyo3::intern!(py, "__enter__"))?;
    let result = body();
    manager.call_method1(
        pyo3::intern!(py, "__exit__"),
        (py.None(), py.None(), py.None()),
    )?;
    result
}

/// The arguments for a new array that is like this one, but for any other `dtype`.
pub(super) fn shape_and_type<'py>(
    array: &Bound<'py, PyAny>,
    dtype: Option<Bound<'py, PyAny>>,
) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyAny>)> {
    let own = |name| array.getattr(name);
    let dtype = dtype.map_or_else(|| own(pyo3::intern!(array.py(), "dtype")), Ok)?;
    Ok((own(pyo3::intern!(array.py(), "shape"))?, dtype))
}
