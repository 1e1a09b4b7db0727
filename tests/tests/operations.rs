//! Seeded random conversions, gathers and scatters against the oracle, by every route.
//!
//! `RESTRIDE_CASES` sets how many each test runs.

use std::collections::BTreeSet;

use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use restride::cuda::Stream;
use restride::tuning::{
    ColumnsRecipe, Family, Isa, Kernel, MapMethod, MapTrial, MatrixStores, Stores, apply_on_cpu,
};
use restride::{Array, Batch, BatchPlan, OperationPlan, Options, Order, Place, View, ViewMut};
use restride_kernels::copy::params::Features;
use restride_tests::generate::{self, Rng, Steps};
use restride_tests::{Case, Held, Inputs, check_on, cuda, driver, noise, oracle};

/// A case with its inputs. Now and then those repeat source slices, or skip some places.
fn case(seed: u64, bytes: usize) -> (Case, Inputs, Rng) {
    let steps = Steps {
        converts: seed % 4 != 1,
        indexes: seed % 2 == 1,
    };
    let make = [generate::awkward_operation, generate::realistic_operation][seed as usize / 4 % 2];
    let (case, mut rng) = (make(seed, bytes, steps), Rng::seed_from_u64(seed));
    let mut inputs = Inputs::new(&case);
    if let Some(pool) = case.src.pool.filter(|_| rng.random()) {
        inputs.slices[1].fill_with(|| rng.random_range(0..pool as i64));
    }
    if rng.random_bool(0.3) {
        let all = inputs.slices.iter_mut().flatten();
        all.filter(|_| rng.random_bool(0.2))
            .for_each(|slice| *slice = -1);
    }
    (case, inputs, rng)
}

fn check_in(
    case: &Case,
    inputs: &Inputs,
    places: [Place; 2],
    run: impl FnOnce(&mut ViewMut, &View) -> Option<String>,
) {
    let buffers = [noise(case.dst.len, 2), noise(case.src.len, 1)];
    let hold =
        |side: usize, buffer: Array<u8>| buffer.view().to_array(Order::C, places[side]).unwrap();
    check_on(case, inputs, buffers, hold, run);
}

/// Does it at once, by a plan, in a batch or in a planned batch.
fn run_somehow(held: &Held, dst: &mut ViewMut, src: &View, rng: &mut Rng) -> Option<String> {
    let (plan, way) = (
        OperationPlan::new(dst, held.operation(src)).unwrap(),
        rng.random_range(0..4),
    );
    if way < 2 {
        let done = if way == 0 {
            dst.apply(held.operation(src))
        } else {
            plan.run(dst, held.operation(src))
        };
        done.unwrap();
    } else {
        let mut batch = Batch::new();
        batch
            .push_operation(dst.view_mut(), held.operation(src))
            .unwrap();
        let done = if way == 2 {
            batch.run()
        } else {
            BatchPlan::new(&batch).unwrap().run(&mut batch)
        };
        done.unwrap();
    }
    Some(format!("way {way}, {plan}\n{:?}", held.arrays))
}

fn seeds(on_model: u64, on_system: u64) -> rayon::range::Iter<u64> {
    (0..driver::cases(on_model, on_system)).into_par_iter()
}

#[test]
fn operations_are_exact_on_the_cpu() {
    seeds(4000, 4000).for_each(|seed| {
        let (case, inputs, mut rng) = case(seed, if seed % 101 == 0 { 1 << 22 } else { 1 << 14 });
        let held = Held::varied(&case, &inputs, &[Place::Host], &mut rng).unwrap();
        check_in(&case, &inputs, [Place::Host; 2], |dst, src| {
            run_somehow(&held, dst, src, &mut rng)
        });
    });
}

#[test]
fn indexed_operations_of_several_tiles_are_exact_on_the_cpu() {
    seeds(500, 500).for_each(|half| {
        let (case, inputs, mut rng) = case(2 * half + 1, 100_000 << (half % 5));
        let held = Held::varied(&case, &inputs, &[Place::Host], &mut rng).unwrap();
        check_in(&case, &inputs, [Place::Host; 2], |dst, src| {
            run_somehow(&held, dst, src, &mut rng)
        });
    });
}

#[test]
fn every_instruction_set_is_exact() {
    seeds(600, 600).for_each(|seed| {
        let (case, inputs, mut rng) = case(seed + 20_000, 1 << 17);
        let held = Held::varied(&case, &inputs, &[Place::Host], &mut rng).unwrap();
        for isa in Isa::all() {
            let stores = [Stores::Cached, Stores::Streamed][rng.random_range(0..2)];
            check_in(&case, &inputs, [Place::Host; 2], |dst, src| {
                apply_on_cpu(dst, held.operation(src), isa, stores).unwrap();
                Some(format!("{isa:?}, {stores:?}"))
            });
        }
    });
}

