//! Bad, large, changing and overlapping indices.

use restride::{Array, Batch, DType, Error, Layout, Operation, Order, Place, View, ViewMut, s};
use restride_tests::cuda::{Graph, stall, turn};
use restride_tests::driver;

fn array<T: bytemuck::Pod>(values: &[T], place: Place) -> Array<T> {
    let host = Array::from_vec(values.to_vec(), &[values.len()]).unwrap();
    host.view().to_array(Order::C, place).unwrap()
}

#[test]
fn a_bad_index_on_the_host_is_an_error_before_any_write() {
    let (_turn, stream) = turn();
    for place in [Place::Host, Place::Device(&stream)] {
        let (src, mut dst) = (array(&[999, 1, 2], place), array(&[7, 7], place));
        let src = src.view().slice(s![1..]).unwrap();
        for listed in [Place::Host, Place::Pinned(&stream)] {
            let error = dst
                .gather_from(&src, 0, &array(&[0, -3], listed))
                .unwrap_err();
            assert!(
                matches!(
                    error,
                    Error::Index {
                        position: 1,
                        value: -3,
                        extent: 2,
                        earlier: false,
                        ..
                    }
                ),
                "{error}"
            );
            let error = dst
                .scatter_from(&src, 0, &array(&[1, -1], listed))
                .unwrap_err();
            assert!(matches!(error, Error::RepeatedIndex(0, 1)), "{error}");
            let error = dst
                .scatter_from(&src, 0, &array(&[0, u32::MAX], listed))
                .unwrap_err();
            assert!(
                matches!(
                    error,
                    Error::Index {
                        value: 0xffff_ffff,
                        ..
                    }
                ),
                "{error}"
            );
        }
        let two = array(&[0, 1], place);
        assert!(matches!(
            dst.gather_from(&src, 1, &two),
            Err(Error::Layout(_))
        ));
        assert!(matches!(
            dst.gather_from(&src, 0, &array(&[0], place)),
            Err(Error::Operand { .. })
        ));
        assert!(matches!(
            dst.gather_from(&src, 0, &array(&[0u8; 2], place)),
            Err(Error::Operand { .. })
        ));
        assert!(matches!(
            dst.gather_from(&src.slice(s![..0]).unwrap(), 0, &two),
            Err(Error::Index { .. })
        ));
        assert_eq!(dst.view().to_vec().unwrap(), [7, 7]);
    }
}

#[test]
fn a_bad_index_on_a_gpu_leaves_its_slice_and_is_reported_once() {
    let (_turn, stream) = turn();
    let place = Place::Device(&stream);
    for width in [1, 1000] {
        let src = array(&Vec::from_iter(0..256 * width), place)
            .reshape(&[256, width as usize])
            .unwrap();
        for bad in [65535, 256, -257, i64::MAX, i64::MIN] {
            let mut dst = Array::<i32>::zeros(&[3, width as usize], place).unwrap();
            dst.fill(-1).unwrap();
            dst.gather_from(&src, 0, &array(&[5, bad, -1], place))
                .unwrap();
            let error = stream.synchronize().unwrap_err();
            assert!(
                matches!(error, Error::Index { position: 1, value, extent: 256, earlier: true, .. } if value == bad),
                "{error}"
            );
            let expected = (5 * width..6 * width)
                .chain(vec![-1; width as usize])
                .chain(255 * width..256 * width);
            assert_eq!(dst.view().to_vec().unwrap(), Vec::from_iter(expected));
        }
    }
    // The same holds along the fastest axis, which has a kernel of its own.
    let (src, mut bad) = (
        array(&[3u8; 800], place).reshape(&[8, 100]).unwrap(),
        [0; 100],
    );
    bad[40] = 100;
    let found = src.view().gather_to(1, &array(&bad, place), place).unwrap();
    assert!(matches!(
        stream.synchronize(),
        Err(Error::Index { position: 40, .. })
    ));
    assert_eq!(
        found
            .view()
            .slice(s![-1, 39..42])
            .unwrap()
            .to_vec()
            .unwrap(),
        [3, 0, 3]
    );
    // Reading the result is a wait too.
    let mut dst = array(&[7, 7], place);
    dst.scatter_from(&array(&[1, 2], place), 0, &array(&[0, 2], place))
        .unwrap();
    assert!(matches!(
        dst.view().to_vec(),
        Err(Error::Index {
            side: "destination",
            value: 2,
            ..
        })
    ));
    assert_eq!(dst.view().to_vec().unwrap(), [1, 7]);
}

#[test]
fn offsets_pass_two_to_the_31() {
    const STRIDE: usize = 1_039_680;
    let (_turn, stream) = turn();
    for place in [Place::Host, Place::Device(&stream)] {
        // Pages of zeros that are never touched cost nothing, but the model would touch them.
        if driver::is_model() && !matches!(place, Place::Host) {
            continue;
        }
        let mut pool = match place {
            Place::Host => Array::from_vec(vec![0u8; 2067 * STRIDE], &[2067 * STRIDE]).unwrap(),
            _ => Array::<u8>::zeros(&[2067 * STRIDE], place).unwrap(),
        };
        pool.view_mut()
            .slice(s![2_147_978_880usize..2_147_978_884])
            .unwrap()
            .fill(9)
            .unwrap();
        let rows = pool
            .view()
            .reshape(&[2067, STRIDE])
            .unwrap()
            .slice(s![.., ..5])
            .unwrap();
        let found = rows
            .gather_to(0, &array(&[2066i32, 0], place), place)
            .unwrap();
        assert_eq!(
            found.view().to_vec().unwrap(),
            [9, 9, 9, 9, 0, 0, 0, 0, 0, 0]
        );
    }
}

