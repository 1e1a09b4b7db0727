//! The list of the work on one piece of memory, and how a new use joins it (rule 2).

use std::sync::Arc;

use super::wait::Work;
use crate::Result;
use crate::gpu::driver::{Capture, Event, Stream};
use crate::memory::Access;

/// Past this many readers, a new one waits for the others, so the list stays short.
const MOST_USES: usize = 16;

pub(super) struct Use {
    pub(super) work: Work,
    pub(super) wrote: bool,
    /// Whether it stands for work that was queued for certain, and so outlasts a capture on its stream.
    pub(super) is_queued: bool,
}

/// The event after a piece of work, which all its arrays share once the first has needed it.
pub(super) type Mark = Option<Arc<Event>>;

/// Puts `stream` after the uses that conflict with its own, and drops those that it then stands for.
pub(super) fn follow(uses: &mut Vec<Use>, stream: &Stream, access: Access) -> Result<()> {
    let (crowded, is_eager) = (uses.len() > MOST_USES, !stream.can_be_asked_later());
    let mut at = 0;
    while let Some(other) = uses.get_mut(at) {
        let again = match &other.work {
            Work::Before(_, own) => own.key() == stream.key(),
            Work::Captured(_, key, _) => *key == stream.key(),
            _ => false,
        };
        let replaced = access == Access::Write || (!other.wrote && (again || crowded));
        if other.work.is_on(stream) || !(replaced || other.wrote) {
            at += 1;
            continue;
        }
        let state = stream.capture()?;
        if is_eager && state == Capture::None && other.work.is_marked_on(stream) {
            at += 1;
            continue;
        }
        // A captured wait does not stand for work that was queued before the capture.
        let stands_for = state == Capture::None || matches!(other.work, Work::Captured(..));
        other.work.keep_clear();
        if other.work.precede(stream, state)? || (replaced && stands_for) {
            uses.remove(at);
            let own = note(uses, stream, access);
            uses[own].is_queued |= state == Capture::None;
        } else {
            at += 1;
        }
    }
    Ok(())
}

/// Lists the work on `stream`, by an event unless the stream can be asked when that is needed.
pub(super) fn record(
    uses: &mut Vec<Use>,
    stream: &Stream,
    access: Access,
    mark: &mut Mark,
) -> Result<()> {
    let is_lazy = |it: &Use| matches!(&it.work, Work::On(own) if own.can_be_asked_later());
    if stream.can_be_asked_later() || uses.iter().any(|it| it.work.is_on(stream) && is_lazy(it)) {
        let at = note(uses, stream, access);
        // Its handle may have been given out meanwhile.
        if is_lazy(&uses[at]) {
            return Ok(());
        }
    }
    let listed = uses.iter().position(|other| other.work.is_on(stream));
    let listed = listed.map(|at| uses.remove(at));
    let wrote = access == Access::Write || listed.as_ref().is_some_and(|it| it.wrote);
    let new = |work| Use {
        work,
        wrote,
        is_queued: false,
    };
    if mark.is_none() {
        *mark = Event::queued(stream.handle).ok().flatten().map(Arc::new);
    }
    if let Some(event) = mark {
        // Another thread may have listed a later event since the mark was made.
        let is_older = |old: &Arc<Event>| Arc::ptr_eq(old, event) || event.is_later_than(old);
        // A write stays apart from later reads, which other readers need not wait for.
        uses.retain(|it| {
            let is_covered = matches!(&it.work, Work::Before(old, _) if is_older(old));
            !(is_covered && it.work.is_marked_on(stream) && (wrote || !it.wrote))
        });
        uses.push(new(Work::Before(event.clone(), stream.clone())));
        return Ok(());
    }
    // If what follows fails, so that the work is unknown, a drain is left (rule 7).
    uses.push(new(Work::Anywhere(stream.gpu())));
    if stream.is_capturing()? {
        let id = stream.capture_number()?;
        let captured = Work::Captured(Event::after(stream.handle)?, stream.key(), id);
        if !listed.is_some_and(|it| it.is_queued) {
            uses.pop();
        }
        uses.push(new(captured));
    }
    Ok(())
}

/// Lists `stream` as a user, and returns its place.
pub(super) fn note(uses: &mut Vec<Use>, stream: &Stream, access: Access) -> usize {
    let listed = uses.iter().position(|other| other.work.is_on(stream));
    let at = listed.unwrap_or_else(|| {
        let work = match stream.can_be_asked_later() {
            true => Work::On(stream.clone()),
            false => Work::named(stream),
        };
        uses.push(Use {
            work,
            wrote: false,
            is_queued: false,
        });
        uses.len() - 1
    });
    uses[at].wrote |= access == Access::Write;
    at
}
