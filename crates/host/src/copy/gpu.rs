//! Picks the stream and the way for a copy that involves a GPU.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Options, through_temporary};
use crate::driver::{Stream, pointer};
use crate::gpu::{self, enqueue, staged};
use crate::memory::Access;
use crate::plan::Canonical;
use crate::plan::gpu::{Launch, Route, Setting};
use crate::threads::Ends;
use crate::view::{Guard, Raw, Side, guarded};
use crate::{Cache, Error, Memory, Place, Result};

/// From this size on, it pays to ask whether host memory is pinned, and to
/// bring a source that repeats over the link just once.
const LARGE: usize = 1 << 20;
/// Runs of fewer bytes than this are slow to write over the link.
const SHORT_RUN: usize = 32;

/// The one launch that does `copy`, unless a side is out of the GPU's reach.
pub(crate) fn plan(copy: &Canonical, dst: &Raw, src: &Raw) -> Result<Option<Arc<Launch>>> {
    if dst.memory == Memory::Host || src.memory == Memory::Host {
        return Ok(None);
    }
    let (to, from) = copy.start(dst.first(), src.first());
    let route = Route::of(dst.memory, src.memory);
    gpu::find(copy, Setting::new(to, from, route)).map(Some)
}

/// The stream of `options`, or else the default for these sides: destination first.
#[inline]
pub(crate) fn stream_for<'a>(
    options: &Options<'a>,
    sides: [(Guard<'a>, Memory); 2],
) -> Result<Cow<'a, Stream>> {
    let own = |(guard, memory): (Guard<'a>, Memory)| match guard {
        Guard::Tracked(tracker) if memory.needs_gpu() => tracker.home.as_ref().map(Cow::Borrowed),
        Guard::Queued(handle) => Some(Cow::Owned(handle.lend())),
        _ => None,
    };
    let devices = sides.map(|side| side.1.device());
    let stream = match (options.stream.map(Cow::Borrowed))
        .or_else(|| own(sides[0]))
        .or_else(|| own(sides[1]))
    {
        Some(stream) => stream,
        None => Cow::Owned(Stream::legacy(devices[0].or(devices[1]).unwrap_or(0))?),
    };
    match devices
        .into_iter()
        .flatten()
        .find(|&device| device != stream.device())
    {
        Some(device) => Err(Error::TwoDevices(stream.device(), device)),
        None => Ok(stream),
    }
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
    let stream = &*stream_for(
        options,
        [dst, src].map(|side| (side.guard, side.raw.memory)),
    )?;
    let route = Route::of(dst.raw.memory, src.raw.memory);
    let overlaps = dst.raw.overlaps(src.raw);
    if overlaps {
        stream.check_not_capturing("cannot copy between overlapping views")?;
    }
    let rereads = route == Route::Upload && copy.bytes() >= LARGE && copy.repeats() >= 4;
    if overlaps || (rereads && !stream.is_capturing()?) {
        return through_temporary(dst, src, Place::Device(stream), &options.stream(stream));
    }
    let ends = copy.start(dst.raw.first(), src.raw.first());
    let ends = Ends {
        dst: ends.0,
        src: ends.1,
    };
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
    // The driver's own staging is the quickest for one short stretch.
    let short = !uploads && copy.axes.is_empty() && copy.unit <= 16 << 10;
    let pinned = copy.bytes() >= LARGE
        && (uploads || copy.dst_run() >= SHORT_RUN)
        && pointer::confirm(host.raw.base, &host.raw.layout, Memory::Host)? == Memory::Pinned;
    let guard = if pinned || short {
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
        match pinned || short {
            true => enqueue(copy, None, ends, route, cache, stream),
            false => staged::copy(copy, ends, uploads, cache, stream),
        }
    })
}
