//! Element types, at compile time and at run time.

use std::any::{TypeId, type_name};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use bytemuck::Pod;
use float8::{F8E4M3, F8E5M2};
use half::{bf16, f16};
use num_complex::Complex;
use restride_layout::convert::Number;

use crate::Error;

/// An element type known at run time, in DLPack's terms: a kind of number, its
/// width, and how many such numbers make one element.
///
/// ```
/// use restride::DType;
/// assert_eq!(DType::of::<f32>(), DType::F32);
/// assert_eq!(DType::of::<[f32; 3]>().to_string(), "float32x3");
/// assert_eq!("complex64".parse(), Ok(DType::COMPLEX64));
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct DType {
    pub(crate) code: u8,
    pub(crate) bits: u8,
    /// The unused bits that round an element up to whole bytes.
    padding: u8,
    /// Whether its numbers have the other byte order.
    pub(crate) swapped: bool,
    size: usize,
    /// Which type it is, if it is a Rust type that is no number.
    opaque: Option<&'static Opaque>,
}

struct Opaque {
    id: TypeId,
    name: fn() -> &'static str,
}

impl PartialEq for Opaque {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Opaque {}

impl Hash for Opaque {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

/// Whether two types are one. The sizes settle most at compile time.
#[inline(always)]
fn same<T: 'static, U: 'static>() -> bool {
    (const { size_of::<T>() == size_of::<U>() }) && TypeId::of::<T>() == TypeId::of::<U>()
}

/// Whether `T` is `S`, or an array of it with a length that [`DType::of`] knows.
#[inline(always)]
fn has_lanes_of<T: 'static, S: 'static>() -> bool {
    macro_rules! lengths {
        ($($length:literal)*) => { same::<T, S>() $(|| same::<T, [S; $length]>())* };
    }
    lengths!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 24 32 64 128)
}

/// What the name of a type in the other byte order starts with.
const SWAPPED: &str = "swapped ";

/// The name of each DLPack type code, and the width that the name implies.
pub(crate) const CODES: [(&str, Option<u8>); 19] = [
    ("int", None),
    ("uint", None),
    ("float", None),
    ("opaque", None),
    ("bfloat", None),
    ("complex", None),
    ("bool", Some(8)),
    ("float8_e3m4", Some(8)),
    ("float8_e4m3", Some(8)),
    ("float8_e4m3b11fnuz", Some(8)),
    ("float8_e4m3fn", Some(8)),
    ("float8_e4m3fnuz", Some(8)),
    ("float8_e5m2", Some(8)),
    ("float8_e5m2fnuz", Some(8)),
    ("float8_e8m0fnu", Some(8)),
    ("float6_e2m3fn", Some(6)),
    ("float6_e3m2fn", Some(6)),
    ("float4_e2m1fn", Some(4)),
    ("bcomplex", None),
];

macro_rules! scalars {
    ($($name:ident: $type:ty = $code:literal,)*) => {
        impl DType {
            $(
                #[doc = concat!("The type of `", stringify!($type), "`.")]
                pub const $name: Self = Self::new($code, 8 * size_of::<$type>() as u8, size_of::<$type>());
            )*

            /// The type of `T`. Arrays of up to 16, or of 24, 32, 64 or 128, of the types here
            /// have that many lanes. Any other type is *opaque*: it equals only itself, and
            /// DLPack calls it so.
            #[inline]
            pub fn of<T: Pod>() -> Self {
                $(if has_lanes_of::<T, $type>() {
                    return Self { size: size_of::<T>(), ..Self::$name };
                })*
                if same::<T, usize>() || same::<T, isize>() {
                    return Self::new(same::<T, usize>().into(), usize::BITS as u8, size_of::<T>());
                }
                let opaque = const { &Opaque { id: TypeId::of::<T>(), name: type_name::<T> } };
                Self { opaque: Some(opaque), ..Self::new(3, 8, size_of::<T>()) }
            }
        }
    };
}

scalars! {
    I8: i8 = 0,
    I16: i16 = 0,
    I32: i32 = 0,
    I64: i64 = 0,
    U8: u8 = 1,
    U16: u16 = 1,
    U32: u32 = 1,
    U64: u64 = 1,
    F16: f16 = 2,
    F32: f32 = 2,
    F64: f64 = 2,
    BF16: bf16 = 4,
    F8E4M3: F8E4M3 = 10,
    F8E5M2: F8E5M2 = 12,
    COMPLEX32: Complex<f16> = 5,
    COMPLEX64: Complex<f32> = 5,
    COMPLEX128: Complex<f64> = 5,
}

impl DType {
    /// One byte that is true unless zero. Rust's `bool` is not `Pod`; read it as `u8`.
    pub const BOOL: Self = Self::new(6, 8, 1);

    const fn new(code: u8, bits: u8, size: usize) -> Self {
        Self {
            code,
            bits,
            padding: 0,
            swapped: false,
            size,
            opaque: None,
        }
    }

