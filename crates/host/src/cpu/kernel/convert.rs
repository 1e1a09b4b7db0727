//! Converts dense runs of numbers.
//!
//! Each loop is the scalar definition with both types as constants, which the compiler turns
//! into vectors. Most pairs take two loops, to and from one of a few *pivots*.

use std::mem::MaybeUninit;

use restride_layout::convert::{Conversion, Number, Pivot};

use super::small_floats::{Widened, is_widened, narrow, widen};
use super::traffic::Traffic;
use super::wide_numbers;
use crate::cpu::vector::{CACHE_LINE, Isa, Mask, Vector, Vectorised};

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

/// So many groups, from the number with the code `SRC` to that with `DST`.
struct Groups<'a, 'b, const DST: u32, const SRC: u32, const RESCALES: bool, const COMPLEX: bool>(
    Numbers,
    usize,
    &'a mut Traffic<'b>,
);

/// # Safety
/// `first` must have a number of so many `bytes` at this place.
#[inline(always)]
unsafe fn read(first: *const u8, place: usize, bytes: u32) -> u64 {
    // SAFETY: each arm reads just that number.
    unsafe {
        match bytes {
            1 => first.add(place).read().into(),
            2 => first.cast::<u16>().add(place).read_unaligned().into(),
            4 => first.cast::<u32>().add(place).read_unaligned().into(),
            _ => first.cast::<u64>().add(place).read_unaligned(),
        }
    }
}

/// # Safety
/// `first` must have room for a number of so many `bytes` at this place.
#[inline(always)]
unsafe fn write(first: *mut u8, place: usize, bytes: u32, bits: u64) {
    // SAFETY: each arm writes just that number.
    unsafe {
        match bytes {
            1 => first.add(place).write(bits as u8),
            2 => first.cast::<u16>().add(place).write_unaligned(bits as u16),
            4 => first.cast::<u32>().add(place).write_unaligned(bits as u32),
            _ => first.cast::<u64>().add(place).write_unaligned(bits),
        }
    }
}

impl<const DST: u32, const SRC: u32, const RESCALES: bool, const COMPLEX: bool> Vectorised
    for Groups<'_, '_, DST, SRC, RESCALES, COMPLEX>
{
    #[inline(always)]
    unsafe fn run<V: Vector>(self) {
        let Self(mut at, groups, traffic) = self;
        let ([dst, src], parts) = ([Number(DST), Number(SRC)], 1 + usize::from(COMPLEX));
        let conversion = Conversion {
            rescales: RESCALES,
            to_complex: COMPLEX,
            ..Conversion::cast(dst, src)
        };
        let bytes = |number| {
            if is_widened::<V>(number) {
                4
            } else {
                number.bytes()
            }
        };
        let is_wide = V::CONVERTS_F16 && conversion.pivot() == Pivot::Double;
        let encodes = V::PACKS
            && conversion.pivot() != Pivot::Integer
            && dst.bytes() < 4
            && !matches!(dst, Number::BOOL | Number::F16);
        // Whether the first loop stops at `f32`.
        let is_unfinished = encodes || (is_wide && wide_numbers::is_unfinished(dst));
        let is_short = conversion.pivot() == Pivot::Integer && src.bytes() < 4;
        let packs = V::PACKS && bytes(dst) < 4 && !is_short;
        let (dst_bytes, src_bytes) = (if packs { 4 } else { bytes(dst) }, bytes(src));
        for _ in 0..groups {
            // The compiler can see that these overlap nothing, even where the run is in place.
            let mut held = MaybeUninit::<([[u8; 16]; GROUP], [f32; GROUP])>::uninit();
            // SAFETY: the caller vouches for whole groups and for `V`, and no result has over 16 bytes.
            unsafe {
                let (results, singles) = (
                    (&raw mut (*held.as_mut_ptr()).0).cast::<u8>(),
                    (&raw mut (*held.as_mut_ptr()).1).cast::<u8>(),
                );
                let mut from = at.src;
                if is_widened::<V>(src) {
                    widen::<V, GROUP>(singles, from, src);
                    from = singles;
                }
                for place in 0..GROUP {
                    let factor = |first| {
                        if RESCALES {
                            read(first, place, conversion.factor().bytes())
                        } else {
                            0
                        }
                    };
                    let (bits, factors) = (
                        read(from, place, src_bytes),
                        [factor(at.factors[0]), factor(at.factors[1])],
                    );
                    let bits = match const { V::CONVERTS_F16 } {
                        true if is_wide => wide_numbers::apply(conversion, bits, factors),
                        true if encodes => {
                            let value = src.to_f32::<Widened>(bits as u32);
                            let [scale, offset] = factors.map(|it| f32::from_bits(it as u32));
                            (if RESCALES {
                                value.mul_add(scale, offset)
                            } else {
                                value
                            })
                            .to_bits()
                            .into()
                        }
                        true => conversion.apply::<Widened>(bits, factors),
                        false => conversion.apply::<Processor>(bits, factors),
                    };
                    match is_unfinished {
                        true => write(singles, place, 4, bits),
                        false => write(results, parts * place, dst_bytes, bits),
                    }
                    if COMPLEX {
                        write(results, parts * place + 1, dst_bytes, 0);
                    }
                }
                for place in (0..GROUP).take_while(|_| is_unfinished && !encodes) {
                    let value = f32::from_bits(read(singles, place, 4) as u32);
                    write(
                        results,
                        place,
                        dst_bytes,
                        dst.from_f32::<Widened>(value, RESCALES).into(),
                    );
                }
                let size = conversion.bytes()[0];
                if is_widened::<V>(dst) && !encodes {
                    narrow::<V, GROUP>(at.dst, results, dst);
                } else {
                    for byte in (0..size * GROUP / V::BYTES).map(|vector| vector * V::BYTES) {
                        let to = at.dst.add(byte);
                        if encodes {
                            V::encode(to, singles.add(byte * 4 / size), dst, RESCALES);
                        } else if packs {
                            V::pack(to, results.add(byte * 4 / size), dst.bytes());
                        } else {
                            V::load(results.add(byte)).store(to);
                        }
                    }
                }
                traffic.tick::<V>(GROUP);
            }
            at = at.skip(GROUP, conversion.bytes());
        }
    }
}

