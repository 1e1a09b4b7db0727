//! What a batch's table holds beside its copies' parameters.

use bytemuck::{Pod, Zeroable};

/// The threads in every block of a batch.
pub const BATCH_THREADS: u32 = 256;

/// What one block of a batch does: one block of one copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Task {
    /// The address of the copy's first destination word.
    pub dst: u64,
    /// The address of its first source word.
    pub src: u64,
    /// Where its parameters lie in the batch's table, in units of eight bytes.
    pub params: u32,
    /// The block's index in that copy.
    pub block: u32,
}
