//! Checks and times one CPU thread beside other Rust crates, on the same buffers.

use std::hint::black_box;

use anyhow::{Result, ensure};
use bytemuck::Pod;
use fast_transpose::{FlipMode, FlopMode};
use ndarray::{Array3, ArrayViewD, ArrayViewMutD, Dimension, IxDyn};
use restride::{Array, Place, Plan, View, ViewMut};
use restride_bench::{Device, cases, geometric_mean};
use restride_tests::{Case, Side, generate, noise, oracle};
use strided_view::{StridedView, StridedViewMut};

/// How often a way repeats a case, so that making its views does not count.
fn runs(case: &Case) -> std::ops::Range<usize> {
    0..((8 << 20) / case.bytes()).max(1)
}

/// A way to do a case between its two buffers, which says whether it can.
type Way<T> = fn(&Case, &mut [T], &[T]) -> Result<bool>;

fn views<'a, T: Pod>(
    case: &Case,
    dst: &'a mut [T],
    src: &'a [T],
) -> Result<(ViewMut<'a, T>, View<'a, T>)> {
    Ok((
        ViewMut::from_slice(dst, case.layout(&case.dst)?)?,
        View::from_slice(src, case.layout(&case.src)?)?,
    ))
}

fn with_restride<T: Pod>(case: &Case, dst: &mut [T], src: &[T]) -> Result<bool> {
    let (mut dst, src) = views(case, dst, src)?;
    runs(case).try_for_each(|_| black_box(&mut dst).copy_from(&src))?;
    Ok(true)
}

fn assign<T: Pod, D: Dimension>(
    case: &Case,
    dst: ArrayViewMutD<T>,
    src: ArrayViewD<T>,
) -> Result<()> {
    let (mut dst, src) = (
        dst.into_dimensionality::<D>()?,
        src.into_dimensionality::<D>()?,
    );
    runs(case).for_each(|_| black_box(&mut dst).assign(&src));
    Ok(())
}

fn with_ndarray<T: Pod>(case: &Case, dst: &mut [T], src: &[T]) -> Result<bool> {
    let (dst, src) = views(case, dst, src)?;
    let (dst, src) = (dst.into_ndarray()?, src.to_ndarray()?);
    // It is quickest at a rank that it knows when it is compiled.
    macro_rules! ranks {
        ($($rank:literal $type:ident),*) => {
            match case.shape.len() {
                $($rank => assign::<T, ndarray::$type>(case, dst, src)?,)*
                _ => assign::<T, IxDyn>(case, dst, src)?,
            }
        };
    }
    ranks!(1 Ix1, 2 Ix2, 3 Ix3, 4 Ix4, 5 Ix5, 6 Ix6);
    Ok(true)
}

fn with_strided_perm<T: Pod + Send + Sync>(case: &Case, dst: &mut [T], src: &[T]) -> Result<bool> {
    let size = case.itemsize as isize;
    let strides = |side: &Side| Vec::from_iter(side.strides.iter().map(|stride| stride / size));
    let mut dst = StridedViewMut::new(
        dst,
        &case.shape,
        &strides(&case.dst),
        case.dst.offset / size,
    )?;
    let src = StridedView::new(
        src,
        &case.shape,
        &strides(&case.src),
        case.src.offset / size,
    )?;
    Ok(strided_perm::copy_into(&mut dst, &src, threadteam::Exec::serial()).map(|()| true)?)
}

/// The source's width and height, if the case transposes one dense matrix after another.
fn matrices(case: &Case) -> Option<(usize, usize)> {
    let len = case.bytes() / case.itemsize;
    let batch = if case.src.strides[0] == case.dst.strides[0] {
        case.shape[0]
    } else {
        1
    };
    let first = case
        .src
        .strides
        .iter()
        .position(|&stride| stride == case.itemsize as isize)?;
    let width: usize = case.shape[usize::from(batch > 1)..=first].iter().product();
    let height = len / batch / width;
    let alike = Case::permuted(case.itemsize, &[batch, height, width], &[0, 2, 1]);
    let merged = |case: &Case| {
        Some(
            case.layout(&case.src)
                .ok()?
                .reshape(&alike.shape)
                .ok()?
                .squeeze(),
        )
    };
    (height > 1 && merged(case) == merged(&alike)).then_some((width, height))
}

fn with_transpose<T: Pod>(case: &Case, dst: &mut [T], src: &[T]) -> Result<bool> {
    let Some((width, height)) = matrices(case) else {
        return Ok(false);
    };
    for (dst, src) in dst
        .chunks_mut(width * height)
        .zip(src.chunks(width * height))
    {
        transpose::transpose(src, dst, width, height);
    }
    Ok(true)
}

fn with_fast_transpose<T: Pod>(case: &Case, dst: &mut [T], src: &[T]) -> Result<bool> {
    use bytemuck::{cast_slice as read, cast_slice_mut as write};
    if let ([len], [-4]) = (&case.shape[..], &case.src.strides[..]) {
        return Ok(
            fast_transpose::flip_plane_f32(read(src), *len, write(dst), *len, *len, 1)
                .map(|()| true)?,
        );
    }
    let Some((width, height)) = matrices(case) else {
        return Ok(false);
    };
    let (flip, flop) = (FlipMode::NoFlip, FlopMode::Flop);
    for (dst, src) in dst
        .chunks_mut(width * height)
        .zip(src.chunks(width * height))
    {
        match case.itemsize {
            1 => fast_transpose::transpose_plane(
                read(src),
                width,
                write(dst),
                height,
                width,
                height,
                flip,
                flop,
            )?,
            4 => fast_transpose::transpose_plane_f32(
                read(src),
                width,
                write(dst),
                height,
                width,
                height,
                flip,
                flop,
            )?,
            _ => return Ok(false),
        }
    }
    Ok(true)
}

