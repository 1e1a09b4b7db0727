//! Which cases to run.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use restride_tests::{Case, generate};

/// Command-line choice of cases. With none given, a short built-in set runs.
#[derive(clap::Args)]
pub struct Choice {
    /// A JSON file of cases, such as benches/cases/layouts.json; may be repeated
    #[arg(long, value_name = "FILE")]
    cases: Vec<PathBuf>,
    /// Adds this many generated cases
    #[arg(long, value_name = "COUNT", default_value_t = 0)]
    generate: u64,
    /// Has generated cases cast or rescale
    #[arg(long)]
    convert: bool,
    /// Has generated cases gather or scatter
    #[arg(long)]
    index: bool,
    /// The seed of the first generated case
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The sizes that generated cases take in turn, in KiB
    #[arg(long, default_value = "204800", value_delimiter = ',')]
    kib: Vec<usize>,
    /// Keeps the cases whose names contain one of these
    #[arg(long, value_name = "TEXT", value_delimiter = ',')]
    only: Vec<String>,
    /// Also writes the cases and their floors to this file, as `peers.py` needs
    #[arg(long, value_name = "OUT")]
    save_cases: Option<PathBuf>,
}

impl Choice {
    /// The chosen cases, of which there is at least one.
    pub fn load(&self) -> Result<Vec<Case>> {
        let mut cases = Vec::new();
        for path in &self.cases {
            let loaded = Case::load(path).map_err(anyhow::Error::from_boxed);
            cases.extend(loaded.with_context(|| format!("reading {}", path.display()))?);
        }
        for (at, kib) in (0..self.generate).zip(self.kib.iter().cycle()) {
            let seed = self.seed.wrapping_add(at);
            let steps = generate::Steps {
                converts: self.convert,
                indexes: self.index,
            };
            let case = match self.convert || self.index {
                true => generate::realistic_operation(seed, kib << 10, steps),
                false => generate::realistic(seed, kib << 10),
            };
            cases.push(case.named(&format!("seed-{seed}@{kib}")));
        }
        if self.cases.is_empty() && self.generate == 0 {
            cases = built_in();
        }
        cases.retain(|case| {
            self.only.is_empty() || self.only.iter().any(|text| case.name.contains(text))
        });
        ensure!(!cases.is_empty(), "no case is left to run");
        if let Some(path) = &self.save_cases {
            let with_floor = |case: &Case| {
                let mut json = case.to_json();
                json["floor_bytes"] = crate::score::floor_bytes(case).into();
                json
            };
            std::fs::write(
                path,
                serde_json::to_vec(&Vec::from_iter(cases.iter().map(with_floor)))?,
            )?;
        }
        Ok(cases)
    }
}

/// Ten copies that other libraries have been measured on.
pub fn built_in() -> Vec<Case> {
    let reversed = |rank| Vec::from_iter((0..rank).rev());
    vec![
        Case::permuted(4, &[4096, 4096], &[1, 0]).named("transpose-4B"),
        Case::permuted(4, &[4099, 4093], &[1, 0]).named("transpose-odd-4B"),
        Case::permuted(1, &[8192, 8192], &[1, 0]).named("transpose-1B"),
        Case::permuted(1, &[16, 1080, 1920, 3], &[0, 3, 1, 2]).named("hwc-chw-rgb-1B"),
        Case::permuted(4, &[32, 64, 112, 112], &[0, 2, 3, 1]).named("nchw-nhwc-4B"),
        Case::permuted(2, &[8, 2048, 32, 128], &[0, 2, 1, 3]).named("attention-heads-2B"),
        Case::permuted(8, &[2; 22], &reversed(22)).named("qubits-reverse-8B"),
        Case::permuted(4, &[32, 15, 15, 32, 5, 5], &reversed(6)).named("rank6-reverse-4B"),
        Case::to_dense(4, &[1 << 24], &[-1]).named("reverse-4B"),
        Case::to_dense(4, &[1 << 24], &[2]).named("every-second-4B"),
    ]
}
