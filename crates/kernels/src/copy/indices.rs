//! Adds what indices say to the offsets of a row or a position.

use restride_layout::convert::Number;

use super::params::MapParams;
use super::{Arguments, Operands};
use crate::arch;
use crate::copy::registers::{halves, unroll};
use crate::hint::PLAIN;

impl Arguments<'_, MapParams> {
    /// Moves `offsets` to the slices that the indices of a row or a position name. Returns whether
    /// it is to be written. If not, a side with no good index stays at its first slice.
    ///
    /// Many blocks meet each index. Only one of them `reports` a bad one, for the slice's first row
    /// or position, so that the host hears of it once.
    ///
    /// # Safety
    /// `flat` must be one of the copy's rows or positions, whichever has the indexed axis.
    #[inline(always)]
    pub(super) unsafe fn look_up(
        self,
        operands: Operands,
        flat: u32,
        reports: bool,
        offsets: &mut [i64; 2],
    ) -> bool {
        let (place, mut values, mut is_kept) = (self.place.of(flat), [0; 2], true);
        arch::wait_for_earlier_kernels();
        unroll!(side < 2 => if self.lookups[side].address != 0 {
            let (lookup, number) = (&self.lookups[side], Number(self.lookups[side].number));
            let address = lookup.address.wrapping_add_signed(i64::from(place) * lookup.stride);
            // SAFETY: the side has an index at each place.
            values[side] = number.to_integer(unsafe { operands.load_number(address, number) }) as i64;
        });
        unroll!(side < 2 => if self.lookups[side].address != 0 {
            let (lookup, value) = (&self.lookups[side], values[side]);
            let slice = (value as u64).wrapping_add(if value < 0 { lookup.slices } else { 0 });
            if value < 0 && lookup.skips_negative != 0 {
                is_kept = false;
            } else if slice < lookup.slices {
                offsets[side] = offsets[side].wrapping_add(slice as i64 * lookup.slice_stride);
            } else {
                is_kept = false;
                let ([low, high], slices) = (halves(value as u64), lookup.slices.min(u32::MAX.into()) as u32);
                if reports && flat == place * self.place_step {
                    // SAFETY: the host keeps these 16 bytes for this. One store cannot mix two reports.
                    unsafe { arch::store_global::<16>(self.faults, [place | (side as u32) << 31, slices, low, high], PLAIN) };
                }
            }
        });
        is_kept
    }
}
