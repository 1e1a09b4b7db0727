//! Parameters of the shuffle kernel, and the boxes that it can rearrange.

use core::mem::offset_of;

use bytemuck::{Pod, Zeroable};

use super::{Walk, starts_line};

/// The most bytes in a box.
pub const BOX_BYTES: usize = 128;

/// Parameters of the shuffle kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct ShuffleParams {
    /// From the first words to the first store and the first load.
    pub shifts: [i64; 2],
    /// From each store of a box to the next, and from each load.
    pub pitches: [i64; 2],
    /// Box index to the offsets of its first store and its first load.
    pub boxes: Walk<2, 8>,
}

const _: () = assert!(starts_line(offset_of!(ShuffleParams, boxes)));

/// How the source holds a box.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrangement {
    /// With its axes exchanged.
    Transposed,
    /// With its first axis reversed.
    FirstFlipped,
    /// With its second axis reversed.
    SecondFlipped,
}

/// A box of words with two axes, of which the first is the destination's fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pattern {
    /// The bytes in a word.
    pub word: usize,
    /// The words along each axis.
    pub extents: [usize; 2],
    /// Where the source has them.
    pub arrangement: Arrangement,
    /// The bytes in each store and in each load.
    pub accesses: [usize; 2],
}

impl Pattern {
    /// The bytes in the box.
    pub const fn bytes(&self) -> usize {
        self.word * self.extents[0] * self.extents[1]
    }

    /// The place among the loaded words of the one that is stored as number `stored`.
    pub const fn source_of(&self, stored: usize) -> usize {
        let [width, height] = self.extents;
        let (x, y) = (stored % width, stored / width);
        match self.arrangement {
            Arrangement::Transposed => x * height + y,
            Arrangement::FirstFlipped => y * width + (width - 1 - x),
            Arrangement::SecondFlipped => (height - 1 - y) * width + x,
        }
    }
}

macro_rules! patterns {
    ($($arrangement:ident: $($word:literal $width:literal $height:literal $accesses:expr),*;)*) => {
        &[$($(Pattern {
            word: $word,
            extents: [$width, $height],
            arrangement: Arrangement::$arrangement,
            accesses: $accesses,
        },)*)*]
    };
}

/// Every pattern: its word, its two extents, and its store and load.
pub const PATTERNS: &[Pattern] = patterns! {
    // Matrices.
    Transposed: 1 16 8 [16, 8], 1 8 8 [8, 8], 1 8 4 [8, 4], 1 4 4 [4, 4],
        2 8 8 [16, 16], 2 8 4 [16, 8], 2 4 8 [8, 16], 2 4 4 [8, 8], 2 8 2 [16, 4], 2 2 2 [4, 4],
        4 4 4 [16, 16], 4 4 2 [16, 8], 4 2 4 [8, 16], 4 2 2 [8, 8], 8 2 2 [16, 16];
    // A few channels, from pixels to planes.
    Transposed: 1 16 2 [16; 2], 1 16 3 [16; 2], 1 16 4 [16; 2], 1 4 2 [4; 2], 1 4 3 [4; 2],
        2 8 2 [16; 2], 2 8 3 [16; 2], 2 8 4 [16; 2], 4 4 2 [16; 2], 4 4 3 [16; 2], 8 2 3 [16; 2];
    // And back.
    Transposed: 1 2 8 [16, 8], 1 3 16 [16; 2], 1 4 4 [16, 4], 1 3 4 [4; 2],
        2 2 4 [16, 8], 2 3 8 [16; 2], 2 4 2 [16, 4], 4 2 2 [16, 8], 4 3 4 [16; 2], 8 3 2 [16; 2];
    // Reversed rows, then reversed pairs and channels.
    FirstFlipped: 1 16 1 [16; 2], 1 4 1 [4; 2], 2 8 1 [16; 2], 2 2 1 [4; 2], 4 4 1 [16; 2], 8 2 1 [16; 2],
        1 2 8 [16; 2], 2 2 4 [16; 2], 4 2 2 [16; 2], 1 4 4 [16; 2],
        1 3 16 [16; 2], 1 3 4 [4; 2], 2 3 8 [16; 2], 4 3 4 [16; 2];
    // Mirrored pixels of three channels.
    SecondFlipped: 1 3 16 [16; 2], 1 3 4 [4; 2], 2 3 8 [16; 2], 4 3 4 [16; 2];
};
