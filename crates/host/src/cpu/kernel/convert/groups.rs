//! The loops that convert whole groups of numbers.
//!
//! Each is the scalar definition with both types as constants, which the compiler turns into vectors.
//! On x86-64 some steps take shorter ways to the same results.

use std::mem::MaybeUninit;

use restride_layout::convert::{Conversion, Number, Pivot};

use super::small_floats::{self, Widened, is_widened, narrow, widen};
use super::{GROUP, Numbers, Processor, wide_numbers};
use crate::cpu::kernel::traffic::Traffic;
use crate::cpu::vector::{Isa, Vector, Vectorised, vectors};

/// So many groups, from the number with the code `SRC` to that with `DST`.
struct Groups<'a, 'b, const DST: u32, const SRC: u32, const RESCALES: bool, const COMPLEX: bool>(
    &'a Numbers,
    usize,
    &'a mut Traffic<'b>,
);

/// # Safety
/// `first` must have a number of so many `bytes` at this place.
#[inline(always)]
pub(super) unsafe fn read(first: *const u8, place: usize, bytes: u32) -> u64 {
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
pub(super) unsafe fn write(first: *mut u8, place: usize, bytes: u32, bits: u64) {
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
        let Self(&(mut at), groups, traffic) = self;
        let conversion = Conversion {
            rescales: RESCALES,
            to_complex: COMPLEX,
            ..Conversion::cast(Number(DST), Number(SRC))
        };
        for _ in 0..groups {
            // SAFETY: the caller vouches for whole groups and for `V`.
            unsafe {
                convert::<V>(conversion, at);
                traffic.tick::<V>(GROUP);
            }
            at = at.skip(GROUP, conversion.bytes());
        }
    }
}

/// Room for a group of any elements. The compiler can see that it overlaps nothing, even where a
/// run is in place.
type Held = MaybeUninit<[[u8; 16]; GROUP]>;

/// Converts one group.
///
/// # Safety
/// It must be valid, and the processor must have `V`.
#[inline(always)]
unsafe fn convert<V: Vector>(conversion: Conversion, mut at: Numbers) {
    let ([dst, src], size) = (conversion.numbers, conversion.bytes()[0]);
    let (mut widened, mut results) = (Held::uninit(), Held::uninit());
    let (widened, results) = (widened.as_mut_ptr().cast(), results.as_mut_ptr().cast());
    let is_integer = conversion.pivot() == Pivot::Integer;
    let stops_at_f32 = V::CONVERTS_F16 && size < 4 && !is_integer;
    let packs = V::PACKS && size < 4 && is_integer && src.bytes() >= 4;
    let result_bytes = if stops_at_f32 || packs {
        4
    } else {
        dst.bytes()
    };
    // SAFETY: each access lies in the group or in room for one, which is written before it is read.
    unsafe {
        let mut src_bytes = src.bytes();
        if is_widened::<V>(src) {
            widen::<V, GROUP>(widened, at.src, src);
            (at.src, src_bytes) = (widened, 4);
        }
        for place in 0..GROUP {
            let factor = |first| match conversion.rescales {
                true => read(first, place, conversion.factor().bytes()),
                false => 0,
            };
            let (bits, factors) = (
                read(at.src, place, src_bytes),
                [factor(at.factors[0]), factor(at.factors[1])],
            );
            let bits = match conversion.pivot() {
                _ if const { !V::CONVERTS_F16 } => conversion.apply::<Processor>(bits, factors),
                Pivot::Double => wide_numbers::apply(conversion, bits, factors),
                Pivot::Single if stops_at_f32 => small_floats::to_f32(conversion, bits, factors),
                _ => conversion.apply::<Widened>(bits, factors),
            };
            match conversion.to_complex {
                true => {
                    write(results, 2 * place, result_bytes, bits);
                    write(results, 2 * place + 1, result_bytes, 0);
                }
                false => write(results, place, result_bytes, bits),
            }
        }
        match stops_at_f32 {
            true => finish::<V>(at.dst, results, dst, conversion.rescales),
            false => store::<V>(at.dst, results, size, packs),
        }
    }
}

/// [`Number::from_f32`] on a group, for a number of one or two bytes.
///
/// # Safety
/// Both groups must be valid, and the processor must have `V`.
#[inline(always)]
unsafe fn finish<V: Vector>(to: *mut u8, from: *const u8, number: Number, saturates: bool) {
    let (size, mut results) = (number.bytes() as usize, Held::uninit());
    let (results, is_long) = (
        results.as_mut_ptr().cast(),
        V::PACKS || is_widened::<V>(number),
    );
    // SAFETY: each access lies in one of the three groups.
    unsafe {
        if V::PACKS && !matches!(number, Number::BOOL | Number::F16) {
            for byte in vectors::<V>(size * GROUP) {
                V::encode(to.add(byte), from.add(byte * 4 / size), number, saturates);
            }
            return;
        }
        for place in 0..GROUP {
            let bits =
                number.from_f32::<Widened>(f32::from_bits(read(from, place, 4) as u32), saturates);
            write(
                results,
                place,
                if is_long { 4 } else { number.bytes() },
                bits.into(),
            );
        }
        match is_widened::<V>(number) {
            true => narrow::<V, GROUP>(to, results, number),
            false => store::<V>(to, results, size, V::PACKS),
        }
    }
}

/// Copies a group of elements of this `size`. If it `packs`, each comes from a `u32`.
///
/// # Safety
/// As for [`finish`].
#[inline(always)]
unsafe fn store<V: Vector>(to: *mut u8, from: *const u8, size: usize, packs: bool) {
    for byte in vectors::<V>(size * GROUP) {
        // SAFETY: each vector lies in its group.
        unsafe {
            match packs {
                true => V::pack(to.add(byte), from.add(byte * 4 / size), size as u32),
                false => V::load(from.add(byte)).store(to.add(byte)),
            }
        }
    }
}

pub(super) type Loop = unsafe fn(Isa, &Numbers, usize, &mut Traffic);

/// The loop for a conversion, if there is one. It ignores byte order.
pub(super) fn find(conversion: Conversion) -> Option<Loop> {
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
    loops!(false false [BOOL U64 F32 F64] from BOOL U8 U16 U32 I8 I16 I32);
    loops!(false false [U8] from BOOL U16 U32 I16 I32);
    loops!(false false [U16] from BOOL U8 U32 I8 I32);
    loops!(false false [U32] from BOOL U8 U16 I8 I16);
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
