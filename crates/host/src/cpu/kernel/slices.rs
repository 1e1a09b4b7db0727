//! Moves the slices that indices pick.

use super::rows::{short, stream_row};
use crate::cpu::vector::{CACHE_LINE, Vector, Vectorised, prefetches_near};
use crate::problem::{Addresses, DST, SRC};

/// The places between two rounds of prefetches.
const STRETCH: usize = 64;

/// For each side that has indices, the slice at each place, or -1 on both sides to skip it.
/// A list may go on with places that are done next.
pub(in crate::cpu) type Lists<'a> = [Option<&'a [i64]>; 2];

/// The places along an indexed axis.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct Places<'a> {
    pub(in crate::cpu) slices: Lists<'a>,
    /// Whether any may be skipped.
    pub(in crate::cpu) skips: bool,
    pub(in crate::cpu) strides: [isize; 2],
    pub(in crate::cpu) count: usize,
    /// For each side, an offset in each line of a slice that is asked for early.
    pub(in crate::cpu) lines: [&'a [isize]; 2],
    /// How many places early.
    pub(in crate::cpu) ahead: usize,
    /// The lines of the source that are picked from next, if those are short slices side by side.
    pub(in crate::cpu) next_row: (*const u8, usize),
    /// The addresses of slice zero.
    pub(in crate::cpu) first: Addresses,
}

impl Places<'_> {
    #[inline(always)]
    fn at(&self, place: usize) -> Option<Addresses> {
        let slice =
            |side: usize| self.slices[side].map_or(place as isize, |slices| slices[place] as isize);
        let (dst, src) = (slice(DST), slice(SRC));
        (dst | src >= 0).then(|| {
            self.first
                .shifted([dst * self.strides[DST], src * self.strides[SRC]])
        })
    }

    /// Calls `act` with each place that is kept, and its addresses.
    ///
    /// # Safety
    /// The processor must have `V`.
    #[inline(always)]
    unsafe fn each<V: Vector>(&self, mut act: impl FnMut(usize, Addresses)) {
        let (end, near) = (self.count, prefetches_near());
        // The last places of a list have none after them to ask for.
        let listed = self.slices[DST].or(self.slices[SRC]).map_or(0, <[_]>::len);
        let asking = match self.ahead {
            0 => 0,
            ahead => listed.saturating_sub(ahead).min(end),
        };
        for place in 0..asking {
            if let Some(later) = self.at(place + self.ahead) {
                for (first, lines) in [
                    (later.dst.cast_const(), self.lines[DST]),
                    (later.src, self.lines[SRC]),
                ] {
                    // SAFETY: a prefetch takes any address.
                    lines.iter().for_each(|&line| unsafe {
                        V::prefetch(first.wrapping_offset(line), near)
                    });
                }
            }
            if let Some(at) = self.at(place) {
                act(place, at);
            }
        }
        // Slices of a few bytes cost little more than this loop, so the usual cases get tighter ones.
        if let [None, Some(slices)] = self.slices {
            // Picks within a row have no order that the processor could foresee, so the next is asked for.
            let ((mut line, lines), first) = (self.next_row, self.first);
            let each = lines.div_ceil((end - asking).div_ceil(STRETCH).max(1));
            for (start, slices) in (asking..)
                .step_by(STRETCH)
                .zip(slices[asking..end].chunks(STRETCH))
            {
                for _ in 0..each {
                    // SAFETY: a prefetch takes any address.
                    unsafe { V::prefetch(line, near) };
                    line = line.wrapping_add(CACHE_LINE);
                }
                for (place, &slice) in (start..).zip(slices) {
                    if !self.skips || slice >= 0 {
                        act(
                            place,
                            first.shifted([
                                place as isize * self.strides[DST],
                                slice as isize * self.strides[SRC],
                            ]),
                        );
                    }
                }
            }
            return;
        }
        if let [Some(slices), None] = self.slices {
            for (place, &slice) in (asking..).zip(&slices[asking..end]) {
                if !self.skips || slice >= 0 {
                    let shifts = [
                        slice as isize * self.strides[DST],
                        place as isize * self.strides[SRC],
                    ];
                    act(place, self.first.shifted(shifts));
                }
            }
            return;
        }
        for place in asking..end {
            if let Some(at) = self.at(place) {
                act(place, at);
            }
        }
    }
}

/// Slices that are each one unit of so many bytes. If it `streams`, a fence must follow.
pub(in crate::cpu) struct UnitSlices<'a> {
    pub(in crate::cpu) places: Places<'a>,
    pub(in crate::cpu) bytes: usize,
    pub(in crate::cpu) streams: bool,
}

impl Vectorised for UnitSlices<'_> {
    #[inline(always)]
    unsafe fn run<V: Vector>(self) {
        let Self {
            places,
            bytes,
            streams,
        } = self;
        // SAFETY: the caller vouches for `V` and for each unit, inside which every access lies.
        unsafe {
            macro_rules! each {
                (|$at:ident| $body:expr) => {
                    places.each::<V>(
                        #[inline(always)]
                        |_, $at| $body,
                    )
                };
            }
            // Single elements side by side take no multiplication.
            macro_rules! elements {
                ($size:literal) => {{
                    let copy = |_, at: Addresses| at.dst.copy_from_nonoverlapping(at.src, $size);
                    match places.strides {
                        [$size, $size] => Places {
                            strides: [$size; 2],
                            ..places
                        }
                        .each::<V>(copy),
                        _ => places.each::<V>(copy),
                    }
                }};
            }
            match bytes {
                1 => elements!(1),
                2 => elements!(2),
                4 => elements!(4),
                8 => elements!(8),
                ..CACHE_LINE => each!(|at| short(at.dst, at.src, bytes)),
                CACHE_LINE.. if streams => each!(|at| stream_row::<V>(at, bytes, |_| ())),
                CACHE_LINE => each!(|at| at.dst.copy_from_nonoverlapping(at.src, CACHE_LINE)),
                _ => each!(|at| at.dst.copy_from_nonoverlapping(at.src, bytes)),
            }
        }
    }
}

/// Any other slices, each of which the function does.
impl Vectorised for (Places<'_>, &mut dyn FnMut(usize, Addresses)) {
    #[inline(always)]
    unsafe fn run<V: Vector>(self) {
        // SAFETY: the caller vouches for `V`.
        unsafe { self.0.each::<V>(self.1) }
    }
}
