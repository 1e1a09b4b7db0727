//! The model finds what it claims to find, in programs that call the driver wrongly.

use restride_tests::cuda::{Context, ForeignStream, relaxed, turn};
use restride_tests::{ask, call, code, driver};

/// What the model finds in `program`, which gets a pooled word and two streams, of which the
/// first has just written it.
fn fault(program: impl FnOnce(usize, [*mut std::ffi::c_void; 2])) -> String {
    let _context = Context::primary(0);
    let streams = [0; 2].map(|_| ForeignStream::new(0, false));
    let word = ask!(cuMemAllocAsync(4usize, streams[0].as_raw()));
    call!(cuMemsetD8Async(word, 1u8, 4usize, streams[0].as_raw()));
    program(word, streams.each_ref().map(|stream| stream.as_raw()));
    restride_model::take_fault().unwrap_or_default()
}

#[test]
fn races_and_stale_memory_are_faults() {
    let _turn = turn();
    if !driver::is_model() {
        return eprintln!("skipped: a GPU does not report these");
    }
    let write = |word: usize, stream| _ = code!(cuMemsetD8Async(word, 2u8, 4usize, stream));
    assert!(fault(|word, [_, second]| write(word, second)).contains("not ordered"));
    let ordered = fault(|word, [first, second]| {
        let event = ask!(cuEventCreate(0u32));
        call!(cuEventRecord(event, first));
        call!(cuStreamWaitEvent(second, event, 0u32));
        write(word, second);
    });
    assert_eq!(ordered, "");
    assert!(fault(|word, _| call!(cuMemFree_v2(word))).contains("after it was freed"));
    let late = fault(|word, [first, _]| {
        call!(cuMemFreeAsync(word, first));
        write(word, first);
    });
    assert!(late.contains("after it was freed"));
    let gone = fault(|word, _| {
        let raw = ForeignStream::new(0, false).as_raw();
        write(word, raw);
    });
    assert!(gone.contains("does not exist"), "{gone}");
}

/// This also runs on a GPU, which holds the model to the driver's own answers.
#[test]
fn captures_forbid_what_the_driver_forbids() {
    let (_turn, other) = turn();
    let (_context, other) = (Context::primary(0), other.as_raw());
    let (outside, inside) = (ask!(cuEventCreate(2u32)), ask!(cuEventCreate(2u32)));
    call!(cuEventRecord(outside, other));
    let status = |stream: usize| {
        code!(cuStreamGetCaptureInfo_v2(
            stream, &mut 0u32, 0usize, 0usize, 0usize, 0usize
        ))
    };
    type Call<'a> = &'a dyn Fn(*mut std::ffi::c_void) -> u32;
    // Whether the stream blocks, whether the thread is relaxed, the call, its code, and whether it spoils.
    let rows: [(bool, bool, Call, u32, bool); 10] = [
        (
            false,
            false,
            &|_| code!(cuStreamSynchronize(other)),
            900,
            true,
        ),
        (
            false,
            true,
            &|_| code!(cuStreamSynchronize(other)),
            0,
            false,
        ),
        (false, false, &|_| code!(cuEventQuery(outside)), 900, true),
        (
            false,
            true,
            &|own| code!(cuStreamSynchronize(own)),
            900,
            true,
        ),
        (false, true, &|_| code!(cuCtxSynchronize()), 900, true),
        (
            false,
            true,
            &|own| code!(cuStreamWaitEvent(own, outside, 0u32)),
            905,
            true,
        ),
        (
            false,
            true,
            &|own| code!(cuEventRecord(inside, own)) + code!(cuEventQuery(inside)),
            907,
            true,
        ),
        (
            true,
            true,
            &|_| code!(cuEventRecord(inside, 1usize)),
            906,
            true,
        ),
        (true, true, &|_| status(1), 906, false),
        (
            true,
            true,
            &|_| code!(cuMemFreeHost(ask!(cuMemHostAlloc(1usize, 1u32)))),
            0,
            false,
        ),
    ];
    for (row, (blocking, is_relaxed, call, code, spoils)) in rows.into_iter().enumerate() {
        let stream = ForeignStream::new(0, blocking);
        call!(cuStreamBeginCapture_v2(stream.as_raw(), 0u32));
        let call = || call(stream.as_raw());
        let found = if is_relaxed { relaxed(call) } else { call() };
        let ended = code!(cuStreamEndCapture(stream.as_raw(), &mut 0usize));
        assert_eq!((found, ended != 0), (code, spoils), "row {row}");
    }
}
