//! Conversions by exact comparison with tables of every value, where the library works on bits.

use std::cmp::Ordering;
use std::sync::LazyLock;

use restride::DType;
use serde::{Deserialize, Serialize};

macro_rules! types {
    ($($variant:ident $name:literal $dtype:ident),*) => {
        /// A type that converts, by NumPy's name.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum Type {
            $(#[doc = $name] #[serde(rename = $name)] $variant,)*
        }

        impl Type {
            /// Each one.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The library's name for it.
            pub fn dtype(self) -> DType {
                match self {
                    $(Self::$variant => DType::$dtype,)*
                }
            }
        }
    };
}
types!(Bool "bool" BOOL, U8 "uint8" U8, U16 "uint16" U16, U32 "uint32" U32, U64 "uint64" U64,
    I8 "int8" I8, I16 "int16" I16, I32 "int32" I32, I64 "int64" I64,
    E4M3 "float8_e4m3fn" F8E4M3, E5M2 "float8_e5m2" F8E5M2, F16 "float16" F16, BF16 "bfloat16" BF16,
    F32 "float32" F32, F64 "float64" F64, C64 "complex64" COMPLEX64, C128 "complex128" COMPLEX128);

/// A number, with nothing lost.
#[derive(Clone, Copy, Debug)]
pub enum Value {
    /// An integer or a truth value.
    Whole(i128),
    /// A float.
    Float(f64),
}

/// The positive finite values of a small float in the order of their bits, and then the
/// value that would come next if the exponent had no end.
fn table(mantissa: u32, bias: i32, finite: u32) -> Vec<f64> {
    let value = |code: u32| {
        let (exponent, fraction) = ((code >> mantissa) as i32, code % (1 << mantissa));
        let whole = fraction + (u32::from(exponent > 0) << mantissa);
        f64::from(whole) * 2f64.powi(exponent.max(1) - bias - mantissa as i32)
    };
    (0..=finite).map(value).collect()
}

impl Value {
    fn float(self) -> f64 {
        match self {
            Self::Whole(whole) => whole as f64,
            Self::Float(float) => float,
        }
    }

    /// Compares its size with a positive float.
    fn compare(self, other: f64) -> Ordering {
        match self {
            Self::Whole(whole) if whole.abs() >> 53 != 0 => whole.abs().cmp(&(other as i128)),
            _ => self.float().abs().total_cmp(&other),
        }
    }
}

impl Type {
    /// The bytes in an element.
    pub fn size(self) -> usize {
        self.dtype().size()
    }

    /// The type of each number in an element.
    #[must_use]
    pub fn part(self) -> Self {
        match self {
            Self::C64 => Self::F32,
            Self::C128 => Self::F64,
            real => real,
        }
    }

    /// Whether an element has two numbers.
    pub fn is_complex(self) -> bool {
        self.part() != self
    }

    fn values(self) -> Option<&'static [f64]> {
        static TABLES: LazyLock<[Vec<f64>; 4]> = LazyLock::new(|| {
            [
                table(3, 7, 0x7f),
                table(2, 15, 0x7c),
                table(10, 15, 0x7c00),
                table(7, 127, 0x7f80),
            ]
        });
        let at = [Self::E4M3, Self::E5M2, Self::F16, Self::BF16]
            .iter()
            .position(|&it| it == self)?;
        Some(&TABLES[at])
    }

    /// The least and the greatest value of an integer.
    fn range(self) -> Option<(i128, i128)> {
        let count = 1i128 << (8 * self.part().size());
        match self {
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => Some((0, count - 1)),
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => Some((-count / 2, count / 2 - 1)),
            _ => None,
        }
    }

    /// The value of one number.
    pub fn decode(self, bits: u64) -> Value {
        if let Some((least, most)) = self.range() {
            let whole = i128::from(bits);
            return Value::Whole(if whole > most {
                whole + 2 * least
            } else {
                whole
            });
        }
        let Some(values) = self.values() else {
            return match self {
                Self::Bool => Value::Whole((bits != 0).into()),
                Self::F32 => Value::Float(f32::from_bits(bits as u32).into()),
                _ => Value::Float(f64::from_bits(bits)),
            };
        };
        let sign = 1 << (8 * self.size() - 1);
        let code = bits as usize % sign;
        let size = match code.cmp(&(values.len() - 1)) {
            Ordering::Less => values[code],
            Ordering::Equal if self != Self::E4M3 => f64::INFINITY,
            _ => f64::NAN,
        };
        Value::Float(if bits as usize >= sign { -size } else { size })
    }

    /// The bits of one number: as a cast gives them, or the nearest `finite` one.
    pub fn encode(self, value: Value, finite: bool) -> u64 {
        let float = value.float();
        if let Some((least, most)) = self.range() {
            let whole = match value {
                Value::Whole(whole) => whole,
                _ if finite => (float.round_ties_even() as i128).clamp(least, most),
                _ => (float as i128).clamp(least, most),
            };
            return (whole & (most - least)) as u64;
        }
        let Some(values) = self.values() else {
            let within = |most: f64| {
                if finite {
                    float.clamp(-most, most)
                } else {
                    float
                }
            };
            return match (self, value) {
                (Self::Bool, _) => (float != 0.0).into(),
                (Self::F32, Value::Whole(whole)) => (whole as f32).to_bits().into(),
                (Self::F32, _) => (within(f32::MAX.into()) as f32).to_bits().into(),
                _ => within(f64::MAX).to_bits(),
            };
        };
        let sign = 1 << (8 * self.size() - 1);
        if float.is_nan() {
            return sign - 1;
        }
        let most = values.len() - 1 - usize::from(finite || self == Self::E4M3);
        let below = values[..most].partition_point(|&it| value.compare(it).is_ge()) - 1;
        let is_up = match value.compare(values[below].midpoint(values[below + 1])) {
            Ordering::Equal => below % 2 == 1,
            order => order.is_gt(),
        };
        (below + usize::from(is_up)) as u64 + sign * u64::from(float.is_sign_negative())
    }

    /// Whether these bits are a NaN.
    pub fn is_nan(self, bits: u64) -> bool {
        self.decode(bits).float().is_nan()
    }

    /// One number of type `from` as this type. With a scale and an offset, it is rescaled.
    pub fn convert(self, from: Self, bits: u64, factors: Option<[f64; 2]>) -> u64 {
        let value = from.decode(bits);
        let Some([scale, offset]) = factors else {
            return self.encode(value, false);
        };
        let is_wide = |it: Self| it.size() >= 4 && it != Self::F32;
        let float = match is_wide(self) || is_wide(from) {
            true => value.float().mul_add(scale, offset),
            false => (value.float() as f32)
                .mul_add(scale as f32, offset as f32)
                .into(),
        };
        self.encode(Value::Float(float), true)
    }
}
