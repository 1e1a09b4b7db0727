//! Picks the stream and the way for a copy that involves a GPU.

use std::borrow::Cow;

use super::{Options, Request, Scratch, overlap};
use crate::gpu::driver::{Stream, pointer};
use crate::gpu::order::{Guard, guarded, keep_for_graph};
use crate::gpu::plan::{Launch, Route};
use crate::gpu::run::{self, peer, staged};
use crate::memory::Access;
use crate::problem::{DST, Pieces, SRC};
use crate::view::Side;
use crate::{Cache, Error, Memory, Order, Place, Result, SharedArray, View};

/// From this size on, it pays to ask whether host memory is pinned, and to
/// bring a source that repeats over the link just once.
pub(super) const LARGE: usize = 1 << 20;
/// Runs of fewer bytes than this are slow to write over the link.
const SHORT_RUN: usize = 32;

/// Whether the two sides lie in the memory of different GPUs.
#[inline]
pub(crate) fn two_gpus(memories: [Memory; 2]) -> bool {
    matches!(memories, [Memory::Device(dst), Memory::Device(src)] if dst != src)
}

/// Fails unless a copy between these memories can be given this stream.
#[inline]
pub(crate) fn check_stream(stream: &Stream, memories: [Memory; 2]) -> Result<()> {
    let devices = memories.map(Memory::device);
    match devices[0].or(devices[1]) {
        Some(device) if !devices.contains(&Some(stream.device())) => {
            Err(Error::TwoDevices(stream.device(), device))
        }
        _ => Ok(()),
    }
}

/// The stream for work on the GPU of the first side that has one: the `given` stream,
/// else a side's own, else the legacy one. Streams of other GPUs are passed over.
#[inline]
pub(crate) fn stream_for<'a>(
    given: Option<&'a Stream>,
    sides: [(Guard<'a>, Memory); 2],
) -> Result<Cow<'a, Stream>> {
    let device = sides[0].1.device().or(sides[1].1.device());
    let fits = |stream: &Cow<Stream>| device.is_none_or(|device| device == stream.device());
    let own = |(guard, memory): (Guard<'a>, Memory)| match guard {
        Guard::Tracked(tracker) if memory.needs_gpu() => tracker.home.as_ref().map(Cow::Borrowed),
        Guard::Queued(handle, _) => Some(Cow::Owned(handle.lend())),
        _ => None,
    };
    let found = (given.map(Cow::Borrowed).filter(fits))
        .or_else(|| own(sides[0]).filter(fits))
        .or_else(|| own(sides[1]).filter(fits));
    found.map_or_else(|| Stream::legacy(device.unwrap_or(0)).map(Cow::Owned), Ok)
}

/// The stream for a request on one GPU.
#[inline]
pub(crate) fn stream_of<'a>(
    request: &Request<'a>,
    options: &Options<'a>,
) -> Result<Cow<'a, Stream>> {
    if let Some(stream) = options.stream {
        check_stream(stream, request.memories)?;
    }
    let sides = [DST, SRC].map(|side| (request.guards[side], request.memories[side]));
    stream_for(options.stream, sides)
}

/// The stream for each side of a request between two GPUs.
fn streams_of<'a>(request: &Request<'a>, options: &Options<'a>) -> Result<[Cow<'a, Stream>; 2]> {
    if let Some(stream) = options.stream {
        check_stream(stream, request.memories)?;
    }
    let of = |side: usize| {
        let stream = stream_for(
            options.stream,
            [(request.guards[side], request.memories[side]); 2],
        )?;
        stream
            .check_not_capturing("cannot copy between two GPUs")
            .map(|()| stream)
    };
    Ok([of(DST)?, of(SRC)?])
}

/// Whether the CPU packs or unpacks the host's side of a request, through pinned buffers.
#[inline]
fn is_staged(request: &Request, stream: &Stream) -> Result<bool> {
    // The link carries each short run as a packet of its own, so the CPU scatters those.
    let scatters = Route::of(request.memories) == Route::Download
        && request.copy.bytes() >= LARGE
        && request.copy.dst_run() < SHORT_RUN;
    Ok(request.memories.contains(&Memory::Host) || (scatters && !stream.is_capturing()?))
}

/// See [`Request::reserve`].
pub(super) fn reserve(request: &Request, options: &Options, scratch: &mut Scratch) -> Result<()> {
    if two_gpus(request.memories) {
        let streams = &streams_of(request, options)?;
        return reserve_for_peers(request, streams, peer::PIECE, scratch).map(drop);
    }
    let stream = &*stream_of(request, options)?;
    match is_staged(request, stream)? {
        true => staged::reserve(stream),
        false => Ok(()),
    }
}

