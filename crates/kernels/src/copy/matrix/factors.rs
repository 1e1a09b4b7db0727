//! The table of a tile's scales and offsets, and the conversion of its words.

use restride_layout::convert::Number;

use super::Tile;
use crate::arch::{self, Processor, Word};
use crate::copy::Arguments;
use crate::copy::params::{Features, INLINE_BYTES, MATRIX_WORDS, MapParams};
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
            |it| &it.factor_rows,
            self.first_row + row.min(self.rows - 1),
        );
        if let Some(position) = position {
            let index = self.first_position + position.min(self.positions - 1);
            let along = map.offsets(|it| &it.factor_positions, index);
            unroll!(at < 2 => offsets[at] = offsets[at].wrapping_add(along[at]));
        }
        let mut values = [0; 2];
        unroll!(at < 2 => {
            let (factor, number) = (&map.factors[at], self.kernel.factor(at));
            let address = factor.address.wrapping_add_signed(offsets[at]);
            // SAFETY: the walks give an element, which is aligned if it is inline.
            values[at] = unsafe {
                if factor.is_inline != 0 {
                    let eight = map.field(|it| &it.inline).read(at * INLINE_BYTES + address as usize / 8 * 8);
                    eight >> (address % 8 * 8) & u64::MAX >> (64 - 8 * number.bytes())
                } else {
                    arch::wait_for_earlier_kernels();
                    self.operands.load_number(address, number)
                }
            };
        });
        unroll!(at < 2 => if self.kernel.factor(at) != self.kernel.features.conversion().factor() {
            let wide = self.kernel.factor(at).to_f64::<Processor>(values[at], !self.has_wide_factors());
            values[at] = if self.has_wide_factors() { wide.to_bits() } else { (wide as f32).to_bits().into() };
        });
        values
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
        words: &mut [Word; MATRIX_WORDS],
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
        let mut convert = |at: u32, word: Word| {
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
            let [low, high] =
                halves(conversion.apply::<Processor>(joined(word[0], word[1]), factors));
            [low, high, 0, 0]
        };
        // The words go round as a queue, so that the PTX has the code for all types only once.
        // `ptxas` unrolls the loop when it has folded that code, and the moves vanish.
        let count = self.packing.times(self.kernel.slots);
        for at in 0..count {
            let converted = convert(at, words[0]);
            unroll!(place < MATRIX_WORDS - 1 => words[place] = words[place + 1]);
            words[MATRIX_WORDS - 1] = converted;
        }
        for fewer in [8, 4] {
            if count <= fewer as u32 {
                unroll!(place < MATRIX_WORDS - fewer => words[place] = words[place + fewer]);
            }
        }
    }
}
