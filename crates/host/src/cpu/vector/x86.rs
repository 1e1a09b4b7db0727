//! Vectors of AVX2 and AVX-512.

use std::arch::asm;
use std::arch::x86_64::*;
use std::sync::LazyLock;

use restride_layout::convert::Number;

use super::{LANE, Mask, Picker, Vector, Vectorised, avx2_encode};

pub(super) fn has_avx2() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("fma")
        && is_x86_feature_detected!("f16c")
}

pub(super) fn has_avx512() -> bool {
    is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512vbmi")
        && is_x86_feature_detected!("avx512vl")
}

pub(super) fn is_amd() -> bool {
    // Asking takes microseconds in a virtual machine.
    static AMD: LazyLock<bool> = LazyLock::new(|| __cpuid(0).ebx.to_le_bytes() == *b"Auth");
    *AMD
}

#[target_feature(enable = "avx2,fma,f16c")]
pub(super) unsafe fn with_avx2(work: impl Vectorised) {
    // SAFETY: the processor has AVX2, and the work's own contract holds.
    unsafe { work.run::<__m256i>() }
}

#[target_feature(enable = "avx512bw,avx512dq,avx512vbmi,avx512vl")]
pub(super) unsafe fn with_avx512(work: impl Vectorised) {
    // SAFETY: the processor has AVX-512, and the work's own contract holds.
    unsafe { work.run::<__m512i>() }
}

macro_rules! vector {
    ($type:ty, $picker:ty, $stream:ident, $narrow:ident $widen:ident, |$lane:ident| $lanes:expr, $($unit:pat => $low:ident $high:ident),* $(; $($more:item)*)?) => {
        impl Vector for $type {
            const BYTES: usize = size_of::<Self>();
            type Lane = __m128i;
            type Picker = $picker;

            $($($more)*)?

            #[inline(always)]
            unsafe fn load_lanes(from: impl Fn(usize) -> *const u8) -> Self {
                // SAFETY: each lane's bytes are readable.
                unsafe {
                    let $lane = |at| __m128i::load(from(at));
                    $lanes
                }
            }

            #[inline(always)]
            unsafe fn store_lanes(self, to: impl Fn(usize) -> *mut u8) {
                // SAFETY: a vector is its lanes, and each lane's bytes are writable.
                unsafe {
                    let lanes = std::mem::transmute::<Self, [__m128i; Self::BYTES / LANE]>(self);
                    for (at, lane) in lanes.into_iter().enumerate() {
                        lane.store(to(at));
                    }
                }
            }

            #[inline(always)]
            unsafe fn stream(self, to: *mut u8) {
                #[cfg(test)]
                tests::UNFENCED.with_borrow_mut(|unfenced| tests::note(unfenced, to));
                debug_assert!(to.addr().is_multiple_of(Self::BYTES));
                // SAFETY: the bytes at `to` are writable and aligned.
                unsafe { $stream(to.cast(), self) }
            }

            const CONVERTS_F16: bool = true;

            #[inline(always)]
            unsafe fn narrow_to_f16(to: *mut u8, from: *const u8) {
                // SAFETY: the caller vouches for a vector at `from`, and for half of one at `to`.
                unsafe {
                    let halves = $narrow::<_MM_FROUND_TO_NEAREST_INT>(std::ptr::read_unaligned(from.cast()));
                    to.copy_from_nonoverlapping((&raw const halves).cast(), Self::BYTES / 2);
                }
            }

            #[inline(always)]
            unsafe fn widen_f16(to: *mut u8, from: *const u8) {
                // SAFETY: the caller vouches for half a vector at `from`, and for a whole one at `to`.
                unsafe {
                    let mut halves = [0u8; 32];
                    from.copy_to_nonoverlapping(halves.as_mut_ptr(), Self::BYTES / 2);
                    std::ptr::write_unaligned(to.cast(), $widen(std::mem::transmute_copy(&halves)));
                }
            }

            #[inline(always)]
            unsafe fn zip<const UNIT: usize>(self, other: Self) -> [Self; 2] {
                // SAFETY: the processor has this type, and so its instructions.
                unsafe {
                    match UNIT {
                        $($unit => [$low(self, other), $high(self, other)],)*
                    }
                }
            }

            #[inline(always)]
            unsafe fn prefetch(line: *const u8, near: bool) {
                // SAFETY: a prefetch never faults.
                unsafe {
                    match near {
                        true => _mm_prefetch::<_MM_HINT_T0>(line.cast()),
                        false => _mm_prefetch::<_MM_HINT_T1>(line.cast()),
                    }
                }
            }

            #[inline(always)]
            unsafe fn fence() {
                #[cfg(test)]
                tests::UNFENCED.take();
                // SAFETY: every x86-64 has it.
                unsafe { _mm_sfence() }
            }
        }
    };
}

