//! Orders every use of an array's memory after the uses that it conflicts with.
//!
//! Rust's borrows order the calls, and this orders the work that the calls
//! leave queued. An array that stays on one stream costs no driver call.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::allocation::{Allocation, release_later};
use super::stream::{Event, Stream};
use crate::array::Owner;
use crate::view::Access;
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

pub(crate) struct Tracker {
    uses: Mutex<Vec<Use>>,
    /// Whether `uses` may be non-empty, which spares host access the lock.
    busy: AtomicBool,
    /// Where copies go that name no stream.
    pub(crate) home: Option<Stream>,
    owner: Option<Owner>,
}

impl Tracker {
    pub(crate) fn new(owner: Owner, home: Option<Stream>) -> Self {
        Self {
            uses: Mutex::new(Vec::new()),
            busy: AtomicBool::new(false),
            home,
            owner: Some(owner),
        }
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Use>> {
        self.uses.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes `stream` wait for conflicting work. [`Tracker::end`] must follow.
    pub(crate) fn begin(&self, stream: &Stream, access: Access) -> Result<()> {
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
                self.note(&mut uses, stream, access);
            } else {
                at += 1;
            }
        }
        Ok(())
    }

    /// Records that work has been queued on `stream`.
    pub(crate) fn end(&self, stream: &Stream, access: Access) -> Result<()> {
        let mut uses = self.lock();
        let at = self.note(&mut uses, stream, access);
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

    fn note(&self, uses: &mut Vec<Use>, stream: &Stream, access: Access) -> usize {
        self.busy.store(true, Ordering::Release);
        let at = uses
            .iter()
            .position(|other| other.work.is_on(stream))
            .unwrap_or_else(|| {
                uses.push(Use {
                    work: Pending::On(stream.clone()),
                    wrote: false,
                });
                uses.len() - 1
            });
        uses[at].wrote |= access == Access::Write;
        at
    }

    /// Blocks until the host can access the memory without a race.
    #[inline]
    pub(crate) fn wait_on_host(&self, access: Access) -> Result<()> {
        if self.busy.load(Ordering::Acquire) {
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
        self.busy.store(!uses.is_empty(), Ordering::Release);
        Ok(())
    }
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
        let Some(owner) = self.owner.take() else {
            return;
        };
        if let Some(home) = &self.home
            && let Some(allocation) = owner.downcast_ref::<Allocation>()
            && allocation.is_stream_ordered()
            && home.is_capturing() == Ok(false)
            && self.begin(home, Access::Write).is_ok()
        {
            return drop(owner);
        }
        let uses = std::mem::take(&mut *self.lock());
        release_later(owner, uses.into_iter().map(|other| other.work).collect());
    }
}