/// Runs a request whose sides are apart, by the launch that was `kept` for it if that suits.
#[inline]
pub(crate) fn run(
    request: &Request,
    kept: Option<&Launch>,
    options: &Options,
    scratch: &mut Scratch,
) -> Result<()> {
    let Request {
        copy,
        at,
        memories,
        guards,
        ..
    } = *request;
    if two_gpus(memories) {
        return between_gpus(request, options, peer::PIECE, scratch);
    }
    let (stream, route) = (&*stream_of(request, options)?, Route::of(memories));
    if route == Route::Upload
        && copy.bytes() >= LARGE
        && copy.repeats() >= 4
        && !stream.is_capturing()?
    {
        let whole = Pieces::new(copy, SRC, usize::MAX);
        // With no room for it on the GPU, the source crosses the link more often instead.
        if let Ok(number) = scratch.reserve(DST, Place::Device(stream), whole.buffer_bytes()) {
            return overlap::through(
                request,
                &whole.piece(0),
                scratch.get(number),
                &options.stream(stream),
            );
        }
    }
    if route != Route::Local && is_staged(request, stream)? {
        return through_host(request, options.cache, stream);
    }
    // SAFETY: the GPU can address both views, and `guarded` keeps them alive and
    // free of races until the work is done.
    guarded(guards[DST], guards[SRC], stream, || unsafe {
        run::copy(copy, kept, at, route, options.cache, stream)
    })
}

/// If a copy to `dst` would be captured, a copy of `value` on the GPU, which the graph keeps.
pub(super) fn constant_for_graph(
    value: &View,
    dst: Side,
    options: &Options,
) -> Result<Option<SharedArray>> {
    if !dst.raw.memory.needs_gpu() {
        return Ok(None);
    }
    let stream = stream_for(options.stream, [(dst.guard, dst.raw.memory); 2])?;
    if !stream.is_capturing()? {
        return Ok(None);
    }
    for_graph(value, &stream).map(Some)
}

/// A copy of `value` on the GPU, which the graph that `stream` is capturing keeps.
pub(super) fn for_graph(value: &View, stream: &Stream) -> Result<SharedArray> {
    let kept = value
        .to_array(Order::C, &Stream::private(stream.device())?)?
        .into_shared();
    keep_for_graph(stream, Box::new(kept.storage.clone())).map(|()| kept)
}

/// The numbers of the buffers that the two sides need.
fn reserve_for_peers(
    request: &Request,
    streams: &[Cow<Stream>; 2],
    piece_bytes: usize,
    scratch: &mut Scratch,
) -> Result<[Option<usize>; 2]> {
    let bytes = peer::scratch_bytes(request.copy, piece_bytes);
    let mut reserve = |side: usize| {
        let place = Place::Device(&streams[side]);
        ((bytes[side] > 0).then(|| scratch.reserve(side, place, bytes[side]))).transpose()
    };
    Ok([reserve(DST)?, reserve(SRC)?])
}

/// Does a copy between disjoint views in device memory, with a stream for each side.
#[inline(never)]
pub(crate) fn between_gpus(
    request: &Request,
    options: &Options,
    piece_bytes: usize,
    scratch: &mut Scratch,
) -> Result<()> {
    let streams = &streams_of(request, options)?;
    let buffers = reserve_for_peers(request, streams, piece_bytes, scratch)?
        .map(|number| number.map(|it| (scratch.get(it).address, scratch.get(it).guard())));
    let (to, from) = (&*streams[DST], &*streams[SRC]);
    // SAFETY: the views are valid and apart, and both streams wait for what their guards
    // ask. The splices put the whole copy in the order of each.
    let queue = || unsafe {
        peer::copy(
            request.copy,
            request.at,
            [to, from],
            buffers,
            options.cache,
            piece_bytes,
        )
    };
    guarded(request.guards[DST], Guard::Caller, to, || {
        guarded(Guard::Caller, request.guards[SRC], from, || {
            to.splice(from, || from.splice(to, queue))
        })
    })
}

/// Does a copy of which one side is in host memory, and finishes with that side.
#[inline(never)]
fn through_host(request: &Request, cache: Cache, stream: &Stream) -> Result<()> {
    let Request {
        copy,
        at,
        memories,
        mut guards,
        ..
    } = *request;
    stream.check_not_capturing("cannot copy to or from pageable host memory")?;
    let route = Route::of(memories);
    let (host, first, access) = match route {
        Route::Upload => (SRC, at.src, Access::Read),
        _ => (DST, at.dst.cast_const(), Access::Write),
    };
    guards[host].wait_on_host(access)?;
    let pinned = copy.bytes() >= LARGE
        && (host == SRC || copy.dst_run() >= SHORT_RUN)
        && pointer::confirm(first, &copy.layout(host)?, Memory::Host)? == Memory::Pinned;
    guards[host] = if pinned {
        Guard::BORROWED
    } else {
        Guard::Caller
    };
    // SAFETY: the host side is idle, and is either staged or waited for.
    guarded(guards[DST], guards[SRC], stream, || unsafe {
        match pinned {
            true => run::copy(copy, None, at, route, cache, stream),
            false => staged::copy(copy, at, host == SRC, cache, stream),
        }
    })
}
