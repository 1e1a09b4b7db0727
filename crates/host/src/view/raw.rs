//! The record behind every view and array.

use std::marker::PhantomData;

#[cfg(feature = "cuda")]
use crate::driver::{Handle, Tracker};
use crate::memory::Access;
use crate::{DType, Error, Layout, Memory, Result};

/// Elements in memory, with no claim on them.
///
/// Whoever holds one keeps these true:
/// 1. The layout's item size is the dtype's size.
/// 2. The layout's span lies, from `base`, in one live allocation of the kind
///    that `memory` says, and the elements are initialised.
/// 3. If it is written through, the layout addresses no byte twice.
#[derive(Clone)]
pub(crate) struct Raw {
    pub(crate) base: *mut u8,
    pub(crate) layout: Layout,
    pub(crate) dtype: DType,
    pub(crate) memory: Memory,
}

// SAFETY: elements are plain bytes, and the types that hold a `Raw` give out
// access to them by Rust's borrowing rules.
unsafe impl Send for Raw {}
// SAFETY: as above.
unsafe impl Sync for Raw {}

impl Raw {
    /// Checks invariant 1, and as much of 2 as an address shows.
    #[inline]
    pub(crate) fn new(base: *mut u8, layout: Layout, dtype: DType, memory: Memory) -> Result<Self> {
        check_item_size(dtype.size(), layout.item_size())?;
        let (address, span) = (base as usize, layout.span());
        let starts = address
            .checked_add_signed(span.start)
            .is_some_and(|start| start != 0);
        let ends = address.checked_add_signed(span.end).is_some();
        if !layout.is_empty() && (base.is_null() || !starts || !ends) {
            return Err(Error::Address {
                base: address,
                start: span.start,
                end: span.end,
            });
        }
        Ok(Self {
            base,
            layout,
            dtype,
            memory,
        })
    }

    /// The same memory under a layout that a transform made from this one's,
    /// which therefore addresses no new byte.
    #[inline]
    pub(crate) fn with(&self, layout: Layout) -> Self {
        Self { layout, ..*self }
    }

    /// This contiguous memory under any layout that stays inside it.
    pub(crate) fn restrided(&self, layout: Layout, dtype: DType) -> Result<Self> {
        if !self.layout.is_contiguous() {
            return Err(Error::NotContiguous(self.layout.to_string()));
        }
        layout.check_fits(self.layout.byte_len())?;
        Self::new(self.first(), layout, dtype, self.memory)
    }

    /// The address of index zero.
    #[inline]
    pub(crate) fn first(&self) -> *mut u8 {
        self.base.wrapping_offset(self.layout.byte_offset())
    }

    pub(crate) fn check_alignment(&self, expected: usize) -> Result<()> {
        let found = self.layout.alignment(self.base as usize);
        if found < expected && !self.layout.is_empty() {
            return Err(Error::Alignment { expected, found });
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.layout
            .overlaps(self.base as usize, &other.layout, other.base as usize)
    }
}

#[inline]
pub(crate) fn check_item_size(expected: usize, found: usize) -> Result<()> {
    if expected == found {
        Ok(())
    } else {
        Err(Error::ItemSize { expected, found })
    }
}

#[inline]
pub(crate) fn check_dtype(expected: DType, found: DType) -> Result<()> {
    if expected == found {
        Ok(())
    } else {
        Err(Error::DType { expected, found })
    }
}

/// What keeps memory safe from GPU work that outlasts a view's borrow.
#[derive(Clone, Copy)]
pub(crate) enum Guard<'a> {
    /// Nothing does, so work must finish before the call returns.
    Borrowed(PhantomData<&'a ()>),
    /// The caller does, by the contract of an unsafe constructor.
    Caller,
    /// The order of this stream, which has all other uses and the release.
    #[cfg(feature = "cuda")]
    Queued(Handle),
    /// An array's record of the streams that use it.
    #[cfg(feature = "cuda")]
    Tracked(&'a Tracker),
}

impl Guard<'_> {
    pub(crate) const BORROWED: Self = Self::Borrowed(PhantomData);

    /// Whether the two stand for the same thing.
    #[inline]
    pub(crate) fn is(self, other: Guard) -> bool {
        match (self, other) {
            (Self::Borrowed(_), Guard::Borrowed(_)) | (Self::Caller, Guard::Caller) => true,
            #[cfg(feature = "cuda")]
            (Self::Queued(own), Guard::Queued(other)) => own.lend() == other.lend(),
            #[cfg(feature = "cuda")]
            (Self::Tracked(own), Guard::Tracked(other)) => std::ptr::eq(own, other),
            _ => false,
        }
    }

    /// Waits for queued work that host access would race with.
    #[inline]
    pub(crate) fn wait_on_host(self, _access: Access) -> Result<()> {
        match self {
            #[cfg(feature = "cuda")]
            Self::Tracked(tracker) => tracker.wait_on_host(_access),
            #[cfg(feature = "cuda")]
            Self::Queued(handle) => handle.lend().synchronize(),
            _ => Ok(()),
        }
    }
}

/// One side of a copy.
#[derive(Clone, Copy)]
pub(crate) struct Side<'a> {
    pub(crate) raw: &'a Raw,
    pub(crate) guard: Guard<'a>,
}
