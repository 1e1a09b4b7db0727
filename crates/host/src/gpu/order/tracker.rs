//! Orders every use of an array's memory after the uses that it conflicts with (rule 2).
//!
//! Rust's borrows order the calls, and this orders the work that the calls
//! leave queued. An array that stays on one stream costs no driver call, if that can be asked later.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use super::release::{Held, offer_dropped, reclaim, release};
use super::uses::{Mark, Use, follow, note, record};
use super::wait::Work;
use crate::gpu::driver::{Allocation, Gpu, Stream, load};
use crate::memory::{Access, Owner};
use crate::threads::lock;
use crate::{Error, Memory, Result};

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
    /// What the frameworks that it was exported to may queue up to its release.
    lent: Mutex<Vec<Work>>,
    /// What the program may queue by its address on the stream that it was allocated on.
    by_address: Option<Work>,
    /// Whether the program or a graph has that address.
    is_addressed: AtomicBool,
    /// Where copies go that name no stream.
    pub(crate) home: Option<Stream>,
    held: Option<Held>,
}

impl Tracker {
    fn holding(held: Held, home: Option<Stream>) -> Self {
        Self {
            uses: Mutex::new(Vec::new()),
            summary: AtomicUsize::new(IDLE),
            lent: Mutex::new(Vec::new()),
            by_address: None,
            is_addressed: AtomicBool::new(false),
            home,
            held: Some(held),
        }
    }

    /// Holds the owner of so many bytes of the driver's memory, which `stream` may still be writing.
    pub(crate) fn adopt(owner: Owner, bytes: usize, stream: Option<&Stream>) -> Self {
        let home = stream.map(Stream::lasting).filter(Stream::can_be_kept);
        let tracker = Self::holding(Held::Other(owner, bytes), home);
        if let Some(stream) = stream {
            // Only a forked child fails here, and its next use says so.
            _ = tracker.follow_all(stream);
        }
        tracker
    }

    /// The owner that it has adopted, unless a framework may still have work on that.
    pub(crate) fn owner_mut(&mut self) -> Option<&mut Owner> {
        match &mut self.held {
            Some(Held::Other(owner, _)) if lock(&self.lent).is_empty() => Some(owner),
            _ => None,
        }
    }

    /// Lists all that is now queued on `stream` as a write, even if a capture hides it.
    fn follow_all(&self, stream: &Stream) -> Result<()> {
        self.with_uses(|uses| {
            let at = note(uses, stream, Access::Write);
            uses[at].is_queued = true;
            record(uses, stream, Access::Write, &mut None)
        })
    }

