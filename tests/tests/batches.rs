//! Batches: their results, their launches and what they refuse.

use rand::{RngExt, SeedableRng};
use restride::tuning::Kernel;
use restride::{Array, Batch, BatchPlan, DType, Error, Layout, Memory, Place, View, ViewMut, s};
use restride_tests::generate::{self, Rng};
use restride_tests::{Backend, Case, noise, on_every_backend, oracle};

/// Runs the cases as one batch, and returns the kernels that the simulator launched.
fn check_batch(cases: &[Case], backend: Backend, planned: bool) -> Vec<Kernel> {
    let (mut buffers, mut expected) = (Vec::new(), Vec::new());
    for (seed, case) in (0..).zip(cases) {
        let (src, dst) = (
            noise(case.src.len, 2 * seed),
            noise(case.dst.len, 2 * seed + 1),
        );
        let mut bytes = dst.view().to_vec().unwrap();
        oracle::copy(case, &mut bytes, src.view().as_slice().unwrap());
        expected.push(bytes);
        buffers.push((backend.hold(dst), backend.hold(src)));
    }
    let (mut batch, mut kernels) = (Batch::new(), Vec::new());
    for (case, (dst, src)) in cases.iter().zip(&mut buffers) {
        let (dst, src) = case.views(dst.view_mut(), src.view()).unwrap();
        batch.push(dst, &src).unwrap();
    }
    match backend {
        Backend::Simulator => kernels = restride::tuning::simulate_batch(&mut batch).unwrap(),
        _ if planned => BatchPlan::new(&batch).unwrap().run(&mut batch).unwrap(),
        _ => batch.run().unwrap(),
    }
    for ((case, (dst, _)), expected) in cases.iter().zip(&buffers).zip(expected) {
        assert!(dst.view().to_vec().unwrap() == expected, "{case:?}");
    }
    kernels
}

fn random_batches_are_exact(backend: Backend) {
    let mut cases = Vec::from_iter((0..100).map(|seed| generate::awkward(seed, 1 << 16)));
    // Two more for each kernel.
    let mut wanted: Vec<_> = Kernel::all()
        .filter(|it| it.batches())
        .flat_map(|kernel| [kernel; 2])
        .collect();
    for case in (100..20_000).map(|seed| generate::awkward(seed, 1 << (12 + seed % 6))) {
        let kernel = restride::tuning::batch_kernel(
            &case.layout(&case.dst).unwrap(),
            &case.layout(&case.src).unwrap(),
        );
        if let Some(at) = wanted.iter().position(|&name| Some(name) == kernel) {
            wanted.swap_remove(at);
            cases.push(case);
        }
    }
    assert_eq!(wanted, []);
    check_batch(&cases, backend, true);
    check_batch(&cases[..100], backend, false);
}

fn tiny_mixed_pairs_share_a_few_launches(backend: Backend) {
    let pair = |at: usize| {
        let size = 1 << (at % 4);
        Case::to_dense(
            size,
            &[(4 + at % 61).div_ceil(size)],
            &[if at.is_multiple_of(3) { -1 } else { 1 }],
        )
    };
    let kernels = check_batch(&Vec::from_iter((0..200).map(pair)), backend, false);
    assert!(kernels.len() <= 5, "{kernels:?}");
}

on_every_backend!(
    random_batches_are_exact,
    tiny_mixed_pairs_share_a_few_launches
);

#[test]
fn a_bad_pair_gives_its_index() {
    let (src, mut dst) = (
        noise(6, 1),
        Array::<u8>::zeros(&[2, 3], Place::Host).unwrap(),
    );
    let (mut batch, mut rows) = (Batch::new(), dst.view_mut().into_axis_iter(0).unwrap());
    batch
        .push(rows.next().unwrap(), &src.view().slice(s![..3]).unwrap())
        .unwrap();
    let error = batch.push(rows.next().unwrap(), &src.view()).unwrap_err();
    assert!(matches!(error, Error::Pair(1, _)), "{error}");
    assert_eq!(batch.len(), 1);
}

