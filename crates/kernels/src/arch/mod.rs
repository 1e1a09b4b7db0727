//! Every intrinsic that kernels use: PTX on a GPU, the simulator elsewhere.
//!
//! Accesses are `BYTES` wide, which is 1, 2, 4, 8 or 16. Global memory has
//! 64-bit addresses, and shared memory 32-bit ones from [`shared_base`] up.

#[cfg(all(target_arch = "nvptx64", feature = "entries"))]
mod arithmetic;
#[cfg(target_arch = "nvptx64")]
mod ptx;
mod qualifiers;

#[cfg(target_arch = "nvptx64")]
use ptx as target;
#[cfg(all(target_arch = "nvptx64", feature = "panic-handler"))]
pub(crate) use ptx::trap;
#[cfg(all(target_arch = "nvptx64", feature = "entries"))]
pub(crate) use ptx::{load_argument, multiply_high};
pub(crate) use qualifiers::{Operator, Qualifiers};
pub(crate) use target::{fraction_policy, out_of_bounds, range_policy};

#[cfg(all(target_arch = "nvptx64", feature = "entries"))]
pub(crate) use arithmetic::Processor;

use crate::hint::{LoadHint, Policy, Prefetch, StoreHint};
#[cfg(not(target_arch = "nvptx64"))]
use crate::sim::intrinsics as target;
#[cfg(not(target_arch = "nvptx64"))]
pub(crate) use crate::sim::intrinsics::Processor;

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

/// The threads in a block, along x.
#[inline(always)]
pub fn block_size() -> u32 {
    target::block_size()
}

/// The blocks in the grid, along x.
#[inline(always)]
pub fn grid_size() -> u32 {
    target::grid_size()
}

/// This thread's share of `0..len`, so that a one-dimensional grid of any size covers it once.
#[inline(always)]
pub fn grid_range(len: usize) -> impl Iterator<Item = usize> {
    let threads = block_size() as usize;
    let mut next = block_index() as usize * threads + thread_index() as usize;
    core::iter::from_fn(move || {
        let index = next;
        next += grid_size() as usize * threads;
        (index < len).then_some(index)
    })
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
    // SAFETY: the whole block gets here, so the barrier cannot hang.
    unsafe { target::sync_block() }
}

/// Waits until the kernels before this one are done. One that is launched with
/// programmatic stream serialisation must do so before it uses global memory.
///
/// It is for the copy kernels alone, since it is nothing before sm_90, and
/// `ptxas` may move a non-coherent load above it. They never let the next kernel
/// start early in turn: some load before their own wait, and would read stale values.
#[inline(always)]
#[cfg(any(not(target_arch = "nvptx64"), feature = "entries"))]
pub(crate) fn wait_for_earlier_kernels() {
    target::wait_for_earlier_kernels();
}

/// Picks four of the eight bytes of `low` and `high`, each by a nibble of `selector`.
#[inline(always)]
#[cfg(any(not(target_arch = "nvptx64"), feature = "entries"))]
pub(crate) fn pick_bytes(low: u32, high: u32, selector: u32) -> u32 {
    target::pick_bytes(low, high, selector)
}

/// `base + a * b`, in one instruction.
#[inline(always)]
#[cfg(any(not(target_arch = "nvptx64"), feature = "entries"))]
pub(crate) fn add_product(base: u64, a: i32, b: i32) -> u64 {
    target::add_product(base, a, b)
}

/// Reads global memory.
///
/// # Safety
/// `address` must be aligned to `BYTES` and readable for as many.
#[inline(always)]
pub(crate) unsafe fn load_global<const BYTES: usize>(address: u64, hint: impl LoadHint) -> Word {
    // SAFETY: the bytes are aligned and readable. The simulator checks both.
    unsafe { target::load_global::<BYTES, _>(address, hint) }
}

/// Writes global memory.
///
/// # Safety
/// `address` must be aligned to `BYTES` and writable for as many.
#[inline(always)]
pub(crate) unsafe fn store_global<const BYTES: usize>(
    address: u64,
    word: Word,
    hint: impl StoreHint,
) {
    // SAFETY: the bytes are aligned and writable. The simulator checks both.
    unsafe { target::store_global::<BYTES, _>(address, word, hint) }
}

/// # Safety
/// `address` must be valid.
#[inline(always)]
pub(crate) unsafe fn prefetch(address: u64, to: Prefetch) {
    // SAFETY: the address is valid, and nothing is read into a register.
    unsafe { target::prefetch(address, to) }
}

/// Reads shared memory.
///
/// # Safety
/// The bytes must be aligned, in bounds, and written by this thread or before a
/// barrier.
#[inline(always)]
pub unsafe fn load_shared<const BYTES: usize>(shared: u32) -> Word {
    const { assert!(BYTES.is_power_of_two() && BYTES <= 16) };
    // SAFETY: the bytes are in bounds and complete. The simulator checks both.
    unsafe { target::load_shared::<BYTES>(shared) }
}

/// Writes shared memory.
///
/// # Safety
/// The bytes must be aligned, in bounds, and used by no other thread between
/// the same two barriers.
#[inline(always)]
pub unsafe fn store_shared<const BYTES: usize>(shared: u32, word: Word) {
    const { assert!(BYTES.is_power_of_two() && BYTES <= 16) };
    // SAFETY: the bytes are in bounds and this thread's. The simulator checks both.
    unsafe { target::store_shared::<BYTES>(shared, word) }
}

/// Starts to copy 16 bytes from global to shared memory.
///
/// # Safety
/// `address` must be aligned and readable, and `shared` as for [`store_shared`].
/// The bytes count as written only after [`finish_fetches`].
#[inline(always)]
pub unsafe fn fetch_chunk(shared: u32, address: u64, policy: Policy) {
    // SAFETY: both ends are valid, and `per_thread` leaves the address as it is.
    unsafe { fetch_chunk_per_thread(target::per_thread(shared), address, policy) }
}

/// [`fetch_chunk`], for a shared address with no part that all threads have in common.
/// From such a part, `ptxas` 11.8 to 13.3 makes an illegal instruction for sm_90 and later.
///
/// # Safety
/// As for [`fetch_chunk`].
#[inline(always)]
pub(crate) unsafe fn fetch_chunk_per_thread(shared: u32, address: u64, policy: Policy) {
    // SAFETY: both ends are aligned and valid. The simulator checks both.
    unsafe { target::fetch_chunk(shared, address, policy.bits()) }
}

/// Waits for this thread's [`fetch_chunk`] calls.
#[inline(always)]
pub fn finish_fetches() {
    target::finish_fetches();
}
