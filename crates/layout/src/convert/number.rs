//! The types of number that convert, and their bits as the values that arithmetic takes.

use super::Arithmetic;

/// A type of number: its kind, above the logarithm of its bytes.
///
/// All here is arithmetic on that code, with no tables. A GPU kernel learns the code only
/// when it is loaded, and the rest folds away then.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(transparent)]
pub struct Number(pub u32);

const SIGNED: u32 = 1 << 2;
const TRUTH: u32 = 2 << 2;
const IEEE: u32 = 3 << 2;
/// The other float of the same size.
const OTHER: u32 = 4 << 2;

#[expect(missing_docs, reason = "they are the types' own names")]
impl Number {
    pub const BOOL: Self = Self(TRUTH);
    pub const U8: Self = Self(0);
    pub const U16: Self = Self(1);
    pub const U32: Self = Self(2);
    pub const U64: Self = Self(3);
    pub const I8: Self = Self(SIGNED);
    pub const I16: Self = Self(SIGNED | 1);
    pub const I32: Self = Self(SIGNED | 2);
    pub const I64: Self = Self(SIGNED | 3);
    pub const E5M2: Self = Self(IEEE);
    pub const F16: Self = Self(IEEE | 1);
    pub const F32: Self = Self(IEEE | 2);
    pub const F64: Self = Self(IEEE | 3);
    pub const E4M3: Self = Self(OTHER);
    pub const BF16: Self = Self(OTHER | 1);
}

/// Adding this to a float under 2^22 leaves the nearest integer in its low bits.
const ROUNDER: f32 = 12_582_912.0;
const SIGN: u32 = 1 << 31;

impl Number {
    /// Its size.
    #[inline(always)]
    pub const fn bytes(self) -> u32 {
        1 << (self.0 & 3)
    }

    #[inline(always)]
    const fn is_signed(self) -> bool {
        self.0 & !3 == SIGNED
    }

    /// Whether it is a float.
    #[inline(always)]
    pub const fn is_float(self) -> bool {
        self.0 >= IEEE
    }

    /// Whether it has more than the 24 bits of an `f32`.
    #[inline(always)]
    pub const fn is_wide(self) -> bool {
        self.bytes() >= 4 && self.0 != Self::F32.0
    }

    /// The mantissa bits and the bias of a float of one or two bytes, and the bits of its largest finite value.
    #[inline(always)]
    const fn format(self) -> (u32, u32, u32) {
        if self.0 == Self::F16.0 {
            (10, 15, 0x7bff)
        } else if self.0 == Self::BF16.0 {
            (7, 127, 0x7f7f)
        } else if self.0 == Self::E5M2.0 {
            (2, 15, 0x7b)
        } else {
            (3, 7, 0x7e)
        }
    }

    /// An integer or a truth value, extended to 64 bits.
    #[inline(always)]
    pub fn to_integer(self, bits: u64) -> u64 {
        let spare = 64 - 8 * self.bytes();
        match self {
            Self::BOOL => (bits != 0).into(),
            _ if self.is_signed() => ((bits << spare) as i64 >> spare) as u64,
            _ => bits,
        }
    }

    /// The bits of an integer, wrapped, or of a truth value.
    #[inline(always)]
    pub fn from_integer(self, value: u64) -> u64 {
        match self {
            Self::BOOL => (value != 0).into(),
            _ => value & u64::MAX >> (64 - 8 * self.bytes()),
        }
    }

    /// The value of a number that is not wide.
    #[inline(always)]
    pub fn to_f32<A: Arithmetic>(self, bits: u32) -> f32 {
        let spare = 32 - 8 * self.bytes().min(4);
        match self {
            Self::F32 | Self::BF16 => f32::from_bits(bits << spare),
            Self::BOOL => f32::from(bits != 0),
            _ if self.is_float() => A::widen(self, bits),
            _ if self.is_signed() => ((bits << spare) as i32 >> spare) as f32,
            _ => bits as i32 as f32,
        }
    }

    /// The value of an `f16` or an 8-bit float.
    #[inline(always)]
    pub fn widen(self, bits: u32) -> f32 {
        let ((mantissa, bias, most), sign) = (self.format(), 8 * self.bytes() - 1);
        let size = bits & ((1 << sign) - 1);
        let normal = (size << (23 - mantissa)) + ((127 - bias) << 23);
        // A subnormal value is that with the least normal exponent, less the implied one.
        let least = f32::from_bits((128 - bias) << 23);
        let subnormal = (f32::from_bits(normal + (1 << 23)) - least).to_bits();
        let special = normal | f32::INFINITY.to_bits();
        let value = if size >> mantissa == 0 {
            subnormal
        } else if size > most {
            special
        } else {
            normal
        };
        f32::from_bits(value | (bits >> sign) << 31)
    }

