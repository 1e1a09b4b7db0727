//! A GPU's instructions for converting numbers.

use core::arch::asm;

use restride_layout::convert::{Arithmetic, Number};

use super::ptx::{SM_80, SM_90};

/// The result of one instruction, in a register of this class.
macro_rules! computed {
    ($class:ident $type:ty, $text:literal, $($from:ident $value:expr),*) => {{
        let result: $type;
        // SAFETY: computes a value and touches no memory.
        unsafe { asm!($text, out($class) result, $(in($from) $value,)* options(pure, nomem, nostack)) };
        result
    }};
}

pub(crate) struct Processor;

impl Arithmetic for Processor {
    #[inline(always)]
    fn fused_32(a: f32, b: f32, c: f32) -> f32 {
        computed!(reg32 f32, "fma.rn.f32 {}, {}, {}, {};", reg32 a, reg32 b, reg32 c)
    }

    #[inline(always)]
    fn fused_64(a: f64, b: f64, c: f64) -> f64 {
        computed!(reg64 f64, "fma.rn.f64 {}, {}, {}, {};", reg64 a, reg64 b, reg64 c)
    }

    #[inline(always)]
    fn truncate(value: f32) -> f32 {
        computed!(reg32 f32, "cvt.rzi.f32.f32 {}, {};", reg32 value)
    }

    #[inline(always)]
    fn round(value: f64) -> f64 {
        computed!(reg64 f64, "cvt.rni.f64.f64 {}, {};", reg64 value)
    }

    #[cfg(any(
        target_feature = "sm_80",
        target_feature = "compute_80",
        restride_sm = "80"
    ))]
    #[inline(always)]
    fn clamp(value: f32, least: f32, most: f32) -> f32 {
        let value = computed!(reg32 f32, "max.NaN.f32 {}, {}, {};", reg32 value, reg32 least);
        computed!(reg32 f32, "min.NaN.f32 {}, {}, {};", reg32 value, reg32 most)
    }

    #[inline(always)]
    fn widen(number: Number, bits: u32) -> f32 {
        let half = match number {
            Number::E4M3 if SM_90 => {
                computed!(reg32 u32, "cvt.rn.f16x2.e4m3x2 {}, {};", reg16 bits as u16)
            }
            Number::E4M3 => return Number::E4M3.widen(bits),
            Number::E5M2 => bits << 8,
            _ => bits,
        };
        computed!(reg32 f32, "cvt.f32.f16 {}, {};", reg16 half as u16)
    }

    #[inline(always)]
    fn narrow(number: Number, value: f32) -> u32 {
        match number {
            Number::F16 if SM_80 => computed!(reg32 u32, "cvt.rn.f16x2.f32 {}, {}, {};", reg32 0f32, reg32 value),
            Number::F16 => computed!(reg16 u16, "cvt.rn.f16.f32 {}, {};", reg32 value).into(),
            Number::BF16 if SM_80 => computed!(reg32 u32, "cvt.rn.bf16x2.f32 {}, {}, {};", reg32 0f32, reg32 value),
            Number::E4M3 if SM_90 => {
                computed!(reg16 u16, "cvt.rn.satfinite.e4m3x2.f32 {}, {}, {};", reg32 0f32, reg32 value).into()
            }
            _ if SM_90 => {
                let finite = computed!(reg16 u16, "cvt.rn.satfinite.e5m2x2.f32 {}, {}, {};", reg32 0f32, reg32 value);
                // From halfway past the largest value on, it should have given the next code, infinity.
                u32::from(finite) + u32::from(value.abs() >= 61440.0)
            }
            _ => number.narrow(value),
        }
    }
}
