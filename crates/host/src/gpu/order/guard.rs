//! Who answers for a piece of memory (rule 1).

use std::marker::PhantomData;

#[cfg(feature = "cuda")]
use super::tracker::Tracker;
use crate::Result;
#[cfg(feature = "cuda")]
use crate::gpu::driver::Handle;
use crate::memory::Access;

/// What keeps memory safe from GPU work that outlasts a view's borrow.
#[derive(Clone, Copy)]
pub(crate) enum Guard<'a> {
    /// Nothing does, so work must finish before the call returns.
    Borrowed(PhantomData<&'a ()>),
    /// The caller does, by the contract of an unsafe constructor.
    Caller,
    /// The order of the stream on which another crate works on it.
    #[cfg(feature = "cuda")]
    Queued(Handle, Then),
    /// An array's record of the streams that use it.
    #[cfg(feature = "cuda")]
    Tracked(&'a Tracker),
}

/// What else the owner of [`Guard::Queued`] memory needs after a piece of work.
#[cfg(feature = "cuda")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Then {
    /// Nothing: its later uses and its release are on that stream.
    Return,
    /// Its other streams wait for this event, which lives as long as the borrow.
    #[cfg(feature = "cudarc")]
    Record(crate::gpu::driver::SliceEvent),
    /// It may free the memory on any stream, so the work must be done.
    #[cfg_attr(not(any(feature = "cust", feature = "cudarc")), expect(dead_code))]
    Wait,
}

impl Guard<'_> {
    pub(crate) const BORROWED: Self = Self::Borrowed(PhantomData);

    /// Whether the two stand for the same thing.
    #[inline]
    pub(crate) fn is(self, other: Guard) -> bool {
        match (self, other) {
            (Self::Borrowed(_), Guard::Borrowed(_)) | (Self::Caller, Guard::Caller) => true,
            #[cfg(feature = "cuda")]
            (Self::Queued(a, then_a), Guard::Queued(b, then_b)) => (a, then_a) == (b, then_b),
            #[cfg(feature = "cuda")]
            (Self::Tracked(own), Guard::Tracked(other)) => std::ptr::eq(own, other),
            _ => false,
        }
    }

    /// Notes that the program gets the memory's address, and so may queue work that the crate does not see.
    #[inline]
    pub(crate) fn give_address(self) {
        #[cfg(feature = "cuda")]
        if let Self::Tracked(tracker) = self {
            tracker.give_address();
        }
    }

    /// Waits for queued work that host access would race with.
    #[inline]
    pub(crate) fn wait_on_host(self, _access: Access) -> Result<()> {
        match self {
            #[cfg(feature = "cuda")]
            Self::Tracked(tracker) => tracker.wait_on_host(_access),
            #[cfg(feature = "cuda")]
            Self::Queued(handle, _) => handle.lend().wait(),
            _ => Ok(()),
        }
    }
}
