//! Transposes squares of units in registers.
//!
//! A block is a matrix whose rows are contiguous in the source and whose columns
//! are contiguous in the destination. Either may stand for several axes.

use super::{Block, Body, Kernel, Nest};
use crate::cpu::ahead::Ahead;
use crate::cpu::loops::{self, Loop};
use crate::cpu::vector::{Isa, LANE, Vector};
use crate::plan::{Axis, Canonical};

/// A side takes no more axes once it has this many bytes.
const ENOUGH: usize = 256;

pub(super) struct Transpose {
    unit: usize,
    /// The source offset of each row.
    rows: Vec<isize>,
    /// The destination offset of each column.
    columns: Vec<isize>,
}

impl Transpose {
    /// `None` unless both sides have a lane's worth of contiguous units.
    pub(super) fn plan(copy: &Canonical) -> Option<Kernel> {
        let unit = copy.unit;
        if !unit.is_power_of_two() || unit > LANE {
            return None;
        }
        // The side with the shorter run takes its next axis, while it is free.
        let (mut left, mut taken) = (copy.axes.to_vec(), [Vec::new(), Vec::new()]);
        let (mut runs, mut open) = ([unit; 2], [true; 2]);
        while let Some(side) = (0..2)
            .filter(|&side| open[side])
            .min_by_key(|&side| runs[side])
        {
            let stride = |axis: &Axis| [axis.dst, axis.src][side].unsigned_abs();
            match left.iter().position(|axis| stride(axis) == runs[side]) {
                Some(at) if runs[side] < ENOUGH => {
                    runs[side] *= left[at].extent;
                    taken[side].push(left.remove(at));
                }
                _ => open[side] = false,
            }
        }
        if runs.iter().any(|&run| run < LANE.max(2 * unit)) {
            return None;
        }
        // A row is read from its lowest address up.
        let [down, mut across] = taken;
        let mut shifts = (0, 0);
        for axis in across.iter_mut().filter(|axis| axis.src < 0) {
            let last = axis.extent as isize - 1;
            shifts = (shifts.0 + last * axis.dst, shifts.1 + last * axis.src);
            (axis.src, axis.dst) = (-axis.src, -axis.dst);
        }
        let transpose = Self {
            unit,
            rows: loops::list(down.into_iter())
                .into_iter()
                .map(|(_, src)| src)
                .collect(),
            columns: loops::list(across.into_iter())
                .into_iter()
                .map(|(dst, _)| dst)
                .collect(),
        };
        let overlap = |run: usize| run.next_multiple_of(LANE) as f32 / run as f32;
        let narrow = if runs[0] < 4 * LANE { 2.0 } else { 1.0 };
        let cost = (0.06 + 0.04 / unit as f32) * narrow * overlap(runs[0]) * overlap(runs[1])
            + 8.0 * unit as f32 / (runs[0] * runs[1]) as f32;
        let loops = left.into_iter().map(Loop::whole).collect();
        Some(Kernel {
            shifts,
            ..Kernel::of(Block::Transpose(transpose), loops, cost)
        })
    }

    /// # Safety
    /// As for [`Kernel::run`].
    pub(super) unsafe fn dispatch(
        &self,
        isa: Isa,
        loops: &[Loop],
        dst: *mut u8,
        src: *const u8,
        ahead: &mut Ahead,
    ) {
        // SAFETY: the caller's duty.
        unsafe {
            match self.unit {
                1 => isa.run(Nest {
                    block: &Squares::<1, 16>(self),
                    loops,
                    dst,
                    src,
                    ahead,
                }),
                2 => isa.run(Nest {
                    block: &Squares::<2, 8>(self),
                    loops,
                    dst,
                    src,
                    ahead,
                }),
                4 => isa.run(Nest {
                    block: &Squares::<4, 4>(self),
                    loops,
                    dst,
                    src,
                    ahead,
                }),
                8 => isa.run(Nest {
                    block: &Squares::<8, 2>(self),
                    loops,
                    dst,
                    src,
                    ahead,
                }),
                _ => isa.run(Nest {
                    block: &Squares::<16, 1>(self),
                    loops,
                    dst,
                    src,
                    ahead,
                }),
            }
        }
    }
}

/// A transposition whose lanes hold `SIDE` units of `UNIT` bytes.
struct Squares<'a, const UNIT: usize, const SIDE: usize>(&'a Transpose);

impl<const UNIT: usize, const SIDE: usize> Squares<'_, UNIT, SIDE> {
    /// Covers the block with one square in each lane of `V`. The last ones slide back.
    #[inline(always)]
    unsafe fn cover<V: Vector>(&self, dst: *mut u8, src: *const u8, ahead: &mut Ahead) {
        let (Transpose { rows, columns, .. }, height) = (self.0, V::BYTES / UNIT);
        for row in (0..rows.len()).step_by(height) {
            let row = row.min(rows.len() - height);
            for column in (0..columns.len()).step_by(SIDE) {
                let column = column.min(columns.len() - SIDE);
                // SAFETY: the squares lie inside the block, and so inside both lists.
                unsafe {
                    let (src, dst) = (src.add(column * UNIT), dst.add(row * UNIT));
                    let mut square =
                        [V::load_lanes(|lane| src.offset(*rows.get_unchecked(row + lane * SIDE)));
                            SIDE];
                    for (at, vector) in square.iter_mut().enumerate().skip(1) {
                        *vector = V::load_lanes(|lane| {
                            src.offset(*rows.get_unchecked(row + lane * SIDE + at))
                        });
                    }
                    for _ in 0..SIDE.ilog2() {
                        let before = square;
                        for at in 0..SIDE / 2 {
                            [square[2 * at], square[2 * at + 1]] =
                                before[at].zip::<UNIT>(before[at + SIDE / 2]);
                        }
                    }
                    for (at, vector) in square.iter().enumerate() {
                        vector.store(dst.offset(*columns.get_unchecked(column + at)));
                    }
                }
                ahead.tick::<V>(SIDE * V::BYTES);
            }
        }
    }
}

impl<const UNIT: usize, const SIDE: usize> Body for Squares<'_, UNIT, SIDE> {
    #[inline(always)]
    unsafe fn copy<V: Vector>(&self, dst: *mut u8, src: *const u8, ahead: &mut Ahead) {
        // SAFETY: the caller's duty, and the block is as high as the vector.
        unsafe {
            if self.0.rows.len() * UNIT >= V::BYTES {
                self.cover::<V>(dst, src, ahead);
            } else {
                self.cover::<V::Lane>(dst, src, ahead);
            }
        }
    }
}
