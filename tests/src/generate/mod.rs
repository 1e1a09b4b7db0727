//! Seeded random copies.

mod operations;

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use restride::tuning::{
    Arrangement, DirectMapRecipe, MatrixRecipe, MatrixStores, Method, PATTERNS, Recipe,
    ShuffleRecipe, Traversal,
};

pub use operations::{Steps, awkward_operation, realistic_operation};

use crate::{Case, Side};

/// The generator behind every seeded test.
pub type Rng = Xoshiro256PlusPlus;

/// How often each oddity turns up on an axis of one side.
struct Odds {
    permute: f64,
    flip: f64,
    step: f64,
    pad: f64,
    broadcast: f64,
}

/// A copy of about `bytes` bytes of the kind that programs make: any source,
/// and a destination that is mostly dense.
pub fn realistic(seed: u64, bytes: usize) -> Case {
    let rng = &mut Rng::seed_from_u64(seed);
    let itemsize = *[1, 1, 1, 2, 2, 2, 4, 4, 4, 8, 8, 16, 3, 6, 12, 24]
        .choose(rng)
        .unwrap_or(&1);
    let shape = shape(rng, bytes / itemsize);
    lay_out_realistically(rng, bare(seed, itemsize, shape))
}

/// Long rows of pixels of a few channels, to a dense image. Their byte shuffles repeat.
pub fn pixels(seed: u64) -> Case {
    let rng = &mut Rng::seed_from_u64(seed);
    let itemsize = [1, 1, 2, 3, 4][rng.random_range(0..5)];
    let [rows, width, channels] = [1..3, 100..3000, 1..5].map(|it| rng.random_range(it));
    let channel = rng.random_range(-1..=1i64) as isize;
    let pixel = channels * channel.unsigned_abs() + rng.random_range(0..2);
    let sign = if rng.random_bool(0.3) { -1 } else { 1 };
    let mut case = bare(seed, itemsize, vec![rows, width, channels]);
    [case.dst, case.src] = [
        [width * channels, channels, 1].map(|it| it as isize),
        [(width * pixel + 1) as isize, sign * pixel as isize, channel],
    ]
    .map(|strides| {
        let strides = strides.map(|it| it * itemsize as isize).to_vec();
        Side::tight(&case.shape, strides, itemsize, rng.random_range(0..64))
    });
    case
}

fn bare(seed: u64, itemsize: usize, shape: Vec<usize>) -> Case {
    Case {
        name: format!("seed-{seed}"),
        itemsize,
        shape,
        ..Case::default()
    }
}

/// One side of `case` with random strides, after `lead` grains.
fn lay_out(
    rng: &mut Rng,
    case: &Case,
    side: &Side,
    [lead, grain]: [usize; 2],
    odds: &Odds,
) -> Side {
    let (shape, size) = (case.shape_of(side), case.size(side));
    let Side {
        strides,
        offset,
        len,
        ..
    } = Side::tight(
        &shape,
        strides(rng, &shape, size, grain, odds),
        size,
        lead * grain,
    );
    Side {
        strides,
        offset,
        len,
        ..*side
    }
}

fn lay_out_realistically(rng: &mut Rng, mut case: Case) -> Case {
    let share = 1.0 / case.shape.len().max(2) as f64;
    let src = Odds {
        permute: 0.85,
        flip: 0.5 * share,
        step: 0.25 * share,
        pad: 0.4 * share,
        broadcast: 0.15 * share,
    };
    let dst = Odds {
        permute: 0.1,
        flip: 0.1 * share,
        step: 0.08 * share,
        pad: 0.3 * share,
        broadcast: 0.0,
    };
    [case.src, case.dst] = [(src, &case.src), (dst, &case.dst)].map(|(odds, side)| {
        let lead = if rng.random_bool(0.3) {
            rng.random_range(1..16)
        } else {
            0
        };
        lay_out(rng, &case, side, [lead, case.size(side)], &odds)
    });
    case
}

