//! Brackets a piece of work with what the guards of its memory need (rules 1 and 2).

use super::guard::{Guard, Then};
use super::uses::Mark;
use crate::Result;
use crate::error::make_room;
use crate::gpu::driver::Stream;
use crate::memory::Access;

impl Guard<'_> {
    /// Readies `stream` for work on the memory. [`Guard::end`] must follow, even after a failure.
    #[inline]
    fn begin(self, stream: &Stream, access: Access) -> Result<()> {
        match self {
            Self::Caller => Ok(()),
            Self::Borrowed(_) => stream.check_not_capturing("cannot use borrowed memory"),
            Self::Queued(handle, _) => stream.wait_for(&handle.lend()),
            Self::Tracked(tracker) => tracker.begin(stream, access),
        }
    }

    /// Puts the memory's later uses after what has been queued on `stream`.
    #[inline]
    fn end(self, stream: &Stream, access: Access, mark: &mut Mark) -> Result<()> {
        match self {
            Self::Caller => Ok(()),
            Self::Borrowed(_) => stream.wait(),
            Self::Queued(handle, then) => then.end(stream, &handle.lend()),
            Self::Tracked(tracker) => tracker.end(stream, access, mark),
        }
    }
}

impl Then {
    /// Gives memory back to the crate that works on it on `owner`, after work on `stream`.
    #[inline]
    fn end(self, stream: &Stream, owner: &Stream) -> Result<()> {
        stream.hand_back(owner)?;
        match self {
            Self::Return => Ok(()),
            #[cfg(feature = "cudarc")]
            Self::Record(event) => {
                let is_queued = |it: &Stream| it.capture() == Ok(crate::gpu::driver::Capture::None);
                // SAFETY: the event is the owner's, and lives as long as the guard's borrow.
                let is_told = unsafe {
                    !event.is_heeded()
                        || (is_queued(stream)
                            && is_queued(owner)
                            && event.extend(owner.handle).is_ok())
                };
                if is_told { Ok(()) } else { stream.finish() }
            }
            Self::Wait => stream.finish(),
        }
    }
}

/// Runs `queue`, which queues a copy on `stream` between memory under these guards.
#[inline]
pub(crate) fn guarded(
    dst: Guard,
    src: Guard,
    stream: &Stream,
    queue: impl FnOnce() -> Result<()>,
) -> Result<()> {
    stream.check_usable()?;
    let queued = (src.begin(stream, Access::Read))
        .and_then(|()| dst.begin(stream, Access::Write))
        .and_then(|()| queue());
    let mark = &mut None;
    queued
        .and(dst.end(stream, Access::Write, mark))
        .and(src.end(stream, Access::Read, mark))
}

/// [`guarded`] for any number of views.
pub(crate) struct Loans<'a> {
    pub(crate) stream: &'a Stream,
    lent: Vec<(Guard<'a>, Access)>,
}

impl<'a> Loans<'a> {
    pub(crate) fn new(stream: &'a Stream) -> Self {
        Self {
            stream,
            lent: Vec::new(),
        }
    }

    /// Readies the stream for work on memory, until [`Loans::end`].
    pub(crate) fn begin(&mut self, guard: Guard<'a>, access: Access) -> Result<()> {
        if self.lent.is_empty() {
            self.stream.check_usable()?;
        }
        if self
            .lent
            .iter()
            .rev()
            .take(2)
            .any(|last| last.0.is(guard) && last.1 == access)
        {
            return Ok(());
        }
        make_room(&mut self.lent, 1)?;
        guard
            .begin(self.stream, access)
            .inspect_err(|_| _ = guard.end(self.stream, access, &mut None))?;
        self.lent.push((guard, access));
        Ok(())
    }

    pub(crate) fn end(&mut self) -> Result<()> {
        let (mut result, mut mark) = (Ok(()), None);
        for (guard, access) in self.lent.drain(..) {
            result = result.and(guard.end(self.stream, access, &mut mark));
        }
        result
    }
}

/// For a panic after a launch.
impl Drop for Loans<'_> {
    fn drop(&mut self) {
        _ = self.end();
    }
}
