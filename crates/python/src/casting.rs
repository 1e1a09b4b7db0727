//! Which conversions a call allows, by NumPy's names.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use restride::DType;

/// Each allows all that those before it do.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub(crate) enum Casting {
    No,
    /// Only the byte order may change.
    Equiv,
    /// No value may change. As in NumPy, 64-bit integers may go to `float64` too.
    #[default]
    Safe,
    /// Also to a smaller type of the same kind or of a later one.
    SameKind,
    Unsafe,
}

const NAMES: [(Casting, &str); 5] = [
    (Casting::No, "no"),
    (Casting::Equiv, "equiv"),
    (Casting::Safe, "safe"),
    (Casting::SameKind, "same_kind"),
    (Casting::Unsafe, "unsafe"),
];

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Kind {
    Bool,
    Unsigned,
    Signed,
    Float,
    Complex,
}

/// A type's kind, its significant bits, and the power of two that its values stay under.
fn describe(dtype: DType) -> Option<(Kind, u32, u32)> {
    use Kind::*;
    const TYPES: [(DType, Kind, u32, u32); 17] = [
        (DType::F32, Float, 24, 128),
        (DType::F16, Float, 11, 16),
        (DType::BF16, Float, 8, 128),
        (DType::F64, Float, 53, 1024),
        (DType::F8E4M3, Float, 4, 9),
        (DType::F8E5M2, Float, 3, 16),
        (DType::U8, Unsigned, 8, 8),
        (DType::U16, Unsigned, 16, 16),
        (DType::U32, Unsigned, 32, 32),
        (DType::U64, Unsigned, 64, 64),
        (DType::I8, Signed, 7, 7),
        (DType::I16, Signed, 15, 15),
        (DType::I32, Signed, 31, 31),
        (DType::I64, Signed, 63, 63),
        (DType::BOOL, Bool, 1, 1),
        (DType::COMPLEX64, Complex, 24, 128),
        (DType::COMPLEX128, Complex, 53, 1024),
    ];
    let found = TYPES
        .iter()
        .find(|it| it.0 == dtype || it.0 == dtype.swapped())?;
    Some((found.1, found.2, found.3))
}

impl Casting {
    pub(crate) fn parse(name: &str) -> PyResult<Self> {
        let found = NAMES
            .iter()
            .find(|known| known.1 == name)
            .map(|known| known.0);
        found.ok_or_else(|| {
            let names = NAMES.map(|known| known.1);
            PyValueError::new_err(format!("casting is one of {names:?}, not {name:?}"))
        })
    }

    /// The strictest rule that allows it.
    fn needed(to: DType, from: DType) -> Self {
        match describe(to).zip(describe(from)) {
            _ if to == from => Self::No,
            _ if to == from.swapped() => Self::Equiv,
            Some((to, from)) if to.0 < from.0 => Self::Unsafe,
            Some((to, from)) if (to.1 >= from.1 || to.1 == 53) && to.2 >= from.2 => Self::Safe,
            Some(_) => Self::SameKind,
            None => Self::Unsafe,
        }
    }

    #[inline]
    pub(crate) fn check(self, to: DType, from: DType) -> PyResult<()> {
        if to == from || Self::needed(to, from) <= self {
            return Ok(());
        }
        let [given, needed] = [self, Self::needed(to, from)].map(|rule| NAMES[rule as usize].1);
        Err(PyTypeError::new_err(format!(
            "cannot cast {from} to {to} with casting={given:?}; that takes casting={needed:?}"
        )))
    }
}
