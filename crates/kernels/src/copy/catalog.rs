//! The copy kernels that there are, and the constants that make each from its family's PTX.
//!
//! A family is compiled once. Where its code asks for a constant, the PTX has a name in
//! place of a number. The host fills those in before the driver compiles the text, and the
//! driver then folds away every branch on them. Shapes and strides are never constants, so
//! a new layout compiles nothing.

use core::fmt;
use core::mem::offset_of;

use restride_layout::Cache;
use restride_layout::convert::Number;

use super::params::{
    DIRECT_SHAPES, DirectMapParams, Features, MATRIX_SLOTS, MATRIX_WORDS, MapParams, NARROW_CELL,
    PAIRED_WORDS, PATTERNS, Stores,
};

/// The constant with this name.
#[cfg(target_arch = "nvptx64")]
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
#[cfg(target_arch = "nvptx64")]
pub(super) use constant;

/// Which body a kernel runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Family {
    /// Each thread moves words straight from source to destination.
    Direct,
    /// The direct body with room for any rank, at the price of a large parameter.
    Deep,
    /// Each block moves a tile through shared memory.
    Tile,
    /// Each thread rearranges a small box in registers.
    Shuffle,
    /// Each block gathers rows of words, with little setup.
    Matrix,
    /// The matrix body with conversions and indices.
    Map,
    /// Each thread converts and looks up cells, straight from source to destination.
    DirectMap,
    /// Each block gathers within a few rows that it holds in shared memory.
    Columns,
    /// Each thread fills cells of the destination from several sources.
    Join,
}

