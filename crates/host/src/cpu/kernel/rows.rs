//! Copies long units.

use super::loops::Loop;
use super::traffic::Traffic;
use super::{Body, Kernel, Stage, StageOptions};
use crate::cpu::thresholds::{LEAST_STREAMED, READ_AHEAD};
use crate::cpu::vector::{CACHE_LINE, LANE, Vector, memcpy_takes_any_alignment};
use crate::problem::{Addresses, Canonical};

/// The addresses that a processor tells apart before it has translated them.
const PAGE: usize = 4096;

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

/// Stores `LINES` lines past the caches, once all are loaded, and returns the next.
///
/// # Safety
/// The lines must be valid and their destination aligned, and the processor must have `V`.
#[inline(always)]
pub(super) unsafe fn stream_lines<V: Vector, const LINES: usize>(first: Addresses) -> Addresses {
    // SAFETY: each vector is an aligned part of a line.
    unsafe {
        let mut lines = [[V::load(first.src); CACHE_LINE / LANE]; LINES];
        let parts = CACHE_LINE / V::BYTES;
        for at in 1..LINES * parts {
            lines[at / parts][at % parts] = V::load(first.src.add(at * V::BYTES));
        }
        for at in 0..LINES * parts {
            lines[at / parts][at % parts].stream(first.dst.add(at * V::BYTES));
        }
    }
    first.shifted([(LINES * CACHE_LINE) as isize; 2])
}

/// Copies a row, with its whole lines past the caches. It tells `done` the bytes of each step.
///
/// # Safety
/// The row must be valid and have a line's worth of `bytes`, and the processor must have `V`.
#[inline(always)]
pub(super) unsafe fn stream_row<V: Vector>(
    row: Addresses,
    bytes: usize,
    mut done: impl FnMut(usize),
) {
    // A load waits for a recent stream to the same place in any page. That would halve the speed of
    // a destination that lies a little further into its page than the source does, so there a few
    // lines are loaded first. That suits short rows too, but other long ones are quicker line by line.
    const LINES: usize = 4;
    let lead = row.dst.addr().wrapping_sub(row.src.addr()) % PAGE;
    // SAFETY: the lines lie inside the row, and a prefetch takes any address.
    unsafe {
        let (mut line, mut left) = copy_ends(row, bytes);
        macro_rules! steps {
            ($lines:expr) => {
                while left >= $lines {
                    left -= $lines;
                    for at in (0..$lines).take_while(|_| left * CACHE_LINE >= READ_AHEAD) {
                        V::prefetch(line.src.add(READ_AHEAD + at * CACHE_LINE), false);
                    }
                    line = stream_lines::<V, { $lines }>(line);
                    done($lines * CACHE_LINE);
                }
            };
        }
        if (1..2 * CACHE_LINE).contains(&lead) || bytes <= PAGE {
            steps!(LINES);
        }
        steps!(1);
    }
}

impl Body for Row {
    #[inline(always)]
    unsafe fn copy<V: Vector>(&self, dst: *mut u8, src: *const u8, traffic: &mut Traffic) {
        let bytes = self.bytes;
        debug_assert!(bytes >= CACHE_LINE);
        // SAFETY: every access lies inside the row, and streams are aligned.
        unsafe {
            if self.streams {
                return stream_row::<V>(
                    Addresses { dst, src },
                    bytes,
                    #[inline(always)]
                    |bytes| traffic.tick::<V>(bytes),
                );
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
