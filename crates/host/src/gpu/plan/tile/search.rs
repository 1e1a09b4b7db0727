//! Looks for the cheapest recipe, one choice at a time.

use super::{Draft, Recipe, Traversal, stores};
use crate::gpu::plan::words::{L2_LINE, SECTOR};
use crate::gpu::plan::{Batching, Route, Words};
use crate::problem::DST;

/// Copies from this size on take long enough to repay a thorough search.
const LARGE: usize = 32 << 20;

struct Search<'a> {
    words: &'a Words,
    /// The copy without an axis along which stores can repeat.
    split: Option<&'a Words>,
    draft: Draft,
    /// Each recipe that was better than those before it.
    found: Vec<(Recipe, f32)>,
    best: Recipe,
}

impl Search<'_> {
    fn try_out(&mut self, recipe: Recipe) {
        let Some(words) = (if recipe.repeats > 1 {
            self.split
        } else {
            Some(self.words)
        }) else {
            return;
        };
        let known = self.found.last().copied();
        if known.is_some_and(|known| known.0 == recipe)
            || !words.setting.allows(recipe.threads)
            || self.draft.follow(words, recipe).is_none()
        {
            return;
        }
        let cost = self.draft.cost(words, None).total;
        if known.is_none_or(|known| cost < known.1) {
            self.found.push((recipe, cost));
            self.best = recipe;
        }
    }

    /// Tries each value of one choice.
    fn vary<T: Copy>(&mut self, values: &[T], set: impl Fn(&mut Recipe, T)) {
        for &value in values {
            let mut recipe = self.best;
            set(&mut recipe, value);
            self.try_out(recipe);
        }
    }

    fn try_box(&mut self, recipe: Recipe, src_run: usize, bytes: usize) {
        let threads = (bytes as u32 / 64).next_power_of_two().clamp(128, 512);
        let threads = if self.words.setting.allows(threads) {
            threads
        } else {
            recipe.threads
        };
        let recipe = Recipe {
            src_run,
            bytes,
            threads,
            seam: 1,
            folds: true,
            ..recipe
        };
        self.try_seams(recipe);
        // Folding can make the position table as long as a row.
        if !self.draft.rows.periodic {
            self.try_seams(Recipe {
                folds: false,
                ..recipe
            });
        }
    }

    /// Tries a recipe that has no halo, and the same with one.
    fn try_seams(&mut self, recipe: Recipe) {
        self.try_out(recipe);
        // The link carries whole cache lines best.
        let seam = if self.words.setting.route == Route::Download {
            L2_LINE
        } else {
            SECTOR
        };
        if self.draft.rows.dst_align < seam {
            self.try_out(Recipe { seam, ..recipe });
        }
    }

    fn refine(&mut self) {
        let narrower: Vec<_> = stores(self.words.word).collect();
        self.vary(&narrower, |recipe, store| recipe.store = store);
        self.vary(&[64, 128, 256, 512], |recipe, threads| {
            recipe.threads = threads
        });
        if self.words.is_cold() {
            self.vary(&[true, false], |recipe, on| recipe.prefetches = on);
        }
        self.try_seams(Recipe {
            folds: !self.best.folds,
            seam: 1,
            ..self.best
        });
        self.vary(&[true, false], |recipe, on| recipe.sector_edges = on);
    }
}

/// Recipes with their costs, from worse to best.
pub(super) fn recipes(words: &Words, split: Option<&Words>) -> Vec<(Recipe, f32)> {
    let gapless = words.axes[0].dst() == words.word as isize;
    // A copy on its own needs enough tiles to fill the GPU.
    let tiles = if words.setting.batching == Batching::None {
        (words.setting.gpu.processors as usize).next_power_of_two()
    } else {
        1
    };
    let start = Recipe {
        src_run: 256,
        bytes: (words.bytes / tiles)
            .next_power_of_two()
            .clamp(2 << 10, 16 << 10),
        store: if gapless { 16 } else { words.word },
        seam: 1,
        sector_edges: true,
        folds: true,
        prefetches: words.is_cold() && words.whole[DST].count > 1.0,
        repeats: 1,
        traversal: Traversal::Destination,
        threads: restride_kernels::copy::params::BATCH_THREADS,
    };
    let slowdown = if words.setting.route == Route::Local {
        1
    } else {
        32
    };
    let thorough = words.bytes.saturating_mul(slowdown) >= LARGE;
    let mut search = Search {
        words,
        split,
        draft: Draft::new(start),
        found: Vec::new(),
        best: start,
    };
    for repeats in [1, 8]
        .into_iter()
        .filter(|&repeats| repeats == 1 || split.is_some())
    {
        let start = Recipe { repeats, ..start };
        if !thorough {
            for src_run in [64, 256, 1024] {
                search.try_box(start, src_run, start.bytes);
            }
            for bytes in [start.bytes / 2, 2 * start.bytes] {
                search.try_box(search.best, search.best.src_run, bytes);
            }
            continue;
        }
        for src_run in [32, 64, 128, 256, 512, 1024, 2048] {
            for kib in [4, 8, 16, 32] {
                search.try_box(start, src_run, kib << 10);
            }
        }
    }
    search.refine();
    if thorough || search.found.is_empty() {
        search.vary(
            &[Traversal::Source, Traversal::Balanced],
            |recipe, order| recipe.traversal = order,
        );
        search.vary(&[2, 4, 8, 12, 16, 24, 32, 40], |recipe, kib| {
            recipe.bytes = kib << 10
        });
        search.vary(&[32, 64, 128, 256, 512, 1024, 2048], |recipe, run| {
            recipe.src_run = run
        });
        search.vary(&[2, 4, 16], |recipe, repeats| recipe.repeats = repeats);
        search.refine();
    }
    search.found
}
