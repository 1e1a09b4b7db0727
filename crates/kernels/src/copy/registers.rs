//! Helpers for values that must stay in registers.

use bytemuck::{Pod, must_cast};

use crate::arch::{self, Word};

/// Runs `$body` for each `$at` below `$count`, with no loop. An array that a loop
/// indexes would go to local memory.
macro_rules! unroll {
    ($at:ident < $count:expr => $body:expr) => {
        $crate::copy::registers::each(
            $count,
            #[inline(always)]
            |$at| $body,
        )
    };
}
pub(super) use unroll;

#[inline(always)]
pub(super) fn each(count: usize, mut body: impl FnMut(usize)) {
    debug_assert!(count <= 16);
    #[cfg(not(target_arch = "nvptx64"))]
    (0..count).for_each(&mut body);
    #[cfg(target_arch = "nvptx64")]
    {
        macro_rules! calls {
            ($($at:literal)*) => {$(if $at < count { body($at) })*};
        }
        calls!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
    }
}

/// This thread's share of `0..count`, among so many threads.
#[inline(always)]
pub(super) fn share(threads: u32, count: u32) -> impl Iterator<Item = u32> {
    let mut next = arch::thread_index();
    core::iter::from_fn(move || {
        let item = next;
        next = next.wrapping_add(threads);
        (item < count).then_some(item)
    })
}

/// One of two values of 16 bytes. An `if` would pick between their addresses, in local memory.
#[inline(always)]
pub(super) fn select<T: Pod>(is_first: bool, first: T, second: T) -> T {
    let (first, mut picked): (Word, Word) = (must_cast(first), must_cast(second));
    unroll!(at < 4 => picked[at] = if is_first { first[at] } else { picked[at] });
    must_cast(picked)
}

/// Splits an address for a table entry.
#[inline(always)]
pub(super) fn halves(address: u64) -> [u32; 2] {
    [address as u32, (address >> 32) as u32]
}

#[inline(always)]
pub(super) fn joined(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << 32
}

/// Puts `word` in place `index` of `packed`, whose later places are clear.
#[inline(always)]
pub(super) fn pack<const WORD: usize>(packed: &mut [u32], index: usize, word: Word) {
    let at = index * WORD;
    for part in 0..WORD.div_ceil(4) {
        packed[at / 4 + part] += word[part] << (at % 4 * 8);
    }
}

/// The word in place `index` of `packed`.
#[inline(always)]
pub(super) fn unpack<const WORD: usize>(packed: &[u32], index: usize) -> Word {
    let (at, mut word) = (index * WORD, [0; 4]);
    for part in 0..WORD.div_ceil(4) {
        word[part] = packed[at / 4 + part] >> (at % 4 * 8) & u32::MAX >> (32 - 8 * WORD.min(4));
    }
    word
}

/// The 16 bytes that start `skip` bytes into two chunks. `skip` is under 16, and a multiple of `grain`.
#[inline(always)]
pub(super) fn window(first: Word, second: Word, skip: u32, grain: u32) -> Word {
    let mut all = [
        first[0], first[1], first[2], first[3], second[0], second[1], second[2], second[3],
    ];
    unroll!(at < 6 => all[at] = if grain <= 8 && skip & 8 != 0 { all[at + 2] } else { all[at] });
    unroll!(at < 5 => all[at] = if grain <= 4 && skip & 4 != 0 { all[at + 1] } else { all[at] });
    if grain < 4 {
        let selector = 0x3210 + 0x1111 * (skip & 3);
        unroll!(at < 4 => all[at] = arch::pick_bytes(all[at], all[at + 1], selector));
    }
    [all[0], all[1], all[2], all[3]]
}

/// The words of so many bytes that fill the first `bytes` of a chunk, in the other order.
#[inline(always)]
pub(super) fn reversed(mut chunk: Word, bytes: u32, word: u32) -> Word {
    let [a, b, c, d] = chunk;
    chunk = if bytes == 16 && word <= 8 {
        [c, d, a, b]
    } else {
        chunk
    };
    let [a, b, c, d] = chunk;
    chunk = if bytes >= 8 && word <= 4 {
        [b, a, d, c]
    } else {
        chunk
    };
    if word < 4 {
        let selector = if word == 2 { 0x1032 } else { 0x0123 };
        unroll!(at < 4 => chunk[at] = arch::pick_bytes(chunk[at], 0, selector));
    }
    chunk
}
