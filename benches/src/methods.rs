//! The ways to run a copy on a GPU, as short lists of numbers that a sweep can vary and store.

use std::ops::Range;

use rand::RngExt;
use restride::tuning::{
    ColumnsRecipe, DirectMapRecipe, MapMethod, MatrixRecipe, MatrixStores, Method, PATTERNS,
    Recipe, ShuffleRecipe, Traversal,
};
use restride_tests::generate::Rng;

/// The families of kernels that do plain copies.
pub const COPIES: Range<usize> = 0..4;
/// Those that do all else: the map kernel, the same with long rows cut, the direct map and the columns.
pub const MAPS: Range<usize> = 3..7;

/// A family's number, then which of its values each choice takes.
pub type Choices = Vec<usize>;

/// A method of either kind.
pub enum Way {
    /// For a plain copy.
    Copy(Method),
    /// For a conversion, a gather or a scatter.
    Map(MapMethod),
}

/// Builds a method of one family. `pick` says which of so many values the next choice takes.
fn build(family: usize, pick: &mut dyn FnMut(usize) -> usize) -> Way {
    macro_rules! one_of {
        ($($value:expr),*) => {{
            let values = [$($value),*];
            values[pick(values.len())]
        }};
    }
    Way::Copy(match family {
        5 => {
            return Way::Map(MapMethod::Direct(DirectMapRecipe {
                packing: one_of!(1, 2, 4, 8, 16),
                loads_cells: one_of!(false, true),
                slots: one_of!(1, 2, 4),
                threads: one_of!(128, 256, 512),
            }));
        }
        6 => {
            return Way::Map(MapMethod::Columns(ColumnsRecipe {
                threads: one_of!(256, 512),
                rows: one_of!(2, 4, 8, 16),
            }));
        }
        0 => Method::Direct(one_of!(128, 256, 512), one_of!(1, 2, 4)),
        1 => {
            let bytes = one_of!(1, 2, 4, 8, 12, 16, 24, 32, 40) << 10;
            Method::Tile(Recipe {
                bytes,
                src_run: one_of!(32, 64, 128, 256, 512, 1024, 2048),
                store: one_of!(16, 16, 16, 8, 4, 2, 1),
                seam: one_of!(1, 32, 64),
                sector_edges: one_of!(true, false),
                folds: one_of!(true, false),
                prefetches: one_of!(true, false),
                repeats: one_of!(1, 2, 4, 8, 16),
                traversal: one_of!(
                    Traversal::Destination,
                    Traversal::Source,
                    Traversal::Balanced
                ),
                threads: ((bytes as u32).next_power_of_two() / one_of!(16, 32, 64, 128))
                    .clamp(64, 512),
            })
        }
        2 => Method::Shuffle(ShuffleRecipe {
            pattern: pick(PATTERNS.len()),
            lanes: one_of!(
                [usize::MAX; 2],
                [16, 2],
                [8, 4],
                [4, 8],
                [2, 16],
                [8, 32],
                [32, 8]
            ),
            threads: one_of!(64, 128, 256, 512),
        }),
        _ => Method::Matrix(MatrixRecipe {
            axes: one_of!(1, 2, 3, 4, 5, 6, 7, 8),
            height: one_of!(1, 2, 4, 8, 16, 32, 64, 128),
            threads: one_of!(128, 256, 512),
            slots: one_of!(1, 2, 4),
            rounds: one_of!(1, 2, 4),
            stores: one_of!(
                MatrixStores::Cells,
                MatrixStores::Chunks,
                MatrixStores::Words
            ),
            halo: one_of!(false, true),
            along: one_of!(false, true),
            rows_first: one_of!(false, true),
            narrow: one_of!(false, true),
            linear: one_of!(false, true),
            square: one_of!(false, true),
        }),
    })
}

/// The method that these choices make, for a `plain` copy or for a map.
pub fn method(choices: &[usize], plain: bool) -> Way {
    let mut rest = choices[1..].iter();
    let mut pick = |_| *rest.next().expect("there is a value for each choice");
    match build(choices[0], &mut pick) {
        Way::Copy(Method::Matrix(recipe)) if !plain => {
            Way::Map(MapMethod::Matrix(recipe, choices[0] > MAPS.start))
        }
        way => way,
    }
}

/// Any choices for a family.
pub fn random(family: usize, rng: &mut Rng) -> Choices {
    let mut choices = vec![family];
    build(family, &mut |count| {
        choices.push(rng.random_range(0..count));
        choices[choices.len() - 1]
    });
    choices
}

/// These choices with one or two made anew.
pub fn neighbour(choices: &[usize], rng: &mut Rng) -> Choices {
    let (other, mut choices) = (random(choices[0], rng), choices.to_vec());
    for _ in 0..rng.random_range(1..=2) {
        let at = rng.random_range(1..choices.len());
        choices[at] = other[at];
    }
    choices
}
