//! How each kind of memory is given back (rule 3).

use std::sync::Mutex;
use std::sync::atomic::Ordering;

use super::queue::{Entry, MOST_BYTES, flush};
use super::wait::Work;
use crate::Result;
use crate::driver::{Allocation, Capture, Gpu, KEPT_BYTES, Stream, graph, load};
use crate::memory::Owner;
use crate::threads::lock;

/// What frees a piece of memory.
pub(super) enum Held {
    /// The driver's memory, allocated by this crate.
    Own(Allocation),
    /// Anything else, with the bytes of device, managed or pinned memory that it holds.
    Other(Owner, usize),
}

/// Frees `held` after `work`. If it has `escaped` to a GPU, there may be more on any stream there.
pub(super) fn release(
    held: Held,
    mut work: Vec<Work>,
    home: Option<&Stream>,
    escaped: Option<&'static Gpu>,
) {
    let entry = match held {
        Held::Other(owner, bytes) => {
            let entry = Entry::new(owner, bytes, home.map(Stream::gpu));
            escaped.into_iter().fold(entry, Entry::after_all_on)
        }
        Held::Own(mut allocation) if allocation.is_pooled() && escaped.is_none() => {
            if let Some(home) = home.filter(|home| home.can_be_kept()) {
                work.retain(|work| !work.is_on(home));
                if work.is_empty() && home.capture() == Ok(Capture::None) {
                    let bytes = allocation.bytes;
                    // SAFETY: all its work is on that stream.
                    match unsafe { allocation.free_on(home) } {
                        Ok(()) => return give_back(bytes, home),
                        Err(refused) => allocation = refused,
                    }
                }
                // A framework that it was exported to may have worked there since the last mark.
                work.push(Work::On(home.clone()));
            }
            let (bytes, gpu) = (allocation.bytes, allocation.gpu);
            Entry::new(Box::new(allocation), bytes, Some(gpu))
        }
        Held::Own(allocation) => {
            let (bytes, gpu) = (allocation.bytes, allocation.gpu);
            Entry::new(Box::new(Retiring(Some(allocation))), bytes, Some(gpu))
        }
    };
    work.into_iter().fold(entry, Entry::after).release();
}

/// Sees that the pool returns what has just been freed on `stream`, if it now has too much.
/// It does so only when the host waits for an event, and until then no other allocator can.
fn give_back(bytes: usize, stream: &Stream) {
    struct Returned(&'static Gpu);
    impl Drop for Returned {
        fn drop(&mut self) {
            self.0.idle_bytes.store(0, Ordering::Relaxed);
        }
    }
    let gpu = stream.gpu();
    let idle = gpu.idle_bytes.fetch_add(bytes, Ordering::Relaxed) + bytes;
    if idle > KEPT_BYTES {
        // Below the bound it does not count, since a loop's next allocation reuses it.
        let counted = if idle > MOST_BYTES { idle } else { 0 };
        let entry = Entry::new(Box::new(Returned(gpu)), counted, Some(gpu));
        entry.after(Work::On(stream.clone())).release();
    }
}

/// Memory that can be freed only by draining its GPU, with its bytes. Draining holds up
/// every thread's launches, so it is done once for many.
static RETIRED: Mutex<(Vec<Allocation>, usize)> = Mutex::new((Vec::new(), 0));

/// Retires its memory when dropped.
struct Retiring(Option<Allocation>);

impl Drop for Retiring {
    fn drop(&mut self) {
        let mut retired = lock(&RETIRED);
        // The least size bounds their number too.
        retired.1 += (self.0.as_ref()).map_or(0, |it| it.bytes.max(KEPT_BYTES / 256));
        retired.0.extend(self.0.take());
        if retired.1 > KEPT_BYTES {
            drop(retired);
            sweep();
        }
    }
}

fn sweep() {
    let (retired, bytes) = std::mem::take(&mut *lock(&RETIRED));
    let gpus = Vec::from_iter(retired.iter().map(|allocation| allocation.gpu));
    let entry = Entry::new(Box::new(retired), bytes, None);
    gpus.into_iter().fold(entry, Entry::after_all_on).release();
}

/// Blocks until all memory that has been dropped is free.
pub(crate) fn reclaim() {
    flush();
    sweep();
    flush();
}

/// Keeps `owner` until the graph that `stream` is capturing, and all made from it, are gone.
pub(crate) fn keep_for_graph(stream: &Stream, owner: Owner) -> Result<()> {
    struct Deferring(Option<Owner>);
    impl Drop for Deferring {
        fn drop(&mut self) {
            if let Some(owner) = self.0.take().filter(|_| !load::is_forked()) {
                Entry::new(owner, 0, None).defer();
            }
        }
    }
    graph::retain(stream, Deferring(Some(owner)))
}
