//! Picks and stores the vectors of a shuffle.

use super::pick::Pick;
use super::{MOST_BYTES, MOST_UNROLLED, Period, Shuffle};
use crate::cpu::kernel::traffic::Traffic;
use crate::cpu::kernel::{Body, Nest};
use crate::cpu::vector::{Isa, LANE, Mask, Picker, Vector};

impl Shuffle {
    /// # Safety
    /// As for [`crate::cpu::kernel::Stage::run`].
    pub(in crate::cpu::kernel) unsafe fn dispatch(&self, isa: Isa, nest: Nest) {
        // SAFETY: the nest's places are valid, and each arm has the box's own count, or none.
        unsafe {
            match self.each {
                _ if self.gaps => isa.run((nest, &Vectors::<0, true>(self))),
                1 => isa.run((nest, &Vectors::<1, false>(self))),
                2 => isa.run((nest, &Vectors::<2, false>(self))),
                3 => isa.run((nest, &Vectors::<3, false>(self))),
                MOST_UNROLLED => isa.run((nest, &Vectors::<MOST_UNROLLED, false>(self))),
                _ => isa.run((nest, &Vectors::<0, false>(self))),
            }
        }
    }
}

/// A vector that is stored only once the next has been picked. A load waits for an earlier store to
/// the same place in another page, and the two sides often lie alike.
struct Held<P, const GAPS: bool> {
    /// With a bit for each byte that its picks name.
    vector: (P, u64),
    to: *mut u8,
}

impl<P: Picker, const GAPS: bool> Held<P, GAPS> {
    #[inline(always)]
    unsafe fn store(&self) {
        // SAFETY: the caller vouches for the named bytes, and for all of them unless there are gaps.
        unsafe {
            match GAPS {
                true => self.vector.0.store_some(self.to, self.vector.1),
                false => self.vector.0.store(self.to),
            }
        }
    }

    #[inline(always)]
    unsafe fn replace(&mut self, vector: (P, u64), to: *mut u8) {
        // SAFETY: the contract is that of `store`.
        unsafe { self.store() };
        *self = Self { vector, to };
    }
}

/// A shuffle with `EACH` picks to a vector, or with any number if that is 0.
struct Vectors<'a, const EACH: usize, const GAPS: bool>(&'a Shuffle);

