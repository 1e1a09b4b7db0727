//! Keeps other threads out of this module while the interpreter exits.
//!
//! Before 3.14, a daemon thread that asks for the GIL during finalisation is unwound by force.
//! If it is in Python code that Rust has called, that aborts the process.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicIsize, Ordering};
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

/// Drops what may run a Python finaliser, unless this thread must keep out.
pub(crate) fn drop_unless_exiting<T>(value: T) {
    match Call::try_begin() {
        Some(_call) => drop(value),
        None => std::mem::forget(value),
    }
}

impl Drop for Call {
    #[inline]
    fn drop(&mut self) {
        CALLS.fetch_sub(1, Ordering::SeqCst);
    }
}

/// Only `atexit` holds it, and lets go once all handlers have run. Those may still need other threads.
#[pyclass(frozen)]
struct Exit(AtomicBool);

#[pymethods]
impl Exit {
    fn __call__(&self) {
        self.0.store(true, Ordering::SeqCst);
    }
}

impl Drop for Exit {
    fn drop(&mut self) {
        // `multiprocessing` clears the handlers in a child, and runs none.
        if *self.0.get_mut() {
            Python::try_attach(|py| {
                py.detach(close);
                // No later call can report it.
                if let Err(error) = restride::bindings::check_indices() {
                    PyErr::from(crate::error::Raise::from(error)).write_unraisable(py, None);
                }
            });
        }
    }
}

fn close() {
    EXITING.get_or_init(|| thread::current().id());
    // A producer that never returns must not keep the process alive.
    for _ in (0..5000).take_while(|_| CALLS.load(Ordering::SeqCst) > 0) {
        thread::sleep(Duration::from_millis(1));
    }
    // A deleter that needs the interpreter must not run on another thread from now on.
    restride::bindings::finish_releases();
}

/// The threads that were in a call are gone.
#[pyfunction]
fn after_fork() {
    CALLS.store(0, Ordering::SeqCst);
}

pub(crate) fn register(module: &Bound<PyModule>) -> PyResult<()> {
    let py = module.py();
    (py.import("atexit")?).call_method1("register", (Exit(false.into()),))?;
    if cfg!(unix) {
        let hook = [("after_in_child", wrap_pyfunction!(after_fork, module)?)].into_py_dict(py)?;
        py.import("os")?
            .call_method("register_at_fork", (), Some(&hook))?;
    }
    Ok(())
}
