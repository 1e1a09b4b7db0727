//! Which framework an object is of.

use std::sync::Mutex;

use pyo3::prelude::*;
use pyo3::types::PyType;

use super::found::Exchange;

/// Past this many types, the list of known ones starts again.
const MOST_KNOWN: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Framework {
    Torch,
    /// A tensor in PyTorch's `ReadOnlyTensorWrapper`.
    WrappedTorch,
    NumPy,
    CuPy,
    Jax,
    Other,
}

/// What is known about an object's type.
#[derive(Clone, Copy)]
pub(crate) struct Producer {
    pub(crate) framework: Framework,
    pub(crate) exchange: Option<Exchange>,
}

impl Producer {
    #[inline]
    pub(crate) fn of(object: &Bound<PyAny>) -> PyResult<Self> {
        // No Python code runs under this lock, so no thread can lose the GIL there.
        static KNOWN: Mutex<Vec<(Py<PyType>, Producer)>> = Mutex::new(Vec::new());
        let known = || KNOWN.lock().unwrap_or_else(|error| error.into_inner());
        let class = object.get_type_ptr().cast();
        if let Some(&(_, producer)) = known().iter().find(|(other, _)| other.as_ptr() == class) {
            return Ok(producer);
        }
        let producer = Self {
            framework: framework(&object.get_type())?,
            exchange: Exchange::of(object)?,
        };
        let _forgotten = {
            let mut known = known();
            known.push((object.get_type().unbind(), producer));
            (known.len() > MOST_KNOWN).then(|| std::mem::take(&mut *known))
        };
        Ok(producer)
    }
}

fn framework(class: &Bound<PyType>) -> PyResult<Framework> {
    for base in class.mro() {
        let base = base.cast_into::<PyType>()?;
        match (
            base.module()?.to_str()?.split('.').next(),
            base.name()?.to_str()?,
        ) {
            (Some("torch"), "ReadOnlyTensorWrapper") => return Ok(Framework::WrappedTorch),
            (Some("torch"), "Tensor") => return Ok(Framework::Torch),
            (Some("numpy"), "ndarray") => return Ok(Framework::NumPy),
            (Some("cupy"), "ndarray") => return Ok(Framework::CuPy),
            (Some("jax" | "jaxlib"), _) => return Ok(Framework::Jax),
            _ => {}
        }
    }
    Ok(Framework::Other)
}
