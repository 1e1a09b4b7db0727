//! Copies long units.

use super::loops::Loop;
use super::traffic::Traffic;
use super::{Body, Kernel, Stage, StageOptions};
use crate::cpu::thresholds::{LEAST_STREAMED, READ_AHEAD};
use crate::cpu::vector::{CACHE_LINE, Vector, memcpy_takes_any_alignment};
use crate::problem::{Addresses, Canonical};

/// A unit of more than a line.
pub(super) struct Row {
    pub(super) bytes: usize,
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
pub(super) unsafe fn short(dst: *mut u8, src: *const u8, bytes: usize) {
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

/// Copies a row's partial lines. Returns its first whole line, and how many it has.
///
/// # Safety
/// The row must be valid, and have a line's worth of `bytes`.
#[inline(always)]
pub(super) unsafe fn copy_ends(row: Addresses, bytes: usize) -> (Addresses, usize) {
    let head = row.dst.addr().wrapping_neg() % CACHE_LINE;
    let (lines, tail) = ((bytes - head) / CACHE_LINE, (bytes - head) % CACHE_LINE);
    if head + tail > 0 {
        // SAFETY: both ends lie inside the row.
        unsafe {
            short(row.dst, row.src, head);
            short(row.dst.add(bytes - tail), row.src.add(bytes - tail), tail);
        }
    }
    (row.shifted([head as isize; 2]), lines)
}

/// Stores a line past the caches, and returns the next.
///
/// # Safety
/// The line must be valid and its destination aligned, and the processor must have `V`.
#[inline(always)]
pub(super) unsafe fn stream_line<V: Vector>(line: Addresses) -> Addresses {
    for at in (0..CACHE_LINE / V::BYTES).map(|part| part * V::BYTES) {
        // SAFETY: the vector is an aligned part of the line.
        unsafe { V::load(line.src.add(at)).stream(line.dst.add(at)) };
    }
    line.shifted([CACHE_LINE as isize; 2])
}

impl Body for Row {
    #[inline(always)]
    unsafe fn copy<V: Vector>(&self, dst: *mut u8, src: *const u8, traffic: &mut Traffic) {
        let bytes = self.bytes;
        debug_assert!(bytes >= CACHE_LINE);
        // SAFETY: every access lies inside the row, and streams are aligned.
        unsafe {
            if self.streams {
                let (mut line, lines) = copy_ends(Addresses { dst, src }, bytes);
                for left in (0..lines).rev() {
                    if left * CACHE_LINE > READ_AHEAD {
                        V::prefetch(line.src.add(READ_AHEAD), false);
                    }
                    line = stream_line::<V>(line);
                    traffic.tick::<V>(CACHE_LINE);
                }
                return;
            }
            // The system's copy can fill lines without reading them first, but reports no progress.
            if bytes >= 1024 && traffic.is_idle() && (dst.addr() ^ src.addr()) & self.alike == 0 {
                return dst.copy_from_nonoverlapping(src, bytes);
            }
            let line = |at: usize| {
                dst.add(at)
                    .copy_from_nonoverlapping(src.add(at), CACHE_LINE)
            };
            line(0);
            let mut at = CACHE_LINE - dst.addr() % CACHE_LINE;
            while at + 4 * CACHE_LINE < bytes {
                (0..4).for_each(|part| line(at + part * CACHE_LINE));
                traffic.tick::<V>(4 * CACHE_LINE);
                at += 4 * CACHE_LINE;
            }
            let rest = bytes - at;
            for _ in 0..3 {
                if at + CACHE_LINE < bytes {
                    line(at);
                    at += CACHE_LINE;
                }
            }
            line(bytes - CACHE_LINE);
            traffic.tick::<V>(rest + CACHE_LINE);
        }
    }
}
