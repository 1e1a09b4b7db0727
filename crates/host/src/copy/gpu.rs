//! Picks the stream and the way for a copy that involves a GPU.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Options, through_temporary};
use crate::driver::{Stream, pointer};
use crate::gpu::{self, enqueue, peer, staged};
use crate::memory::Access;
use crate::order::{Guard, guarded, keep_for_graph};
use crate::plan::Canonical;
use crate::plan::gpu::{Launch, Route, Setting};
use crate::threads::Ends;
use crate::view::{Raw, Side};
use crate::{Cache, Error, Memory, Order, Place, Result, SharedArray, View};

/// From this size on, it pays to ask whether host memory is pinned, and to
/// bring a source that repeats over the link just once.
const LARGE: usize = 1 << 20;
/// Runs of fewer bytes than this are slow to write over the link.
const SHORT_RUN: usize = 32;

/// The one launch that does `copy`, unless a side is out of the GPU's reach.
pub(crate) fn plan(copy: &Canonical, dst: &Raw, src: &Raw) -> Result<Option<Arc<Launch>>> {
    let memories = [dst.memory, src.memory];
    if memories.contains(&Memory::Host) || two_gpus(memories) {
        return Ok(None);
    }
    let (to, from) = copy.start(dst.first(), src.first());
    let route = Route::of(dst.memory, src.memory);
    gpu::find(copy, Setting::new(to, from, route)).map(Some)
}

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

/// Runs `copy`, with `planned` if that suits the addresses.
#[inline]
pub(crate) fn copy(
    copy: &Canonical,
    planned: Option<&Launch>,
    dst: Side,
    src: Side,
    options: &Options,
) -> Result<()> {
    let memories = [dst.raw.memory, src.raw.memory];
    if let Some(stream) = options.stream {
        check_stream(stream, memories)?;
    }
    if two_gpus(memories) {
        return between_gpus(copy, dst, src, options, peer::PIECE);
    }
    let sides = [dst, src].map(|side| (side.guard, side.raw.memory));
    let stream = &*stream_for(options.stream, sides)?;
    let route = Route::of(dst.raw.memory, src.raw.memory);
    let overlaps = dst.raw.overlaps(src.raw);
    if overlaps {
        stream.check_not_capturing("cannot copy between overlapping views")?;
    }
    let rereads = route == Route::Upload && copy.bytes() >= LARGE && copy.repeats() >= 4;
    if overlaps || (rereads && !stream.is_capturing()?) {
        return through_temporary(dst, src, Place::Device(stream), &options.stream(stream));
    }
    let ends = ends(copy, dst, src);
    // The link carries each short run as a packet of its own, so the CPU scatters those.
    let scatters = route == Route::Download && copy.bytes() >= LARGE && copy.dst_run() < SHORT_RUN;
    let pageable = dst.raw.memory == Memory::Host || src.raw.memory == Memory::Host;
    if pageable || (scatters && !stream.is_capturing()?) {
        return through_host(copy, ends, [dst, src], options.cache, stream);
    }
    // SAFETY: the GPU can address both views, and `guarded` keeps them alive and
    // free of races until the work is done.
    guarded(dst.guard, src.guard, stream, || unsafe {
        enqueue(copy, planned, ends, route, options.cache, stream)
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
    let kept = value
        .to_array(Order::C, &Stream::private(stream.device())?)?
        .into_shared();
    keep_for_graph(&stream, Box::new(kept.storage.clone())).map(|()| Some(kept))
}

#[inline]
fn ends(copy: &Canonical, dst: Side, src: Side) -> Ends {
    let (dst, src) = copy.start(dst.raw.first(), src.raw.first());
    Ends { dst, src }
}

/// Does a copy between disjoint views in device memory, with a stream for each side.
#[inline(never)]
pub(crate) fn between_gpus(
    copy: &Canonical,
    dst: Side,
    src: Side,
    options: &Options,
    piece_bytes: usize,
) -> Result<()> {
    let [to, from] =
        [dst, src].map(|side| stream_for(options.stream, [(side.guard, side.raw.memory); 2]));
    let (to, from) = (&*to?, &*from?);
    for stream in [to, from] {
        stream.check_not_capturing("cannot copy between two GPUs")?;
    }
    // SAFETY: the views are valid and apart, and both streams wait for what their guards
    // ask. The splices put the whole copy in the order of each.
    let queue = || unsafe {
        peer::copy(
            copy,
            ends(copy, dst, src),
            [to, from],
            options.cache,
            piece_bytes,
        )
    };
    guarded(dst.guard, Guard::Caller, to, || {
        guarded(Guard::Caller, src.guard, from, || {
            to.splice(from, || from.splice(to, queue))
        })
    })
}

/// Does a copy of which one side is in host memory, and finishes with that side.
#[inline(never)]
fn through_host(
    copy: &Canonical,
    ends: Ends,
    [dst, src]: [Side; 2],
    cache: Cache,
    stream: &Stream,
) -> Result<()> {
    stream.check_not_capturing("cannot copy to or from pageable host memory")?;
    let uploads = dst.raw.memory.needs_gpu();
    let (host, access) = if uploads {
        (src, Access::Read)
    } else {
        (dst, Access::Write)
    };
    host.guard.wait_on_host(access)?;
    let pinned = copy.bytes() >= LARGE
        && (uploads || copy.dst_run() >= SHORT_RUN)
        && pointer::confirm(host.raw.base, &host.raw.layout, Memory::Host)? == Memory::Pinned;
    let guard = if pinned {
        Guard::BORROWED
    } else {
        Guard::Caller
    };
    let (to, from, route) = match uploads {
        true => (dst.guard, guard, Route::Upload),
        false => (guard, src.guard, Route::Download),
    };
    // SAFETY: the host side is idle, and is either staged or waited for.
    guarded(to, from, stream, || unsafe {
        match pinned {
            true => enqueue(copy, None, ends, route, cache, stream),
            false => staged::copy(copy, ends, uploads, cache, stream),
        }
    })
}
