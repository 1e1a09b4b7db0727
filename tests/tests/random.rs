//! Seeded random layout pairs against the oracle.
//!
//! `RESTRIDE_CASES` sets how many each test runs.

use std::collections::BTreeSet;

use rand::SeedableRng;
use rayon::prelude::*;
use restride::tuning::{
    Isa, Kernel, MatrixRecipe, MatrixStores, Method, PATTERNS, Stores, copy_on_cpu,
};
use restride_tests::generate::{self, Rng};
use restride_tests::{Backend, Case, check, check_by, check_with, driver, on_every_backend};

fn seeds(backend: Backend) -> rayon::range::Iter<u64> {
    let count = match backend {
        Backend::Cpu => driver::cases(10_000, 10_000),
        Backend::Simulator => driver::cases(1000, 1000),
        Backend::Gpu => driver::cases(500, 10_000),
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

/// Forces small tiles of every kind, so that small inputs have many seams.
fn every_kernel_is_exact(backend: Backend) {
    let run = |seed| {
        // The second kind has the aligned rows that some kernels need.
        let case = [generate::awkward, generate::realistic][seed as usize % 2](seed, 1 << 15);
        let rng = &mut Rng::seed_from_u64(seed);
        let forced = (0..8).find_map(|_| check_by(&case, backend, Some(generate::method(rng))));
        let (boxes, method) = generate::shuffled(seed, seed as usize % PATTERNS.len());
        let matrix = Method::Matrix(MatrixRecipe {
            axes: 1,
            height: 4,
            threads: 32,
            narrow: seed / 15 % 2 == 1,
            slots: 1 << (seed / 5 % 3),
            rounds: 1,
            stores: [
                MatrixStores::Cells,
                MatrixStores::Words,
                MatrixStores::Chunks,
            ][seed as usize / 30 % 3],
            halo: false,
            along: seed % 2 == 0,
            rows_first: true,
        });
        let word = 1 << (seed % 5);
        let rows = Case::new(word, &[7, 1 + seed as usize % 90], &[1, 7], &[96, 1]);
        [
            forced,
            check_by(&case, backend, None),
            check_by(&boxes, backend, Some(method)),
            check_by(&rows, backend, Some(matrix)),
        ]
    };
    let reached: BTreeSet<_> = seeds(backend).flat_map_iter(run).flatten().collect();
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