/// The seconds of restride and of the first so many peers, where they can do the case.
fn time_as<T: Pod + Send + Sync>(case: &Case, peers: usize) -> Result<Vec<Option<f64>>> {
    let (src, mut dst) = (noise(case.src.len, 1), noise(case.dst.len, 2));
    let blank = dst.view().to_vec()?;
    let (src, dst) = (src.view().as_slice()?, dst.view_mut().into_slice()?);
    let mut expected = blank.clone();
    oracle::copy(case, &mut expected, src);
    let ways: [Way<T>; 5] = [
        with_restride,
        with_ndarray,
        with_strided_perm,
        with_transpose,
        with_fast_transpose,
    ];
    let time = |way: &Way<T>| {
        dst.copy_from_slice(&blank);
        let mut run = || {
            way(
                case,
                bytemuck::cast_slice_mut(dst),
                bytemuck::cast_slice(src),
            )
        };
        if !run()? {
            return Ok(None);
        }
        let seconds = Device::Cpu.time(usize::MAX, || run().map(drop))? / runs(case).len() as f64;
        ensure!(*dst == expected, "{}: a result is wrong", case.name);
        Ok(Some(seconds))
    };
    ways[..=peers].iter().map(time).collect()
}

fn time(case: &Case, peers: usize) -> Result<Vec<Option<f64>>> {
    match case.itemsize {
        1 => time_as::<u8>(case, peers),
        2 => time_as::<u16>(case, peers),
        3 => time_as::<[u8; 3]>(case, peers),
        4 => time_as::<f32>(case, peers),
        6 => time_as::<[u16; 3]>(case, peers),
        8 => time_as::<f64>(case, peers),
        12 => time_as::<[f32; 3]>(case, peers),
        16 => time_as::<[f64; 2]>(case, peers),
        _ => time_as::<[f64; 3]>(case, peers),
    }
}

fn large() -> Result<()> {
    println!(
        "ms{:>27} ndarray strided-perm transpose fast_transpose  best peer / restride",
        "restride"
    );
    let mut gains = Vec::new();
    for case in cases::built_in() {
        let times = time(&case, 4)?;
        let best = times[1..]
            .iter()
            .flatten()
            .copied()
            .fold(f64::MAX, f64::min);
        gains.push(best / times[0].unwrap_or(f64::NAN));
        let cells = times.iter().map(|time| {
            time.map_or(format!("{:>10}", "-"), |time| {
                format!("{:10.1}", time * 1e3)
            })
        });
        println!(
            "{:19}{}{:14.2}",
            case.name,
            cells.collect::<String>(),
            gains[gains.len() - 1]
        );
    }
    println!("geometric mean {:.2}", geometric_mean(gains.into_iter()));
    Ok(())
}

fn in_cache() -> Result<()> {
    let mut all = Vec::new();
    for kib in [4, 16, 64, 256, 1024, 4096] {
        let gain = |seed| {
            let times = time(
                &generate::realistic(9000 + 30 * kib as u64 + seed, kib << 10),
                1,
            )?;
            Ok(times[1]
                .zip(times[0])
                .map_or(f64::NAN, |(theirs, ours)| theirs / ours))
        };
        let gains = (0..30).map(gain).collect::<Result<Vec<_>>>()?;
        let (mean, worst) = (
            geometric_mean(gains.iter().copied()),
            gains.iter().copied().fold(f64::MAX, f64::min),
        );
        println!("30 generated cases of {kib:4} KiB: {mean:.2} times ndarray, {worst:.2} at worst");
        all.extend(gains);
    }
    println!("geometric mean {:.2}", geometric_mean(all.into_iter()));
    Ok(())
}

fn tiny() -> Result<()> {
    let report = |name: &str, work: &mut dyn FnMut() -> Result<()>| {
        println!(
            "4x4x4 permute, {name:24} {:5.1} ns",
            Device::Cpu.time(1, work)? * 1e9
        );
        anyhow::Ok(())
    };
    let (cube, mut out) = (
        Array3::<f32>::ones((4, 4, 4)),
        Array3::<f32>::zeros((4, 4, 4)),
    );
    let turned = cube.view().permuted_axes([2, 0, 1]);
    report("ndarray at static rank", &mut || {
        black_box(&mut out).assign(black_box(&turned));
        Ok(())
    })?;
    let (any, mut out) = (turned.into_dyn(), out.into_dimensionality::<IxDyn>()?);
    report("ndarray at dynamic rank", &mut || {
        black_box(&mut out).assign(black_box(&any));
        Ok(())
    })?;
    let (src, mut dst) = (View::of(&turned)?, Array::zeros(&[4, 4, 4], Place::Host)?);
    report("restride, one-shot", &mut || {
        Ok(black_box(&mut dst).copy_from(black_box(&src))?)
    })?;
    let plan = Plan::new(&dst, &src)?;
    report("restride, planned", &mut || {
        Ok(plan.run(black_box(&mut dst), black_box(&src))?)
    })
}

fn main() -> Result<()> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build()?;
    pool.install(|| tiny().and_then(|()| in_cache()).and_then(|()| large()))
}
