//! The host's time for one small GPU copy, beside a bare launch of the same kernel.
//! It needs sm_90 or later.

use std::ffi::{CString, c_void};
use std::time::Instant;

use anyhow::{Context, Result};
use restride::tuning::{Function, Trial};
use restride::{Array, Layout, Plan, View};
use restride_bench::gpu::Gpu;
use restride_bench::median;
use restride_tests::{ask, call};

/// Few enough that the driver's queue never fills.
const CALLS: usize = 200;
const ROUNDS: usize = 400;
const SHAPE: [usize; 3] = [8, 16, 12];

/// A permuted view whose outer stride no other `pad` gives.
fn permuted(buffer: &Array<f32>, pad: usize) -> Result<View<'_, f32>> {
    let layout = Layout::strided(&SHAPE, &[12, 96 + pad as isize, 1], 4)?;
    Ok(buffer
        .view()
        .as_strided(layout, buffer.dtype())?
        .into_typed()?)
}

fn main() -> Result<()> {
    let gpu = Gpu::new()?;
    // Set CUDA_CACHE_DISABLE=1 to make this include the largest kernel's compilation.
    let image = Array::<u8>::zeros(&[4096, 4096], &gpu.stream)?;
    let mut turned = Array::<u8>::zeros(&[4096, 4096], &gpu.stream)?;
    for name in ["first", "second"] {
        gpu.stream.synchronize()?;
        let start = Instant::now();
        turned.copy_from(&image.view().transpose())?;
        gpu.stream.synchronize()?;
        println!(
            "the {name} copy in this process took {:.2?}",
            start.elapsed()
        );
    }

    let buffer = Array::<f32>::zeros(&[16 * (96 + 4 * CALLS * (ROUNDS + 1))], &gpu.stream)?;
    let mut dst = Array::<f32>::zeros(&SHAPE, &gpu.stream)?;
    let src = permuted(&buffer, 0)?;
    let plan = Plan::new(&dst, &src)?;

    let trial = Trial::new(&dst.view_mut(), &src, None)?.expect("the copy is not empty");
    let (kernel, batched) = (trial.kernel(), false);
    let ptx = Function { kernel, batched }
        .ptx(90)
        .context("there is no PTX")?;
    let (ptx, name) = (CString::new(ptx)?, CString::new(kernel.to_string())?);
    let module = ask!(cuModuleLoadData(ptx.as_ptr()));
    let function = ask!(cuModuleGetFunction(module, name.as_ptr()));
    let ([blocks, threads, shared], addresses) = (trial.grid(), [dst.as_ptr(), src.as_ptr()]);
    let arguments: [*const c_void; 4] = [
        (&raw const addresses[0]).cast(),
        (&raw const addresses[1]).cast(),
        trial.params().as_ptr().cast(),
        std::ptr::from_ref(&restride::Cache::Normal).cast(),
    ];

    // A `CUlaunchConfig` that lets the kernel start early, as the library's does.
    let early = [6u64, 1, 0, 0, 0, 0, 0, 0, 0];
    let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
    let config = [
        pair(blocks, 1),
        pair(1, threads),
        pair(1, 1),
        pair(shared, 0),
        gpu.stream.as_raw() as u64,
        early.as_ptr() as u64,
        1,
    ];

    let time = |call: &mut dyn FnMut(usize) -> Result<()>| -> Result<f64> {
        gpu.stream.synchronize()?;
        let start = Instant::now();
        (0..CALLS).try_for_each(call)?;
        Ok(start.elapsed().as_secs_f64() * 1e6 / CALLS as f64)
    };
    let mut rounds = Vec::new();
    for round in 0..ROUNDS {
        let fresh = (1..=CALLS).map(|at| permuted(&buffer, 4 * (round * CALLS + at)));
        let fresh = fresh.collect::<Result<Vec<_>>>()?;
        let bare = time(&mut |_| {
            call!(cuLaunchKernelEx(
                config.as_ptr(),
                function,
                arguments.as_ptr(),
                0usize
            ));
            Ok(())
        })?;
        rounds.push([
            bare,
            time(&mut |_| Ok(plan.run(&mut dst, &src)?))?,
            time(&mut |_| Ok(dst.copy_from(&src)?))?,
            time(&mut |at| Ok(dst.copy_from(&fresh[at])?))?,
        ]);
    }
    let column = |at: usize| median(rounds.iter().map(|round| round[at]).collect());
    println!(
        "{}: host time to queue a permuted copy of {SHAPE:?} floats",
        gpu.name
    );
    let names = [
        "bare launch",
        "reused plan",
        "copy_from, layout seen before",
        "copy_from, new layout",
    ];
    for (at, name) in names.iter().enumerate() {
        println!(
            "{name:32} {:6.2} us  {:+.2}",
            column(at),
            column(at) - column(0)
        );
    }
    Ok(())
}
