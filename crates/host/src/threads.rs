//! Shares work among the threads of the caller's `rayon` pool, where there is one.

#[cfg(feature = "rayon")]
use std::sync::{Arc, PoisonError, RwLock};

/// How many threads could work at once.
pub(crate) fn available() -> usize {
    #[cfg(feature = "rayon")]
    {
        // A forked child has the pool but not its threads, and would wait for ever.
        static FIRST_USER: std::sync::LazyLock<u32> = std::sync::LazyLock::new(std::process::id);
        if *FIRST_USER == std::process::id() {
            // Rayon panics if it cannot start its threads.
            return std::panic::catch_unwind(rayon::current_num_threads).unwrap_or(1);
        }
    }
    1
}

/// Calls `work` on this thread, and on as many as `count - 1` others as are free
/// before it returns here. One thread never touches the pool.
///
/// A `rayon` scope would wait for a busy pool, and run other jobs meanwhile. Either
/// can deadlock a caller that holds a lock.
pub(crate) fn run(count: usize, work: impl Fn() + Sync) {
    #[cfg(feature = "rayon")]
    let _gate = (count > 1).then(|| Gate::open(count - 1, &work));
    #[cfg(not(feature = "rayon"))]
    let _ = count;
    work();
}

/// Lets helpers at borrowed work until it is dropped, and then waits for those inside.
#[cfg(feature = "rayon")]
struct Gate(Arc<RwLock<Option<&'static (dyn Fn() + Sync)>>>);

#[cfg(feature = "rayon")]
impl Gate {
    /// The gate must be dropped before `work` is.
    fn open(helpers: usize, work: &(dyn Fn() + Sync)) -> Self {
        // SAFETY: helpers use it only under the lock, and the drop takes it away.
        let work =
            unsafe { std::mem::transmute::<&(dyn Fn() + Sync), &'static (dyn Fn() + Sync)>(work) };
        let gate = Self(Arc::new(RwLock::new(Some(work))));
        for shared in std::iter::repeat_n(gate.0.clone(), helpers) {
            rayon::spawn(move || {
                shared
                    .try_read()
                    .iter()
                    .flat_map(|work| **work)
                    .for_each(|work| work())
            });
        }
        gate
    }
}

#[cfg(feature = "rayon")]
impl Drop for Gate {
    fn drop(&mut self) {
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = None;
    }
}

/// Locks a mutex whose data stays valid through a panic.
#[cfg(feature = "cuda")]
pub(crate) fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}
