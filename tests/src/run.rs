//! Runs a case on a back end and compares every byte with the oracle's.

use rand::{Rng as _, SeedableRng};
use rayon::prelude::*;
use restride::tuning::{Kernel, Method, Trial};
use restride::{Array, Order, Place, View, ViewMut};

use crate::generate::Rng;
use crate::{Case, Inputs, oracle};

/// Where a copy runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Backend {
    /// The CPU back end.
    Cpu,
    /// The GPU's kernels, simulated.
    Simulator,
    /// GPU 0, of the model or of the system.
    Gpu,
}

impl Backend {
    /// Moves a buffer to where this back end works.
    pub fn hold(self, bytes: Array<u8>) -> Array<u8> {
        match self {
            Self::Gpu => {
                thread_local! {
                    static STREAM: restride::cuda::Stream = crate::cuda::stream();
                }
                STREAM
                    .with(|stream| bytes.view().to_array(Order::C, stream))
                    .unwrap()
            }
            Self::Cpu | Self::Simulator => bytes,
        }
    }

    /// Does `dst.copy_from(src)`.
    pub fn copy(self, dst: &mut ViewMut, src: &View) -> restride::Result<()> {
        match self {
            Self::Simulator => restride::tuning::simulate_copy(dst, src),
            Self::Cpu | Self::Gpu => dst.copy_from(src),
        }
    }
}

/// Makes one test for each back end from a function that takes the back end.
#[macro_export]
macro_rules! on_every_backend {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[test]
            fn cpu() {
                super::$test($crate::Backend::Cpu);
            }

            #[test]
            fn simulator() {
                super::$test($crate::Backend::Simulator);
            }

            #[test]
            fn gpu() {
                super::$test($crate::Backend::Gpu);
            }
        }
    )*};
}

/// Seeded random bytes in host memory.
pub fn noise(len: usize, seed: u64) -> Array<u8> {
    let mut array = Array::zeros(&[len], Place::Host).unwrap();
    let bytes = array.view_mut().into_slice().unwrap();
    bytes
        .par_chunks_mut(1 << 20)
        .enumerate()
        .for_each(|(at, chunk)| {
            Rng::seed_from_u64(seed << 32 | at as u64).fill_bytes(chunk);
        });
    array
}

/// Panics unless `copy_from` writes just what the oracle writes.
pub fn check(case: &Case, backend: Backend) {
    check_with(case, backend, |dst, src| {
        backend.copy(dst, src).unwrap();
        Some(String::new())
    });
}

/// The same for a GPU method, or the planner's own choice. Returns the kernel
/// that ran, or `None` if the method cannot do the case.
pub fn check_by(case: &Case, backend: Backend, method: Option<Method>) -> Option<Kernel> {
    let mut kernel = None;
    check_with(case, backend, |dst, src| {
        let trial = Trial::new(dst, src, method).unwrap()?;
        match backend {
            Backend::Gpu => trial.run(dst, src, restride::Options::new()).unwrap(),
            _ => trial.simulate(dst, src).unwrap(),
        }
        kernel = Some(trial.kernel());
        Some(trial.to_string())
    });
    kernel
}

/// The same for any way to copy, which returns a description of itself if it ran.
pub fn check_with(
    case: &Case,
    backend: Backend,
    copy: impl FnOnce(&mut ViewMut, &View) -> Option<String>,
) {
    let buffers = [noise(case.dst.len, 2), noise(case.src.len, 1)];
    check_on(
        case,
        &Inputs::new(case),
        buffers,
        |_, buffer| backend.hold(buffer),
        copy,
    );
}

/// The same for given inputs and buffers. `hold` moves each side's buffer to its place.
pub fn check_on(
    case: &Case,
    inputs: &Inputs,
    buffers: [Array<u8>; 2],
    hold: impl Fn(usize, Array<u8>) -> Array<u8>,
    copy: impl FnOnce(&mut ViewMut, &View) -> Option<String>,
) {
    let [mut expected, original] = buffers
        .each_ref()
        .map(|it| it.view().as_slice().unwrap().to_vec());
    let [dst, src] = buffers;
    let (mut dst, src) = (hold(0, dst), hold(1, src));
    let (mut to, from) = case.views(dst.view_mut(), src.view()).unwrap();
    let _report = Report(case);
    let Some(plan) = copy(&mut to, &from) else {
        return;
    };
    let found = dst.view().to_array(Order::C, Place::Host).unwrap();
    let found = found.view().as_slice().unwrap();
    oracle::apply(case, inputs, &mut expected, &original, found);
    if let Some(at) = oracle::first_difference(&expected, found) {
        let (found, expected, memories) = (found[at], expected[at], [dst.memory(), src.memory()]);
        panic!("byte {at} is {found:#x}, not {expected:#x}, for {memories:?}\n{plan}");
    }
}

/// Names the case if a panic passes by.
struct Report<'a>(&'a Case);

impl Drop for Report<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("in {:?}", self.0);
        }
    }
}
