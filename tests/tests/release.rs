//! When memory goes: never before its work, and with no wait for other work.

use std::sync::Arc;

use restride::cuda::{Host, Stream};
use restride::dlpack::Ready;
use restride::dlpack::dlpark::versioned::Dlpack;
use restride::{Array, DType, Description, Error, Order, Place, SharedArray, Tensor};
use restride_tests::cuda::{
    Context, ForeignStream, Graph, SIDE, assert_transposed, eventually, hold, hold_raw, is_busy,
    square, stall, turn,
};
use restride_tests::{Foreign, ask, call, code};

fn free_bytes() -> usize {
    let (_context, mut free, mut total) = (Context::primary(0), 0usize, 0usize);
    call!(cuMemGetInfo_v2(&raw mut free, &raw mut total));
    free
}

fn bytes<'p>(count: usize, place: impl Into<Place<'p>>) -> Array {
    Array::empty_dyn(&[count], DType::U8, Order::C, place).unwrap()
}

#[test]
fn a_source_that_is_dropped_early_outlives_the_copy() {
    let (_turn, home) = turn();
    let busy = Stream::new(0).unwrap();
    for place in [
        Place::Device(&home),
        Place::Pinned(&home),
        Place::Managed(&home),
    ] {
        let (src, mut dst) = (square(4, place), square(0, &busy));
        stall(&busy);
        dst.copy_from(&src.view().transpose()).unwrap();
        drop(src);
        let _reused = square(1000, place);
        assert_transposed(dst.view(), 4);
    }
}

#[test]
fn a_source_outlives_its_copy_on_a_stream_that_a_capture_hides() {
    let (_turn, own) = turn();
    let (legacy, blocking) = (Stream::legacy(0).unwrap(), ForeignStream::new(0, true));
    for (stream, capturing) in [(&legacy, &*blocking), (&own, &own)] {
        let (pinned, mut dst) = (square(4, Place::Pinned(stream)), square(0, stream));
        let tensor = Foreign::new(pinned.as_ptr(), &[SIDE as i64; 2], &[SIDE as i64, 1]);
        // SAFETY: `pinned` is idle and outlives the copy.
        let src = unsafe { tensor.import() }.unwrap().into_typed().unwrap();
        dst.copy_from(&src.transpose()).unwrap();
        let held = hold(stream);
        dst.copy_from(&src.transpose()).unwrap();
        Graph::capture(capturing, || {
            drop(src);
            std::thread::sleep(std::time::Duration::from_millis(20));
            assert_eq!(tensor.deleted(), 0);
            drop(held);
        });
        if restride_tests::driver::is_model() {
            // The model passes a hold only when something waits.
            restride_tests::driver::spared(|| stream.synchronize()).unwrap();
        }
        // No further call is needed.
        eventually(|| tensor.deleted() == 1);
        assert_transposed(dst.view(), 4);
    }
}

#[test]
fn a_drop_spoils_no_capture_and_waits_for_no_other_stream() {
    let (_turn, home) = turn();
    let [side, unrelated] = [0; 2].map(|_| Stream::new(0).unwrap());
    let legacy = Stream::legacy(0).unwrap();
    for (size, blocking) in [(1 << 10, false), (80 << 20, true), (1200 << 20, false)] {
        let export = |stream, ready| -> Dlpack { bytes(size, stream).into_dlpack(ready).unwrap() };
        let exported = [export(&home, Ready::On(&side)), export(&legacy, Ready::Now)];
        let places = [
            Place::Pinned(&home),
            Place::Managed(&home),
            Place::Device(&legacy),
        ];
        let arrays = places.map(|place| bytes(size.min(80 << 20), place));
        [&home, &side, &legacy]
            .iter()
            .for_each(|it| it.synchronize().unwrap());
        let capturing = ForeignStream::new(0, blocking);
        let held = hold(&unrelated);
        let start = std::time::Instant::now();
        Graph::capture(&capturing, || {
            drop((exported, arrays));
            // The hold ends by itself only after five seconds.
            assert!(held.send(()).is_ok(), "waited for {:?}", start.elapsed());
        });
        restride::tuning::reclaim();
    }
}

#[test]
fn an_export_outlives_its_consumer_on_any_stream() {
    let (_turn, home) = turn();
    let _context = Context::primary(0);
    for (size, names_it) in [(1 << 20, true), (80 << 20, true), (80 << 20, false)] {
        let (array, consumer) = (bytes(size, &home), ForeignStream::new(0, false));
        let address = array.as_ptr();
        let ready = if names_it {
            Ready::On(&consumer)
        } else {
            Ready::Now
        };
        let tensor: Dlpack = array.into_dlpack(ready).unwrap();
        stall(&consumer);
        call!(cuMemsetD8Async(address, 9u8, 64usize, consumer.as_raw()));
        drop((consumer, tensor));
        let mut next = bytes(size, &home).into_typed::<u8>().unwrap();
        let mut head = next.view_mut().slice(restride::s![..64]).unwrap();
        head.fill(1).unwrap();
        restride::tuning::reclaim();
        assert_eq!(head.view().to_vec().unwrap(), [1; 64]);
    }
}

