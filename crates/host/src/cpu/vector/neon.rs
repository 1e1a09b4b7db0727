//! Vectors of NEON, which every aarch64 target with `std` has.

use std::arch::aarch64::*;
use std::arch::asm;

use super::{LANE, Mask, Picker, Vector};

impl Vector for uint8x16_t {
    const BYTES: usize = LANE;
    type Lane = Self;
    type Picker = Self;

    #[inline(always)]
    unsafe fn zip<const UNIT: usize>(self, other: Self) -> [Self; 2] {
        macro_rules! zip_as {
            ($from:ident, $low:ident, $high:ident, $back:ident) => {{
                let (own, other) = ($from(self), $from(other));
                [$back($low(own, other)), $back($high(own, other))]
            }};
        }
        // SAFETY: the processor has this type, and so its instructions.
        unsafe {
            match UNIT {
                1 => [vzip1q_u8(self, other), vzip2q_u8(self, other)],
                2 => zip_as!(
                    vreinterpretq_u16_u8,
                    vzip1q_u16,
                    vzip2q_u16,
                    vreinterpretq_u8_u16
                ),
                4 => zip_as!(
                    vreinterpretq_u32_u8,
                    vzip1q_u32,
                    vzip2q_u32,
                    vreinterpretq_u8_u32
                ),
                _ => zip_as!(
                    vreinterpretq_u64_u8,
                    vzip1q_u64,
                    vzip2q_u64,
                    vreinterpretq_u8_u64
                ),
            }
        }
    }
}

impl Picker for uint8x16_t {
    #[inline(always)]
    unsafe fn pick(src: *const u8, [from, _]: [isize; 2], mask: &Mask, _: u64) -> Self {
        let picked;
        // SAFETY: the caller vouches for the window. Only named bytes reach the result, since
        // a place past the table gives zero.
        unsafe {
            asm!(
                "ld1 {{{picked:v}.16b}}, [{from}]",
                "tbl {picked:v}.16b, {{{picked:v}.16b}}, {mask:v}.16b",
                picked = out(vreg) picked, from = in(reg) src.offset(from),
                mask = in(vreg) Self::load(mask.0.as_ptr()),
                options(pure, readonly, nostack, preserves_flags),
            );
        }
        picked
    }

    #[inline(always)]
    unsafe fn or(self, other: Self) -> Self {
        // SAFETY: the processor has this type, and so its instructions.
        unsafe { vorrq_u8(self, other) }
    }
}
