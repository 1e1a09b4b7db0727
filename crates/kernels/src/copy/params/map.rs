//! Parameters of the kernels that also convert, rescale and look up indices.

use core::mem::offset_of;

use bytemuck::{Pod, Zeroable};
use restride_layout::convert::{Conversion, Number};

use super::{DIRECT_RANK, Digit, MatrixParams, Walk, starts_line};

/// The most bytes of a scale or an offset that ride in the parameters.
pub const INLINE_BYTES: usize = 64;

/// What a matrix, a map or a join kernel does, as the bits of one constant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Features(pub u32);

impl Features {
    /// It has a conversion, in the lower bits.
    pub const CONVERTS: u32 = 1 << 14;
    /// A cell's words lie side by side in the source, and are loaded together. It needs [`Self::LINEAR`].
    pub const LOADS_CELLS: u32 = 1 << 15;
    /// The scale or the offset changes within a cell.
    pub const FACTOR_PER_WORD: u32 = 1 << 16;
    /// The destination's words are not aligned.
    pub const UNALIGNED_DST: u32 = 1 << 17;
    /// The source's are not.
    pub const UNALIGNED_SRC: u32 = 1 << 18;
    /// The indexed axis is among the rows.
    pub const INDEXES_ROWS: u32 = 1 << 19;
    /// It is among the positions.
    pub const INDEXES_POSITIONS: u32 = 1 << 20;
    /// A join has one source, which its words and its rows each read in up to three ranges.
    pub const BANDS: u32 = 1 << 21;
    /// Some of its words get a constant.
    pub const FILLS: u32 = 1 << 22;
    /// Positions have one stride in the source, so loads need no table and no barrier before them.
    pub const LINEAR: u32 = 1 << 23;
    /// With that, cells are stored and loaded whole wherever rows start and end.
    pub const RAGGED: u32 = 1 << 24;
    /// Cells that are loaded together lie backwards in the source.
    pub const REVERSED: u32 = 1 << 25;
    /// Each row has one scale and offset, which its threads load for themselves.
    pub const OWN_FACTORS: u32 = 1 << 26;
    /// Its tiles have 32 rows of 8 cells a slot, so that their shape is a constant and loops unroll.
    pub const SQUARE: u32 = 1 << 27;

    /// Those of a conversion.
    pub fn converting(conversion: Conversion) -> Self {
        let flags = [
            conversion.swapped[0],
            conversion.swapped[1],
            conversion.rescales,
            conversion.to_complex,
        ];
        let flags = flags
            .into_iter()
            .rev()
            .fold(0, |bits, flag| bits << 1 | u32::from(flag));
        Self(conversion.numbers[0].0 | conversion.numbers[1].0 << 5 | flags << 10 | Self::CONVERTS)
    }

    /// Adds a feature if it is `wanted`.
    #[must_use]
    pub fn with(self, feature: u32, wanted: bool) -> Self {
        Self(self.0 | (feature * u32::from(wanted)))
    }

    /// Whether it has any of these.
    #[inline(always)]
    pub fn has(self, features: u32) -> bool {
        self.0 & features != 0
    }

    /// Its conversion. Without one, this is no use but to say that it does not rescale.
    #[inline(always)]
    pub fn conversion(self) -> Conversion {
        Conversion {
            numbers: [Number(self.0 & 31), Number(self.0 >> 5 & 31)],
            swapped: [self.has(1 << 10), self.has(1 << 11)],
            rescales: self.has(1 << 12),
            to_complex: self.has(1 << 13),
        }
    }
}

/// A scale or an offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Factor {
    /// The address of its first element, or that element's offset in `inline`.
    pub address: u64,
    /// Whether it lies in `inline`.
    pub is_inline: u64,
}

/// The indices of one side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Lookup {
    /// The address of the first, or zero if the side has none.
    pub address: u64,
    /// The bytes from one to the next.
    pub stride: i64,
    /// The side's own stride along the axis.
    pub slice_stride: i64,
    /// Its extent there.
    pub slices: u64,
    /// What a negative one has added: that extent, or zero if it skips its slice.
    pub wrap: u64,
    /// Row, position or cell to its place on the indexed axis.
    pub place: Digit,
    /// How many of those lie between one place and the next.
    pub place_step: u32,
}

/// What a map reads beside its source. The host fills in the addresses for each call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Inputs {
    /// The destination's indices and the source's.
    pub lookups: [Lookup; 2],
    /// The scale and the offset.
    pub factors: [Factor; 2],
    /// Row or cell to their offsets.
    pub factor_walk: Walk<2, DIRECT_RANK>,
    /// Where an index that is out of range is reported: as its place with the side above
    /// that, the extent, and its value in the upper half.
    pub faults: u64,
    /// It is zero.
    pub padding: u64,
    /// The factors' values, if they are few and on the host.
    pub inline: [[u8; INLINE_BYTES]; 2],
}

/// Parameters of the direct map kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct DirectMapParams {
    /// Cell to destination and source offsets. An indexed side does not move along the indexed axis.
    pub cells: Walk<2, DIRECT_RANK>,
    /// The source bytes from one word of a cell to the next.
    pub src_stride: i64,
    /// The words in the last cell of a ragged row.
    pub last_words: u32,
    /// It is zero.
    pub padding: u32,
    /// Its indices and factors.
    pub inputs: Inputs,
}

/// Parameters of the map kernel.
///
/// A tile's scales and offsets are loaded once, into a table in shared memory. It has an entry
/// for each cell, word or *group* of rows only as far as they differ. A group is the rows that follow each
/// other with the same factors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct MapParams {
    /// The copy itself. An indexed side's walks do not move along the indexed axis.
    pub matrix: MatrixParams,
    /// Its indices and factors.
    pub inputs: Inputs,
    /// The shared offset of the table of factors.
    pub factor_table: u32,
    /// Its entries.
    pub factor_entries: u32,
    /// The entries from one cell to the next, one word of a cell to the next, and one group to the next.
    pub factor_steps: [u32; 3],
    /// An entry's cell, word and group.
    pub factor_digits: [Digit; 3],
    /// The rows in a group.
    pub group: u32,
    /// Row to its place within its group.
    pub within_group: Digit,
    /// Row, counted from the start of the tile's first group, to its group in the table.
    pub factor_row: Digit,
    /// It is zero.
    pub padding: u32,
    /// Position to the factors' offsets.
    pub factor_positions: Walk<2, DIRECT_RANK>,
}

const _: () = assert!(starts_line(offset_of!(MapParams, inputs)));
const _: () = assert!(starts_line(offset_of!(MapParams, factor_table)));
const _: () = assert!(starts_line(offset_of!(DirectMapParams, inputs)));
