//! What a graph capture forbids.

use crate::state::{Capture, Kind, Result, State, THREAD, thread_id};

pub(crate) const UNSUPPORTED: u32 = 900;
pub(crate) const INVALIDATED: u32 = 901;
pub(crate) const ISOLATION: u32 = 905;
pub(crate) const IMPLICIT: u32 = 906;
pub(crate) const CAPTURED_EVENT: u32 = 907;

const GLOBAL: u32 = 0;
const RELAXED: u32 = 2;

impl State {
    /// A capture that is still good.
    pub(crate) fn capture(&mut self, id: usize) -> Result<&mut Capture> {
        self.captures
            .get_mut(&id)
            .filter(|capture| !capture.spoilt)
            .ok_or(INVALIDATED)
    }

    /// Fails with `code` if there are such captures, and spoils them.
    pub(crate) fn spoil(&mut self, ids: impl IntoIterator<Item = usize>, code: u32) -> Result {
        let mut result = Ok(());
        for id in ids {
            self.captures
                .entry(id)
                .and_modify(|capture| capture.spoilt = true);
            result = Err(code);
        }
        result
    }

    /// Admits a call that waits, asks, allocates or frees, if this thread's mode allows one now.
    pub(crate) fn potentially_unsafe(&mut self) -> Result {
        let mode = THREAD.with(|thread| thread.capture_mode.get());
        let forbids = |capture: &Capture| match capture.thread == thread_id() {
            true => mode != RELAXED && capture.mode != RELAXED,
            false => mode == GLOBAL && capture.mode == GLOBAL,
        };
        let ids = self.captures.iter().filter(|(_, capture)| forbids(capture));
        self.spoil(Vec::from_iter(ids.map(|(&id, _)| id)), UNSUPPORTED)
    }

    /// The captures on blocking streams that a use of this queue would depend on.
    pub(crate) fn blockers(&self, at: usize) -> Vec<usize> {
        let own = &self.queues[at];
        let queues = self.queues.iter().filter(|_| own.kind == Kind::Legacy);
        let blocking = queues.filter(|it| it.kind == Kind::Blocking && it.context == own.context);
        blocking.filter_map(|queue| queue.capture).collect()
    }

    /// The queue of a stream that is to take work, an event or a wait.
    pub(crate) fn usable_queue(&mut self, stream: usize) -> Result<usize> {
        let at = self.queue(stream)?;
        self.spoil(self.blockers(at), IMPLICIT).map(|()| at)
    }

    /// The queue of a stream, for a call that cannot be captured.
    pub(crate) fn uncaptured_queue(&mut self, stream: usize) -> Result<usize> {
        let at = self.usable_queue(stream)?;
        self.spoil(self.queues[at].capture, UNSUPPORTED)
            .map(|()| at)
    }
}
