//! Converts dense runs of numbers.
//!
//! Most pairs of types take two loops over [`groups`], to and from one of two *pivots*.

mod groups;
mod small_floats;
mod wide_numbers;

use std::mem::MaybeUninit;

use restride_layout::convert::{Conversion, Number, Pivot};

use super::traffic::Traffic;
use crate::cpu::vector::{CACHE_LINE, Isa, Mask};
use groups::{Loop, find, read, write};

/// Loops take whole groups of so many numbers: a vector of the narrowest.
pub(in crate::cpu) const GROUP: usize = CACHE_LINE;
/// The numbers that pass through the pivot at once. They stay in L1.
const CHUNK: usize = 8 * GROUP;

struct Processor;
restride_layout::standard_arithmetic!(Processor);

/// Where a run lies.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct Numbers {
    pub(in crate::cpu) dst: *mut u8,
    pub(in crate::cpu) src: *const u8,
    /// The scales and the offsets, in the conversion's type for those. They last for whole groups.
    pub(in crate::cpu) factors: [*const u8; 2],
    /// The bytes from one number's factors to the next's, or 0 if one group of them repeats.
    pub(in crate::cpu) factor_stride: usize,
}

impl Numbers {
    #[inline(always)]
    fn skip(self, count: usize, [dst, src]: [usize; 2]) -> Self {
        Self {
            dst: self.dst.wrapping_add(count * dst),
            src: self.src.wrapping_add(count * src),
            factors: self
                .factors
                .map(|first| first.wrapping_add(count * self.factor_stride)),
            ..self
        }
    }
}

/// A conversion as loops. It ignores byte order.
pub(in crate::cpu) struct Converter {
    isa: Isa,
    /// From the source to the pivot, unless the last loop reads the source.
    first: Option<Loop>,
    /// `None` if the bits stay as they are.
    last: Option<Loop>,
    bytes: [usize; 2],
}

impl Converter {
    pub(in crate::cpu) fn new(conversion: Conversion, isa: Isa) -> Self {
        let ([mut dst, src], bytes) = (conversion.numbers, conversion.bytes());
        let is_cast = !conversion.rescales && !conversion.to_complex;
        // Integers wrap, so the destination's sign does not matter.
        let wraps = is_cast && !dst.is_float() && !src.is_float() && dst != Number::BOOL;
        if wraps {
            dst = [Number::U8, Number::U16, Number::U32, Number::U64][bytes[0].ilog2() as usize];
        }
        let conversion = Conversion {
            numbers: [dst, src],
            ..conversion
        };
        let (mut first, mut last) = (None, find(conversion));
        if (is_cast && dst == src) || (wraps && bytes[0] == bytes[1] && src != Number::BOOL) {
            last = None;
        } else if last.is_none() {
            let pivot = match conversion.pivot() {
                _ if conversion.to_complex && !conversion.rescales => dst,
                Pivot::Double if conversion.rescales || src.is_wide() => Number::F64,
                _ => Number::F32,
            };
            let halves = [
                Conversion::cast(pivot, src),
                Conversion {
                    numbers: [dst, pivot],
                    ..conversion
                },
            ];
            [first, last] = halves
                .map(|half| Some(find(half).expect("every type has loops to and from its pivots")));
        }
        Self {
            isa,
            first,
            last,
            bytes,
        }
    }

    /// The progress that it reports for each number.
    pub(in crate::cpu) fn work(&self) -> usize {
        1 + usize::from(self.first.is_some())
    }

