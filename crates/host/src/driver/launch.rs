//! Launches a copy kernel.

use std::ffi::c_void;
use std::ptr;

use super::call::{call, check, sys};
use super::stream::Stream;
use crate::Result;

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

/// Queues a copy kernel with so many blocks, threads and shared bytes.
///
/// Where it can, the kernel does its setup while the one before it ends.
///
/// # Safety
/// The kernel's contract must hold for `arguments`, which the driver copies.
#[inline]
pub(crate) unsafe fn start(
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
