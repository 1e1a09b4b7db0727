//! Each thread loads a small box, rearranges it in registers, and stores it.
//!
//! It has no tables and no barriers, so it starts as quickly as a dense copy. But its
//! accesses must be aligned, and its boxes must divide the copy.

use super::params::{BOX_BYTES, PATTERNS, Pattern, ShuffleParams};
use super::registers::unroll;
use super::{Arguments, Kernel, Operands, with_width};
use crate::arch;

/// [`unroll`] for up to 256 steps.
macro_rules! unroll_long {
    ($at:ident < $count:expr => $body:expr) => {
        unroll!(high < $count.div_ceil(16) => unroll!(low < 16.min($count - 16 * high) => {
            let $at = 16 * high + low;
            $body
        }))
    };
}

const REGISTERS: usize = BOX_BYTES / 4;
type Held = [u32; REGISTERS];

/// How to build one stored register: start from a loaded one, then pick bytes from it and
/// a further one, up to three times.
#[derive(Clone, Copy)]
struct Build {
    first: usize,
    picks: [Option<(usize, u32)>; 3],
}

impl Build {
    const fn of(pattern: &Pattern, register: usize) -> Self {
        let (mut from, mut byte) = ([0; 4], 0);
        while byte < 4 {
            let stored = (4 * register + byte) % pattern.bytes();
            from[byte] =
                pattern.source_of(stored / pattern.word) * pattern.word + stored % pattern.word;
            byte += 1;
        }
        let mut build = Self {
            first: from[0] / 4,
            picks: [None; 3],
        };
        // Where each byte lies in the register so far, once it does.
        let mut places = from;
        let (mut next, mut count) = (1, 0);
        while next < 4 {
            let (other, mut selector, mut is_new, mut byte) = (from[next] / 4, 0, true, 0);
            while byte < 4 {
                let picked = from[byte] / 4 == other && other != build.first;
                is_new &= !(byte < next && from[byte] / 4 == other);
                selector |= (if picked {
                    4 + from[byte] % 4
                } else {
                    places[byte] % 4
                }) << (4 * byte);
                byte += 1;
            }
            if is_new || (next == 3 && count == 0 && selector != 0x3210) {
                (build.picks[count], places) = (Some((other, selector as u32)), [0, 1, 2, 3]);
                count += 1;
            }
            next += 1;
        }
        build
    }
}

const BUILDS: &[[Build; REGISTERS]; PATTERNS.len()] = &{
    let mut builds = [[Build {
        first: 0,
        picks: [None; 3],
    }; REGISTERS]; PATTERNS.len()];
    let mut at = 0;
    while at < REGISTERS * PATTERNS.len() {
        builds[at / REGISTERS][at % REGISTERS] =
            Build::of(&PATTERNS[at / REGISTERS], at % REGISTERS);
        at += 1;
    }
    builds
};

/// The most accesses of so many bytes that any pattern has on one side.
const fn most_accesses(side: usize, bytes: usize) -> usize {
    let (mut most, mut at) = (0, 0);
    while at < PATTERNS.len() {
        if PATTERNS[at].accesses[side] == bytes && PATTERNS[at].bytes() > most {
            most = PATTERNS[at].bytes();
        }
        at += 1;
    }
    most / bytes
}

#[inline(always)]
fn rearrange(pattern: usize, loaded: &Held, stored: &mut Held) {
    unroll_long!(register < PATTERNS[pattern].bytes() / 4 => {
        let build = &BUILDS[pattern][register];
        stored[register] = loaded[build.first];
        unroll!(pick < 3 => if let Some((other, selector)) = build.picks[pick] {
            stored[register] = arch::pick_bytes(stored[register], loaded[other], selector);
        });
    });
}

/// Moves one box for each thread.
///
/// # Safety
/// See the contract in the parent module.
#[inline(always)]
pub(super) unsafe fn copy(
    kernel: Kernel,
    operands: Operands,
    params: Arguments<ShuffleParams>,
    block: u32,
) {
    let index = block * arch::block_size() + arch::thread_index();
    if index >= params.boxes.count() {
        return;
    }
    let [to, from] = params.offsets(|it| &it.boxes, index);
    let (to, from) = (
        to.wrapping_add(params.shifts[0]),
        from.wrapping_add(params.shifts[1]),
    );
    let (dst, src) = (
        operands.dst.wrapping_add_signed(to),
        operands.src.wrapping_add_signed(from),
    );
    let access = |first: u64, side: usize, at: usize| {
        first.wrapping_add_signed(at as i64 * params.pitches[side])
    };
    let (mut loaded, bytes) = ([0; REGISTERS], kernel.load.times(kernel.slots));
    arch::wait_for_earlier_kernels();
    with_width!(kernel.load, |LOAD| {
        unroll!(at < const { most_accesses(1, LOAD) } => if ((at * LOAD) as u32) < bytes {
            // SAFETY: the planner has checked that each load is aligned, and holds only words of the box.
            let word = unsafe { operands.load::<LOAD>(access(src, 1, at)) };
            unroll!(part < LOAD / 4 => loaded[at * LOAD / 4 + part] = word[part]);
        });
    });
    let mut stored = loaded;
    unroll_long!(pattern < PATTERNS.len() => if kernel.variant as usize == pattern {
        rearrange(pattern, &loaded, &mut stored);
    });
    with_width!(kernel.store, |STORE| {
        unroll!(at < const { most_accesses(0, STORE) } => if ((at * STORE) as u32) < bytes {
            let mut word = [0; 4];
            unroll!(part < STORE / 4 => word[part] = stored[at * STORE / 4 + part]);
            // SAFETY: so it has for each store, and no other thread has this box.
            unsafe { operands.store::<STORE>(access(dst, 0, at), word) };
        });
    });
}
