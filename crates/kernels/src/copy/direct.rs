//! Moves words straight from source to destination.

use restride_layout::launch::DirectParams;

use super::{Ends, Params};
use crate::arch;

/// Moves up to `SLOTS` words of `WORD` bytes for each thread.
///
/// # Safety
/// See the contract in the parent module.
#[inline(always)]
pub(super) unsafe fn copy<const WORD: usize, const RANK: usize, const SLOTS: usize>(
    ends: Ends,
    params: Params<DirectParams<RANK>>,
    block: u32,
) {
    let first = block * params.slots * params.threads + arch::thread_index();
    // Each slot loads, lets the later slots run, and then stores. So all loads
    // are in flight before the first store waits for one.
    macro_rules! slots {
        ($($slot:literal $($later:literal)*)?) => {$(
            let index = first + $slot * params.threads;
            if ($slot == 0 || $slot < params.slots.min(SLOTS as u32)) && index < params.words.count() {
                let [from, to] = params.offsets(&params.words, index);
                if $slot == 0 {
                    arch::wait_for_earlier_kernels();
                }
                // SAFETY: the walk maps each index below its count to a source word.
                let word = unsafe { ends.load::<WORD>(ends.src.wrapping_add_signed(from)) };
                slots!($($later)*);
                // SAFETY: and to a destination word, which no other index shares.
                unsafe { ends.store::<WORD>(ends.dst.wrapping_add_signed(to), word) };
            }
        )?};
    }
    const { assert!(SLOTS <= 4) };
    slots!(0 1 2 3);
}
