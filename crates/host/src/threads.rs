//! Shares work among the threads of the caller's `rayon` pool, where there is one.

/// How many threads could work at once.
pub(crate) fn available() -> usize {
    #[cfg(feature = "rayon")]
    {
        // A forked child has the pool but not its threads, and would wait for ever.
        static FIRST_USER: std::sync::LazyLock<u32> = std::sync::LazyLock::new(std::process::id);
        if *FIRST_USER == std::process::id() {
            return rayon::current_num_threads();
        }
    }
    1
}

/// Calls `work` on `count` threads, this one included. One thread never touches the pool.
pub(crate) fn run(count: usize, work: impl Fn() + Sync) {
    if count <= 1 {
        return work();
    }
    #[cfg(feature = "rayon")]
    rayon::in_place_scope(|scope| {
        (1..count).for_each(|_| scope.spawn(|_| work()));
        work();
    });
    #[cfg(not(feature = "rayon"))]
    work();
}

/// Two addresses that threads share, each keeping to its own bytes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Ends {
    pub(crate) dst: *mut u8,
    pub(crate) src: *const u8,
}

// SAFETY: these are only addresses. Whoever uses them says why that is safe.
unsafe impl Send for Ends {}
// SAFETY: as above.
unsafe impl Sync for Ends {}
