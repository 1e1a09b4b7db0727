//! A copy as tiles, each of which takes one [`Route`].

use std::cell::Cell;
use std::fmt;

use super::Stores;
use super::ahead::{Ahead, Lines};
use super::kernel::{LEAST_STREAMED, Liberties};
use super::loops::{Loop, Offsets};
use super::route::{Buffers, Route, Spot};
use super::tile::Tile;
use super::vector::{Isa, LINE, Mask, Task, Vector};
use crate::plan::{Axis, Canonical};

/// A copy of this many bytes is one tile, and stays in the nearest cache.
const SMALL: usize = 24 << 10;
/// From this size on, tiles grow until their runs are long.
const LARGE: usize = 1 << 20;
/// From this size on, lines are asked for ahead.
const FAR: usize = 3 << 20;

pub(crate) struct Schedule {
    isa: Isa,
    route: Route,
    tiles: Vec<Loop>,
    lines: Lines,
    tile_bytes: usize,
    streams: bool,
}

impl Schedule {
    /// Plans `copy`, whose kernels will write `work` bytes in all their runs.
    pub(super) fn new(copy: &Canonical, isa: Isa, stores: Stores, work: usize) -> Self {
        let bytes = copy.bytes();
        let mut tile = match stores {
            _ if bytes <= SMALL => Tile::new(copy, usize::MAX / 4, usize::MAX / 4),
            Stores::Cached if bytes < LARGE => Tile::new(copy, 16 << 10, 16 << 10),
            _ => Tile::new(copy, 16 << 10, 128 << 10),
        };
        tile.even_out();
        if tile.unit < LINE {
            tile.add_repeats();
        }
        let [written, read] = [true, false].map(|dst| tile.run(dst));
        let gapless = Axis::dst_run(tile.unit, tile.axes());
        let least = LEAST_STREAMED * if tile.writes_whole_lines() { 1 } else { 2 };
        let streams =
            stores == Stores::Streamed && isa.streams() && gapless == written && written >= least;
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
        let needed = Buffers {
            packed: crowded(read, |axis| axis.src),
            // One long line streams from its shuffle.
            permuted: (streams
                && tile.unit < 1024
                && !(tile.loops.len() == 1 && tile.unit.is_power_of_two() && tile.unit < 16))
                || (crowded(written, |axis| axis.dst) && gapless == written && tile.unit < 16),
        };
        let route = Route::new(&tile, needed, may);

        // The processor follows long rows by itself.
        let far = stores == Stores::Streamed || (bytes >= FAR && tile.unit < 2048);
        let lines = match far && tile.bytes() <= 2 << 20 {
            true => Lines::new(&tile, streams),
            false => Lines::default(),
        };
        let mut tiles: Vec<_> = tile
            .loops
            .iter()
            .copied()
            .filter(|it| it.step < it.axis.extent)
            .collect();
        tiles.sort_by_key(|it| it.axis.src.unsigned_abs() * it.step);
        Self {
            isa,
            route,
            tiles,
            lines,
            tile_bytes: tile.bytes(),
            streams,
        }
    }

    /// Copies from the first source unit to the first destination unit.
    ///
    /// # Safety
    /// Every unit must be valid host memory, and the two sides must not overlap.
    #[inline]
    pub(super) unsafe fn run(&self, dst: *mut u8, src: *const u8) {
        match &self.route.stages[..] {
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
        let room = if self.route.stages.len() > 1 {
            self.route.held / LINE + 19
        } else {
            0
        };
        let mut buffers = BUFFERS.try_with(Cell::take).unwrap_or_default();
        if buffers.len() < 2 * room {
            buffers = vec![Mask([0; LINE]); 2 * room];
        }
        let packed = buffers.as_mut_ptr();

        let work = self.route.stages.iter().map(|stage| stage.0.bytes).sum();
        let lines = self.lines.for_destination(dst);
        let mut tiles = Offsets::new(&self.tiles);
        let place = |(to, from)| (dst.wrapping_offset(to), src.wrapping_offset(from));
        let mut next = tiles.next().map(place);
        while let Some((dst, mut src)) = next {
            // Streamed bytes must not be touched again before a fence.
            if self.streams && tiles.has_slid() {
                // SAFETY: it touches no memory.
                unsafe { self.isa.run(Fence) };
            }
            next = tiles.next().map(place);
            let mut ahead = match next {
                Some((dst, src)) => Ahead::new(lines, dst, src, work),
                None => Ahead::none(),
            };
            for (kernel, spot) in &self.route.stages {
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
        let names: Vec<_> = self
            .route
            .stages
            .iter()
            .map(|stage| stage.0.name())
            .collect();
        let cost = self.route.cost();
        write!(
            f,
            "in tiles of {} bytes, by {}, because that has the lowest estimate: {cost:.2} cycles a byte",
            self.tile_bytes,
            names.join(", then ")
        )
    }
}