#[test]
fn an_import_outlives_the_consumer_that_it_is_exported_to() {
    let (_turn, kept) = turn();
    let (_context, foreign) = (Context::primary(0), ForeignStream::new(0, false));
    let (device, pinned) = (square(0, &kept), square(0, Place::Pinned(&kept)));
    for (owner, label, ready, stream) in [
        (&device, 2, Ready::On(&kept), &kept),
        (&device, 2, Ready::On(&foreign), &foreign),
        (&pinned, 3, Ready::Now, &kept),
    ] {
        kept.synchronize().unwrap();
        let tensor = Foreign::new(owner.as_ptr(), &[4], &[1]).with(|it| it.device = (label, 0));
        // SAFETY: the owner is idle and outlives the tensor.
        let array = unsafe { SharedArray::from_dlpack(tensor.versioned(), ready) }.unwrap();
        let exported: Dlpack = array.to_dlpack(ready).unwrap();
        array.into_typed::<u32>().unwrap().view().to_vec().unwrap();
        let held = hold(stream);
        drop(exported);
        std::thread::sleep(std::time::Duration::from_millis(20));
        assert_eq!(tensor.deleted(), 0, "{ready:?}");
        drop(held);
        stream.synchronize().unwrap();
        eventually(|| tensor.deleted() == 1);
    }
}

#[test]
fn an_owner_waits_for_a_raw_stream_that_has_begun_to_capture() {
    let _turn = turn();
    let (stream, owner) = (ForeignStream::new(0, false), Arc::new(()));
    let held = hold(&stream);
    Graph::capture(&stream, || {
        stream.keep_alive(owner.clone(), 1).unwrap();
        assert_eq!(Arc::strong_count(&owner), 2);
        drop(held);
    });
    eventually(|| Arc::strong_count(&owner) == 1);
}

#[test]
fn freed_memory_goes_back_to_other_allocators() {
    let (_turn, stream) = turn();
    let (_context, other) = (Context::primary(0), Stream::new(0).unwrap());
    let size = free_bytes() / 5 * 3;
    for way in [
        "idle",
        "busy",
        "elsewhere",
        "exported",
        "exposed",
        "addressed",
    ] {
        let mut array = bytes(size, &stream).into_typed::<u8>().unwrap();
        let mut head = array.view_mut().slice(restride::s![..64]).unwrap();
        let src = Array::<u8>::zeros(&[64], &stream).unwrap();
        head.copy_with(&src, if way == "elsewhere" { &other } else { &stream })
            .unwrap();
        match way {
            "idle" => stream.synchronize().unwrap(),
            "busy" => stall(&stream),
            "exposed" => _ = (stream.as_raw(), stall(&stream)),
            "addressed" => _ = array.as_ptr(),
            _ => {}
        }
        if way == "exported" {
            let _: Dlpack = array.into_dlpack(Ready::On(&other)).unwrap();
            // A busy machine may keep the background thread from it for longer than a drop waits.
            eventually(|| free_bytes() > size);
        } else if way == "addressed" {
            drop(array);
            eventually(|| free_bytes() > size);
        } else {
            drop(array);
        }
        let mut theirs = 0usize;
        assert_eq!(code!(cuMemAlloc_v2(&raw mut theirs, size)), 0, "{way}");
        call!(cuMemFree_v2(theirs));
    }

    let before = free_bytes();
    drop([0; 20].map(|_| bytes(30 << 20, &stream)));
    eventually(|| free_bytes() + (160 << 20) > before);
}

#[test]
fn waiting_memory_is_bounded_and_one_stream_holds_up_no_other() {
    let (_turn, stream) = turn();
    let (unrelated, owners) = (Stream::new(0).unwrap(), Arc::new(()));
    let held = hold(&unrelated);
    unrelated.keep_alive((), 1 << 20).unwrap();
    stream.keep_alive(owners.clone(), 1 << 20).unwrap();
    stream.keep_alive(owners.clone(), 3 << 30).unwrap();
    eventually(|| Arc::strong_count(&owners) == 1);
    assert!(is_busy(&unrelated));
    drop(held);

    stall(&stream);
    for _ in 0..8 {
        stream.keep_alive(owners.clone(), 300 << 20).unwrap();
        assert!(Arc::strong_count(&owners) <= 4);
    }
}

