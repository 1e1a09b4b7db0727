//! Copies long units.

use super::loops::Loop;
use super::prefetch::Prefetcher;
use super::{Body, Kernel, Stage, StageOptions};
use crate::cpu::thresholds::LEAST_STREAMED;
use crate::cpu::vector::{CACHE_LINE, Vector, memcpy_takes_any_alignment};
use crate::problem::Canonical;

/// A unit of more than a line.
pub(super) struct Row {
    bytes: usize,
    pub(super) streams: bool,
    /// The address bits in which the two sides must agree for `memcpy`.
    alike: usize,
}

impl Row {
    pub(super) fn plan(copy: &Canonical, options: StageOptions) -> Stage {
        let row = Self {
            bytes: copy.unit,
            alike: if memcpy_takes_any_alignment() {
                0
            } else {
                CACHE_LINE - 1
            },
            streams: options.stream && copy.unit >= LEAST_STREAMED,
        };
        let loops = copy.axes.iter().copied().map(Loop::whole).collect();
        Stage::of(Kernel::Row(row), loops, 0.03 + 4.0 / copy.unit as f32)
    }
}

/// Copies under a line's worth of bytes, by two moves that may overlap.
#[inline(always)]
unsafe fn short(dst: *mut u8, src: *const u8, bytes: usize) {
    debug_assert!(bytes < CACHE_LINE);
    macro_rules! sizes {
        ($($size:literal)*) => {$(
            if bytes >= $size {
                for at in [0, bytes - $size] {
                    // SAFETY: both moves lie inside the bytes.
                    unsafe { dst.add(at).copy_from_nonoverlapping(src.add(at), $size) };
                }
                return;
            }
        )*};
    }
    sizes!(32 16 8 4 2 1);
}

impl Body for Row {
    #[inline(always)]
    unsafe fn copy<V: Vector>(&self, dst: *mut u8, src: *const u8, prefetcher: &mut Prefetcher) {
        let bytes = self.bytes;
        debug_assert!(bytes >= CACHE_LINE);
        // SAFETY: every access lies inside the row, and streams are aligned.
        unsafe {
            let mut at = dst.addr().wrapping_neg() % CACHE_LINE;
            if self.streams {
                short(dst, src, at);
                while at + CACHE_LINE <= bytes {
                    for part in (at..at + CACHE_LINE).step_by(V::BYTES) {
                        V::load(src.add(part)).stream(dst.add(part));
                    }
                    prefetcher.tick::<V>(CACHE_LINE);
                    at += CACHE_LINE;
                }
                return short(dst.add(at), src.add(at), bytes - at);
            }
            // The system's copy can fill lines without reading them first.
            if bytes >= 1024 && (dst.addr() ^ src.addr()) & self.alike == 0 {
                prefetcher.tick::<V>(bytes);
                return dst.copy_from_nonoverlapping(src, bytes);
            }
            let line = |at: usize| {
                dst.add(at)
                    .copy_from_nonoverlapping(src.add(at), CACHE_LINE)
            };
            line(0);
            at = if at == 0 { CACHE_LINE } else { at };
            while at + CACHE_LINE < bytes {
                line(at);
                prefetcher.tick::<V>(CACHE_LINE);
                at += CACHE_LINE;
            }
            line(bytes - CACHE_LINE);
            prefetcher.tick::<V>(2 * CACHE_LINE);
        }
    }
}
