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
        // SAFETY: the caller vouches for `V`.
        unsafe {
            match self.slices {
                [None, Some(slices)] => self.each_of::<V, SRC>(asking, &slices[asking..end], act),
                [Some(slices), None] => self.each_of::<V, DST>(asking, &slices[asking..end], act),
                _ => {
                    for place in asking..end {
                        if let Some(at) = self.at(place) {
                            act(place, at);
                        }
                    }
                }
            }
        }
    }

    /// The same from a `first` place on, where one `SIDE` alone has these `slices`.
    #[inline(always)]
    unsafe fn each_of<V: Vector, const SIDE: usize>(
        &self,
        first: usize,
        slices: &[i64],
        mut act: impl FnMut(usize, Addresses),
    ) {
        // Picks within a row have no order that the processor could foresee, so the next is asked for.
        let ((mut line, lines), near) = (self.next_row, prefetches_near());
        let each = lines.div_ceil(slices.len().div_ceil(STRETCH).max(1));
        for (start, slices) in (first..).step_by(STRETCH).zip(slices.chunks(STRETCH)) {
            for _ in 0..each {
                // SAFETY: a prefetch takes any address.
                unsafe { V::prefetch(line, near) };
                line = line.wrapping_add(CACHE_LINE);
            }
            for (place, &slice) in (start..).zip(slices) {
                if !self.skips || slice >= 0 {
                    let mut steps = [place as isize; 2];
                    steps[SIDE] = slice as isize;
                    act(
                        place,
                        self.first.shifted([
                            steps[DST] * self.strides[DST],
                            steps[SRC] * self.strides[SRC],
                        ]),
                    );
                }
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
