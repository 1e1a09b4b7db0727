//! Whether a stream's handle has been given out, so that any thread may be capturing on it.
//!
//! The driver crashes if an event or a release on a stream meets the end of another thread's
//! capture, and has no way to hold that off. A call that names a stream is the program's to keep apart
//! from captures. But a wait or a release on behalf of an array can come at any time, from any thread.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use super::event::Event;
use super::handle::Handle;
use super::load;
use crate::threads::lock;

#[derive(Default)]
pub(super) struct Exposure {
    is_exposed: AtomicBool,
    /// The point after all work until then, unless the driver failed to record it.
    point: OnceLock<Option<Arc<Event>>>,
    /// Keeps the handle in while the stream is being used.
    using: Mutex<()>,
}

impl Exposure {
    /// Returns once `stream` may be given out.
    #[inline]
    pub(super) fn expose(&self, stream: Handle) {
        let record = || {
            let _using = lock(&self.using);
            // This comes first. So work that the event misses ends later, and gets its own.
            self.is_exposed.store(true, Ordering::SeqCst);
            Event::queued(stream).ok().flatten().map(Arc::new)
        };
        if !load::is_forked() {
            self.point.get_or_init(record);
        }
    }

    #[inline]
    pub(super) fn is_exposed(&self) -> bool {
        self.is_exposed.load(Ordering::SeqCst)
    }

    /// The point after all work that was queued while the handle was in, once it is out.
    #[inline]
    pub(super) fn point(&self) -> Option<&Arc<Event>> {
        self.is_exposed().then(|| self.point.wait().as_ref())?
    }

    /// Keeps the handle in while the result lives, unless it is out already.
    pub(super) fn hold(&self) -> Option<MutexGuard<'_, ()>> {
        Some(lock(&self.using)).filter(|_| !self.is_exposed())
    }
}
