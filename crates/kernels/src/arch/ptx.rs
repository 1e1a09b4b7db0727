//! The intrinsics as single PTX instructions. Their contracts are in the parent.

use core::arch::{asm, global_asm, nvptx};

use super::{Operator, Qualifiers, Word};
use crate::hint::{Prefetch, Priority, Rest};

/// Whether the target has `cp.async`, L2 policies and the 256-byte prefetch. Rust-CUDA's
/// back end spells its features `compute_`.
pub(super) const SM_80: bool = cfg!(any(
    target_feature = "sm_80",
    target_feature = "compute_80",
    restride_sm = "80"
));
/// Whether a kernel can start before the one ahead of it ends, and convert to 8-bit floats.
#[cfg(feature = "entries")]
pub(super) const SM_90: bool = cfg!(any(
    target_feature = "sm_90",
    target_feature = "compute_90",
    restride_sm = "90"
));

global_asm!(".extern .shared .align 128 .b8 restride_shared[];");

macro_rules! special_registers {
    ($($name:ident = $read:ident),*) => {$(
        #[inline(always)]
        pub(super) fn $name() -> u32 {
            // SAFETY: reads a special register.
            unsafe { nvptx::$read() as u32 }
        }
    )*};
}
special_registers!(
    thread_index = _thread_idx_x,
    block_index = _block_idx_x,
    block_size = _block_dim_x,
    grid_size = _grid_dim_x
);

#[inline(always)]
pub(super) unsafe fn sync_block() {
    // SAFETY: the whole block gets here.
    unsafe { nvptx::_syncthreads() }
}

#[inline(always)]
pub(crate) fn trap() -> ! {
    // SAFETY: ends the launch with an error.
    unsafe { nvptx::trap() }
}

#[inline(always)]
pub(crate) fn out_of_bounds<const N: usize>(_: [usize; N], _: [usize; N]) -> ! {
    trap()
}

#[inline(always)]
pub(super) fn shared_base() -> u32 {
    let base: u32;
    // SAFETY: takes an address and touches no memory.
    unsafe { asm!("mov.u32 {}, restride_shared;", out(reg32) base, options(pure, nomem, nostack)) };
    base
}

/// One load or store of `$w`, `BYTES` wide. Only `asm!` keeps 128 bits whole.
///
/// It takes the text before the type, the text after the operands, and the
/// named operands, of which `at` is the address.
macro_rules! access {
    ($kind:ident $w:ident [$($head:tt)*] $tail:literal [$($named:tt)*]) => {
        if const { BYTES == 1 } {
            access!(@$kind $w [$($head)* ".u8"] "{}" [0] $tail [$($named)*])
        } else if const { BYTES == 2 } {
            access!(@$kind $w [$($head)* ".u16"] "{}" [0] $tail [$($named)*])
        } else if const { BYTES == 4 } {
            access!(@$kind $w [$($head)* ".b32"] "{}" [0] $tail [$($named)*])
        } else if const { BYTES == 8 } {
            access!(@$kind $w [$($head)* ".v2.b32"] "{{{}, {}}}" [0 1] $tail [$($named)*])
        } else {
            access!(@$kind $w [$($head)* ".v4.b32"] "{{{}, {}, {}, {}}}" [0 1 2 3] $tail [$($named)*])
        }
    };
    (@ld $w:ident [$($head:tt)*] $value:literal [$($part:tt)*] $tail:literal [$($named:tt)*]) => {
        asm!(concat!("ld", $($head,)* " ", $value, ", [{at}]", $tail, ";"),
            $(out(reg32) $w[$part],)* $($named)* options(nostack, readonly))
    };
    (@st $w:ident [$($head:tt)*] $value:literal [$($part:tt)*] $tail:literal [$($named:tt)*]) => {
        asm!(concat!("st", $($head,)* " [{at}], ", $value, $tail, ";"),
            $(in(reg32) $w[$part],)* $($named)* options(nostack))
    };
}