impl Family {
    /// Its entry point in the PTX. That for batches has `batch_` in front.
    pub fn entry(self) -> &'static str {
        match self {
            Self::Direct => "direct",
            Self::Deep => "deep",
            Self::Tile => "tile",
            Self::Shuffle => "shuffle",
            Self::Matrix => "matrix",
            Self::Map => "map",
            Self::DirectMap => "direct_map",
            Self::Columns => "columns",
            Self::Join => "join",
        }
    }

    /// Where its parameters have their [`Inputs`](super::params::Inputs), if they do.
    pub fn inputs_offset(self) -> Option<usize> {
        match self {
            Self::Map | Self::Columns => Some(offset_of!(MapParams, inputs)),
            Self::DirectMap => Some(offset_of!(DirectMapParams, inputs)),
            _ => None,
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
    /// The bytes in a load from the source, where the family does not settle that.
    pub load: Width,
    /// The loads or cells that a thread holds at once, likewise.
    pub slots: u32,
    /// The number of a shuffle's pattern, a direct kernel's threads if it has its own, or a join's count of strips. A matrix has its [`Stores`]
    /// here and a direct map its threads, and above those the types of any factors and indices.
    pub variant: u32,
    /// What a matrix, a map or a join does.
    pub features: Features,
}

impl Kernel {
    /// The direct, deep or tile kernel for these bytes in a word and in a store, if there is one.
    pub fn new(family: Family, word: usize, store: usize) -> Option<Self> {
        let packs = family == Family::Tile && (store == 16 || (word, store) == (1, 8));
        (store == word || packs).then(|| Self {
            family,
            word: Width::of(word),
            store: Width::of(store),
            load: Width::of(word),
            slots: 1,
            variant: 0,
            features: Features(0),
        })
    }

    /// The same direct kernel with its threads and slots as constants, so that a short walk is all
    /// that it reads of its parameters. Only the usual shapes have one, and a batch needs none.
    #[must_use]
    pub fn shaped(self, threads: u32, slots: u32) -> Self {
        match self.family == Family::Direct && DIRECT_SHAPES.contains(&(threads, slots)) {
            true => Self {
                slots,
                variant: threads,
                ..self
            },
            false => self,
        }
    }

    /// The shuffle kernel for the pattern with this number.
    pub fn shuffle(number: usize) -> Self {
        let pattern = &PATTERNS[number];
        let [store, load] = pattern.accesses;
        Self {
            family: Family::Shuffle,
            word: Width::of(pattern.word),
            store: Width::of(store),
            load: Width::of(load),
            slots: (pattern.bytes() / load) as u32,
            variant: number as u32,
            features: Features(0),
        }
    }

    /// The matrix kernel whose threads hold so many cells of `cell` bytes, if there is one.
    pub fn matrix(
        word: usize,
        cell: usize,
        slots: u32,
        stores: Stores,
        features: Features,
    ) -> Option<Self> {
        let most = (MATRIX_WORDS * word / cell).min(MATRIX_SLOTS);
        let is_cell = cell == 16 || (cell == NARROW_CELL && word <= cell);
        (is_cell && slots.is_power_of_two() && slots as usize <= most).then(|| Self {
            family: Family::Matrix,
            word: Width::of(word),
            store: Width::of(cell),
            load: Width::of(word),
            slots,
            variant: stores as u32,
            features,
        })
    }

    /// The map kernel for words of these bytes in the destination and the source, whose threads hold
    /// cells of `cell` bytes: as near to so many `slots` as they can.
    pub fn map(
        [word, load]: [usize; 2],
        cell: usize,
        slots: usize,
        stores: Stores,
        features: Features,
    ) -> Self {
        let packing = cell / word;
        // A conversion takes its words in fours.
        let least = if features.has(Features::CONVERTS) {
            4usize.div_ceil(packing)
        } else {
            1
        };
        Self {
            family: Family::Map,
            word: Width::of(word),
            store: Width::of(packing * word),
            load: Width::of(load),
            slots: (slots.next_power_of_two())
                .clamp(least, (MATRIX_WORDS / packing).min(MATRIX_SLOTS)) as u32,
            variant: stores as u32,
            features,
        }
    }

    /// The direct map kernel for such words, whose blocks of 128, 256 or 512 `threads` hold so many cells of
    /// `packing` words, if there is one.
    pub fn direct_map(
        [word, load]: [usize; 2],
        packing: usize,
        slots: u32,
        threads: u32,
        features: Features,
    ) -> Option<Self> {
        let loaded = if features.has(Features::LOADS_CELLS) {
            packing * load
        } else {
            2 * load
        };
        let fits = loaded.max(packing * word) <= 16
            && slots as usize <= MATRIX_SLOTS.min(MATRIX_WORDS / packing);
        fits.then(|| Self {
            family: Family::DirectMap,
            word: Width::of(word),
            store: Width::of(packing * word),
            load: Width::of(load),
            slots,
            variant: (threads / 128).ilog2(),
            features,
        })
    }

    /// The threads in a direct map's block.
    #[inline(always)]
    pub fn threads(self) -> u32 {
        128 << (self.variant & 3)
    }

    /// The words in a cell, as a width.
    #[inline(always)]
    pub fn packing(self) -> Width {
        Width(self.store.0.wrapping_sub(self.word.0))
    }

    /// The source bytes of a cell.
    #[inline(always)]
    pub(super) fn loaded_width(self) -> Width {
        Width(self.load.0.wrapping_add(self.packing().0))
    }

    /// The same map with these types of scale and offset, and of each side's indices.
    #[must_use]
    pub fn with_inputs(self, [scale, offset]: [Number; 2], indices: [Option<Number>; 2]) -> Self {
        let [dst, src] = indices.map(|number| number.unwrap_or(Number::U8));
        let variant = self.variant | scale.0 << 2 | offset.0 << 7 | dst.0 << 12 | src.0 << 17;
        Self { variant, ..self }
    }

    /// The type of a side's indices. `U8` means that it has none.
    #[inline(always)]
    pub(super) fn index(self, side: usize) -> Number {
        self.factor(2 + side)
    }

    /// The type of a map's scale or, `at` 1, of its offset.
    #[inline(always)]
    pub(super) fn factor(self, at: usize) -> Number {
        Number(self.variant >> (2 + 5 * at) & 31)
    }

    /// Whether batches use it. Their blocks are too many for setup to show.
    pub fn batches(self) -> bool {
        matches!(self.family, Family::Direct | Family::Deep | Family::Tile) && self.variant == 0
    }

    /// Whether a matrix or a map stores in this way.
    #[inline(always)]
    pub fn stores(self, stores: Stores) -> bool {
        self.variant & 3 == stores as u32
    }

    /// The registers that a thread should get, if it holds so much that it needs over the 32 which fill
    /// a multiprocessor. Left alone, `ptxas` would keep to those by waiting for some loads before the others.
    pub fn registers(self) -> Option<u32> {
        let packing = self.packing().bytes();
        // A ragged cell is two loads. A conversion holds both beside its words, and a copy needs no help.
        let is_ragged = self.features.has(Features::RAGGED);
        let loaded = match self.features.has(Features::LOADS_CELLS) {
            true if is_ragged && !self.features.has(Features::CONVERTS) => return None,
            true => self.load.times(packing) << u32::from(is_ragged),
            false => packing * self.load.bytes().max(4),
        };
        let conversion = self.features.conversion();
        let factors = match conversion.rescales {
            true if conversion.factor() == Number::F64 => 8,
            _ => 0,
        };
        let least = if conversion.rescales { 40 } else { 0 };
        // Addresses and counts take about 24.
        let registers = (24 + self.slots * loaded / 4 + factors)
            .max(least)
            .next_multiple_of(8);
        (matches!(self.family, Family::Matrix | Family::Map) && registers > 32).then_some(registers)
    }

    /// The columns kernel for these bytes in a word and in a load of a row.
    pub fn columns(word: usize, load: usize) -> Self {
        Self {
            family: Family::Columns,
            word: Width::of(word),
            store: Width::of(word),
            load: Width::of(load),
            slots: 1,
            variant: 0,
            features: Features(0),
        }
    }

    /// The join kernel for these bytes in a word and in a store, and so many strips.
    pub fn join([word, store]: [usize; 2], strips: usize, features: Features) -> Self {
        Self {
            family: Family::Join,
            word: Width::of(word),
            store: Width::of(store),
            load: Width::of(word),
            slots: 1 + u32::from(store / word <= PAIRED_WORDS),
            variant: strips as u32,
            features,
        }
    }

    /// The kernel with this name.
    #[cfg(not(target_arch = "nvptx64"))]
    pub fn named(name: &str) -> Option<Self> {
        let mut numbers = name
            .split('_')
            .skip(1)
            .filter_map(|number| number.parse::<u32>().ok());
        let [word, store, load, slots, variant, features] =
            [0; 6].map(|_| numbers.next().unwrap_or(1));
        let [word, store, load] = [word, store, load].map(|bytes| Width(bytes.trailing_zeros()));
        let open = [
            Family::Map,
            Family::DirectMap,
            Family::Columns,
            Family::Join,
        ]
        .map(|family| Self {
            family,
            word,
            store,
            load,
            slots,
            variant,
            features: Features(features),
        });
        Self::all()
            .chain(open)
            .find(|kernel| kernel.to_string() == name)
    }

    /// Every kernel that does plain copies.
    pub fn all() -> impl Iterator<Item = Self> {
        let widths = || [1, 2, 4, 8, 16].into_iter();
        let of = move |family| {
            widths().flat_map(move |word| {
                widths().filter_map(move |store| Self::new(family, word, store))
            })
        };
        let matrices = widths().flat_map(|word| {
            const RAGGED: u32 = Features::LINEAR | Features::RAGGED;
            const WHOLE: u32 = RAGGED | Features::LOADS_CELLS;
            let ways = [
                (Stores::Cells, 0),
                (Stores::Cells, RAGGED),
                (Stores::Chunks, 0),
                (Stores::Chunks, Features::LINEAR),
                (Stores::Words, 0),
                (Stores::Words, Features::LINEAR),
            ];
            let ways = ways
                .into_iter()
                .flat_map(|way| [(way, 16), (way, NARROW_CELL)]);
            let whole = [WHOLE, WHOLE | Features::REVERSED].map(|it| ((Stores::Cells, it), 16));
            let square = [Stores::Chunks, Stores::Words].map(|it| ((it, Features::SQUARE), 16));
            let ways = (ways.chain(square)).chain(whole.into_iter().filter(move |_| word < 16));
            ways.flat_map(move |((stores, features), cell)| {
                (1..=4).filter_map(move |slots| {
                    Self::matrix(word, cell, slots, stores, Features(features))
                })
            })
        });
        let general = [Family::Direct, Family::Deep, Family::Tile]
            .into_iter()
            .flat_map(of);
        let shaped = of(Family::Direct)
            .flat_map(|it| DIRECT_SHAPES.map(|(threads, slots)| it.shaped(threads, slots)));
        general
            .chain(shaped)
            .chain((0..PATTERNS.len()).map(Self::shuffle))
            .chain(matrices)
    }

    /// The names that stand for its constants in the PTX, with their values.
    pub fn constants(self, cache: Cache) -> impl Iterator<Item = (&'static str, u32)> {
        [
            ("CONSTANT_WORD", self.word.0),
            ("CONSTANT_STORE", self.store.0),
            ("CONSTANT_CACHE", cache as u32),
            ("CONSTANT_LOAD", self.load.0),
            ("CONSTANT_SLOTS", self.slots),
            ("CONSTANT_FEATURES", self.features.0),
            ("CONSTANT_VARIANT", self.variant),
        ]
        .into_iter()
    }

    /// The kernel that is running.
    #[cfg(target_arch = "nvptx64")]
    #[inline(always)]
    pub(super) fn loaded(family: Family) -> Self {
        Self {
            family,
            word: Width(constant!("CONSTANT_WORD")),
            store: Width(constant!("CONSTANT_STORE")),
            load: Width(constant!("CONSTANT_LOAD")),
            slots: constant!("CONSTANT_SLOTS"),
            variant: constant!("CONSTANT_VARIANT"),
            features: Features(constant!("CONSTANT_FEATURES")),
        }
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}", self.family.entry(), self.word.bytes())?;
        match self.family {
            Family::Tile => write!(f, "_{}", self.store.bytes()),
            Family::Shuffle => write!(f, "_{}", self.variant),
            Family::Matrix | Family::Map | Family::DirectMap | Family::Columns | Family::Join => {
                let (store, load) = (self.store.bytes(), self.load.bytes());
                write!(
                    f,
                    "_{store}_{load}_{}_{}_{}",
                    self.slots, self.variant, self.features.0
                )
            }
            Family::Direct if self.variant != 0 => write!(f, "_{}_{}", self.variant, self.slots),
            Family::Direct | Family::Deep => Ok(()),
        }
    }
}