type Loop = unsafe fn(Isa, Numbers, usize, &mut Traffic);

/// The loop for a conversion, if there is one. It ignores byte order.
fn find(conversion: Conversion) -> Option<Loop> {
    macro_rules! loops {
        ($rescales:literal $complex:literal $dsts:tt from $($src:ident)*) => {
            if (conversion.rescales, conversion.to_complex) == ($rescales, $complex) {
                $(loops!(@ $rescales $complex $dsts $src);)*
            }
        };
        (@ $rescales:literal $complex:literal [$($dst:ident)*] $src:ident) => {$(
            if conversion.numbers == [Number::$dst, Number::$src] {
                // SAFETY: the caller of a loop vouches for the groups.
                return Some(|isa, at, groups, traffic| unsafe {
                    isa.run(Groups::<{ Number::$dst.0 }, { Number::$src.0 }, $rescales, $complex>(at, groups, traffic))
                });
            }
        )*};
    }
    loops!(false false [BOOL U8 U16 U32 U64 I8 I16 I32 I64 E5M2 E4M3 F16 BF16 F32 F64] from F32 F64);
    loops!(false false [BOOL U8 U16 U32 E5M2 E4M3 F16 BF16 F32 F64] from I64 U64);
    loops!(false false [BOOL U8 U16 U32 U64 F32 F64] from BOOL U8 U16 U32 I8 I16 I32);
    loops!(false false [F32 F64] from E5M2 E4M3 F16 BF16);
    loops!(true false [BOOL U8 U16 I8 I16 E5M2 E4M3 F16 BF16 F32] from F32 F64);
    loops!(true false [U32 U64 I32 I64 F64] from F64);
    loops!(false true [F32 F64] from F32 F64);
    loops!(true true [F32] from F32 F64);
    loops!(true true [F64] from F64);
    // Pixels, samples and weights spare the trip through a pivot.
    loops!(false false [F16 BF16] from BOOL U8 I8 E4M3);
    loops!(false false [F16 E4M3] from BF16);
    loops!(false false [BF16 E4M3] from F16);
    loops!(true false [F16 BF16 F32] from U8 I8 I16 E4M3);
    loops!(true false [I8 E5M2 E4M3 F16 BF16] from F16 BF16);
    None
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
                    return last(self.isa, at, count / GROUP, traffic);
                };
                let mut pivots = MaybeUninit::<[Mask; 8 * CHUNK / CACHE_LINE]>::uninit();
                let pivots = pivots.as_mut_ptr().cast::<u8>();
                for done in (0..count).step_by(CHUNK) {
                    let (at, groups) = (at.skip(done, self.bytes), CHUNK.min(count - done) / GROUP);
                    first(self.isa, Numbers { dst: pivots, ..at }, groups, traffic);
                    last(self.isa, Numbers { src: pivots, ..at }, groups, traffic);
                }
            };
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
