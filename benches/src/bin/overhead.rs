//! The host's time for one small GPU copy, beside a bare launch of the same kernel.
//! It needs sm_90 or later.

use std::time::Instant;

use anyhow::Result;
use restride::cuda::Stream;
use restride::{Array, Layout, Plan, View};
use restride_bench::bare::Bare;
use restride_bench::gpu::Gpu;
use restride_bench::median;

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

    // A bare launch takes its stream's handle, after which each copy there records an event.
    let private = Stream::new(0)?;
    let buffer = Array::<f32>::zeros(&[16 * (96 + 4 * CALLS * (ROUNDS + 1))], &private)?;
    let mut dst = Array::<f32>::zeros(&SHAPE, &private)?;
    let src = permuted(&buffer, 0)?;
    let exposed_buffer = Array::<f32>::zeros(&[16 * 96], &gpu.stream)?;
    let mut exposed_dst = Array::<f32>::zeros(&SHAPE, &gpu.stream)?;
    let exposed_src = permuted(&exposed_buffer, 0)?;
    let plan = Plan::new(&dst, &src)?;

    let bare = Bare::new(
        &exposed_dst.view_mut().into_dyn(),
        &exposed_src.clone().into_dyn(),
        None,
    )?;

    let time = |call: &mut dyn FnMut(usize) -> Result<()>| -> Result<f64> {
        gpu.stream.synchronize().and(private.synchronize())?;
        let start = Instant::now();
        (0..CALLS).try_for_each(call)?;
        Ok(start.elapsed().as_secs_f64() * 1e6 / CALLS as f64)
    };
    let mut rounds = Vec::new();
    for round in 0..ROUNDS {
        let fresh = (1..=CALLS).map(|at| permuted(&buffer, 4 * (round * CALLS + at)));
        let fresh = fresh.collect::<Result<Vec<_>>>()?;
        let bare = time(&mut |_| {
            bare.launch(&gpu.stream, true);
            Ok(())
        })?;
        rounds.push([
            bare,
            time(&mut |_| Ok(plan.run(&mut dst, &src)?))?,
            time(&mut |_| Ok(plan.run(&mut exposed_dst, &exposed_src)?))?,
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
        "reused plan, after as_raw",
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
