//! Memory that an array keeps alive.

use std::alloc;

use crate::error::no_room;
#[cfg(feature = "cuda")]
use crate::gpu::driver::{Stream, managed_is_shared};
use crate::gpu::order::Guard;
#[cfg(feature = "cuda")]
use crate::gpu::order::Tracker;
use crate::memory::Owner;
use crate::{DType, Memory, Result};

/// Where to allocate an array. A `&Stream` converts to [`Place::Device`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Place<'a> {
    /// Ordinary host memory.
    Host,
    /// Page-locked host memory, which every GPU can address.
    #[cfg(feature = "cuda")]
    Pinned(&'a Stream),
    /// The memory of the stream's GPU, allocated in stream order and released after its work.
    /// Copies default to this stream.
    #[cfg(feature = "cuda")]
    Device(&'a Stream),
    /// Managed memory. Copies default to this stream.
    ///
    /// Where the host cannot touch managed memory while any kernel runs, as on Windows,
    /// in WSL and on Jetson, the array gets pinned memory, which both can always use.
    #[cfg(feature = "cuda")]
    Managed(&'a Stream),
    #[cfg(not(feature = "cuda"))]
    #[doc(hidden)]
    Never(&'a std::convert::Infallible),
}

#[cfg(feature = "cuda")]
impl<'a> From<&'a Stream> for Place<'a> {
    fn from(stream: &'a Stream) -> Self {
        Self::Device(stream)
    }
}

pub(crate) struct Storage {
    /// Holds the owner too, to release it after the work that it knows of.
    #[cfg(feature = "cuda")]
    pub(crate) tracker: Tracker,
    #[cfg(not(feature = "cuda"))]
    owner: Owner,
}

impl Storage {
    pub(crate) fn owning(owner: Owner) -> Self {
        Self {
            #[cfg(feature = "cuda")]
            tracker: Tracker::adopt(owner, 0, None),
            #[cfg(not(feature = "cuda"))]
            owner,
        }
    }

    /// Allocates `bytes`, which must be written before they are read unless `zeroed`.
    pub(crate) fn allocate(
        bytes: usize,
        dtype: DType,
        place: Place,
        zeroed: bool,
    ) -> Result<(Self, *mut u8, Memory)> {
        #[cfg(feature = "cuda")]
        let on = |stream: &Stream, memory| {
            let (tracker, base) = Tracker::allocate(bytes, memory, stream, zeroed)?;
            Ok((Self { tracker }, base, memory))
        };
        match place {
            Place::Host => {
                let allocation = HostAllocation::new(bytes, dtype, zeroed)?;
                let base = allocation.aligned();
                Ok((Self::owning(Box::new(allocation)), base, Memory::Host))
            }
            #[cfg(feature = "cuda")]
            Place::Pinned(stream) => on(stream, Memory::Pinned),
            #[cfg(feature = "cuda")]
            Place::Device(stream) => on(stream, Memory::Device(stream.device())),
            #[cfg(feature = "cuda")]
            Place::Managed(stream) if managed_is_shared()? => on(stream, Memory::Managed),
            #[cfg(feature = "cuda")]
            Place::Managed(stream) => on(stream, Memory::Pinned),
            #[cfg(not(feature = "cuda"))]
            Place::Never(never) => match *never {},
        }
    }

    /// Its memory, if that is from the host's allocator, and has been lent to no framework.
    pub(super) fn host_allocation(&mut self) -> Option<&mut HostAllocation> {
        #[cfg(feature = "cuda")]
        return self.tracker.owner_mut()?.downcast_mut();
        #[cfg(not(feature = "cuda"))]
        self.owner.downcast_mut()
    }

    #[inline]
    pub(crate) fn guard(&self) -> Guard<'_> {
        #[cfg(feature = "cuda")]
        return Guard::Tracked(&self.tracker);
        #[cfg(not(feature = "cuda"))]
        Guard::BORROWED
    }
}

/// Huge pages spare a large allocation most of its page faults and TLB misses.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
#[inline]
pub(super) fn advise_huge_pages(start: *mut u8, bytes: usize) {
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        if bytes >= 2 * HUGE_PAGE {
            let skipped = start.align_offset(HUGE_PAGE);
            let whole = (bytes - skipped) / HUGE_PAGE * HUGE_PAGE;
            // SAFETY: the advice changes no contents, whatever the pages.
            unsafe {
                libc::madvise(
                    start.wrapping_add(skipped).cast(),
                    whole,
                    libc::MADV_HUGEPAGE,
                )
            };
        }
    }
}

/// Memory from the global allocator, or none if its size is zero.
pub(super) struct HostAllocation {
    pub(super) start: *mut u8,
    pub(super) layout: alloc::Layout,
}

// SAFETY: the allocation is plain memory with one owner.
unsafe impl Send for HostAllocation {}
// SAFETY: a shared one gives out only its address.
unsafe impl Sync for HostAllocation {}

impl HostAllocation {
    /// What DLPack asks for. It is reached by padding, because asking the
    /// allocator for it would forgo pages that come zeroed from the system.
    const ALIGN: usize = 256;

    fn new(bytes: usize, dtype: DType, zeroed: bool) -> Result<Self> {
        let failed = no_room(bytes);
        // With the layout of a vector of such elements, it can become one.
        let align = dtype.number().map_or(1, |it| it.0.bytes() as usize);
        let size =
            bytes.saturating_add(Self::ALIGN.next_multiple_of(dtype.size().min(Self::ALIGN)));
        let Ok(layout) = alloc::Layout::from_size_align(size, align) else {
            return Err(failed);
        };
        // SAFETY: the size is not zero.
        let start = unsafe {
            if zeroed {
                alloc::alloc_zeroed(layout)
            } else {
                alloc::alloc(layout)
            }
        };
        if start.is_null() {
            return Err(failed);
        }
        advise_huge_pages(start, bytes);
        Ok(Self { start, layout })
    }

    fn aligned(&self) -> *mut u8 {
        self.start
            .map_addr(|address| address.next_multiple_of(Self::ALIGN))
    }
}

impl Drop for HostAllocation {
    fn drop(&mut self) {
        if self.layout.size() > 0 {
            // SAFETY: it was allocated with this layout.
            unsafe { alloc::dealloc(self.start, self.layout) }
        }
    }
}
