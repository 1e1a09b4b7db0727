//! The Python face of `restride`. It reads arguments and orders streams; all
//! layout and copy logic is the library's.

mod arguments;
mod array;
mod copy;
mod error;
mod export;
mod gpu;
mod import;
mod operand;
mod producer;
mod torch;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::array::{Array, empty};
    #[pymodule_export]
    use crate::copy::{Batch, copyto, copyto_many};
    #[pymodule_export]
    use crate::import::from_dlpack;

    /// The number of GPUs, which is 0 where there is no driver.
    #[pyo3::pyfunction]
    fn device_count(py: pyo3::Python) -> u32 {
        py.detach(restride::cuda::device_count)
    }

    #[pymodule_init]
    fn init(module: &pyo3::Bound<'_, pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        crate::gpu::finish_at_exit(module)?;
        Ok(())
    }
}
