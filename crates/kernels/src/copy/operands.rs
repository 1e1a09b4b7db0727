//! The two sides of a copy, as a kernel accesses them.

use restride_layout::Cache;

use crate::arch::{self, Word};
use crate::hint::{self, Policy, Priority};

/// The addresses of the first words, with each side's L2 policy.
#[derive(Clone, Copy)]
pub(super) struct Operands {
    pub(super) dst: u64,
    pub(super) src: u64,
    pub(super) read: Policy,
    write: Policy,
}

impl Operands {
    #[inline(always)]
    pub(super) fn new(dst: u64, src: u64) -> Self {
        #[cfg(target_arch = "nvptx64")]
        let cache = super::catalog::constant!("CONSTANT_CACHE");
        #[cfg(not(target_arch = "nvptx64"))]
        let cache = Cache::Normal as u32;
        let usual = Policy::new(Priority::EvictUnchanged);
        let first = Policy::new(Priority::EvictFirst);
        let last = Policy::new(Priority::EvictLast);
        let is = |other: Cache| cache == other as u32;
        let write = if is(Cache::KeepDestination) {
            last
        } else {
            usual
        };
        Self {
            dst,
            src,
            read: if is(Cache::Normal) { usual } else { first },
            write: if is(Cache::Streaming) { first } else { write },
        }
    }

    /// # Safety
    /// `address` must be that of an aligned source word.
    #[inline(always)]
    pub(super) unsafe fn load<const BYTES: usize>(&self, address: u64) -> Word {
        // SAFETY: source words are readable, and the caller vouches that this is one.
        unsafe { arch::load_global::<BYTES>(address, hint::PLAIN.policy(self.read)) }
    }

    /// # Safety
    /// `address` must be that of aligned destination words that this thread owns.
    #[inline(always)]
    pub(super) unsafe fn store<const BYTES: usize>(&self, address: u64, word: Word) {
        // SAFETY: destination words are writable, and no other thread has these.
        unsafe { arch::store_global::<BYTES>(address, word, hint::PLAIN.policy(self.write)) }
    }
}
