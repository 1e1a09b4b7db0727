//! The CPU back end.
//!
//! A copy is shared among threads and cut into [`tile`]s by its [`schedule`]. Each
//! tile takes a [`route`] through a few [`kernel`]s.

mod ahead;
mod kernel;
mod loops;
mod recent;
mod route;
mod schedule;
mod tile;
mod vector;

use std::sync::atomic::{AtomicUsize, Ordering};

pub(crate) use schedule::Schedule;
pub use vector::Isa;

use crate::plan::{Axis, Canonical};
use crate::threads::{self, Ends};

/// Up to this many units, looking for a schedule would take longer than copying.
const TINY: usize = 128;
/// Up to this many, making one would.
const FEW: usize = 2048;
/// A thread takes this many bytes at least.
const LEAST_SHARE: usize = 512 << 10;

/// How the destination is written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stores {
    /// Through the caches, where it will be found again.
    Cached,
    /// Past them, which spares reading it first.
    Streamed,
}

impl Stores {
    /// What suits a destination of this size.
    pub(crate) fn for_bytes(bytes: usize) -> Self {
        if bytes >= 12 << 20 {
            Self::Streamed
        } else {
            Self::Cached
        }
    }
}

/// The schedule that a plan keeps for `copy`, unless threads may share it.
pub(crate) fn prepare(copy: &Canonical) -> Option<Schedule> {
    (copy.bytes() < 2 * LEAST_SHARE && !copy.axes.is_empty()).then(|| describe(copy))
}

/// The schedule of `copy` on one thread, planned for many runs.
pub(crate) fn describe(copy: &Canonical) -> Schedule {
    plan_well(copy, Stores::for_bytes(copy.bytes()))
}

fn plan_well(copy: &Canonical, stores: Stores) -> Schedule {
    Schedule::new(copy, Isa::best(), stores, usize::MAX)
}

/// Copies from the first source unit at `src` to the first destination unit at
/// `dst`, by the schedule that was `prepared` for it, if any.
///
/// # Safety
/// Every unit must be valid host memory, and the two sides must not overlap.
#[inline]
pub(crate) unsafe fn run(
    copy: &Canonical,
    prepared: Option<&Schedule>,
    dst: *mut u8,
    src: *const u8,
) {
    // SAFETY: the caller's duty.
    unsafe {
        match (prepared, copy.bytes()) {
            (Some(schedule), _) => schedule.run(dst, src),
            (_, bytes) if bytes < 2 * LEAST_SHARE => run_alone(copy, dst, src, Stores::Cached),
            (_, bytes) => run_shared(
                copy,
                Ends { dst, src },
                threads::available().min(bytes / LEAST_SHARE),
            ),
        }
    }
}

/// [`run`] on this thread.
///
/// # Safety
/// As for [`run`].
#[inline]
pub(crate) unsafe fn run_alone(copy: &Canonical, dst: *mut u8, src: *const u8, stores: Stores) {
    let within =
        |units: usize| stores == Stores::Cached && copy.bytes() <= copy.unit.saturating_mul(units);
    // SAFETY: the caller's duty.
    unsafe {
        if within(if copy.unit <= 32 { TINY } else { 8 }) {
            return kernel::run_tiny(copy, dst, src);
        }
        recent::with_schedule(copy, stores, |schedule| match schedule {
            Some(schedule) => schedule.run(dst, src),
            None if within(FEW) => kernel::run_tiny(copy, dst, src),
            None => run_by(copy, dst, src, Isa::best(), stores, copy.bytes()),
        });
    }
}

/// [`run_alone`] with a given instruction set, planned for `work` bytes in all.
///
/// # Safety
/// As for [`run`].
pub(crate) unsafe fn run_by(
    copy: &Canonical,
    dst: *mut u8,
    src: *const u8,
    isa: Isa,
    stores: Stores,
    work: usize,
) {
    // SAFETY: the caller's duty.
    unsafe { Schedule::new(copy, isa, stores, work).run(dst, src) }
}

/// # Safety
/// As for [`run`].
unsafe fn run_shared(copy: &Canonical, ends: Ends, count: usize) {
    let stores = Stores::for_bytes(copy.bytes());
    let bytes = Axis {
        extent: copy.unit,
        src: 1,
        dst: 1,
    };
    let mut parts = vec![(
        std::iter::once(bytes)
            .chain(copy.axes.iter().copied())
            .collect::<Vec<_>>(),
        (0, 0),
    )];
    // Several parts for each thread even out their speeds.
    let wanted = if count > 1 {
        (4 * count).min(copy.bytes() / LEAST_SHARE)
    } else {
        1
    };
    while parts.len() < wanted {
        parts = parts.into_iter().flat_map(halve).collect();
    }
    let next = AtomicUsize::new(0);
    threads::run(count, || {
        let Ends { dst, src } = *{ &ends };
        while let Some((axes, (to, from))) = parts.get(next.fetch_add(1, Ordering::Relaxed)) {
            let part = Canonical::of(1, axes.iter().copied());
            let (dst, src) = part.start(dst.wrapping_offset(*to), src.wrapping_offset(*from));
            // SAFETY: the parts are disjoint, and each goes to one thread.
            unsafe { run_alone(&part, dst, src, stores) };
        }
    });
}

/// A part of a copy: its axes, bytes first, and its `(dst, src)` offsets.
type Part = (Vec<Axis>, (isize, isize));

/// Cuts the axis that leaves the longest runs on both sides.
fn halve((mut axes, (to, from)): Part) -> [Part; 2] {
    let reach = |axis: &Axis| {
        let [dst, src] =
            [axis.dst, axis.src].map(|stride| stride.unsigned_abs() * (axis.extent / 2));
        // Cutting a broadcast axis has both halves read the source.
        (
            axis.extent > 1,
            if axis.src == 0 {
                dst / 16
            } else {
                dst.min(src)
            },
        )
    };
    let at = (0..axes.len())
        .max_by_key(|&at| reach(&axes[at]))
        .unwrap_or(0);
    let Axis { extent, src, dst } = axes[at];
    let half = if extent >= 256 {
        extent / 128 * 64
    } else {
        extent / 2
    };
    let mut rest = axes.clone();
    (axes[at].extent, rest[at].extent) = (half, extent - half);
    [
        (axes, (to, from)),
        (rest, (to + half as isize * dst, from + half as isize * src)),
    ]
}
