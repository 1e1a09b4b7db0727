//! Times the everyday calls on one CPU thread, beside ndarray at static rank.
//! A first argument picks the calls whose names contain it, and further ones are the sides.

use std::hint::black_box;

use anyhow::{Result, ensure};
use ndarray::{Array2, Axis, s as nd};
use restride::{Array, Batch, BatchPlan, Join, Padding, Place, View, ViewMut, s};
use restride_bench::Device;

const SIDES: [usize; 4] = [8, 64, 500, 4000];

/// Square matrices of `f32` with the same values, and a shuffle of their rows.
struct Inputs {
    side: usize,
    ours: Array<f32>,
    theirs: Array2<f32>,
    bytes: Array2<u8>,
    rows: Vec<usize>,
    indices: Array<u32>,
}

/// A call that leaves its result in a matrix of twice the rows, or returns a number.
type Ours = fn(&Inputs, ViewMut<f32>) -> Result<f32>;
type Theirs = fn(&Inputs, &mut Array2<f32>) -> f32;

impl Inputs {
    fn new(side: usize) -> Result<Self> {
        let bytes = Array2::from_shape_fn((side, side), |(row, at)| (row * 7 + at * 3) as u8);
        let theirs = bytes.mapv(f32::from);
        let rows = Vec::from_iter((0..side).map(|at| at * 7919 % side));
        Ok(Self {
            side,
            ours: Array::from_vec(theirs.iter().copied().collect(), &[side, side])?,
            indices: Array::from_vec(rows.iter().map(|&it| it as u32).collect(), &[side])?,
            theirs,
            bytes,
            rows,
        })
    }

    fn bytes(&self) -> Result<View<'_, u8>> {
        let data = self.bytes.as_slice().expect("it is dense");
        Ok(View::from_shape(data, &[self.side; 2])?)
    }

    fn half<'a>(&self, out: ViewMut<'a, f32>) -> Result<ViewMut<'a, f32>> {
        Ok(out.slice(s![..self.side])?)
    }

    fn batch<'a>(&'a self, out: ViewMut<'a, f32>) -> Result<Batch<'a>> {
        let mut batch = Batch::new();
        for (dst, &row) in out.into_axis_iter(0)?.zip(&self.rows) {
            batch.push(dst, &self.ours.view().index_axis(0, row as isize)?)?;
        }
        Ok(batch)
    }
}

fn wrote(result: restride::Result<()>) -> Result<f32> {
    Ok(result.map(|()| 0.0)?)
}

fn gather(it: &Inputs, out: &mut Array2<f32>) -> f32 {
    for (mut dst, &row) in out.rows_mut().into_iter().zip(&it.rows) {
        dst.assign(&it.theirs.row(row));
    }
    0.0
}