vector!(__m128i, __m128i, _mm_stream_si128, _mm_cvtps_ph _mm_cvtph_ps, |lane| lane(0),
    1 => _mm_unpacklo_epi8 _mm_unpackhi_epi8,
    2 => _mm_unpacklo_epi16 _mm_unpackhi_epi16,
    4 => _mm_unpacklo_epi32 _mm_unpackhi_epi32,
    _ => _mm_unpacklo_epi64 _mm_unpackhi_epi64);

vector!(__m256i, __m256i, _mm256_stream_si256, _mm256_cvtps_ph _mm256_cvtph_ps, |lane| _mm256_set_m128i(lane(1), lane(0)),
    1 => _mm256_unpacklo_epi8 _mm256_unpackhi_epi8,
    2 => _mm256_unpacklo_epi16 _mm256_unpackhi_epi16,
    4 => _mm256_unpacklo_epi32 _mm256_unpackhi_epi32,
    _ => _mm256_unpacklo_epi64 _mm256_unpackhi_epi64;

    const PACKS: bool = true;

    #[inline(always)]
    unsafe fn pack(to: *mut u8, from: *const u8, bytes: u32) {
        // SAFETY: the caller vouches for AVX2, and for the numbers on both sides.
        unsafe { avx2_encode::pack(|at| Self::load(from.add(at * Self::BYTES)), bytes, false).store(to) }
    }

    #[inline(always)]
    unsafe fn encode(to: *mut u8, from: *const u8, number: Number, saturates: bool) {
        // SAFETY: as above.
        unsafe { avx2_encode::encode(from, number, saturates).store(to) }
    }
);

vector!(__m512i, __m512i, _mm512_stream_si512, _mm512_cvtps_ph _mm512_cvtph_ps,
    |lane| _mm512_inserti64x4::<1>(
        _mm512_castsi256_si512(_mm256_set_m128i(lane(1), lane(0))),
        _mm256_set_m128i(lane(3), lane(2)),
    ),
    1 => _mm512_unpacklo_epi8 _mm512_unpackhi_epi8,
    2 => _mm512_unpacklo_epi16 _mm512_unpackhi_epi16,
    4 => _mm512_unpacklo_epi32 _mm512_unpackhi_epi32,
    _ => _mm512_unpacklo_epi64 _mm512_unpackhi_epi64);

/// Defines a function that loads a window, whatever its bytes are.
macro_rules! window {
    ($name:ident, $type:ty, $class:ident) => {
        #[inline]
        #[target_feature(enable = "avx2")]
        unsafe fn $name(src: *const u8, from: isize) -> $type {
            let window;
            // SAFETY: the caller vouches for the window, and uses only the bytes that are elements.
            unsafe {
                asm!(
                    "vmovdqu {window}, [{src} + {from}]",
                    window = lateout($class) window, src = in(reg) src, from = in(reg) from,
                    options(pure, readonly, nostack, preserves_flags),
                );
            }
            window
        }
    };
}

window!(window_16, __m128i, xmm_reg);
window!(window_32, __m256i, ymm_reg);

#[inline]
#[target_feature(enable = "avx512bw,avx512vbmi")]
unsafe fn pick_64(from: *const u8, mask: &Mask, wanted: u64) -> __m512i {
    let picked;
    // SAFETY: the caller vouches for the window. Only named bytes reach the result.
    unsafe {
        asm!(
            "vpermb {picked}{{{wanted}}}{{z}}, {mask}, [{from}]",
            picked = lateout(zmm_reg) picked, from = in(reg) from, wanted = in(kreg) wanted,
            mask = in(zmm_reg) __m512i::load(mask.0.as_ptr()),
            options(pure, readonly, nostack, preserves_flags),
        );
    }
    picked
}

