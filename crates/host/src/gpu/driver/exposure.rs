//! Which threads have been given a stream's handle, and so may be capturing on it.
//!
//! The driver crashes if an event or a release on a stream meets the end of another thread's
//! capture, and has no way to hold that off. A call that names a stream is the program's to keep apart
//! from captures. But a wait or a release on behalf of an array can come at any time, from any thread.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard};

use crate::threads::lock;

const NOBODY: usize = 0;
const SHARED: usize = 1;

#[derive(Default)]
pub(crate) struct Exposure {
    /// [`NOBODY`], [`SHARED`] or one thread's number.
    holder: AtomicUsize,
    /// Keeps a new thread from getting the handle while the stream is being used.
    using: Mutex<()>,
}

/// A number that no other thread has or had.
fn this_thread() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(SHARED + 1);
    thread_local!(static NUMBER: usize = NEXT.fetch_add(1, Ordering::Relaxed));
    NUMBER.with(|number| *number)
}

impl Exposure {
    /// Notes that this thread gets the handle.
    #[inline]
    pub(super) fn expose(&self) {
        let own = this_thread();
        if ![own, SHARED].contains(&self.holder.load(Ordering::Acquire)) {
            let _using = lock(&self.using);
            let next = |holder| if holder == NOBODY { own } else { SHARED };
            (self.holder).update(Ordering::Release, Ordering::Relaxed, next);
        }
    }

    /// Whether several threads are involved, so that none may use the stream unasked.
    #[inline]
    pub(super) fn is_shared(&self) -> bool {
        self.holder.load(Ordering::Relaxed) == SHARED
    }

    /// Lets this thread use the stream unasked while the result lives, unless another may be capturing.
    /// A refusal makes the stream shared, so that its later work needs no such use.
    pub(super) fn hold(&self) -> Option<MutexGuard<'_, ()>> {
        let using = lock(&self.using);
        let is_free = [NOBODY, this_thread()].contains(&self.holder.load(Ordering::Relaxed));
        if !is_free {
            self.holder.store(SHARED, Ordering::Release);
        }
        is_free.then_some(using)
    }
}
