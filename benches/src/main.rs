//! Checks and times one-shot copies, and scores them against the memory floor.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};
use restride::{Cache, Options};
use restride_bench::{Device, Rig, cases, geometric_mean, score};
use serde::Serialize;

/// Checks and times one-shot copies. A score of 1 is the speed of a dense copy.
#[derive(Parser)]
struct Args {
    /// Where to copy [default: cuda if there is a GPU]
    #[arg(long)]
    device: Option<Kind>,
    #[command(flatten)]
    choice: cases::Choice,
    /// Threads for CPU copies and for their dense reference
    #[arg(long, default_value_t = 1)]
    threads: usize,
    /// The cache policy of GPU copies
    #[arg(long, value_parser = policy, default_value = "normal")]
    cache: Cache,
    /// Scores against a dense copy of each case's own size, and on a GPU between
    /// other kernels, as cases that fit a cache need
    #[arg(long)]
    same_size: bool,
    /// Also writes the results to this file
    #[arg(long, value_name = "OUT")]
    json: Option<PathBuf>,
    /// Prints each case's plan
    #[arg(long)]
    explain: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Kind {
    Cpu,
    Cuda,
}

fn policy(name: &str) -> Result<Cache> {
    Ok(match name {
        "normal" => Cache::Normal,
        "stream-source" => Cache::StreamSource,
        "streaming" => Cache::Streaming,
        "keep-destination" => Cache::KeepDestination,
        _ => anyhow::bail!("it is normal, stream-source, streaming or keep-destination"),
    })
}

#[derive(Serialize)]
struct Row {
    name: String,
    seconds: f64,
    gb_per_second: f64,
    score: f64,
}

#[derive(Serialize)]
struct Report {
    device: String,
    dense_gb_per_second: f64,
    geometric_mean: f64,
    worst: f64,
    cases: Vec<Row>,
}

fn open(kind: Kind, threads: usize) -> Result<(Device, String)> {
    match kind {
        Kind::Cpu => Ok((Device::Cpu, format!("CPU, {threads} thread(s)"))),
        Kind::Cuda => {
            let gpu = restride_bench::gpu::Gpu::new()?;
            let name = gpu.name.clone();
            Ok((Device::Cuda(gpu), name))
        }
    }
}

fn main() -> Result<()> {
    let args = Args::parse();
    let cases = args.choice.load()?;
    let (device, name) = match args.device {
        Some(kind) => open(kind, args.threads)?,
        None if restride::cuda::device_count() > 0 => open(Kind::Cuda, args.threads)?,
        None => open(Kind::Cpu, args.threads)?,
    };
    let mut rig = Rig::new(&device, &cases)?;
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(args.threads)
        .build()?;
    let on_cpu = matches!(device, Device::Cpu);
    let dense = if on_cpu {
        pool.install(|| rig.dense_speed(&Device::Cpu))
    } else {
        rig.dense_speed(&device)
    }?;
    println!("{name}: a dense copy moves {:.1} GB/s", dense / 1e9);

    let options = Options::new().cache(args.cache);
    let mut rows = Vec::new();
    for (at, case) in cases.iter().enumerate() {
        let held = device.hold(case)?;
        rig.check(case, |dst, src| Ok(held.run(dst, src, options)?))?;
        let floor = score::floor_bytes(case);
        let measure = |rig: &mut Rig, device: &Device| -> Result<(f64, f64)> {
            let (mut dst, src) = rig.views(case)?;
            let copy = || Ok(held.run(&mut dst, &src, options)?);
            if !args.same_size {
                return Ok((device.time(case.bytes(), copy)?, floor as f64 / dense));
            }
            let seconds = device.time_small(case.bytes(), copy)?;
            Ok((seconds, rig.same_size(device, floor)?))
        };
        let (seconds, least) = if on_cpu {
            pool.install(|| measure(&mut rig, &Device::Cpu))
        } else {
            measure(&mut rig, &device)
        }?;
        let speed = floor as f64 / seconds;
        let row = Row {
            name: case.name.clone(),
            seconds,
            gb_per_second: speed / 1e9,
            score: least / seconds,
        };
        println!(
            "[{:3}/{}] {:24} {:10.1} us {:8.1} GB/s  {:.3}",
            at + 1,
            cases.len(),
            row.name,
            seconds * 1e6,
            row.gb_per_second,
            row.score
        );
        if args.explain {
            println!("{}", rig.explain(case, &held)?);
        }
        rows.push(row);
    }

    let mean = geometric_mean(rows.iter().map(|row| row.score));
    let worst = rows
        .iter()
        .min_by(|a, b| a.score.total_cmp(&b.score))
        .context("no case ran")?;
    println!(
        "all exact; geometric mean {mean:.3}, worst {:.3} ({})",
        worst.score, worst.name
    );
    if let Some(path) = args.json {
        let report = Report {
            device: name,
            dense_gb_per_second: dense / 1e9,
            geometric_mean: mean,
            worst: worst.score,
            cases: rows,
        };
        std::fs::write(&path, serde_json::to_string_pretty(&report)?)
            .with_context(|| format!("writing {}", path.display()))?;
    }
    Ok(())
}