    /// The nearest float of one or two bytes, ties to even. E4M3 has no infinity, and saturates.
    #[inline(always)]
    pub fn narrow(self, value: f32) -> u32 {
        let ((mantissa, bias, most), sign) = (self.format(), 8 * self.bytes() - 1);
        let (size, cut) = (value.to_bits() & !SIGN, 23 - mantissa);
        let even = size + ((1 << (cut - 1)) - 1) + (size >> cut & 1);
        let normal = even.wrapping_sub((127 - bias) << 23) >> cut;
        // An addition rounds a subnormal value, to the last place of this number.
        let rounder = f32::from_bits((128 - bias + cut) << 23);
        let subnormal = (value.abs() + rounder)
            .to_bits()
            .wrapping_sub(rounder.to_bits());
        let rounded = if self != Self::BF16 && size < (128 - bias) << 23 {
            subnormal
        } else {
            normal
        };
        let bounded = rounded.min(most + u32::from(self != Self::E4M3));
        (if value.is_nan() {
            (1 << sign) - 1
        } else {
            bounded
        }) | (value.to_bits() >> 31) << sign
    }

    /// The bits of a number that is not wide: as `as` gives them, or the nearest finite one if it `saturates`.
    #[inline(always)]
    pub fn from_f32<A: Arithmetic>(self, value: f32, saturates: bool) -> u32 {
        if self == Self::BOOL {
            return (value != 0.0).into();
        }
        if !self.is_float() {
            let count = 1u32.wrapping_shl(8 * self.bytes());
            let least = if self.is_signed() {
                -((count / 2) as i32)
            } else {
                0
            };
            let value = if value.is_nan() {
                0.0
            } else {
                A::clamp(value, least as f32, (least + count as i32 - 1) as f32)
            };
            let value = if saturates { value } else { A::truncate(value) };
            return (value + ROUNDER).to_bits() & (count - 1);
        }
        let (mantissa, bias, most) = self.format();
        let most = match self {
            Self::F32 => f32::MAX,
            _ => f32::from_bits((most << (23 - mantissa)) + ((127 - bias) << 23)),
        };
        let value = if saturates && self != Self::E4M3 {
            A::clamp(value, -most, most)
        } else {
            value
        };
        if self == Self::F32 {
            value.to_bits()
        } else {
            A::narrow(self, value)
        }
    }

    /// The value of any number. If it is to be rounded `again`, that comes out as one rounding would.
    #[inline(always)]
    pub fn to_f64<A: Arithmetic>(self, bits: u64, again: bool) -> f64 {
        // The bits that do not fit are folded into the last one that does.
        let folded = |size: u64| match again && size >> 53 != 0 {
            true => (size | ((size & 0x7ff) + 0x7ff)) & !0x7ff,
            false => size,
        };
        match self {
            Self::F64 => f64::from_bits(bits),
            Self::U64 => folded(bits) as f64,
            Self::I64 => (folded((bits as i64).unsigned_abs()) as f64)
                .copysign(f64::from_bits(bits & 1 << 63)),
            Self::U32 => f64::from(bits as u32),
            Self::I32 => f64::from(bits as i32),
            _ => self.to_f32::<A>(bits as u32).into(),
        }
    }

    /// An `f32` that [`Number::from_f32`] takes to the same number as `value` itself would give.
    #[inline(always)]
    pub fn by_way_of_f32(self, value: f64) -> f32 {
        let near = value as f32;
        // Rounding to an odd neighbour leaves a trace of what was lost.
        let is_past = f64::from(near).abs() > value.abs();
        let is_inexact = is_past || f64::from(near).abs() < value.abs();
        let odd = (near.to_bits() - u32::from(is_past)) | u32::from(is_inexact);
        if self == Self::F32 {
            near
        } else {
            f32::from_bits(odd)
        }
    }

    /// [`Number::from_f32`] for a wide number.
    #[inline(always)]
    pub fn from_f64<A: Arithmetic>(self, value: f64, saturates: bool) -> u64 {
        let whole = if saturates { A::round(value) } else { value };
        match self {
            Self::U32 => (whole as u32).into(),
            Self::I32 => (whole as i32 as u32).into(),
            Self::U64 => whole as u64,
            Self::I64 => whole as i64 as u64,
            _ => value.to_bits() - u64::from(saturates && value.is_infinite()),
        }
    }

    /// Its bits in the other byte order.
    #[inline(always)]
    pub fn swap(self, bits: u64) -> u64 {
        bits.swap_bytes() >> (64 - 8 * self.bytes())
    }
}
