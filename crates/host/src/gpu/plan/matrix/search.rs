//! Looks for the cheapest recipe, one choice at a time.

use super::demand::Loads;
use super::{Recipe, Shape, Split, Stores};
use crate::gpu::plan::Words;
use crate::gpu::plan::words::SECTOR;

/// No more axes join the positions once they have this many bytes.
const LONG_ROW: usize = 2048;
/// The most ways to split the axes that are tried.
const MOST_SPLITS: usize = 3;

struct Search<'a> {
    split: Split<'a>,
    loads: Loads,
    best: (Recipe, f32),
    seen: Vec<Shape>,
}

impl Search<'_> {
    /// Tries each value of one choice.
    fn vary<T: Copy>(&mut self, values: &[T], set: impl Fn(&mut Recipe, T)) {
        for &value in values {
            let mut recipe = self.best.0;
            set(&mut recipe, value);
            if let Some(shape) =
                Shape::new(&self.split, &recipe).filter(|it| !self.seen.contains(it))
            {
                let cost = shape.cost(&self.split, &mut self.loads, None).total;
                self.seen.push(shape);
                if cost < self.best.1 {
                    self.best = (recipe, cost);
                }
            }
        }
    }

    fn vary_rows(&mut self) {
        let warps = [
            (4, false),
            (16, false),
            (32, false),
            (64, false),
            (1, true),
            (8, true),
        ];
        let stores = [Stores::Cells, Stores::Chunks, Stores::Words];
        let ways = warps.map(|(height, along)| stores.map(|it| (height, along, it)));
        for linear in [false, true] {
            self.vary(ways.as_flattened(), |recipe, way| {
                (recipe.height, recipe.along, recipe.stores) = way;
                (recipe.linear, recipe.square) = (linear, false);
            });
        }
    }

    fn vary_squares(&mut self) {
        for stores in [Stores::Words, Stores::Chunks] {
            self.vary(&[1, 2, 4], |recipe, slots| {
                (recipe.linear, recipe.narrow, recipe.square) = (false, false, true);
                (recipe.stores, recipe.slots) = (stores, slots);
            });
        }
    }

    fn refine(&mut self) {
        self.vary(&[false, true], |recipe, halo| recipe.halo = halo);
        let shares = [
            (1, 1),
            (2, 1),
            (4, 1),
            (1, 2),
            (2, 2),
            (4, 2),
            (1, 4),
            (4, 4),
        ];
        let shares =
            [false, true].map(|narrow| shares.map(|(slots, rounds)| (narrow, slots, rounds)));
        self.vary(shares.as_flattened(), |recipe, share| {
            (recipe.narrow, recipe.slots, recipe.rounds) = share
        });
        self.vary(&[128, 256, 512], |recipe, threads| recipe.threads = threads);
        self.vary(&[2, 8, 16, 32, 64, 128], |recipe, height| {
            recipe.height = height
        });
        self.vary_order();
    }

    fn vary_order(&mut self) {
        if self.split.words.is_cold() {
            self.vary(&[false, true], |recipe, first| recipe.rows_first = first);
        }
    }
}

/// The cheapest recipe, if the kernel can do any.
pub(in crate::gpu::plan) fn choose(words: &Words) -> Option<(Recipe, f32)> {
    // Threads take more as the GPU fills.
    let share = words.bytes / (words.setting.gpu.processors as usize * 1024 * 16);
    let start = |axes: usize| Recipe {
        axes,
        height: 32,
        threads: 256,
        narrow: false,
        linear: false,
        square: false,
        slots: share.next_power_of_two().min(words.word).min(4),
        rounds: 1,
        stores: Stores::Words,
        halo: words.is_cold() && !words.map.as_ref().is_some_and(|map| map.in_place),
        along: false,
        rows_first: true,
    };
    let begin = |axes: usize| {
        let (split, loads, seen) = (Split::new(words, axes)?, Loads::new(), Vec::new());
        let mut search = Search {
            split,
            loads,
            seen,
            best: (start(axes), f32::INFINITY),
        };
        // The tables of one long row may fit only a smaller block.
        for threads in [256, 64] {
            if search.best.1.is_infinite() {
                search.best.0.threads = threads;
                search.vary_rows();
            }
        }
        search.best.1.is_finite().then_some(search)
    };
    let (mut bytes, mut searches) = (words.word, Vec::new());
    for (axes, axis) in (1..).zip(&words.axes) {
        bytes *= axis.extent;
        // Very short rows are the only way to share a table across one long axis.
        let is_last_short =
            (words.axes.get(axes)).is_none_or(|next| bytes * next.extent >= LONG_ROW);
        if bytes >= SECTOR || is_last_short {
            searches.extend(begin(axes));
        }
        if searches.len() == MOST_SPLITS || (bytes >= LONG_ROW && !searches.is_empty()) {
            break;
        }
    }
    // Positions that lie too far apart for the tables leave only short rows.
    if searches.is_empty() {
        searches.extend((0..words.axes.len().min(6)).rev().find_map(begin));
    }
    let by_cost = |a: &&mut Search, b: &&mut Search| a.best.1.total_cmp(&b.best.1);
    let search = searches.iter_mut().min_by(by_cost)?;
    search.refine();
    // Narrow cells change which stores suit, and a large map has no other kernel to fall back on.
    if search.best.0.narrow || (words.map.is_some() && words.is_cold()) {
        search.vary_rows();
        search.refine();
    }
    // A square has so few choices that each split gets them all.
    searches.iter_mut().for_each(Search::vary_squares);
    let search = searches.iter_mut().min_by(by_cost)?;
    if search.best.0.square {
        search.vary_order();
    }
    Some(search.best)
}
