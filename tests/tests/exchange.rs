//! GPU memory that comes and goes by DLPack.

use restride::cuda::Stream;
use restride::dlpack::Ready;
use restride::dlpack::dlpark::versioned::Dlpack;
use restride::{Array, Error, Memory, Place, SharedArray, View};
use restride_tests::Foreign;
use restride_tests::cuda::{SIDE, assert_transposed, eventually, is_busy, square, stall, turn};

/// A tensor over the elements of `array`, with the given device label.
fn foreign(array: &Array<u32>, device: (u32, i32)) -> Foreign {
    Foreign::new(array.as_ptr(), &[SIDE as i64; 2], &[SIDE as i64, 1]).with(|it| it.device = device)
}

#[test]
fn an_export_is_ready_where_it_says() {
    let (_turn, first) = turn();
    let second = Stream::new(0).unwrap();
    let legacy = Stream::legacy(0).unwrap();
    // SAFETY: the per-thread default stream is always there.
    let per_thread = unsafe { Stream::from_raw(2 as _, 0) }.unwrap();
    for consumer in [None, Some(&second), Some(&legacy), Some(&per_thread)] {
        let (src, mut array, mut dst) = (square(7, &first), square(0, &first), square(0, &second));
        stall(&first);
        array.copy_from(&src).unwrap();
        let ready = consumer.map_or(Ready::Now, Ready::On);
        let tensor: Dlpack = array.into_dlpack(ready).unwrap();
        assert_eq!(is_busy(&first), consumer.is_some());
        // SAFETY: it is our own export.
        let array = unsafe { Array::from_dlpack(tensor, ready) }.unwrap();
        dst.copy_from(&array.into_typed().unwrap().transpose())
            .unwrap();
        assert_transposed(dst.view(), 7);
    }
}

#[test]
fn the_deleter_waits_for_the_copy_and_the_caller_does_not() {
    let (_turn, stream) = turn();
    let (owner, mut dst) = (square(2, &stream), square(0, &stream));
    stream.synchronize().unwrap();
    let tensor = foreign(&owner, (2, 0));
    // SAFETY: `owner` is idle and outlives the copy.
    let src = unsafe { tensor.import() }
        .unwrap()
        .into_typed::<u32>()
        .unwrap();
    stall(&stream);
    dst.copy_from(&src.transpose()).unwrap();
    drop(src);
    assert_eq!((tensor.deleted(), is_busy(&stream)), (0, true));
    assert_transposed(dst.view(), 2);
    eventually(|| tensor.deleted() == 1);
}

#[test]
fn wrong_labels_are_errors_and_the_context_survives() {
    let (_turn, stream) = turn();
    let (host, device) = (square(0, Place::Host), square(1, &stream));
    let pinned = square(0, Place::Pinned(&stream));
    // SAFETY: no element of these imports is used.
    let import =
        |tensor: Foreign| unsafe { tensor.import() }.map(|array: SharedArray| array.memory());
    let mislabelled = |expected, found| Err(Error::Mislabelled { expected, found });
    let gpu = Memory::Device;
    assert_eq!(
        import(foreign(&host, (2, 0))),
        mislabelled(gpu(0), Memory::Host)
    );
    assert_eq!(
        import(foreign(&device, (1, 0))),
        mislabelled(Memory::Host, gpu(0))
    );
    assert_eq!(
        import(foreign(&device, (2, 1))),
        mislabelled(gpu(1), gpu(0))
    );
    assert!(import(foreign(&device, (2, 0)).with(|it| it.strides[0] = 1 << 40)).is_err());
    assert_eq!(import(foreign(&pinned, (1, 0))), Ok(Memory::Pinned));
    assert_eq!(import(foreign(&host, (3, 0))), Ok(Memory::Host));

    let mut dst = square(0, &stream);
    // SAFETY: the copy is refused before any element is used.
    let far = unsafe {
        View::from_raw(
            device.as_ptr(),
            device.layout().clone(),
            device.dtype(),
            gpu(1),
        )
    };
    let far = far.unwrap().into_typed().unwrap();
    let mut host = square(0, Place::Host);
    assert_eq!(host.copy_with(&far, &stream), Err(Error::TwoDevices(0, 1)));
    dst.copy_from(&device.view().transpose()).unwrap();
    assert_transposed(dst.view(), 1);
}
