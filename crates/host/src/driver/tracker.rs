//! Orders every use of an array's memory after the uses that it conflicts with.
//!
//! Rust's borrows order the calls, and this orders the work that the calls
//! leave queued. An array that stays on one stream costs no driver call.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::allocation::Allocation;
use super::event::Event;
use super::release::{Held, release_after, retry_stuck};
use super::stream::Stream;
use crate::memory::Access;
use crate::memory::Owner;
use crate::{Error, Result};

/// Past this many readers, a new one waits for the others, so the list stays short.
const MOST_USES: usize = 16;

/// Work that may not be done yet.
#[derive(Clone)]
pub(super) enum Pending {
    /// All that is queued on a stream. No event is spent until one is needed.
    On(Stream),
    /// All before an event, with the handle of the stream that it was recorded on.
    Before(Arc<Event>, usize),
}

impl Pending {
    /// Pins the work down to an event.
    pub(super) fn event(&mut self) -> Result<Arc<Event>> {
        match self {
            Self::Before(event, _) => Ok(event.clone()),
            Self::On(stream) => {
                stream.check_not_capturing("cannot wait for an array's queued work")?;
                let event = Arc::new(Event::after(stream)?);
                *self = Self::Before(event.clone(), stream.raw() as usize);
                Ok(event)
            }
        }
    }

    fn is_on(&self, stream: &Stream) -> bool {
        matches!(self, Self::On(own) if own == stream)
    }
}

struct Use {
    work: Pending,
    wrote: bool,
}

/// [`Tracker::summary`]: no work is pending.
const IDLE: usize = 0;
/// [`Tracker::summary`]: only the list can tell.
const MIXED: usize = 1;

pub(crate) struct Tracker {
    uses: Mutex<Vec<Use>>,
    /// What `uses` comes to, which spares the usual cases the lock. If it is all
    /// that is queued on one stream, this is the stream's key, plus 1 for a write.
    summary: AtomicUsize,
    /// Whether another framework may have work on it that is not listed.
    escaped: AtomicBool,
    /// Where copies go that name no stream.
    pub(crate) home: Option<Stream>,
    held: Option<Held>,
}

/// The locked list, which is summarised when it is let go.
struct Uses<'a>(MutexGuard<'a, Vec<Use>>, &'a AtomicUsize);

impl Deref for Uses<'_> {
    type Target = Vec<Use>;

    fn deref(&self) -> &Vec<Use> {
        &self.0
    }
}

impl DerefMut for Uses<'_> {
    fn deref_mut(&mut self) -> &mut Vec<Use> {
        &mut self.0
    }
}

impl Drop for Uses<'_> {
    fn drop(&mut self) {
        let summary = match &self.0[..] {
            [] => IDLE,
            [
                Use {
                    work: Pending::On(stream),
                    wrote,
                },
            ] if stream.can_be_kept() => stream.key() + usize::from(*wrote),
            _ => MIXED,
        };
        self.1.store(summary, Ordering::Release);
    }
}

impl Tracker {
    /// Dropping `owner` frees about `device_bytes` on a GPU.
    pub(crate) fn new(owner: Owner, device_bytes: usize, home: Option<Stream>) -> Self {
        Self {
            uses: Mutex::new(Vec::new()),
            summary: AtomicUsize::new(IDLE),
            escaped: AtomicBool::new(false),
            home,
            held: Some(Held {
                owner,
                device_bytes,
            }),
        }
    }

