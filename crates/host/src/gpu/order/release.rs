//! How each kind of memory is given back (rule 3).

use std::sync::Mutex;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::queue::{self, Entry, MOST_BYTES, flush};
use super::wait::Work;
use crate::Result;
use crate::gpu::driver::{Allocation, Event, KEPT_BYTES, Stream, graph, load};
use crate::memory::Owner;
use crate::threads::lock;

/// How long memory that would need a drain waits for its stream's next allocation instead.
const GRACE: Duration = Duration::from_millis(10);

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
    work.retain(|work| !matches!(work, Work::Captured(..)));
    let has_all = |home: &&Stream| {
        let is_there = |work: &Work| work.is_on(home) || work.is_marked_on(home);
        home.is_out_of_reach() && work.iter().all(is_there)
    };
    let held = match (held, home.as_ref().filter(has_all)) {
        (Held::Own(allocation), Some(home)) if allocation.is_pooled() => {
            return park(allocation, work, home);
        }
        (held, _) => held,
    };
    let gpu = home.as_ref().map(Stream::gpu);
    work.iter_mut().for_each(Work::keep_clear);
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
            let home = home.and_then(|home| home.stand_in().ok());
            if let Some(home) = &home.filter(in_order) {
                let mut left = Some(allocation);
                home.unasked(|| {
                    // SAFETY: all its work is on that stream.
                    left = left.take().and_then(|it| unsafe { it.free_on(home) }.err())
                });
                match left {
                    None => return give_back(bytes, Work::On(home.clone())),
                    Some(refused) => allocation = refused,
                }
            }
            Box::new(allocation)
        }
    };
    let entry = Entry::new(owner, bytes, gpu);
    work.into_iter().fold(entry, Entry::after).release();
}

/// Pooled memory in the queue, whose work is all on a stream that cannot be used unasked.
struct Parked {
    allocation: Option<Allocation>,
    /// Whether some of that work has no event.
    needs_drain: bool,
}

impl Drop for Parked {
    fn drop(&mut self) {
        self.allocation
            .take_if(|_| self.needs_drain)
            .into_iter()
            .for_each(retire);
    }
}

/// Frees `allocation` after its `work` on `home`: in that stream's order if [`offer_dropped`] comes in time.
fn park(allocation: Allocation, mut work: Vec<Work>, home: &Stream) {
    let needs_drain = work.extract_if(.., |work| work.is_on(home)).count() > 0;
    let (bytes, allocation) = (allocation.bytes, Some(allocation));
    let entry = Entry::new(
        Box::new(Parked {
            allocation,
            needs_drain,
        }),
        bytes,
        Some(home.gpu()),
    );
    let entry = entry.at(home.clone(), needs_drain.then_some(GRACE));
    work.into_iter().fold(entry, Entry::after).release();
}

/// Lets an allocation on `stream`, which is not capturing, reuse dropped memory that still has work there.
pub(super) fn offer_dropped(stream: &Stream) -> Result<()> {
    if stream.is_out_of_reach() {
        for owner in queue::take_back(stream) {
            let Ok(mut parked) = owner.downcast::<Parked>() else {
                unreachable!("nothing else has a home in the queue");
            };
            if let Some(allocation) = parked.allocation.take() {
                let bytes = allocation.bytes;
                // SAFETY: all its work is on that stream.
                match unsafe { allocation.free_on(stream) } {
                    Ok(()) => give_back(bytes, Work::named(stream)),
                    Err(refused) => retire(refused),
                }
            }
        }
    }
    match stream.gpu().idle_bytes.load(Ordering::Relaxed) {
        0 => Ok(()),
        // A pool reuses memory with pending work only on a stream that has waited for its release.
        _ => stream.wait_for(&stream.stand_in()?),
    }
}

/// Sees that the pool returns what has just been freed after this `work`, if it now has too much.
/// It does so only when the host waits for an event, and until then no other allocator can.
fn give_back(bytes: usize, work: Work) {
    let gpu = work.gpu();
    let idle = gpu.idle_bytes.fetch_add(bytes, Ordering::Relaxed) + bytes;
    if idle > KEPT_BYTES {
        // Below the bound it does not count, since a loop's next allocation reuses it.
        let counted = if idle > MOST_BYTES { idle } else { 0 };
        let entry = Entry::new(
            on_drop(|| gpu.idle_bytes.store(0, Ordering::Relaxed)),
            counted,
            Some(gpu),
        );
        entry.after(work).release();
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

/// Blocks until all memory that has been dropped is free, and the spare events too.
pub(crate) fn reclaim() {
    flush();
    sweep();
    flush();
    Event::free_spares();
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
