//! What is known about the framework behind an object, looked up once per type.

use std::sync::{Arc, Mutex};

use dlpark::python::consumer::exchange::ExchangeApi;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::PyType;

use crate::{arguments, torch};

/// Past this many types, the list starts again.
const MOST_TYPES: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Framework {
    Torch,
    NumPy,
    CuPy,
    /// Its arrays never change, but carry no read-only mark.
    Jax,
    Other,
}

pub(crate) struct Producer {
    pub(crate) framework: Framework,
    pub(crate) exchange: Option<ExchangeApi>,
}

// SAFETY: DLPack has the exchange table stay unchanged for the life of the process.
unsafe impl Send for Producer {}
// SAFETY: as above.
unsafe impl Sync for Producer {}

impl Producer {
    pub(crate) fn of(object: &Bound<PyAny>) -> PyResult<Arc<Self>> {
        static KNOWN: Mutex<Vec<(Py<PyType>, Arc<Producer>)>> = Mutex::new(Vec::new());
        let known = || {
            KNOWN
                .lock_py_attached(object.py())
                .unwrap_or_else(|error| error.into_inner())
        };
        let class = object.get_type();
        if let Some((_, producer)) = known().iter().find(|(other, _)| other.is(&class)) {
            return Ok(producer.clone());
        }
        let producer = Arc::new(Self {
            framework: framework(&class)?,
            exchange: ExchangeApi::from_object(object.as_borrowed())?,
        });
        let _forgotten = {
            let mut known = known();
            known.push((class.unbind(), producer.clone()));
            (known.len() > MOST_TYPES).then(|| std::mem::take(&mut *known))
        };
        Ok(producer)
    }

    /// The handle of the stream on which the framework now queues its work on
    /// `object`, which is on a GPU, if there is a way to ask.
    pub(crate) fn stream(&self, object: &Bound<PyAny>) -> PyResult<Option<usize>> {
        if let Some(exchange) = &self.exchange {
            let tensor = exchange.import_managed_no_sync(object.as_borrowed())?;
            return Ok(Some(tensor.current_work_stream() as usize));
        }
        let stream = match self.framework {
            Framework::Torch => Some(torch::current_stream(object)?),
            Framework::Jax => None,
            _ => (object.getattr_opt(intern!(object.py(), "__cuda_array_interface__"))?)
                .and_then(|interface| interface.get_item(intern!(object.py(), "stream")).ok())
                .filter(|stream| !stream.is_none()),
        };
        stream.as_ref().map(arguments::stream).transpose()
    }
}

fn framework(class: &Bound<PyType>) -> PyResult<Framework> {
    for base in class.mro() {
        let base = base.cast_into::<PyType>()?;
        match (
            base.module()?.to_str()?.split('.').next(),
            base.name()?.to_str()?,
        ) {
            (Some("torch"), "Tensor") => return Ok(Framework::Torch),
            (Some("numpy"), "ndarray") => return Ok(Framework::NumPy),
            (Some("cupy"), _) => return Ok(Framework::CuPy),
            (Some("jax" | "jaxlib"), _) => return Ok(Framework::Jax),
            _ => {}
        }
    }
    Ok(Framework::Other)
}
