//! What a binding to another language needs beyond the public interface. It is not stable.
//!
//! Such a language shares mutable arrays, so much of this takes the caller's word for
//! what Rust's borrows would prove.

use std::sync::Arc;

use dlpark::{Managed, ManagedTensorBase};

pub use crate::batch::FEW_PAIRS;
use crate::dlpack::Ready;
pub use crate::dlpack::export::device as dlpack_device;
pub use crate::dlpack::import::{dtype as dtype_from_dlpack, memory as memory_from_dlpack};
pub use crate::gpu::driver::pointer::{Located, locate};
pub use crate::gpu::order::{beside_capture, finish_releases};
use crate::memory::Access;
use crate::{Batch, BatchPlan, Description, Options, Result, SharedArray, ViewMut};

/// Adds the last pair again, with the destination and the source so many bytes further on.
///
/// # Safety
/// The moved elements must be as valid as the last pair's, and under the same guards.
#[inline]
pub unsafe fn push_moved(batch: &mut Batch, by: [isize; 2]) -> Result<()> {
    batch.add_moved(by)
}

/// [`BatchPlan::run_with`], for a batch that is shared.
///
/// # Safety
/// No other run of the batch may race with this one.
pub unsafe fn run_shared(plan: &BatchPlan, batch: &Batch, options: Options) -> Result<()> {
    // SAFETY: no other run races with it.
    unsafe { plan.run_shared(batch, &options) }
}

/// Lends the elements for writing. Fails if the layout addresses an element twice.
///
/// # Safety
/// The memory must be writable. During a call that writes through the view,
/// no reference to the elements may exist and no other call may use them.
/// The source of that same copy is free to overlap.
#[inline]
pub unsafe fn view_mut(array: &SharedArray) -> Result<ViewMut<'_>> {
    ViewMut::checked(array.raw.clone(), array.storage.guard())
}

/// Shares the elements as a writable DLPack tensor.
///
/// # Safety
/// As for [`view_mut`], whenever the receiver writes.
pub unsafe fn to_dlpack_mut<M: ManagedTensorBase>(
    array: &SharedArray,
    ready: Ready,
) -> Result<Managed<M>> {
    array.export(Access::Write, ready)
}

/// Whether no other array or export shares the memory now, so that a drop would release it.
pub fn is_last(array: &SharedArray) -> bool {
    Arc::strong_count(&array.storage) == 1
}

/// Sets every element to these bytes.
pub fn fill_bytes(dst: &mut ViewMut, value: &[u8], options: Options) -> Result<()> {
    dst.fill_bytes(value, &options)
}

/// Asks the driver whether the elements lie in the kind of memory that is named, and
/// labels host memory as pinned just if it is.
pub fn confirm_memory(description: &mut Description) -> Result<()> {
    description.confirm_memory()
}

/// Fails, once, if a kernel has met an index that is out of range.
pub fn check_indices() -> Result<()> {
    crate::gpu::driver::faults::check()
}

/// [`SharedArray::as_ptr`] for a caller that queues no work of its own there, so the release need not wait for any.
pub fn address(array: &SharedArray) -> *const u8 {
    array.raw.first()
}