/// Every place that this machine has, with the first GPU's twice.
fn places(streams: &[Stream]) -> Vec<Place<'_>> {
    let first = &streams[0];
    let others = [Place::Device(first), Place::Pinned(first), Place::Host];
    streams.iter().map(Place::Device).chain(others).collect()
}

fn streams() -> Vec<Stream> {
    driver::start();
    (0..restride::cuda::device_count().min(2))
        .map(|device| Stream::new(device as _).unwrap())
        .collect()
}

#[test]
fn operations_are_exact_with_operands_anywhere() {
    seeds(300, 200).for_each(|seed| {
        let (case, inputs, mut rng) = case(
            seed,
            if driver::is_model() {
                1 << 13
            } else {
                1usize << (13 + seed % 11)
            },
        );
        let streams = streams();
        let places = places(&streams);
        let ends =
            [0; 2].map(|_| places[rng.random_range(0..places.len()) * (seed % 3).min(1) as usize]);
        let held = Held::varied(&case, &inputs, &places, &mut rng).unwrap();
        check_in(&case, &inputs, ends, |dst, src| {
            run_somehow(&held, dst, src, &mut rng)
        });
    });
}

#[test]
fn every_recipe_is_exact_on_a_gpu() {
    let run = |seed| {
        let ((case, inputs, mut rng), stream) = (
            case(seed + 50_000, 1usize << (13 + seed / 3 % 3)),
            cuda::stream(),
        );
        let (place, mut kernel) = (Place::Device(&stream), None);
        let held = Held::varied(&case, &inputs, &[place], &mut rng).unwrap();
        check_in(&case, &inputs, [place; 2], |dst, src| {
            let recipes = std::iter::repeat_with(|| match seed % 3 {
                0 => MapMethod::Direct(generate::direct_map(&mut rng)),
                _ => MapMethod::Matrix(generate::matrix(&mut rng, 96), rng.random()),
            });
            let trial = recipes
                .take(12)
                .find_map(|it| MapTrial::new(dst, held.operation(src), Some(it)).unwrap())?;
            // SAFETY: it was planned for these views.
            unsafe { trial.run(dst, held.operation(src)) }.unwrap();
            kernel = Some(trial.key().0);
            Some(trial.to_string())
        });
        kernel
    };
    let way = |it: Kernel| match it.family {
        Family::DirectMap => [
            true,
            it.features.has(Features::LOADS_CELLS),
            it.packing().bytes() > 1,
        ],
        _ => [
            false,
            it.stores(MatrixStores::Cells),
            it.stores(MatrixStores::Chunks),
        ],
    };
    let count = driver::cases(600, 450);
    let ways = BTreeSet::from_iter(seeds(600, 450).filter_map(run).map(way).collect::<Vec<_>>());
    assert!(ways.len() == 6 || count < 450, "{ways:?}");
}

#[test]
fn a_lone_row_may_end_within_a_cell() {
    seeds(200, 200).for_each(|seed| {
        let (rng, stream) = (&mut Rng::seed_from_u64(seed), cuda::stream());
        let steps = Steps {
            converts: true,
            indexes: false,
        };
        let mut case = generate::realistic_operation(seed / 4, 64, steps);
        let (count, stride) = (rng.random_range(1..9000), [1, 1, 3][seed as usize % 3]);
        (case.shape, case.scale) = (vec![count], case.scale.map(|_| vec![1]));
        let sizes = [case.size(&case.dst), case.size(&case.src)];
        for ((side, step), size) in [(&mut case.dst, 1), (&mut case.src, stride)]
            .into_iter()
            .zip(sizes)
        {
            (side.strides, side.offset) = (vec![(step * size) as isize], 0);
            side.len = ((count - 1) * step + 1) * size;
        }
        let (inputs, place) = (Inputs::new(&case), Place::Device(&stream));
        let held = Held::varied(&case, &inputs, &[place], rng).unwrap();
        check_in(&case, &inputs, [place; 2], |dst, src| {
            let method = MapMethod::Direct(generate::direct_map(rng));
            let trial = MapTrial::new(dst, held.operation(src), Some(method)).unwrap()?;
            // SAFETY: it was planned for these views.
            unsafe { trial.run(dst, held.operation(src)) }.unwrap();
            Some(trial.to_string())
        });
    });
}