#[test]
fn the_bound_holds_while_a_drain_is_still_to_come() {
    let (_turn, stream) = turn();
    let (_context, slow) = (Context::primary(0), Stream::new(0).unwrap());
    let (owner, owners) = (square(0, &slow), Arc::new(()));
    let tensor = Foreign::new(owner.as_ptr(), &[4], &[1]).with(|it| it.device = (2, 0));
    // SAFETY: the owner outlives the tensor.
    let array = unsafe { SharedArray::from_dlpack(tensor.versioned(), Ready::On(&slow)) }.unwrap();
    // Its release will wait for that stream, and then for the whole GPU.
    let (held, consumer) = (hold(&slow), Stream::new(0).unwrap());
    let exported: Dlpack = array.to_dlpack(Ready::On(&consumer)).unwrap();
    drop((array, exported));
    stall(&stream);
    for _ in 0..8 {
        stream.keep_alive(owners.clone(), 300 << 20).unwrap();
        assert!(Arc::strong_count(&owners) <= 4);
    }
    drop(held);
    consumer.synchronize().unwrap();
    eventually(|| tensor.deleted() == 1);
}

#[test]
fn drops_on_the_legacy_stream_spoil_no_capture_that_another_thread_begins() {
    let _turn = turn();
    let (legacy, blocking) = (Stream::legacy(0).unwrap(), ForeignStream::new(0, true));
    for _ in 0..20 {
        let arrays = Vec::from_iter((0..100).map(|_| bytes(64, &legacy)));
        std::thread::scope(|scope| {
            let dropper = scope.spawn(|| drop(arrays));
            while !dropper.is_finished() {
                Graph::capture(&blocking, || {});
            }
        });
    }
}

/// The legacy stream, two of the library's with the handle in and out, and one that another crate owns.
fn kept_streams() -> [Stream; 4] {
    let (legacy, foreign) = (Stream::legacy(0).unwrap(), ForeignStream::new(0, false));
    // SAFETY: the owner destroys the stream.
    let owned = unsafe { Stream::from_owner(foreign.as_raw(), 0, Arc::new(foreign)) };
    let [private, exposed] = [0; 2].map(|_| Stream::new(0).unwrap());
    exposed.as_raw();
    [legacy, private, exposed, owned.unwrap()]
}

#[test]
fn a_loop_on_a_busy_stream_reuses_its_temporaries() {
    let _turn = turn();
    for stream in kept_streams() {
        let (before, held) = (free_bytes(), hold(&stream));
        (0..20).for_each(|_| drop(bytes(40 << 20, &stream)));
        assert!(free_bytes() + (200 << 20) > before, "{stream:?}");
        drop(held);
        stream.synchronize().unwrap();
        restride::tuning::reclaim();
    }
}

#[test]
fn an_array_outlives_work_that_uses_its_address_on_its_stream() {
    let (_turn, other) = turn();
    let _context = Context::primary(0);
    let foreign = ForeignStream::new(0, false);
    for stream in kept_streams().into_iter().chain([foreign.clone()]) {
        for (size, is_reused) in [(1 << 20, true), (1 << 20, false), (80 << 20, false)] {
            let array = bytes(size, &stream);
            stream.synchronize().unwrap();
            stall(&stream);
            call!(cuMemsetD8Async(
                array.as_ptr(),
                9u8,
                64usize,
                stream.as_raw()
            ));
            drop(array);
            let next = bytes(size, if is_reused { &stream } else { &other });
            let mut next = next.into_typed::<u8>().unwrap();
            let mut head = next.view_mut().slice(restride::s![..64]).unwrap();
            head.fill(1).unwrap();
            stream.synchronize().unwrap();
            assert_eq!(head.view().to_vec().unwrap(), [1; 64]);
        }
    }
}

#[test]
fn a_source_outlives_a_replay_on_its_stream() {
    let (_turn, stream) = turn();
    let (src, mut dst) = (square(3, &stream), square(0, &stream));
    let graph = Graph::capture(&stream, || dst.copy_from(&src.view().transpose()).unwrap());
    stall(&stream);
    // SAFETY: both arrays are alive, and used on this stream alone.
    unsafe { graph.launch(&stream) };
    drop(src);
    let _reused = square(1000, &Stream::new(0).unwrap());
    assert_transposed(dst.view(), 3);
}

/// Pinned memory that names no stream, so that a scope's end waits for its work.
struct Streamless(Array<u32>);

// SAFETY: it describes its own array, which no work writes.
unsafe impl Tensor for Streamless {
    type Element = u32;

