//! A program that stays on the host, or asks for a GPU that is not there.

#![cfg(target_os = "linux")]

use restride::cuda::{Stream, device_count};
use restride::{Array, Error, Memory, Place};
use restride_tests::Foreign;

#[test]
fn the_driver_is_loaded_only_when_a_gpu_is_asked_for() {
    let is_mapped = || {
        std::fs::read_to_string("/proc/self/maps")
            .unwrap()
            .contains("libcuda")
    };
    // `cust` links it.
    let linked = is_mapped();
    let values = vec![7u32; 1 << 20];
    let tensor = Foreign::new(values.as_ptr(), &[1 << 20], &[1]).with(|it| it.device = (3, 0));
    // SAFETY: the fields are true, but for the label that the import corrects.
    let src = unsafe { tensor.import() }
        .unwrap()
        .into_typed::<u32>()
        .unwrap();
    let mut dst = Array::zeros(&[1 << 20], Place::Host).unwrap();
    dst.copy_from(&src.flip(0).unwrap()).unwrap();
    assert_eq!((src.memory(), dst.view().get(&[5])), (Memory::Host, Ok(7)));
    assert_eq!(is_mapped(), linked);

    if device_count() == 0 && !is_mapped() {
        let error = Stream::new(0).unwrap_err();
        assert!(matches!(error, Error::NoDriver(_)), "{error:?}");
        assert!(
            error.to_string().contains("libcuda.so.1") && error.to_string().contains("install")
        );
    }
}
