//! Keeps other threads out of this module while the interpreter exits.
//!
//! Before 3.14, a daemon thread that asks for the GIL during finalisation is unwound by force.
//! If it is in Python code that Rust has called, that aborts the process.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicIsize, Ordering};
use std::thread::{self, ThreadId};
use std::time::Duration;

use pyo3::exceptions::PySystemExit;
use pyo3::prelude::*;
use pyo3::types::IntoPyDict;

static CALLS: AtomicIsize = AtomicIsize::new(0);
static EXITING: OnceLock<ThreadId> = OnceLock::new();

/// A call that the interpreter's exit waits for.
pub(crate) struct Call(());

impl Call {
    /// `None` on a daemon thread, once the interpreter is exiting.
    #[inline]
    pub(crate) fn try_begin() -> Option<Self> {
        CALLS.fetch_add(1, Ordering::SeqCst);
        let call = Self(());
        (EXITING
            .get()
            .is_none_or(|&exiting| exiting == thread::current().id()))
        .then_some(call)
    }

    /// Raises `SystemExit` there instead, which ends the thread quietly.
    #[inline]
    pub(crate) fn begin() -> PyResult<Self> {
        Self::try_begin().ok_or_else(|| PySystemExit::new_err(()))
    }
}

impl Drop for Call {
    #[inline]
    fn drop(&mut self) {
        CALLS.fetch_sub(1, Ordering::SeqCst);
    }
}

#[pyfunction]
fn at_exit(py: Python) {
    py.detach(|| {
        EXITING.get_or_init(|| thread::current().id());
        // A producer that never returns must not keep the process alive.
        for _ in (0..5000).take_while(|_| CALLS.load(Ordering::SeqCst) > 0) {
            thread::sleep(Duration::from_millis(1));
        }
        // A deleter that needs the interpreter must not run on another thread from now on.
        restride::cuda::finish_releases();
    });
}

/// The threads that were in a call are gone.
#[pyfunction]
fn after_fork() {
    CALLS.store(0, Ordering::SeqCst);
}

pub(crate) fn register(module: &Bound<PyModule>) -> PyResult<()> {
    let py = module.py();
    (py.import("atexit")?).call_method1("register", (wrap_pyfunction!(at_exit, module)?,))?;
    if cfg!(unix) {
        let hook = [("after_in_child", wrap_pyfunction!(after_fork, module)?)].into_py_dict(py)?;
        py.import("os")?
            .call_method("register_at_fork", (), Some(&hook))?;
    }
    Ok(())
}
