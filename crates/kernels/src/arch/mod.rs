//! Every intrinsic that kernels use: PTX on a GPU, the simulator elsewhere.
//!
//! Accesses are `BYTES` wide, which is 1, 2, 4, 8 or 16. Global memory has
//! 64-bit addresses, and shared memory 32-bit ones from [`shared_base`] up.

#[cfg(target_arch = "nvptx64")]
mod ptx;
#[cfg(target_arch = "nvptx64")]
use ptx as target;
#[cfg(all(target_arch = "nvptx64", feature = "entries"))]
pub(crate) use ptx::load_argument;

#[cfg(not(target_arch = "nvptx64"))]
use crate::sim::intrinsics as target;

/// Up to 16 bytes in registers, low bytes first. Loads clear the unused ones.
pub type Word = [u32; 4];

/// This thread's index in its block, along x.
#[inline(always)]
pub fn thread_index() -> u32 {
    target::thread_index()
}

/// This block's index in the grid, along x.
#[inline(always)]
pub fn block_index() -> u32 {
    target::block_index()
}

/// The address of the block's dynamic shared memory, a multiple of 128.
#[inline(always)]
pub fn shared_base() -> u32 {
    target::shared_base()
}

/// Waits for every thread of the block, and makes their shared writes visible.
///
/// # Safety
/// Every thread of the block must reach this same call.
#[inline(always)]
pub unsafe fn sync_block() {
    // SAFETY: the caller's duty.
    unsafe { target::sync_block() }
}

/// Reads global memory.
///
/// # Safety
/// `address` must be aligned to `BYTES` and readable for as many.
#[inline(always)]
pub unsafe fn load_global<const BYTES: usize>(address: u64) -> Word {
    // SAFETY: the caller's duty.
    unsafe { target::load_global::<BYTES>(address) }
}

/// Writes global memory.
///
/// # Safety
/// `address` must be aligned to `BYTES` and writable for as many, and no other
/// thread may use those bytes.
#[inline(always)]
pub unsafe fn store_global<const BYTES: usize>(address: u64, word: Word) {
    // SAFETY: the caller's duty.
    unsafe { target::store_global::<BYTES>(address, word) }
}

/// Reads shared memory.
///
/// # Safety
/// The bytes must be aligned, in bounds, and written by this thread or before a
/// barrier.
#[inline(always)]
pub unsafe fn load_shared<const BYTES: usize>(shared: u32) -> Word {
    // SAFETY: the caller's duty.
    unsafe { target::load_shared::<BYTES>(shared) }
}

/// Writes shared memory.
///
/// # Safety
/// The bytes must be aligned, in bounds, and used by no other thread between
/// the same two barriers.
#[inline(always)]
pub unsafe fn store_shared<const BYTES: usize>(shared: u32, word: Word) {
    // SAFETY: the caller's duty.
    unsafe { target::store_shared::<BYTES>(shared, word) }
}

/// Starts to copy 16 bytes from global to shared memory.
///
/// # Safety
/// As for [`load_global`] and [`store_shared`]. The bytes count as written only
/// after [`finish_fetches`].
#[inline(always)]
pub unsafe fn fetch_chunk(shared: u32, address: u64) {
    // SAFETY: the caller's duty.
    unsafe { target::fetch_chunk(shared, address) }
}

/// Waits for this thread's [`fetch_chunk`] calls.
#[inline(always)]
pub fn finish_fetches() {
    target::finish_fetches();
}
