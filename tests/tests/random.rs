//! Seeded random layout pairs against the oracle.
//!
//! `RESTRIDE_CASES` sets how many each test runs.

use std::collections::BTreeSet;

use rand::SeedableRng;
use rayon::prelude::*;
use restride::tuning::{
    Isa, Kernel, MatrixRecipe, MatrixStores, Method, PATTERNS, Stores, copy_on_cpu,
};
use restride_kernels::copy::params::DIRECT_SHAPES;
use restride_tests::generate::{self, Rng};
use restride_tests::{Backend, Case, check, check_by, check_with, driver, on_every_backend};

fn seeds(backend: Backend) -> rayon::range::Iter<u64> {
    let count = match backend {
        Backend::Cpu => driver::cases(10_000, 10_000),
        Backend::Simulator => driver::cases(1000, 1000),
        Backend::Gpu => driver::cases(800, 10_000),
    };
    (0..count).into_par_iter()
}

fn awkward_pairs_are_exact(backend: Backend) {
    seeds(backend).for_each(|seed| {
        // One in so many is large enough for the planner to pick tiles.
        let large = if backend == Backend::Gpu && !driver::is_model() {
            4
        } else {
            40
        };
        check(
            &generate::awkward(seed, if seed % large == 0 { 1 << 21 } else { 1 << 14 }),
            backend,
        );
    });
}

on_every_backend!(awkward_pairs_are_exact);

/// The combinations that [`matrix`] counts through.
const MATRICES: usize = 5 * 3 * 2 * 3 * 2 * 3 * 2;

/// Rows of some word and stride, and a way for the matrix kernel to do them.
fn matrix(number: usize) -> (Case, Method) {
    let digit = |below: usize, count: usize| number / below % count;
    let (word, linear, stride) = (1 << digit(1, 5), digit(5, 2) == 1, [1, -1, 7][digit(10, 3)]);
    let recipe = MatrixRecipe {
        axes: 1,
        height: 4,
        threads: 32,
        narrow: digit(30, 2) == 1,
        linear,
        square: digit(540, 2) == 1,
        slots: 1 << digit(60, 3),
        rounds: 1,
        stores: [
            MatrixStores::Cells,
            MatrixStores::Words,
            MatrixStores::Chunks,
        ][digit(180, 3)],
        halo: false,
        along: digit(7, 2) == 0,
        rows_first: true,
    };
    // Odd pitches keep the words narrow, and only linear cells can be stored at them.
    let (count, pitch) = (2 + number * 37 % 700, if linear { 709 } else { 720 });
    let case = Case::new(word, &[7, count], &[5003, stride], &[pitch, 1]);
    (case, Method::Matrix(recipe))
}

/// Forces small tiles of every kind, so that small inputs have many seams.
fn every_kernel_is_exact(backend: Backend) {
    let run = |seed| {
        // The second kind has the aligned rows that some kernels need.
        let case = [generate::awkward, generate::realistic][seed as usize % 2](seed, 1 << 15);
        let rng = &mut Rng::seed_from_u64(seed);
        let forced = (0..8).find_map(|_| check_by(&case, backend, Some(generate::method(rng))));
        let (boxes, method) = generate::shuffled(seed, seed as usize % PATTERNS.len());
        [
            forced,
            check_by(&case, backend, None),
            check_by(&boxes, backend, Some(method)),
        ]
    };
    let mut reached: BTreeSet<_> = seeds(backend).flat_map_iter(run).flatten().collect();
    reached.par_extend((0..MATRICES).into_par_iter().filter_map(|at| {
        let (case, method) = matrix(at);
        check_by(&case, backend, Some(method))
    }));
    for (word, (threads, slots)) in (0..5).flat_map(|at| DIRECT_SHAPES.map(|it| (1 << at, it))) {
        let case = Case::new(word, &[7, 331], &[337, -1], &[333, 1]);
        reached.extend(check_by(
            &case,
            backend,
            Some(Method::Direct(threads, slots)),
        ));
    }
    assert_eq!(
        Vec::from_iter(Kernel::all().filter(|it| !reached.contains(it))),
        []
    );
}

#[test]
fn every_kernel_is_exact_in_the_simulator() {
    every_kernel_is_exact(Backend::Simulator);
}

#[test]
fn every_kernel_is_exact_on_a_gpu() {
    every_kernel_is_exact(Backend::Gpu);
}

#[test]
fn every_instruction_set_is_exact() {
    seeds(Backend::Simulator).for_each(|seed| {
        let case = match seed % 4 {
            0 => generate::realistic(seed, 1 << (10 + seed / 4 % 9)),
            _ => generate::awkward(seed, if seed % 50 == 1 { 1 << 22 } else { 1 << 17 }),
        };
        for (isa, stores) in Isa::all()
            .into_iter()
            .flat_map(|isa| [(isa, Stores::Cached), (isa, Stores::Streamed)])
        {
            check_with(&case, Backend::Cpu, |dst, src| {
                copy_on_cpu(dst, src, isa, stores).unwrap();
                Some(format!("{isa:?}, {stores:?}"))
            });
        }
    });
}
