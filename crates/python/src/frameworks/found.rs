//! What the frameworks' files have in common.

use dlpark::python::consumer::exchange::ExchangeApi;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyString};
use restride::{Description, Error, Layout, Memory};

use crate::element::Element;
use crate::error::Result;

/// An object's elements, which it keeps.
pub(crate) struct Found {
    pub(crate) description: Description,
    pub(crate) element: Element,
    /// Why they must not be written, if so.
    pub(crate) read_only: Option<&'static str>,
}

impl Found {
    /// Writable elements with strides in bytes.
    #[inline]
    pub(crate) fn new(
        first: usize,
        shape: &[usize],
        strides: &[isize],
        element: Element,
        memory: Memory,
    ) -> Result<Self> {
        let layout =
            Layout::byte_strided(shape, strides, element.dtype.size()).map_err(Error::from)?;
        Ok(Self {
            description: Description::new(first as *const u8, layout, element.dtype, memory),
            element,
            read_only: None,
        })
    }
}

/// A stream's handle, and the ordinal of its GPU.
pub(crate) type Named = (usize, u32);

/// A type's table of DLPack's C exchange functions.
#[derive(Clone, Copy)]
pub(crate) struct Exchange(pub(crate) &'static ExchangeApi);

// SAFETY: DLPack has the table stay unchanged for the life of the process.
unsafe impl Send for Exchange {}
// SAFETY: as above.
unsafe impl Sync for Exchange {}

impl Exchange {
    pub(super) fn new(api: ExchangeApi) -> Self {
        Self(Box::leak(Box::new(api)))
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
