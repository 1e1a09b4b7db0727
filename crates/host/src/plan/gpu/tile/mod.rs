//! Plans for the tile kernel.
//!
//! Each [`Recipe`] gives a box ([`shape`]), which gives rows on both sides
//! ([`rows`]) and from them an estimate of the time ([`cost`]). The cheapest
//! becomes parameters ([`params`]), with work dealt out to lanes ([`lanes`]).

mod cost;
mod lanes;
mod order;
mod params;
mod rows;
mod shape;

use std::fmt;

use restride_layout::launch::{Family, KERNELS};

pub use order::Order;

use super::words::SECTOR;
use super::{Launch, Words};
use cost::Cost;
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
    /// The order of the tiles.
    pub order: Order,
    /// Threads in a block.
    pub threads: u32,
}

/// The stores that kernels for this word have, widest first.
pub(crate) fn stores(word: usize) -> impl Iterator<Item = usize> {
    let kernels = KERNELS
        .iter()
        .rev()
        .filter(move |kernel| (kernel.family, kernel.word) == (Family::Tile, word));
    kernels.map(|kernel| kernel.store)
}

/// A recipe, followed far enough to price it.
struct Draft {
    recipe: Recipe,
    shape: Shape,
    rows: Rows,
    cost: Cost,
}

impl Draft {
    fn new(words: &Words, recipe: Recipe) -> Option<Self> {
        stores(words.word).find(|&store| store == recipe.store)?;
        let shape = Shape::new(words, &recipe)?;
        let rows = Rows::new(words, &shape, &recipe)?;
        let cost = Cost::new(words, &shape, &rows, &recipe);
        Some(Self {
            recipe,
            shape,
            rows,
            cost,
        })
    }
}

pub(super) fn plan(words: &Words) -> Option<Launch> {
    let mut priced = Vec::new();
    for store in stores(words.word) {
        for src_run in [32, 64, 128, 256, 512, 2048] {
            for bytes in [2 << 10, 8 << 10, 16 << 10, 32 << 10] {
                for seam in [1, SECTOR] {
                    let recipe = Recipe {
                        src_run,
                        bytes,
                        store,
                        seam,
                        sector_edges: true,
                        order: Order::Destination,
                        threads: 256,
                    };
                    priced.extend(
                        Draft::new(words, recipe).map(|draft| (draft.cost.total(), recipe)),
                    );
                }
            }
        }
    }
    priced.sort_by(|a, b| a.0.total_cmp(&b.0));
    priced
        .into_iter()
        .find_map(|(_, recipe)| plan_by(words, recipe))
}

pub(super) fn plan_by(words: &Words, recipe: Recipe) -> Option<Launch> {
    params::launch(words, &Draft::new(words, recipe)?)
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
    order: Order,
    pub(crate) cost: Cost,
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "in tiles that read {} rows of {} bytes and write {} rows of {} bytes, taken in {} order",
            self.src_rows, self.src_run, self.dst_rows, self.dst_run, self.order
        )?;
        if self.halo > 0 {
            write!(
                f,
                "\nwith a halo of {}, so that no two blocks write one sector",
                self.halo
            )?;
        }
        write!(
            f,
            "\nwith {:.1}-way bank conflicts, because that tile has the lowest estimate: {}",
            self.conflicts, self.cost
        )
    }
}
