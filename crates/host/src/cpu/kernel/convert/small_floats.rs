//! Shorter ways to and from the small floats, for vectors that convert `f16`.
//!
//! An E5M2 is the upper byte of an `f16`, and an E4M3 is an `f16` of 1/256 its value with one
//! exponent bit less, subnormals included. So both pass through the instructions for `f16`, and the
//! rest is done on 16 bits, twice as many at a time.

use std::mem::MaybeUninit;

use restride_layout::convert::{Conversion, Number};

use crate::cpu::vector::{Vector, vectors};

/// Whether a loop sees this type as `f32`, with [`widen`] before it or [`narrow`] after it.
#[inline(always)]
pub(super) fn is_widened<V: Vector>(number: Number) -> bool {
    V::CONVERTS_F16 && matches!(number, Number::F16 | Number::E5M2 | Number::E4M3)
}

/// The arithmetic of such loops.
pub(super) struct Widened;
restride_layout::standard_arithmetic!(Widened {
    #[inline(always)]
    fn widen(number: Number, bits: u32) -> f32 {
        let value = f32::from_bits(bits);
        if number == Number::E4M3 { value * 256.0 } else { value }
    }

    #[inline(always)]
    fn narrow(number: Number, value: f32) -> u32 {
        // What is added changes no result. It keeps the product from being subnormal, which is slow.
        let scaled = value.mul_add(1.0 / 256.0, 1e-20f32.copysign(value));
        let bits = if number == Number::E4M3 { scaled } else { value }.to_bits();
        // Six bits fit an `f16` wherever that matters. The last keeps a trace of those below it,
        // so that the two roundings come out as one.
        const BELOW: u32 = (1 << 18) - 1;
        match number {
            Number::F16 => bits,
            Number::BF16 if value.is_nan() => (bits | 0x7fff << 16) >> 16,
            Number::BF16 => (bits + 0x7fff + (bits >> 16 & 1)) >> 16,
            _ => (bits | ((bits & BELOW) + BELOW)) & !BELOW,
        }
    }
});

/// The bits of the `f32` that a conversion with that pivot would encode.
#[inline(always)]
pub(super) fn to_f32(conversion: Conversion, bits: u64, factors: [u64; 2]) -> u64 {
    let (value, factor) = (
        conversion.numbers[1].to_f32::<Widened>(bits as u32),
        |at: usize| f32::from_bits(factors[at] as u32),
    );
    let value = if conversion.rescales {
        value.mul_add(factor(0), factor(1))
    } else {
        value
    };
    value.to_bits().into()
}

/// Fills a group of `f32` from one of `number`.
///
/// # Safety
/// The processor must have `V`, and both groups must be valid.
#[inline(always)]
pub(super) unsafe fn widen<V: Vector, const GROUP: usize>(
    to: *mut u8,
    mut from: *const u8,
    number: Number,
) {
    let mut halves = MaybeUninit::<[u16; GROUP]>::uninit();
    // SAFETY: each access lies in one of the three groups.
    unsafe {
        if number != Number::F16 {
            let halves = halves.as_mut_ptr().cast::<u16>();
            for place in 0..GROUP {
                let byte = from.add(place).read();
                let e4m3 = (i16::from(byte as i8) << 7) as u16 & 0xbf80;
                halves.add(place).write(match number {
                    // Only a NaN carries into the exponent's first bit.
                    Number::E4M3 => e4m3 | (e4m3 + 0x80) & 0x4000,
                    _ => u16::from(byte) << 8,
                });
            }
            from = halves.cast();
        }
        for byte in vectors::<V>(4 * GROUP) {
            V::widen_f16(to.add(byte), from.add(byte / 2));
        }
    }
}

/// Fills a group of `number` from what [`Widened`] has left.
///
/// # Safety
/// As for [`widen`].
#[inline(always)]
pub(super) unsafe fn narrow<V: Vector, const GROUP: usize>(
    to: *mut u8,
    from: *const u8,
    number: Number,
) {
    let mut room = MaybeUninit::<[u16; GROUP]>::uninit();
    let halves = if number == Number::F16 {
        to
    } else {
        room.as_mut_ptr().cast()
    };
    // SAFETY: each access lies in one of the three groups, and the halves are written before they are read.
    unsafe {
        for byte in vectors::<V>(4 * GROUP) {
            V::narrow_to_f16(halves.add(byte / 2), from.add(byte));
        }
        if number == Number::F16 {
            return;
        }
        let (cut, most) = if number == Number::E4M3 {
            (7, 0x7e)
        } else {
            (8, 0x7c)
        };
        for (place, &half) in room.assume_init_ref().iter().enumerate() {
            let size = half & 0x7fff;
            let rounded = ((size + ((1 << (cut - 1)) - 1) + (size >> cut & 1)) >> cut).min(most);
            let size = if size > 0x7c00 { 0x7f } else { rounded };
            to.add(place).write((size | half >> 8 & 0x80) as u8);
        }
    }
}
