//! Copies with no regard for caches: a block, and loops around it.

mod rows;
mod shuffle;
mod transpose;
mod units;

pub(super) use rows::LEAST_STREAMED;
pub(super) use units::run_tiny;

use super::ahead::Ahead;
use super::loops::{Loop, Offsets};
use super::vector::{Isa, Task, Vector};
use crate::plan::Canonical;
use rows::Row;
use shuffle::Shuffle;
use transpose::Transpose;
use units::Units;

/// What a kernel may do besides copying.
#[derive(Clone, Copy)]
pub(super) struct Liberties {
    pub(super) isa: Isa,
    /// Read a vector past the source's end, which is a buffer of ours.
    pub(super) overread: bool,
    /// Write in the destination's gaps and a vector past its end: it is a buffer of ours.
    pub(super) overwrite: bool,
    /// Store past the caches.
    pub(super) stream: bool,
    /// The bytes that it will write in all its runs, which bounds its planning.
    pub(super) work: usize,
}

enum Block {
    Row(Row),
    Units(Units),
    Transpose(Transpose),
    Shuffle(Shuffle),
}

pub(super) struct Kernel {
    block: Block,
    loops: Vec<Loop>,
    /// To the first units, as `(dst, src)`.
    shifts: (isize, isize),
    /// The bytes that a run writes.
    pub(super) bytes: usize,
    /// About the cycles for each byte written.
    pub(super) cost: f32,
}

impl Kernel {
    /// The cheapest kernel for `copy`.
    pub(super) fn new(copy: &Canonical, may: Liberties) -> Self {
        let mut kernel = if copy.unit > units::LARGEST {
            Row::plan(copy, may)
        } else {
            let transpose = Transpose::plan(copy, may);
            let cost = (transpose.as_ref()).map_or(Units::cost(copy, may), |kernel| kernel.cost);
            (Shuffle::plan(copy, may, cost).or(transpose)).unwrap_or_else(|| Units::plan(copy, may))
        };
        kernel.shifts = (
            kernel.shifts.0 + copy.dst_shift,
            kernel.shifts.1 + copy.src_shift,
        );
        kernel.bytes = copy.bytes();
        kernel
    }

    fn of(block: Block, loops: Vec<Loop>, cost: f32) -> Self {
        Self {
            block,
            loops,
            shifts: (0, 0),
            bytes: 0,
            cost,
        }
    }

    pub(super) fn name(&self) -> &'static str {
        match self.block {
            Block::Row(Row { streams: true, .. }) => "streamed rows",
            Block::Row(_) => "rows",
            Block::Units(_) => "single units",
            Block::Transpose(_) => "transposes in registers",
            Block::Shuffle(_) => "byte shuffles",
        }
    }

    /// Copies between the addresses of index zero.
    ///
    /// # Safety
    /// The copy and its liberties must be valid there, and `isa` the one that it was planned for.
    #[inline]
    pub(super) unsafe fn run(&self, isa: Isa, dst: *mut u8, src: *const u8, ahead: &mut Ahead) {
        let nest = Nest {
            loops: &self.loops,
            dst: dst.wrapping_offset(self.shifts.0),
            src: src.wrapping_offset(self.shifts.1),
            ahead,
        };
        // SAFETY: the caller's duty.
        unsafe {
            match &self.block {
                Block::Row(block) => isa.run((nest, block)),
                Block::Shuffle(block) => isa.run((nest, block)),
                Block::Transpose(block) => block.dispatch(isa, nest),
                Block::Units(block) => block.dispatch(isa, nest),
            }
        }
    }
}

/// The innermost work of a kernel.
trait Body {
    /// # Safety
    /// The block must be valid at these addresses, and the processor must have `V`.
    unsafe fn copy<V: Vector>(&self, dst: *mut u8, src: *const u8, ahead: &mut Ahead);

    /// Whether it streams, in loops whose last step may overlap the one before. Streamed
    /// bytes must not be touched again before a fence.
    #[inline(always)]
    fn streams_in_steps(&self) -> bool {
        false
    }
}

/// The places of a block. With the block, it is a [`Task`].
struct Nest<'a, 'b> {
    loops: &'a [Loop],
    dst: *mut u8,
    src: *const u8,
    ahead: &'a mut Ahead<'b>,
}

impl<B: Body> Task for (Nest<'_, '_>, &B) {
    #[inline(always)]
    unsafe fn run<V: Vector>(self) {
        let (nest, block) = self;
        // A copy of its own can stay in registers.
        let mut ahead = std::mem::replace(nest.ahead, Ahead::none());
        let mut offsets = Offsets::new(nest.loops);
        while let Some((to, from)) = offsets.next() {
            if block.streams_in_steps() && offsets.has_slid() {
                // SAFETY: the caller vouches for `V`.
                unsafe { V::fence() };
            }
            // SAFETY: the loops give the places of blocks, which the caller vouches for.
            unsafe {
                block.copy::<V>(
                    nest.dst.offset(to),
                    nest.src.wrapping_offset(from),
                    &mut ahead,
                )
            };
        }
        *nest.ahead = ahead;
    }
}
