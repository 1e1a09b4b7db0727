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

impl<'a, P> Arguments<'a, P> {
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

    /// The offsets of `index` in `walk`, which is a field of these parameters.
    #[inline(always)]
    pub(super) fn offsets<const K: usize, const N: usize>(
        &self,
        walk: &Walk<K, N>,
        index: u32,
    ) -> [i64; K] {
        #[cfg(target_arch = "nvptx64")]
        if let Some(argument) = self.argument {
            let field = core::ptr::from_ref(walk).addr() - core::ptr::from_ref(self.fields).addr();
            return walk.offsets_by(index, |at| {
                // SAFETY: a walk reads only its own terms.
                unsafe { crate::arch::load_argument(argument + (field + at) as u32) }
            });
        }
        walk.offsets(index)
    }
}

impl<P> Deref for Arguments<'_, P> {
    type Target = P;

    #[inline(always)]
    fn deref(&self) -> &P {
        self.fields
    }
}
