//! Vectors as arrays, for the compiler to make of what it can.

use super::{LANE, Mask, Picker, Vector};

#[derive(Clone, Copy)]
pub(super) struct Bytes([u8; LANE]);

impl Vector for Bytes {
    const BYTES: usize = LANE;
    type Lane = Self;
    type Picker = Self;

    #[inline(always)]
    unsafe fn load(from: *const u8) -> Self {
        // SAFETY: the caller's duty.
        Self(unsafe { from.cast::<[u8; LANE]>().read() })
    }

    #[inline(always)]
    unsafe fn load_lanes(from: impl Fn(usize) -> *const u8) -> Self {
        // SAFETY: the caller's duty.
        unsafe { Self::load(from(0)) }
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut u8) {
        // SAFETY: the caller's duty.
        unsafe { to.cast::<[u8; LANE]>().write(self.0) }
    }

    #[inline(always)]
    unsafe fn store_lanes(self, to: impl Fn(usize) -> *mut u8) {
        // SAFETY: the caller's duty.
        unsafe { self.store(to(0)) }
    }

    #[inline(always)]
    unsafe fn stream(self, to: *mut u8) {
        // SAFETY: the caller's duty.
        unsafe { self.store(to) }
    }

    #[inline(always)]
    unsafe fn zip<const UNIT: usize>(self, other: Self) -> [Self; 2] {
        let mut halves = [Self([0; LANE]); 2];
        for at in 0..2 * LANE {
            let (element, byte) = (at / UNIT, at % UNIT);
            let from = if element % 2 == 0 { &self.0 } else { &other.0 };
            halves[at / LANE].0[at % LANE] = from[element / 2 * UNIT + byte];
        }
        halves
    }
}

impl Picker for Bytes {
    #[inline(always)]
    unsafe fn pick(from: *const u8, mask: &Mask, _: u64) -> Self {
        Self(std::array::from_fn(|at| match mask.0[at] {
            Mask::NONE => 0,
            // SAFETY: the caller's duty. Only the bytes that are named are read.
            place => unsafe { from.add(place.into()).read() },
        }))
    }

    #[inline(always)]
    unsafe fn or(self, other: Self) -> Self {
        Self(std::array::from_fn(|at| self.0[at] | other.0[at]))
    }
}
