//! What converting one number means. Every fast path, on any processor, must agree with this.
//!
//! A number is decoded to an integer, an `f32` or an `f64`, perhaps rescaled there, and encoded.
//! So each type needs a decoder and an encoder, and no pair needs code of its own. It is not
//! a stable interface.

mod number;
mod standard;

pub use number::Number;

/// The operations that `core` lacks, and those that a processor may have an instruction for.
pub trait Arithmetic {
    /// `a * b + c`, rounded once.
    fn fused_32(a: f32, b: f32, c: f32) -> f32;
    /// The same.
    fn fused_64(a: f64, b: f64, c: f64) -> f64;
    /// The nearest integer towards zero.
    fn truncate(value: f32) -> f32;
    /// The nearest integer, ties to even.
    fn round(value: f64) -> f64;

    /// The nearest value from `least` to `most`, or a NaN for one.
    #[inline(always)]
    fn clamp(value: f32, least: f32, most: f32) -> f32 {
        let value = if value < least { least } else { value };
        if value > most { most } else { value }
    }

    /// [`Number::widen`].
    #[inline(always)]
    fn widen(number: Number, bits: u32) -> f32 {
        number.widen(bits)
    }

    /// [`Number::narrow`].
    #[inline(always)]
    fn narrow(number: Number, value: f32) -> u32 {
        number.narrow(value)
    }
}

/// What numbers are decoded to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pivot {
    /// 64 bits, as they are or extended.
    Integer,
    /// An `f32`.
    Single,
    /// An `f64`.
    Double,
}

/// How each source number becomes a destination element. Pairs have the destination first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Conversion {
    /// The two types.
    pub numbers: [Number; 2],
    /// Whether each has the other byte order.
    pub swapped: [bool; 2],
    /// Whether it multiplies and adds, and then rounds to the nearest finite value.
    pub rescales: bool,
    /// Whether a zero follows each result, as the imaginary part.
    pub to_complex: bool,
}

impl Conversion {
    /// A cast between numbers in this machine's byte order.
    #[inline(always)]
    pub const fn cast(dst: Number, src: Number) -> Self {
        Self {
            numbers: [dst, src],
            swapped: [false; 2],
            rescales: false,
            to_complex: false,
        }
    }

    /// The bytes of a destination and of a source element.
    #[inline(always)]
    pub const fn bytes(self) -> [usize; 2] {
        [
            (self.numbers[0].bytes() << self.to_complex as u32) as usize,
            self.numbers[1].bytes() as usize,
        ]
    }

    /// What it decodes to.
    #[inline(always)]
    pub fn pivot(self) -> Pivot {
        let [dst, src] = self.numbers;
        if !self.rescales && (dst == src || !(dst.is_float() || src.is_float())) {
            Pivot::Integer
        } else if dst.is_wide() || src.is_wide() {
            Pivot::Double
        } else {
            Pivot::Single
        }
    }

    /// The type that it takes its scale and offset in.
    #[inline(always)]
    pub fn factor(self) -> Number {
        if self.pivot() == Pivot::Double {
            Number::F64
        } else {
            Number::F32
        }
    }

    /// Converts one number. `factors` are the bits of the scale and the offset.
    #[inline(always)]
    pub fn apply<A: Arithmetic>(self, bits: u64, factors: [u64; 2]) -> u64 {
        let ([dst, src], rescales) = (self.numbers, self.rescales);
        let bits = if self.swapped[1] {
            src.swap(bits)
        } else {
            bits
        };
        let bits = 'encoded: {
            let single = match self.pivot() {
                Pivot::Integer => break 'encoded dst.from_integer(src.to_integer(bits)),
                Pivot::Single => {
                    let value = src.to_f32::<A>(bits as u32);
                    let factor = |at: usize| f32::from_bits(factors[at] as u32);
                    if rescales {
                        A::fused_32(value, factor(0), factor(1))
                    } else {
                        value
                    }
                }
                Pivot::Double => {
                    let value = src.to_f64::<A>(bits, !rescales && !dst.is_wide());
                    let factor = |at: usize| f64::from_bits(factors[at]);
                    let value = if rescales {
                        A::fused_64(value, factor(0), factor(1))
                    } else {
                        value
                    };
                    if dst.is_wide() {
                        break 'encoded dst.from_f64::<A>(value, rescales);
                    }
                    dst.by_way_of_f32(value)
                }
            };
            dst.from_f32::<A>(single, rescales).into()
        };
        if self.swapped[0] {
            dst.swap(bits)
        } else {
            bits
        }
    }
}
