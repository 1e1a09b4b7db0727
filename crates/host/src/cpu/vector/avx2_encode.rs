//! Narrows numbers with AVX2, by its packs that saturate, which the compiler would not find.
//!
//! A pack works on each lane by itself, so a last step restores the order.

use std::arch::x86_64::*;

use restride_layout::convert::Number;

use super::Vector;

/// [`Vector::pack`].
#[inline(always)]
pub(super) unsafe fn pack(from: impl Fn(usize) -> __m256i, bytes: u32, signed: bool) -> __m256i {
    // SAFETY: the caller vouches for AVX2.
    unsafe {
        if bytes == 2 {
            return _mm256_permute4x64_epi64::<0b11_01_10_00>(match signed {
                true => _mm256_packs_epi32(from(0), from(1)),
                false => _mm256_packus_epi32(from(0), from(1)),
            });
        }
        let [first, second] = to_halves(from);
        in_order(match signed {
            true => _mm256_packs_epi16(first, second),
            false => _mm256_packus_epi16(first, second),
        })
    }
}

#[inline(always)]
unsafe fn to_halves(from: impl Fn(usize) -> __m256i) -> [__m256i; 2] {
    // SAFETY: the caller vouches for AVX2.
    unsafe {
        [
            _mm256_packs_epi32(from(0), from(1)),
            _mm256_packs_epi32(from(2), from(3)),
        ]
    }
}

/// Sorts bytes that two rounds of packs have left.
#[inline(always)]
unsafe fn in_order(bytes: __m256i) -> __m256i {
    // SAFETY: the caller vouches for AVX2.
    unsafe { _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)) }
}

/// [`Vector::encode`]. Every minimum and maximum of floats has its value last, which keeps a NaN.
#[inline(always)]
pub(super) unsafe fn encode(from: *const u8, number: Number, saturates: bool) -> __m256i {
    // SAFETY: the caller vouches for AVX2, and for as many vectors as a pack takes.
    unsafe {
        let bits = |at: usize| __m256i::load(from.add(at * size_of::<__m256i>()));
        let (value, every) = (|at| _mm256_castsi256_ps(bits(at)), |it| _mm256_set1_ps(it));
        let signed = matches!(number, Number::I8 | Number::I16);
        match number {
            Number::E4M3 | Number::E5M2 => to_float_bytes(bits, number, saturates),
            Number::BF16 => pack(
                #[inline(always)]
                |at| {
                    let (mut value, most) = (value(at), f32::from_bits(0x7f7f << 16));
                    if saturates {
                        value = _mm256_min_ps(every(most), _mm256_max_ps(every(-most), value));
                    }
                    let (bits, nan) = (
                        _mm256_castps_si256(value),
                        _mm256_cmp_ps::<_CMP_UNORD_Q>(value, value),
                    );
                    let odd = _mm256_and_si256(_mm256_srli_epi32::<16>(bits), _mm256_set1_epi32(1));
                    let rounded =
                        _mm256_add_epi32(_mm256_add_epi32(bits, _mm256_set1_epi32(0x7fff)), odd);
                    _mm256_srli_epi32::<16>(_mm256_or_si256(rounded, _mm256_castps_si256(nan)))
                },
                2,
                false,
            ),
            // A NaN, and what is far below zero, become the least `i32`.
            _ => pack(
                #[inline(always)]
                |at| {
                    let mut value = _mm256_min_ps(every(65536.0), value(at));
                    if signed {
                        value = _mm256_and_ps(value, _mm256_cmp_ps::<_CMP_ORD_Q>(value, value));
                    }
                    match saturates {
                        true => _mm256_cvtps_epi32(value),
                        false => _mm256_cvttps_epi32(value),
                    }
                },
                number.bytes(),
                signed,
            ),
        }
    }
}

/// The nearest 8-bit floats.
///
/// A power of two is added to each size, so large that the sum's last place is the result's. That
/// rounds it, subnormal or not. The sum's upper half then holds the exponent and its lower half the
/// significand, whose leading one, or carry, adds to the exponent when the two are joined.
#[inline(always)]
unsafe fn to_float_bytes(
    bits: impl Fn(usize) -> __m256i,
    number: Number,
    saturates: bool,
) -> __m256i {
    // With the largest size that is kept, and the one whose code is a NaN.
    let (mantissa, bias, most, nan) = match number {
        Number::E4M3 => (3, 7, 448.0, 480f32),
        _ => (2, 15, if saturates { 57344.0 } else { 65536.0 }, 114_688.0),
    };
    let (least, cut, spare) = (128 - bias, 23 - mantissa, 7 - mantissa);
    // SAFETY: the caller vouches for AVX2.
    unsafe {
        let (every, float) = (|it| _mm256_set1_epi32(it), |it| _mm256_castsi256_ps(it));
        let [first, second] = to_halves(
            #[inline(always)]
            |at| {
                let size = _mm256_min_ps(
                    _mm256_set1_ps(most),
                    float(_mm256_and_si256(bits(at), every(i32::MAX))),
                );
                let size = _mm256_min_epi32(_mm256_castps_si256(size), every(nan.to_bits() as i32));
                let power = _mm256_max_epi32(
                    _mm256_and_si256(size, every(0xff << 23)),
                    every(least << 23),
                );
                let sum = _mm256_add_ps(
                    float(size),
                    float(_mm256_add_epi32(power, every(cut << 23))),
                );
                _mm256_madd_epi16(_mm256_castps_si256(sum), every(1 << 16 | 1 << spare))
            },
        );
        let code = |joined| {
            let code = _mm256_sub_epi16(joined, _mm256_set1_epi16(((least + cut) << 7) as i16));
            _mm256_srl_epi16(code, _mm_cvtsi32_si128(spare))
        };
        let signs = to_halves(bits);
        let signs = _mm256_and_si256(
            _mm256_packs_epi16(signs[0], signs[1]),
            _mm256_set1_epi8(i8::MIN),
        );
        in_order(_mm256_or_si256(
            _mm256_packus_epi16(code(first), code(second)),
            signs,
        ))
    }
}
