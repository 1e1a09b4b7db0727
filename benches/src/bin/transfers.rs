//! Times copies between the host and a GPU, beside the driver's dense transfer.

use std::time::Instant;

use anyhow::{Result, ensure};
use restride::{Array, Order, Place};
use restride_bench::gpu::Gpu;
use restride_bench::{geometric_mean, median};
use restride_tests::{Case, call, generate, noise, oracle};

const BYTES: usize = 256 << 20;

/// The host side is the source. For a download the sides trade places.
fn cases() -> Vec<Case> {
    let mut cases = vec![
        Case::to_dense(4, &[8192, 8192], &[8192, 1]).named("dense"),
        Case::to_dense(4, &[8192, 8192], &[8200, 1]).named("crop"),
        Case::permuted(4, &[8192, 8192], &[1, 0]).named("transpose"),
        Case::permuted(2, &[11587, 11579], &[1, 0]).named("odd transpose"),
        Case::permuted(1, &[43, 1080, 1920, 3], &[0, 3, 1, 2]).named("channels first"),
        Case::to_dense(1, &[BYTES, 1], &[2, 1]).named("narrow rows"),
    ];
    let generated = (0..).map(|seed| generate::realistic(seed, BYTES / 4));
    cases.extend(
        generated
            .filter(|case| !case.src.strides.contains(&0))
            .take(10),
    );
    cases
}

fn main() -> Result<()> {
    let (gpu, cases) = (Gpu::new()?, cases());
    let most = cases
        .iter()
        .map(|case| case.src.len.max(case.dst.len))
        .max()
        .unwrap_or(0);
    let original = noise(most, 1);
    let mut device = original.view().to_array(Order::C, &gpu.stream)?;
    let mut hosts = [Place::Pinned(&gpu.stream), Place::Host]
        .map(|place| original.view().to_array(Order::C, place).unwrap());
    let time = |work: &mut dyn FnMut() -> Result<()>| -> Result<f64> {
        let once = |_| {
            let start = Instant::now();
            work()?;
            gpu.stream.synchronize()?;
            Ok(start.elapsed().as_secs_f64())
        };
        Ok(median((0..5).map(once).collect::<Result<_>>()?))
    };
    let (on_gpu, pinned) = (
        device.as_ptr() as u64,
        hosts[0].view_mut().as_mut_ptr() as u64,
    );
    let dense = |to: u64, from: u64| {
        time(&mut || {
            call!(cuMemcpyAsync(to, from, BYTES, gpu.stream.as_raw()));
            Ok(())
        })
    };
    let link = [dense(on_gpu, pinned)?, dense(pinned, on_gpu)?];
    println!(
        "{}: dense pinned, 256 MiB: {:.2} ms up, {:.2} ms down",
        gpu.name,
        link[0] * 1e3,
        link[1] * 1e3
    );
    println!(
        "ms, and speed beside that{:>13}{:>15}{:>15}{:>15}",
        "pinned up", "down", "pageable up", "down"
    );

    let mut all = Vec::new();
    for case in &cases {
        let back = Case {
            src: case.dst.clone(),
            dst: case.src.clone(),
            ..case.clone()
        };
        let mut expected = original
            .view()
            .slice_axis(0, (..case.dst.len).into())?
            .to_vec()?;
        oracle::copy(case, &mut expected, original.view().as_slice()?);
        print!("{:23}", case.name);
        let mut scores = Vec::new();
        for host in &mut hosts {
            device.copy_from(&original)?;
            let (mut dst, src) = case.views(device.view_mut(), host.view())?;
            let up = time(&mut || Ok(dst.copy_from(&src)?))?;
            let found = device
                .view()
                .slice_axis(0, (..case.dst.len).into())?
                .to_vec()?;
            ensure!(found == expected, "{}: the upload is wrong", case.name);
            let (mut dst, src) = back.views(host.view_mut(), device.view())?;
            dst.copy_from(&Array::zeros_dyn(&[], dst.dtype(), Order::C, Place::Host)?)?;
            let down = time(&mut || Ok(dst.copy_from(&src)?))?;
            let restored =
                oracle::first_difference(original.view().as_slice()?, host.view().as_slice()?);
            ensure!(restored.is_none(), "{}: the download is wrong", case.name);
            for (seconds, link) in [up, down].into_iter().zip(link) {
                scores.push(link * case.bytes() as f64 / BYTES as f64 / seconds);
                print!("{:10.2} {:.2}", seconds * 1e3, scores[scores.len() - 1]);
            }
        }
        println!();
        all.push(scores);
    }
    let means = [0, 1, 2, 3].map(|at| geometric_mean(all.iter().map(|scores| scores[at])));
    println!("all exact; geometric means {means:.2?}");
    Ok(())
}