/// A copy of at most about `bytes` bytes that is strided and flipped on both
/// sides, with elements of 1 to 24 bytes at any alignment.
pub fn awkward(seed: u64, bytes: usize) -> Case {
    let rng = &mut Rng::seed_from_u64(seed);
    let itemsize = if rng.random_bool(0.6) {
        1 << rng.random_range(0..5)
    } else {
        rng.random_range(1..=24)
    };
    let count =
        (bytes / itemsize) >> rng.random_range(0..4) >> (8 * u32::from(rng.random_bool(0.1)));
    let mut shape = shape(rng, count);
    if rng.random_bool(0.1) {
        shape.insert(rng.random_range(0..=shape.len()), 1);
    }
    lay_out_awkwardly(rng, bare(seed, itemsize, shape))
}

fn lay_out_awkwardly(rng: &mut Rng, mut case: Case) -> Case {
    // Most are aligned to their elements, or nearly all would move as bytes.
    let is_aligned = rng.random_bool(0.75);
    let grain = |size: usize| if is_aligned { size } else { 1 };
    [case.src, case.dst] = [(0.1, &case.src), (0.0, &case.dst)].map(|(broadcast, side)| {
        let wild = rng.random_range(0.0..0.4);
        let odds = Odds {
            permute: 0.6,
            flip: wild,
            step: wild / 2.0,
            pad: wild,
            broadcast,
        };
        let lead = if rng.random_bool(0.6) {
            rng.random_range(0..64)
        } else {
            0
        };
        lay_out(rng, &case, side, [lead, grain(case.size(side))], &odds)
    });
    if rng.random_bool(0.05) {
        let size = case.size(&case.src);
        // Sliding windows: a source whose elements repeat and overlap.
        let strides = case
            .shape
            .iter()
            .map(|_| rng.random_range(-9..10i32) as isize * grain(size) as isize)
            .collect();
        let Side {
            strides,
            offset,
            len,
            ..
        } = Side::tight(&case.shape_of(&case.src), strides, size, 0);
        case.src = Side {
            strides,
            offset,
            len,
            ..case.src
        };
    }
    case.dst.len += rng.random_range(0..40);
    case
}

/// Any way to run a copy on a GPU, sensible or not.
pub fn method(rng: &mut Rng) -> Method {
    let threads = *[32, 96, 128, 256].choose(rng).unwrap_or(&256);
    if rng.random_bool(0.1) {
        return Method::Direct(threads, rng.random_range(1..=4));
    }
    if rng.random() {
        return Method::Matrix(matrix(rng, threads));
    }

    Method::Tile(Recipe {
        src_run: 1 << rng.random_range(2..11),
        bytes: rng.random_range(256..512) << rng.random_range(0..7),
        store: *[1, 2, 4, 8, 8, 16, 16, 16].choose(rng).unwrap_or(&16),
        seam: *[1, 32, 32, 64].choose(rng).unwrap_or(&1),
        sector_edges: rng.random(),
        folds: rng.random_bool(0.8),
        prefetches: rng.random(),
        repeats: *[1, 1, 2, 3, 16].choose(rng).unwrap_or(&1),
        traversal: *[
            Traversal::Destination,
            Traversal::Source,
            Traversal::Balanced,
        ]
        .choose(rng)
        .unwrap_or(&Traversal::Source),
        threads,
    })
}

/// Any recipe for the matrix kernel, with about so many threads.
pub fn matrix(rng: &mut Rng, threads: u32) -> MatrixRecipe {
    let square = rng.random_bool(0.2);
    MatrixRecipe {
        narrow: !square && rng.random_bool(0.4),
        linear: !square && rng.random(),
        square,
        axes: rng.random_range(1..=3),
        height: rng.random_range(1..40),
        threads: threads as usize,
        slots: 1 << rng.random_range(0..3),
        rounds: rng.random_range(1..=3),
        stores: [
            MatrixStores::Cells,
            MatrixStores::Chunks,
            MatrixStores::Words,
        ][rng.random_range(0..3)],
        halo: rng.random(),
        along: rng.random(),
        rows_first: rng.random(),
    }
}

