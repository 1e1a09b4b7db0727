//! Keeps memory alive and free of races for the work that is queued on it.

use super::stream::Stream;
use crate::Result;
use crate::view::{Access, Guard};

impl Guard<'_> {
    /// Readies `stream` for work on the memory. [`Guard::end`] must follow, even after a failure.
    #[inline]
    pub(super) fn begin(self, stream: &Stream, access: Access) -> Result<()> {
        match self {
            Self::Caller => Ok(()),
            Self::Borrowed(_) => stream.check_not_capturing("cannot use borrowed memory"),
            Self::Queued(handle) => stream.wait_for(&handle.lend()),
            Self::Tracked(tracker) => tracker.begin(stream, access),
        }
    }

    /// Puts the memory's later uses after what has been queued on `stream`.
    #[inline]
    pub(super) fn end(self, stream: &Stream, access: Access) -> Result<()> {
        match self {
            Self::Caller => Ok(()),
            Self::Borrowed(_) => stream.synchronize(),
            Self::Queued(handle) => stream.hand_back(&handle.lend()),
            Self::Tracked(tracker) => tracker.end(stream, access),
        }
    }
}

/// Runs `queue`, which queues a copy on `stream` between memory under these guards.
#[inline]
pub(super) fn guarded(
    dst: Guard,
    src: Guard,
    stream: &Stream,
    queue: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let queued = (src.begin(stream, Access::Read))
        .and_then(|()| dst.begin(stream, Access::Write))
        .and_then(|()| queue());
    queued
        .and(dst.end(stream, Access::Write))
        .and(src.end(stream, Access::Read))
}
