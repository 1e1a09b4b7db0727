//! Parameters of the direct and deep kernels.

use bytemuck::{Pod, Zeroable};

use super::Walk;

/// The axes that the direct kernel has room for.
pub const DIRECT_RANK: usize = 6;
/// The axes that the deep kernel has room for: all that 2^31 words can have.
pub const DEEP_RANK: usize = 31;
/// The most words that one thread of the direct kernel moves.
pub const DIRECT_SLOTS: usize = 4;

/// Parameters of the direct and deep kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct DirectParams<const N: usize> {
    /// Threads in a block.
    pub threads: u32,
    /// Words that each thread moves.
    pub slots: u32,
    /// Word index to destination and source offsets.
    pub words: Walk<2, N>,
}

// SAFETY: every field is `Zeroable`.
unsafe impl<const N: usize> Zeroable for DirectParams<N> {}
// SAFETY: `repr(C)`, every field is `Pod`, and two `u32` fill the eight bytes
// before the walk.
unsafe impl<const N: usize> Pod for DirectParams<N> {}
