//! Times every way to run each case, to show what the planner's choice leaves behind.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use restride::Options;
use restride::tuning::{Method, Order, Recipe, Trial};
use restride_bench::gpu::Gpu;
use restride_bench::{Device, Rig, cases, geometric_mean, score};

/// Times every way to run each case on a GPU.
#[derive(Parser)]
struct Args {
    #[command(flatten)]
    choice: cases::Choice,
    /// Writes every timing to this file
    #[arg(long, value_name = "OUT")]
    csv: PathBuf,
    /// Times graph replays, as cases that fit the cache need
    #[arg(long)]
    replay: bool,
}

fn shapes() -> Vec<Method> {
    let mut methods = Vec::new();
    for threads in [128, 256, 512] {
        methods.extend([1, 2, 4].map(|slots| Method::Direct(threads, slots)));
    }
    for store in [16, 8, 4, 2, 1] {
        for src_run in [32, 64, 128, 256, 512, 1024] {
            for (kib, threads) in [
                (2, 64),
                (4, 64),
                (4, 128),
                (8, 64),
                (8, 128),
                (16, 128),
                (16, 256),
                (32, 128),
                (32, 256),
            ] {
                let recipe = Recipe {
                    src_run,
                    bytes: kib << 10,
                    store,
                    seam: 1,
                    order: Order::Destination,
                    threads,
                };
                methods.extend([1, 32].map(|seam| Method::Tile(Recipe { seam, ..recipe })));
            }
        }
    }
    methods
}

fn variations(method: Method) -> Vec<Method> {
    let Method::Tile(recipe) = method else {
        return Vec::new();
    };
    let orders = [Order::Source, Order::Balanced].map(|order| Recipe { order, ..recipe });
    let threads = [64, 128, 256, 512].map(|threads| Recipe { threads, ..recipe });
    orders
        .into_iter()
        .chain([64, 128].map(|seam| Recipe { seam, ..recipe }))
        .chain(threads)
        .map(Method::Tile)
        .collect()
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
    let mut scores = Vec::new();
    for case in &cases {
        let floor = score::floor_bytes(case) as f64 / dense;
        let (mut dst, src) = rig.views(case)?;
        let (mut seen, mut best) = (HashSet::new(), f64::MAX);
        let mut time = |method: Option<Method>| -> Result<Option<f64>> {
            let Some(trial) = Trial::new(&dst, &src, method)? else {
                return Ok(None);
            };
            if method.is_some() && !seen.insert((trial.kernel().name, trial.params().to_vec())) {
                return Ok(None);
            }
            let mut run = || Ok(trial.run(&mut dst, &src, Options::new())?);
            let mut seconds = if args.replay {
                gpu.time_replayed(8, &mut run)
            } else {
                gpu.time(1, &mut run)
            }?;
            if !args.replay && seconds < 1.1 * best {
                seconds = gpu.time(3, &mut run)?;
            }
            best = best.min(seconds);
            writeln!(
                csv,
                "{};{:.4};{:.3};{method:?}",
                case.name,
                floor / seconds,
                seconds * 1e6
            )?;
            Ok(Some(floor / seconds))
        };
        let planned = time(None)?.unwrap_or(0.0);
        let mut timed = Vec::new();
        let mut try_all = |methods: Vec<Method>, timed: &mut Vec<(f64, Method)>| -> Result<()> {
            for method in methods {
                timed.extend(time(Some(method))?.map(|score| (score, method)));
            }
            timed.sort_by(|a, b| b.0.total_cmp(&a.0));
            Ok(())
        };
        try_all(shapes(), &mut timed)?;
        try_all(
            timed
                .iter()
                .take(4)
                .flat_map(|&(_, method)| variations(method))
                .collect(),
            &mut timed,
        )?;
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
