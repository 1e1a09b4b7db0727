//! Copies within one buffer come out as if the source were read first.

use rand::{RngExt, SeedableRng};
use restride::bindings::view_mut;
use restride::{Array, DType, Layout, Order, Place};
use restride_tests::generate::{self, Rng};
use restride_tests::{Backend, Case, driver, noise, oracle};

fn check_within(case: &Case, backend: Backend) {
    let bytes = noise(case.src.len.max(case.dst.len), 1);
    let before = bytes.view().to_vec().unwrap();
    let mut expected = before.clone();
    oracle::copy(case, &mut expected, &before);
    let array = backend.hold(bytes).into_dyn().into_shared();
    let typed = || array.view().into_typed::<u8>().unwrap();
    // SAFETY: the memory is writable, and only this copy uses it.
    let dst = unsafe { view_mut(&array) }.unwrap().into_typed().unwrap();
    let (mut dst, src) = case.views(dst, typed()).unwrap();
    dst.copy_from(&src).unwrap();
    assert!(typed().to_vec().unwrap() == expected, "{case:?}");
}

/// The destination of `case`, with itself so many bytes on as the source.
fn shifted(mut case: Case, by: isize) -> Case {
    case.src = case.dst.clone();
    let moved = if by < 0 { &mut case.dst } else { &mut case.src };
    moved.offset += by.abs();
    moved.len += by.unsigned_abs();
    case
}

fn random_overlaps_are_exact(backend: Backend, cases: u64, large: usize) {
    for seed in 0..cases {
        let case = generate::awkward(seed, if seed % 4 == 1 { large } else { 1 << 12 });
        let by = Rng::seed_from_u64(seed).random_range(-300..300i32) as isize;
        check_within(
            &if seed % 2 == 1 {
                shifted(case, by)
            } else {
                case
            },
            backend,
        );
    }
}

#[test]
fn random_overlaps_are_exact_on_the_cpu() {
    random_overlaps_are_exact(Backend::Cpu, 600, 4 << 20);
}

#[test]
fn random_overlaps_are_exact_on_a_gpu() {
    let cases = driver::cases(100, 200);
    random_overlaps_are_exact(
        Backend::Gpu,
        cases,
        if driver::is_model() {
            1 << 14
        } else {
            128 << 20
        },
    );
}

#[test]
fn a_shift_on_a_gpu_needs_no_room_for_its_source() {
    let (_turn, stream) = restride_tests::cuda::turn();
    let _context = restride_tests::cuda::Context::primary(0);
    let (mut free, mut total) = (0usize, 0usize);
    restride_tests::call!(cuMemGetInfo_v2(&raw mut free, &raw mut total));
    // The model's kernels are slow, so its GPU is mostly filled with something else.
    let (bytes, spare) = (
        80 << 20,
        if driver::is_model() {
            32 << 20
        } else {
            free / 2
        },
    );
    let _filler = Array::empty_dyn(&[free - bytes - spare], DType::U8, Order::C, &stream).unwrap();
    let host = noise(bytes, 1);
    let array = host
        .view()
        .to_array(Order::C, Place::Device(&stream))
        .unwrap()
        .into_dyn()
        .into_shared();
    let line = |offset| {
        Layout::c(&[bytes - 16], 1)
            .unwrap()
            .with_offset(offset)
            .unwrap()
    };
    // SAFETY: the memory is writable, and only this copy uses it.
    let mut dst = unsafe { view_mut(&array) }
        .unwrap()
        .into_strided(line(16), DType::U8)
        .unwrap();
    dst.copy_from(&array.view().as_strided(line(0), DType::U8).unwrap())
        .unwrap();
    let found = dst.view().into_typed::<u8>().unwrap().to_vec().unwrap();
    assert!(found == host.view().as_slice().unwrap()[..bytes - 16]);
}
