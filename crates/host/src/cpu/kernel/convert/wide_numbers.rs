//! Ways through `f64` that the compiler can turn into vectors on x86-64.
//!
//! There `as` between floats and wide integers takes one number at a time, since no instruction
//! saturates as it does. These add and subtract large powers of two instead, which moves an
//! integer into or out of the last bits of a float.

use restride_layout::convert::{Conversion, Number};

use super::small_floats::Widened;

const TWO_32: f64 = (1u64 << 32) as f64;
const TWO_52: f64 = (1u64 << 52) as f64;

/// [`Conversion::apply`] for a conversion whose pivot is `f64`, in this machine's byte order.
///
/// For a destination of one or two bytes it leaves an `f32`, which [`Number::from_f32`] is to
/// finish. A loop of its own does that on twice as many numbers at a time.
#[inline(always)]
pub(super) fn apply(conversion: Conversion, bits: u64, factors: [u64; 2]) -> u64 {
    let ([dst, src], rescales) = (conversion.numbers, conversion.rescales);
    if (dst, src, rescales) == (Number::I32, Number::F32, false) {
        return truncate_f32(f32::from_bits(bits as u32)).into();
    }
    let again = !rescales && !dst.is_wide();
    let mut value = match src {
        Number::I64 => from_i64(bits, again),
        _ => src.to_f64::<Widened>(bits, again),
    };
    if rescales {
        value = value.mul_add(f64::from_bits(factors[0]), f64::from_bits(factors[1]));
    }
    match dst {
        Number::F64 => dst.from_f64::<Widened>(value, rescales),
        Number::F32 => dst.from_f32::<Widened>(value as f32, rescales).into(),
        _ if dst.bytes() < 4 => by_way_of_f32(dst, value).to_bits().into(),
        _ if rescales => to_integer(dst, value.round_ties_even()),
        _ => to_integer(dst, value.trunc()),
    }
}

/// `value as i32`.
#[inline(always)]
fn truncate_f32(value: f32) -> u32 {
    const PAST: f32 = (1u32 << 31) as f32;
    let fits = if value.abs() < PAST { value } else { 0.0 };
    let bound = (i32::MAX as u32) + (value.to_bits() >> 31);
    // SAFETY: it is finite, and in range.
    let whole = unsafe { fits.to_int_unchecked::<i32>() } as u32;
    if value.abs() >= PAST { bound } else { whole }
}

/// [`Number::to_f64`] of an `i64`: each half is exact as a float, and their sum rounds once.
#[inline(always)]
fn from_i64(bits: u64, again: bool) -> f64 {
    const HIGH: f64 = TWO_52 * TWO_32;
    let is_long = again && bits.wrapping_add(1 << 53) >> 54 != 0;
    let bits = fold(bits, if is_long { 0x7ff } else { 0 });
    let high = f64::from_bits(HIGH.to_bits() | (bits >> 32 ^ 1 << 31));
    let low = f64::from_bits(TWO_52.to_bits() | bits & 0xffff_ffff);
    high - (HIGH + (1u64 << 63) as f64 + TWO_52) + low
}

/// Clears the bits of `below`, and sets the next one if any was set. A later rounding to
/// two bits fewer, or less, then comes out as one rounding would.
#[inline(always)]
fn fold(bits: u64, below: u64) -> u64 {
    (bits | ((bits & below) + below)) & !below
}

/// [`Number::by_way_of_f32`], for a number of one or two bytes.
#[inline(always)]
fn by_way_of_f32(dst: Number, value: f64) -> f32 {
    if dst == Number::BOOL {
        return (if value == 0.0 { 0.0f64 } else { 1.0 }) as f32;
    }
    // With 13 bits, it is also exact among the subnormal `f32` that a `bf16` can tell from zero.
    let kept = if dst.is_float() { 13 } else { 23 };
    f64::from_bits(fold(value.to_bits(), (1 << (52 - kept)) - 1)) as f32
}

/// `whole as` an integer of four or eight bytes, for a float with no fraction.
#[inline(always)]
fn to_integer(dst: Number, whole: f64) -> u64 {
    let low_bits = |half: f64| (half + 1.5 * TWO_52).to_bits() & 0xffff_ffff;
    let within = |half: f64, least: f64| {
        let (half, most) = (
            if half > least { half } else { least },
            least + TWO_32 - 1.0,
        );
        if half < most { half } else { most }
    };
    let (whole, least) = match dst {
        Number::I32 | Number::I64 => (if whole.is_nan() { 0.0 } else { whole }, -TWO_32 / 2.0),
        // `within` takes a NaN to the least.
        _ => (whole, 0.0),
    };
    if dst.bytes() == 4 {
        return low_bits(within(whole, least));
    }
    let high = within((whole / TWO_32).floor(), least);
    low_bits(high) << 32 | low_bits(within(high.mul_add(-TWO_32, whole), 0.0))
}
