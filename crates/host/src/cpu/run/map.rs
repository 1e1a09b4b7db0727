//! Runs a conversion or an indexed copy between addresses in host memory.

use super::cache::with_map_schedule;
use super::room::{planned, with_scratch};
use super::tiles::Fence;
use super::{convert, parts, share};
use crate::cpu::kernel::convert::convert_one;
use crate::cpu::kernel::loops::Offsets;
use crate::cpu::kernel::slices::{Places, UnitSlices};
use crate::cpu::plan::Stores;
use crate::cpu::plan::map::{MapSchedule, Slice};
use crate::cpu::thresholds::LEAST_SHARE;
#[cfg(feature = "tuning")]
use crate::cpu::vector::Isa;
use crate::problem::{Addresses, AxisList, DST, Elements, Map, SCALE, SRC, Shifts, Slices};
use crate::{Result, threads};

/// The first elements of the destination, the source, the scale and the offset.
#[derive(Clone, Copy)]
pub(crate) struct Firsts(pub(crate) [*mut u8; 4]);

// SAFETY: these are only addresses. Whoever uses them says why that is safe.
unsafe impl Sync for Firsts {}

/// Does `map`. Where memory is too short for a schedule, it goes element by element.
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
    // SAFETY: each part is a part of the map, and is done once.
    let run = |map: &Map, at, range| unsafe {
        with_map_schedule(map, stores, |it| it.run(map, at, slices, range))
            .unwrap_or_else(|_| run_unplanned(map, at, slices, range))
    };
    match (count > 1).then(|| planned(|| cut(map, at, most.min(4 * count)))) {
        Some(Ok(parts)) => share(count, parts.len(), |part| {
            let (map, at, range) = &parts[part];
            run(map, *at, *range)
        }),
        _ => run(map, at, [0, places]),
    }
}

/// Does a `range` of places slowly, but with no memory.
///
/// # Safety
/// As for [`run`].
#[cold]
unsafe fn run_unplanned(map: &Map, Firsts(firsts): Firsts, slices: &Slices, range: [usize; 2]) {
    let strides = map.indexed.map_or([0; 4], |it| it.axis.strides);
    for place in range[0]..range[1] {
        let steps = [0, 1, 2, 3].map(|operand| match slices.get(operand) {
            Some(Some(slices)) => slices[place] as isize,
            _ => place as isize,
        });
        if steps.iter().any(|&step| step < 0) {
            continue;
        }
        for mut index in 0..map.axes.iter().map(|axis| axis.extent).product() {
            let mut shifts = [0, 1, 2, 3].map(|operand| steps[operand] * strides[operand]);
            for axis in &map.axes {
                axis.advance((index % axis.extent) as isize, &mut shifts);
                index /= axis.extent;
            }
            let at = [0, 1, 2, 3].map(|operand| firsts[operand].wrapping_offset(shifts[operand]));
            // SAFETY: these are the operands of one element.
            unsafe {
                match map.elements {
                    Elements::Bits(bytes) => at[DST].copy_from(at[SRC], bytes),
                    Elements::Converted(how, factors) => convert_one(how, factors, at),
                }
            }
        }
    }
}

/// About so many disjoint parts, each with its first elements and its range of places.
fn cut(map: &Map, at: Firsts, wanted: usize) -> Vec<(Map, Firsts, [usize; 2])> {
    let places = map.indexed.map_or(1, |it| it.axis.extent);
    if places >= wanted || map.count() / places < 8 * wanted {
        let each = places.div_ceil(wanted);
        let part = |start: usize| (map.clone(), at, [start, places.min(start + each)]);
        return (0..places).step_by(each).map(part).collect();
    }
    let part = |(mut axes, shifts): (AxisList<4>, Shifts<4>)| {
        axes.retain(|axis| axis.extent > 1);
        let firsts = std::array::from_fn(|operand| at.0[operand].wrapping_offset(shifts[operand]));
        (Map { axes, ..*map }, Firsts(firsts), [0, places])
    };
    parts::boxes(map.axes.clone(), wanted)
        .into_iter()
        .map(part)
        .collect()
}

/// [`run`] on this thread, with this instruction set and these stores.
///
/// # Safety
/// As for [`run`].
#[cfg(feature = "tuning")]
pub(crate) unsafe fn run_by(
    map: &Map,
    at: Firsts,
    slices: &Slices,
    isa: Isa,
    stores: Stores,
) -> Result<()> {
    let places = map.indexed.map_or(1, |it| it.axis.extent);
    // SAFETY: the contract is the same.
    unsafe { MapSchedule::new(map, isa, stores).run(map, at, slices, [0, places]) }
}

impl MapSchedule {
    /// Does a `range` of the places of the map that it was planned for.
    ///
    /// # Safety
    /// As for [`run`].
    unsafe fn run(&self, map: &Map, at: Firsts, slices: &Slices, range: [usize; 2]) -> Result<()> {
        // SAFETY: the contract is the same, and the scratch has its room.
        with_scratch(self.room, |scratch| unsafe {
            self.run_in(map, at, slices, range, scratch)
        })
    }

    /// The same with given scratch.
    ///
    /// # Safety
    /// As for [`run`]. The scratch must be aligned, initialised and have the schedule's room.
    unsafe fn run_in(
        &self,
        map: &Map,
        Firsts([dst, src, scale, offset]): Firsts,
        slices: &Slices,
        range: [usize; 2],
        scratch: *mut u8,
    ) {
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
                    Slice::Copy(schedule) => &mut |_, at| schedule.run_in(at, scratch),
                    Slice::Convert(tilings) => &mut |place, at| {
                        let by = [0, 1].map(|at| by[at] + place as isize * strides[SCALE + at]);
                        convert::run(tilings, at, convert::shifted([scale, offset], by), scratch)
                    },
                };
                self.isa.run((places, each));
            }
            if let Slice::Unit(_, true) = self.slice {
                self.isa.run(Fence);
            }
        }
    }
}
