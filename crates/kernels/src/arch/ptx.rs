//! The intrinsics as single PTX instructions. Their contracts are in the parent.

use core::arch::{asm, global_asm, nvptx};

use super::Word;

global_asm!(".extern .shared .align 128 .b8 restride_shared[];");

#[inline(always)]
pub(super) fn thread_index() -> u32 {
    // SAFETY: reads a special register.
    unsafe { nvptx::_thread_idx_x() as u32 }
}

#[inline(always)]
pub(super) fn block_index() -> u32 {
    // SAFETY: reads a special register.
    unsafe { nvptx::_block_idx_x() as u32 }
}

#[inline(always)]
pub(super) unsafe fn sync_block() {
    // SAFETY: the whole block gets here.
    unsafe { nvptx::_syncthreads() }
}

#[inline(always)]
pub(super) fn shared_base() -> u32 {
    let base: u32;
    // SAFETY: takes an address and touches no memory.
    unsafe { asm!("mov.u32 {}, restride_shared;", out(reg32) base, options(pure, nomem, nostack)) };
    base
}

/// Runs the load `$op` at the width `BYTES`. Only `asm!` keeps 128 bits whole.
macro_rules! load {
    ($op:expr, $class:ident $at:expr) => {{
        let mut w: Word = [0; 4];
        match BYTES {
            1 => asm!(concat!($op, ".u8 {}, [{}];"), out(reg32) w[0], in($class) $at, options(nostack, readonly)),
            2 => asm!(concat!($op, ".u16 {}, [{}];"), out(reg32) w[0], in($class) $at, options(nostack, readonly)),
            4 => asm!(concat!($op, ".b32 {}, [{}];"), out(reg32) w[0], in($class) $at, options(nostack, readonly)),
            8 => asm!(concat!($op, ".v2.b32 {{{}, {}}}, [{}];"),
                out(reg32) w[0], out(reg32) w[1], in($class) $at, options(nostack, readonly)),
            _ => asm!(concat!($op, ".v4.b32 {{{}, {}, {}, {}}}, [{}];"),
                out(reg32) w[0], out(reg32) w[1], out(reg32) w[2], out(reg32) w[3],
                in($class) $at, options(nostack, readonly)),
        }
        w
    }};
}

/// Runs the store `$op` at the width `BYTES`.
macro_rules! store {
    ($op:expr, $class:ident $at:expr, $w:ident) => {
        match BYTES {
            1 => asm!(concat!($op, ".u8 [{}], {};"), in($class) $at, in(reg32) $w[0], options(nostack)),
            2 => asm!(concat!($op, ".u16 [{}], {};"), in($class) $at, in(reg32) $w[0], options(nostack)),
            4 => asm!(concat!($op, ".b32 [{}], {};"), in($class) $at, in(reg32) $w[0], options(nostack)),
            8 => asm!(concat!($op, ".v2.b32 [{}], {{{}, {}}};"),
                in($class) $at, in(reg32) $w[0], in(reg32) $w[1], options(nostack)),
            _ => asm!(concat!($op, ".v4.b32 [{}], {{{}, {}, {}, {}}};"), in($class) $at,
                in(reg32) $w[0], in(reg32) $w[1], in(reg32) $w[2], in(reg32) $w[3], options(nostack)),
        }
    };
}

#[inline(always)]
pub(super) unsafe fn load_global<const BYTES: usize>(address: u64) -> Word {
    // SAFETY: the caller vouches for the address.
    unsafe { load!("ld.global", reg64 address) }
}

#[inline(always)]
pub(super) unsafe fn store_global<const BYTES: usize>(address: u64, word: Word) {
    // SAFETY: the caller vouches for the address.
    unsafe { store!("st.global", reg64 address, word) }
}

#[inline(always)]
pub(super) unsafe fn load_shared<const BYTES: usize>(shared: u32) -> Word {
    // SAFETY: the caller vouches for the address.
    unsafe { load!("ld.shared", reg32 shared) }
}

#[inline(always)]
pub(super) unsafe fn store_shared<const BYTES: usize>(shared: u32, word: Word) {
    // SAFETY: the caller vouches for the address.
    unsafe { store!("st.shared", reg32 shared, word) }
}

#[inline(always)]
pub(super) unsafe fn fetch_chunk(shared: u32, address: u64) {
    // SAFETY: the caller vouches for both ends.
    unsafe {
        if cfg!(target_feature = "sm_80") {
            asm!(
                "cp.async.cg.shared.global [{}], [{}], 16;",
                in(reg32) shared,
                in(reg64) address,
                options(nostack),
            );
        } else {
            store_shared::<16>(shared, load_global::<16>(address));
        }
    }
}

#[inline(always)]
pub(super) fn finish_fetches() {
    if cfg!(target_feature = "sm_80") {
        // SAFETY: only waits.
        unsafe { asm!("cp.async.wait_all;", options(nostack)) }
    }
}

/// Reads eight bytes of a kernel argument, from inside a loop.
///
/// # Safety
/// `address` must be aligned and lie in an argument of the running kernel.
#[inline(always)]
#[cfg(feature = "entries")]
pub(crate) unsafe fn load_argument(address: u32) -> u64 {
    let value;
    // SAFETY: the caller's duty.
    unsafe {
        asm!("ld.param.u64 {}, [{}];", out(reg64) value, in(reg32) address, options(pure, nomem, nostack))
    };
    value
}
