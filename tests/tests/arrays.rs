//! Owned arrays and `ndarray`'s, on the host.

use half::{bf16, f16};
use ndarray::{Array3, ArrayD, Axis, Slice};
use num_complex::Complex;
use rand::{RngExt, SeedableRng};
use restride::{Array, DType, Error, Layout, Order, Place, SharedArray, View, ViewMut, s};
use restride_tests::generate::Rng;

#[test]
fn arrays_describe_themselves() {
    let array = Array::zeros_dyn(&[2, 3], DType::BF16, Order::F, Place::Host).unwrap();
    assert_eq!((array.byte_strides(), array.byte_len()), (&[2, 4][..], 12));
    assert_eq!(array.as_ptr() as usize % 256, 0);
    assert_eq!(array.view().slice(s![0, ..;2]).unwrap().alignment(), 8);
    assert!(matches!(
        array.view().into_typed::<f16>(),
        Err(Error::DType { .. })
    ));
    let mut array = array.into_typed::<bf16>().unwrap();
    array.fill(bf16::ONE).unwrap();
    array.view_mut().into_fixed::<bf16, 2>().unwrap()[[1, 2]] = bf16::NEG_ONE;
    let text = format!("{array:?}");
    assert!(text.starts_with("Array<bfloat16> (2,3)"), "{text}");
    assert!(text.ends_with("[[1, 1, 1], [1, 1, -1]]"), "{text}");
}

#[test]
fn copies_never_convert() {
    let src = Array::from_vec(vec![Complex::new(1f32, 2.0)], &[1]).unwrap();
    let mut dst = Array::zeros_dyn(&[1], DType::F64, Order::C, Place::Host).unwrap();
    let (expected, found) = (DType::F64, DType::COMPLEX64);
    assert_eq!(
        dst.copy_from(&src.into_dyn()),
        Err(Error::DType { expected, found })
    );
}

#[test]
#[should_panic(expected = "index [2] is out of bounds for shape [2]")]
fn indexing_is_checked() {
    let array = Array::from_vec(vec![1u8, 2, 3], &[3]).unwrap();
    let _ = array
        .view()
        .slice(s![..2])
        .unwrap()
        .to_fixed::<u8, 1>()
        .unwrap()[[2]];
}

#[test]
fn a_refused_call_gives_its_elements_back() {
    let refused = Array::from_vec(vec![1u16, 2, 3], &[2]).unwrap_err();
    let (expected, found) = (2, 3);
    assert_eq!(refused.error(), &Error::Length { expected, found });
    let array = Array::from_vec(refused.into_inner(), &[3]).unwrap();
    let array = array.permute(&[1]).unwrap_err().into_inner();
    let array = array.repack::<u32>(0).unwrap_err().into_inner();
    let array = array.reinterpret::<u8>().unwrap_err().into_inner();
    let shared = array.into_shared().into_typed::<f16>().unwrap_err();
    assert_eq!(shared.into_inner().view().to_vec().unwrap(), [1, 2, 3]);

    let refused = Array::from_tensor(ndarray::aview1(&[4, 5])).unwrap_err();
    assert_eq!(refused.error(), &Error::ReadOnly);
    assert_eq!(refused.into_inner().to_vec(), [4, 5]);
}

#[test]
fn a_huge_allocation_is_an_error() {
    let error = Array::<u8>::zeros(&[1 << 62], Place::Host).unwrap_err();
    assert!(matches!(error, Error::OutOfMemory { .. }));
}

fn random_ndarray(rng: &mut Rng) -> ArrayD<u32> {
    let shape: Vec<usize> = (0..rng.random_range(0..5))
        .map(|_| rng.random_range(0..7))
        .collect();
    let mut array = ArrayD::from_shape_simple_fn(shape, || rng.random());
    for axis in 0..array.ndim() {
        let step = [1, -1, 2, -3][rng.random_range(0..4)];
        array.slice_axis_inplace(Axis(axis), Slice::new(0, None, step));
        array.swap_axes(axis, rng.random_range(0..=axis));
    }
    array
}

#[test]
fn ndarray_views_go_both_ways() {
    for seed in 0..500 {
        let src = random_ndarray(&mut Rng::seed_from_u64(seed));
        let view = View::of(&src).unwrap();
        assert!(view.to_vec().unwrap().iter().eq(&src), "seed {seed}");
        assert_eq!(view.to_ndarray().unwrap(), src, "seed {seed}");

        let mut dst = random_ndarray(&mut Rng::seed_from_u64(seed));
        ViewMut::of(&mut dst)
            .unwrap()
            .into_ndarray()
            .unwrap()
            .fill(0);
        assert!(dst.iter().all(|&value| value == 0), "seed {seed}");
        ViewMut::of(&mut dst.view_mut())
            .unwrap()
            .copy_from(&view)
            .unwrap();
        assert_eq!(dst, src, "seed {seed}");
    }
}

#[test]
fn arrays_take_over_an_ndarray() {
    let volume = Array3::from_shape_fn((2, 2, 2), |(i, j, k)| (4 * i + 2 * j + k) as u8);
    let address = volume.as_ptr();
    let shared = volume.clone().into_shared();
    assert_eq!(Array::from_tensor(volume).unwrap().as_ptr(), address);

    // Writing must not reach an `ArcArray`'s other owners.
    Array::from_tensor(shared.clone()).unwrap().fill(0).unwrap();
    let kept = SharedArray::from_tensor(shared).unwrap().transpose();
    assert_eq!(kept.view().to_vec().unwrap(), [0, 4, 2, 6, 1, 5, 3, 7]);
}

#[test]
fn ndarray_gets_only_what_it_can_hold() {
    let mut data = [0u16; 16];
    assert_eq!(
        ViewMut::of(&mut ndarray::aview1(&data)).unwrap_err(),
        Error::ReadOnly
    );
    let interleaved = Layout::strided(&[2, 3], &[3, 2], 2).unwrap();
    let view = ViewMut::from_slice(&mut data, interleaved).unwrap();
    assert!(matches!(view.into_ndarray(), Err(Error::Interleaved(_))));
    let odd = Layout::byte_strided(&[2], &[3], 2).unwrap();
    let view = View::from_slice(&data, odd).unwrap();
    assert!(matches!(view.to_ndarray(), Err(Error::Alignment { .. })));
    let vast = Layout::strided(&[1 << 62, 1 << 62, 0], &[1, 1, 1], 2).unwrap();
    assert!(View::from_slice(&data, vast).unwrap().to_ndarray().is_err());
}