/// A batch between views of the bytes at `base`.
///
/// # Safety
/// Unless the batch is only planned, the layouts must lie in memory that it may use.
unsafe fn aliased<'a>(base: *mut u8, pairs: &[[Layout; 2]]) -> Batch<'a> {
    let mut batch = Batch::new();
    for [dst, src] in pairs.iter().cloned() {
        // SAFETY: the layouts lie in memory that the batch may use, or it never runs.
        let (dst, src) = unsafe {
            (
                ViewMut::from_raw(base, dst, DType::U8, Memory::Host),
                View::from_raw(base, src, DType::U8, Memory::Host),
            )
        };
        batch.push(dst.unwrap(), &src.unwrap()).unwrap();
    }
    batch
}

#[test]
fn conflicts_are_found_just_when_bytes_are_shared() {
    let (volume, mut found) = (Layout::c(&[9, 11, 13], 1).unwrap(), 0);
    for seed in 0..3000 {
        let rng = &mut Rng::seed_from_u64(seed);
        let pair = |rng: &mut Rng| {
            let shape = [0; 3].map(|_| rng.random_range(1..=3usize).min(rng.random_range(1..=3)));
            [0; 2].map(|_| {
                let cut = |layout: Layout, axis: usize| {
                    let step = rng.random_range(1..=3);
                    let start =
                        rng.random_range(0..volume.shape()[axis] - (shape[axis] - 1) * step);
                    let slice = restride::Slice::from(start..=start + (shape[axis] - 1) * step);
                    let layout = layout.slice_axis(axis, slice.step(step as isize)).unwrap();
                    if rng.random() {
                        layout.flip(axis).unwrap()
                    } else {
                        layout
                    }
                };
                (0..3).fold(volume.clone(), cut)
            })
        };
        let pairs = Vec::from_iter((0..rng.random_range(2..10)).map(|_| pair(rng)));
        let meet =
            |a: &Layout, b: &Layout| a.byte_offsets().any(|x| b.byte_offsets().any(|y| x == y));
        let harms =
            |a: usize, b: usize| a != b && pairs[b].iter().any(|side| meet(&pairs[a][0], side));
        let before = noise(volume.len(), seed).view().to_vec().unwrap();
        let mut bytes = before.clone();
        // SAFETY: the layouts are parts of `volume`, which `bytes` holds.
        let mut batch = unsafe { aliased(bytes.as_mut_ptr(), &pairs) };
        // A plan must find the same, if it was made with the sources elsewhere, or every side.
        let elsewhere = Vec::from_iter((0..).zip(&pairs).map(|(at, pair)| {
            [0, 1].map(|side| {
                let away = volume.len() * (side + 2 * at * (seed as usize % 2));
                let layout = pair[side].clone();
                layout
                    .with_byte_offset(pair[side].byte_offset() + away as isize)
                    .unwrap()
            })
        }));
        // SAFETY: this batch is only planned.
        let plan = BatchPlan::new(&unsafe { aliased(4096 as _, &elsewhere) });
        let result = match seed % 3 {
            0 => batch.run(),
            _ => plan.and_then(|plan| plan.run(&mut batch)),
        };
        match result {
            Err(Error::Conflict(a, b)) => {
                assert!(
                    (harms(a, b) || harms(b, a)) && bytes == before,
                    "seed {seed}"
                );
                found += 1;
            }
            result => {
                assert_eq!(result, Ok(()));
                let mut expected = before.clone();
                for (a, [dst, src]) in pairs.iter().enumerate() {
                    assert!((0..pairs.len()).all(|b| !harms(a, b)), "seed {seed}");
                    for (to, from) in dst.byte_offsets().zip(src.byte_offsets()) {
                        expected[to as usize] = before[from as usize];
                    }
                }
                assert!(bytes == expected, "seed {seed}");
            }
        }
    }
    assert!(
        (300..2700).contains(&found),
        "{found} conflicts test too little"
    );
}