#[test]
fn gathers_along_the_fastest_axis_are_exact() {
    let run = |seed: u64| {
        let (rng, stream) = (&mut Rng::seed_from_u64(seed), cuda::stream());
        let (size, count) = (
            [1, 2, 2, 4, 8, 3, 12][seed as usize % 7],
            rng.random_range(64..600),
        );
        let pool = count + rng.random_range(0..40);
        let (size, rows, count, pool) = match seed {
            // A block takes its rows in several rounds.
            1 => (16, 1061, 400, 1550),
            // The tables have room for only a part of a row.
            3 => (2, 81, 5003, 5010),
            _ if seed.is_multiple_of(10) => (size, 1100, count, pool),
            _ => (size, rng.random_range(30..50), count, pool),
        };
        let mut case = Case::new(
            size,
            &[rows, pool],
            &[-(pool as isize) - 8, 1],
            &[pool as isize, 1],
        );
        (case.shape[1], case.axis, case.src.pool, case.dst.pool) =
            (count, 1, Some(pool), seed.is_multiple_of(3).then_some(pool));
        let (mut inputs, place) = (Inputs::new(&case), Place::Device(&stream));
        inputs.slices[1][7] = -(seed as i64 % 2);
        let held = Held::varied(&case, &inputs, &[place], rng).unwrap();
        check_in(&case, &inputs, [place; 2], |dst, src| {
            let method = MapMethod::Columns(ColumnsRecipe {
                threads: 256 << rng.random_range(0..2),
                rows: 1 << rng.random_range(1..5),
            });
            let trial = MapTrial::new(dst, held.operation(src), Some(method))
                .unwrap()
                .unwrap();
            // SAFETY: it was planned for these views.
            unsafe { trial.run(dst, held.operation(src)) }.unwrap();
            Some(trial.to_string())
        });
    };
    seeds(30, 200).for_each(run);
}

#[test]
fn overlapping_sides_are_as_if_the_source_were_read_first() {
    seeds(400, 100).for_each(|seed| {
        let ((mut case, inputs, mut rng), stream) = (case(seed + 90_000, 1 << 12), cuda::stream());
        if seed % 3 == 0
            && case.size(&case.dst) == case.size(&case.src)
            && case.src.pool == case.dst.pool
        {
            (case.src.strides, case.src.offset, case.src.len) =
                (case.dst.strides.clone(), case.dst.offset, case.dst.len);
        }
        let place = [Place::Host, Place::Device(&stream)][rng.random_range(0..2)];
        let before = noise(case.dst.len.max(case.src.len), seed);
        let buffer = before.view().to_array(Order::C, place).unwrap();
        let held = Held::varied(&case, &inputs, &[place], &mut rng).unwrap();
        let ([dst, src], memory) = ([&case.dst, &case.src], buffer.memory());
        stream.synchronize().unwrap();
        // SAFETY: the buffer is idle, holds both layouts, and has no other use until the wait.
        unsafe {
            let mut to = ViewMut::from_raw(
                buffer.as_ptr().cast_mut(),
                case.layout(dst).unwrap(),
                case.dtype(dst),
                memory,
            )
            .unwrap();
            let from = View::from_raw(
                buffer.as_ptr(),
                case.layout(src).unwrap(),
                case.dtype(src),
                memory,
            )
            .unwrap();
            let options = if memory.device().is_some() {
                Options::new().stream(&stream)
            } else {
                Options::new()
            };
            held.run(&mut to, &from, options).unwrap();
        }
        stream.synchronize().unwrap();
        let (before, found) = (
            before.view().to_vec().unwrap(),
            buffer.view().to_vec().unwrap(),
        );
        let mut expected = before.clone();
        oracle::apply(&case, &inputs, &mut expected, &before, &found);
        assert_eq!(
            oracle::first_difference(&expected, &found),
            None,
            "{case:?} in {memory:?}"
        );
    });
}

#[test]
fn transfers_of_several_pieces_are_exact() {
    use oracle::Type::{F64, I64};
    let stream = cuda::stream();
    let mut case = Case::new(8, &[2100, 1024], &[1024, 1], &[1024, 1]);
    (case.dst.dtype, case.src.dtype, case.src.pool, case.scale) =
        (Some(F64), Some(I64), Some(2100), Some(vec![2100, 1]));
    let inputs = Inputs::new(&case);
    for ends in [
        [Place::Host, Place::Device(&stream)],
        [Place::Device(&stream), Place::Host],
    ] {
        let held = Held::new(&case, &inputs, ends[0]).unwrap();
        check_in(&case, &inputs, ends, |dst, src| {
            Some(format!("{:?}", held.run(dst, src, Options::new())))
        });
    }
}