#[rustfmt::skip]
const CALLS: &[(&str, Ours, Theirs)] = &[
    ("clone", |it, _| Ok(black_box(it.ours.clone()).view().get(&[1, 1])?), |it, _| black_box(it.theirs.clone())[[1, 1]]),
    ("to_vec, transposed", |it, _| Ok(black_box(it.ours.view().transpose().to_vec()?)[1]),
        |it, _| black_box(it.theirs.t().as_standard_layout())[[0, 1]]),
    ("clone, into_vec", |it, _| Ok(black_box(it.ours.clone().into_vec()?)[1]),
        |it, _| black_box(it.theirs.clone().into_raw_vec_and_offset().0)[1]),
    ("iter, sum", |it, _| Ok(it.bytes()?.iter()?.fold(0, u8::wrapping_add).into()),
        |it, _| it.bytes.iter().copied().fold(0, u8::wrapping_add).into()),
    ("iter, transposed", |it, _| Ok(it.bytes()?.transpose().iter()?.fold(0, u8::wrapping_add).into()),
        |it, _| it.bytes.t().iter().copied().fold(0, u8::wrapping_add).into()),
    ("iter_mut", |_, mut out| wrote(out.iter_mut().map(|all| all.for_each(|it| *it = 1.0))),
        |_, out| { out.iter_mut().for_each(|it| *it = 1.0); 0.0 }),
    ("==", |it, _| Ok(f32::from(it.ours == *black_box(&it.ours))), |it, _| f32::from(it.theirs == *black_box(&it.theirs))),
    ("==, transposed", |it, _| Ok(f32::from(it.ours.view().transpose() == black_box(&it.ours).view().transpose())),
        |it, _| f32::from(it.theirs.t() == black_box(&it.theirs).t())),
    ("into_chunks, fill", |it, out| wrote(out.into_chunks(1, it.side / 2)?.try_for_each(|mut part| part.fill(2.0))),
        |it, out| { out.axis_chunks_iter_mut(Axis(1), it.side / 2).for_each(|mut part| part.fill(2.0)); 0.0 }),
    ("copy_within", |it, mut out| wrote(out.copy_within(|all| all.slice(s![..it.side]), |all| all.slice(s![it.side..])?.flip(0))),
        |it, out| { let (mut to, from) = out.view_mut().split_at(Axis(0), it.side); to.assign(&from.slice(nd![..;-1, ..])); 0.0 }),
    ("cast_from", |it, out| wrote(it.half(out)?.cast_from(&it.bytes()?)),
        |it, out| { out.slice_mut(nd![..it.side, ..]).zip_mut_with(&it.bytes, |to, &from| *to = from.into()); 0.0 }),
    ("rescale_from, transposed", |it, out| wrote(it.half(out)?.rescale_from(&it.bytes()?.transpose(), 0.5, 1.0)),
        |it, out| { out.slice_mut(nd![..it.side, ..]).zip_mut_with(&it.bytes.t(), |to, &from| *to = f32::from(from) * 0.5 + 1.0); 0.0 }),
    ("gather_from", |it, out| wrote(it.half(out)?.gather_from(&it.ours, 0, &it.indices)), gather),
    ("gather_to, columns", |it, _| Ok(black_box(it.ours.view().gather_to(1, &it.indices, Place::Host)?).view().get(&[1, 1])?),
        |it, _| black_box(it.theirs.select(Axis(1), &it.rows))[[1, 1]]),
    ("scatter_from", |it, mut out| wrote(out.scatter_from(&it.ours, 0, &it.indices)),
        |it, out| { it.theirs.rows().into_iter().zip(&it.rows).for_each(|(src, &row)| out.row_mut(row).assign(&src)); 0.0 }),
    ("concatenate", |it, mut out| wrote(out.join_from(&Join::concatenate([it.ours.view(), it.ours.view()], 0)?)),
        |it, out| { out.axis_chunks_iter_mut(Axis(0), it.side).for_each(|mut half| half.assign(&it.theirs)); 0.0 }),
    ("stack, to_array", |it, _| Ok(black_box(Join::stack([it.ours.view(), it.ours.view()], 2)?.to_array(Place::Host)?).view().get(&[1, 1, 1])?),
        |it, _| black_box(ndarray::stack![Axis(2), it.theirs, it.theirs].as_standard_layout())[[1, 1, 1]]),
    ("pad", |it, out| wrote(it.half(out)?.join_from(&Join::pad(it.ours.view().slice(s![2.., 2..])?, &[[1, 1]; 2], Padding::Constant(3.0))?)),
        |it, out| { out.slice_mut(nd![..it.side, ..]).fill(3.0); out.slice_mut(nd![1..it.side - 1, 1..it.side - 1]).assign(&it.theirs.slice(nd![2.., 2..])); 0.0 }),
    ("roll", |it, out| wrote(it.half(out)?.join_from(&Join::roll(it.ours.view(), &[(1, 3)])?)),
        |it, out| { out.slice_mut(nd![..it.side, 3..]).assign(&it.theirs.slice(nd![.., ..-3])); out.slice_mut(nd![..it.side, ..3]).assign(&it.theirs.slice(nd![.., -3..])); 0.0 }),
    ("Batch of rows", |it, out| wrote(it.batch(out)?.run()), gather),
];

/// The microseconds that one call takes.
fn time(side: usize, mut work: impl FnMut() -> Result<f32>) -> Result<f64> {
    let calls = 1 + (1 << 20) / (side * side + 1000);
    let all = || (0..calls).try_for_each(|_| black_box(work()).map(drop));
    Ok(Device::Cpu.time(usize::MAX, all)? * 1e6 / calls as f64)
}

fn main() -> Result<()> {
    rayon::ThreadPoolBuilder::new()
        .num_threads(1)
        .build_global()?;
    let picked = std::env::args().nth(1).unwrap_or_default();
    let given = std::env::args().skip(2).map(|side| side.parse());
    let sides = Some(given.collect::<Result<Vec<_>, _>>()?).filter(|it| !it.is_empty());
    let sides = sides.unwrap_or(SIDES.into());
    let inputs = sides.iter().map(|&side| Inputs::new(side));
    let inputs = inputs.collect::<Result<Vec<_>>>()?;
    println!("microseconds, and ndarray's, for sides of {sides:?}");
    for (name, ours, theirs) in CALLS.iter().filter(|call| call.0.contains(&picked)) {
        print!("{name:26}");
        for it in &inputs {
            let mut expected = ndarray::concatenate![Axis(0), it.theirs, it.theirs];
            let mut out = Array::from_vec(expected.iter().copied().collect(), expected.shape())?;
            let same = ours(it, out.view_mut())? == theirs(it, &mut expected);
            ensure!(
                same && out.view().iter()?.eq(expected.iter().copied()),
                "{name} differs"
            );
            let ours = time(it.side, || ours(it, out.view_mut()))?;
            let theirs = time(it.side, || Ok(theirs(it, &mut expected)))?;
            print!("{ours:11.2}{theirs:10.2}");
        }
        println!();
    }
    if "BatchPlan".contains(&picked) {
        let it = &Inputs::new(500)?;
        let [mut first, mut second] = [0; 2].map(|_| it.ours.clone());
        let [mut planned, mut moved] = [it.batch(first.view_mut())?, it.batch(second.view_mut())?];
        let plan = BatchPlan::new(&planned)?;
        let unplanned = time(it.side, || wrote(planned.run()))?;
        let same = time(it.side, || wrote(plan.run(&mut planned)))?;
        let new = time(it.side, || wrote(plan.run(&mut moved)))?;
        println!(
            "{} rows: Batch {unplanned:.1}, BatchPlan {same:.1}, and at new addresses {new:.1}",
            it.side
        );
    }
    Ok(())
}
