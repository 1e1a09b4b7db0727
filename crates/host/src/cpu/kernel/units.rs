//! Copies short units one at a time.

use super::loops::{self, even_step};
use super::traffic::Traffic;
use super::{Body, Kernel, Nest, Stage, StageOptions};
use crate::Result;
use crate::cpu::vector::{Isa, Vector};
use crate::problem::{Addresses, Axis, Canonical, Shifts};

/// The longest unit that this copies.
pub(super) const LARGEST: usize = 64;
/// The units and the bytes in a box, at most.
const MOST: [usize; 2] = [128, 1024];

/// Calls `$body` with a [`Mover`] for `$bytes`.
macro_rules! with_mover {
    ($bytes:expr, |$mover:ident| $body:expr) => {
        with_mover!(@ $bytes, $mover, $body, 1 => 1 false, 2 => 2 false, 3 => 3 false, 4 => 4 false,
            6 => 6 false, 5 | 7 => 4 true, 8 => 8 false, 12 => 12 false, 9..16 => 8 true, 16 => 16 false,
            24 => 24 false, 17..32 => 16 true, 32 => 32 false, _ => 32 true)
    };
    (@ $bytes:expr, $mover:ident, $body:expr, $($range:pat => $size:literal $twice:literal),*) => {
        match $bytes {
            $($range => {
                let $mover = Mover::<$size, $twice>($bytes);
                $body
            })*
        }
    };
}

/// Moves so many bytes, by one move of `SIZE` or by two that overlap.
#[derive(Clone, Copy)]
struct Mover<const SIZE: usize, const TWICE: bool>(usize);

impl<const SIZE: usize, const TWICE: bool> Mover<SIZE, TWICE> {
    #[inline(always)]
    unsafe fn unit(self, dst: *mut u8, src: *const u8) {
        debug_assert!((SIZE..=if TWICE { 2 * SIZE } else { SIZE }).contains(&self.0));
        // SAFETY: both moves lie inside the unit, which the caller vouches for.
        unsafe {
            dst.copy_from_nonoverlapping(src, SIZE);
            if TWICE {
                dst.add(self.0 - SIZE)
                    .copy_from_nonoverlapping(src.add(self.0 - SIZE), SIZE);
            }
        }
    }

    #[inline(always)]
    unsafe fn line(self, axis: Axis, mut dst: *mut u8, mut src: *const u8) {
        let mut step = || {
            // SAFETY: the caller vouches for each unit along the axis.
            unsafe { self.unit(dst, src) };
            (dst, src) = (
                dst.wrapping_offset(axis.dst()),
                src.wrapping_offset(axis.src()),
            );
        };
        for _ in 0..axis.extent / 4 {
            (0..4).for_each(|_| step());
        }
        (0..axis.extent % 4).for_each(|_| step());
    }

    unsafe fn nest(self, axes: &[Axis], dst: *mut u8, src: *const u8) {
        let places = |axis: Axis| {
            (0..axis.extent as isize).map(move |at| {
                (
                    dst.wrapping_offset(at * axis.dst()),
                    src.wrapping_offset(at * axis.src()),
                )
            })
        };
        // SAFETY: the caller vouches for each unit of the axes.
        unsafe {
            match *axes {
                [] => self.unit(dst, src),
                [axis] => self.line(axis, dst, src),
                [first, second] => places(second).for_each(|(dst, src)| self.line(first, dst, src)),
                [ref faster @ .., last] => {
                    places(last).for_each(|(dst, src)| self.nest(faster, dst, src))
                }
            }
        }
    }
}

/// Does a copy that is too small to plan, from its first units.
///
/// # Safety
/// Every unit must be valid, and the two sides must not overlap.
#[inline]
pub(in crate::cpu) unsafe fn run_tiny(copy: &Canonical, Addresses { dst, src }: Addresses) {
    unsafe fn rows(bytes: usize, axes: &[Axis], dst: *mut u8, src: *const u8) {
        // SAFETY: every address formed is that of a unit.
        unsafe {
            let Some((axis, faster)) = axes.split_last() else {
                return dst.copy_from_nonoverlapping(src, bytes);
            };
            for at in 0..axis.extent as isize {
                rows(
                    bytes,
                    faster,
                    dst.offset(at * axis.dst()),
                    src.offset(at * axis.src()),
                );
            }
        }
    }
    // SAFETY: both ways touch just the units, which are valid and apart.
    unsafe {
        match copy.unit {
            ..=LARGEST => with_mover!(copy.unit, |mover| mover.nest(&copy.axes, dst, src)),
            bytes => rows(bytes, &copy.axes, dst, src),
        }
    }
}

pub(super) struct Units {
    /// What each move takes, which may be more than a unit.
    bytes: usize,
    /// The bytes in the box.
    written: usize,
    /// The box, if it has one axis.
    axis: Axis,
    /// Its offsets, if it has more.
    listed: Vec<Shifts>,
}

impl Units {
    /// Between buffers, a move may spill into the next unit, which is written later.
    fn bytes(copy: &Canonical, options: StageOptions) -> usize {
        if options.overread && options.overwrite && copy.unit < 16 {
            copy.unit.next_power_of_two()
        } else {
            copy.unit
        }
    }

    pub(super) fn cost(copy: &Canonical, options: StageOptions) -> f32 {
        let cycles = match Self::bytes(copy, options) {
            1 | 2 | 4 | 8 | 16 | 32 => 1.0,
            _ => 1.4,
        };
        cycles / copy.unit as f32
    }

    pub(super) fn plan(copy: &Canonical, options: StageOptions) -> Result<Stage> {
        let count = if copy.axes.first().is_some_and(|axis| axis.extent >= 16) {
            1
        } else {
            usize::MAX
        };
        let (inner, loops) = loops::split_box(
            &copy.axes,
            count,
            MOST[0].min(MOST[1] / copy.unit),
            |extent, room, _| even_step(extent, room),
        );
        let units = Self {
            bytes: Self::bytes(copy, options),
            written: inner.iter().fold(copy.unit, |bytes, it| bytes * it.extent),
            axis: inner.first().copied().unwrap_or(Axis::ONE),
            listed: if inner.len() > 1 {
                loops::list(inner.into_iter())?
            } else {
                Vec::new()
            },
        };
        Ok(Stage::of(
            Kernel::Units(units),
            loops,
            Self::cost(copy, options),
        ))
    }

    /// # Safety
    /// As for [`Stage::run`].
    pub(super) unsafe fn dispatch(&self, isa: Isa, nest: Nest) {
        // SAFETY: the nest's places are valid, and the mover is for the planned bytes.
        with_mover!(self.bytes, |mover| unsafe {
            isa.run((nest, &(self, mover)))
        })
    }
}

impl<const SIZE: usize, const TWICE: bool> Body for (&Units, Mover<SIZE, TWICE>) {
    #[inline(always)]
    unsafe fn copy<V: Vector>(&self, dst: *mut u8, src: *const u8, traffic: &mut Traffic) {
        let &(units, mover) = self;
        // SAFETY: these are the box's units.
        unsafe {
            if units.listed.is_empty() {
                mover.line(units.axis, dst, src);
            }
            for &[to, from] in &units.listed {
                mover.unit(dst.offset(to), src.offset(from));
            }
            traffic.tick::<V>(units.written);
        }
    }
}
