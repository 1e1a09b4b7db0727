//! JAX's arrays, which come by DLPack. They never change, but carry no read-only mark.

use pyo3::prelude::*;

pub(crate) const READ_ONLY: &str = "JAX arrays are immutable";

/// A C-ordered copy. Nothing may write an array of JAX's allocator but JAX, whose arrays are all dense.
pub(crate) fn contiguous<'py>(
    array: &Bound<'py, PyAny>,
    dtype: Option<Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    let converted = dtype
        .map(|dtype| array.call_method1("astype", (dtype,)))
        .transpose()?;
    converted.as_ref().unwrap_or(array).call_method0("copy")
}
