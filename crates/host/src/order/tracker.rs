//! Orders every use of an array's memory after the uses that it conflicts with (rule 2).
//!
//! Rust's borrows order the calls, and this orders the work that the calls
//! leave queued. An array that stays on one stream costs no driver call.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};

use super::release::{Held, reclaim, release};
use super::wait::Work;
use crate::driver::{Allocation, Capture, Gpu, Stream, load};
use crate::memory::{Access, Owner};
use crate::threads::lock;
use crate::{Error, Memory, Result};

/// Past this many readers, a new one waits for the others, so the list stays short.
const MOST_USES: usize = 16;

struct Use {
    work: Work,
    wrote: bool,
}

/// [`Tracker::summary`]: no work is pending.
const IDLE: usize = 0;
/// [`Tracker::summary`]: only the list can tell.
const MIXED: usize = 1;

/// Holds memory, and the list of the work on it. Dropping it releases the memory after that work.
pub(crate) struct Tracker {
    uses: Mutex<Vec<Use>>,
    /// What `uses` comes to, which spares the usual cases the lock. If it is all
    /// that is queued on one stream, this is the stream's key, plus 1 for a write.
    summary: AtomicUsize,
    /// The key of the stream in whose order the memory is freed, if there is one.
    freed_on: Option<usize>,
    /// The GPU on which another framework may have work on it that is not listed.
    escaped: OnceLock<&'static Gpu>,
    /// Where copies go that name no stream.
    pub(crate) home: Option<Stream>,
    held: Option<Held>,
}

impl Tracker {
    fn holding(held: Held, home: Option<Stream>) -> Self {
        Self {
            uses: Mutex::new(Vec::new()),
            summary: AtomicUsize::new(IDLE),
            freed_on: home
                .as_ref()
                .filter(|home| home.can_be_kept())
                .map(Stream::key),
            escaped: OnceLock::new(),
            home,
            held: Some(held),
        }
    }

    /// Holds the owner of so many bytes of the driver's memory, which `stream` may still be writing.
    pub(crate) fn adopt(owner: Owner, bytes: usize, stream: Option<&Stream>) -> Self {
        let home = stream.map(Stream::lasting).filter(Stream::can_be_kept);
        let mut tracker = Self::holding(Held::Other(owner, bytes), home);
        if let Some(stream) = stream {
            tracker.freed_on = Some(stream.lasting().key());
            // If this fails, so has the context, and the next use says so.
            _ = tracker.end(stream, Access::Write);
        }
        tracker
    }

    /// Allocates memory whose home is `stream`, and returns its address too.
    pub(crate) fn allocate(
        bytes: usize,
        memory: Memory,
        stream: &Stream,
        zeroed: bool,
    ) -> Result<(Self, *mut u8)> {
        stream.check_not_capturing("cannot allocate")?;
        let allocation = match Allocation::new(bytes, memory, stream) {
            Err(Error::OutOfMemory { .. }) => {
                reclaim();
                Allocation::new(bytes, memory, stream)
            }
            result => result,
        }?;
        if allocation.is_pooled() {
            let less = |idle: usize| idle.saturating_sub(bytes);
            (allocation.gpu.idle_bytes).update(Ordering::Relaxed, Ordering::Relaxed, less);
        }
        // SAFETY: the memory is new, and the tracker keeps it for this write.
        let cleared = zeroed.then(|| unsafe { allocation.clear(stream) });
        let address = allocation.address();
        let tracker = Self::holding(Held::Own(allocation), Some(stream.lasting()));
        if memory != Memory::Pinned {
            tracker.end(stream, Access::Write)?;
        }
        cleared.transpose().map(|_| (tracker, address))
    }

    /// Calls `change` on the locked list, and summarises the result.
    fn with_uses<R>(&self, change: impl FnOnce(&mut Vec<Use>) -> Result<R>) -> Result<R> {
        if load::is_forked() {
            return Err(Error::Forked);
        }
        let mut uses = lock(&self.uses);
        // This comes before any event is recorded. So work that such an event
        // misses was queued later, and its `end` does not skip the list.
        self.summary.store(MIXED, Ordering::SeqCst);
        let result = change(&mut uses);
        let summary = match &uses[..] {
            [] => IDLE,
            [
                Use {
                    work: Work::On(stream),
                    wrote,
                },
            ] if stream.can_be_kept() => stream.key() + usize::from(*wrote),
            _ => MIXED,
        };
        self.summary.store(summary, Ordering::Release);
        result
    }

    /// Whether the list already stands for this access and holds nothing else.
    #[inline]
    fn covers(&self, stream: &Stream, access: Access) -> bool {
        let summary = self.summary.load(Ordering::SeqCst);
        summary == stream.key() + 1 || (summary == stream.key() && access == Access::Read)
    }