    /// Converts `count` numbers.
    ///
    /// # Safety
    /// They must be valid on both sides, and either apart or each in its own place.
    #[inline]
    pub(in crate::cpu) unsafe fn run(&self, at: Numbers, count: usize, traffic: &mut Traffic) {
        // SAFETY: whole groups are converted where they lie, and the rest in a buffer that holds one.
        unsafe {
            let Some(last) = self.last else {
                return at.dst.copy_from(at.src, count * self.bytes[0]);
            };
            let mut convert = |at: Numbers, count: usize| {
                let Some(first) = self.first else {
                    return last(self.isa, &at, count / GROUP, traffic);
                };
                let mut pivots = MaybeUninit::<[Mask; 8 * CHUNK / CACHE_LINE]>::uninit();
                let pivots = pivots.as_mut_ptr().cast::<u8>();
                for done in (0..count).step_by(CHUNK) {
                    let (at, groups) = (at.skip(done, self.bytes), CHUNK.min(count - done) / GROUP);
                    first(self.isa, &Numbers { dst: pivots, ..at }, groups, traffic);
                    last(self.isa, &Numbers { src: pivots, ..at }, groups, traffic);
                }
            };
            if count >= GROUP && at.src != at.dst {
                // Groups may overlap here. One at each end lets those between store whole lines.
                let head = match count >= 8 * GROUP {
                    true => at.dst.addr().wrapping_neg() % CACHE_LINE / self.bytes[0],
                    false => 0,
                };
                if head > 0 {
                    convert(at, GROUP);
                }
                convert(at.skip(head, self.bytes), (count - head) / GROUP * GROUP);
                if !(count - head).is_multiple_of(GROUP) {
                    convert(at.skip(count - GROUP, self.bytes), GROUP);
                }
                return;
            }
            let (whole, rest) = (count / GROUP * GROUP, count % GROUP);
            convert(at, whole);
            if rest > 0 {
                let (mut padded, mut results) =
                    ([0u64; GROUP], MaybeUninit::<[[u8; 16]; GROUP]>::uninit());
                let (at, src, dst) = (
                    at.skip(whole, self.bytes),
                    padded.as_mut_ptr().cast::<u8>(),
                    results.as_mut_ptr().cast(),
                );
                src.copy_from_nonoverlapping(at.src, rest * self.bytes[1]);
                convert(Numbers { dst, src, ..at }, GROUP);
                at.dst.copy_from_nonoverlapping(dst, rest * self.bytes[0]);
            }
        }
    }
}

/// # Safety
/// `src` must hold a `from`.
#[inline(always)]
unsafe fn read_as(src: *const u8, [to, from]: [Number; 2]) -> u64 {
    // SAFETY: the caller vouches for it.
    let bits = unsafe { read(src, 0, from.bytes()) };
    if to == from {
        bits
    } else {
        Conversion::cast(to, from).apply::<Processor>(bits, [0; 2])
    }
}

/// Converts one number, with a scale and an offset of these `types` if it is rescaled.
///
/// # Safety
/// Each operand that the conversion has must be valid.
pub(in crate::cpu) unsafe fn convert_one(
    conversion: Conversion,
    types: [Number; 2],
    [dst, src, factors @ ..]: [*mut u8; 4],
) {
    let [to, from] = conversion.numbers.map(Number::bytes);
    // SAFETY: each access is to one operand's number.
    unsafe {
        let factors = [0, 1].map(|at| match conversion.rescales {
            true => read_as(factors[at], [conversion.factor(), types[at]]),
            false => 0,
        });
        let bits = conversion.apply::<Processor>(read(src, 0, from), factors);
        write(dst, 0, to, bits);
        if conversion.to_complex {
            write(dst, 1, to, 0);
        }
    }
}

/// Fills a group of `to` numbers with the value of one of another type.
///
/// # Safety
/// `src` must hold a `from`, and `dst` must have room for the group.
#[inline]
pub(in crate::cpu) unsafe fn spread(dst: *mut u8, src: *const u8, [to, from]: [Number; 2]) {
    // SAFETY: the caller vouches for both.
    unsafe {
        let bits = read_as(src, [to, from]);
        match to.bytes() {
            4 => dst
                .cast::<[u32; GROUP]>()
                .write_unaligned([bits as u32; GROUP]),
            _ => dst.cast::<[u64; GROUP]>().write_unaligned([bits; GROUP]),
        }
    }
}
