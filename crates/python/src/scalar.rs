//! Python numbers as elements.

use num_complex::Complex;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyInt;
use restride::DType;

/// What a small float has beside its finite numbers.
#[derive(Clone, Copy, PartialEq)]
enum Specials {
    /// Infinities and NaNs, at the highest exponent.
    Ieee,
    /// One NaN of each sign, with all other bits set.
    TopNan,
    /// One NaN, in place of negative zero.
    ZeroNan,
    None,
}

/// Each small float's name, exponent bits, mantissa bits, bias and special values.
const FLOATS: [(&str, u32, u32, i32, Specials); 12] = [
    ("float16", 5, 10, 15, Specials::Ieee),
    ("bfloat16", 8, 7, 127, Specials::Ieee),
    ("float8_e3m4", 3, 4, 3, Specials::Ieee),
    ("float8_e4m3", 4, 3, 7, Specials::Ieee),
    ("float8_e5m2", 5, 2, 15, Specials::Ieee),
    ("float8_e4m3fn", 4, 3, 7, Specials::TopNan),
    ("float8_e4m3fnuz", 4, 3, 8, Specials::ZeroNan),
    ("float8_e4m3b11fnuz", 4, 3, 11, Specials::ZeroNan),
    ("float8_e5m2fnuz", 5, 2, 16, Specials::ZeroNan),
    ("float6_e2m3fn", 2, 3, 1, Specials::None),
    ("float6_e3m2fn", 3, 2, 3, Specials::None),
    ("float4_e2m1fn", 2, 1, 1, Specials::None),
];

/// The bits and the width of `value` in the small float of this name, rounded once, to even.
/// A type with no infinity saturates.
fn small_float(name: &str, value: f64) -> Option<PyResult<(u32, u32)>> {
    if name == "float8_e8m0fnu" {
        // It is an exponent alone, with no sign and no zero.
        let exponent = ((value.to_bits() + (1 << 51)) >> 52) as i32 - 1023;
        let bits = if value >= 0.0 {
            (exponent + 127).clamp(0, 254)
        } else {
            255
        };
        return Some(Ok((if value == 0.0 { 0 } else { bits as u32 }, 8)));
    }
    let &(_, exponents, mantissas, bias, specials) = FLOATS.iter().find(|it| it.0 == name)?;
    let (sign_bit, width) = (1 << (exponents + mantissas), 1 + exponents + mantissas);
    let infinity = sign_bit - (1 << mantissas);
    let (most, nan) = match specials {
        Specials::Ieee => (infinity, Some(infinity | 1 << (mantissas - 1))),
        Specials::TopNan => (sign_bit - 2, Some(sign_bit - 1)),
        Specials::ZeroNan => (sign_bit - 1, Some(sign_bit)),
        Specials::None => (sign_bit - 1, None),
    };
    if value.is_nan() {
        let none = || PyValueError::new_err(format!("{name} has no NaN"));
        return Some(nan.map(|nan| (nan, width)).ok_or_else(none));
    }
    // Numbers of one exponent are evenly spaced, and rounding up carries into the next.
    let exponent = ((value.abs().to_bits() >> 52) as i32 - 1023).clamp(1 - bias, 200);
    let steps = (value.abs() * 2f64.powi(mantissas as i32 - exponent)).round_ties_even() as u32;
    let bits = (((exponent + bias - 1) as u32) << mantissas)
        .saturating_add(steps)
        .min(most);
    let signed = value.is_sign_negative() && (bits > 0 || specials != Specials::ZeroNan);
    Some(Ok((if signed { bits | sign_bit } else { bits }, width)))
}

/// A number as a float that rounds to any narrower one as the number itself would.
fn real(value: &Bound<PyAny>) -> PyResult<f64> {
    let Some(whole) = value
        .cast::<PyInt>()
        .ok()
        .and_then(|it| it.extract::<i128>().ok())
    else {
        return value.extract();
    };
    // The bits that do not fit are folded into the last one that does.
    let (size, cut) = (
        whole.unsigned_abs(),
        75u32.saturating_sub(whole.unsigned_abs().leading_zeros()),
    );
    let kept = size >> cut | u128::from(size.trailing_zeros() < cut);
    Ok(((kept << cut) as f64).copysign(whole as f64))
}

/// The bytes of a number as one element. Each lane gets it.
pub(crate) fn encode(value: &Bound<PyAny>, dtype: DType) -> PyResult<Vec<u8>> {
    let name = dtype.to_string();
    let name = name
        .strip_suffix(&format!("x{}", dtype.lanes()))
        .unwrap_or(&name);
    macro_rules! convert {
        ($($name:literal: $type:ty),*) => {$(
            if name == $name {
                return Ok(bytemuck::bytes_of(&value.extract::<$type>()?).repeat(dtype.lanes()));
            }
        )*};
    }
    convert!("int8": i8, "int16": i16, "int32": i32, "int64": i64);
    convert!("uint8": u8, "uint16": u16, "uint32": u32, "uint64": u64);
    convert!("float64": f64, "complex64": Complex<f32>, "complex128": Complex<f64>);
    let (name, values) = match name {
        "bool" => return Ok(vec![u8::from(value.extract::<f64>()? != 0.0); dtype.size()]),
        "float32" => return Ok((real(value)? as f32).to_ne_bytes().repeat(dtype.lanes())),
        "complex32" => (
            "float16",
            value.extract().map(|it: Complex<f64>| vec![it.re, it.im])?,
        ),
        name => (name, vec![real(value)?]),
    };
    let (mut bytes, mut at) = (vec![0u8; dtype.size()], 0);
    for value in values.repeat(dtype.lanes()) {
        let none = || PyTypeError::new_err(format!("no Python number converts to {dtype}"));
        let (bits, width) = small_float(name, value).ok_or_else(none)??;
        for bit in 0..width {
            bytes[at / 8] |= ((bits >> bit & 1) as u8) << (at % 8);
            at += 1;
        }
    }
    Ok(bytes)
}