impl Picker for __m128i {
    #[inline(always)]
    unsafe fn pick(src: *const u8, [from, _]: [isize; 2], mask: &Mask, _: u64) -> Self {
        // SAFETY: the window is readable, and the processor has this type.
        unsafe { _mm_shuffle_epi8(window_16(src, from), Self::load(mask.0.as_ptr())) }
    }

    #[inline(always)]
    unsafe fn or(self, other: Self) -> Self {
        // SAFETY: every x86-64 has it.
        unsafe { _mm_or_si128(self, other) }
    }
}

impl Picker for __m256i {
    #[inline(always)]
    unsafe fn pick(src: *const u8, from: [isize; 2], mask: &Mask, _: u64) -> Self {
        // SAFETY: both windows are readable, and the processor has this type.
        unsafe {
            let windows = _mm256_set_m128i(window_16(src, from[1]), window_16(src, from[0]));
            _mm256_shuffle_epi8(windows, Self::load(mask.0.as_ptr()))
        }
    }

    #[inline(always)]
    unsafe fn pick_joined(src: *const u8, from: isize, mask: &Mask, _: u64) -> Self {
        // SAFETY: as above.
        unsafe { _mm256_shuffle_epi8(window_32(src, from), Self::load(mask.0.as_ptr())) }
    }

    #[inline(always)]
    unsafe fn or(self, other: Self) -> Self {
        // SAFETY: the processor has this type, and so its instructions.
        unsafe { _mm256_or_si256(self, other) }
    }
}

impl Picker for __m512i {
    #[inline(always)]
    unsafe fn pick(src: *const u8, [from, _]: [isize; 2], mask: &Mask, wanted: u64) -> Self {
        // SAFETY: the window is readable, and the processor has this type.
        unsafe { pick_64(src.offset(from), mask, wanted) }
    }

    #[inline(always)]
    unsafe fn or(self, other: Self) -> Self {
        // SAFETY: the processor has this type, and so its instructions.
        unsafe { _mm512_or_si512(self, other) }
    }

    #[inline(always)]
    unsafe fn store_some(self, to: *mut u8, wanted: u64) {
        // SAFETY: the wanted bytes are writable, and the mask skips the rest.
        unsafe { _mm512_mask_storeu_epi8(to.cast(), wanted, self) }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::{Cell, RefCell};
    use std::collections::HashSet;

    use crate::cpu::plan::Schedule;
    use crate::cpu::{Isa, Stores};
    use crate::problem::{Addresses, Axis, Part};

    thread_local! {
        /// Where this thread has streamed since its last fence.
        pub(super) static UNFENCED: RefCell<HashSet<usize>> = RefCell::default();
        static STREAMED: Cell<bool> = const { Cell::new(false) };
    }

    pub(super) fn note(unfenced: &mut HashSet<usize>, to: *mut u8) {
        assert!(unfenced.insert(to.addr()), "streamed twice with no fence");
        STREAMED.set(true);
    }

    #[test]
    fn overlapping_steps_fence_what_they_stream_over() {
        let axis = Axis::new;
        let (src, mut dst) = (vec![0u8; 5 << 20], vec![0u8; 5 << 20]);
        let dst = dst.as_mut_ptr().map_addr(|at| at.next_multiple_of(64));
        for isa in Isa::all().into_iter().filter(|isa| isa.streams()) {
            let transpose = [axis(1021, 4, 4 * 1019), axis(1019, 4 * 1021, 4)];
            let every_second = [axis(16 * 4099, 4, 8)];
            for axes in [&transpose[..], &every_second] {
                let copy = Part::new(4, axes.iter().copied()).copy;
                let (schedule, src) = (
                    Schedule::new(&copy, isa, Stores::Streamed, usize::MAX).unwrap(),
                    src.as_ptr(),
                );
                // SAFETY: both sides lie in their buffers.
                unsafe { schedule.run(Addresses { dst, src }) }.unwrap();
                assert!(
                    STREAMED.take() && UNFENCED.take().is_empty(),
                    "{isa:?}: {copy}"
                );
            }
        }
    }
}
