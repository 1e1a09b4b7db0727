//! A kernel's way to its parameters.

use core::ops::Deref;

use crate::copy::params::Walk;

/// Parameters that lie in a kernel argument or in memory.
#[derive(Clone, Copy)]
pub(super) struct Arguments<'a, P> {
    fields: &'a P,
    /// Their address in the argument space, if they lie there.
    #[cfg(target_arch = "nvptx64")]
    argument: Option<u32>,
}

impl<'a, P: Copy> Arguments<'a, P> {
    #[inline(always)]
    pub(super) fn in_memory(fields: &'a P) -> Self {
        Self {
            fields,
            #[cfg(target_arch = "nvptx64")]
            argument: None,
        }
    }

    /// # Safety
    /// `address` must be that of the kernel argument which `fields` holds.
    #[cfg(target_arch = "nvptx64")]
    #[inline(always)]
    pub(super) unsafe fn in_argument(fields: &'a P, address: u32) -> Self {
        Self {
            fields,
            argument: Some(address),
        }
    }

    /// The same way to one of their fields.
    #[inline(always)]
    pub(super) fn field<F: Copy>(self, pick: impl FnOnce(&'a P) -> &'a F) -> Arguments<'a, F> {
        let fields = pick(self.fields);
        Arguments {
            fields,
            #[cfg(target_arch = "nvptx64")]
            argument: (self.argument).map(|argument| {
                argument
                    + (core::ptr::from_ref(fields).addr() - core::ptr::from_ref(self.fields).addr())
                        as u32
            }),
        }
    }

    /// The eight aligned bytes that lie so many bytes into them.
    ///
    /// # Safety
    /// They must lie inside.
    #[inline(always)]
    pub(super) unsafe fn read(&self, at: usize) -> u64 {
        debug_assert!(at.is_multiple_of(8) && at < size_of::<P>());
        #[cfg(target_arch = "nvptx64")]
        if let Some(argument) = self.argument {
            // SAFETY: the bytes lie in the argument.
            return unsafe { crate::arch::load_argument(argument + at as u32) };
        }
        // SAFETY: they lie in the parameters, which are plain data.
        unsafe {
            core::ptr::from_ref(self.fields)
                .byte_add(at)
                .cast::<u64>()
                .read_unaligned()
        }
    }

    /// The offsets of `index` in the walk that `pick` picks.
    #[inline(always)]
    pub(super) fn offsets<const K: usize, const N: usize>(
        self,
        pick: impl FnOnce(&'a P) -> &'a Walk<K, N>,
        index: u32,
    ) -> [i64; K] {
        let walk = self.field(pick);
        // SAFETY: a walk reads only its own terms.
        walk.offsets_by(index, |at| unsafe { walk.read(at) })
    }
}

impl<P> Deref for Arguments<'_, P> {
    type Target = P;

    #[inline(always)]
    fn deref(&self) -> &P {
        self.fields
    }
}