impl<const EACH: usize, const GAPS: bool> Vectors<'_, EACH, GAPS> {
    #[inline(always)]
    unsafe fn cover<V: Vector, P: Picker>(
        &self,
        dst: *mut u8,
        src: *const u8,
        traffic: &mut Traffic,
    ) {
        let Shuffle {
            bytes,
            ref picks,
            ref masks,
            each,
            pitch,
            ..
        } = *self.0;
        debug_assert!(bytes >= P::BYTES && picks.len() == masks.len());
        // Only whole periods of vectors have no picks of their own.
        debug_assert!(
            (each * ((bytes - P::BYTES).div_ceil(pitch) + 1) - picks.len())
                .is_multiple_of(each * self.0.period.map_or(0, |it| it.vectors))
        );
        let each = if EACH == 0 { each } else { EACH };
        let (mut picks, mut masks) = (picks.as_ptr(), masks.as_ptr());
        // SAFETY: each vector has `each` picks, whose windows the caller
        // vouches for, and lies inside the box.
        unsafe {
            let last = dst.add(bytes - P::BYTES);
            let held = &mut Held::<P, GAPS> {
                vector: Self::vector::<P, false>(src, picks, masks, each),
                to: dst,
            };
            if let (1.., Some(period)) = (EACH, self.0.period) {
                // Only vectors of two lanes have a second window.
                match self.0.joined || P::BYTES != 2 * LANE {
                    true => self.repeat::<V, P, true>(period, held, src, traffic),
                    false => self.repeat::<V, P, false>(period, held, src, traffic),
                }
                let at = self.0.picks.len() - EACH;
                held.replace(
                    Self::vector::<P, false>(src, picks.add(at), masks.add(at), each),
                    last,
                );
            } else if self.0.joined {
                for _ in 2..bytes.div_ceil(P::BYTES) {
                    (picks, masks) = (picks.add(each), masks.add(each));
                    held.replace(
                        Self::vector::<P, true>(src, picks, masks, each),
                        held.to.add(pitch),
                    );
                }
            }
            while held.to < last {
                (picks, masks) = (picks.add(each), masks.add(each));
                held.replace(
                    Self::vector::<P, false>(src, picks, masks, each),
                    held.to.add(pitch),
                );
            }
            match pitch < P::BYTES {
                true => held.vector.0.store_some(last, held.vector.1),
                false => Held::<P, GAPS> { to: last, ..*held }.store(),
            }
            if EACH == 0 || self.0.period.is_none() {
                traffic.tick::<V>(bytes);
            }
        }
    }

    /// Does the vectors between the first, which is `held`, and the last. It reports the whole box.
    #[inline(always)]
    unsafe fn repeat<V: Vector, P: Picker, const JOINED: bool>(
        &self,
        period: Period,
        held: &mut Held<P, GAPS>,
        src: *const u8,
        traffic: &mut Traffic,
    ) {
        // SAFETY: a period's picks follow the first vector's, and the caller vouches for the box.
        unsafe {
            let (picks, masks) = (
                self.0.picks.as_ptr().add(EACH),
                self.0.masks.as_ptr().add(EACH),
            );
            // Copies of a short period's picks stay in registers.
            macro_rules! copied {
                ($vectors:literal) => {{
                    let picks = picks.cast::<[[Pick; EACH]; $vectors]>().read();
                    let masks = masks.cast::<[[Mask; EACH]; $vectors]>().read();
                    let (period, lists) = (
                        Period {
                            vectors: $vectors,
                            ..period
                        },
                        (picks.as_ptr().cast(), masks.as_ptr().cast()),
                    );
                    self.periods::<V, P, JOINED>(period, lists, held, src, traffic)
                }};
            }
            match period.vectors {
                1 => copied!(1),
                3 if P::BYTES == 2 * LANE => copied!(3),
                _ => self.periods::<V, P, JOINED>(period, (picks, masks), held, src, traffic),
            }
        }
    }

    /// The same by these picks and masks of one period.
    #[inline(always)]
    unsafe fn periods<V: Vector, P: Picker, const JOINED: bool>(
        &self,
        Period { vectors, shift }: Period,
        (picks, masks): (*const Pick, *const Mask),
        held: &mut Held<P, GAPS>,
        mut src: *const u8,
        traffic: &mut Traffic,
    ) {
        let (Shuffle { bytes, pitch, .. }, dst) = (self.0, held.to);
        let (pitch, end) = (*pitch, bytes - P::BYTES);
        // A period that starts before this is whole.
        let (whole, mut at) = ((end + pitch).saturating_sub(vectors * pitch), pitch);
        // SAFETY: each vector starts before the last, and takes its place's picks within a period.
        unsafe {
            while at < whole {
                let (start, stop) = (at, whole.min(at + MOST_BYTES));
                while at < stop {
                    for first in (0..vectors).map(|vector| vector * EACH) {
                        held.replace(
                            Self::vector::<P, JOINED>(
                                src,
                                picks.add(first),
                                masks.add(first),
                                EACH,
                            ),
                            dst.add(at),
                        );
                        at += pitch;
                    }
                    src = src.wrapping_offset(shift);
                }
                traffic.tick::<V>(at - start);
            }
            traffic.tick::<V>(bytes + pitch - at);
            // With constant places, the copies need not be in memory.
            for first in (0..vectors - 1).map(|vector| vector * EACH) {
                if at < end {
                    held.replace(
                        Self::vector::<P, JOINED>(src, picks.add(first), masks.add(first), EACH),
                        dst.add(at),
                    );
                    at += pitch;
                }
            }
        }
    }

    /// A vector, with a bit for each byte that its picks name.
    #[inline(always)]
    unsafe fn vector<P: Picker, const JOINED: bool>(
        src: *const u8,
        picks: *const Pick,
        masks: *const Mask,
        each: usize,
    ) -> (P, u64) {
        // SAFETY: the caller vouches for `each` picks and their windows, which are joined if it says so.
        unsafe {
            let (mut vector, mut all) = Self::pick::<P, JOINED>(src, &*picks, &*masks);
            for at in 1..each {
                let (more, wanted) = Self::pick::<P, JOINED>(src, &*picks.add(at), &*masks.add(at));
                (vector, all) = (vector.or(more), all | wanted);
            }
            (vector, all)
        }
    }

    #[inline(always)]
    unsafe fn pick<P: Picker, const JOINED: bool>(
        src: *const u8,
        pick: &Pick,
        mask: &Mask,
    ) -> (P, u64) {
        // SAFETY: the caller vouches for the windows.
        let vector = unsafe {
            match JOINED {
                true => P::pick_joined(src, pick.from[0], mask, pick.wanted),
                false => P::pick(src, pick.from, mask, pick.wanted),
            }
        };
        (vector, pick.wanted)
    }
}

impl<const EACH: usize, const GAPS: bool> Body for Vectors<'_, EACH, GAPS> {
    #[inline(always)]
    unsafe fn copy<V: Vector>(&self, dst: *mut u8, src: *const u8, traffic: &mut Traffic) {
        // SAFETY: the box is valid here, and was planned for a vector of this width.
        unsafe {
            match self.0.narrow {
                true => self.cover::<V, <V::Lane as Vector>::Picker>(dst, src, traffic),
                false => self.cover::<V, V::Picker>(dst, src, traffic),
            }
        }
    }
}
