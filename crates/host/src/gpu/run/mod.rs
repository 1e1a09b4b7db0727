//! Queues a canonical copy between two addresses.

mod cache;
pub(crate) mod map;
pub(crate) mod peer;
pub(crate) mod staged;

pub(crate) use cache::{find, find_map};

use super::driver::{Entered, Function, Stream};
use super::plan::{Group, Launch, Route, Setting};
use crate::problem::{Addresses, Canonical};
use crate::{Cache, Result};

/// Queues `copy` as one operation, by the launch that was `kept` for it if that suits.
///
/// # Safety
/// `at` must be the first units of views that do not overlap, which the GPU
/// can address free of races until the work is done.
#[inline]
pub(crate) unsafe fn copy(
    copy: &Canonical,
    kept: Option<&Launch>,
    at: Addresses,
    route: Route,
    cache: Cache,
    stream: &Stream,
) -> Result<()> {
    debug_assert!(!copy.overlaps(at));
    // A copy engine fills the link, and leaves the multiprocessors free.
    if copy.axes.is_empty() && route != Route::Local {
        // SAFETY: each side is one stretch of `unit` bytes.
        return unsafe { stream.memcpy(at.dst, at.src, copy.unit) };
    }
    let setting = Setting::new(at, route, stream.gpu().size);
    let found;
    let launch = match kept.filter(|launch| launch.setting == setting) {
        Some(launch) => launch,
        None => {
            found = find(copy, setting)?;
            &found
        }
    };
    let word = launch.kernel.word.bytes() as usize;
    debug_assert!(at.numbers().iter().all(|it| it.is_multiple_of(word)));
    let arguments = &mut [
        (&raw const at.dst).cast_mut().cast(),
        (&raw const at.src).cast_mut().cast(),
        launch.params.as_ptr().cast_mut().cast(),
    ];
    let (kernel, batched) = (launch.kernel, false);
    let grid = launch.grid();
    // SAFETY: the launch was planned for this copy at this alignment, and the memory stays valid.
    unsafe {
        Function {
            kernel,
            batched,
            cache,
        }
        .launch(grid, arguments, stream, &stream.enter()?)
    }
}

/// Queues one kernel's blocks of the batch whose table is at `table`.
///
/// # Safety
/// As for [`copy`], for every task. The table must stay too.
pub(crate) unsafe fn group(
    group: &Group,
    table: *const u8,
    cache: Cache,
    stream: &Stream,
    entered: &Entered,
) -> Result<()> {
    let tasks = table.wrapping_add(group.tasks);
    debug_assert!(tasks.cast::<u64>().is_aligned());
    let arguments = &mut [
        (&raw const table).cast_mut().cast(),
        (&raw const tasks).cast_mut().cast(),
    ];
    let (kernel, batched) = (group.kernel, true);
    // SAFETY: the group has one task for each block, and the table and the views stay valid.
    unsafe {
        Function {
            kernel,
            batched,
            cache,
        }
        .launch(group.grid, arguments, stream, entered)
    }
}
