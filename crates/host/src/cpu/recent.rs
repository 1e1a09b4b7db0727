//! Each thread's last few schedules. A copy that comes again is planned well, once.

use std::cell::Cell;

use super::{Schedule, Stores};
use crate::plan::{Axis, Canonical};

const KEPT: usize = 16;

struct Entry {
    unit: usize,
    axes: Vec<Axis>,
    stores: Stores,
    /// Made when the copy is seen for the second time.
    schedule: Option<Schedule>,
}

thread_local! {
    /// The latest is last.
    static RECENT: Cell<Vec<Entry>> = const { Cell::new(Vec::new()) };
}

/// Calls `run` with the schedule for `copy`, or with none if that is new.
pub(super) fn with_schedule(copy: &Canonical, stores: Stores, run: impl FnOnce(Option<&Schedule>)) {
    let mut recent = RECENT.try_with(Cell::take).unwrap_or_default();
    let same = |entry: &Entry| {
        (entry.unit, &*entry.axes, entry.stores) == (copy.unit, &*copy.axes, stores)
    };
    if let Some(at) = recent.iter().rposition(same) {
        recent[at..].rotate_left(1);
        let entry = recent.last_mut().map(|entry| &mut entry.schedule);
        run(entry.map(|kept| &*kept.get_or_insert_with(|| super::plan_well(copy, stores))));
    } else {
        if recent.len() == KEPT {
            recent.remove(0);
        }
        recent.push(Entry {
            unit: copy.unit,
            axes: copy.axes.to_vec(),
            stores,
            schedule: None,
        });
        run(None);
    }
    // A thread that is ending keeps nothing.
    _ = RECENT.try_with(|kept| kept.set(recent));
}
