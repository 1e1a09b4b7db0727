//! What the benchmark binaries share: cases, buffers, clocks and the score.

pub mod bare;
pub mod cases;
pub mod gpu;
pub mod methods;
mod rig;
pub mod score;

pub use rig::{Device, Rig};

/// The middle one of some timings.
pub fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

/// The geometric mean.
pub fn geometric_mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    (values.map(f64::ln).sum::<f64>() / count).exp()
}
