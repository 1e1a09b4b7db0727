//! The GPU back end: finds the launch for a copy between two addresses, and queues it.

pub(crate) mod peer;
pub(crate) mod staged;

use std::sync::{Arc, LazyLock};

use quick_cache::{Equivalent, sync};

use crate::driver::{Entered, Kernel, Stream};
use crate::plan::gpu::{Group, Launch, Route, Setting};
use crate::plan::{Axis, Canonical};
use crate::threads::Ends;
use crate::{Cache, Result};

/// Launches kept for layouts that come again; each is under 2 KiB.
const CACHED: usize = 1024;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key(usize, Setting, Box<[Axis]>);

#[derive(Hash)]
struct Query<'a>(usize, Setting, &'a [Axis]);

impl Equivalent<Key> for Query<'_> {
    fn equivalent(&self, key: &Key) -> bool {
        (self.0, self.1, self.2) == (key.0, key.1, &*key.2)
    }
}

/// The launch for `copy` in this setting, planned unless it was seen lately.
pub(crate) fn find(copy: &Canonical, setting: Setting) -> Result<Arc<Launch>> {
    static CACHE: LazyLock<sync::Cache<Key, Arc<Launch>>> =
        LazyLock::new(|| sync::Cache::new(CACHED));
    if let Some(launch) = CACHE.get(&Query(copy.unit, setting, &copy.axes)) {
        return Ok(launch);
    }
    let launch = Arc::new(Launch::new(copy, setting)?);
    CACHE.insert(
        Key(copy.unit, setting, copy.axes.as_slice().into()),
        launch.clone(),
    );
    Ok(launch)
}

/// Queues `copy` as one operation.
///
/// # Safety
/// `ends` must be the first units of views that do not overlap, which the GPU
/// can address free of races until the work is done.
#[inline]
pub(crate) unsafe fn enqueue(
    copy: &Canonical,
    planned: Option<&Launch>,
    ends: Ends,
    route: Route,
    cache: Cache,
    stream: &Stream,
) -> Result<()> {
    // A copy engine fills the link, and leaves the multiprocessors free.
    if copy.axes.is_empty() && route != Route::Local {
        // SAFETY: each side is one stretch of `unit` bytes.
        return unsafe { stream.memcpy(ends.dst, ends.src, copy.unit) };
    }
    let setting = Setting::new(ends.dst, ends.src, route);
    let found;
    let launch = match planned.filter(|launch| launch.setting == setting) {
        Some(launch) => launch,
        None => {
            found = find(copy, setting)?;
            &found
        }
    };
    // SAFETY: the launch is for these addresses, and the rest is the caller's duty.
    unsafe { queue(launch, ends.dst, ends.src, cache, stream, &stream.enter()?) }
}

/// Queues `launch` between two first units.
///
/// # Safety
/// It must have been planned for them, and the GPU must be able to address
/// both sides until it is done.
#[inline]
unsafe fn queue(
    launch: &Launch,
    dst: *mut u8,
    src: *const u8,
    cache: Cache,
    stream: &Stream,
    entered: &Entered,
) -> Result<()> {
    let arguments = &mut [
        (&raw const src).cast_mut().cast(),
        (&raw const dst).cast_mut().cast(),
        launch.params.as_ptr().cast_mut().cast(),
        (&raw const cache).cast_mut().cast(),
    ];
    let grid = [launch.blocks, launch.threads, launch.shared_bytes];
    // SAFETY: these are the kernel's arguments, and the rest is the caller's duty.
    unsafe { Kernel::Single(launch.kernel).launch(grid, arguments, stream, entered) }
}

/// Queues one kernel's blocks of the batch whose table is at `table`.
///
/// # Safety
/// As for [`queue`], for every task. The table must stay too.
pub(crate) unsafe fn queue_group(
    group: &Group,
    table: *const u8,
    cache: Cache,
    stream: &Stream,
    entered: &Entered,
) -> Result<()> {
    let tasks = table.wrapping_add(group.tasks);
    let arguments = &mut [
        (&raw const table).cast_mut().cast(),
        (&raw const tasks).cast_mut().cast(),
        (&raw const cache).cast_mut().cast(),
    ];
    // SAFETY: these are the kernel's arguments, and the rest is the caller's duty.
    unsafe { Kernel::Batch(group.kernel).launch(group.grid, arguments, stream, entered) }
}
