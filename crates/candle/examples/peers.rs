//! Times each operation beside candle's own, with the allocation of its result.
//! With the feature `cuda` they run on GPU 0.

use std::hint::black_box;
use std::time::{Duration, Instant};

use candle_core::{DType, Device, Result, Tensor};

type Work<'a> = &'a dyn Fn() -> Result<Tensor>;

/// The median time of one call, in microseconds.
fn time(device: &Device, work: Work) -> Result<f64> {
    let mut times = Vec::new();
    let (begun, mut calls) = (Instant::now(), 1u32);
    while times.len() < 5 || begun.elapsed() < Duration::from_millis(150) {
        let start = Instant::now();
        (0..calls).try_for_each(|_| black_box(work()).map(drop))?;
        device.synchronize()?;
        match start.elapsed() {
            short if short < Duration::from_micros(500) => calls *= 2,
            all => times.push(all.as_secs_f64() * 1e6 / f64::from(calls)),
        }
    }
    times.sort_by(f64::total_cmp);
    Ok(times[times.len() / 2])
}

/// Checks and times the cases with sides of about `side`, and gives candle's time over ours.
fn compare(side: usize, device: &Device) -> Result<Vec<f64>> {
    let random = |shape: &[usize], dtype| Tensor::rand(0f32, 255.0, shape, device)?.to_dtype(dtype);
    let picks = |len: usize, of: usize| {
        Tensor::new(
            Vec::from_iter((0..len).map(|at| (at * 7919 % of) as u32)),
            device,
        )
    };
    let mut ratios = Vec::new();
    let mut case = |name: &str, ours: Work, theirs: Work| {
        let values = |work: Work| {
            work()?
                .to_dtype(DType::F32)?
                .flatten_all()?
                .to_vec1::<f32>()
        };
        assert!(values(ours)? == values(theirs)?, "{name} differs");
        let kib = ours().map(|it| it.elem_count() * it.dtype().size_in_bytes())? as f64 / 1024.0;
        let (ours, theirs) = (time(device, ours)?, time(device, theirs)?);
        println!(
            "{name:32}{kib:10.1}{ours:12.2}{theirs:12.2}{:8.2}",
            theirs / ours
        );
        ratios.push(theirs / ours);
        Result::Ok(())
    };
    let matrix = random(&[side, side], DType::F32)?;
    let heads = random(&[side, 8, side / 8], DType::BF16)?.transpose(0, 1)?;
    let planes = random(&[side, side, 3], DType::U8)?.permute((2, 0, 1))?;
    let halves = random(&[side, side], DType::F16)?;
    for (name, src) in [
        ("transpose", &matrix.t()?),
        ("heads", &heads),
        ("planes", &planes),
    ] {
        let ours = || restride_candle::contiguous(src);
        case(&format!("contiguous {name}"), &ours, &|| src.contiguous())?;
    }
    for (name, src, dtype) in [
        ("f32 to bf16", &matrix, DType::BF16),
        ("f16 to f32", &halves, DType::F32),
        ("planes to f32", &planes, DType::F32),
    ] {
        let ours = || restride_candle::to_dtype(src, dtype);
        case(&format!("to_dtype {name}"), &ours, &|| src.to_dtype(dtype))?;
    }
    let (cache, token) = (heads.contiguous()?, random(&[8, 1, side / 8], DType::BF16)?);
    let pairs = halves.unsqueeze(2)?;
    for (name, srcs, dim) in [
        ("a token", [&cache, &token], 1),
        ("rows", [&matrix, &matrix], 1),
        ("pairs", [&pairs, &pairs], 2),
    ] {
        let ours = || restride_candle::cat(&srcs, dim);
        case(&format!("cat {name}"), &ours, &|| Tensor::cat(&srcs, dim))?;
    }
    let narrow = matrix.reshape(((), 8))?;
    for (name, src, indices, dim) in [
        ("rows", &matrix, picks(side / 2, side)?, 0),
        (
            "short rows",
            &narrow,
            picks(side * side / 16, side * side / 8)?,
            0,
        ),
        ("columns", &halves, picks(side, side)?, 1),
    ] {
        let ours = || restride_candle::index_select(src, &indices, dim);
        case(&format!("index_select {name}"), &ours, &|| {
            src.index_select(&indices, dim)
        })?;
    }
    Ok(ratios)
}

fn main() -> Result<()> {
    let device = Device::cuda_if_available(0)?;
    println!(
        "{:32}{:>10}{:>12}{:>12}{:>8}",
        "", "KiB", "us", "candle", "ratio"
    );
    for side in [24, 200, 1000, 4000] {
        let ratios = compare(side, &device)?;
        let mean = ratios.iter().map(|it| it.ln()).sum::<f64>() / ratios.len() as f64;
        let worst = ratios.into_iter().fold(f64::INFINITY, f64::min);
        println!("geometric mean {:.2}, worst {worst:.2}\n", mean.exp());
    }
    Ok(())
}
