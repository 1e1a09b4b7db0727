//! Walks the slices or the tiles of a map on one thread.

use super::convert;
use super::scratch::with_scratch;
use super::tiles::Fence;
use crate::Result;
use crate::cpu::kernel::loops::Offsets;
use crate::cpu::kernel::slices::{Lists, Places, UnitSlices};
use crate::cpu::plan::map::{Buffered, Direct, MapSchedule, Slice};
use crate::problem::{Addresses, DST, Map, SCALE, SRC, Shifts};

/// The first elements of the destination, the source, the scale and the offset.
#[derive(Clone, Copy)]
pub(crate) struct Firsts(pub(crate) [*mut u8; 4]);

// SAFETY: these are only addresses. Whoever uses them says why that is safe.
unsafe impl Sync for Firsts {}

impl Firsts {
    pub(super) fn shifted(self, shifts: Shifts<4>) -> Self {
        Self(std::array::from_fn(|at| {
            self.0[at].wrapping_offset(shifts[at])
        }))
    }
}

impl MapSchedule {
    /// Does the map that it was planned for. If it fails, for lack of memory, it has written nothing.
    ///
    /// # Safety
    /// As for [`super::map::run`].
    pub(super) unsafe fn run(&self, map: &Map, at: Firsts, slices: Lists) -> Result<()> {
        // SAFETY: the contract is the same, and the scratch has its room.
        with_scratch(self.room(), |scratch| unsafe {
            match self {
                Self::Direct(direct) => direct.run(map, at, slices, scratch),
                Self::Buffered(buffered) => buffered.run(at, slices, scratch),
            }
        })
    }
}

impl Buffered {
    /// The last tile along an axis slides back, and writes some elements again.
    ///
    /// # Safety
    /// As for [`Direct::run`].
    unsafe fn run(&self, first: Firsts, slices: Lists, scratch: *mut u8) {
        let counts = self
            .tiles
            .iter()
            .map(|(axis, step)| axis.extent.div_ceil(*step));
        for mut tile in 0..counts.clone().product() {
            let mut shifts = [0; 5];
            for ((axis, step), count) in self.tiles.iter().zip(counts.clone()) {
                axis.advance(
                    (tile % count * step).min(axis.extent - step) as isize,
                    &mut shifts,
                );
                tile /= count;
            }
            let [shifts @ .., place] = shifts;
            let mut slices = slices.map(|list| list.map(|it| &it[place as usize..]));
            if let (1.., Some(picked)) = (self.listed, slices[SRC]) {
                // SAFETY: the scratch begins with this list, which no pass writes.
                let kept = unsafe { std::slice::from_raw_parts_mut(scratch.cast(), self.listed) };
                for (place, (kept, &slice)) in (0..).zip(kept.iter_mut().zip(picked)) {
                    *kept = if slice < 0 { -1 } else { place };
                }
                slices[DST] = Some(kept);
            }
            for pass in &self.passes {
                let (mut at, mut lists) = (first.shifted(shifts), [None; 2]);
                for side in [DST, SRC] {
                    match pass.buffered[side] {
                        true => at.0[side] = scratch,
                        false => lists[side] = slices[side],
                    }
                }
                // SAFETY: the tile lies in the map and fits the buffers, after which each pass has its room.
                // With indices, the two sides are apart, so writing an element again does not change it.
                unsafe {
                    pass.direct.run(
                        &pass.map,
                        at.shifted(pass.shifts),
                        lists,
                        scratch.add(self.buffers),
                    )
                };
            }
        }
    }
}

impl Direct {
    /// # Safety
    /// As for [`MapSchedule::run`]. The scratch must be aligned, initialised and have the schedule's room.
    unsafe fn run(
        &self,
        map: &Map,
        Firsts([dst, src, scale, offset]): Firsts,
        slices: Lists,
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
                    slices,
                    strides: [strides[DST], strides[SRC]],
                    count: map.places(),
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
