//! Times batches of small copies on a GPU.

use std::time::Instant;

use anyhow::{Result, ensure};
use restride::{Array, Batch, BatchPlan, Order, View, ViewMut};
use restride_bench::gpu::Gpu;
use restride_bench::{Device, Rig, median};
use restride_tests::noise;

/// One pair for each index along the first axes.
fn batch<'a>(dst: ViewMut<'a>, src: &View<'a>) -> Result<Batch<'a>> {
    let mut batch = Batch::new();
    for (at, slot) in (0..).zip(dst.into_axis_iter(0)?) {
        batch.push(slot, &src.index_axis(0, at)?)?;
    }
    Ok(batch)
}

fn main() -> Result<()> {
    let device = Device::Cuda(Gpu::new()?);
    let dense = Rig::new(&device, &[])?.dense_speed(&device)?;
    let Device::Cuda(gpu) = &device else {
        unreachable!()
    };
    let wall = |work: &mut dyn FnMut() -> Result<()>| -> Result<f64> {
        let once = |_| {
            let start = Instant::now();
            work()?;
            gpu.stream.synchronize()?;
            Ok(start.elapsed().as_secs_f64() * 1e6)
        };
        Ok(median((0..15).map(once).collect::<Result<_>>()?))
    };

    println!("{}: 1,000 permuted copies of 32 KiB", gpu.name);
    let bytes = 1000 << 15;
    let buffer = noise(bytes, 1)
        .view()
        .to_array(Order::C, &gpu.stream)?
        .into_dyn()
        .into_shared();
    for (size, shape, axes) in [
        (4, [1000, 16, 16, 32], [0, 3, 1, 2]),
        (4, [1000, 1, 64, 128], [0, 1, 3, 2]),
        (2, [1000, 16, 8, 128], [0, 2, 1, 3]),
        (1, [1000, 64, 128, 4], [0, 3, 1, 2]),
    ] {
        let src = buffer
            .with_dtype(restride::DType::bytes(size))?
            .reshape(&shape)?
            .permute(&axes)?;
        let mut dst = Array::zeros_dyn(src.shape(), src.dtype(), Order::C, &gpu.stream)?;
        let with_views = wall(&mut || Ok(batch(dst.view_mut(), &src.view())?.run()?))?;
        let views = (0..).zip(dst.view_mut().into_axis_iter(0)?);
        let mut views =
            Vec::from_iter(views.map(|(at, slot)| (slot, src.view().index_axis(0, at).unwrap())));
        let once = wall(&mut || {
            let mut batch = Batch::new();
            views
                .iter_mut()
                .try_for_each(|(dst, src)| batch.push(dst.view_mut(), src))?;
            Ok(batch.run()?)
        })?;
        let mut other = dst.clone();
        let mut pairs = batch(dst.view_mut(), &src.view())?;
        let plan = BatchPlan::new(&pairs)?;
        let mut moved = batch(other.view_mut(), &src.view())?;
        let elsewhere = wall(&mut || Ok(plan.run(&mut moved)?))?;
        let planned = gpu.time(20, || Ok(plan.run(&mut pairs)?))?;
        let values = |view: View| {
            view.to_array(Order::C, &gpu.stream)?
                .repack::<u8>(3)?
                .view()
                .to_vec()
        };
        ensure!(
            values(dst.view())? == values(src.view())?,
            "the result is wrong"
        );
        println!(
            "{size} bytes {:?} as {axes:?}: one-shot {once:.0} us ({with_views:.0} with making the views), planned {:.1} us ({elsewhere:.0} at new addresses), score {:.2}",
            &shape[1..],
            planned * 1e6,
            2.0 * bytes as f64 / dense / planned
        );
    }
    Ok(())
}
