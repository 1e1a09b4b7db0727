//! Copies with no regard for caches.
//!
//! A *kernel* moves one small box of units, and a [`Stage`] is a kernel with loops around it.

pub(super) mod loops;
pub(super) mod prefetch;
mod rows;
mod shuffle;
mod transpose;
mod units;

pub(super) use units::run_tiny;

use super::vector::{Isa, Vector, Vectorised};
use crate::problem::{Addresses, Canonical, Part, Shifts};
use loops::{Loop, Offsets};
use prefetch::Prefetcher;
use rows::Row;
use shuffle::Shuffle;
use transpose::Transpose;
use units::Units;

/// What a stage has to work with, and may do besides copying.
#[derive(Clone, Copy)]
pub(super) struct StageOptions {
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

enum Kernel {
    Row(Row),
    Units(Units),
    Transpose(Transpose),
    Shuffle(Shuffle),
}

pub(super) struct Stage {
    kernel: Kernel,
    loops: Vec<Loop>,
    /// To the first units.
    shifts: Shifts,
    /// The bytes that a run writes.
    pub(super) bytes: usize,
    /// About the cycles for each byte written.
    pub(super) cost: f32,
}

impl Stage {
    /// The cheapest stage for `part`.
    pub(super) fn new(part: &Part, options: StageOptions) -> Self {
        let copy: &Canonical = &part.copy;
        let mut stage = if copy.unit > units::LARGEST {
            Row::plan(copy, options)
        } else {
            let transpose = Transpose::plan(copy, options);
            let cost = (transpose.as_ref()).map_or(Units::cost(copy, options), |stage| stage.cost);
            (Shuffle::plan(copy, options, cost).or(transpose))
                .unwrap_or_else(|| Units::plan(copy, options))
        };
        stage.shifts = [0, 1].map(|side| stage.shifts[side] + part.shifts[side]);
        stage.bytes = copy.bytes();
        stage
    }

    fn of(kernel: Kernel, loops: Vec<Loop>, cost: f32) -> Self {
        Self {
            kernel,
            loops,
            shifts: [0; 2],
            bytes: 0,
            cost,
        }
    }

    pub(super) fn name(&self) -> &'static str {
        match self.kernel {
            Kernel::Row(Row { streams: true, .. }) => "streamed rows",
            Kernel::Row(_) => "rows",
            Kernel::Units(_) => "single units",
            Kernel::Transpose(_) => "transposes in registers",
            Kernel::Shuffle(_) => "byte shuffles",
        }
    }

    /// Copies between the addresses of index zero.
    ///
    /// # Safety
    /// The copy and its options must be valid there, and `isa` the one that it was planned for.
    #[inline]
    pub(super) unsafe fn run(&self, isa: Isa, at: Addresses, prefetcher: &mut Prefetcher) {
        let nest = Nest {
            loops: &self.loops,
            at: at.shifted(self.shifts),
            prefetcher,
        };
        // SAFETY: the kernel and its loops cover just the copy, and were planned for `isa`.
        unsafe {
            match &self.kernel {
                Kernel::Row(kernel) => isa.run((nest, kernel)),
                Kernel::Shuffle(kernel) => isa.run((nest, kernel)),
                Kernel::Transpose(kernel) => kernel.dispatch(isa, nest),
                Kernel::Units(kernel) => kernel.dispatch(isa, nest),
            }
        }
    }
}

/// The innermost work of a kernel.
trait Body {
    /// # Safety
    /// The box must be valid at these addresses, and the processor must have `V`.
    unsafe fn copy<V: Vector>(&self, dst: *mut u8, src: *const u8, prefetcher: &mut Prefetcher);

    /// Whether it streams, in loops whose last step may overlap the one before. Streamed
    /// bytes must not be touched again before a fence.
    #[inline(always)]
    fn streams_in_steps(&self) -> bool {
        false
    }
}

/// The places of a box. With its kernel, it is a [`Vectorised`].
struct Nest<'a, 'b> {
    loops: &'a [Loop],
    at: Addresses,
    prefetcher: &'a mut Prefetcher<'b>,
}

impl<B: Body> Vectorised for (Nest<'_, '_>, &B) {
    #[inline(always)]
    unsafe fn run<V: Vector>(self) {
        let (nest, kernel) = self;
        // A copy of its own can stay in registers.
        let mut prefetcher = std::mem::replace(nest.prefetcher, Prefetcher::none());
        let mut offsets = Offsets::new(nest.loops);
        while let Some(shifts) = offsets.next() {
            if kernel.streams_in_steps() && offsets.has_slid() {
                // SAFETY: the caller vouches for `V`.
                unsafe { V::fence() };
            }
            let Addresses { dst, src } = nest.at.shifted(shifts);
            // SAFETY: the loops give the places of boxes, which the caller vouches for.
            unsafe { kernel.copy::<V>(dst, src, &mut prefetcher) };
        }
        *nest.prefetcher = prefetcher;
    }
}
