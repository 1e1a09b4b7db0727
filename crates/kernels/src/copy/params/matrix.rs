//! Parameters of the matrix kernel.

use core::mem::offset_of;

use bytemuck::{Pod, Zeroable};

use super::{Divisor, Walk, starts_line};

/// The most cells that a thread loads at once.
pub const MATRIX_SLOTS: usize = 4;
/// The most words in them.
pub const MATRIX_WORDS: usize = 16;
/// The bytes in a narrow cell. Its lanes lie closer than those of 16, and each waits for fewer loads.
pub const NARROW_CELL: usize = 4;
/// The axes that positions have room for.
pub const POSITION_RANK: usize = 8;

/// How the matrix kernel stores its cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Stores {
    /// Each by the thread that loaded it. Rows must have no gaps, and be aligned unless it is ragged.
    Cells,
    /// By way of shared memory, in aligned chunks. Rows must have no gaps.
    Chunks,
    /// By way of shared memory, word by word.
    Words,
}

/// Parameters of the matrix kernel.
///
/// Each word has a row and a position, and its offsets are the sums of theirs. Positions run
/// over the destination's fastest axes, and rows over all others, in the source's order. A *cell*
/// is the positions that fill one store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct MatrixParams {
    /// Block index to its tile's number on the slower side.
    pub by_tiles: Divisor,
    /// The tiles on the faster side.
    pub tiles: u32,
    /// Whether that is the rows.
    pub rows_first: u16,
    /// Whether the tables count from each tile's first position, so that their entries fit 31 bits.
    pub far: u16,
    /// The positions from one tile to the next.
    pub step: u32,
    /// The positions that a tile loads: its step and its halo.
    pub reach: u32,
    /// The positions in a row.
    pub length: u32,
    /// The source bytes from one position to the next, if those are linear. For the table's offsets it is 1:
    /// a multiplication by it adds one to an address in one instruction.
    pub src_stride: i32,
    /// How threads share the loads.
    pub loaders: Loaders,
    /// How they share stores from shared memory.
    pub storers: Storers,
    /// In a ragged copy, a row's cells start so early that these bits of their address are clear.
    pub skew_mask: u16,
    /// The most positions that this adds to a row.
    pub slack: u16,
    /// The shared offset of the table of source offsets, which follows that of rows.
    pub src_table: u16,
    /// That of the table of destination offsets, for [`Stores::Words`].
    pub dst_table: u16,
    /// That of the cells.
    pub cells: u32,
    /// The shared bytes from one row of cells to the next.
    pub pitch: u32,
    /// The source's first byte and its end, from its first word.
    pub src_span: [i64; 2],
    /// Position to destination and source offsets.
    pub positions: Walk<2, POSITION_RANK>,
    /// Row to destination and source offsets.
    pub rows: Walk<2, 24>,
}

const _: () = assert!(starts_line(offset_of!(MatrixParams, loaders)));
const _: () = assert!(starts_line(offset_of!(MatrixParams, positions)));
const _: () = assert!(starts_line(offset_of!(MatrixParams, rows)));

/// How a block's threads share the loads of a tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Loaders {
    /// The rows in a tile.
    pub height: u16,
    /// The threads that load each row.
    pub lanes: u16,
    /// Whether neighbouring threads load neighbouring cells of a row, rather than neighbouring rows.
    pub along: u16,
    /// How many do: `lanes` or `height`.
    pub side: u16,
    /// Divides by `side`.
    pub by_side: Divisor,
}

impl Loaders {
    /// Those of a [square](super::Features::SQUARE) kernel.
    pub const SQUARE: Self = Self::new(32, 8, false);

    /// From the fields of these names.
    pub const fn new(height: usize, lanes: usize, along: bool) -> Self {
        let side = if along { lanes } else { height };
        Self {
            height: height as u16,
            lanes: lanes as u16,
            along: along as u16,
            side: side as u16,
            by_side: Divisor::new(side as u32),
        }
    }
}

/// How a block's threads share work along rows that lie in shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Storers {
    /// The threads for each row.
    pub width: u32,
    /// The rows that they take at once.
    pub depth: u32,
    /// Divides by `width`.
    pub by_width: Divisor,
}

impl Storers {
    /// Those of a [square](super::Features::SQUARE) kernel that stores words.
    pub const SQUARE: Self = Self::new(32, 256);

    /// For a block of so many threads.
    pub const fn new(width: usize, threads: usize) -> Self {
        Self {
            width: width as u32,
            depth: (threads / width) as u32,
            by_width: Divisor::new(width as u32),
        }
    }
}
