//! Python objects that the library holds, and may let go of on any thread.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use pyo3::prelude::*;

use crate::exit::{Call, drop_unless_exiting};

/// How long references wait to be given back together.
const DELAY: Duration = Duration::from_millis(2);

static DROPPED: Mutex<Vec<Py<PyAny>>> = Mutex::new(Vec::new());

/// A reference whose drop never waits for the GIL.
///
/// It is noted, and given back by the next copy that keeps any. In case none comes, a
/// thread takes the GIL a little later, once for all that were noted.
pub(crate) struct Kept(Option<Py<PyAny>>);

impl Kept {
    pub(crate) fn new(object: Py<PyAny>) -> Self {
        Self(Some(object))
    }
}

/// Gives back the references that have been dropped. Their objects may free GPU memory.
pub(crate) fn give_back(_: Python) {
    let dropped = std::mem::take(&mut *DROPPED.lock().unwrap_or_else(PoisonError::into_inner));
    restride::bindings::beside_capture(|| drop(dropped));
}

impl Drop for Kept {
    fn drop(&mut self) {
        static DUE: AtomicBool = AtomicBool::new(false);
        DROPPED
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .extend(self.0.take());
        let later = || {
            thread::sleep(DELAY);
            DUE.store(false, Ordering::SeqCst);
            if let Some(_call) = Call::try_begin() {
                Python::try_attach(give_back);
            }
        };
        if !DUE.swap(true, Ordering::SeqCst) && thread::Builder::new().spawn(later).is_err() {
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
        Python::try_attach(|_| drop_unless_exiting(self.0.take()));
    }
}
