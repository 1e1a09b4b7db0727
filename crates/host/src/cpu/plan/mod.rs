//! Plans a copy as [`tile`]s, each of which takes one [`pipeline`] of stages.

pub(super) mod convert;
pub(super) mod map;
mod pipeline;
#[cfg(test)]
mod tests;
mod tile;

use std::fmt;

pub(super) use pipeline::Buffer;

use super::kernel::StageOptions;
use super::kernel::loops::Loop;
use super::kernel::traffic::Flow;
use super::thresholds::*;
use super::vector::{CACHE_LINE, Isa, LANE};
use crate::Result;
use crate::problem::{Canonical, DST, Run, SRC};
use pipeline::{Intermediates, Pipeline};
use tile::Tile;

/// How the destination is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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
    pub(super) flow: Flow,
    tile_bytes: usize,
    pub(super) streams: bool,
}

impl Schedule {
    /// Whether a plan keeps a schedule for `copy`. Threads that may share it plan their own parts.
    pub(crate) fn is_kept(copy: &Canonical) -> bool {
        copy.bytes() < 2 * LEAST_SHARE && !copy.axes.is_empty()
    }

    /// The bytes in each buffer. It has room for a vector past its end, and they differ in their cache sets.
    #[inline]
    pub(super) fn buffer_bytes(&self) -> usize {
        match self.pipeline.stages.len() {
            1 => 0,
            _ => (self.pipeline.held / CACHE_LINE + 19) * CACHE_LINE,
        }
    }

    /// The scratch bytes that it needs.
    #[inline]
    pub(super) fn room(&self) -> usize {
        self.buffer_bytes() * (2 + usize::from(self.flow.drains()))
    }

    /// Plans `copy` for many runs.
    pub(crate) fn thorough(copy: &Canonical, stores: Stores) -> Result<Self> {
        Self::new(copy, Isa::best(), stores, usize::MAX)
    }

    /// Plans `copy`, whose kernels will write `work` bytes in all their runs. It fails if memory
    /// is too short for its lists.
    pub(crate) fn new(copy: &Canonical, isa: Isa, stores: Stores, work: usize) -> Result<Self> {
        let bytes = copy.bytes();
        let (least, most) = match stores {
            _ if bytes <= ONE_TILE => (usize::MAX / 4, usize::MAX / 4),
            // A fill of one long row keeps nothing in the cache, and each tile costs it a call.
            Stores::Cached if matches!(copy.axes[..], [axis] if axis.src() == 0) => {
                (LARGE_TILE, LARGE_TILE)
            }
            Stores::Cached if bytes < BEYOND_L2 => (SMALL_TILE, SMALL_TILE),
            _ => (SMALL_TILE, LARGE_TILE),
        };
        let narrow = stores == Stores::Streamed && !isa.fills_lines();
        let long = if narrow { SHORTER_RUNS } else { [LONG_RUN; 2] };
        let mut tile = Tile::new(copy, least, most, long);
        tile.even_out();
        if tile.unit < CACHE_LINE {
            tile.add_repeats();
        }
        let [written, read] = [DST, SRC].map(|side| tile.run(side));
        let (gapless, _) = Run::of_dst(tile.unit, 1, tile.axes());
        // The partial lines at a run's ends are not streamed, and gaps always leave some.
        let whole = gapless == written && tile.writes_whole_lines();
        let least = LEAST_STREAMED * if whole { 1 } else { 2 };
        let streams = stores == Stores::Streamed && isa.streams() && gapless >= least;
        let options = StageOptions {
            isa,
            overread: false,
            overwrite: false,
            stream: streams,
            work,
        };

        // Rows that fall in the same cache sets evict each other, unless they go through a buffer.
        let has_rows = |run: usize| bytes > ONE_TILE && tile.bytes() > 8 * run;
        let crowded = has_rows(read) && tile.unit < CACHE_LINE && tile.crowding(stores) >= CROWDED;
        let round = has_rows(written) && tile.axes().any(|axis| axis.dst() % ROUND_STRIDE == 0);
        let needed = Intermediates {
            packed: crowded,
            permuted: (streams && tile.unit < STREAMED_ALONE)
                || (round && gapless == written && tile.unit < LANE),
        };
        let pipeline = Pipeline::new(&tile, needed, options)?;

        // The processor follows long rows by itself, and from its caches it follows long runs too.
        let far = |run: usize| {
            let followed = tile.unit >= SELF_PREFETCHING || run >= SMALL_TILE / 2;
            stores == Stores::Streamed || (bytes >= WORTH_PREFETCHING && !followed)
        };
        // Streamed lines are never read.
        let wanted = [far(written) && !streams, far(read)];
        let lines = |side: usize| match wanted[side] && tile.bytes() <= 2 << 20 {
            true => tile.lines(side),
            false => Ok(Vec::new()),
        };
        let drain = match &pipeline.stages[..] {
            [.., (_, Buffer::Permuted), (last, _)] => last.to_drain()?,
            _ => None,
        };
        let stages = &pipeline.stages[..pipeline.stages.len() - usize::from(drain.is_some())];
        let work = stages.iter().map(|(stage, _)| stage.bytes).sum();
        let mut tiles = Vec::from_iter(tile.loops.iter().copied().filter(|it| it.count() > 1));
        tiles.sort_by_key(|it| it.axis.src().unsigned_abs() * it.step);
        Ok(Self {
            isa,
            flow: Flow::new([lines(DST)?, lines(SRC)?], drain.unwrap_or_default(), work),
            pipeline,
            tiles,
            tile_bytes: tile.bytes(),
            streams,
        })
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