/// A global [`access`] with the qualifiers of `H`, in PTX's order. An instruction's
/// text must be a literal, so each step branches on a constant.
macro_rules! hinted {
    ($kind:ident $w:ident $at:ident $hint:ident) => {
        hinted!(@operator [$kind $w $at $hint]
            Plain "" "", Ca ".ca" "", Cg ".cg" "", Cs ".cs" "", Lu ".lu" "", Cv ".cv" "",
            Wb ".wb" "", Wt ".wt" "",
            EvictNormal "" ".L1::evict_normal", EvictUnchanged "" ".L1::evict_unchanged",
            EvictFirst "" ".L1::evict_first", EvictLast "" ".L1::evict_last",
            NoAllocate "" ".L1::no_allocate",)
    };
    (@operator $given:tt $($name:ident $operator:literal $priority:literal,)*) => {$(
        if const { matches!(H::OPERATOR, Operator::$name) } {
            if const { H::NC } {
                hinted!(@policy $given [".global" $operator ".nc" $priority])
            } else {
                hinted!(@policy $given [".global" $operator $priority])
            }
        }
    )*};
    (@policy [$kind:ident $w:ident $at:ident $hint:ident] [$($head:tt)*]) => {
        if const { H::POLICY && SM_80 } {
            hinted!(@prefetch $kind $w [$($head)* ".L2::cache_hint"] ", {policy}"
                [at = in(reg64) $at, policy = in(reg64) $hint.policy_bits(),])
        } else {
            hinted!(@prefetch $kind $w [$($head)*] "" [at = in(reg64) $at,])
        }
    };
    (@prefetch $kind:ident $w:ident [$($head:tt)*] $tail:literal [$($named:tt)*]) => {
        if const { H::PREFETCH != 0 && (H::PREFETCH < 256 || SM_80) } {
            access!($kind $w [$($head)* ".L2::{size}B"] $tail [$($named)* size = const H::PREFETCH,])
        } else {
            access!($kind $w [$($head)*] $tail [$($named)*])
        }
    };
}

#[inline(always)]
pub(super) unsafe fn load_global<const BYTES: usize, H: Qualifiers>(address: u64, hint: H) -> Word {
    let mut word: Word = [0; 4];
    // SAFETY: the caller vouches for the address.
    unsafe {
        hinted!(ld word address hint);
    }
    word
}

#[inline(always)]
pub(super) unsafe fn store_global<const BYTES: usize, H: Qualifiers>(
    address: u64,
    word: Word,
    hint: H,
) {
    // SAFETY: the caller vouches for the address.
    unsafe {
        hinted!(st word address hint);
    }
}

#[inline(always)]
pub(super) unsafe fn load_shared<const BYTES: usize>(shared: u32) -> Word {
    let mut word: Word = [0; 4];
    // SAFETY: the caller vouches for the address.
    unsafe { access!(ld word [".shared"] "" [at = in(reg32) shared,]) }
    word
}

#[inline(always)]
pub(super) unsafe fn store_shared<const BYTES: usize>(shared: u32, word: Word) {
    // SAFETY: the caller vouches for the address.
    unsafe { access!(st word [".shared"] "" [at = in(reg32) shared,]) }
}

#[inline(always)]
pub(super) unsafe fn fetch_chunk(shared: u32, address: u64, policy: u64) {
    // SAFETY: the caller vouches for both ends.
    unsafe {
        if SM_80 {
            asm!(
                "cp.async.cg.shared.global.L2::cache_hint [{}], [{}], 16, {};",
                in(reg32) shared,
                in(reg64) address,
                in(reg64) policy,
                options(nostack),
            );
        } else {
            store_shared::<16>(shared, load_global::<16, _>(address, crate::hint::PLAIN));
        }
    }
}

/// The same value, in a form that `ptxas` must take to differ from thread to thread.
#[inline(always)]
pub(super) fn per_thread(value: u32) -> u32 {
    let lower_lanes: u32;
    // SAFETY: reads a special register.
    unsafe {
        asm!("mov.u32 {}, %lanemask_lt;", out(reg32) lower_lanes, options(pure, nomem, nostack))
    };
    // Lane 31 is lower than none.
    value | lower_lanes >> 31
}

#[inline(always)]
pub(super) fn finish_fetches() {
    if SM_80 {
        // SAFETY: only waits.
        unsafe { asm!("cp.async.wait_all;", options(nostack)) }
    }
}

#[inline(always)]
#[cfg(feature = "entries")]
pub(super) fn wait_for_earlier_kernels() {
    if SM_90 {
        // SAFETY: only waits.
        unsafe { asm!("griddepcontrol.wait;", options(nostack)) }
    }
}

