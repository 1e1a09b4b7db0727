//! The library's errors as Python's usual exceptions.

use pyo3::exceptions::{
    PyBufferError, PyIndexError, PyMemoryError, PyRuntimeError, PyTypeError, PyValueError,
};
use pyo3::{PyErr, Python};
use restride::{Error, LayoutError, Refused};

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

impl Raise {
    /// The same kind of exception, naming a pair of a batch.
    pub(crate) fn in_pair(self, py: Python, index: usize) -> Self {
        let text = format!("pair {index} of the batch: {}", self.0.value(py));
        Self(PyErr::from_type(self.0.get_type(py), text))
    }
}

pub(crate) fn too_many() -> PyErr {
    PyMemoryError::new_err("there is no memory for so many pairs")
}

impl<T> From<Refused<T>> for Raise {
    fn from(refused: Refused<T>) -> Self {
        Error::from(refused).into()
    }
}

impl From<Error> for Raise {
    fn from(error: Error) -> Self {
        let text = error.to_string();
        let cause = match error {
            Error::Pair(_, cause) => *cause,
            cause => cause,
        };
        Self(match cause {
            Error::Layout(
                LayoutError::IndexOutOfRange { .. }
                | LayoutError::TooManyIndices { .. }
                | LayoutError::RepeatedEllipsis { .. },
            )
            | Error::Index { .. } => PyIndexError::new_err(text),
            Error::DType { .. } | Error::UnknownDType(_) | Error::Conversion(..) => {
                PyTypeError::new_err(text)
            }
            Error::DLPack(_) => PyBufferError::new_err(text),
            Error::OutOfMemory { .. } => PyMemoryError::new_err(text),
            Error::Cuda { .. } | Error::Capturing(_) | Error::NoDriver(_) | Error::Forked => {
                PyRuntimeError::new_err(text)
            }
            _ => PyValueError::new_err(text),
        })
    }
}
