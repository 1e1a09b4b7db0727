//! Access to elements from host code, which first waits for queued GPU work.

use std::ptr::NonNull;

use bytemuck::Pod;

use super::{Side, View, ViewMut};
use crate::memory::Access;
use crate::{Error, Result};

impl crate::Memory {
    /// Fails, once, if a GPU can reach such memory and a kernel has met an index that is out of range.
    #[inline]
    pub(crate) fn check_faults(self) -> Result<()> {
        #[cfg(feature = "cuda")]
        if self != Self::Host {
            return crate::gpu::driver::faults::check();
        }
        Ok(())
    }
}

/// Does `work` on these memories, unless there is a bad index to report first. The copies that it
/// is made of report none, or it would be left half done.
#[inline]
pub(crate) fn as_one_call(
    memories: impl IntoIterator<Item = crate::Memory>,
    work: impl FnOnce() -> Result<()>,
) -> Result<()> {
    memories
        .into_iter()
        .try_for_each(crate::Memory::check_faults)?;
    #[cfg(feature = "cuda")]
    let _quiet = crate::gpu::driver::faults::Quiet::new();
    work()
}

impl Side<'_> {
    #[inline]
    pub(super) fn reach_from_host(self, access: Access) -> Result<()> {
        if !self.raw.memory.is_host_accessible() {
            return Err(Error::NotOnHost(self.raw.memory));
        }
        #[cfg(feature = "cuda")]
        if self.raw.memory == crate::Memory::Managed && !crate::gpu::driver::managed_is_shared()? {
            return Err(Error::NotOnHost(self.raw.memory));
        }
        self.guard.wait_on_host(access)?;
        self.raw.memory.check_faults()
    }

    /// The address of an element that the host may now access.
    #[inline]
    pub(crate) fn element(self, index: &[usize], access: Access) -> Result<*mut u8> {
        let offset = self.raw.layout.byte_offset_of(index)?;
        self.reach_from_host(access)?;
        Ok(self.raw.base.wrapping_offset(offset))
    }

    /// The address of index zero, from which the host may now form references.
    pub(crate) fn aligned_first<T>(self, access: Access) -> Result<*mut T> {
        self.reach_from_host(access)?;
        if self.raw.layout.is_empty() {
            return Ok(NonNull::dangling().as_ptr());
        }
        self.raw.check_alignment(align_of::<T>())?;
        Ok(self.raw.first().cast())
    }

    pub(crate) fn slice<T>(self, access: Access) -> Result<*mut [T]> {
        if !self.raw.layout.is_c_contiguous() {
            return Err(Error::NotContiguous(self.raw.layout.to_string()));
        }
        Ok(std::ptr::slice_from_raw_parts_mut(
            self.aligned_first(access)?,
            self.raw.layout.len(),
        ))
    }
}

impl<'a, T: Pod> View<'a, T> {
    /// Reads one element. Fails for a bad index and for device memory.
    #[inline]
    pub fn get(&self, index: &[usize]) -> Result<T> {
        let element = self.side().element(index, Access::Read)?;
        // SAFETY: it is an initialised `T` in host memory that nothing writes.
        Ok(unsafe { element.cast::<T>().read_unaligned() })
    }

    /// The elements as a slice, if they are aligned, C-contiguous and on the host.
    pub fn as_slice(&self) -> Result<&'a [T]> {
        let slice = self.side().slice::<T>(Access::Read)?;
        // SAFETY: the slice is just this view's elements, borrowed for `'a`.
        Ok(unsafe { &*slice })
    }
}

impl<'a, T: Pod> ViewMut<'a, T> {
    /// Reads one element. Fails for a bad index and for device memory.
    #[inline]
    pub fn get(&self, index: &[usize]) -> Result<T> {
        let element = self.side().element(index, Access::Read)?;
        // SAFETY: it is an initialised `T` in host memory that nothing writes.
        Ok(unsafe { element.cast::<T>().read_unaligned() })
    }

    /// Writes one element. Fails for a bad index and for device memory.
    #[inline]
    pub fn set(&mut self, index: &[usize], value: T) -> Result<()> {
        let element = self.side().element(index, Access::Write)?;
        // SAFETY: it is a `T` in host memory that only this view can reach.
        unsafe { element.cast::<T>().write_unaligned(value) };
        Ok(())
    }

    /// The elements as a slice, if they are aligned, C-contiguous and on the host.
    pub fn into_slice(self) -> Result<&'a mut [T]> {
        let slice = self.side().slice::<T>(Access::Write)?;
        // SAFETY: the slice is just this view's elements, and replaces the view.
        Ok(unsafe { &mut *slice })
    }
}
