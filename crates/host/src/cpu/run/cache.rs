//! Each thread's last few schedules. A copy that keeps coming is planned well, once.

use std::cell::Cell;

use crate::cpu::plan::{Schedule, Stores};
use crate::cpu::thresholds::WORTH_PLANNING;
use crate::problem::{Canonical, Key};

const KEPT: usize = 16;

struct Entry {
    copy: Key,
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
    let same = |entry: &Entry| entry.copy.is(copy) && entry.stores == stores;
    if let Some(at) = recent.iter().rposition(same) {
        recent[at..].rotate_left(1);
    } else {
        if recent.len() == KEPT {
            recent.remove(0);
        }
        recent.push(Entry {
            copy: copy.to_key(),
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
                .get_or_insert_with(|| Schedule::thorough(copy, stores)),
        )
    }));
    // A thread that is ending keeps nothing.
    _ = RECENT.try_with(|kept| kept.set(recent));
}
