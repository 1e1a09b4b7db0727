//! Vectors of whatever the target always has, such as SSE2.

use bytemuck::must_cast;
use wide::{u8x16, u16x8, u32x4, u64x2};

use super::{LANE, Mask, Picker, Vector};

impl Vector for u8x16 {
    const BYTES: usize = LANE;
    type Lane = Self;
    type Picker = Self;

    #[inline(always)]
    unsafe fn zip<const UNIT: usize>(self, other: Self) -> [Self; 2] {
        macro_rules! zip_as {
            ($type:ty) => {{
                let [own, other]: [$type; 2] = must_cast([self, other]);
                must_cast([own.interleave_low(other), own.interleave_high(other)])
            }};
        }
        match UNIT {
            1 => zip_as!(u8x16),
            2 => zip_as!(u16x8),
            4 => zip_as!(u32x4),
            _ => zip_as!(u64x2),
        }
    }
}

impl Picker for u8x16 {
    #[inline(always)]
    unsafe fn pick(src: *const u8, [from, _]: [isize; 2], mask: &Mask, _: u64) -> Self {
        Self::from_array(std::array::from_fn(|at| match mask.0[at] {
            Mask::NONE => 0,
            // SAFETY: only the bytes that are named are read, and those are elements.
            place => unsafe { src.offset(from + isize::from(place)).read() },
        }))
    }

    #[inline(always)]
    unsafe fn or(self, other: Self) -> Self {
        self | other
    }
}
