//! Moves any plain value as words.

use bytemuck::Pod;

use crate::arch::{self, Word};
use crate::hint::{LoadHint, StoreHint};

/// A load or a store of one word.
trait Access: Copy {
    /// # Safety
    /// `address` must be aligned to `BYTES` and valid for this access.
    unsafe fn word<const BYTES: usize>(self, address: u64, word: Word) -> Word;
}

#[derive(Clone, Copy)]
struct Load<H>(H);

#[derive(Clone, Copy)]
struct Store<H>(H);

impl<H: LoadHint> Access for Load<H> {
    #[inline(always)]
    unsafe fn word<const BYTES: usize>(self, address: u64, _: Word) -> Word {
        // SAFETY: `transfer` gives an aligned word of a readable value.
        unsafe { arch::load_global::<BYTES>(address, self.0) }
    }
}

impl<H: StoreHint> Access for Store<H> {
    #[inline(always)]
    unsafe fn word<const BYTES: usize>(self, address: u64, word: Word) -> Word {
        // SAFETY: `transfer` gives an aligned word of a writable value.
        unsafe { arch::store_global::<BYTES>(address, word, self.0) };
        word
    }
}

/// Passes `value` through `access` in the widest words that its size and its
/// address allow. The address is tested only for widths that `T`'s own
/// alignment does not settle.
///
/// # Safety
/// `address` must be aligned for `T` and valid for the access.
#[inline(always)]
unsafe fn transfer<T: Pod>(address: u64, value: T, access: impl Access) -> T {
    macro_rules! widths {
        ($($bytes:literal)*) => {$(
            if const { size_of::<T>().is_multiple_of($bytes) }
                && (const { align_of::<T>() >= $bytes } || address.is_multiple_of($bytes))
            {
                let mut value = value;
                for at in 0..size_of::<T>() / $bytes {
                    let part = &mut bytemuck::bytes_of_mut(&mut value)[at * $bytes..][..$bytes];
                    let mut word: Word = [0; 4];
                    bytemuck::bytes_of_mut(&mut word)[..$bytes].copy_from_slice(part);
                    // SAFETY: the word is aligned, and lies inside the value.
                    word = unsafe { access.word::<$bytes>(address + (at * $bytes) as u64, word) };
                    part.copy_from_slice(&bytemuck::bytes_of(&word)[..$bytes]);
                }
                return value;
            }
        )*};
    }
    widths!(16 8 4 2 1);
    value
}

/// # Safety
/// `address` must be aligned for `T`, and readable as the hint needs.
#[inline(always)]
pub(super) unsafe fn load<T: Pod>(address: u64, hint: impl LoadHint) -> T {
    // SAFETY: the value is aligned and readable, and the access only reads.
    unsafe { transfer(address, T::zeroed(), Load(hint)) }
}

/// # Safety
/// `address` must be aligned for `T`, and writable.
#[inline(always)]
pub(super) unsafe fn store<T: Pod>(address: u64, value: T, hint: impl StoreHint) {
    // SAFETY: the value is aligned and writable.
    unsafe { transfer(address, value, Store(hint)) };
}
