//! Times many ways to run each case, to show what the planner's choice leaves behind and to
//! fit its cost model.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Parser;
use rand::SeedableRng;
use rand::seq::IndexedRandom;
use restride::tuning::{self, Kernel, MapTrial};
use restride::{Memory, Options, View, ViewMut};
use restride_bench::gpu::Gpu;
use restride_bench::methods::{self, COPIES, Choices, MAPS, Way};
use restride_bench::{Device, Rig, cases, geometric_mean, score};
use restride_tests::generate::Rng;
use restride_tests::{Case, Held};

/// Copies of fewer bytes are timed between other kernels.
const SMALL: usize = 48 << 20;
/// The methods that are priced to find the cost model's favourites.
const SEARCHED: usize = 1000;

/// Times many ways to run each case on a GPU.
#[derive(Parser)]
struct Args {
    #[command(flatten)]
    choice: cases::Choice,
    /// The file of timings: a case, a score, microseconds and a method on each line
    #[arg(long, value_name = "FILE")]
    csv: PathBuf,
    /// Times nothing. Prints that file with the terms of the cost model, as `fit.py` needs
    #[arg(long)]
    terms: bool,
    /// The methods to time for each case and family
    #[arg(long, default_value_t = 40)]
    samples: usize,
}

enum Trial {
    Copy(tuning::Trial),
    Map(MapTrial),
}

impl Trial {
    fn key(&self) -> (Kernel, [u32; 3], Vec<u64>) {
        match self {
            Self::Copy(trial) => trial.key(),
            Self::Map(trial) => trial.key(),
        }
    }

    fn estimate(&self) -> f32 {
        match self {
            Self::Copy(trial) => trial.estimate(),
            Self::Map(trial) => trial.estimate(),
        }
    }

    fn demand(&self) -> &str {
        match self {
            Self::Copy(trial) => trial.demand(),
            Self::Map(trial) => trial.demand(),
        }
    }
}

/// Plans a case at addresses as aligned as the rig's.
fn plan(case: &Case, held: &Held, choices: Option<&Choices>) -> Result<Option<Trial>> {
    let ([to, from], memory) = ([&case.dst, &case.src], Memory::Device(0));
    // SAFETY: planning touches no element.
    let (dst, src) = unsafe {
        let dst = ViewMut::from_raw(
            (1usize << 44) as _,
            case.layout(to)?,
            case.dtype(to),
            memory,
        )?;
        (
            dst,
            View::from_raw(
                (1usize << 45) as _,
                case.layout(from)?,
                case.dtype(from),
                memory,
            )?,
        )
    };
    let copy = |method| Ok(tuning::Trial::new(&dst, &src, method)?.map(Trial::Copy));
    let map = |method| Ok(MapTrial::new(&dst, held.operation(&src), method)?.map(Trial::Map));
    match choices.map(|it| methods::method(it, case.is_plain())) {
        Some(Way::Copy(method)) => copy(Some(method)),
        Some(Way::Map(method)) => map(Some(method)),
        None if case.is_plain() => copy(None),
        None => map(None),
    }
}

/// So many methods of a family that the cost model likes, with its favourite last. The planner picks among
/// such, so a fit that never saw them timed would be free to misprice them.
fn favourites(
    case: &Case,
    held: &Held,
    family: usize,
    count: usize,
    rng: &mut Rng,
) -> Result<Vec<Choices>> {
    let (mut found, mut seen) = (Vec::<(f32, Choices)>::new(), HashSet::new());
    for attempt in 0..SEARCHED {
        let choices = match found.choose(rng) {
            Some(near) if attempt % 4 != 0 && 4 * attempt > SEARCHED => {
                methods::neighbour(&near.1, rng)
            }
            _ => methods::random(family, rng),
        };
        if let Some(trial) = plan(case, held, Some(&choices))?.filter(|it| seen.insert(it.key())) {
            found.push((trial.estimate(), choices));
            found.sort_by(|a, b| a.0.total_cmp(&b.0));
            found.truncate(count);
        }
    }
    Ok(found.into_iter().rev().map(|it| it.1).collect())
}

