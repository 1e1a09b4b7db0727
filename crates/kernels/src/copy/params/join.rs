//! Parameters of the join kernel.

use bytemuck::{Pod, Zeroable};

use super::{Divisor, Walk};

/// The most strips in one launch.
pub const STRIPS: usize = 8;
/// A thread moves two cells if each has at most so many words, and otherwise one.
pub const PAIRED_WORDS: usize = 4;

/// A range of the words of every row, and where those come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Strip {
    /// That of its first word in source row 0 of slab 0.
    pub address: u64,
    /// Its first word in a row. It ends where the next strip starts.
    pub start: u32,
    /// The source bytes from one word to the next.
    pub step: i32,
    /// Those from one row to the next.
    pub row_stride: i32,
    /// Unused.
    pub padding: u32,
}

/// A range of the words of every row, or of the rows of every slab, that one source fills.
/// Number `n` of them adds `first + n * step` to the source's address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Band {
    /// Its first word or row. It ends where the next band starts.
    pub start: u32,
    /// What number 0 would add.
    pub first: i32,
    /// The bytes from each to the next.
    pub step: i32,
}

/// Parameters of the join kernel.
///
/// The destination is *slabs* with no gaps in them, which are rows of words. A *cell* is the words that
/// fill one store, and may span rows. This is a slab of a padded image:
///
/// ```text
///            strip 0   strip 1   strip 2
///   band 0      4    |  3 4 5  |    4
///   band 1      1    |  0 1 2  |    1
///               4    |  3 4 5  |    4
///   band 2      1    |  0 1 2  |    1
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct JoinParams {
    /// In all slabs.
    pub cells: u32,
    /// In one.
    pub slab_cells: u32,
    /// Divides by that.
    pub by_slab_cells: Divisor,
    /// The words in one slab, whose last cell may lack some.
    pub slab_words: u32,
    /// The words in a row.
    pub width: u32,
    /// Divides by that.
    pub by_width: Divisor,
    /// For [`Features::BANDS`](super::Features::BANDS), those of words and those of rows, with rising starts.
    /// They stand in for the strips, and count from the first one's address.
    pub bands: [[Band; 3]; 2],
    /// For [`Features::FILLS`](super::Features::FILLS), the first and the count of the words and of the rows that are read.
    pub inside: [[u32; 2]; 2],
    /// What all other words get.
    pub value: [u32; 4],
    /// The last row of a slab.
    pub last_row: u32,
    /// Unused.
    pub padding: u32,
    /// Slab to the offsets of the destination and of each strip. It is short.
    pub slabs: Walk<{ STRIPS + 1 }, 2>,
    /// Those that the kernel has, with rising starts.
    pub strips: [Strip; STRIPS],
}
