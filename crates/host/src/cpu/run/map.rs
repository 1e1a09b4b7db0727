//! Runs a conversion or an indexed copy between addresses in host memory.

use std::cell::Cell;

use super::cache::with_map_schedule;
use super::tiles::Fence;
use super::{convert, parts, share};
use crate::cpu::kernel::loops::Offsets;
use crate::cpu::kernel::slices::{Places, UnitSlices};
use crate::cpu::plan::Stores;
use crate::cpu::plan::map::{MapSchedule, Slice};
use crate::cpu::thresholds::LEAST_SHARE;
#[cfg(feature = "tuning")]
use crate::cpu::vector::Isa;
use crate::cpu::vector::{CACHE_LINE, Mask};
use crate::problem::{Addresses, DST, Map, SCALE, SRC, Slices};
use crate::threads;

/// The first elements of the destination, the source, the scale and the offset.
#[derive(Clone, Copy)]
pub(crate) struct Firsts(pub(crate) [*mut u8; 4]);

// SAFETY: these are only addresses. Whoever uses them says why that is safe.
unsafe impl Sync for Firsts {}

/// Does `map`.
///
/// # Safety
/// Every element must be valid host memory, and `slices` must be in range, with none twice in the
/// destination. Nothing that is read may overlap the destination, but for a source that is in
/// step with it from the same address.
pub(crate) unsafe fn run(map: &Map, at: Firsts, slices: &Slices) {
    let ([dst, src], places) = (
        map.elements.bytes(),
        map.indexed.map_or(1, |it| it.axis.extent),
    );
    // What is written in place has just been read, so there is no reading to spare.
    let stores = Stores::for_bytes(if at.0[0] == at.0[1] {
        0
    } else {
        map.count() * dst
    });
    let most = map.count().saturating_mul(dst.max(src)) / LEAST_SHARE;
    let count = if most < 2 {
        1
    } else {
        threads::available().min(most)
    };
    // SAFETY: each part is a part of the map, and goes to one thread.
    unsafe {
        let wanted = most.min(4 * count);
        if count == 1 {
            with_map_schedule(map, stores, |it| it.run(map, at, slices, [0, places]));
        } else if places >= wanted || map.count() / places < 8 * wanted {
            let each = places.div_ceil(wanted);
            with_map_schedule(map, stores, |schedule| {
                share(count, places.div_ceil(each), |part| {
                    let range = [part * each, places.min(part * each + each)];
                    schedule.run(map, at, slices, range)
                })
            });
        } else {
            let (boxes, at) = (parts::boxes(map.axes.clone(), wanted), &at);
            share(count, boxes.len(), |part| {
                let (axes, shifts) = boxes[part].clone();
                let mut part = Map { axes, ..*map };
                part.axes.retain(|axis| axis.extent > 1);
                let at = Firsts(std::array::from_fn(|operand| {
                    at.0[operand].wrapping_offset(shifts[operand])
                }));
                with_map_schedule(&part, stores, |it| it.run(&part, at, slices, [0, places]));
            });
        }
    }
}

/// [`run`] on this thread, with this instruction set and these stores.
///
/// # Safety
/// As for [`run`].
#[cfg(feature = "tuning")]
pub(crate) unsafe fn run_by(map: &Map, at: Firsts, slices: &Slices, isa: Isa, stores: Stores) {
    let places = map.indexed.map_or(1, |it| it.axis.extent);
    // SAFETY: the contract is the same.
    unsafe { MapSchedule::new(map, isa, stores).run(map, at, slices, [0, places]) }
}

impl MapSchedule {
    /// Does a `range` of the places of the map that it was planned for.
    ///
    /// # Safety
    /// As for [`run`].
    unsafe fn run(
        &self,
        map: &Map,
        Firsts([dst, src, scale, offset]): Firsts,
        slices: &Slices,
        range: [usize; 2],
    ) {
        thread_local! {
            static SCRATCH: Cell<Vec<Mask>> = const { Cell::new(Vec::new()) };
        }
        let mut scratch = SCRATCH.try_with(Cell::take).unwrap_or_default();
        scratch.resize(
            scratch.len().max(self.room / CACHE_LINE),
            Mask([0; CACHE_LINE]),
        );
        let strides = map.indexed.map_or([0; 4], |it| it.axis.strides);
        // SAFETY: the loops and the places give the map's slices, and the scratch has their room.
        unsafe {
            for (shifts, by) in Offsets::new(&self.outer[0]).zip(Offsets::new(&self.outer[1])) {
                let first = Addresses { dst, src }.shifted(shifts);
                let places = Places {
                    skips: map.indexed.is_some_and(|it| it.skips_negative),
                    next_row: (first.src.wrapping_offset(self.next_row.0), self.next_row.1),
                    slices: slices.each_ref().map(Option::as_deref),
                    strides: [strides[DST], strides[SRC]],
                    range,
                    lines: self.lines.each_ref().map(Vec::as_slice),
                    ahead: self.ahead,
                    first,
                };
                let each: &mut dyn FnMut(usize, Addresses) = match &self.slice {
                    &Slice::Unit(bytes, streams) => {
                        self.isa.run(UnitSlices {
                            places,
                            bytes,
                            streams,
                        });
                        continue;
                    }
                    Slice::Copy(schedule) => &mut |_, at| schedule.run(at),
                    Slice::Convert(tilings) => &mut |place, at| {
                        let by = [0, 1].map(|at| by[at] + place as isize * strides[SCALE + at]);
                        convert::run(
                            tilings,
                            at,
                            convert::shifted([scale, offset], by),
                            scratch.as_mut_ptr().cast(),
                        )
                    },
                };
                self.isa.run((places, each));
            }
            if let Slice::Unit(_, true) = self.slice {
                self.isa.run(Fence);
            }
        }
        _ = SCRATCH.try_with(|kept| kept.set(scratch));
    }
}
