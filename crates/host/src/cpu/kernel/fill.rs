//! Repeats one unit along a row.

use super::loops::Loop;
use super::traffic::Traffic;
use super::{Body, Kernel, Nest, Stage};
use crate::cpu::thresholds::SYSTEM_FILL;
use crate::cpu::vector::{Isa, LANE, Vector};
use crate::problem::Canonical;

/// A row of at least a lane, whose unit divides a lane.
pub(super) struct Fill {
    unit: usize,
    bytes: usize,
}

impl Fill {
    /// `None` unless the first axis is such a row.
    pub(super) fn plan(copy: &Canonical) -> Option<Stage> {
        let (unit, (first, rest)) = (copy.unit, copy.axes.split_first()?);
        let bytes = unit * first.extent;
        let fits =
            first.strides == [unit as isize, 0] && LANE.is_multiple_of(unit) && bytes >= LANE;
        fits.then(|| {
            let loops = rest.iter().copied().map(Loop::whole).collect();
            let cost = 0.03 + 4.0 / bytes as f32;
            Stage::of(Kernel::Fill(Self { unit, bytes }), loops, cost)
        })
    }

    /// # Safety
    /// As for [`Stage::run`].
    pub(super) unsafe fn dispatch(&self, isa: Isa, nest: Nest) {
        // SAFETY: the nest's places are valid, and each arm has the unit's own size.
        unsafe {
            match self.unit {
                1 => isa.run((nest, &Repeats::<1>(self.bytes))),
                2 => isa.run((nest, &Repeats::<2>(self.bytes))),
                4 => isa.run((nest, &Repeats::<4>(self.bytes))),
                8 => isa.run((nest, &Repeats::<8>(self.bytes))),
                _ => isa.run((nest, &Repeats::<16>(self.bytes))),
            }
        }
    }
}

/// A fill of so many bytes with units of `UNIT`.
struct Repeats<const UNIT: usize>(usize);

impl<const UNIT: usize> Repeats<UNIT> {
    #[inline(always)]
    unsafe fn fill<V: Vector>(&self, dst: *mut u8, src: *const u8, traffic: &mut Traffic) {
        let bytes = self.0;
        debug_assert!(bytes >= V::BYTES);
        // SAFETY: the unit is readable. Each store lies inside the row, and starts on a unit.
        unsafe {
            // The system's fill can write lines without reading them first, but reports no progress.
            if UNIT == 1 && bytes >= SYSTEM_FILL && traffic.is_idle() {
                return dst.write_bytes(src.read(), bytes);
            }
            let mut lane = [0; LANE];
            lane.as_mut_ptr().copy_from_nonoverlapping(src, UNIT);
            let mut vector = V::load_lanes(|_| lane.as_ptr());
            // Each zip doubles the repeats.
            macro_rules! double {
                ($($bytes:literal)*) => {$(
                    if UNIT <= $bytes {
                        vector = vector.zip::<$bytes>(vector)[0];
                    }
                )*};
            }
            double!(1 2 4 8);
            vector.store(dst);
            // The stores between the first and the last are aligned, if the units are.
            let mut at = (V::BYTES - dst.addr() % V::BYTES) / UNIT * UNIT;
            let busy = !traffic.is_idle();
            while at + 4 * V::BYTES <= bytes {
                (0..4).for_each(|part| vector.store(dst.add(at + part * V::BYTES)));
                if busy {
                    traffic.tick::<V>(4 * V::BYTES);
                }
                at += 4 * V::BYTES;
            }
            let rest = bytes - at;
            for _ in 0..3 {
                if at + V::BYTES < bytes {
                    vector.store(dst.add(at));
                    at += V::BYTES;
                }
            }
            vector.store(dst.add(bytes - V::BYTES));
            traffic.tick::<V>(rest + V::BYTES / 2);
        }
    }
}

impl<const UNIT: usize> Body for Repeats<UNIT> {
    #[inline(always)]
    unsafe fn copy<V: Vector>(&self, dst: *mut u8, src: *const u8, traffic: &mut Traffic) {
        // SAFETY: the row is valid here, and is as long as the vector.
        unsafe {
            match self.0 >= V::BYTES {
                true => self.fill::<V>(dst, src, traffic),
                false => self.fill::<V::Lane>(dst, src, traffic),
            }
        }
    }
}
