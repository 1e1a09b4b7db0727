//! From any framework's object to an array.

use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use restride::SharedArray;

use crate::array::{Array, Lent, Origin};
use crate::error::Result;
use crate::exit::Call;
use crate::frameworks::{Framework, Producer, cupy, jax, numpy, protocols, torch};

/// Views an array of any framework, without copying.
///
/// It takes DLPack, every NumPy array that holds no objects, both array interfaces
/// and the buffer protocol.
#[pyfunction]
#[pyo3(signature = (x, /))]
pub(crate) fn from_dlpack(x: &Bound<PyAny>) -> Result<Array> {
    let _call = Call::begin()?;
    import(x)
}

pub(crate) fn import(x: &Bound<PyAny>) -> Result<Array> {
    let py = x.py();
    if let Ok(array) = x.cast::<Array>() {
        return Ok(array.get().alias(py));
    }
    let producer = Producer::of(x)?;
    let mut origin = Origin {
        object: x.clone().unbind(),
        producer,
        lends: true,
        allocation: None,
        storage: None,
        requires_grad: false,
    };
    let mut found = match producer.framework {
        Framework::WrappedTorch => {
            let mut array = import(&torch::unwrap(x)?)?;
            array.read_only = Some("it is wrapped as read-only");
            return Ok(array);
        }
        Framework::Torch => {
            // An alias keeps the storage, even if the tensor is given another.
            let alias = x.call_method0(intern!(py, "detach"))?;
            let found = torch::describe(&alias, producer.exchange)?;
            origin.requires_grad = torch::requires_grad(x)?;
            origin.storage = Some(torch::Storage::of(&alias)?);
            origin.object = alias.unbind();
            found
        }
        Framework::NumPy => numpy::describe(x)?,
        Framework::CuPy => cupy::describe(x)?,
        Framework::Jax | Framework::Other if protocols::speaks_dlpack(x, producer.exchange)? => {
            let (elements, read_only) = protocols::import(x, producer.exchange)?;
            let (element, is_jax) = (
                elements.dtype().into(),
                producer.framework == Framework::Jax,
            );
            let mut array = Array::owning(elements, element);
            array.read_only = is_jax.then_some(jax::READ_ONLY).or(read_only);
            array.origin = Some(Py::new(
                py,
                Origin {
                    lends: false,
                    ..origin
                },
            )?);
            return Ok(array);
        }
        Framework::Jax | Framework::Other => {
            let Some((found, owner)) = protocols::describe(x)? else {
                let class = x.get_type().name()?;
                Err(PyTypeError::new_err(format!(
                    "expected an array, with `__dlpack__`, an array interface or a buffer, found {class}"
                )))?
            };
            origin.object = owner.unbind();
            found
        }
    };
    found.relabel()?;
    let (description, owner) = (found.description()?, ());
    let mut array = Array::owning(
        SharedArray::from_tensor(Lent { description, owner })?,
        found.element,
    );
    (array.read_only, origin.allocation) = (found.read_only, found.allocation);
    array.origin = Some(Py::new(py, origin)?);
    Ok(array)
}
