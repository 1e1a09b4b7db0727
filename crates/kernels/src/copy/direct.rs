//! Moves words straight from source to destination.

use crate::copy::params::DirectParams;

use super::{Arguments, Kernel, Operands, with_width};
use crate::arch;

/// Moves up to `SLOTS` words for each thread.
///
/// # Safety
/// See the contract in the parent module.
#[inline(always)]
pub(super) unsafe fn copy<const RANK: usize, const SLOTS: usize>(
    kernel: Kernel,
    operands: Operands,
    params: Arguments<DirectParams<RANK>>,
    block: u32,
) {
    let (threads, slots) = match kernel.variant {
        0 => (params.threads, params.slots),
        threads => (threads, kernel.slots),
    };
    let first = block * slots * threads + arch::thread_index();
    // Each slot loads, lets the later slots run, and then stores. So all loads
    // are in flight before the first store waits for one.
    macro_rules! slots {
        ($($slot:literal $($later:literal)*)?) => {$(
            let index = first + $slot * threads;
            if ($slot == 0 || $slot < slots.min(SLOTS as u32)) && index < params.words.count() {
                let [to, from] = params.offsets(|it| &it.words, index);
                if $slot == 0 {
                    arch::wait_for_earlier_kernels();
                }
                let from = operands.src.wrapping_add_signed(from);
                // SAFETY: the walk maps each index below its count to a source word.
                let word = unsafe { with_width!(kernel.word, |WORD| operands.load::<WORD>(from)) };
                slots!($($later)*);
                let to = operands.dst.wrapping_add_signed(to);
                // SAFETY: and to a destination word, which no other index shares.
                unsafe { with_width!(kernel.word, |WORD| operands.store::<WORD>(to, word)) };
            }
        )?};
    }
    const { assert!(SLOTS <= 4) };
    slots!(0 1 2 3);
}
