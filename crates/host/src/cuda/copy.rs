//! Copies that involve a GPU.

use std::sync::Arc;

use super::driver::call;
use super::order::guarded;
use super::stream::Stream;
use super::{launch, staged};
use crate::copy::through_temporary;
use crate::plan::Canonical;
use crate::plan::gpu::{Launch, Phases};
use crate::view::{Guard, Raw, Side};
use crate::{Error, Memory, Options, Place, Result};

/// The one launch that does `copy`, unless a side is out of the GPU's reach.
pub(crate) fn plan(copy: &Canonical, dst: &Raw, src: &Raw) -> Result<Option<Arc<Launch>>> {
    if dst.memory == Memory::Host || src.memory == Memory::Host {
        return Ok(None);
    }
    let (to, from) = copy.start(dst.first(), src.first());
    launch::find(copy, Phases::of(to, from)).map(Some)
}

/// Runs `copy`, with `planned` if that suits the addresses.
pub(crate) fn copy(
    copy: &Canonical,
    planned: Option<&Launch>,
    dst: Side,
    src: Side,
    options: &Options,
) -> Result<()> {
    let fallback;
    let stream = match options.stream.or(dst.home()) {
        Some(stream) => stream,
        None => {
            fallback = match dst.queue().or(src.home().cloned()).or(src.queue()) {
                Some(stream) => stream,
                None => Stream::legacy(dst.device().or(src.device()).unwrap_or(0))?,
            };
            &fallback
        }
    };
    for device in [dst.device(), src.device()].into_iter().flatten() {
        if device != stream.device() {
            return Err(Error::TwoDevices(stream.device(), device));
        }
    }
    let options = &options.stream(stream);
    if dst.raw.overlaps(src.raw) {
        stream.check_not_capturing("cannot copy between overlapping views")?;
        return through_temporary(dst, src, Place::Device(stream), options);
    }
    let (to, from) = copy.start(dst.raw.first(), src.raw.first());
    let pageable = dst.raw.memory == Memory::Host || src.raw.memory == Memory::Host;
    if pageable {
        stream.check_not_capturing("cannot copy to or from pageable host memory")?;
    }
    if copy.axes.is_empty() && !(dst.raw.memory.needs_gpu() && src.raw.memory.needs_gpu()) {
        let _entered = stream.gpu.enter()?;
        // SAFETY: each side is one stretch of `unit` bytes, kept by `guarded`.
        let queue = || unsafe {
            call!(cuMemcpyAsync(
                to as u64,
                from as u64,
                copy.unit,
                stream.raw()
            ))
        };
        guarded(dst.guard, src.guard, stream, queue)?;
        return if pageable {
            stream.synchronize()
        } else {
            Ok(())
        };
    }
    if pageable {
        return staged::copy(dst, src, stream, options);
    }

    let phases = Phases::of(to, from);
    let found;
    let launch = match planned.filter(|launch| launch.phases == phases) {
        Some(launch) => launch,
        None => {
            found = launch::find(copy, phases)?;
            &found
        }
    };
    let entered = stream.gpu.enter()?;
    // SAFETY: the launch is for these views, which the GPU can address, and
    // `guarded` keeps them alive and free of races until it is done.
    let queue = || unsafe { launch::queue(launch, to, from, options.cache, stream, &entered) };
    guarded(dst.guard, src.guard, stream, queue)
}

impl<'a> Side<'a> {
    #[inline]
    fn home(self) -> Option<&'a Stream> {
        match self.guard {
            Guard::Tracked(tracker) if self.raw.memory.needs_gpu() => tracker.home.as_ref(),
            _ => None,
        }
    }

    fn queue(self) -> Option<Stream> {
        match self.guard {
            Guard::Queued(handle) => Some(handle.lend()),
            _ => None,
        }
    }

    #[inline]
    fn device(self) -> Option<u32> {
        match self.raw.memory {
            Memory::Device(ordinal) => Some(ordinal),
            _ => None,
        }
    }
}
