//! Each thread's last few schedules. A copy that keeps coming is planned well, once.

use std::cell::Cell;

use super::{Schedule, Stores};
use crate::plan::{Axis, Canonical};

const KEPT: usize = 16;
/// Copying this many bytes by a quick plan takes about as long as making a good one.
const WORTH_PLANNING: usize = 32 << 10;

struct Entry {
    unit: usize,
    axes: Vec<Axis>,
    stores: Stores,
    /// The bytes copied without the schedule.
    copied: usize,
    schedule: Option<Schedule>,
}

thread_local! {
    /// The latest is last.
    static RECENT: Cell<Vec<Entry>> = const { Cell::new(Vec::new()) };
}

/// Calls `run` with the schedule for `copy`, or with none if that is not yet worth making.
pub(super) fn with_schedule(copy: &Canonical, stores: Stores, run: impl FnOnce(Option<&Schedule>)) {
    let mut recent = RECENT.try_with(Cell::take).unwrap_or_default();
    let same = |entry: &Entry| {
        (entry.unit, &*entry.axes, entry.stores) == (copy.unit, &*copy.axes, stores)
    };
    if let Some(at) = recent.iter().rposition(same) {
        recent[at..].rotate_left(1);
    } else {
        if recent.len() == KEPT {
            recent.remove(0);
        }
        recent.push(Entry {
            unit: copy.unit,
            axes: copy.axes.to_vec(),
            stores,
            copied: 0,
            schedule: None,
        });
    }
    run(recent.last_mut().and_then(|entry| {
        if entry.copied < WORTH_PLANNING {
            entry.copied += copy.bytes();
            return None;
        }
        Some(
            &*entry
                .schedule
                .get_or_insert_with(|| super::plan_well(copy, stores)),
        )
    }));
    // A thread that is ending keeps nothing.
    _ = RECENT.try_with(|kept| kept.set(recent));
}
