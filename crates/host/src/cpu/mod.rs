//! The CPU back end.

use crate::plan::{Axis, Canonical};

/// Copies from the first source unit at `src` to the first destination unit at `dst`.
///
/// # Safety
/// Every unit must be valid host memory, and the two sides must not overlap.
pub(crate) unsafe fn run(copy: &Canonical, dst: *mut u8, src: *const u8) {
    // SAFETY: the caller's duty.
    unsafe { walk(copy.unit, &copy.axes, dst, src) }
}

unsafe fn walk(unit: usize, axes: &[Axis], dst: *mut u8, src: *const u8) {
    // SAFETY: every address formed is that of a unit.
    unsafe {
        let Some((axis, rest)) = axes.split_last() else {
            return dst.copy_from_nonoverlapping(src, unit);
        };
        for at in 0..axis.extent as isize {
            walk(
                unit,
                rest,
                dst.offset(at * axis.dst),
                src.offset(at * axis.src),
            );
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Stores {
    Cached,
}
impl Stores {
    pub(crate) fn for_bytes(_: usize) -> Self {
        Self::Cached
    }
}
pub(crate) unsafe fn run_alone(copy: &Canonical, dst: *mut u8, src: *const u8, _: Stores) {
    unsafe { run(copy, dst, src) }
}
