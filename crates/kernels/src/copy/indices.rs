//! Adds what indices say to the offsets of a row, a position or a cell.

use restride_layout::convert::Number;

use super::params::Inputs;
use super::registers::{halves, unroll};
use super::{Arguments, Kernel, Operands};
use crate::arch;
use crate::hint::PLAIN;

/// The indices of one row, position or cell, which may still be on their way.
#[derive(Clone, Copy, Default)]
pub(super) struct Indices {
    flat: u32,
    /// For each side, the place and the bits of its index.
    loaded: [(u32, u64); 2],
}

impl Arguments<'_, Inputs> {
    /// # Safety
    /// `flat` must be one of the copy's rows, positions or cells, whichever has the indexed axis, and
    /// earlier kernels must be done.
    #[inline(always)]
    pub(super) unsafe fn load_indices(
        self,
        kernel: Kernel,
        operands: Operands,
        flat: u32,
    ) -> Indices {
        let mut loaded = [(0, 0); 2];
        unroll!(side < 2 => if kernel.index(side) != Number::U8 {
            let (lookup, number) = (&self.lookups[side], kernel.index(side));
            let place = lookup.place.of(flat);
            let address = lookup.address.wrapping_add_signed(i64::from(place) * lookup.stride);
            // SAFETY: the side has an index at each place.
            loaded[side] = (place, unsafe { operands.load_number(address, number) });
        });
        Indices { flat, loaded }
    }

    /// Moves `offsets` to the slices that `indices` name. Returns whether they are to be
    /// written. If not, a side with no good index stays at its first slice.
    ///
    /// Many threads meet each index. Only one of them `reports` a bad one, for the slice's first row,
    /// position or cell, so that the host hears of it once.
    ///
    /// # Safety
    /// These must be a launch's own inputs.
    #[inline(always)]
    pub(super) unsafe fn follow(
        self,
        kernel: Kernel,
        indices: Indices,
        reports: bool,
        offsets: &mut [i64; 2],
    ) -> bool {
        let mut is_kept = true;
        unroll!(side < 2 => if kernel.index(side) != Number::U8 {
            let (lookup, (place, bits)) = (&self.lookups[side], indices.loaded[side]);
            let value = kernel.index(side).to_integer(bits);
            let is_negative = (value as i64) < 0;
            let slice = value.wrapping_add(if is_negative { lookup.wrap } else { 0 });
            if slice < lookup.slices {
                offsets[side] = offsets[side].wrapping_add(slice as i64 * lookup.slice_stride);
            } else {
                is_kept = false;
                let ([low, high], slices) = (halves(value), lookup.slices.min(u32::MAX.into()) as u32);
                let is_skipped = is_negative && lookup.wrap == 0;
                if reports && !is_skipped && indices.flat == place * lookup.place_step {
                    // SAFETY: the host keeps these 16 bytes for this. One store cannot mix two reports.
                    unsafe { arch::store_global::<16>(self.faults, [place | (side as u32) << 31, slices, low, high], PLAIN) };
                }
            }
        });
        is_kept
    }

    /// Both of those, once earlier kernels are done.
    ///
    /// # Safety
    /// As for those.
    #[inline(always)]
    pub(super) unsafe fn look_up(
        self,
        kernel: Kernel,
        operands: Operands,
        flat: u32,
        reports: bool,
        offsets: &mut [i64; 2],
    ) -> bool {
        arch::wait_for_earlier_kernels();
        // SAFETY: the contract is the same.
        unsafe {
            self.follow(
                kernel,
                self.load_indices(kernel, operands, flat),
                reports,
                offsets,
            )
        }
    }
}
