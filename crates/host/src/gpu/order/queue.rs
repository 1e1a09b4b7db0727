//! Owners that wait for GPU work, and the thread that drops them when it is done.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::wait::Work;
use crate::gpu::driver::{Event, Gpu, Relaxed, Stream, drain};
use crate::memory::Owner;
use crate::threads::lock;

/// The most memory that may wait. A loop that drops temporaries would otherwise
/// run ahead until the GPU is full.
pub(super) const MOST_BYTES: usize = 1 << 30;
/// How long a drop past that bound waits for streams that may be unrelated.
const PATIENCE: Duration = Duration::from_millis(20);
/// How often the thread asks about events. To block on one would hold up the others.
const POLL: Duration = Duration::from_micros(500);

/// An owner, with what must be done before it is dropped.
pub(super) struct Entry {
    owner: Owner,
    /// What dropping the owner frees, of device, managed or pinned memory.
    bytes: usize,
    /// Further allocations that it keeps, as other entries may.
    shared: Vec<Range<usize>>,
    /// Whether those are no reason for its own release to wait.
    exempt: bool,
    /// Whose context the owner's drop gets.
    gpu: Option<&'static Gpu>,
    events: Vec<Arc<Event>>,
    /// The GPUs with work on it that no event marks.
    unmarked: Vec<&'static Gpu>,
    /// A stream that has all its work, and may take it back.
    home: Option<Stream>,
    /// Until when it waits for that, even if its events are done.
    until: Option<Instant>,
    /// Hears when that work is done, and hangs up when the owner is gone.
    watcher: Option<mpsc::Sender<()>>,
}

struct Queue {
    /// Each with whether it is counted in `drains`.
    entries: Vec<(Entry, bool)>,
    /// The entries that are listed or in a thread's hands, their bytes, and how many are due to drain a GPU.
    count: usize,
    bytes: usize,
    drains: usize,
    /// How many of them keep each shared allocation, by its address and size.
    shared: BTreeMap<(usize, usize), usize>,
    worker: Option<JoinHandle<()>>,
    stopped: bool,
}

fn key(allocation: &Range<usize>) -> (usize, usize) {
    (allocation.start, allocation.len())
}

impl Queue {
    /// Counts an entry in, or with a `sign` of -1 out.
    fn tally(&mut self, mut bytes: usize, shared: &[Range<usize>], drains: bool, sign: isize) {
        let add = |sum: &mut usize, part: usize| {
            *sum = sum.wrapping_add(part.wrapping_mul(sign as usize))
        };
        for allocation in shared {
            let others = self.shared.remove(&key(allocation)).unwrap_or(0);
            let keepers = others.wrapping_add_signed(sign);
            bytes += if others == 0 || keepers == 0 {
                allocation.len()
            } else {
                0
            };
            self.shared
                .extend((keepers > 0).then_some((key(allocation), keepers)));
        }
        add(&mut self.count, 1);
        add(&mut self.bytes, bytes);
        add(&mut self.drains, drains.into());
    }
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue {
    entries: Vec::new(),
    count: 0,
    bytes: 0,
    drains: 0,
    shared: BTreeMap::new(),
    worker: None,
    stopped: false,
});
/// Held while the thread has the entries in hand to ask about their events.
static POLLING: Mutex<()> = Mutex::new(());
static CHANGED: Condvar = Condvar::new();