    /// Allocates memory whose home is `stream`, and returns its address too.
    pub(crate) fn allocate(
        bytes: usize,
        memory: Memory,
        stream: &Stream,
        zeroed: bool,
    ) -> Result<(Self, *mut u8)> {
        stream.check_not_capturing("cannot allocate")?;
        if memory.device().is_some() {
            offer_dropped(stream)?;
        }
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
        let mut tracker = Self::holding(Held::Own(allocation), Some(stream.lasting()));
        tracker.by_address = Some(match stream.can_be_kept() {
            true => Work::On(stream.clone()),
            false => Work::Anywhere(stream.gpu()),
        });
        if memory != Memory::Pinned {
            tracker.end(stream, Access::Write, &mut None)?;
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
        uses.iter_mut().for_each(|it| it.work.settle());
        let result = change(&mut uses);
        let summary = match &uses[..] {
            [] => IDLE,
            [
                Use {
                    work: Work::On(stream),
                    wrote,
                    ..
                },
            ] if stream.can_be_asked_later() => stream.key() + usize::from(*wrote),
            _ => MIXED,
        };
        self.summary.store(summary, Ordering::Release);
        result
    }

    /// Whether the list already stands for this access and holds nothing else.
    #[inline]
    fn covers(&self, stream: &Stream, access: Access) -> bool {
        let summary = self.summary.load(Ordering::SeqCst);
        (summary == stream.key() + 1 || (summary == stream.key() && access == Access::Read))
            && stream.can_be_asked_later()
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
    pub(super) fn end(&self, stream: &Stream, access: Access, mark: &mut Mark) -> Result<()> {
        if self.covers(stream, access) {
            return Ok(());
        }
        self.with_uses(|uses| {
            let recorded = record(uses, stream, access, mark);
            if matches!(uses.last().map(|it| &it.work), Some(Work::Captured(..))) {
                self.give_address();
            }
            recorded
        })
    }

    /// Has its release come after all work at its home, since the program gets its address.
    #[inline]
    pub(super) fn give_address(&self) {
        self.is_addressed.store(true, Ordering::Relaxed);
    }

    /// Readies this `memory` for another framework's work on `stream`, if that is known,
    /// and on any other unless it `stays` there.
    pub(crate) fn lend_out(
        &self,
        memory: Memory,
        stream: Option<&Stream>,
        stays: bool,
        access: Access,
    ) -> Result<()> {
        if let Some(stream) = stream {
            self.begin(stream, access)
                .and(self.end(stream, access, &mut None))?;
        }
        let home = self.home.as_ref().filter(|home| home.can_be_kept());
        let work = match (stream, memory) {
            (Some(stream), _) if stays && Some(stream) == home => {
                Vec::from_iter(home.cloned().map(Work::On))
            }
            (None, Memory::Host) => return Ok(()),
            (_, Memory::Device(device)) => vec![Work::Anywhere(Gpu::get(device)?)],
            _ => Gpu::all().into_iter().map(Work::Anywhere).collect(),
        };
        let mut lent = lock(&self.lent);
        for work in work {
            let kind = |work: &Work| (work.is_anywhere(), work.gpu());
            if lent.iter().all(|known| kind(known) != kind(&work)) {
                lent.push(work);
            }
        }
        Ok(())
    }

    /// Blocks until the host can access the memory without a race.
    #[inline]
    pub(crate) fn wait_on_host(&self, access: Access) -> Result<()> {
        // A forked child does not have the driver's memory.
        let lost = load::is_forked() && matches!(self.held, Some(Held::Own(_)));
        if self.summary.load(Ordering::Acquire) == IDLE && !lost {
            return Ok(());
        }
        self.with_uses(|uses| {
            let conflicts = |other: &Use| other.wrote || access == Access::Write;
            while let Some(at) = uses.iter().position(conflicts) {
                uses[at].work.keep_clear();
                uses[at].work.wait()?;
                uses.remove(at);
            }
            Ok(())
        })
    }
}

impl Drop for Tracker {
    fn drop(&mut self) {
        let lent = std::mem::take(self.lent.get_mut().unwrap_or_else(PoisonError::into_inner));
        match self.held.take() {
            None => {}
            Some(Held::Other(_, 0)) if *self.summary.get_mut() == IDLE && lent.is_empty() => {}
            // The memory is the parent's, and its owner might call the driver.
            Some(held) if load::is_forked() => std::mem::forget(held),
            Some(held) => {
                let mut work = Vec::from_iter(lock(&self.uses).drain(..).map(|it| it.work));
                work.iter_mut().for_each(Work::settle);
                let by_address = self.by_address.take_if(|_| *self.is_addressed.get_mut());
                work.extend(lent.into_iter().chain(by_address));
                release(held, work, self.home.take());
            }
        }
    }
}

#[cfg(feature = "tuning")]
impl Stream {
    /// Drops `owner`, which holds about `device_bytes`, once the work that is
    /// now queued is done. That may be on a background thread.
    #[doc(hidden)]
    pub fn keep_alive(&self, owner: impl Send + Sync + 'static, device_bytes: usize) -> Result<()> {
        Tracker::holding(Held::Other(Box::new(owner), device_bytes), None).follow_all(self)
    }
}
