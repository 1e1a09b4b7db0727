//! The two sides of a copy, as a kernel accesses them.

use core::ops::Range;

use restride_layout::Cache;
use restride_layout::convert::Number;

use super::params::CHUNK;
use super::registers::{joined, unroll, window};
use super::{Width, with_width};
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

    /// Loads up to 16 bytes one by one.
    ///
    /// # Safety
    /// They must be readable.
    #[inline(always)]
    pub(super) unsafe fn load_bytes(&self, address: u64, count: u32) -> Word {
        let (mut word, mut left) = ([0; 4], 1u32 << count);
        // Counting by shifts keeps the loop from being unrolled.
        while left != 1 {
            left >>= 1;
            // SAFETY: this is one of the bytes, from the last down.
            let [byte, ..] = unsafe { self.load::<1>(address + u64::from(left.ilog2())) };
            word = window([0, 0, 0, byte << 24], word, 15, 1);
        }
        word
    }

    /// The same for 4, 8 or 16 bytes, with zeros for those at whose address `is_kept` does not hold.
    ///
    /// # Safety
    /// The others must be readable.
    #[inline(always)]
    pub(super) unsafe fn load_bytes_if(
        &self,
        address: u64,
        count: u32,
        is_kept: impl Fn(u64) -> bool,
    ) -> Word {
        let (mut word, mut left) = ([0; 4], 1u32 << (count / 4));
        // Four loads are in flight at once, since a whole launch may wait for this.
        while left != 1 {
            left >>= 1;
            word = [0, word[0], word[1], word[2]];
            unroll!(byte < 4 => {
                let at = address.wrapping_add((4 * left.trailing_zeros() + byte as u32).into());
                // SAFETY: the byte is kept.
                let value = if is_kept(at) { unsafe { self.load::<1>(at)[0] } } else { 0 };
                word[0] |= value << (8 * byte);
            });
        }
        word
    }

    /// Loads a number that may not be aligned.
    ///
    /// # Safety
    /// It must be readable.
    #[inline(always)]
    pub(super) unsafe fn load_number(&self, address: u64, number: Number) -> u64 {
        // SAFETY: each way reads just the number, and the wide ones are aligned.
        let word = unsafe {
            match (number.bytes(), address as u32 & (number.bytes() - 1)) {
                (4, 0) => self.load::<4>(address),
                (8, 0) => self.load::<8>(address),
                (2, 0) => self.load::<2>(address),
                (count, _) => self.load_bytes(address, count),
            }
        };
        joined(word[0], word[1])
    }

    /// # Safety
    /// `address` must be that of aligned destination words that this thread owns.
    #[inline(always)]
    pub(super) unsafe fn store<const BYTES: usize>(&self, address: u64, word: Word) {
        // SAFETY: destination words are writable, and no other thread has these.
        unsafe { arch::store_global::<BYTES>(address, word, hint::PLAIN.policy(self.write)) }
    }

    /// Stores those bytes of a cell that are `wanted`. Either end of them may lie outside it.
    ///
    /// # Safety
    /// The address must be aligned, and those bytes must be whole words that this thread owns.
    #[inline(always)]
    pub(super) unsafe fn store_part(
        &self,
        address: u64,
        cell: Word,
        [width, word]: [Width; 2],
        wanted: Range<i32>,
    ) {
        let bytes = width.bytes() as i32;
        // SAFETY: the thread owns all that is stored.
        unsafe {
            match wanted.start <= 0 && wanted.end >= bytes {
                true => with_width!(width, |CELL| self.store::<CELL>(address, cell)),
                false => {
                    self.store_singly(address, cell, word, wanted.start..wanted.end.min(bytes))
                }
            }
        }
    }

    /// The same in parts of this `width`, one by one.
    ///
    /// # Safety
    /// As for that.
    #[inline(always)]
    pub(super) unsafe fn store_singly(
        &self,
        address: u64,
        mut rest: Word,
        width: Width,
        wanted: Range<i32>,
    ) {
        let mut at = 0;
        // Lanes go through this in step, so their stores of one sector are one request.
        while (at as i32) < wanted.end {
            if at as i32 >= wanted.start {
                // SAFETY: the thread owns this part.
                unsafe {
                    with_width!(width, |PART| self
                        .store::<PART>(address + u64::from(at), rest))
                };
            }
            rest = window(rest, [0; 4], width.bytes() % CHUNK, width.bytes());
            at += width.bytes();
        }
    }
}
