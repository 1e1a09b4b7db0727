//! The library's errors as Python's usual exceptions.

use pyo3::PyErr;
use pyo3::exceptions::{
    PyBufferError, PyIndexError, PyMemoryError, PyRuntimeError, PyTypeError, PyValueError,
};
use restride::{Error, LayoutError};

pub(crate) type Result<T> = std::result::Result<T, Raise>;

/// An exception from either side.
pub(crate) struct Raise(PyErr);

impl From<PyErr> for Raise {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<Raise> for PyErr {
    fn from(raise: Raise) -> Self {
        raise.0
    }
}

impl From<Error> for Raise {
    fn from(error: Error) -> Self {
        let text = error.to_string();
        Self(match error {
            Error::Layout(
                LayoutError::IndexOutOfRange { .. }
                | LayoutError::TooManyIndices { .. }
                | LayoutError::RepeatedEllipsis { .. },
            ) => PyIndexError::new_err(text),
            Error::DType { .. } | Error::UnknownDType(_) => PyTypeError::new_err(text),
            Error::DLPack(_) => PyBufferError::new_err(text),
            Error::OutOfMemory { .. } => PyMemoryError::new_err(text),
            Error::Cuda { .. } | Error::Capturing(_) => PyRuntimeError::new_err(text),
            Error::NoCuda(memory) => PyRuntimeError::new_err(format!(
                "{memory} needs a build with CUDA; install with `-C build-args=--features=cuda`"
            )),
            _ => PyValueError::new_err(text),
        })
    }
}
