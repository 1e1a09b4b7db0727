//! A copy as tiles, each of which passes through up to three kernels.
//!
//! The first packs a tile's source densely, in its own order. The second permutes.
//! The third unpacks, or streams, from a dense buffer in the destination's order.
//! The first and the third are left out where they do not pay.

use std::cell::Cell;
use std::cmp::Reverse;
use std::fmt;

use restride_layout::Axes;

use super::Stores;
use super::ahead::Ahead;
use super::kernel::{Kernel, LEAST_STREAMED, Liberties};
use super::loops::{Loop, Offsets};
use super::tile::Tile;
use super::vector::{Isa, LINE, Mask, Task, Vector};
use crate::plan::{Axis, Canonical};

/// A copy of this many bytes is one tile, and stays in the nearest cache.
const SMALL: usize = 24 << 10;
/// From this size on, lines are asked for ahead.
const FAR: usize = 1 << 20;

/// Where a kernel reads or writes.
#[derive(Clone, Copy, PartialEq)]
enum Spot {
    Source,
    Packed,
    Permuted,
    Destination,
}

pub(crate) struct Schedule {
    isa: Isa,
    /// Each kernel with where it writes. It reads where the one before wrote.
    stages: Vec<(Kernel, Spot)>,
    tiles: Vec<Loop>,
    /// What [`Ahead`] asks for.
    lines: Vec<isize>,
    tile_bytes: usize,
    /// The bytes that a buffer must hold.
    held: usize,
    streams: bool,
}

/// The kernel that moves a tile between two spots, where it is packed in `order`.
fn stage(tile: &Tile, order: &[usize], from: Spot, to: Spot, may: Liberties) -> (Kernel, Spot) {
    let mut packed: Axes<isize> = tile.loops.iter().map(|_| 0).collect();
    order.iter().fold(tile.unit, |below, &at| {
        packed[at] = below as isize;
        below * tile.loops[at].step
    });
    let mut permuted = tile.unit as isize;
    let axes = tile
        .loops
        .iter()
        .zip(&packed)
        .map(|(&Loop { axis, step }, &packed)| {
            let stride = |spot| match spot {
                Spot::Source => axis.src,
                // A flipped row is packed as it lies, and so by plain moves.
                Spot::Packed => packed * axis.src.signum(),
                Spot::Permuted if Tile::repeats_rows(&axis) => 0,
                Spot::Permuted => permuted,
                Spot::Destination => axis.dst,
            };
            let extent = if stride(to) == 0 { 1 } else { step };
            let grown = if Tile::repeats_rows(&axis) { 1 } else { step };
            let axis = Axis {
                extent,
                src: stride(from),
                dst: stride(to),
            };
            permuted *= grown as isize;
            axis
        });
    let mut copy = Canonical::of(tile.unit, axes);
    let flipped = tile
        .loops
        .iter()
        .zip(&packed)
        .filter(|(it, _)| it.axis.src < 0);
    let origin: isize = flipped
        .map(|(it, packed)| (it.step as isize - 1) * packed)
        .sum();
    copy.src_shift += if from == Spot::Packed { origin } else { 0 };
    copy.dst_shift += if to == Spot::Packed { origin } else { 0 };
    let may = Liberties {
        overread: from != Spot::Source,
        overwrite: to != Spot::Destination,
        stream: may.stream && to == Spot::Destination,
        ..may
    };
    let mut kernel = Kernel::new(&copy, may);
    kernel.cost *= copy.bytes() as f32 / tile.bytes() as f32;
    (kernel, to)
}

