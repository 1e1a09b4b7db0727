//! Transposes squares of units in registers.
//!
//! The box is a matrix whose rows are contiguous in the source and whose columns
//! are contiguous in the destination. Either may stand for several axes.

use super::loops::{self, Loop};
use super::traffic::Traffic;
use super::{Body, Kernel, Nest, Stage, StageOptions};
use crate::cpu::vector::{Isa, LANE, Vector};
use crate::error::try_collect;
use crate::problem::{Axis, Canonical, DST, SRC};

/// A side takes no more axes once it has this many bytes.
const ENOUGH: usize = 256;

/// Progress is reported in steps of so many bytes at least, since a small square takes less time
/// than a report of it. Tuned on a Zen 3.
const REPORTED: usize = 256;

/// The rows whose offsets fit in registers.
const FEW_ROWS: usize = 8;

pub(super) struct Transpose {
    unit: usize,
    /// The source offset of each row.
    rows: Vec<isize>,
    /// The destination offset of each column.
    columns: Vec<isize>,
}

impl Transpose {
    /// `None` unless both sides have a lane's worth of contiguous units, or room for one,
    /// and there is memory for its lists.
    pub(super) fn plan(copy: &Canonical, options: StageOptions) -> Option<Stage> {
        let unit = copy.unit;
        // Whole lanes move as quickly one by one.
        if !unit.is_power_of_two() || unit >= LANE {
            return None;
        }
        // The side with the shorter run takes its next axis, while it is free.
        let (mut left, mut taken) = (copy.axes.to_vec(), [Vec::new(), Vec::new()]);
        let (mut runs, mut open) = ([unit; 2], [true; 2]);
        while let Some(side) = (0..2)
            .filter(|&side| open[side])
            .min_by_key(|&side| runs[side])
        {
            let stride = |axis: &Axis| axis.strides[side].unsigned_abs();
            match left.iter().position(|axis| stride(axis) == runs[side]) {
                Some(at) if runs[side] < ENOUGH => {
                    runs[side] *= left[at].extent;
                    taken[side].push(left.remove(at));
                }
                _ => open[side] = false,
            }
        }
        let spaced = |axis: &Axis| (axis.dst() as usize).is_multiple_of(LANE);
        let room = [
            options.overwrite && taken[1].iter().chain(&left).all(spaced),
            options.overread,
        ];
        if (0..2).any(|side| runs[side] == unit || (runs[side] < LANE && !room[side])) {
            return None;
        }
        // Two or three columns of such units move sooner one by one, unless a vector takes eight rows.
        if unit == 8 && runs[SRC] < 2 * LANE && !options.isa.fills_lines() {
            return None;
        }
        // A row is read from its lowest address up.
        let [down, mut across] = taken;
        let mut shifts = [0; 2];
        (across.iter_mut()).for_each(|axis| axis.flip_up(SRC, &mut shifts));
        let offsets = |axes: Vec<Axis>, side: usize, least: usize| {
            let mut listed = loops::list(axes.into_iter()).ok()?;
            // Padding gets the first row again.
            listed.resize(listed.len().max(least), [0; 2]);
            try_collect(listed.iter().map(|shifts| shifts[side])).ok()
        };
        let transpose = Self {
            unit,
            rows: offsets(down, SRC, LANE / unit)?,
            columns: offsets(across, DST, 0)?,
        };
        let overlap = |run: usize| run.next_multiple_of(LANE) as f32 / run as f32;
        let narrow = match runs.map(|run| run < 4 * LANE) {
            [true, true] => 2.0,
            [true, false] => 1.25,
            _ => 1.0,
        };
        let cost = (0.06 + 0.04 / unit as f32) * narrow * overlap(runs[0]) * overlap(runs[1])
            + 8.0 * unit as f32 / (runs[0] * runs[1]) as f32;
        let loops = left.into_iter().map(Loop::whole).collect();
        Some(Stage {
            shifts,
            ..Stage::of(Kernel::Transpose(transpose), loops, cost)
        })
    }

    /// # Safety
    /// As for [`Stage::run`].
    pub(super) unsafe fn dispatch(&self, isa: Isa, nest: Nest) {
        // SAFETY: the nest's places are valid, and each arm has the unit's own size.
        unsafe {
            match self.unit {
                1 => isa.run((nest, &Squares::<1, 16>(self))),
                2 => isa.run((nest, &Squares::<2, 8>(self))),
                4 => isa.run((nest, &Squares::<4, 4>(self))),
                _ => isa.run((nest, &Squares::<8, 2>(self))),
            }
        }
    }
}

