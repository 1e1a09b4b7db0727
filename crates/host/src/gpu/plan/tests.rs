//! The laws of the GPU planner. That its launches are exact is for the simulator to show.

use restride_kernels::copy::params::BATCH_THREADS;
use restride_kernels::copy::params_bytes;

use super::*;
use crate::problem::tests::random_copy;
use crate::problem::{DST, SRC};

/// Seeded copies from 1 KiB to 16 GiB, in every kind of setting.
fn copies() -> impl Iterator<Item = (Canonical, Setting)> {
    (0..600).map(|seed| {
        let at = seed as usize;
        let setting = Setting {
            phases: [[0, 0], [16, 4], [0, 64], [1, 0], [0, 0]][at % 5],
            route: [Route::Upload, Route::Download, Route::Local][(at % 7).min(2)],
            batching: [Batching::Planned, Batching::OneShot, Batching::None][(at % 11).min(2)],
            gpu: GpuSize::FITTED,
        };
        (random_copy(seed, 1 << (10 + at % 25)), setting)
    })
}

#[test]
fn words_are_the_widest_that_every_address_allows() {
    for (copy, setting) in copies() {
        let words = Words::new(&copy, setting);
        let strides = (copy.axes.iter()).flat_map(|axis| axis.strides.map(isize::unsigned_abs));
        let figures = Vec::from_iter(strides.chain(setting.phases).chain([copy.unit]));
        let fits = |word: usize| figures.iter().all(|it| it.is_multiple_of(word));
        assert!(fits(words.word) && (words.word == 16 || !fits(2 * words.word)));
        let count: usize = words.axes.iter().map(|axis| axis.extent).product();
        assert_eq!(count * words.word, copy.bytes());
        assert!(words.whole[DST].total() >= 0.999 * copy.bytes() as f32);
        assert!(words.whole[SRC].total() <= 1.001 * words.src_span.len() as f32);
    }
}

#[test]
fn every_copy_has_a_launch_within_what_any_gpu_allows() {
    for (copy, setting) in copies() {
        let launch = Launch::new(&copy, setting).unwrap();
        assert!((1..1 << 31).contains(&launch.blocks), "{launch}");
        assert!(launch.threads <= 1024 && launch.shared_bytes <= 48 << 10);
        assert!(setting.batching == Batching::None || launch.threads == BATCH_THREADS);
        assert_eq!(8 * launch.params.len(), params_bytes(launch.kernel.family));
    }
}

#[test]
fn the_choice_is_never_dearer_than_a_direct_launch() {
    for (copy, setting) in copies() {
        let chosen = Launch::new(&copy, setting).unwrap().cost.total;
        let direct = Launch::by(&Words::new(&copy, setting), Method::Direct(256, 1), None);
        assert!(chosen > 0.0 && direct.is_none_or(|direct| chosen <= direct.cost.total));
    }
}

#[test]
fn a_smaller_gpu_is_never_estimated_to_be_quicker() {
    let gpu = GpuSize {
        processors: 40,
        cache_bytes: 4 << 20,
        shared_bytes: 64 << 10,
        threads: 1024,
    };
    let mut slower = 0;
    for (copy, setting) in copies().filter(|(copy, _)| copy.bytes() < 1 << 30) {
        let [large, small] = [setting, Setting { gpu, ..setting }].map(|setting| {
            let launch = Launch::by(&Words::new(&copy, setting), Method::Direct(256, 1), None);
            launch.unwrap().cost.total
        });
        assert!(small >= large, "{copy}");
        slower += usize::from(small > 1.1 * large);
    }
    assert!(slower > 100);
}