/// A copy that the shuffle with this number can often do, with a way to run it.
pub fn shuffled(seed: u64, number: usize) -> (Case, Method) {
    let (rng, pattern) = (&mut Rng::seed_from_u64(seed), PATTERNS[number]);
    let ([width, height], word) = (pattern.extents, pattern.word as isize);
    // An axis that accesses run on past is whole in a box.
    let transposes = pattern.arrangement == Arrangement::Transposed;
    let whole = [
        width * pattern.word < pattern.accesses[0] || width == 3,
        transposes && (height * pattern.word < pattern.accesses[1] || height == 3),
    ];
    let [x, y] = [0, 1].map(|at| {
        pattern.extents[at]
            * if whole[at] {
                1
            } else {
                rng.random_range(1..12)
            }
    });
    let shape = [rng.random_range(1..4), y, x];
    let (x, y, sign) = (
        x as isize,
        y as isize,
        if rng.random_bool(0.2) { -1 } else { 1 },
    );
    let [dst_slab, src_slab] =
        [0; 2].map(|_| x * y * word + 16 * rng.random_range(0..3i64) as isize);
    let src = match pattern.arrangement {
        Arrangement::Transposed => vec![src_slab, sign * word, y * word],
        Arrangement::FirstFlipped => vec![sign * src_slab, x * word, -word],
        Arrangement::SecondFlipped => vec![sign * src_slab, -x * word, word],
    };
    let [src, dst] = [src, vec![dst_slab, x * word, word]].map(|strides| {
        let lead = if rng.random_bool(0.1) {
            4.max(pattern.word)
        } else {
            16
        };
        Side::tight(&shape, strides, pattern.word, lead)
    });
    let lanes = [0; 2].map(|_| rng.random_range(1..10));
    let recipe = ShuffleRecipe {
        pattern: number,
        lanes,
        threads: 64,
    };
    (
        Case {
            src,
            dst,
            ..bare(seed, pattern.word, shape.into())
        },
        Method::Shuffle(recipe),
    )
}

/// Extents that multiply to about `count`: tiny, prime, powers of two or any.
fn shape(rng: &mut Rng, count: usize) -> Vec<usize> {
    let rank = if rng.random_bool(0.1) {
        rng.random_range(9..=28)
    } else {
        rng.random_range(1..=8)
    };
    let mut left = count.max(1) as f64;
    let rank = rank.min(left.log2() as usize).max(1);
    let mut shape: Vec<usize> = (1..=rank)
        .rev()
        .map(|axes_left| {
            let most = left / 2f64.powi(axes_left as i32 - 1);
            let fair = left
                .powf(rng.random_range(0.5..1.5) / axes_left as f64)
                .min(most);
            let about = if axes_left == 1 { left } else { fair }.round().max(2.0) as usize;
            let extent = match rng.random_range(0..4) {
                0 if axes_left > 1 => rng.random_range(2..=5).min(about),
                1 => (2..=about)
                    .rev()
                    .find(|&n| (2..=n.isqrt()).all(|by| n % by != 0))
                    .unwrap_or(2),
                2 if axes_left > 1 => 1 << about.ilog2(),
                _ => about,
            };
            left /= extent as f64;
            extent
        })
        .collect();
    shape.shuffle(rng);
    shape
}

/// Byte strides of a view of a dense array, padded in multiples of `grain`.
fn strides(
    rng: &mut Rng,
    shape: &[usize],
    itemsize: usize,
    grain: usize,
    odds: &Odds,
) -> Vec<isize> {
    let mut order: Vec<usize> = (0..shape.len()).rev().collect();
    if rng.random_bool(odds.permute) {
        order.shuffle(rng);
    }
    let mut strides = vec![0; shape.len()];
    let (mut size, mut payload) = (itemsize, itemsize);
    for axis in order {
        if rng.random_bool(odds.broadcast) {
            continue;
        }
        // Gaps stop growing once they are most of the buffer.
        let roomy = size < 2 * payload;
        let step = if roomy && rng.random_bool(odds.step) {
            rng.random_range(2..=3)
        } else {
            1
        };
        let sign = if rng.random_bool(odds.flip) { -1 } else { 1 };
        strides[axis] = sign * (size * step) as isize;
        let pad = if roomy && step == 1 && rng.random_bool(odds.pad) {
            rng.random_range(1..=shape[axis].min(9))
        } else {
            0
        };
        size = size * step * shape[axis] + pad * if grain == itemsize { size } else { grain };
        payload *= shape[axis];
    }
    strides
}

/// Any recipe for the direct map kernel.
pub fn direct_map(rng: &mut Rng) -> DirectMapRecipe {
    DirectMapRecipe {
        packing: 1 << rng.random_range(0..5),
        loads_cells: rng.random_bool(0.7),
        slots: 1 << rng.random_range(0..3),
        threads: 128 << rng.random_range(0..3),
    }
}
