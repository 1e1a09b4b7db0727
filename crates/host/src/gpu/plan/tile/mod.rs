//! Plans for the tile kernel.
//!
//! Each [`Recipe`] gives a box ([`shape`]), which gives rows on both sides
//! ([`rows`]) and from them an estimate of the time ([`demand`]). The cheapest that [`search`] finds
//! becomes parameters ([`params`]), with work dealt out to lanes ([`lanes`]).

mod demand;
mod lanes;
mod params;
mod rows;
mod search;
mod shape;
mod traversal;

use std::fmt;

use restride_kernels::copy::{Family, Kernel};

pub use traversal::Traversal;

use super::cost::Log;
use super::words::power_dividing;
use super::{Batching, Launch, Words};
use rows::Rows;
use shape::Shape;

/// The free choices that lead to a tile.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Recipe {
    /// The bytes that a source row should reach before the destination side grows.
    pub src_run: usize,
    /// The bytes that a tile should hold.
    pub bytes: usize,
    /// The bytes in a store.
    pub store: usize,
    /// Seams between tiles move to multiples of this; 1 leaves them be.
    pub seam: usize,
    /// Whether a row's edges reach to whole sectors, rather than whole stores.
    pub sector_edges: bool,
    /// Whether axes that follow each other in the destination may count as one.
    pub folds: bool,
    /// Whether sectors that are written in part are prefetched.
    pub prefetches: bool,
    /// How often a block stores each word along a broadcast axis.
    pub repeats: usize,
    /// The order of the tiles.
    pub traversal: Traversal,
    /// Threads in a block.
    pub threads: u32,
}

/// The stores that kernels for this word have, widest first.
pub(crate) fn stores(word: usize) -> impl Iterator<Item = usize> {
    let exists = move |&store: &usize| Kernel::new(Family::Tile, word, store).is_some();
    [16, 8, 4, 2, 1].into_iter().filter(exists)
}

/// No tile is quicker than this many nanoseconds.
const LEAST: f32 = 2200.0;

/// A recipe, followed far enough to price it. It is large, so a search reuses one.
struct Draft {
    recipe: Recipe,
    shape: Shape,
    rows: Rows,
}

impl Draft {
    fn new(recipe: Recipe) -> Self {
        Self {
            recipe,
            shape: Shape::default(),
            rows: Rows::default(),
        }
    }

    /// Returns `None` if the kernel cannot do the recipe.
    fn follow(&mut self, words: &Words, recipe: Recipe) -> Option<()> {
        self.recipe = recipe;
        stores(words.word).find(|&store| store == recipe.store)?;
        self.shape.grow(words, &recipe)?;
        self.rows.lay_out(words, &self.shape, &recipe)
    }

    /// The positions after which the position table repeats.
    fn table_period(&self) -> usize {
        if self.rows.periodic {
            self.shape.inner
        } else {
            1 << 16
        }
    }

    /// The stores after which a thread meets the same table entries again.
    fn period(&self, words: &Words) -> usize {
        match self.recipe.store / words.word {
            1 => 1,
            count => self.table_period() / power_dividing(self.table_period(), count),
        }
    }
}

/// The best tiled launch, if its estimate is under `limit` nanoseconds.
pub(super) fn plan(words: &Words, limit: f32) -> Option<Launch> {
    let hopeless = match words.setting.batching {
        Batching::None => limit <= LEAST,
        Batching::Planned => words.bytes <= 2 << 10,
        Batching::OneShot => limit.is_finite(),
    };
    if hopeless {
        return None;
    }
    let found = search::recipes(words, words.split_repeat().as_ref());
    let mut cheaper = found.iter().rev().take_while(|found| found.1 < limit);
    cheaper.find_map(|found| plan_by(words, found.0, None))
}

pub(super) fn plan_by(words: &Words, recipe: Recipe, log: Log) -> Option<Launch> {
    let split;
    let words = match recipe.repeats {
        1 => words,
        _ => {
            split = words.split_repeat()?;
            &split
        }
    };
    let mut draft = Draft::new(recipe);
    draft.follow(words, recipe)?;
    params::launch(words, &draft, draft.cost(words, log))
}

/// What a plan prints about its tiles.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Summary {
    src_rows: usize,
    src_run: usize,
    dst_rows: usize,
    dst_run: usize,
    halo: usize,
    conflicts: f32,
    traversal: Traversal,
    repeats: usize,
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "in tiles that read {} rows of {} bytes and write {} rows of {} bytes, taken in {} order",
            self.src_rows, self.src_run, self.dst_rows, self.dst_run, self.traversal
        )?;
        if self.halo > 0 {
            write!(
                f,
                "\nwith a halo of {}, so that no two blocks write one sector",
                self.halo
            )?;
        }
        if self.repeats > 1 {
            write!(
                f,
                "\nstoring each word {} times along a broadcast axis",
                self.repeats
            )?;
        }
        write!(f, "\nwith {:.1}-way bank conflicts", self.conflicts)
    }
}