    fn lock(&self) -> Uses<'_> {
        let uses = self.uses.lock().unwrap_or_else(PoisonError::into_inner);
        // This comes before any event is recorded. So work that such an event
        // misses was queued later, and its `end` does not skip the list.
        self.summary.store(MIXED, Ordering::SeqCst);
        Uses(uses, &self.summary)
    }

    /// Whether the list already stands for this access and holds nothing else.
    #[inline]
    fn covers(&self, stream: &Stream, access: Access) -> bool {
        let summary = self.summary.load(Ordering::SeqCst);
        summary == stream.key() + 1 || (summary == stream.key() && access == Access::Read)
    }

    /// Makes `stream` wait for conflicting work. [`Tracker::end`] must follow.
    #[inline]
    pub(crate) fn begin(&self, stream: &Stream, access: Access) -> Result<()> {
        if self.covers(stream, access) {
            return Ok(());
        }
        self.wait_on(stream, access)
    }

    fn wait_on(&self, stream: &Stream, access: Access) -> Result<()> {
        let mut uses = self.lock();
        let writes = access == Access::Write;
        let crowded = uses.len() > MOST_USES;
        let mut at = 0;
        while let Some(other) = uses.get_mut(at) {
            let again =
                matches!(other.work, Pending::Before(_, raw) if raw == stream.raw() as usize);
            let replaced = writes || (!other.wrote && (again || crowded));
            if other.work.is_on(stream) || !(replaced || other.wrote) {
                at += 1;
                continue;
            }
            let done = order(stream, &mut other.work)?;
            if done || (replaced && !stream.is_capturing()?) {
                // Noted under the same lock, since this stream now stands for that work.
                uses.remove(at);
                note(&mut uses, stream, access);
            } else {
                at += 1;
            }
        }
        Ok(())
    }

    /// Records that work has been queued on `stream`.
    #[inline]
    pub(crate) fn end(&self, stream: &Stream, access: Access) -> Result<()> {
        if self.covers(stream, access) {
            return Ok(());
        }
        self.record(stream, access)
    }

    fn record(&self, stream: &Stream, access: Access) -> Result<()> {
        let mut uses = self.lock();
        let at = note(&mut uses, stream, access);
        if stream.can_be_kept() {
            return Ok(());
        }
        match uses[at].work.event() {
            Ok(_) => Ok(()),
            Err(error) => {
                uses.remove(at);
                // Captured work is not queued. Whoever replays the graph orders it.
                if matches!(error, Error::Capturing(_)) {
                    Ok(())
                } else {
                    stream.synchronize()
                }
            }
        }
    }

    /// Notes that another framework gets the memory, and the stream that it will use, if known.
    pub(crate) fn lend_out(&self, stream: Option<&Stream>) {
        if stream.is_none() || stream != self.home.as_ref() {
            self.escaped.store(true, Ordering::Relaxed);
        }
    }

    /// Blocks until the host can access the memory without a race.
    #[inline]
    pub(crate) fn wait_on_host(&self, access: Access) -> Result<()> {
        if self.summary.load(Ordering::Acquire) != IDLE {
            self.block(access)
        } else {
            Ok(())
        }
    }

    fn block(&self, access: Access) -> Result<()> {
        let mut uses = self.lock();
        while let Some(at) = uses
            .iter()
            .position(|other| other.wrote || access == Access::Write)
        {
            uses[at].work.event()?.wait()?;
            uses.remove(at);
        }
        Ok(())
    }
}

/// Lists `stream` as a user, and returns its place.
fn note(uses: &mut Vec<Use>, stream: &Stream, access: Access) -> usize {
    let listed = uses.iter().position(|other| other.work.is_on(stream));
    let at = listed.unwrap_or_else(|| {
        uses.push(Use {
            work: Pending::On(stream.clone()),
            wrote: false,
        });
        uses.len() - 1
    });
    uses[at].wrote |= access == Access::Write;
    at
}

/// Puts later work on `stream` after `work`. Returns whether `work` is done.
fn order(stream: &Stream, work: &mut Pending) -> Result<bool> {
    let capturing = stream.is_capturing()?;
    if let Pending::On(other) = work
        && capturing
        && other.is_capturing()?
    {
        return stream.wait_for(other).map(|()| false);
    }
    let event = work.event()?;
    if capturing {
        // A graph cannot depend on work outside it.
        return event.wait().map(|()| true);
    }
    if event.is_done() {
        return Ok(true);
    }
    stream.wait_event(&event).map(|()| false)
}

impl Drop for Tracker {
    fn drop(&mut self) {
        let Some(mut held) = self.held.take() else {
            return;
        };
        if self.home.is_none() && *self.summary.get_mut() == IDLE {
            return;
        }
        if let Some(home) = &self.home
            && let Some(allocation) = held.owner.downcast_mut::<Allocation>()
        {
            allocation.escaped = *self.escaped.get_mut();
            if allocation.is_stream_ordered()
                && home.is_capturing() == Ok(false)
                && self.begin(home, Access::Write).is_ok()
            {
                return;
            }
        }
        retry_stuck();
        let uses = std::mem::take(&mut *self.lock());
        release_after(held, uses.into_iter().map(|other| other.work).collect());
    }
}