fn print_terms(cases: &[Case], csv: &Path) -> Result<()> {
    let held = cases
        .iter()
        .map(|case| Ok((case.name.as_str(), (case, Device::Cpu.hold(case)?))));
    let cases = held.collect::<Result<HashMap<_, _>>>()?;
    let mut out = BufWriter::new(std::io::stdout().lock());
    for line in std::fs::read_to_string(csv)?.lines() {
        let (name, choices) = line
            .split(';')
            .next()
            .zip(line.rsplit(';').next())
            .context("a line is empty")?;
        let choices: Choices = serde_json::from_str(choices)?;
        if let Some(trial) = cases
            .get(name)
            .map(|(case, held)| plan(case, held, Some(&choices)))
            .transpose()?
            .flatten()
        {
            writeln!(out, "{line};{};{}", trial.key().0, trial.demand())?;
        }
    }
    Ok(out.flush()?)
}

fn main() -> Result<()> {
    let args = Args::parse();
    let cases = args.choice.load()?;
    if args.terms {
        return print_terms(&cases, &args.csv);
    }
    let device = Device::Cuda(Gpu::new()?);
    let mut rig = Rig::new(&device, &cases)?;
    let dense = rig.dense_speed(&device)?;
    let Device::Cuda(gpu) = &device else {
        unreachable!()
    };
    let mut csv = std::io::LineWriter::new(File::create(&args.csv)?);
    let (mut scores, rng) = (Vec::new(), &mut Rng::seed_from_u64(0));
    for case in &cases {
        let (small, bytes) = (case.bytes() < SMALL, score::floor_bytes(case));
        let floor = if small {
            rig.same_size(&device, bytes)?
        } else {
            bytes as f64 / dense
        };
        let ((mut dst, src), held) = (rig.views(case)?, &device.hold(case)?);
        let mut time = |trial: &Trial, best: f64| -> Result<f64> {
            let mut run = || {
                Ok(match trial {
                    Trial::Copy(trial) => trial.run(&mut dst, &src, Options::new()),
                    // SAFETY: it was planned for this case.
                    Trial::Map(trial) => unsafe { trial.run(&mut dst, held.operation(&src)) },
                }?)
            };
            // A first look rules out most methods. That at a small copy may be held up by the host.
            let mut rough = gpu.time(1, &mut run)?;
            if small {
                rough = rough.min(gpu.time(1, &mut run)?);
            }
            let seconds = match small {
                true if rough < 3.0 * floor / best + 1e-5 => gpu.time_between(1, &mut run)?,
                false if rough < 1.04 * floor / best => gpu.time(3, &mut run)?,
                _ => rough,
            };
            Ok(floor / seconds)
        };
        let planned = time(&plan(case, held, None)?.context("the case is empty")?, 1e-9)?;
        let (mut best, mut seen) = (planned, HashSet::new());
        print!("{:28} planned {planned:.3}, best of each family", case.name);
        for family in if case.is_plain() { COPIES } else { MAPS } {
            // The model's favourites come first, then random methods, then neighbours of the best so far.
            let mut liked = favourites(case, held, family, args.samples.div_ceil(4), rng)?;
            let (mut own, mut count) = ((0.0, None::<Choices>), 0);
            for attempt in 0..100 * args.samples {
                let choices = match (liked.pop(), &own.1) {
                    (Some(choices), _) => choices,
                    (_, Some(near)) if 2 * count > args.samples && attempt % 4 != 0 => {
                        methods::neighbour(near, rng)
                    }
                    _ => methods::random(family, rng),
                };
                let is_new = |it: &Trial| seen.insert(it.key());
                let Some(trial) = plan(case, held, Some(&choices))?.filter(is_new) else {
                    if count > 0 && attempt > 20 * args.samples {
                        break;
                    }
                    continue;
                };
                let score = time(&trial, best)?;
                writeln!(
                    csv,
                    "{};{score:.4};{:.3};{choices:?}",
                    case.name,
                    floor / score * 1e6
                )?;
                if score > own.0 {
                    (own, best) = ((score, Some(choices)), best.max(score));
                }
                count += 1;
                if count == args.samples {
                    break;
                }
            }
            print!(" {:.3}", own.0);
        }
        println!();
        scores.push([planned, best]);
    }
    let mean = |at: usize| geometric_mean(scores.iter().map(|pair| pair[at]));
    println!(
        "geometric mean: planned {:.3}, best {:.3}",
        mean(0),
        mean(1)
    );
    Ok(csv.flush()?)
}