    fn describe(&self) -> restride::Result<Description> {
        let (it, layout) = (&self.0, self.0.layout().clone());
        Ok(Description::new(
            it.as_ptr(),
            layout,
            it.dtype(),
            it.memory(),
        ))
    }
}

#[test]
fn a_source_outlives_a_copy_that_overtakes_another_threads_use() {
    let (_turn, stream) = turn();
    let (src, mut dst, mut first) = (square(3, &stream), square(0, &stream), square(0, &stream));
    let pinned = Streamless(square(0, Place::Pinned(&stream)));
    let waited_for = restride::View::of(&pinned).unwrap();
    stream.as_raw();
    let held = hold(&stream);
    let late = std::thread::scope(|threads| {
        let other = threads.spawn(|| {
            std::thread::sleep(std::time::Duration::from_millis(50));
            let late = hold(&stream);
            dst.copy_from(&src.view().transpose()).unwrap();
            drop(held);
            late
        });
        // The event is recorded for `first`, and comes to `src` only after the wait.
        let lent = stream.scope(|scope| {
            scope.write::<u32, 2>(&mut first)?;
            scope.read::<u32, 2>(&waited_for)?;
            scope.read::<u32, 2>(&src).map(drop)
        });
        lent.map(|()| other.join().unwrap()).unwrap()
    });
    drop(src);
    let _reused = square(1000, &Stream::new(0).unwrap());
    drop(late);
    assert_transposed(dst.view(), 3);
}

#[test]
fn an_allocation_that_is_kept_many_times_counts_once() {
    let (_turn, stream) = turn();
    let (streams, owners) = (std::slice::from_ref(&stream), Arc::new(()));
    let foreign = restride::cuda::Foreign {
        given: None,
        streams,
        host: Host::Absent,
    };
    let keep = |start: usize| foreign.keep(owners.clone(), vec![start..start + (600 << 20); 2]);
    let held = hold(&stream);
    (0..5).for_each(|_| keep(0));
    assert!(is_busy(&stream) && Arc::strong_count(&owners) == 6);
    stall(&stream);
    drop(held);
    keep(1 << 40);
    assert!(!is_busy(&stream));
}

#[test]
fn no_failed_call_lets_an_owner_go_early() {
    let (_turn, stream) = turn();
    let _context = Context::primary(0);
    for (call, bytes) in (0..12).flat_map(|call| [(call, 1), (call, 3 << 30)]) {
        let (held, owner) = (
            hold_raw(
                stream.as_raw() as usize,
                std::time::Duration::from_millis(40),
            ),
            Arc::new(()),
        );
        restride_model::reseed(0, Some(call));
        stream.keep_alive(owner.clone(), bytes).unwrap();
        // The gate's end is gone once the stream has passed it.
        assert!(
            Arc::strong_count(&owner) == 2 || held.send(()).is_err(),
            "call {call}"
        );
        restride_model::reseed(0, None);
        drop(held);
        restride::tuning::reclaim();
    }
}

#[test]
#[cfg(unix)]
fn a_forked_child_exits_cleanly() {
    let (_turn, stream) = turn();
    let (device, pinned) = (square(1, &stream), square(2, Place::Pinned(&stream)));
    stall(&stream);
    stream.keep_alive((), 1).unwrap();
    // SAFETY: the child takes no lock of a library that is not ready for a fork.
    let child = unsafe { libc::fork() };
    if child == 0 {
        let worked = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            assert_eq!(Stream::new(0), Err(Error::Forked));
            assert_eq!(device.view().to_vec(), Err(Error::Forked));
            assert_eq!(pinned.view().get(&[0, 0]), Err(Error::Forked));
            assert_eq!(square(5, Place::Host).view().get(&[0, 1]), Ok(6));
            drop((device, pinned, stream));
            restride::bindings::finish_releases();
        }));
        // SAFETY: it ends the child, which must not go back to the test harness.
        unsafe { libc::_exit(worked.is_err().into()) };
    }
    let mut status = -1;
    // SAFETY: it writes only `status`.
    eventually(|| unsafe { libc::waitpid(child, &raw mut status, libc::WNOHANG) } == child);
    assert_eq!(status, 0);
}

#[test]
fn running_out_of_device_memory_is_an_error() {
    let (_turn, stream) = turn();
    let _context = Context::primary(0);
    let theirs = ask!(cuMemAlloc_v2(free_bytes() / 5 * 3));
    for size in [1 << 42, free_bytes() + (200 << 20)] {
        assert!(matches!(
            Array::<u8>::zeros(&[size], &stream),
            Err(Error::OutOfMemory { .. })
        ));
    }
    call!(cuMemFree_v2(theirs));
    assert_eq!(square(8, &stream).view().to_vec().unwrap()[1], 9);
}
