//! Walks a schedule's tiles on one thread.

use super::scratch::with_scratch;
use crate::Result;
use crate::cpu::kernel::loops::Offsets;
use crate::cpu::kernel::traffic::Traffic;
use crate::cpu::plan::{Buffer, Schedule};
use crate::cpu::vector::{Vector, Vectorised};
use crate::problem::Addresses;

impl Schedule {
    /// Copies from the first source unit to the first destination unit. If it fails, for lack of
    /// memory, it has written nothing.
    ///
    /// # Safety
    /// Every unit must be valid host memory, and the two sides must not overlap.
    #[inline]
    pub(crate) unsafe fn run(&self, at: Addresses) -> Result<()> {
        // SAFETY: the units are valid, and the scratch has its room.
        with_scratch(self.room(), |scratch| unsafe { self.run_in(at, scratch) })
    }

    /// The same with given scratch.
    ///
    /// # Safety
    /// As for that. The scratch must be aligned, initialised and have the schedule's room.
    #[inline]
    pub(super) unsafe fn run_in(&self, at: Addresses, scratch: *mut u8) {
        match &self.pipeline.stages[..] {
            // SAFETY: the one stage is the whole copy, which is valid here.
            [(stage, _)] if self.tiles.is_empty() && !self.streams => unsafe {
                stage.run(self.isa, at, &mut Traffic::new(&self.flow))
            },
            // SAFETY: the tiles are the whole copy.
            _ => unsafe { self.run_tiles(at, scratch) },
        }
    }

    unsafe fn run_tiles(&self, first: Addresses, scratch: *mut u8) {
        let drains = self.flow.drains();
        let [packed, mut permuted, mut draining] =
            [0, 1, 2].map(|at| scratch.wrapping_add(at * self.buffer_bytes()));
        // The traffic does the work of a last stage that drains.
        let stages = &self.pipeline.stages[..self.pipeline.stages.len() - usize::from(drains)];

        let mut traffic = Traffic::new(&self.flow);
        let mut tiles = Offsets::new(&self.tiles);
        let mut next = tiles.next();
        // SAFETY: each tile lies in the copy, and fits every buffer with a vector to spare.
        // A buffer that drains is left alone until the traffic has run to its end.
        unsafe {
            while let Some(shifts) = next {
                let Addresses { dst, mut src } = first.shifted(shifts);
                // Streamed bytes must not be touched again before a fence.
                let overlaps = self.streams && tiles.has_slid();
                next = tiles.next();
                if overlaps && !drains {
                    self.isa.run(Fence);
                }
                if let Some(shifts) = next {
                    traffic.prefetch(first.shifted(shifts));
                }
                for (stage, buffer) in stages {
                    let dst = match buffer {
                        Buffer::Packed => packed,
                        Buffer::Permuted => permuted,
                        _ => dst,
                    };
                    stage.run(self.isa, Addresses { dst, src }, &mut traffic);
                    src = dst;
                }
                self.isa.run(&mut traffic);
                if drains {
                    if overlaps {
                        self.isa.run(Fence);
                    }
                    let next = first.shifted(next.unwrap_or(shifts)).dst;
                    traffic.drain(Addresses { dst, src }, next);
                    (permuted, draining) = (draining, permuted);
                }
            }
            if self.streams {
                self.isa.run(&mut traffic);
                self.isa.run(Fence);
            }
        }
    }
}

pub(super) struct Fence;

impl Vectorised for Fence {
    #[inline(always)]
    unsafe fn run<V: Vector>(self) {
        // SAFETY: the processor has `V`.
        unsafe { V::fence() }
    }
}
