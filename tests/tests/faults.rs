//! Kinds of input that have broken other strided copies.

use restride::{
    Array, DType, Error, Layout, LayoutError, Memory, Order, Place, Slice, View, ViewMut, s,
};
use restride_tests::{Backend, Case, Side, check, noise, on_every_backend, oracle};

on_every_backend!(
    many_tiles,
    negative_stride,
    high_rank,
    empty,
    rank_zero,
    junk_unit_strides,
    offset_views,
    byte_strides,
    nan_and_bool_bits,
    broadcasting,
    unusual_unique_destinations,
    huge_span,
);

/// Runs `case` with `src` as its source buffer, and returns the destination buffer.
fn result(backend: Backend, case: &Case, src: &[u8]) -> Vec<u8> {
    let src = backend.hold(Array::from_vec(src.to_vec(), &[src.len()]).unwrap());
    let mut dst = backend.hold(noise(case.dst.len, 0));
    let (mut to, from) = case.views(dst.view_mut(), src.view()).unwrap();
    backend.copy(&mut to, &from).unwrap();
    dst.view().to_vec().unwrap()
}

/// Whether the back end is the model's GPU, which has 4 GiB.
fn too_large(backend: Backend) -> bool {
    restride_tests::driver::start();
    backend == Backend::Gpu && restride_tests::driver::is_model()
}

#[test]
fn count_past_32_bits() {
    if too_large(Backend::Gpu) {
        return;
    }
    check(&Case::to_dense(1, &[65537, 65536], &[0, 1]), Backend::Gpu);
    check(
        &Case::to_dense(1, &[65536, 65536], &[1, 65536]),
        Backend::Gpu,
    );
    check(&Case::to_dense(1, &[(1 << 32) + 77], &[-1]), Backend::Gpu);
}

fn huge_span(backend: Backend) {
    if too_large(backend) {
        return;
    }
    // Pages that are never touched cost nothing.
    let mut src = Array::<u8>::zeros(&[(1 << 32) + 1], Place::Host).unwrap();
    for (at, value) in [(0, 7), (1 << 31, 8), (1 << 32, 9)] {
        src.view_mut().set(&[at], value).unwrap();
    }
    let src = backend.hold(src);
    for (stride, expected) in [(1 << 31, [7, 8, 9]), (-(1 << 31), [9, 8, 7])] {
        let mut dst = backend.hold(noise(3, 0));
        let (mut to, from) = Case::to_dense(1, &[3], &[stride])
            .views(dst.view_mut(), src.view())
            .unwrap();
        backend.copy(&mut to, &from).unwrap();
        assert_eq!(dst.view().to_vec().unwrap(), expected);
    }
}

fn many_tiles(backend: Backend) {
    check(&Case::to_dense(4, &[70000, 4, 4], &[16, 1, 4]), backend);
}

#[test]
fn stride_overflow_is_refused() {
    let sliced = Layout::strided(&[5], &[1 << 62], 1)
        .and_then(|line| line.slice_axis(0, Slice::from(..).step(3)));
    assert!(sliced.is_err());
}

fn negative_stride(backend: Backend) {
    let bytes = |values: &[u64]| {
        values
            .iter()
            .flat_map(|value| value.to_ne_bytes())
            .collect::<Vec<_>>()
    };
    let found = result(
        backend,
        &Case::to_dense(8, &[3, 4], &[4, -1]),
        &bytes(&Vec::from_iter(0..12)),
    );
    assert_eq!(found, bytes(&[3, 2, 1, 0, 7, 6, 5, 4, 11, 10, 9, 8]));
}

fn high_rank(backend: Backend) {
    let rank = if backend == Backend::Gpu { 28 } else { 20 };
    check(
        &Case::permuted(1, &vec![2; rank], &Vec::from_iter((0..rank).rev())),
        backend,
    );
    let base: Vec<usize> = (0..64)
        .map(|axis| if axis % 9 == 0 { 3 } else { 1 })
        .collect();
    check(
        &Case::permuted(2, &base, &Vec::from_iter((0..64).rev())),
        backend,
    );
    assert!(
        Layout::c(&[1; 65], 1)
            .unwrap_err()
            .to_string()
            .contains("65")
    );
}