#[test]
fn indices_in_the_destination_are_read_first() {
    let (_turn, stream) = turn();
    for place in [Place::Host, Place::Device(&stream)] {
        let order = Vec::from_iter((0..5000).map(|at| at * 7 % 5000));
        let all = array::<i32>(&order, place);
        stream.synchronize().unwrap();
        let (first, layout) = (all.as_ptr(), || Layout::c(&[5000], 4).unwrap());
        // SAFETY: the array is idle, and has no other use until the wait.
        let (mut dst, src) = unsafe {
            let dst = ViewMut::from_raw(first.cast_mut(), layout(), DType::I32, all.memory());
            (
                dst.unwrap(),
                View::from_raw(first, layout(), DType::I32, all.memory()).unwrap(),
            )
        };
        dst.gather_from(&src, 0, &src).unwrap();
        assert!(
            dst.view()
                .into_typed::<i32>()
                .unwrap()
                .to_vec()
                .unwrap()
                .into_iter()
                .eq((0..5000).map(|at| at * 49 % 5000))
        );
    }
}

#[test]
fn a_graph_of_layers_follows_new_indices() {
    let (_turn, stream) = turn();
    let place = Place::Device(&stream);
    let cache = array(&Vec::from_iter(0..24), place)
        .reshape(&[2, 6, 2])
        .unwrap();
    let (mut pages, mut out) = (
        array(&[0, 0], place),
        Array::<i32>::zeros(&[2, 2, 2], place).unwrap(),
    );
    let graph = Graph::capture(&stream, || {
        let mut batch = Batch::new();
        for (layer, dst) in (0..).zip(out.view_mut().into_axis_iter(0).unwrap()) {
            let src = cache.view().index_axis(0, layer).unwrap();
            batch
                .push_operation(dst, Operation::copy(&src).gather(0, &pages).skip_negative())
                .unwrap();
        }
        batch.run().unwrap();
    });
    for (now, expected) in [
        ([5, 1], [10, 11, 2, 3, 22, 23, 14, 15]),
        ([-1, 0], [10, 11, 0, 1, 22, 23, 12, 13]),
    ] {
        pages.copy_from(&array(&now, place)).unwrap();
        // SAFETY: the arrays are alive, and used on this stream alone.
        unsafe { graph.replay(&stream) };
        assert_eq!(out.view().to_vec().unwrap(), expected);
    }
}

#[test]
fn a_bad_index_in_a_batch_stops_every_pair() {
    let (src, mut dst) = (
        array(&[1, 2], Place::Host),
        Array::<i32>::zeros(&[2, 2], Place::Host).unwrap(),
    );
    let (bad, mut batch) = (array(&[0, 2], Place::Host), Batch::new());
    let mut rows = dst.view_mut().into_axis_iter(0).unwrap();
    batch.push(rows.next().unwrap(), &src.view()).unwrap();
    batch
        .push_operation(rows.next().unwrap(), Operation::copy(&src).gather(0, &bad))
        .unwrap();
    assert!(matches!(batch.run(), Err(Error::Pair(1, _))));
    drop((batch, rows));
    assert_eq!(dst.view().as_slice().unwrap(), [0; 4]);
}

#[test]
fn pinned_indices_are_read_after_the_streams_work_on_them() {
    let (_turn, stream) = turn();
    let (src, good) = (
        array(&[5, 6], Place::Device(&stream)),
        array(&[1, 0], Place::Device(&stream)),
    );
    let (mut pinned, mut dst) = (
        array(&[9, 9], Place::Pinned(&stream)),
        array(&[0, 0], Place::Host),
    );
    // SAFETY: the array outlives the view, and the stream orders the two.
    let listed = unsafe {
        View::from_raw(
            pinned.as_ptr(),
            pinned.layout().clone(),
            DType::I32,
            pinned.memory(),
        )
    }
    .unwrap();
    stall(&stream);
    pinned.copy_from(&good).unwrap();
    let mut batch = Batch::new();
    batch
        .push_operation(dst.view_mut(), Operation::copy(&src).gather(0, &listed))
        .unwrap();
    batch.run_with(&stream).unwrap();
    drop(batch);
    assert_eq!(dst.view().as_slice().unwrap(), [6, 5]);
}

#[test]
fn a_slice_of_more_words_than_a_launch_has_is_gathered() {
    let (_turn, stream) = turn();
    if driver::is_model() {
        return eprintln!("skipped: it needs RESTRIDE_DRIVER=system");
    }
    let mut src = Array::<u8>::zeros(&[2, (1 << 31) + 11], &stream).unwrap();
    src.view_mut().slice(s![1, -12..]).unwrap().fill(7).unwrap();
    let found = src
        .view()
        .gather_to(0, &array(&[1], Place::Host), &stream)
        .unwrap();
    assert_eq!(
        found
            .view()
            .slice(s![0, -13..-10])
            .unwrap()
            .to_vec()
            .unwrap(),
        [0, 7, 7]
    );
    assert!(found.view().index_axis(0, 0).unwrap() == src.view().index_axis(0, 1).unwrap());
}