#[test]
fn a_moved_pair_may_overlap_itself() {
    let mut bytes = Vec::from_iter(0..12u8);
    let line = |offset| Layout::c(&[3], 1).unwrap().with_offset(offset).unwrap();
    // SAFETY: both pairs lie in `bytes`.
    unsafe {
        let mut batch = aliased(bytes.as_mut_ptr(), &[[line(0), line(3).flip(0).unwrap()]]);
        restride::bindings::push_moved(&mut batch, [8, 4]).unwrap();
        batch.run().unwrap();
    }
    assert_eq!(bytes, [5, 4, 3, 3, 4, 5, 6, 7, 9, 8, 7, 11]);
}

/// Checks a batch that writes these parts of one array, from memory above it.
fn check_parts(parts: impl Iterator<Item = Layout>) -> Result<(), Error> {
    let from = |dst: Layout| {
        [
            dst,
            Layout::c(&[], 1).unwrap().with_offset(1 << 40).unwrap(),
        ]
    };
    // SAFETY: the batch is only planned.
    BatchPlan::new(&unsafe { aliased(4096 as _, &Vec::from_iter(parts.map(from))) }).map(drop)
}

#[test]
fn steps_that_never_meet_are_no_conflict() {
    let image = Layout::c(&[1080, 1920, 3], 1).unwrap();
    for (channel, expected) in [(1, Ok(())), (2, Err(Error::Conflict(0, 1)))] {
        let parts = [s![..;2, ..;2, ..;2], s![..;3, ..;3, channel]];
        assert_eq!(
            check_parts(parts.into_iter().map(|it| image.slice(it).unwrap())),
            expected
        );
    }
}

#[test]
fn a_check_that_gives_up_says_so() {
    // Whether these meet is a subset sum, of large numbers with no pattern.
    let rng = &mut Rng::seed_from_u64(0);
    let scattered = |_| {
        let strides =
            (0..20).map(|at| (1 << (20 + at)) + rng.random_range(0..1 << 16) + (at << 16));
        Layout::byte_strided(
            &[2; 20],
            &Vec::from_iter(strides.map(|it: i64| it as isize)),
            1,
        )
        .unwrap()
    };
    let [first, second] = [0; 2].map(scattered);
    let dst = Layout::c(&[2; 20], 1)
        .unwrap()
        .with_offset(1 << 50)
        .unwrap();
    let strides = (0..20).map(|_| rng.random_range(1i64 << 35..1 << 36) as isize);
    let src = Layout::byte_strided(&[2; 20], &Vec::from_iter(strides), 1).unwrap();
    let pairs = [
        [first, second.with_offset(1 << 51).unwrap()],
        [dst, src.with_offset(12345).unwrap()],
    ];
    // SAFETY: the batch is only planned.
    let planned = BatchPlan::new(&unsafe { aliased(4096 as _, &pairs) });
    assert_eq!(planned.unwrap_err(), Error::ConflictUnproved(0, 1));
}

#[test]
fn a_conflict_is_found_among_many_interleaved_pairs() {
    const COUNT: usize = 20_000;
    let ragged = |at: usize| Layout::c(&[8, COUNT, 4, 8], 1)?.slice(s![..1 + at % 8, at]);
    let paged = |at: usize| {
        Layout::c(&[4, 2, COUNT, 16, 8], 1)?.slice(s![.., .., at * 7919 % COUNT, ..1 + at % 16])
    };
    let tiled = |at: usize| {
        let (row, column) = (at / 100 * 6, at % 100 * 6);
        Layout::c(&[6 * COUNT / 100, 600], 1)?
            .slice(s![row..row + 1 + at % 6, column..=column + at % 5])
    };
    let stepped = |at: usize| Layout::c(&[1024, COUNT], 1)?.slice(s![..;1 << (at % 10), at]);
    for part in [&ragged as &dyn Fn(usize) -> _, &stepped, &paged, &tiled] {
        let parts = || (0..COUNT).map(|at| part(at).unwrap());
        assert_eq!(check_parts(parts()), Ok(()));
        assert_eq!(
            check_parts(parts().chain(part(777))),
            Err(Error::Conflict(777, COUNT))
        );
    }
}