fn empty(backend: Backend) {
    let layout = Layout::byte_strided(&[2, 1, 1, 0], &[isize::MAX, 0, -7, isize::MIN], 4).unwrap();
    // No GPU has this ordinal, so any launch would fail.
    let memory = if backend == Backend::Gpu {
        Memory::Device(999)
    } else {
        Memory::Host
    };
    // SAFETY: there are no elements.
    let (dst, src) = unsafe {
        let dst = ViewMut::from_raw(std::ptr::null_mut(), layout.clone(), DType::F32, memory);
        (
            dst,
            View::from_raw(std::ptr::null(), layout, DType::F32, memory),
        )
    };
    assert_eq!(backend.copy(&mut dst.unwrap(), &src.unwrap()), Ok(()));
}

fn rank_zero(backend: Backend) {
    for itemsize in [1, 3, 8, 24] {
        check(&Case::new(itemsize, &[], &[], &[]), backend);
    }
    let scalar = Array::from_vec(vec![5u8], &[]).unwrap();
    assert_eq!(
        scalar
            .view()
            .to_array(Order::F, Place::Host)
            .unwrap()
            .rank(),
        0
    );
}

fn junk_unit_strides(backend: Backend) {
    for junk in [1024, 7] {
        let case = Case::to_dense(1, &[1024, 1], &[1, junk]);
        assert_eq!(
            case.layout(&case.src)
                .unwrap()
                .transpose()
                .transpose()
                .byte_strides(),
            [1, junk]
        );
        check(&case, backend);
        if backend != Backend::Cpu {
            let kernel = restride_tests::check_by(&case, backend, None).unwrap();
            assert_eq!(
                (kernel.family, kernel.word.bytes()),
                (restride::tuning::Family::Direct, 16)
            );
        }
    }
}

fn offset_views(backend: Backend) {
    for len in [1024, 150_001] {
        for (src, dst) in [(2, 0), (0, 2), (1, 0), (6, 10)] {
            let side = |lead| Side::tight(&[len], vec![2], 2, lead);
            check(
                &Case {
                    src: side(src),
                    dst: side(dst),
                    ..Case::to_dense(2, &[len], &[1])
                },
                backend,
            );
        }
    }
}

fn byte_strides(backend: Backend) {
    let src = Side::tight(&[2, 3], vec![28, 8], 8, 0);
    check(
        &Case {
            src,
            ..Case::to_dense(8, &[2, 3], &[3, 1])
        },
        backend,
    );
}

fn nan_and_bool_bits(backend: Backend) {
    let nans = |values: [u16; 5]| values.map(u16::to_ne_bytes).concat();
    let found = result(
        backend,
        &Case::to_dense(2, &[5], &[-1]),
        &nans([0x7ffb, 0x7ffc, 0x7ffd, 0x7ffe, 0x7fff]),
    );
    assert_eq!(found, nans([0x7fff, 0x7ffe, 0x7ffd, 0x7ffc, 0x7ffb]));
    assert_eq!(
        result(backend, &Case::to_dense(1, &[4], &[-1]), &[0, 2, 150, 255]),
        [255, 150, 2, 0]
    );
}

fn broadcasting(backend: Backend) {
    let src = backend.hold(Array::from_vec(vec![1u8, 2], &[2]).unwrap());
    let mut dst = backend.hold(noise(6, 0)).reshape(&[2, 3]).unwrap();
    let column = src.view().reshape(&[1, 2, 1]).unwrap().into_dyn();
    backend
        .copy(&mut dst.view_mut().into_dyn(), &column)
        .unwrap();
    let error = backend
        .copy(&mut dst.view_mut().into_dyn(), &src.view().into_dyn())
        .unwrap_err();
    assert!(matches!(error, Error::Broadcast { .. }), "{error}");
    assert_eq!(dst.view().to_vec().unwrap(), [1, 1, 1, 2, 2, 2]);
}

