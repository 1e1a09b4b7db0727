//! DLPack import and export in host memory.

use restride::dlpack::Ready;
use restride::dlpack::dlpark::{DlpackFlags, legacy, versioned};
use restride::{Array, DType, Error, Layout, LayoutError, Memory, Result, SharedArray, s};
use restride_tests::Foreign;

static DATA: [u32; 16] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];

fn tensor(shape: &[i64], strides: &[i64]) -> Foreign {
    Foreign::new(DATA.as_ptr(), shape, strides)
}

fn import(tensor: &Foreign) -> Result<SharedArray> {
    // SAFETY: the tests read only tensors that lie in `DATA`.
    unsafe { tensor.import() }
}

fn import_legacy(tensor: &Foreign) -> SharedArray {
    // SAFETY: as above.
    unsafe { SharedArray::from_dlpack(tensor.legacy(), Ready::Now) }.unwrap()
}

fn values(array: &SharedArray) -> Vec<u32> {
    array.view().into_typed().unwrap().to_vec().unwrap()
}

fn round_trip(array: &SharedArray) -> SharedArray {
    let tensor: versioned::Dlpack = array.to_dlpack(Ready::Now).unwrap();
    // SAFETY: it is our own export.
    unsafe { SharedArray::from_dlpack(tensor, Ready::Now) }.unwrap()
}

#[track_caller]
fn assert_refused(tensor: Foreign, words: &str) {
    let error = import(&tensor).unwrap_err().to_string();
    assert!(error.contains(words), "{error}");
    assert_eq!(tensor.deleted(), 1);
}

#[test]
fn byte_offset_counts_also_after_export() {
    let array = import(&tensor(&[8], &[1]).with(|it| it.byte_offset = 32)).unwrap();
    assert_eq!(values(&array), DATA[8..]);
    assert_eq!(values(&round_trip(&array)), DATA[8..]);
}

#[test]
fn null_strides_are_row_major_only_in_old_tensors() {
    let old = import_legacy(&tensor(&[2, 3], &[]));
    assert_eq!(old.byte_strides(), [12, 4]);
    assert_refused(tensor(&[2, 3], &[]), "strides");
}

#[test]
fn both_structs_give_one_view() {
    let flipped = tensor(&[2, 3, 2], &[0, -1, 4]).with(|it| it.byte_offset = 8);
    let (new, old) = (import(&flipped).unwrap(), import_legacy(&flipped));
    assert_eq!((new.layout(), new.as_ptr()), (old.layout(), old.as_ptr()));
    assert_eq!(values(&old), [2, 6, 1, 5, 0, 4, 2, 6, 1, 5, 0, 4]);
    assert_eq!(values(&round_trip(&new)), values(&old));
}

#[test]
fn rank_zero_empty_and_junk_strides_survive() {
    let scalar = round_trip(&import(&tensor(&[], &[]).with(|it| it.byte_offset = 4)).unwrap());
    assert_eq!((scalar.rank(), values(&scalar)), (0, vec![1]));
    let empty = tensor(&[2, 1, 1, 0], &[i64::MAX, 7, i64::MIN, 3]).with(|it| it.data = 0);
    assert_eq!(round_trip(&import(&empty).unwrap()).shape(), [2, 1, 1, 0]);
    let junk = round_trip(&import(&tensor(&[16, 1], &[1, 7])).unwrap());
    assert_eq!(junk.byte_strides(), [4, 28]);
}

#[test]
fn cupys_flipped_strides_are_negative() {
    let flipped = tensor(&[3], &[(1 << 62) - 1]).with(|it| it.byte_offset = 8);
    assert_eq!(values(&import(&flipped).unwrap()), [2, 1, 0]);
    // Other strides that wrap are no such thing.
    assert_refused(tensor(&[3], &[1 << 62]), "overflows");
    assert_refused(tensor(&[3], &[(1 << 62) + 1]), "overflows");
}

#[test]
fn bad_tensors_are_refused_and_deleted() {
    let line = || tensor(&[4], &[1]);
    assert_refused(line().with(|it| it.data = 0), "address 0x0");
    assert_refused(line().with(|it| it.byte_offset = u64::MAX), "byte_offset");
    assert_refused(line().with(|it| it.device = (10, 0)), "type 10");
    assert_refused(line().with(|it| it.device = (2, -1)), "id -1");
    assert_refused(line().with(|it| it.dtype = (2, 0, 1)), "bit width");
    assert_refused(
        line().with(|it| it.dtype = (17, 4, 1)),
        "no whole number of bytes",
    );
    assert_refused(line().with(|it| it.dtype = (17, 8, 1)), "expected 4 bits");
    assert_refused(tensor(&[-4], &[1]), "-4");
    assert_refused(tensor(&[1; 65], &[1; 65]), "65");
}

#[test]
fn every_dtype_of_whole_bytes_round_trips() {
    for (dtype, name, size) in [
        ((2, 16, 1), "float16", 2),
        ((4, 16, 1), "bfloat16", 2),
        ((5, 128, 1), "complex128", 16),
        ((6, 8, 1), "bool", 1),
        ((10, 8, 1), "float8_e4m3fn", 1),
        ((17, 4, 2), "float4_e2m1fnx2", 1),
        ((15, 6, 4), "float6_e2m3fnx4", 3),
        ((2, 32, 3), "float32x3", 12),
    ] {
        let array = import(&tensor(&[2], &[1]).with(|it| it.dtype = dtype)).unwrap();
        assert_eq!(array.dtype().to_string(), name);
        assert_eq!(
            (name.parse(), array.dtype().size()),
            (Ok(array.dtype()), size)
        );
        assert_eq!(round_trip(&array).dtype(), array.dtype());
    }
    let padded = tensor(&[2], &[1]).with(|it| {
        (it.dtype, it.flags) = ((17, 4, 1), DlpackFlags::IS_SUBBYTE_TYPE_PADDED);
    });
    let dtype = round_trip(&import(&padded).unwrap()).dtype();
    assert_eq!((dtype.size(), dtype.lanes()), (1, 1));
}

