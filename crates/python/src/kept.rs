//! Python objects that the library holds, and may let go of on any thread.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use pyo3::prelude::*;

use crate::exit::Call;

/// How long references wait to be given back together.
const DELAY: Duration = Duration::from_millis(2);

/// A reference whose drop never waits for the GIL.
///
/// Without the GIL, PyO3 notes the reference and gives it back at the next call into this module.
/// In case none comes, a thread takes the GIL a little later, once for all that were noted.
pub(crate) struct Kept(Option<Py<PyAny>>);

impl Kept {
    pub(crate) fn new(object: Py<PyAny>) -> Self {
        Self(Some(object))
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        static DUE: AtomicBool = AtomicBool::new(false);
        self.0 = None;
        let give_back = || {
            thread::sleep(DELAY);
            DUE.store(false, Ordering::SeqCst);
            if let Some(_call) = Call::try_begin() {
                Python::try_attach(|_| ());
            }
        };
        if !DUE.swap(true, Ordering::SeqCst) && thread::Builder::new().spawn(give_back).is_err() {
            DUE.store(false, Ordering::SeqCst);
        }
    }
}

/// A reference that a DLPack tensor holds. Its deleter takes the GIL, as consumers expect.
pub(crate) struct Exported(Option<Py<PyAny>>);

impl Exported {
    pub(crate) fn new(object: Py<PyAny>) -> Self {
        Self(Some(object))
    }
}

impl Drop for Exported {
    fn drop(&mut self) {
        Python::try_attach(|_| self.0 = None);
    }
}