fn unusual_unique_destinations(backend: Backend) {
    check(&Case::new(4, &[2, 3], &[3, 1], &[5, 2]), backend);
    check(&Case::new(4, &[3, 2], &[2, 1], &[2, 3]), backend);
    check(
        &Case::new(2, &[200, 2, 500], &[1, 200, 400], &[1003, 3, 2]),
        backend,
    );
}

#[test]
fn destination_that_hits_itself_is_refused() {
    for (shape, strides) in [([5, 6], [0, 1]), ([2, 3], [2, 1])] {
        let error = ViewMut::from_slice(
            &mut [0u32; 30],
            Layout::strided(&shape, &strides, 4).unwrap(),
        )
        .unwrap_err();
        assert!(
            matches!(error, Error::Layout(LayoutError::NotUnique { .. })),
            "{error}"
        );
    }
}

#[test]
fn bad_views_are_refused() {
    let line = |len| Layout::c(&[len], 4).unwrap();
    let data = [0u32; 4];
    assert!(View::from_slice(&data, line(5)).is_err());
    assert!(View::from_slice(&data, line(4).flip(0).unwrap().with_offset(2).unwrap()).is_err());
    assert_eq!(
        View::from_slice(&[0u16; 8], line(4)).unwrap_err(),
        Error::ItemSize {
            expected: 2,
            found: 4
        }
    );
    let view = View::from_slice(&data, line(4)).unwrap();
    assert!(
        view.slice(s![..;2])
            .unwrap()
            .as_strided(line(2), DType::U32)
            .is_err()
    );
    let mut floats = Array::<f32>::zeros(&[4], Place::Host).unwrap().into_dyn();
    assert_eq!(
        floats.copy_from(&view.into_dyn()),
        Err(Error::DType {
            expected: DType::F32,
            found: DType::U32
        })
    );
}

/// Runs a case whose two sides lie in one buffer.
fn check_in_one_buffer(case: &Case, backend: Backend) {
    let buffer = noise(case.src.len.max(case.dst.len), 3);
    let mut expected = buffer.view().to_vec().unwrap();
    oracle::copy(case, &mut expected, buffer.view().as_slice().unwrap());
    let mut buffer = backend.hold(buffer);
    let dtype = DType::bytes(case.itemsize);
    // SAFETY: the source lies in the buffer, which the destination's tracking
    // keeps in order, and nothing but this copy writes it.
    let src = unsafe {
        View::from_raw(
            buffer.as_ptr(),
            case.layout(&case.src).unwrap(),
            dtype,
            buffer.memory(),
        )
    };
    let mut dst = buffer
        .view_mut()
        .into_strided(case.layout(&case.dst).unwrap(), dtype)
        .unwrap();
    dst.copy_from(&src.unwrap()).unwrap();
    assert_eq!(
        oracle::first_difference(&expected, &buffer.view().to_vec().unwrap()),
        None,
        "{case:?}"
    );
}

fn shared_buffers(backend: Backend) {
    let shifted = |mut case: Case, elements: usize| {
        case.dst.offset += (elements * case.itemsize) as isize;
        case.dst.len += elements * case.itemsize;
        case
    };
    let rows = [1400, 140, 1];
    check_in_one_buffer(
        &shifted(Case::new(4, &[512, 9, 140], &rows, &rows), 140),
        backend,
    );
    check_in_one_buffer(&Case::permuted(2, &[300, 300], &[1, 0]), backend);
    check_in_one_buffer(&shifted(Case::new(1, &[300_000], &[2], &[2]), 1), backend);
    check_in_one_buffer(&shifted(Case::new(4, &[1000], &[1], &[1]), 1000), backend);
    for seed in 0..300 {
        check_in_one_buffer(&restride_tests::generate::awkward(seed, 1 << 12), backend);
    }
}

#[test]
fn shared_buffers_on_the_cpu() {
    shared_buffers(Backend::Cpu);
}

#[test]
fn shared_buffers_on_a_gpu() {
    shared_buffers(Backend::Gpu);
}