/// A transposition whose lanes hold `SIDE` units of `UNIT` bytes.
struct Squares<'a, const UNIT: usize, const SIDE: usize>(&'a Transpose);

impl<const UNIT: usize, const SIDE: usize> Squares<'_, UNIT, SIDE> {
    /// Covers the box with one square in each lane of `V`, side by side if `WIDE`
    /// and else one below the other. The last ones slide back.
    #[inline(always)]
    unsafe fn cover<V: Vector, const WIDE: bool>(
        &self,
        dst: *mut u8,
        src: *const u8,
        traffic: &mut Traffic,
    ) {
        let (rows, columns) = (&self.0.rows[..], &self.0.columns[..]);
        let (height, width) = match WIDE {
            true => (SIDE, V::BYTES / UNIT),
            false => (V::BYTES / UNIT, SIDE),
        };
        debug_assert!(rows.len() >= height && (!WIDE || columns.len() >= width));
        let mut unreported = 0;
        for row in (0..rows.len()).step_by(height) {
            let row = row.min(rows.len() - height);
            // Few rows keep their offsets in registers, which the stores would otherwise reload.
            let mut few = [0; FEW_ROWS];
            let mut rows = &rows[row..][..height];
            if height <= FEW_ROWS {
                few[..height].copy_from_slice(rows);
                rows = &few;
            }
            let (mut column, last) = (0, columns.len().saturating_sub(width));
            loop {
                // SAFETY: the squares lie inside the box, and so inside both lists,
                // but for columns past the last, which may be read and are not stored.
                unsafe {
                    let (src, dst) = (src.add(column * UNIT), dst.add(row * UNIT));
                    let from = |at: usize| src.offset(*rows.get_unchecked(at));
                    let to = |at: usize| dst.offset(*columns.get_unchecked(column + at));
                    let mut square = [Self::row::<V, WIDE>(from, 0); SIDE];
                    for (at, vector) in square.iter_mut().enumerate().skip(1) {
                        *vector = Self::row::<V, WIDE>(from, at);
                    }
                    for _ in 0..SIDE.ilog2() {
                        let before = square;
                        for at in 0..SIDE / 2 {
                            [square[2 * at], square[2 * at + 1]] =
                                before[at].zip::<UNIT>(before[at + SIDE / 2]);
                        }
                    }
                    // As a loop, this would take the square out of its registers.
                    macro_rules! store {
                        ($($at:literal)*) => {$(
                            match square.get($at) {
                                Some(vector) if WIDE => vector.store_lanes(|lane| to(lane * SIDE + $at)),
                                Some(vector) if (SIDE <= 4 && last > 0) || $at < columns.len() => vector.store(to($at)),
                                _ => {}
                            }
                        )*};
                    }
                    store!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
                    unreported += SIDE * V::BYTES;
                    if unreported >= REPORTED {
                        traffic.tick::<V>(std::mem::take(&mut unreported));
                    }
                }
                if column == last {
                    break;
                }
                column = last.min(column + width);
            }
        }
        // SAFETY: the caller vouches for `V`.
        unsafe { traffic.tick::<V>(unreported) };
    }

    /// Row `at` of each square.
    #[inline(always)]
    unsafe fn row<V: Vector, const WIDE: bool>(from: impl Fn(usize) -> *const u8, at: usize) -> V {
        // SAFETY: `from` gives rows with a vector's worth of bytes, or with a lane's.
        unsafe {
            match WIDE {
                true => V::load(from(at)),
                false => V::load_lanes(|lane| from(lane * SIDE + at)),
            }
        }
    }
}

impl<const UNIT: usize, const SIDE: usize> Body for Squares<'_, UNIT, SIDE> {
    #[inline(always)]
    unsafe fn copy<V: Vector>(&self, dst: *mut u8, src: *const u8, traffic: &mut Traffic) {
        // SAFETY: the box is valid here, and is as high or as wide as the vector.
        unsafe {
            if self.0.rows.len() * UNIT >= V::BYTES {
                self.cover::<V, false>(dst, src, traffic);
            } else if self.0.columns.len() * UNIT >= V::BYTES {
                self.cover::<V, true>(dst, src, traffic);
            } else {
                self.cover::<V::Lane, false>(dst, src, traffic);
            }
        }
    }
}
