//! Walks a schedule's tiles on one thread.

use std::cell::Cell;

use crate::cpu::kernel::loops::Offsets;
use crate::cpu::kernel::prefetch::Prefetcher;
use crate::cpu::plan::{Buffer, Schedule};
use crate::cpu::vector::{CACHE_LINE, Mask, Vector, Vectorised};
use crate::problem::Addresses;

impl Schedule {
    /// Copies from the first source unit to the first destination unit.
    ///
    /// # Safety
    /// Every unit must be valid host memory, and the two sides must not overlap.
    #[inline]
    pub(crate) unsafe fn run(&self, at: Addresses) {
        match &self.pipeline.stages[..] {
            // SAFETY: the one stage is the whole copy, which is valid here.
            [(stage, _)] if self.tiles.is_empty() && !self.streams => unsafe {
                stage.run(self.isa, at, &mut Prefetcher::none())
            },
            // SAFETY: the tiles are the whole copy.
            _ => unsafe { self.run_tiles(at) },
        }
    }

    unsafe fn run_tiles(&self, first: Addresses) {
        thread_local! {
            static BUFFERS: Cell<Vec<Mask>> = const { Cell::new(Vec::new()) };
        }
        // Each buffer has room for a vector past its end, and they differ in their cache sets.
        let room = if self.pipeline.stages.len() > 1 {
            self.pipeline.held / CACHE_LINE + 19
        } else {
            0
        };
        let mut buffers = BUFFERS.try_with(Cell::take).unwrap_or_default();
        if buffers.len() < 2 * room {
            buffers = vec![Mask([0; CACHE_LINE]); 2 * room];
        }
        let packed = buffers.as_mut_ptr();

        let work = self.pipeline.stages.iter().map(|stage| stage.0.bytes).sum();
        let lines = self.lines.for_destination(first.dst);
        let mut tiles = Offsets::new(&self.tiles);
        let place = |shifts| first.shifted(shifts);
        let mut next = tiles.next().map(place);
        while let Some(Addresses { dst, mut src }) = next {
            // Streamed bytes must not be touched again before a fence.
            if self.streams && tiles.has_slid() {
                // SAFETY: it touches no memory.
                unsafe { self.isa.run(Fence) };
            }
            next = tiles.next().map(place);
            let mut prefetcher = match next {
                Some(next) => Prefetcher::new(lines, next, work),
                None => Prefetcher::none(),
            };
            for (stage, buffer) in &self.pipeline.stages {
                let dst = match buffer {
                    Buffer::Packed => packed.cast(),
                    Buffer::Permuted => packed.wrapping_add(room).cast(),
                    _ => dst,
                };
                // SAFETY: the tile lies in the copy, and fits either buffer with a vector to spare.
                unsafe { stage.run(self.isa, Addresses { dst, src }, &mut prefetcher) };
                src = dst;
            }
        }
        if self.streams {
            // SAFETY: it touches no memory.
            unsafe { self.isa.run(Fence) };
        }
        // A thread that is ending keeps nothing.
        _ = BUFFERS.try_with(|kept| kept.set(buffers));
    }
}

struct Fence;

impl Vectorised for Fence {
    #[inline(always)]
    unsafe fn run<V: Vector>(self) {
        // SAFETY: the processor has `V`.
        unsafe { V::fence() }
    }
}