    /// `bits` must not be zero.
    pub(crate) fn with_lanes(code: u8, bits: u8, lanes: u16) -> Self {
        let width = usize::from(bits) * usize::from(lanes);
        Self {
            padding: (width.wrapping_neg() % 8) as u8,
            ..Self::new(code, bits, width.div_ceil(8))
        }
    }

    pub(crate) fn is_padded(self) -> bool {
        self.padding != 0
    }

    /// An element of `size` lanes of `u8`.
    pub const fn bytes(size: usize) -> Self {
        Self::new(1, 8, size)
    }

    /// The same type in the other byte order. Only a cast reads or writes such numbers.
    ///
    /// ```
    /// use restride::{DType, Layout, Order, Place, View};
    ///
    /// let file = View::from_bytes(&[1, 2], Layout::c(&[1], 2)?, DType::I16.swapped())?;
    /// assert_eq!(file.cast_to::<f32>(Order::C, Place::Host)?.view().get(&[0])?, 258.0);
    /// # Ok::<(), restride::Error>(())
    /// ```
    #[must_use]
    pub const fn swapped(self) -> Self {
        Self {
            swapped: !self.swapped && self.bits > 8,
            ..self
        }
    }

    /// The type of its numbers, if they convert, and whether they are the parts of complex ones.
    pub(crate) fn number(self) -> Option<(Number, bool)> {
        let is_complex = self.code == Self::COMPLEX64.code;
        if is_complex && self.bits < 64 {
            return None;
        }
        let (code, bits) = if is_complex {
            (Self::F32.code, self.bits / 2)
        } else {
            (self.code, self.bits)
        };
        macro_rules! numbers {
            ($($dtype:ident $number:ident),*) => { [$((DType::$dtype.code, DType::$dtype.bits, Number::$number)),*] };
        }
        const NUMBERS: [(u8, u8, Number); 15] = numbers!(F32 F32, F16 F16, BF16 BF16, U8 U8, F64 F64, I8 I8, I16 I16,
            I32 I32, I64 I64, U16 U16, U32 U32, U64 U64, BOOL BOOL, F8E4M3 E4M3, F8E5M2 E5M2);
        let found = NUMBERS
            .iter()
            .find(|known| (known.0, known.1) == (code, bits));
        found.map(|known| (known.2, is_complex))
    }

    /// The bytes in one element.
    pub const fn size(self) -> usize {
        self.size
    }

    /// The numbers in one element.
    pub const fn lanes(self) -> usize {
        ((self.size as u128 * 8 - self.padding as u128) / self.bits as u128) as usize
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(opaque) = self.opaque {
            return f.write_str((opaque.name)());
        }
        f.write_str(if self.swapped { SWAPPED } else { "" })?;
        match CODES.get(usize::from(self.code)) {
            Some(&(name, bits)) if bits == Some(self.bits) => f.write_str(name)?,
            Some((name, _)) => write!(f, "{name}{}", self.bits)?,
            None => write!(f, "code{}_{}", self.code, self.bits)?,
        }
        match self.lanes() {
            1 => Ok(()),
            lanes => write!(f, "x{lanes}"),
        }
    }
}

impl FromStr for DType {
    type Err = Error;

    /// Reads the names that `Display` writes, such as `bfloat16` or `uint8x3`.
    fn from_str(name: &str) -> Result<Self, Error> {
        if let Some(name) = name.strip_prefix(SWAPPED) {
            return name.parse().map(Self::swapped);
        }
        let (scalar, lanes) = (name.rsplit_once('x'))
            .filter(|(scalar, _)| !scalar.ends_with("comple"))
            .and_then(|(scalar, lanes)| Some((scalar, lanes.parse().ok()?)))
            .unwrap_or((name, 1));
        let widths = |bits: Option<u8>| bits.map_or(vec![8, 16, 32, 64, 128], |bits| vec![bits]);
        let mut known = (0..)
            .zip(CODES)
            .flat_map(|(code, (_, bits))| widths(bits).into_iter().map(move |bits| (code, bits)));
        known
            .find(|&(code, bits)| Self::with_lanes(code, bits, 1).to_string() == scalar)
            .filter(|_| lanes > 0)
            .map(|(code, bits)| Self::with_lanes(code, bits, lanes))
            .ok_or_else(|| Error::UnknownDType(name.into()))
    }
}

impl fmt::Debug for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Stands in for the element type of an array or view that knows it only at run time.
#[derive(Debug)]
pub enum Dyn {}

/// What arrays and views can hold: any [`Pod`] type, or [`Dyn`].
pub trait Element: sealed::Sealed + 'static {}

impl<T: Pod> Element for T {}
impl Element for Dyn {}

mod sealed {
    use super::DType;

    pub trait Sealed {
        /// The type that elements must have, if there is one.
        fn dtype() -> Option<DType>;
    }

    impl<T: bytemuck::Pod> Sealed for T {
        fn dtype() -> Option<DType> {
            Some(DType::of::<T>())
        }
    }

    impl Sealed for super::Dyn {
        fn dtype() -> Option<DType> {
            None
        }
    }
}