thread_local! {
    /// Whether this thread is inside the drop of an owner that was queued.
    static RELEASING: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work`, which may wait for a GPU, free its memory or drop arrays, without spoiling a
/// graph capture that any thread has begun or begins meanwhile. It is for dropping other
/// frameworks' objects at times that the program does not expect.
///
/// ```
/// restride::bindings::beside_capture(|| drop(vec![1]));
/// ```
#[cfg(feature = "bindings")]
pub fn beside_capture<R>(work: impl FnOnce() -> R) -> R {
    let _relaxed = Relaxed::new();
    work()
}

/// Whether a driver call could be held up by the background thread, which is draining a GPU.
pub(super) fn is_draining() -> bool {
    !RELEASING.get() && lock(&QUEUE).drains > 0
}

pub(super) fn is_stopped() -> bool {
    lock(&QUEUE).stopped
}

impl Entry {
    pub(super) fn new(owner: Owner, bytes: usize, gpu: Option<&'static Gpu>) -> Self {
        Self {
            owner,
            bytes,
            shared: Vec::new(),
            exempt: false,
            gpu,
            events: Vec::new(),
            unmarked: Vec::new(),
            home: None,
            until: None,
            watcher: None,
        }
    }

    pub(super) fn sharing(owner: Owner, mut shared: Vec<Range<usize>>, exempt: bool) -> Self {
        shared.sort_unstable_by_key(key);
        shared.dedup();
        Self {
            shared,
            exempt,
            ..Self::new(owner, 0, None)
        }
    }

    pub(super) fn after(mut self, mut work: Work) -> Self {
        let gpu = work.gpu();
        self.gpu.get_or_insert(gpu);
        match work.mark() {
            Ok(Some(event)) => self.events.push(event),
            _ if self.unmarked.contains(&gpu) => {}
            _ => self.unmarked.push(gpu),
        }
        self
    }

    /// Lets [`take_back`] have it for `home`, and keeps it for that at least this `long`.
    pub(super) fn at(mut self, home: Stream, long: Option<Duration>) -> Self {
        (self.home, self.until) = (Some(home), long.map(|long| Instant::now() + long));
        self
    }

    /// Whether a drain is all that it still waits for.
    fn is_due_to_drain(&self) -> bool {
        self.events.is_empty() && !self.unmarked.is_empty()
    }

    /// Forgets the events that are done, which are all if it `blocks`. Returns whether the wait is over.
    fn poll(&mut self, blocks: bool) -> bool {
        while let Some(event) = self.events.last() {
            match (!blocks).then(|| event.is_done()) {
                Some(Ok(false)) => return false,
                // Only a wait has a pool give memory back, and shared memory is no pool's.
                Some(Ok(true)) if !self.shared.is_empty() => {}
                // An error proves nothing about the work (rule 7).
                _ if event.block().is_err() => self.unmarked.push(event.gpu),
                _ => {}
            }
            self.events.pop();
        }
        blocks || self.until.is_none_or(|until| until <= Instant::now())
    }

    /// Waits for all its work, then drops the owner. The GPUs in `drained` have none left.
    fn finish(mut self, drained: &mut Vec<&'static Gpu>) {
        self.poll(true);
        for gpu in self.unmarked {
            if !drained.contains(&gpu) && drain(gpu).or_else(|_| drain(gpu)).is_err() {
                // The context has failed. To keep the memory is the one safe course.
                return std::mem::forget(self.owner);
            }
            drained.push(gpu);
        }
        self.watcher.iter().for_each(|watcher| _ = watcher.send(()));
        // Owners such as cust's buffers need a context to free their memory.
        let _state = (self.gpu.map(Gpu::enter), Relaxed::new());
        drop((self.owner, self.home));
    }

    /// Drops the owner: here if its work is done, and otherwise on the thread (rules 3 and 4).
    pub(super) fn release(mut self) {
        let crowded = self.is_crowded();
        if is_stopped() || (self.poll(crowded) && self.unmarked.is_empty()) {
            return self.finish(&mut Vec::new());
        }
        self.hand_over(crowded);
    }

    /// Leaves it to the thread, which is draining a GPU. That holds up every launch, so a
    /// drop past the bound need only give the drain time to begin.
    pub(super) fn release_after_drain(self) {
        let crowded = self.is_crowded();
        self.hand_over(crowded);
    }

    /// Whether more than [`MOST_BYTES`] would wait with it.
    fn is_crowded(&self) -> bool {
        let queue = lock(&QUEUE);
        let (mut known, mut new) = (0, self.bytes);
        for allocation in &self.shared {
            let sum = if queue.shared.contains_key(&key(allocation)) {
                &mut known
            } else {
                &mut new
            };
            *sum = sum.saturating_add(allocation.len());
        }
        let waiting = if self.exempt {
            queue.bytes - known
        } else {
            queue.bytes.saturating_add(new)
        };
        new > 0 && waiting > MOST_BYTES
    }

    /// Leaves it to the thread, and if it is `crowded` waits a little for that.
    fn hand_over(mut self, crowded: bool) {
        if !crowded || RELEASING.get() {
            return self.defer();
        }
        // If the GPU is idle, this much memory should be free when the drop returns.
        // Freeing takes over a millisecond for each GiB.
        let (freeing, (watcher, watch)) =
            (PATIENCE * (1 + (self.bytes >> 32) as u32), mpsc::channel());
        self.watcher = Some(watcher);
        self.defer();
        _ = watch
            .recv_timeout(PATIENCE)
            .and_then(|()| watch.recv_timeout(freeing));
    }

    /// Leaves it to the thread. This does not call the driver.
    pub(super) fn defer(self) {
        let (mut queue, drains) = (lock(&QUEUE), self.is_due_to_drain());
        queue.tally(self.bytes, &self.shared, drains, 1);
        queue.entries.push((self, drains));
        if queue.worker.is_none() && !queue.stopped {
            let builder = thread::Builder::new().name("restride-release".into());
            queue.worker = builder.spawn(work).ok();
        }
        if queue.count == 1 {
            CHANGED.notify_all();
        }
    }
}

/// Removes the owners that wait only for work on `stream`, for a caller that can order their release there.
pub(super) fn take_back(stream: &Stream) -> Vec<Owner> {
    let (polling, mut queue) = (lock(&POLLING), lock(&QUEUE));
    let is_home = |(entry, _): &mut (Entry, bool)| entry.home.as_ref() == Some(stream);
    let taken = Vec::from_iter(queue.entries.extract_if(.., is_home));
    for (entry, drains) in &taken {
        queue.tally(entry.bytes, &entry.shared, *drains, -1);
    }
    drop((queue, polling));
    Vec::from_iter(taken.into_iter().map(|(entry, _)| entry.owner))
}

/// Finishes the listed entries whose events are done, or all if it `blocks`.
fn pass(blocks: bool) {
    let polling = (!blocks).then(|| lock(&POLLING));
    let mut entries = std::mem::take(&mut lock(&QUEUE).entries);
    let mut ripe = Vec::from_iter(entries.extract_if(.., |(entry, _)| entry.poll(blocks)));
    let mut queue = lock(&QUEUE);
    queue.entries.append(&mut entries);
    for (entry, drains) in &mut ripe {
        queue.drains += usize::from(entry.is_due_to_drain() && !std::mem::replace(drains, true));
    }
    // No lock is held while an owner drops, since that may release others.
    drop((queue, polling));
    let mut drained = Vec::new();
    for (mut entry, drains) in ripe {
        let (bytes, shared) = (entry.bytes, std::mem::take(&mut entry.shared));
        let outer = RELEASING.replace(true);
        // A panic in an owner's drop is reported, and must not stop later releases.
        _ = catch_unwind(AssertUnwindSafe(|| entry.finish(&mut drained)));
        RELEASING.set(outer);
        lock(&QUEUE).tally(bytes, &shared, drains, -1);
    }
}

fn work() {
    let idle = |queue: &mut Queue| queue.count == 0 && !queue.stopped;
    let woken = || -> MutexGuard<Queue> {
        (CHANGED.wait_while(lock(&QUEUE), idle)).unwrap_or_else(PoisonError::into_inner)
    };
    while !woken().stopped {
        pass(false);
        if lock(&QUEUE).count > 0 {
            thread::sleep(POLL);
        }
    }
}

/// Blocks until no owner waits.
pub(super) fn flush() {
    // An owner's drop cannot wait for its own end.
    while !RELEASING.get() && lock(&QUEUE).count > 0 {
        pass(true);
        thread::sleep(POLL / 10);
    }
}

/// Ends the thread. Later releases wait for their own work.
pub(super) fn stop() {
    let worker = {
        let mut queue = lock(&QUEUE);
        queue.stopped = true;
        queue.worker.take()
    };
    CHANGED.notify_all();
    if let Some(worker) = worker {
        _ = worker.join();
    }
}
