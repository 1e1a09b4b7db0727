//! The Python face of `restride`. It reads arguments, and says which streams and owners a
//! copy involves. All layout, copy and ordering logic is the library's.
//!
//! A module imports only from those before it in this list: `error`, `exit`, `kept`, `element`,
//! `scalar`, `casting`, `arguments`, `frameworks`, `array`, `import`, `claims`, `operands`, `steps`, `pairs`, `copy`, `join`, `create`,
//! `export`, `methods`.

mod arguments;
mod array;
mod casting;
mod claims;
mod copy;
mod create;
mod element;
mod error;
mod exit;
mod export;
mod frameworks;
mod import;
mod join;
mod kept;
mod methods;
mod operands;
mod pairs;
mod scalar;
mod steps;

#[pyo3::pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::array::Array;
    #[pymodule_export]
    use crate::copy::{Batch, copyto, copyto_many, rescale, synchronize};
    #[pymodule_export]
    use crate::create::{contiguous, empty};
    #[pymodule_export]
    use crate::import::from_dlpack;
    #[pymodule_export]
    use crate::join::{concatenate, pad, roll, stack};

    /// The number of GPUs, which is 0 where there is no driver. This starts the
    /// driver, so a child that is forked later cannot use a GPU.
    #[pyfunction]
    fn device_count(py: Python) -> u32 {
        py.detach(restride::cuda::device_count)
    }

    #[pymodule_init]
    fn init(module: &Bound<PyModule>) -> PyResult<()> {
        crate::exit::register(module)
    }
}