#[test]
fn read_only_and_repeating_tensors_are_no_destinations() {
    let import = |tensor: &Foreign| {
        // SAFETY: both imports fail.
        let refused = unsafe { Array::from_dlpack(tensor.versioned(), Ready::Now) }.unwrap_err();
        let error = refused.error().clone();
        assert_eq!(tensor.deleted(), 0);
        // SAFETY: the tensor is valid, and nothing writes it.
        unsafe { SharedArray::from_dlpack(refused.into_inner(), Ready::Now) }.unwrap();
        assert_eq!(tensor.deleted(), 1);
        error
    };
    let read_only = tensor(&[4], &[1]).with(|it| it.flags = DlpackFlags::READ_ONLY);
    assert_eq!(import(&read_only), Error::ReadOnly);
    let error = import(&tensor(&[4], &[0]));
    assert!(matches!(
        error,
        Error::Layout(LayoutError::NotUnique { .. })
    ));
}

#[test]
fn writes_reach_the_foreign_memory() {
    let mut data = [0u32; 4];
    let tensor = Foreign::new(data.as_mut_ptr(), &[2], &[2]);
    // SAFETY: the tensor lies in `data`, which is left alone until it is dropped.
    let array = unsafe { Array::from_dlpack(tensor.legacy(), Ready::Now) };
    array.unwrap().into_typed().unwrap().fill(9u32).unwrap();
    assert_eq!((data, tensor.deleted()), ([9, 0, 9, 0], 1));
}

#[test]
fn exports_say_whether_they_are_writable() {
    let array = || Array::from_vec(vec![1u8, 2], &[2]).unwrap();
    let given: versioned::Dlpack = array().into_dlpack(Ready::Now).unwrap();
    assert_eq!(given.flags(), DlpackFlags::empty());
    let shared: versioned::Dlpack = array().into_shared().to_dlpack(Ready::Now).unwrap();
    assert_eq!(shared.flags(), DlpackFlags::READ_ONLY);
    let old: Result<legacy::Dlpack> = array().into_shared().to_dlpack(Ready::Now);
    assert!(old.err().unwrap().to_string().contains("read-only"));
}

#[test]
fn byte_strides_are_not_exported() {
    let rows = Array::from_vec(vec![0u8; 56], &[2, 28]).unwrap();
    let rows = rows.slice(s![.., ..24]).unwrap().repack::<u64>(1).unwrap();
    assert_eq!(
        rows.layout(),
        &Layout::byte_strided(&[2, 3], &[28, 8], 8).unwrap()
    );
    let tensor: Result<versioned::Dlpack, _> = rows.into_dlpack(Ready::Now);
    let refused = tensor.err().unwrap();
    let error = refused.to_string();
    assert_eq!(refused.into_inner().view().to_vec().unwrap(), [0; 6]);
    assert!(
        error.contains("28") && error.contains("elements"),
        "{error}"
    );
}

#[test]
fn an_array_that_the_legacy_struct_cannot_describe_is_given_back() {
    let padded = "float4_e2m1fn".parse().unwrap();
    let array = Array::zeros_dyn(&[2], padded, restride::Order::C, restride::Place::Host).unwrap();
    let tensor: Result<legacy::Dlpack, _> = array.into_dlpack(Ready::Now);
    assert_eq!(tensor.err().unwrap().into_inner().shape(), [2]);
}

#[test]
fn the_deleter_runs_once_after_the_last_owner_on_any_thread() {
    let tensor = tensor(&[4], &[1]);
    let array = import(&tensor).unwrap();
    let exported: versioned::Dlpack = array.flip(0).unwrap().to_dlpack(Ready::Now).unwrap();
    drop(array);
    assert_eq!(tensor.deleted(), 0);
    std::thread::spawn(move || drop(exported)).join().unwrap();
    assert_eq!(tensor.deleted(), 1);
}

#[test]
fn a_fixed_view_names_the_expected_and_the_found() {
    let array = import(&tensor(&[2, 3], &[1, 2])).unwrap();
    let fixed = array.view().to_fixed::<u32, 2>().unwrap();
    assert_eq!((fixed[[1, 2]], fixed.get([2, 0])), (5, None));
    let (expected, found) = (DType::F32, DType::U32);
    assert_eq!(
        array.view().to_fixed::<f32, 2>().unwrap_err(),
        Error::DType { expected, found }
    );
    assert_eq!(
        array.view().to_fixed::<u32, 3>().unwrap_err(),
        Error::Layout(LayoutError::RankMismatch {
            expected: 3,
            found: 2
        })
    );
    let odd = import(&tensor(&[2], &[1]).with(|it| it.byte_offset = 2)).unwrap();
    assert_eq!(
        odd.view().to_fixed::<u32, 1>().unwrap_err(),
        Error::Alignment {
            expected: 4,
            found: 2
        }
    );
    let remote = import(&tensor(&[0], &[1]).with(|it| it.device = (2, 1))).unwrap();
    assert_eq!(
        remote.view().to_fixed::<u32, 1>().unwrap_err(),
        Error::NotOnHost(Memory::Device(1))
    );
}
