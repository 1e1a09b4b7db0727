//! Seeded random conversions, gathers and scatters.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::{Rng, bare, lay_out_awkwardly, lay_out_realistically, shape};
use crate::Case;
use crate::oracle::Type;

/// What an operation does beside copying.
#[derive(Clone, Copy, Debug)]
pub struct Steps {
    /// Whether it casts or rescales.
    pub converts: bool,
    /// Whether it gathers, scatters or both.
    pub indexes: bool,
}

/// A case between two of these types, with no strides yet. Its sides have about `2 * bytes` in all.
fn operation(rng: &mut Rng, seed: u64, bytes: usize, steps: Steps, types: &[Type]) -> Case {
    let rescales = steps.converts && rng.random();
    let [to, from] = loop {
        let [to, from] = [0; 2].map(|_| *types.choose(rng).expect("there are types"));
        if !steps.converts {
            break [to; 2];
        } else if (to != from || rescales) && (to.is_complex() || !from.is_complex()) {
            break [to, from];
        }
    };
    let mut case = bare(seed, 0, shape(rng, 2 * bytes / (to.size() + from.size())));
    (case.dst.dtype, case.src.dtype) = (Some(to), Some(from));
    let rank = case.shape.len();
    if rescales {
        // A scale varies along a few axes, and is far smaller than the data.
        let mut room = (case.shape.iter().product::<usize>() / 64).max(64);
        let extents = case.shape.iter().map(|&extent| {
            let extent = if extent <= room && rng.random_bool(0.8 / rank as f64) {
                extent
            } else {
                1
            };
            room /= extent;
            extent
        });
        case.scale = Some(extents.skip_while(|&extent| extent == 1).collect());
    }
    if steps.indexes {
        case.axis = if rng.random() {
            0
        } else {
            rng.random_range(0..rank)
        };
        let (kind, count) = (rng.random_range(0..5), case.shape[case.axis]);
        [case.dst.pool, case.src.pool] =
            [kind < 2, kind > 0].map(|is| is.then(|| rng.random_range(count..=2 * count)));
    }
    case
}

/// An operation of the kind that programs make, on layouts as [`super::realistic`] has them.
pub fn realistic_operation(seed: u64, bytes: usize, steps: Steps) -> Case {
    use Type::*;
    let rng = &mut Rng::seed_from_u64(seed);
    let types = [
        U8, U8, I8, I16, I32, I64, E4M3, E5M2, F16, F16, BF16, BF16, F32, F32, F32, F64,
    ];
    let case = operation(rng, seed, bytes, steps, &types);
    lay_out_realistically(rng, case)
}

/// One between any types and byte orders, on layouts as [`super::awkward`] has them.
pub fn awkward_operation(seed: u64, bytes: usize, steps: Steps) -> Case {
    let rng = &mut Rng::seed_from_u64(seed);
    let bytes = bytes >> rng.random_range(0..10u32).saturating_sub(5).pow(2);
    let mut case = operation(rng, seed, bytes, steps, Type::ALL);
    [case.dst.swapped, case.src.swapped] = [0; 2].map(|_| steps.converts && rng.random_bool(0.15));
    lay_out_awkwardly(rng, case)
}