    /// Makes `stream` wait for conflicting work. [`Tracker::end`] must follow, even after a failure.
    #[inline]
    pub(super) fn begin(&self, stream: &Stream, access: Access) -> Result<()> {
        if self.covers(stream, access) {
            return Ok(());
        }
        self.with_uses(|uses| follow(uses, stream, access))
    }

    /// Records that work has been queued on `stream`.
    #[inline]
    pub(super) fn end(&self, stream: &Stream, access: Access) -> Result<()> {
        if self.covers(stream, access) {
            return Ok(());
        }
        self.with_uses(|uses| record(uses, stream, access))
    }

    /// Readies this `memory` for another framework's work on `stream`, or on streams unknown.
    pub(crate) fn lend_out(
        &self,
        memory: Memory,
        stream: Option<&Stream>,
        access: Access,
    ) -> Result<()> {
        let gpu = match stream {
            Some(stream) => {
                self.begin(stream, access).and(self.end(stream, access))?;
                (Some(stream.lasting().key()) != self.freed_on).then(|| stream.gpu())
            }
            None if memory.needs_gpu() => Some(Gpu::get(memory.device().unwrap_or(0))?),
            None => None,
        };
        if let Some(gpu) = gpu {
            _ = self.escaped.set(gpu);
        }
        Ok(())
    }

    /// Blocks until the host can access the memory without a race.
    #[inline]
    pub(crate) fn wait_on_host(&self, access: Access) -> Result<()> {
        if self.summary.load(Ordering::Acquire) == IDLE {
            return Ok(());
        }
        self.with_uses(|uses| {
            let conflicts = |other: &Use| other.wrote || access == Access::Write;
            while let Some(at) = uses.iter().position(conflicts) {
                uses[at].work.wait()?;
                uses.remove(at);
            }
            Ok(())
        })
    }
}

/// Puts `stream` after the uses that conflict with its own, and drops those that it then stands for.
fn follow(uses: &mut Vec<Use>, stream: &Stream, access: Access) -> Result<()> {
    let crowded = uses.len() > MOST_USES;
    let mut at = 0;
    while let Some(other) = uses.get_mut(at) {
        let again = matches!(other.work, Work::Before(_, key) if key == stream.key());
        let replaced = access == Access::Write || (!other.wrote && (again || crowded));
        if other.work.is_on(stream) || !(replaced || other.wrote) {
            at += 1;
            continue;
        }
        let state = stream.capture()?;
        if other.work.precede(stream, state)? || (replaced && state == Capture::None) {
            uses.remove(at);
            note(uses, stream, access);
        } else {
            at += 1;
        }
    }
    Ok(())
}

/// Lists the work on `stream`, by an event if the stream may be gone when it is needed.
fn record(uses: &mut Vec<Use>, stream: &Stream, access: Access) -> Result<()> {
    let at = note(uses, stream, access);
    if stream.can_be_kept() || matches!(uses[at].work.mark(), Ok(Some(_))) {
        return Ok(());
    }
    uses.remove(at);
    match stream.synchronize() {
        // Captured work is not queued. Whoever replays the graph orders it (rule 5).
        Err(Error::Capturing(_)) => Ok(()),
        result => result,
    }
}

/// Lists `stream` as a user, and returns its place.
fn note(uses: &mut Vec<Use>, stream: &Stream, access: Access) -> usize {
    let listed = uses.iter().position(|other| other.work.is_on(stream));
    let at = listed.unwrap_or_else(|| {
        uses.push(Use {
            work: Work::On(stream.clone()),
            wrote: false,
        });
        uses.len() - 1
    });
    uses[at].wrote |= access == Access::Write;
    at
}

impl Drop for Tracker {
    fn drop(&mut self) {
        let escaped = self.escaped.take();
        match self.held.take() {
            None => {}
            Some(Held::Other(_, 0)) if *self.summary.get_mut() == IDLE && escaped.is_none() => {}
            // The memory is the parent's, and its owner might call the driver.
            Some(held) if load::is_forked() => std::mem::forget(held),
            Some(held) => {
                let work = Vec::from_iter(lock(&self.uses).drain(..).map(|other| other.work));
                release(held, work, self.home.as_ref(), escaped);
            }
        }
    }
}

impl Stream {
    /// Drops `owner`, which holds about `device_bytes`, once the work that is
    /// now queued is done. That may be on a background thread.
    pub fn keep_alive(&self, owner: impl Send + Sync + 'static, device_bytes: usize) -> Result<()> {
        Tracker::holding(Held::Other(Box::new(owner), device_bytes), None).end(self, Access::Write)
    }
}
