//! Runs a canonical copy between two addresses in host memory.

mod cache;
mod convert;
pub(crate) mod map;
mod parts;
mod scratch;
mod slices;
mod tiles;

use std::sync::atomic::{AtomicUsize, Ordering};

use super::kernel::run_tiny;
use super::plan::{Schedule, Stores};
use super::thresholds::{LEAST_SHARE, UNPLANNED_UNITS, UNSCHEDULED_UNITS};
use super::vector::Isa;
use crate::problem::{Addresses, Canonical};
use crate::threads;

/// Does `copy`, by the schedule that was `kept` for it, if any. Where memory is too short for a
/// schedule, it goes unit by unit, which needs none.
///
/// # Safety
/// From the first units `at`, every unit must be valid host memory, and the two sides
/// must not overlap.
#[inline]
pub(crate) unsafe fn copy(copy: &Canonical, kept: Option<&Schedule>, at: Addresses) {
    // SAFETY: each way has this function's contract.
    unsafe {
        match kept {
            Some(schedule) => schedule.run(at).unwrap_or_else(|_| run_tiny(copy, at)),
            None if copy.bytes() < 2 * LEAST_SHARE => copy_alone(copy, at, Stores::Cached),
            None => copy_shared(copy, at),
        }
    }
}

/// [`copy`] on this thread.
///
/// # Safety
/// As for [`copy`].
#[inline]
pub(crate) unsafe fn copy_alone(copy: &Canonical, at: Addresses, stores: Stores) {
    let within =
        |units: usize| stores == Stores::Cached && copy.bytes() <= copy.unit.saturating_mul(units);
    // SAFETY: each way touches just the units, which are valid and apart.
    unsafe {
        // Long units go by a call of `memcpy` each, so fewer of them are worth a schedule.
        if within(if copy.unit <= 32 { UNPLANNED_UNITS } else { 8 }) {
            return run_tiny(copy, at);
        }
        let done = cache::with_schedule(copy, stores, |schedule| match schedule {
            Some(schedule) => schedule.run(at),
            None if within(UNSCHEDULED_UNITS) => {
                run_tiny(copy, at);
                Ok(())
            }
            None => Schedule::new(copy, Isa::best(), stores, copy.bytes())?.run(at),
        });
        done.unwrap_or_else(|_| run_tiny(copy, at));
    }
}

/// # Safety
/// As for [`copy`].
unsafe fn copy_shared(copy: &Canonical, at: Addresses) {
    let (stores, most) = (Stores::for_bytes(copy.bytes()), copy.bytes() / LEAST_SHARE);
    let count = threads::available().min(most);
    // Several parts for each thread even out their speeds.
    let cut = || parts::cut(copy, most.min(4 * count));
    let Some(Ok(parts)) = (count > 1).then(cut) else {
        // SAFETY: the contract is the same.
        return unsafe { copy_alone(copy, at, stores) };
    };
    share(count, parts.len(), |part| {
        // SAFETY: the parts are disjoint, and each goes to one thread.
        unsafe { copy_alone(&parts[part].copy, at.shifted(parts[part].shifts), stores) }
    });
}

/// Has `count` threads call `act` once for each of so many `parts`.
fn share(count: usize, parts: usize, act: impl Fn(usize) + Sync) {
    let next = AtomicUsize::new(0);
    threads::run(count, || {
        let taken = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        taken.take_while(|&part| part < parts).for_each(&act);
    });
}
