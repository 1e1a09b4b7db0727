//! Mistakes that would lose or misread data if they were let through.

use bytemuck::{Pod, Zeroable};
use restride::dlpack::{Ready, dlpark::versioned::Dlpack};
use restride::{Array, DType, Error, F8E4M3, F8E5M2, LayoutError, Place, SharedArray, Slice, s};

#[test]
fn a_slice_past_its_axis_is_an_error_on_every_type() {
    let mut cache = Array::<f32>::zeros(&[2, 16], Place::Host).unwrap();
    let (axis, bound, extent) = (1, 17, 16);
    let expected = Error::Layout(LayoutError::SliceOutOfRange {
        axis,
        bound,
        extent,
    });
    assert_eq!(
        cache.view_mut().slice(s![.., 16..17]).unwrap_err(),
        expected
    );
    assert_eq!(
        cache.view().slice_axis(1, Slice::from(..17)).unwrap_err(),
        expected
    );
    let refused = cache.slice(s![..., 17..]).unwrap_err();
    assert_eq!(*refused.error(), expected);
    let shared = refused.into_inner().into_shared();
    assert_eq!(shared.slice(s![.., 3..=16]).unwrap_err(), expected);
    let clamped = shared.slice(s![.., Slice::from(15..47).clamped()]).unwrap();
    assert_eq!(clamped.shape(), [2, 1]);
}

#[test]
fn an_offset_is_never_counted_twice() {
    let mut array = Array::from_vec((0..8u32).collect(), &[8]).unwrap();
    let part = array.view().slice(s![1..7]).unwrap();
    let own = part.layout().slice(s![..2]).unwrap();
    let error = part.as_strided(own.clone(), DType::U32).unwrap_err();
    assert_eq!(error, Error::AmbiguousOffset { given: 4, own: 4 });
    let first = part
        .as_strided(own.clone().with_byte_offset(0).unwrap(), DType::U32)
        .unwrap();
    assert_eq!(first.into_typed::<u32>().unwrap().to_vec().unwrap(), [1, 2]);
    let part = array.view_mut().slice(s![1..7]).unwrap();
    assert_eq!(part.into_strided(own, DType::U32).unwrap_err(), error);
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
struct Point(f32, f32);

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
struct Span(u32, u32);

/// The name of the type that a DLPack consumer sees.
fn exported<T: Pod>() -> String {
    let array = Array::<T>::zeros(&[2], Place::Host).unwrap();
    let tensor: Dlpack = array.into_dlpack(Ready::Now).unwrap();
    // SAFETY: the tensor is valid, and nothing else has it.
    let array = unsafe { SharedArray::from_dlpack(tensor, Ready::Now) };
    array.unwrap().dtype().to_string()
}

#[test]
fn types_keep_their_identity() {
    assert_eq!(exported::<F8E4M3>(), "float8_e4m3fn");
    assert_eq!(exported::<F8E5M2>(), "float8_e5m2");
    assert_eq!(exported::<[f32; 5]>(), "float32x5");
    assert_eq!(exported::<Point>(), "opaque8x8");

    let points = Array::<Point>::zeros(&[2], Place::Host).unwrap().into_dyn();
    let mut spans = Array::<Span>::zeros(&[2], Place::Host).unwrap().into_dyn();
    let text = spans.copy_from(&points).unwrap_err().to_string();
    assert_eq!(
        text,
        "expected elements of type mistakes::Span, found mistakes::Point"
    );
    assert!(
        points.view().into_typed::<Span>().is_err()
            && points.view().into_typed::<[u8; 8]>().is_err()
    );
    assert!(
        points.view().into_typed::<Point>().is_ok() && points.view().reinterpret::<Span>().is_ok()
    );
}
