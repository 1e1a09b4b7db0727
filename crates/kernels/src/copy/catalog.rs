//! The copy kernels that there are, and the constants that make each from its family's PTX.
//!
//! A family is compiled once. Where its code asks for a constant, the PTX has a name in
//! place of a number. The host fills those in before the driver compiles the text, and the
//! driver then folds away every branch on them. Shapes and strides are never constants, so
//! a new layout compiles nothing.

use core::fmt;

/// Which body a kernel runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Family {
    /// Each thread moves words straight from source to destination.
    Direct,
    /// The direct body with room for any rank, at the price of a large parameter.
    Deep,
    /// Each block moves a tile through shared memory.
    Tile,
}

impl Family {
    /// Its entry point in the PTX. That for batches has `batch_` in front.
    pub fn entry(self) -> &'static str {
        match self {
            Self::Direct => "direct",
            Self::Deep => "deep",
            Self::Tile => "tile",
        }
    }
}

/// A number of bytes in one access: 1, 2, 4, 8 or 16.
///
/// It holds the logarithm, so that code which does not know it yet has only shifts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Width(pub(super) u32);

impl Width {
    /// `bytes` must be one of the five.
    #[inline(always)]
    pub const fn of(bytes: usize) -> Self {
        debug_assert!(bytes.is_power_of_two() && bytes <= 16);
        Self(bytes.trailing_zeros())
    }

    /// The number of bytes.
    #[inline(always)]
    pub fn bytes(self) -> u32 {
        self.times(1)
    }

    /// The bytes in `count` accesses.
    #[inline(always)]
    pub(super) fn times(self, count: u32) -> u32 {
        count.wrapping_shl(self.0)
    }

    /// The whole accesses in so many bytes.
    #[inline(always)]
    pub(super) fn count_in(self, bytes: u32) -> u32 {
        bytes.wrapping_shr(self.0)
    }
}

/// Evaluates `$body` with the bytes of a [`Width`] as a constant. Each use puts five
/// copies of it into the PTX, so it should be little more than one access.
macro_rules! with_width {
    ($width:expr, |$bytes:ident| $body:expr) => {
        with_width!(@ $width, $bytes, $body, 0 => 1, 1 => 2, 2 => 4, 3 => 8, _ => 16)
    };
    (@ $width:expr, $bytes:ident, $body:expr, $($log:pat => $value:literal),*) => {
        match $width.0 {
            $($log => {
                const $bytes: usize = $value;
                $body
            })*
        }
    };
}
pub(super) use with_width;

/// One kernel: a family with its constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Kernel {
    /// The body that it runs.
    pub family: Family,
    /// The bytes that move as a unit.
    pub word: Width,
    /// The bytes in its widest store.
    pub store: Width,
}

impl Kernel {
    /// The kernel of a family for these bytes in a word and in a store, if there is one.
    pub fn new(family: Family, word: usize, store: usize) -> Option<Self> {
        let packs = family == Family::Tile && (store == 16 || (word, store) == (1, 8));
        (store == word || packs).then(|| Self {
            family,
            word: Width::of(word),
            store: Width::of(store),
        })
    }

    /// Every kernel.
    pub fn all() -> impl Iterator<Item = Self> {
        let widths = || [1, 2, 4, 8, 16].into_iter();
        let of = move |family| {
            widths().flat_map(move |word| {
                widths().filter_map(move |store| Self::new(family, word, store))
            })
        };
        [Family::Direct, Family::Deep, Family::Tile]
            .into_iter()
            .flat_map(of)
    }

    /// The names that stand for its constants in the PTX, with their values.
    pub fn constants(self) -> impl Iterator<Item = (&'static str, u32)> {
        [
            ("CONSTANT_WORD", self.word.0),
            ("CONSTANT_STORE", self.store.0),
        ]
        .into_iter()
    }

    /// The kernel that is running.
    #[cfg(target_arch = "nvptx64")]
    #[inline(always)]
    pub(super) fn loaded(family: Family) -> Self {
        macro_rules! constant {
            ($name:literal) => {{
                let value: u32;
                // SAFETY: the host puts a number in the name's place.
                unsafe {
                    core::arch::asm!(
                        concat!("mov.u32 {}, ", $name, ";"),
                        out(reg32) value,
                        options(pure, nomem, nostack),
                    );
                }
                value
            }};
        }
        Self {
            family,
            word: Width(constant!("CONSTANT_WORD")),
            store: Width(constant!("CONSTANT_STORE")),
        }
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}", self.family.entry(), self.word.bytes())?;
        match self.family {
            Family::Tile => write!(f, "_{}", self.store.bytes()),
            Family::Direct | Family::Deep => Ok(()),
        }
    }
}
