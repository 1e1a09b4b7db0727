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

/// `x` in a form that fails once its own elements lie elsewhere.
pub(crate) fn import_for_batch<'py>(x: &Bound<'py, PyAny>) -> Result<Bound<'py, PyAny>> {
    let producer = Producer::of(x)?;
    let array = match producer.framework {
        Framework::Torch => view(x, true)?,
        Framework::Other if x.hasattr("__array__")? && !numpy::is_scalar(x)? => view(x, false)?,
        _ => return Ok(x.clone()),
    };
    if array.read_only == Some(protocols::MAY_BE_A_COPY) {
        Err(PyTypeError::new_err(
            "a batch cannot follow an object that has only `__array__`; convert it first",
        ))?;
    }
    Ok(Bound::new(x.py(), array)?.into_any())
}

pub(crate) fn import(x: &Bound<PyAny>) -> Result<Array> {
    view(x, false)
}

/// If it `follows` a tensor, the array fails once that has been given other data.
fn view(x: &Bound<PyAny>, follows: bool) -> Result<Array> {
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
            origin.storage = Some(torch::Storage::of(if follows { x } else { &alias })?);
            origin.object = alias.unbind();
            found
        }
        Framework::NumPy => numpy::describe(x)?,
        Framework::CuPy => cupy::describe(x)?,
        Framework::Jax | Framework::Other => {
            let immutable = (producer.framework == Framework::Jax).then_some(jax::READ_ONLY);
            let refusal = match protocols::import(x, producer.exchange) {
                Ok((elements, read_only)) => {
                    let element = elements.dtype().into();
                    let mut array = Array::owning(elements, element);
                    array.read_only = immutable.or(read_only);
                    array.origin = Some(Py::new(
                        py,
                        Origin {
                            lends: false,
                            ..origin
                        },
                    )?);
                    return Ok(array);
                }
                Err(refusal) => refusal,
            };
            // Another protocol may carry what DLPack cannot.
            let (mut found, owner) = match protocols::describe(x) {
                Ok(Some(described)) => described,
                Err(error) if !x.hasattr("__dlpack__")? => return Err(error),
                _ => return Err(refusal),
            };
            origin.object = owner.unbind();
            found.read_only = immutable.or(found.read_only);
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
