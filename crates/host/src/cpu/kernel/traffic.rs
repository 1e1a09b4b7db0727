//! Keeps memory busy while the kernels work in the cache.
//!
//! A core has few transfers under way at once. In a burst it waits for them, and drops
//! prefetches, and between bursts the memory idles. So a tile's kernels report their progress,
//! and at even steps a few lines of a later tile are asked for, and a few lines of the tile
//! before are streamed from its buffer.
//!
//! ```text
//! prefetch   tile 1   tile 2   tile 3
//! kernels    tile 0   tile 1   tile 2   tile 3
//! drain               tile 0   tile 1   tile 2   tile 3
//! ```

use super::rows::{copy_ends, stream_lines};
use crate::cpu::thresholds::LINES_AT_ONCE;
use crate::cpu::vector::{CACHE_LINE, Vector, Vectorised, prefetches_near};
use crate::problem::{Addresses, DST, SRC, Shifts};

/// The rows of a tile that are streamed from a buffer to the destination.
#[derive(Default)]
pub(in crate::cpu) struct Drain {
    /// In each row. It is two lines at least.
    pub(in crate::cpu) bytes: usize,
    pub(in crate::cpu) rows: Vec<Shifts>,
}

/// What moves between the caches and memory for each tile, and at what pace.
pub(in crate::cpu) struct Flow {
    /// For each side, an offset in each line that is asked for.
    lines: [Vec<isize>; 2],
    drain: Drain,
    /// The lines of each side that a step asks for.
    asked: [usize; 2],
    /// The lines that a step streams.
    streamed: usize,
    /// The bytes that the kernels write between two steps.
    interval: isize,
    /// Whether lines are asked into L1.
    near: bool,
}

impl Flow {
    /// Spreads `lines` and `drain` over kernels that write `work` bytes.
    pub(in crate::cpu) fn new(lines: [Vec<isize>; 2], drain: Drain, work: usize) -> Self {
        let drained = drain.rows.len() * drain.bytes / CACHE_LINE;
        let most = drained.max(lines[DST].len()).max(lines[SRC].len());
        let steps = most.div_ceil(LINES_AT_ONCE);
        Self {
            asked: [DST, SRC].map(|side| lines[side].len().div_ceil(steps.max(1))),
            streamed: drained.div_ceil(steps.max(1)),
            interval: work
                .checked_div(steps)
                .map_or(isize::MAX, |it| it.max(1) as isize),
            near: prefetches_near(),
            lines,
            drain,
        }
    }

    /// Whether tiles are left in a buffer, for [`Traffic::drain`].
    #[inline]
    pub(in crate::cpu) fn drains(&self) -> bool {
        !self.drain.rows.is_empty()
    }
}

/// What is left of a [`Flow`] while one tile is copied.
pub(in crate::cpu) struct Traffic<'a> {
    flow: &'a Flow,
    /// The bytes to write before the next step.
    due: isize,
    /// The lines that are yet to be asked for, and the tile that they count from.
    lines: [&'a [isize]; 2],
    ahead: [*const u8; 2],
    /// The rows that are yet to be begun, and the destination and buffer that they count from.
    rows: &'a [Shifts],
    behind: Addresses,
    /// From that destination to the one that is drained next.
    onward: isize,
    /// The next whole line of the row that is begun, and how many it has left.
    line: Addresses,
    left: usize,
}

impl<'a> Traffic<'a> {
    /// It has nothing to do yet.
    #[inline(always)]
    pub(in crate::cpu) fn new(flow: &'a Flow) -> Self {
        let nowhere = Addresses {
            dst: std::ptr::null_mut(),
            src: std::ptr::null(),
        };
        Self {
            flow,
            due: flow.interval,
            lines: [&[]; 2],
            ahead: [nowhere.src; 2],
            rows: &[],
            behind: nowhere,
            onward: 0,
            line: nowhere,
            left: 0,
        }
    }

    /// Starts to ask for the lines of the tile `at`.
    #[inline(always)]
    pub(in crate::cpu) fn prefetch(&mut self, at: Addresses) {
        self.lines = [DST, SRC].map(|side| &self.flow.lines[side][..]);
        self.ahead = [at.dst, at.src];
    }

    /// Starts to stream a tile from its buffer. The tile after it goes to `next`.
    ///
    /// # Safety
    /// The drain's rows must be valid `at` these addresses, and untouched, until it is finished.
    #[inline(always)]
    pub(in crate::cpu) unsafe fn drain(&mut self, at: Addresses, next: *const u8) {
        debug_assert!(self.rows.is_empty() && self.left == 0);
        (self.rows, self.behind) = (&self.flow.drain.rows, at);
        self.onward = next.addr().wrapping_sub(at.dst.addr()) as isize;
    }

    /// Whether it never has anything to do.
    #[inline(always)]
    pub(super) fn is_idle(&self) -> bool {
        self.flow.interval == isize::MAX
    }

    /// Notes that `bytes` were written.
    ///
    /// # Safety
    /// The processor must have `V`.
    #[inline(always)]
    pub(super) unsafe fn tick<V: Vector>(&mut self, bytes: usize) {
        self.due -= bytes as isize;
        while self.due <= 0 {
            self.due += self.flow.interval;
            // SAFETY: the caller vouches for `V`.
            unsafe { self.step::<V>() };
        }
    }

    #[inline(always)]
    unsafe fn step<V: Vector>(&mut self) {
        let near = self.flow.near;
        for side in [SRC, DST] {
            let (lines, base) = (self.lines[side], self.ahead[side]);
            if !lines.is_empty() {
                let (now, later) = lines.split_at(self.flow.asked[side].min(lines.len()));
                self.lines[side] = later;
                for &line in now {
                    // SAFETY: a prefetch takes any address.
                    unsafe { V::prefetch(base.wrapping_offset(line), near) };
                }
            }
        }
        let (mut line, mut left) = (self.line, self.left);
        for _ in 0..self.flow.streamed {
            if left == 0 {
                let Some((&row, later)) = self.rows.split_first() else {
                    break;
                };
                self.rows = later;
                let (row, bytes) = (self.behind.shifted(row), self.flow.drain.bytes);
                // A partial line is read before it is written, so the next tile's are asked for.
                let next = row.dst.wrapping_offset(self.onward);
                // SAFETY: the caller of `drain` vouches for the row, and a prefetch takes any address.
                unsafe {
                    if !(next.addr() | bytes).is_multiple_of(CACHE_LINE) {
                        if !next.addr().is_multiple_of(CACHE_LINE) {
                            V::prefetch(next, near);
                        }
                        if !next.wrapping_add(bytes).addr().is_multiple_of(CACHE_LINE) {
                            V::prefetch(next.wrapping_add(bytes), near);
                        }
                    }
                    (line, left) = copy_ends(row, bytes);
                }
            }
            // SAFETY: the row has this line left, since a row of two lines has a whole one.
            line = unsafe { stream_lines::<V, 1>(line) };
            left -= 1;
        }
        (self.line, self.left) = (line, left);
    }
}

/// Takes the steps that are left.
impl Vectorised for &mut Traffic<'_> {
    #[inline(always)]
    unsafe fn run<V: Vector>(self) {
        while self.left + self.rows.len() + self.lines[DST].len() + self.lines[SRC].len() > 0 {
            // SAFETY: the caller vouches for `V`.
            unsafe { self.step::<V>() };
        }
        self.due = self.flow.interval;
    }
}
