//! Copies long units.

use super::{Block, Body, Kernel, Liberties};
use crate::cpu::ahead::Ahead;
use crate::cpu::loops::Loop;
use crate::cpu::vector::{LINE, Vector, memcpy_takes_any_alignment};
use crate::plan::Canonical;

/// Shorter rows have too few whole lines to stream.
pub(in crate::cpu) const LEAST_STREAMED: usize = 128;

/// A unit of more than a line.
pub(super) struct Row {
    bytes: usize,
    pub(super) streams: bool,
    /// The address bits in which the two sides must agree for `memcpy`.
    alike: usize,
}

impl Row {
    pub(super) fn plan(copy: &Canonical, may: Liberties) -> Kernel {
        let row = Self {
            bytes: copy.unit,
            alike: if memcpy_takes_any_alignment() {
                0
            } else {
                LINE - 1
            },
            streams: may.stream && copy.unit >= LEAST_STREAMED,
        };
        let loops = copy.axes.iter().copied().map(Loop::whole).collect();
        Kernel::of(Block::Row(row), loops, 0.03 + 4.0 / copy.unit as f32)
    }
}

/// Copies under a line's worth of bytes, by two moves that may overlap.
#[inline(always)]
unsafe fn short(dst: *mut u8, src: *const u8, bytes: usize) {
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
    unsafe fn copy<V: Vector>(&self, dst: *mut u8, src: *const u8, ahead: &mut Ahead) {
        let bytes = self.bytes;
        // SAFETY: every access lies inside the row, and streams are aligned.
        unsafe {
            let mut at = dst.addr().wrapping_neg() % LINE;
            if self.streams {
                short(dst, src, at);
                while at + LINE <= bytes {
                    for part in (at..at + LINE).step_by(V::BYTES) {
                        V::load(src.add(part)).stream(dst.add(part));
                    }
                    ahead.tick::<V>(LINE);
                    at += LINE;
                }
                return short(dst.add(at), src.add(at), bytes - at);
            }
            // The system's copy can fill lines without reading them first.
            if bytes >= 1024 && (dst.addr() ^ src.addr()) & self.alike == 0 {
                ahead.tick::<V>(bytes);
                return dst.copy_from_nonoverlapping(src, bytes);
            }
            let line = |at: usize| dst.add(at).copy_from_nonoverlapping(src.add(at), LINE);
            line(0);
            at = if at == 0 { LINE } else { at };
            while at + LINE < bytes {
                line(at);
                ahead.tick::<V>(LINE);
                at += LINE;
            }
            line(bytes - LINE);
            ahead.tick::<V>(2 * LINE);
        }
    }
}
