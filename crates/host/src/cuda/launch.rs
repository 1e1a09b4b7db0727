//! Finds the launch for a copy, and queues it.

use std::ffi::c_void;
use std::ptr;
use std::sync::{Arc, LazyLock};

use quick_cache::Equivalent;
use quick_cache::sync::Cache;

use super::driver::call;
use super::gpu::Entered;
use super::stream::Stream;
use crate::Result;
use crate::plan::gpu::{Launch, Phases};
use crate::plan::{Axis, Canonical};

/// Launches kept for layouts that come again; each is under 2 KiB.
const CACHED: usize = 1024;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key(usize, Phases, Box<[Axis]>);

#[derive(Hash)]
struct Query<'a>(usize, Phases, &'a [Axis]);

impl Equivalent<Key> for Query<'_> {
    fn equivalent(&self, key: &Key) -> bool {
        (self.0, self.1, self.2) == (key.0, key.1, &*key.2)
    }
}

/// The launch for `copy` at these phases, planned unless it was seen lately.
pub(super) fn find(copy: &Canonical, phases: Phases) -> Result<Arc<Launch>> {
    static CACHE: LazyLock<Cache<Key, Arc<Launch>>> = LazyLock::new(|| Cache::new(CACHED));
    if let Some(launch) = CACHE.get(&Query(copy.unit, phases, &copy.axes)) {
        return Ok(launch);
    }
    let launch = Arc::new(Launch::new(copy, phases)?);
    CACHE.insert(
        Key(copy.unit, phases, copy.axes.as_slice().into()),
        launch.clone(),
    );
    Ok(launch)
}

/// Queues `launch` between two first units.
///
/// # Safety
/// It must have been planned for them, and the GPU must be able to address
/// both sides until it is done.
#[inline]
pub(super) unsafe fn queue(
    launch: &Launch,
    dst: *mut u8,
    src: *const u8,
    cache: crate::Cache,
    stream: &Stream,
    entered: &Entered,
) -> Result<()> {
    let function = stream.gpu.function(launch.kernel, entered)?;
    let mut args: [*mut c_void; 4] = [
        (&raw const src).cast_mut().cast(),
        (&raw const dst).cast_mut().cast(),
        launch.params.as_ptr().cast_mut().cast(),
        (&raw const cache).cast_mut().cast(),
    ];
    // SAFETY: these are the kernel's arguments, which the driver copies.
    unsafe {
        call!(cuLaunchKernel(
            function,
            launch.blocks,
            1,
            1,
            launch.threads,
            1,
            1,
            launch.shared_bytes,
            stream.raw(),
            args.as_mut_ptr(),
            ptr::null_mut(),
        ))
    }
}
