//! Plans are reusable, checked and explained.

use rayon::prelude::*;
use restride::tuning::Trial;
use restride::{Array, Batch, BatchPlan, DType, Error, Memory, Place, Plan, View, ViewMut, s};
use restride_tests::{Backend, Case, noise};

fn a_plan_runs_at_any_alignment(backend: Backend) {
    let src = noise(300_064, 1);
    let expected = src.view().to_vec().unwrap();
    let (src, mut dst) = (backend.hold(src), backend.hold(noise(300_000, 2)));
    let window = |start: usize| src.view().slice(s![start..start + 300_000]).unwrap();
    let plan = Plan::new(&dst.view_mut(), &window(0)).unwrap();
    for start in [0, 16, 1, 64, 38] {
        plan.run(&mut dst.view_mut(), &window(start)).unwrap();
        assert!(
            dst.view().to_vec().unwrap() == expected[start..][..300_000],
            "from {start}"
        );
    }
}

#[test]
fn a_plan_runs_at_any_alignment_on_the_cpu() {
    a_plan_runs_at_any_alignment(Backend::Cpu);
}

#[test]
fn a_plan_runs_at_any_alignment_on_a_gpu() {
    a_plan_runs_at_any_alignment(Backend::Gpu);
}

#[test]
fn a_plan_refuses_other_layouts() {
    let src = Array::from_vec(vec![1u8, 2, 3, 4], &[2, 2]).unwrap();
    let mut dst = Array::zeros(&[2, 2], Place::Host).unwrap();
    let plan = Plan::new(&dst.view_mut(), &src.view()).unwrap();
    let error = plan
        .run(&mut dst.view_mut(), &src.view().transpose())
        .unwrap_err();
    assert!(matches!(error, Error::PlanMismatch { .. }), "{error}");
    assert_eq!(dst.view().as_slice().unwrap(), [0; 4]);
}

/// The GPU plan for a case, which needs no memory.
fn explain(case: &Case) -> String {
    let (dtype, base) = (DType::bytes(case.itemsize), 1usize << 50);
    // SAFETY: planning touches no element.
    let (dst, src) = unsafe {
        let dst = ViewMut::from_raw(
            base as _,
            case.layout(&case.dst).unwrap(),
            dtype,
            Memory::Device(0),
        );
        (
            dst,
            View::from_raw(
                (2 * base) as _,
                case.layout(&case.src).unwrap(),
                dtype,
                Memory::Device(0),
            ),
        )
    };
    Trial::new(&dst.unwrap(), &src.unwrap(), None)
        .unwrap()
        .unwrap()
        .to_string()
}

#[test]
fn plans_say_what_and_why() {
    let dense = explain(&Case::permuted(4, &[4096, 4096], &[0, 1]));
    assert!(
        dense.contains("direct_16") && dense.contains("because"),
        "{dense}"
    );
    let odd = explain(&Case::permuted(4, &[8191, 8193], &[1, 0]));
    assert!(odd.contains("tile_4_") && odd.contains("halo"), "{odd}");
}

#[test]
fn the_largest_copies_have_a_plan() {
    let reversed = Vec::from_iter((0..37).rev());
    for case in [
        Case::permuted(1, &[2; 37], &reversed),
        Case::to_dense(1, &[1 << 40], &[-1]),
        Case::to_dense(16, &[1 << 35], &[1]),
    ] {
        assert!(explain(&case).contains("tile_"), "{}", case.name);
    }
}

#[test]
fn a_large_copy_does_not_wait_for_a_busy_pool() {
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(2)
        .build()
        .unwrap();
    let (src, dst) = (noise(4 << 20, 1), std::sync::Mutex::new(noise(4 << 20, 2)));
    // A thread that took up another job while it held the lock would never return.
    pool.install(|| {
        (0..64)
            .into_par_iter()
            .for_each(|_| dst.lock().unwrap().copy_from(&src).unwrap());
    });
    assert!(dst.lock().unwrap().view().as_slice() == src.view().as_slice());
}

/// Transposes each of 6 matrices of 200 by 200 bytes, which start `starts` into their buffers.
fn turning<'a>(dst: &'a mut Array<u8>, src: &'a Array<u8>, starts: [usize; 2]) -> Batch<'a> {
    let [to, from] = starts.map(|start| s![start..start + 240_000].to_vec());
    let dst = dst.view_mut().slice(&to).unwrap();
    let src = src.view().slice(&from).unwrap();
    let src = src.reshape(&[6, 200, 200]).unwrap();
    let mut batch = Batch::new();
    for (at, dst) in (0..).zip(
        dst.reshape(&[6, 200, 200])
            .unwrap()
            .into_axis_iter(0)
            .unwrap(),
    ) {
        let src = src.index_axis(0, at).unwrap().transpose();
        batch.push(dst, &src).unwrap();
    }
    batch
}

#[test]
fn a_batch_plan_runs_at_new_addresses() {
    for backend in [Backend::Cpu, Backend::Gpu] {
        let buffers = |seed| [seed, seed + 100].map(|seed| backend.hold(noise(240_064, seed)));
        let [mut first, src] = buffers(0);
        let plan = BatchPlan::new(&turning(&mut first, &src, [0, 0])).unwrap();
        for (seed, [to, from]) in (1..).zip([[0, 0], [16, 64], [1, 38], [0, 0]]) {
            let [mut dst, src] = buffers(seed);
            let [mut expected, source] = [&dst, &src].map(|it| it.view().to_vec().unwrap());
            for at in 0..240_000 {
                let (matrix, row, column) = (at / 40_000, at / 200 % 200, at % 200);
                expected[to + at] = source[from + matrix * 40_000 + column * 200 + row];
            }
            plan.run(&mut turning(&mut dst, &src, [to, from])).unwrap();
            assert!(dst.view().to_vec().unwrap() == expected, "{to}, {from}");
        }
        assert!(first.view().to_vec() == noise(240_064, 0).view().to_vec());
    }
}

#[test]
fn a_batch_plan_refuses_other_layouts() {
    let (src, mut dst) = (noise(8, 1), noise(24, 2));
    let mut run = |plan: Option<&BatchPlan>, steps: &[isize]| {
        let mut batch = Batch::new();
        for (dst, &step) in dst.view_mut().into_chunks(0, 8)?.zip(steps) {
            batch.push(dst, &src.view().slice(s![..;step])?)?;
        }
        plan.map_or(Ok(()), |plan| plan.run(&mut batch))?;
        BatchPlan::new(&batch)
    };
    let plan = run(None, &[1, -1]).unwrap();
    for (steps, pair) in [(&[1, 1][..], 1), (&[-1, 1], 0), (&[1], 1), (&[1, -1, 1], 2)] {
        let Err(Error::Pair(index, error)) = run(Some(&plan), steps) else {
            panic!("{steps:?} ran");
        };
        assert!(
            index == pair && matches!(*error, Error::PlanMismatch { .. }),
            "{error}"
        );
    }
    assert_eq!(dst.view().to_vec(), noise(24, 2).view().to_vec());
}
