//! Parameters of the direct and deep kernels.

use bytemuck::{Pod, Zeroable};

use super::Walk;

/// The axes that the direct kernel has room for.
pub const DIRECT_RANK: usize = 6;
/// The axes that the deep kernel has room for: all that 2^31 words can have.
pub const DEEP_RANK: usize = 31;
/// The most words that one thread of the direct kernel moves.
pub const DIRECT_SLOTS: usize = 4;

/// The threads and slots that the planner picks from.
pub const DIRECT_SHAPES: [(u32, u32); 6] =
    [(256, 1), (128, 1), (256, 2), (512, 1), (512, 2), (256, 4)];

/// Parameters of the direct and deep kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct DirectParams<const N: usize> {
    /// Word index to destination and source offsets.
    pub words: Walk<2, N>,
    /// Threads in a block, unless the kernel [has its own](crate::copy::Kernel::shaped).
    pub threads: u32,
    /// Words that each thread moves, likewise.
    pub slots: u32,
}

// SAFETY: every field is `Zeroable`.
unsafe impl<const N: usize> Zeroable for DirectParams<N> {}
// SAFETY: `repr(C)`, every field is `Pod`, and two `u32` fill the eight bytes
// after the walk.
unsafe impl<const N: usize> Pod for DirectParams<N> {}
