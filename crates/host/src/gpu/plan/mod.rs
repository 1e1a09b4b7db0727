//! Picks a GPU kernel for a canonical copy and works out its parameters.

mod cost;
mod direct;
pub(crate) mod direct_map;
#[cfg(feature = "cuda")]
pub(crate) mod join;
pub(crate) mod map;
pub(crate) mod matrix;
mod setting;
pub(crate) mod shuffle;
mod table;
#[cfg(test)]
mod tests;
pub(crate) mod tile;
mod weights;
mod words;

use std::fmt;

use bytemuck::Pod;
use restride_kernels::copy::Kernel;

pub(crate) use setting::{Batching, GpuSize, Route, Setting};
pub(crate) use table::{Group, Table};
pub(crate) use words::Words;

use crate::problem::Canonical;
use crate::{Error, Result};
use cost::{Cost, Log};

/// One way to run a copy: what the planner chooses between.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    /// The direct kernel, with so many threads to a block and words to a thread.
    Direct(u32, u32),
    /// The tile kernel.
    Tile(tile::Recipe),
    /// The shuffle kernel.
    Shuffle(shuffle::Recipe),
    /// The matrix kernel.
    Matrix(matrix::Recipe),
}

/// What a launch prints about its way.
#[derive(Clone, Debug, PartialEq)]
enum Summary {
    Direct,
    Tile(Box<tile::Summary>),
    /// The extents of a box.
    Shuffle([usize; 2]),
    /// The rows and the positions of a tile.
    Matrix([usize; 2], matrix::Stores),
    /// The rows that a block holds.
    Columns(usize),
}

/// A copy of fewer bytes takes about as long as any launch, whatever its kernel.
const WORTH_A_SEARCH: usize = 32 << 10;

/// A matrix is searched for if the best estimate so far is over so many times its floor.
const WORTH_A_MATRIX: f32 = 1.1;

/// The search for a matrix takes longer than many a copy, so it is made only for a fair gain on this `best` estimate.
fn is_worth_a_search(words: &Words, best: f32) -> bool {
    words.bytes >= WORTH_A_SEARCH && best > WORTH_A_MATRIX * matrix::least(words)
}

/// A kernel launch, short of its two addresses.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Launch {
    pub(crate) kernel: Kernel,
    pub(crate) blocks: u32,
    pub(crate) threads: u32,
    pub(crate) shared_bytes: u32,
    pub(crate) params: Box<[u64]>,
    /// The setting that it was planned for.
    pub(crate) setting: Setting,
    summary: Summary,
    cost: Cost,
}

impl Launch {
    /// Plans `copy` for first units in this setting.
    pub(crate) fn new(copy: &Canonical, setting: Setting) -> Result<Self> {
        let words = Words::new(copy, setting);
        let (shape, cost) = direct::choose(&words);
        let mut light = None;
        if setting.batching == Batching::None
            && setting.route == Route::Local
            && words.bytes >= WORTH_A_SEARCH
            && !words.is_dense()
        {
            let shuffle = shuffle::choose(&words).map(|(it, cost)| (Method::Shuffle(it), cost));
            let best = shuffle.map_or(cost.total, |it| it.1.min(cost.total));
            let is_open = is_worth_a_search(&words, best);
            let matrix = is_open
                .then(|| matrix::choose(&words))
                .flatten()
                .map(|(it, cost)| (Method::Matrix(it), cost));
            let cheaper = shuffle
                .into_iter()
                .chain(matrix)
                .filter(|way| way.1 < cost.total);
            light = cheaper.min_by(|a, b| a.1.total_cmp(&b.1));
        }
        let light = light.and_then(|(method, _)| Self::by(&words, method, None));
        tile::plan(&words, light.as_ref().map_or(cost, |it| it.cost).total)
            .or(light)
            .or_else(|| direct::plan(&words, shape, cost))
            .or_else(|| tile::plan(&words, f32::INFINITY))
            .ok_or(Error::TooLarge {
                bytes: copy.bytes(),
                rank: copy.axes.len(),
            })
    }

    /// Its blocks, their threads and their shared bytes.
    pub(crate) fn grid(&self) -> [u32; 3] {
        [self.blocks, self.threads, self.shared_bytes]
    }

    /// The nanoseconds that the cost model expects.
    #[cfg(feature = "tuning")]
    pub(crate) fn estimate(&self) -> f32 {
        self.cost.total
    }

    /// Plans `words` by a given method, if that can do it.
    pub(crate) fn by(words: &Words, method: Method, log: Log) -> Option<Self> {
        match method {
            Method::Direct(threads, slots) => {
                let shape = (threads, slots);
                direct::plan(words, shape, direct::cost(words, shape, log))
            }
            Method::Tile(recipe) => tile::plan_by(words, recipe, log),
            Method::Shuffle(recipe) => shuffle::plan_by(words, recipe, log),
            Method::Matrix(recipe) => matrix::plan_by(words, recipe, log),
        }
    }
}

fn boxed(params: &impl Pod) -> Box<[u64]> {
    bytemuck::cast_slice(std::slice::from_ref(params)).into()
}

impl fmt::Display for Launch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kernel = self.kernel;
        writeln!(
            f,
            "on the GPU with {}: {}-byte words, {}-byte stores, {} blocks of {} threads",
            kernel,
            kernel.word.bytes(),
            kernel.store.bytes(),
            self.blocks,
            self.threads
        )?;
        match &self.summary {
            Summary::Shuffle([width, height]) => writeln!(
                f,
                "in boxes of {width} by {height} words, through registers,"
            )?,
            Summary::Matrix([rows, positions], stores) => writeln!(
                f,
                "in tiles of {rows} rows of {positions} words, stored as {stores:?},"
            )?,
            Summary::Columns(rows) => writeln!(f, "out of {rows} whole rows in shared memory,")?,
            Summary::Direct => writeln!(f, "straight from source to destination,")?,
            Summary::Tile(tile) => writeln!(
                f,
                "through {} bytes of shared memory, {tile},",
                self.shared_bytes
            )?,
        }
        self.cost.fmt(f)
    }
}
