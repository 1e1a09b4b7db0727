//! Times every way to run each case, to show what the planner's choice leaves behind.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use rand::{RngExt, SeedableRng};
use restride::Options;
use restride::tuning::{Method, Recipe, Traversal, Trial};
use restride_bench::gpu::Gpu;
use restride_bench::{Device, Rig, cases, geometric_mean, score};
use restride_tests::generate::Rng;

/// Times every way to run each case on a GPU.
#[derive(Parser)]
struct Args {
    #[command(flatten)]
    choice: cases::Choice,
    /// Writes every timing to this file
    #[arg(long, value_name = "OUT")]
    csv: PathBuf,
    /// Adds the terms of the cost model to the file, as `fit.py` needs
    #[arg(long)]
    terms: bool,
    /// The random methods to time for each case
    #[arg(long, default_value_t = 100)]
    samples: usize,
}

/// Every direct launch, then a random sample of tiles.
fn methods(rng: &mut Rng) -> impl Iterator<Item = Method> {
    let direct =
        [128, 256, 512].map(|threads| [1, 2, 4].map(|slots| Method::Direct(threads, slots)));
    let tiles = std::iter::repeat_with(|| {
        let bytes = [1, 2, 4, 4, 8, 8, 12, 16, 16, 24, 32, 32, 40][rng.random_range(0..13)] << 10;
        Method::Tile(Recipe {
            src_run: 32 << rng.random_range(0..7),
            bytes,
            store: [16, 16, 16, 16, 16, 8, 8, 4, 2, 1][rng.random_range(0..10)],
            seam: [1, 32, 32, 64][rng.random_range(0..4)],
            sector_edges: rng.random_bool(0.7),
            folds: rng.random_bool(0.7),
            prefetches: rng.random(),
            repeats: [1, 1, 2, 4, 8, 16][rng.random_range(0..6)],
            traversal: [
                Traversal::Destination,
                Traversal::Source,
                Traversal::Balanced,
            ][rng.random_range(0..3)],
            threads: ((bytes as u32).next_power_of_two() >> rng.random_range(4..9)).clamp(64, 512),
        })
    });
    direct.into_iter().flatten().chain(tiles.take(5000))
}

/// The methods that differ from this one in one choice.
fn neighbours(method: Method) -> Vec<Method> {
    let Method::Tile(recipe) = method else {
        return Vec::new();
    };
    let mut recipes = vec![Recipe {
        sector_edges: !recipe.sector_edges,
        ..recipe
    }];
    recipes.push(Recipe {
        folds: !recipe.folds,
        ..recipe
    });
    recipes.push(Recipe {
        prefetches: !recipe.prefetches,
        ..recipe
    });
    recipes.extend(
        [
            Traversal::Destination,
            Traversal::Source,
            Traversal::Balanced,
        ]
        .map(|traversal| Recipe {
            traversal,
            ..recipe
        }),
    );
    recipes.extend([64, 128, 256, 512].map(|threads| Recipe { threads, ..recipe }));
    recipes.extend([1, 32, 64].map(|seam| Recipe { seam, ..recipe }));
    recipes.extend([1, 4, 8, 16].map(|repeats| Recipe { repeats, ..recipe }));
    recipes.extend([16, 8].map(|store| Recipe { store, ..recipe }));
    recipes.extend(
        [recipe.src_run / 2, recipe.src_run * 2].map(|src_run| Recipe { src_run, ..recipe }),
    );
    recipes.extend([recipe.bytes / 2, recipe.bytes * 2].map(|bytes| Recipe { bytes, ..recipe }));
    recipes.into_iter().map(Method::Tile).collect()
}

fn main() -> Result<()> {
    let args = Args::parse();
    let cases = args.choice.load()?;
    let device = Device::Cuda(Gpu::new()?);
    let mut rig = Rig::new(&device, &cases)?;
    let dense = rig.dense_speed(&device)?;
    let Device::Cuda(gpu) = &device else {
        unreachable!()
    };
    let mut csv = BufWriter::new(File::create(&args.csv)?);
    let (mut scores, rng) = (Vec::new(), &mut Rng::seed_from_u64(0));
    for case in &cases {
        let floor = score::floor_bytes(case) as f64 / dense;
        let small = case.bytes() < 48 << 20;
        let (mut dst, src) = rig.views(case)?;
        let (mut seen, mut best) = (HashSet::new(), f64::MAX);
        let mut time = |method: Option<Method>| -> Result<Option<f64>> {
            let Some(trial) = Trial::new(&dst, &src, method)? else {
                return Ok(None);
            };
            if method.is_some() && !seen.insert((trial.kernel(), trial.params().to_vec())) {
                return Ok(None);
            }
            let mut run = || Ok(trial.run(&mut dst, &src, Options::new())?);
            let mut seconds = if small {
                gpu.time_replayed(8, 1, &mut run)
            } else {
                gpu.time(1, &mut run)
            }?;
            if !small && seconds < 1.04 * best {
                seconds = gpu.time(3, &mut run)?;
            }
            best = best.min(seconds);
            writeln!(
                csv,
                "{};{:.4};{:.3};{method:?};{}",
                case.name,
                floor / seconds,
                seconds * 1e6,
                if args.terms { trial.demand() } else { "" }
            )?;
            Ok(Some(floor / seconds))
        };
        let planned = time(None)?.unwrap_or(0.0);
        let mut timed = Vec::new();
        for method in methods(rng) {
            if timed.len() < args.samples {
                timed.extend(time(Some(method))?.map(|score| (score, method)));
            }
        }
        for _ in 0..2 {
            timed.sort_by(|a, b| b.0.total_cmp(&a.0));
            let near: Vec<_> = timed
                .iter()
                .take(2)
                .flat_map(|&(_, method)| neighbours(method))
                .collect();
            for method in near {
                timed.extend(time(Some(method))?.map(|score| (score, method)));
            }
        }
        timed.sort_by(|a, b| b.0.total_cmp(&a.0));
        if let Some((score, method)) = timed.first() {
            println!(
                "{:24} planned {planned:.3} best {score:.3} {method:?}",
                case.name
            );
            scores.push([planned, *score]);
        }
    }
    let mean = |at: usize| geometric_mean(scores.iter().map(|pair| pair[at]));
    println!(
        "geometric mean: planned {:.3}, best {:.3}",
        mean(0),
        mean(1)
    );
    Ok(csv.flush()?)
}
