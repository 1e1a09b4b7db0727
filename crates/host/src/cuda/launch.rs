//! Finds the launch for a copy, and queues it.

use std::ffi::c_void;
use std::ptr;
use std::sync::{Arc, LazyLock};

use quick_cache::Equivalent;
use quick_cache::sync::Cache;
use restride_layout::launch::KERNELS;

use super::driver::{call, check, sys};
use super::gpu::Entered;
use super::stream::Stream;
use crate::Result;
use crate::plan::gpu::{Group, Launch, Setting};
use crate::plan::{Axis, Canonical};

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
pub(super) fn find(copy: &Canonical, setting: Setting) -> Result<Arc<Launch>> {
    static CACHE: LazyLock<Cache<Key, Arc<Launch>>> = LazyLock::new(|| Cache::new(CACHED));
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

/// The driver's `CUlaunchConfig`, which is newer than `cust`.
#[repr(C)]
pub(super) struct Config {
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    stream: sys::CUstream,
    attributes: *const [u64; 9],
    attribute_count: u32,
}

/// `cuLaunchKernelEx`.
pub(super) type LaunchEx =
    unsafe extern "C" fn(*const Config, sys::CUfunction, *mut *mut c_void, *mut *mut c_void) -> u32;

/// The launch attribute `PROGRAMMATIC_STREAM_SERIALIZATION`, set to 1.
const EARLY: [u64; 9] = [6, 1, 0, 0, 0, 0, 0, 0, 0];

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
    let arguments = &mut [
        (&raw const src).cast_mut().cast(),
        (&raw const dst).cast_mut().cast(),
        launch.params.as_ptr().cast_mut().cast(),
        (&raw const cache).cast_mut().cast(),
    ];
    let grid = [launch.blocks, launch.threads, launch.shared_bytes];
    // SAFETY: these are the kernel's arguments, and the rest is the caller's duty.
    unsafe { start(function, grid, arguments, stream) }
}

/// Queues one kernel's blocks of the batch whose table is at `table`.
///
/// # Safety
/// As for [`queue`], for every task. The table must stay too.
pub(super) unsafe fn queue_group(
    group: &Group,
    table: *const u8,
    cache: crate::Cache,
    stream: &Stream,
    entered: &Entered,
) -> Result<()> {
    let function = stream.gpu.function(KERNELS.len() + group.kernel, entered)?;
    let tasks = table.wrapping_add(group.tasks);
    let arguments = &mut [
        (&raw const table).cast_mut().cast(),
        (&raw const tasks).cast_mut().cast(),
        (&raw const cache).cast_mut().cast(),
    ];
    // SAFETY: these are the kernel's arguments, and the rest is the caller's duty.
    unsafe { start(function, group.grid, arguments, stream) }
}

/// Queues a copy kernel with so many blocks, threads and shared bytes.
///
/// Where it can, the kernel does its setup while the one before it ends.
///
/// # Safety
/// The kernel's contract must hold for `arguments`, which the driver copies.
#[inline]
unsafe fn start(
    function: sys::CUfunction,
    [blocks, threads, shared_bytes]: [u32; 3],
    arguments: &mut [*mut c_void],
    stream: &Stream,
) -> Result<()> {
    let (arguments, none) = (arguments.as_mut_ptr(), ptr::null_mut());
    let config = Config {
        grid: [blocks, 1, 1],
        block: [threads, 1, 1],
        shared_bytes,
        stream: stream.raw(),
        attributes: &EARLY,
        attribute_count: 1,
    };
    // SAFETY: the caller's duty. Every copy kernel waits for earlier ones itself.
    unsafe {
        match stream.gpu.launch_early {
            Some(launch) => check(
                "cuLaunchKernelEx",
                launch(&config, function, arguments, none),
            ),
            None => call!(cuLaunchKernel(
                function,
                blocks,
                1,
                1,
                threads,
                1,
                1,
                shared_bytes,
                stream.raw(),
                arguments,
                none
            )),
        }
    }
}