#[inline(always)]
pub(super) unsafe fn prefetch(address: u64, to: Prefetch) {
    macro_rules! to {
        ($level:literal) => {
            asm!(concat!("prefetch.global.", $level, " [{}];"), in(reg64) address, options(nostack, readonly))
        };
    }
    // SAFETY: the caller vouches for the address.
    unsafe {
        match to {
            Prefetch::L1 => to!("L1"),
            Prefetch::L2EvictLast if SM_80 => to!("L2::evict_last"),
            Prefetch::L2EvictNormal if SM_80 => to!("L2::evict_normal"),
            _ => to!("L2"),
        }
    }
}

#[inline(always)]
#[cfg(feature = "entries")]
pub(super) fn pick_bytes(low: u32, high: u32, selector: u32) -> u32 {
    let picked;
    // SAFETY: computes a value and touches no memory.
    unsafe {
        asm!("prmt.b32 {}, {}, {}, {};", out(reg32) picked, in(reg32) low, in(reg32) high, in(reg32) selector,
            options(pure, nomem, nostack))
    };
    picked
}

/// The upper half of a product. From plain Rust, LLVM makes a wider multiplication.
#[inline(always)]
#[cfg(feature = "entries")]
pub(crate) fn multiply_high(a: u32, b: u32) -> u32 {
    let high;
    // SAFETY: computes a value and touches no memory.
    unsafe {
        asm!("mul.hi.u32 {}, {}, {};", out(reg32) high, in(reg32) a, in(reg32) b, options(pure, nomem, nostack))
    };
    high
}

#[inline(always)]
#[cfg(feature = "entries")]
pub(super) fn add_product(base: u64, a: i32, b: i32) -> u64 {
    let product: i64;
    // `ptxas` fuses this with the addition, but makes three instructions of `mad.wide`.
    // SAFETY: computes a value and touches no memory.
    unsafe {
        asm!("mul.wide.s32 {}, {}, {};", out(reg64) product, in(reg32) a, in(reg32) b, options(pure, nomem, nostack))
    };
    base.wrapping_add_signed(product)
}

/// `createpolicy` of one kind, with the text and the values of its operands.
macro_rules! policy {
    ($kind:literal $priority:ident $rest:ident $text:literal $values:tt) => {
        match $priority {
            _ if !SM_80 => 0,
            Priority::EvictLast => policy!(@rest $kind "last" $rest $text $values),
            Priority::EvictNormal => policy!(@rest $kind "normal" $rest $text $values),
            Priority::EvictFirst => policy!(@rest $kind "first" $rest $text $values),
            Priority::EvictUnchanged => policy!(@rest $kind "unchanged" $rest $text $values),
        }
    };
    (@rest $kind:literal $first:literal $rest:ident $text:literal $values:tt) => {
        match $rest {
            Rest::EvictFirst => policy!(@emit $kind $first "first" $text $values),
            Rest::EvictUnchanged => policy!(@emit $kind $first "unchanged" $text $values),
        }
    };
    (@emit $kind:literal $first:literal $second:literal $text:literal [$($value:tt)*]) => {{
        let policy: u64;
        asm!(
            concat!("createpolicy.", $kind, ".L2::evict_", $first, ".L2::evict_", $second, ".b64 {}, ", $text, ";"),
            out(reg64) policy, $($value)*, options(pure, nomem, nostack),
        );
        policy
    }};
}

#[inline(always)]
pub(crate) fn fraction_policy(priority: Priority, rest: Rest, fraction: f32) -> u64 {
    // SAFETY: computes a value and touches no memory.
    unsafe { policy!("fractional" priority rest "{}" [in(reg32) fraction]) }
}

#[inline(always)]
pub(crate) fn range_policy(
    priority: Priority,
    rest: Rest,
    start: u64,
    bytes: u32,
    total: u32,
) -> u64 {
    // SAFETY: computes a value and touches no memory.
    unsafe {
        policy!("range.global" priority rest "[{}], {}, {}" [in(reg64) start, in(reg32) bytes, in(reg32) total])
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
    // SAFETY: the address is that of eight aligned bytes of an argument.
    unsafe {
        asm!("ld.param.u64 {}, [{}];", out(reg64) value, in(reg32) address, options(pure, nomem, nostack))
    };
    value
}
