//! How each kind of memory is given back (rule 3).

use std::sync::Mutex;
use std::sync::atomic::Ordering;

use super::queue::{self, Entry, MOST_BYTES, flush};
use super::wait::Work;
use crate::Result;
use crate::gpu::driver::{Allocation, Capture, KEPT_BYTES, Stream, graph, load};
use crate::memory::Owner;
use crate::threads::lock;

/// What frees a piece of memory.
pub(super) enum Held {
    /// The driver's memory, allocated by this crate.
    Own(Allocation),
    /// Anything else, with the bytes of device, managed or pinned memory that it holds.
    Other(Owner, usize),
}

impl Held {
    fn bytes(&self) -> usize {
        match self {
            Self::Own(allocation) => allocation.bytes,
            Self::Other(_, bytes) => *bytes,
        }
    }
}

/// Calls its function when dropped.
struct OnDrop<F: FnOnce()>(Option<F>);

impl<F: FnOnce()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(|call| call());
    }
}

fn on_drop(call: impl FnOnce() + Send + Sync + 'static) -> Owner {
    Box::new(OnDrop(Some(call)))
}

/// Frees `held` after `work`.
pub(super) fn release(held: Held, mut work: Vec<Work>, home: Option<Stream>) {
    let bytes = held.bytes();
    if queue::is_draining() {
        let later = on_drop(|| release(held, work, home));
        return Entry::new(later, bytes, None).release_after_drain();
    }
    let gpu = home.as_ref().map(Stream::gpu);
    work.iter_mut().for_each(Work::avoid_legacy);
    let home = home.and_then(|home| home.stand_in().ok());
    let owner = match held {
        Held::Other(owner, _) => owner,
        Held::Own(allocation) if !allocation.is_pooled() || work.iter().any(Work::is_anywhere) => {
            // The drain that frees it will see to that work.
            work.retain(|work| !work.is_anywhere() || gpu != Some(work.gpu()));
            on_drop(|| retire(allocation))
        }
        Held::Own(mut allocation) => {
            // A large array that is idle has no need to wait for its stream's other work.
            let in_order = |home: &Stream| {
                (bytes <= KEPT_BYTES || !work.is_empty())
                    && work.iter().all(|work| work.is_on(home))
                    && home.can_be_asked_later()
            };
            if let Some(home) = &home.filter(in_order) {
                let mut left = Some(allocation);
                home.unasked(|| {
                    let is_queued = home.capture() == Ok(Capture::None);
                    if let Some(allocation) = left.take_if(|_| is_queued) {
                        // SAFETY: all its work is on that stream.
                        left = unsafe { allocation.free_on(home) }.err();
                    }
                });
                match left {
                    None => return give_back(bytes, home),
                    Some(refused) => allocation = refused,
                }
            }
            Box::new(allocation)
        }
    };
    let entry = Entry::new(owner, bytes, gpu);
    work.into_iter().fold(entry, Entry::after).release();
}

/// Sees that the pool returns what has just been freed on `stream`, if it now has too much.
/// It does so only when the host waits for an event, and until then no other allocator can.
fn give_back(bytes: usize, stream: &Stream) {
    let gpu = stream.gpu();
    let idle = gpu.idle_bytes.fetch_add(bytes, Ordering::Relaxed) + bytes;
    if idle > KEPT_BYTES {
        // Below the bound it does not count, since a loop's next allocation reuses it.
        let counted = if idle > MOST_BYTES { idle } else { 0 };
        let entry = Entry::new(
            on_drop(|| gpu.idle_bytes.store(0, Ordering::Relaxed)),
            counted,
            Some(gpu),
        );
        entry.after(Work::On(stream.clone())).release();
    }
}

/// Memory that can be freed only by draining its GPU, with its bytes. Draining holds up
/// every thread's launches, so it is done once for many.
static RETIRED: Mutex<(Vec<Allocation>, usize)> = Mutex::new((Vec::new(), 0));

fn retire(allocation: Allocation) {
    let mut retired = lock(&RETIRED);
    // The least size bounds their number too.
    retired.1 += allocation.bytes.max(KEPT_BYTES / 256);
    retired.0.push(allocation);
    let full = retired.1 > KEPT_BYTES;
    drop(retired);
    if full || queue::is_stopped() {
        sweep();
    }
}

fn sweep() {
    let (retired, bytes) = std::mem::take(&mut *lock(&RETIRED));
    let work = Vec::from_iter(retired.iter().map(|it| Work::Anywhere(it.gpu)));
    let entry = Entry::new(Box::new(retired), bytes, None);
    work.into_iter().fold(entry, Entry::after).release();
}

/// Blocks until all memory that has been dropped is free.
pub(crate) fn reclaim() {
    flush();
    sweep();
    flush();
}

/// Waits for every dropped array's release, and makes later drops wait for their own.
///
/// An array that is dropped while the GPU uses it is released by a background
/// thread. Call this where owners must not be dropped from there any more, as
/// before an interpreter shuts down.
#[cfg_attr(not(feature = "bindings"), allow(dead_code, unreachable_pub))]
pub fn finish_releases() {
    if !load::is_forked() {
        queue::stop();
        reclaim();
    }
}

/// Keeps `owner` until the graph that `stream` is capturing, and all made from it, are gone.
pub(crate) fn keep_for_graph(stream: &Stream, owner: Owner) -> Result<()> {
    let defer = || match load::is_forked() {
        true => std::mem::forget(owner),
        false => Entry::new(owner, 0, None).defer(),
    };
    graph::retain(stream, on_drop(defer))
}
