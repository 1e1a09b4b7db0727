//! Walks the tiles of a conversion on one thread.

use super::tiles::Fence;
use crate::cpu::kernel::convert::{Numbers, spread};
use crate::cpu::kernel::loops::Offsets;
use crate::cpu::kernel::traffic::Traffic;
use crate::cpu::plan::convert::Tiling;
use crate::problem::Addresses;

/// Converts from the first elements of the two sides and of the two `factors`.
///
/// # Safety
/// Every element must be valid host memory, and `scratch` must be aligned, initialised and have the
/// tilings' room. Only a source that is in place may overlap the destination.
#[inline]
pub(super) unsafe fn run(
    tilings: &[Tiling],
    sides: Addresses,
    factors: [*const u8; 2],
    scratch: *mut u8,
) {
    for tiling in tilings {
        let [dst, src, scale, offset] = tiling.shifts;
        // SAFETY: each tiling is a part of the whole.
        unsafe {
            tiling.run(
                sides.shifted([dst, src]),
                shifted(factors, [scale, offset]),
                scratch,
            )
        };
    }
}

#[inline(always)]
pub(super) fn shifted(factors: [*const u8; 2], by: [isize; 2]) -> [*const u8; 2] {
    [0, 1].map(|at| factors[at].wrapping_offset(by[at]))
}

impl Tiling {
    /// # Safety
    /// As for [`run`].
    unsafe fn run(&self, first: Addresses, factors: [*const u8; 2], mut scratch: *mut u8) {
        let [mut draining, mut results, gathered, scales, offsets] = self.buffers.map(|bytes| {
            scratch = scratch.wrapping_add(bytes);
            scratch.wrapping_sub(bytes)
        });
        let (job, drains, listed) = (self.job, self.flow.drains(), [scales, offsets]);
        let (rescales, factor) = (job.conversion.rescales, job.conversion.factor());
        // The addresses of the factors that are listed now.
        let mut known = [std::ptr::null(); 2];
        let mut is_new = |at: usize, address| std::mem::replace(&mut known[at], address) != address;
        let mut traffic = Traffic::new(&self.flow);
        let mut tiles = Offsets::new(&self.tiles[0])
            .zip(Offsets::new(&self.tiles[1]))
            .peekable();
        // SAFETY: each tile lies in the conversion and fits its buffers, and each run lies in its tile.
        // A buffer that drains is left alone until the traffic has run to its end.
        unsafe {
            while let Some((shifts, by)) = tiles.next() {
                let (tile, factors) = (first.shifted(shifts), shifted(factors, by));
                let next = tiles.peek().map(|next| first.shifted(next.0));
                next.inspect(|&next| traffic.prefetch(next));
                let mut seen = tile;
                if let Some((gather, shifts)) = &self.gather {
                    gather.run_in(
                        Addresses {
                            dst: gathered,
                            ..tile
                        }
                        .shifted(*shifts),
                        scratch,
                    );
                    seen.src = gathered;
                }
                if drains || self.scatter.is_some() {
                    seen.dst = results;
                }
                for (at, table) in self.tables.iter().flatten().enumerate() {
                    if is_new(at, factors[at]) {
                        run(
                            table,
                            Addresses {
                                dst: listed[at],
                                src: factors[at],
                            },
                            factors,
                            scratch,
                        );
                    }
                }
                for (shifts, by) in Offsets::new(&self.runs[0]).zip(Offsets::new(&self.runs[1])) {
                    let Addresses { dst, src } = seen.shifted(shifts);
                    let mut numbers = Numbers {
                        dst,
                        src,
                        factors: [scales, offsets],
                        factor_stride: 0,
                    };
                    if self.tables.is_some() {
                        (numbers.factors, numbers.factor_stride) =
                            (shifted(numbers.factors, by), factor.bytes() as usize);
                    } else if rescales {
                        for (at, address) in shifted(factors, by).into_iter().enumerate() {
                            if is_new(at, address) {
                                spread(listed[at], address, [factor, job.factors[at]]);
                            }
                        }
                    }
                    self.converter.run(numbers, self.run, &mut traffic);
                }
                job.isa.run(&mut traffic);
                let held = Addresses {
                    src: results,
                    ..tile
                };
                if let Some((scatter, shifts)) = &self.scatter {
                    scatter.run_in(held.shifted(*shifts), scratch);
                } else if drains {
                    traffic.drain(held, next.unwrap_or(tile).dst);
                    (results, draining) = (draining, results);
                }
            }
            if drains {
                job.isa.run(&mut traffic);
                job.isa.run(Fence);
            }
        }
    }
}
