//! Copies with no regard for caches.
//!
//! A *kernel* moves one small box of units, and a [`Stage`] is a kernel with loops around it.

pub(super) mod convert;
mod fill;
pub(super) mod loops;
mod rows;
mod shuffle;
pub(super) mod slices;
pub(super) mod traffic;
mod transpose;
mod units;

pub(super) use units::run_tiny;

use super::vector::{Isa, Vector, Vectorised};
use crate::Result;
use crate::error::try_collect;
use crate::problem::{Addresses, Canonical, Part, Shifts};
use fill::Fill;
use loops::{Loop, Offsets};
use rows::Row;
use shuffle::Shuffle;
use traffic::{Drain, Traffic};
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
    Fill(Fill),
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
    pub(super) fn new(part: &Part, options: StageOptions) -> Result<Self> {
        let copy: &Canonical = &part.copy;
        let mut stage = if copy.unit > units::LARGEST {
            Row::plan(copy, options)
        } else {
            let plain = [Fill::plan(copy), Transpose::plan(copy, options)];
            let plain = (plain.into_iter().flatten()).min_by(|a, b| a.cost.total_cmp(&b.cost));
            let cost = (plain.as_ref()).map_or(Units::cost(copy, options), |stage| stage.cost);
            (Shuffle::plan(copy, options, cost).or(plain))
                .map_or_else(|| Units::plan(copy, options), Ok)?
        };
        stage.shifts = [0, 1].map(|side| stage.shifts[side] + part.shifts[side]);
        stage.bytes = copy.bytes();
        Ok(stage)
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
            Kernel::Fill(_) => "fills",
            Kernel::Units(_) => "single units",
            Kernel::Transpose(_) => "transposes in registers",
            Kernel::Shuffle(_) => "byte shuffles",
        }
    }

    /// The same moves as a [`Drain`], if they are streamed rows.
    pub(super) fn to_drain(&self) -> Result<Option<Drain>> {
        let Kernel::Row(Row {
            bytes,
            streams: true,
            ..
        }) = self.kernel
        else {
            return Ok(None);
        };
        let shifted = |row: Shifts| [0, 1].map(|side| row[side] + self.shifts[side]);
        let rows = try_collect(Offsets::new(&self.loops).map(shifted))?;
        Ok(Some(Drain { bytes, rows }))
    }

    /// Copies between the addresses of index zero.
    ///
    /// # Safety
    /// The copy and its options must be valid there, and `isa` the one that it was planned for.
    #[inline]
    pub(super) unsafe fn run(&self, isa: Isa, at: Addresses, traffic: &mut Traffic) {
        let nest = Nest {
            loops: &self.loops,
            at: at.shifted(self.shifts),
            traffic,
        };
        // SAFETY: the kernel and its loops cover just the copy, and were planned for `isa`.
        unsafe {
            match &self.kernel {
                Kernel::Row(kernel) => isa.run((nest, kernel)),
                Kernel::Fill(kernel) => kernel.dispatch(isa, nest),
                Kernel::Shuffle(kernel) => kernel.dispatch(isa, nest),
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
    unsafe fn copy<V: Vector>(&self, dst: *mut u8, src: *const u8, traffic: &mut Traffic);
}

/// The places of a box. With its kernel, it is a [`Vectorised`].
struct Nest<'a, 'b> {
    loops: &'a [Loop],
    at: Addresses,
    traffic: &'a mut Traffic<'b>,
}

impl<B: Body> Vectorised for (Nest<'_, '_>, &B) {
    #[inline(always)]
    unsafe fn run<V: Vector>(self) {
        let (nest, kernel) = self;
        for shifts in Offsets::new(nest.loops) {
            let Addresses { dst, src } = nest.at.shifted(shifts);
            // SAFETY: the loops give the places of boxes, which the caller vouches for.
            unsafe { kernel.copy::<V>(dst, src, nest.traffic) };
        }
    }
}