impl Schedule {
    /// Plans `copy`, whose kernels will write `work` bytes in all their runs.
    pub(super) fn new(copy: &Canonical, isa: Isa, stores: Stores, work: usize) -> Self {
        let bytes = copy.bytes();
        let mut tile = match stores {
            _ if bytes <= SMALL => Tile::new(copy, usize::MAX / 4, usize::MAX / 4),
            Stores::Cached if bytes < FAR => Tile::new(copy, 16 << 10, 16 << 10),
            _ => Tile::new(copy, 16 << 10, 128 << 10),
        };
        tile.even_out();
        if tile.unit < LINE {
            tile.add_repeats();
        }
        let [written, read] = [true, false].map(|dst| tile.run(dst).0);
        let gapless = tile.loops.iter().fold(tile.unit, |run, it| {
            if it.axis.dst as usize == run {
                run * it.step
            } else {
                run
            }
        });
        let streams = stores == Stores::Streamed
            && isa.streams()
            && gapless == written
            && written >= 2 * LEAST_STREAMED;
        let may = Liberties {
            isa,
            overread: false,
            overwrite: false,
            stream: streams,
            work,
        };

        // Rows at round strides, or of large arrays, compete for a few cache sets unless they are packed.
        let crowded = |run: usize, stride: fn(&Axis) -> isize| {
            let round =
                |it: &Loop| it.step > 1 && stride(&it.axis) != 0 && stride(&it.axis) % 1024 == 0;
            let compete =
                stores == Stores::Streamed || (bytes > SMALL && tile.loops.iter().any(round));
            compete && tile.unit < LINE && tile.bytes() > 8 * run
        };
        let needs = [
            crowded(read, |axis| axis.src),
            // One long line streams from its shuffle.
            (streams
                && tile.unit < 1024
                && !(tile.loops.len() == 1 && tile.unit.is_power_of_two() && tile.unit < 16))
                || (crowded(written, |axis| axis.dst) && gapless == written && tile.unit < 16),
        ];
        let route = |packs: bool, unpacks: bool, order: &[usize]| {
            let spots = [
                (Spot::Source, true),
                (Spot::Packed, packs),
                (Spot::Permuted, unpacks),
                (Spot::Destination, true),
            ];
            let spots: Vec<_> = spots
                .into_iter()
                .filter_map(|(spot, used)| used.then_some(spot))
                .collect();
            let stages: Vec<_> = spots
                .windows(2)
                .map(|pair| stage(&tile, order, pair[0], pair[1], may))
                .collect();
            (stages.iter().map(|stage| stage.0.cost).sum::<f32>(), stages)
        };
        let mut best = route(needs[0], needs[1], &tile.by_source);
        // Buffers have no gaps and allow wide moves, which may make a slow kernel quick.
        for (packs, unpacks) in [(true, needs[1]), (true, true)] {
            if best.0 > 0.25 && work > SMALL && [packs, unpacks] != needs && tile.unit < LINE {
                let other = route(packs, unpacks, &tile.by_source);
                best = if other.0 < best.0 { other } else { best };
            }
        }

        // Where both sides start with the same short axes, two transposes can go by way of a third.
        if best.0 > 0.3 && work > SMALL && tile.unit <= 2 {
            let mut order = tile.by_source.clone();
            let nearest = |axis: Axis| axis.src.abs().min(axis.dst);
            order.sort_unstable_by_key(|&at| Reverse(nearest(tile.loops[at].axis)));
            let other = route(true, needs[1], &order);
            best = if other.0 < best.0 { other } else { best };
        }

        let mut lines = Vec::new();
        if (stores == Stores::Streamed || bytes >= FAR) && tile.bytes() <= 2 << 20 {
            lines.extend(tile.lines(false, false).map(|line| line & !1));
            // Streams leave only a run's partial lines to be fetched.
            let uneven = |it: &Loop| {
                it.axis.dst as usize >= written && !(it.axis.dst as usize).is_multiple_of(LINE)
            };
            if !streams || tile.loops.iter().any(uneven) {
                lines.extend(tile.lines(true, streams).map(|line| line | 1));
            }
        }
        let mut tiles: Vec<_> = tile
            .loops
            .iter()
            .copied()
            .filter(|it| it.step < it.axis.extent)
            .collect();
        tiles.sort_by_key(|it| it.axis.src.unsigned_abs() * it.step);
        Self {
            isa,
            stages: best.1,
            tiles,
            lines,
            tile_bytes: tile.bytes(),
            held: tile.held(),
            streams,
        }
    }

    /// Copies from the first source unit to the first destination unit.
    ///
    /// # Safety
    /// Every unit must be valid host memory, and the two sides must not overlap.
    #[inline]
    pub(super) unsafe fn run(&self, dst: *mut u8, src: *const u8) {
        match &self.stages[..] {
            // SAFETY: the caller's duty.
            [(kernel, _)] if self.tiles.is_empty() && !self.streams => unsafe {
                kernel.run(self.isa, dst, src, &mut Ahead::none())
            },
            // SAFETY: as above.
            _ => unsafe { self.run_tiles(dst, src) },
        }
    }

    unsafe fn run_tiles(&self, dst: *mut u8, src: *const u8) {
        thread_local! {
            static BUFFERS: Cell<Vec<Mask>> = const { Cell::new(Vec::new()) };
        }
        // Each buffer has room for a vector past its end, and they differ in their cache sets.
        let room = if self.stages.len() > 1 {
            self.held / LINE + 19
        } else {
            0
        };
        let mut buffers = BUFFERS.try_with(Cell::take).unwrap_or_default();
        buffers.resize(buffers.len().max(2 * room), Mask([0; LINE]));
        let packed = buffers.as_mut_ptr();

        let mut tiles = Offsets::new(&self.tiles)
            .map(|(to, from)| (dst.wrapping_offset(to), src.wrapping_offset(from)))
            .peekable();
        while let Some((dst, mut src)) = tiles.next() {
            let mut ahead = match tiles.peek() {
                Some(&(dst, src)) => {
                    Ahead::new(&self.lines, dst, src, self.stages.len() * self.tile_bytes)
                }
                None => Ahead::none(),
            };
            for (kernel, spot) in &self.stages {
                let to = match spot {
                    Spot::Packed => packed.cast(),
                    Spot::Permuted => packed.wrapping_add(room).cast(),
                    _ => dst,
                };
                // SAFETY: the tile lies in the copy, and fits either buffer with a vector to spare.
                unsafe { kernel.run(self.isa, to, src, &mut ahead) };
                src = to;
            }
        }
        if self.streams {
            // SAFETY: it touches no memory.
            unsafe { self.isa.run(Fence) };
        }
        // A thread that is ending keeps nothing.
        _ = BUFFERS.try_with(|kept| kept.set(buffers));
    }
}

struct Fence;

impl Task for Fence {
    #[inline(always)]
    unsafe fn run<V: Vector>(self) {
        // SAFETY: the caller's duty.
        unsafe { V::fence() }
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.stages.iter().map(|stage| stage.0.name()).collect();
        let cost: f32 = self.stages.iter().map(|stage| stage.0.cost).sum();
        write!(
            f,
            "in tiles of {} bytes, by {}, because that has the lowest estimate: {cost:.2} cycles a byte",
            self.tile_bytes,
            names.join(", then ")
        )
    }
}
