//! The table of a tile's scales and offsets, and the conversion of its words.

use restride_layout::convert::Number;

use super::Tile;
use crate::arch;
use crate::copy::Arguments;
use crate::copy::convert::{Words, cast_factors, convert};
use crate::copy::params::{Features, MapParams};
use crate::copy::registers::{halves, joined, share, unroll};

/// A thread's way to its scales and offsets.
#[derive(Clone, Copy, Default)]
pub(super) struct Factors {
    /// Its row's place in the table.
    row: u32,
    /// Its row's own two, where there is no table.
    own: [u64; 2],
}

impl Tile<'_> {
    #[inline(always)]
    pub(super) fn rescales(&self) -> bool {
        self.map.is_some() && self.kernel.features.conversion().rescales
    }

    /// Whether an entry has two `f64`, rather than two `f32`.
    #[inline(always)]
    fn has_wide_factors(&self) -> bool {
        self.kernel.features.conversion().factor() == Number::F64
    }

    #[inline(always)]
    fn factor_address(&self, table: u32, entry: u32) -> u32 {
        arch::shared_base() + table + entry * if self.has_wide_factors() { 16 } else { 8 }
    }

    /// The scale and the offset of a position and a row of the tile, in the type that the
    /// conversion takes them in.
    ///
    /// # Safety
    /// The tile must come from its parameters.
    #[inline(always)]
    unsafe fn load_factors(
        &self,
        map: Arguments<MapParams>,
        position: Option<u32>,
        row: u32,
    ) -> [u64; 2] {
        let mut offsets = map.offsets(
            |it| &it.inputs.factor_walk,
            self.first_row + row.min(self.rows - 1),
        );
        if let Some(position) = position {
            let index = self.first_position + position.min(self.positions - 1);
            let along = map.offsets(|it| &it.factor_positions, index);
            unroll!(at < 2 => offsets[at] = offsets[at].wrapping_add(along[at]));
        }
        let inputs = map.field(|it| &it.inputs);
        // SAFETY: the offsets come from the walks.
        cast_factors(self.kernel, unsafe {
            inputs.load_factors(self.kernel, self.operands, offsets)
        })
    }

    /// Does this thread's share of the table, or else loads the factors of its own row.
    ///
    /// # Safety
    /// The tile must come from its parameters.
    #[inline(always)]
    pub(super) unsafe fn list_factors(&self, own_row: u32) -> Factors {
        let Some(map) = self.map.filter(|_| self.rescales()) else {
            return Factors::default();
        };
        let (is_own, rows_before) = (
            self.has(Features::OWN_FACTORS),
            map.within_group.of(self.first_row),
        );
        // Both ways share the one load, which is much of the PTX.
        for entry in share(
            self.threads(),
            if is_own { u32::MAX } else { map.factor_entries },
        ) {
            let digit = |at: usize| map.factor_digits[at].of(entry);
            let position = (!is_own).then_some(self.packing.times(digit(0)) + digit(1));
            let row = if is_own {
                own_row
            } else {
                (digit(2) * map.group).saturating_sub(rows_before)
            };
            // SAFETY: the contract is the same.
            let values = unsafe { self.load_factors(map, position, row) };
            if is_own {
                return Factors {
                    row: 0,
                    own: values,
                };
            }
            let (address, [scale, offset]) = (
                self.factor_address(map.factor_table, entry),
                [halves(values[0]), halves(values[1])],
            );
            // SAFETY: the table has each entry, and each entry one thread.
            unsafe {
                match self.has_wide_factors() {
                    true => arch::store_shared::<16>(
                        address,
                        [scale[0], scale[1], offset[0], offset[1]],
                    ),
                    false => arch::store_shared::<8>(address, [scale[0], offset[0], 0, 0]),
                }
            }
        }
        Factors {
            row: map.factor_row.of(own_row + rows_before),
            own: [0; 2],
        }
    }

    /// Converts the words of a `cell` for each slot, in one row.
    ///
    /// # Safety
    /// The tables must be complete, and the row and each cell must be the tile's.
    #[inline(always)]
    pub(super) unsafe fn convert(
        &self,
        words: &mut Words,
        Factors {
            row,
            own: mut factors,
        }: Factors,
        cell: impl Fn(u32) -> u32,
    ) {
        let Some(map) = self.map.filter(|_| self.has(Features::CONVERTS)) else {
            return;
        };
        let conversion = self.kernel.features.conversion();
        let is_listed = conversion.rescales && !self.has(Features::OWN_FACTORS);
        convert::<4>(
            self.kernel,
            words,
            #[inline(always)]
            |at| {
                let (slot, within) = (self.packing.count_in(at), at & (self.packing.bytes() - 1));
                if is_listed && (within == 0 || self.has(Features::FACTOR_PER_WORD)) {
                    let steps = map.factor_steps;
                    let address = self.factor_address(
                        map.factor_table,
                        cell(slot) * steps[0] + within * steps[1] + row * steps[2],
                    );
                    // SAFETY: the table has an entry for each word, though many may share it.
                    factors = unsafe {
                        if self.has_wide_factors() {
                            let entry = arch::load_shared::<16>(address);
                            [joined(entry[0], entry[1]), joined(entry[2], entry[3])]
                        } else {
                            let entry = arch::load_shared::<8>(address);
                            [entry[0].into(), entry[1].into()]
                        }
                    };
                }
                factors
            },
        );
    }
}
