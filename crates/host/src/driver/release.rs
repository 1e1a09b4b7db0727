//! Drops the owners of memory after the GPU work that uses it, without holding
//! up the thread that let go of them.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

use super::event::Event;
use super::tracker::Pending;
use crate::Error;
use crate::memory::Owner;

/// Past this much waiting device memory, whoever adds more waits too. A loop
/// that drops temporaries would otherwise run ahead until the GPU is full.
const MOST_BYTES: usize = 1 << 30;

/// An owner, with the device memory that it frees.
pub(super) struct Held {
    pub(super) owner: Owner,
    pub(super) device_bytes: usize,
}

struct Waiting(Held, Vec<Arc<Event>>);

impl Waiting {
    fn release(self) {
        let Self(held, events) = self;
        // After an error the context has failed, and runs nothing more.
        events.iter().for_each(|event| _ = event.wait());
        // Owners such as cust's buffers need a context to free their memory.
        let _entered = events.first().map(|event| event.gpu.enter());
        drop(held.owner);
    }
}

struct Queue {
    waiting: VecDeque<Waiting>,
    bytes: usize,
    /// Owners whose work has no event yet, because its stream was capturing.
    stuck: Vec<(Held, Vec<Pending>)>,
    worker: Option<JoinHandle<()>>,
    stopped: bool,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue {
    waiting: VecDeque::new(),
    bytes: 0,
    stuck: Vec::new(),
    worker: None,
    stopped: false,
});
static CHANGED: Condvar = Condvar::new();

fn queue() -> MutexGuard<'static, Queue> {
    QUEUE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Queue {
    fn pop(&mut self) -> Option<Waiting> {
        let oldest = self.waiting.pop_front()?;
        self.bytes -= oldest.0.device_bytes;
        Some(oldest)
    }

    /// The oldest owner, if the calling thread should release it.
    fn pop_excess(&mut self) -> Option<Waiting> {
        let crowded = self.bytes > MOST_BYTES && self.waiting.len() > 1;
        (crowded || self.worker.is_none()).then(|| self.pop())?
    }
}

fn work() {
    loop {
        let idle = |queue: &mut Queue| queue.waiting.is_empty() && !queue.stopped;
        let woken = CHANGED.wait_while(queue(), idle);
        let oldest = woken.unwrap_or_else(PoisonError::into_inner).pop();
        match oldest {
            // A panic in an owner's drop is reported, and must not stop later releases.
            Some(oldest) => _ = catch_unwind(AssertUnwindSafe(|| oldest.release())),
            None => return,
        }
    }
}

fn enqueue(waiting: Waiting) {
    let mut queue = queue();
    queue.bytes += waiting.0.device_bytes;
    queue.waiting.push_back(waiting);
    if queue.worker.is_none() && !queue.stopped {
        let builder = thread::Builder::new().name("restride-release".into());
        queue.worker = builder.spawn(work).ok();
    }
    CHANGED.notify_one();
}

/// Drops `owner` on another thread.
pub(super) fn release_elsewhere(owner: Owner) {
    enqueue(Waiting(
        Held {
            owner,
            device_bytes: 0,
        },
        Vec::new(),
    ));
}

/// Drops the owner once `work` is done: here if it is, else on a background thread.
pub(super) fn release_after(held: Held, mut work: Vec<Pending>) {
    let mut events = Vec::new();
    for at in 0..work.len() {
        match work[at].event() {
            Ok(event) => events.push(event),
            Err(Error::Capturing(_)) => return queue().stuck.push((held, work)),
            // If this fails too, the context has failed, and runs nothing more.
            Err(_) => {
                if let Pending::On(stream) = &work[at] {
                    _ = stream.synchronize();
                }
            }
        }
    }
    if events.iter().all(|event| event.is_done()) {
        return Waiting(held, events).release();
    }
    enqueue(Waiting(held, events));
    loop {
        // The lock is not held while an owner drops, since that may release others.
        let Some(oldest) = queue().pop_excess() else {
            return;
        };
        oldest.release();
    }
}

/// Tries again to release what a graph capture held up.
pub(super) fn retry_stuck() {
    let stuck = std::mem::take(&mut queue().stuck);
    for (held, work) in stuck {
        release_after(held, work);
    }
}

/// Waits for every dropped array's release, and makes later drops wait for their own.
///
/// An array that is dropped while the GPU uses it is released by a background
/// thread. Call this where owners must not be dropped from there any more, as
/// before an interpreter shuts down.
pub fn finish_releases() {
    let worker = {
        let mut queue = queue();
        queue.stopped = true;
        queue.worker.take()
    };
    CHANGED.notify_one();
    retry_stuck();
    if let Some(worker) = worker {
        _ = worker.join();
    }
}
