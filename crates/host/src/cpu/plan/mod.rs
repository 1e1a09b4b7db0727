//! Plans a copy as [`tile`]s, each of which takes one [`pipeline`] of stages.

mod lines;
mod pipeline;
#[cfg(test)]
mod tests;
mod tile;

use std::fmt;

pub(super) use pipeline::Buffer;

use super::kernel::StageOptions;
use super::kernel::loops::Loop;
use super::thresholds::*;
use super::vector::{CACHE_LINE, Isa};
use crate::problem::{Axis, Canonical, DST, Run, SRC};
use lines::Lines;
use pipeline::{Intermediates, Pipeline};
use tile::Tile;

/// How the destination is written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stores {
    /// Through the caches, where it will be found again.
    Cached,
    /// Past them, which spares reading it first.
    Streamed,
}

impl Stores {
    /// What suits a destination of this size.
    pub(crate) fn for_bytes(bytes: usize) -> Self {
        if bytes >= WORTH_STREAMING {
            Self::Streamed
        } else {
            Self::Cached
        }
    }
}

/// How one thread does a copy.
pub(crate) struct Schedule {
    pub(super) isa: Isa,
    pub(super) pipeline: Pipeline,
    /// The loops over tiles.
    pub(super) tiles: Vec<Loop>,
    pub(super) lines: Lines,
    tile_bytes: usize,
    pub(super) streams: bool,
}

impl Schedule {
    /// The schedule that a plan keeps for `copy`, unless threads may share it.
    pub(crate) fn to_keep(copy: &Canonical) -> Option<Self> {
        let alone = copy.bytes() < 2 * LEAST_SHARE && !copy.axes.is_empty();
        alone.then(|| Self::thorough(copy, Stores::Cached))
    }

    /// Plans `copy` for many runs.
    pub(crate) fn thorough(copy: &Canonical, stores: Stores) -> Self {
        Self::new(copy, Isa::best(), stores, usize::MAX)
    }

    /// Plans `copy`, whose kernels will write `work` bytes in all their runs.
    pub(crate) fn new(copy: &Canonical, isa: Isa, stores: Stores, work: usize) -> Self {
        let bytes = copy.bytes();
        let mut tile = match stores {
            _ if bytes <= ONE_TILE => Tile::new(copy, usize::MAX / 4, usize::MAX / 4),
            Stores::Cached if bytes < BEYOND_L2 => Tile::new(copy, SMALL_TILE, SMALL_TILE),
            _ => Tile::new(copy, SMALL_TILE, LARGE_TILE),
        };
        tile.even_out();
        if tile.unit < CACHE_LINE {
            tile.add_repeats();
        }
        let [written, read] = [DST, SRC].map(|side| tile.run(side));
        let (gapless, _) = Run::of_dst(tile.unit, 1, tile.axes());
        let least = LEAST_STREAMED * if tile.writes_whole_lines() { 1 } else { 2 };
        let streams =
            stores == Stores::Streamed && isa.streams() && gapless == written && written >= least;
        let options = StageOptions {
            isa,
            overread: false,
            overwrite: false,
            stream: streams,
            work,
        };

        // Rows at round strides, or of large arrays, compete for a few cache sets unless they are packed.
        let evicts = |run: usize, stride: fn(&Axis) -> isize| {
            let round = |it: &Loop| {
                it.step > 1 && stride(&it.axis) != 0 && stride(&it.axis) % ROUND_STRIDE == 0
            };
            let compete =
                stores == Stores::Streamed || (bytes > ONE_TILE && tile.loops.iter().any(round));
            compete && tile.unit < CACHE_LINE && tile.bytes() > 8 * run
        };
        let needed = Intermediates {
            packed: evicts(read, Axis::src),
            // One long line streams from its shuffle.
            permuted: (streams
                && tile.unit < 1024
                && !(tile.loops.len() == 1 && tile.unit.is_power_of_two() && tile.unit < 16))
                || (evicts(written, Axis::dst) && gapless == written && tile.unit < 16),
        };
        let pipeline = Pipeline::new(&tile, needed, options);

        // The processor follows long rows by itself.
        let far = stores == Stores::Streamed
            || (bytes >= WORTH_PREFETCHING && tile.unit < SELF_PREFETCHING);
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
        tiles.sort_by_key(|it| it.axis.src().unsigned_abs() * it.step);
        Self {
            isa,
            pipeline,
            tiles,
            lines,
            tile_bytes: tile.bytes(),
            streams,
        }
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self
            .pipeline
            .stages
            .iter()
            .map(|stage| stage.0.name())
            .collect();
        let cost = self.pipeline.cost();
        write!(
            f,
            "in tiles of {} bytes, by {}, because that has the lowest estimate: {cost:.2} cycles a byte",
            self.tile_bytes,
            names.join(", then ")
        )
    }
}
