//! The Python face of `restride`. It reads arguments and orders streams; all
//! layout and copy logic is the library's.

mod arguments;
mod array;
mod copy;
mod error;
mod export;
#[cfg(feature = "cuda")]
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

    #[pymodule_export]
    #[expect(non_upper_case_globals, reason = "a Python name")]
    const has_cuda: bool = cfg!(feature = "cuda");

    #[pymodule_init]
    fn init(_module: &pyo3::Bound<'_, pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        #[cfg(feature = "cuda")]
        crate::gpu::finish_at_exit(_module)?;
        Ok(())
    }
}
