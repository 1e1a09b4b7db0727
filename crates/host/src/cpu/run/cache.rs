//! Each thread's last few schedules. A copy that keeps coming is planned well, once.

use std::cell::Cell;
use std::thread::LocalKey;

use crate::Result;
use crate::cpu::plan::map::MapSchedule;
use crate::cpu::plan::{Schedule, Stores};
use crate::cpu::thresholds::WORTH_PLANNING;
use crate::cpu::vector::Isa;
use crate::problem::{Canonical, Key, Map};

const KEPT: usize = 16;

struct Entry {
    copy: Key,
    stores: Stores,
    /// The bytes copied without the schedule.
    copied: usize,
    schedule: Option<Schedule>,
}

/// The latest is last.
type Recent<T> = Cell<Vec<Box<T>>>;

thread_local! {
    static COPIES: Recent<Entry> = const { Cell::new(Vec::new()) };
    static MAPS: Recent<(Map, Stores, MapSchedule)> = const { Cell::new(Vec::new()) };
}

/// Calls `run` with the entry that is the `same`, or else with a `new` one.
#[inline(always)]
fn with_recent<T>(
    kept: &'static LocalKey<Recent<T>>,
    same: impl Fn(&T) -> bool,
    new: impl FnOnce() -> Result<T>,
    run: impl FnOnce(&mut T) -> Result<()>,
) -> Result<()> {
    let mut recent = kept.try_with(Cell::take).unwrap_or_default();
    let mut entry = match recent.iter().rposition(|entry| same(entry)) {
        Some(at) => recent.remove(at),
        None => Box::new(new()?),
    };
    let result = run(&mut entry);
    if recent.len() == KEPT {
        recent.remove(0);
    }
    recent.push(entry);
    // A thread that is ending keeps nothing.
    _ = kept.try_with(|kept| kept.set(recent));
    result
}

/// Calls `run` with the schedule for `copy`, or with none if that is not yet worth making.
pub(super) fn with_schedule(
    copy: &Canonical,
    stores: Stores,
    run: impl FnOnce(Option<&Schedule>) -> Result<()>,
) -> Result<()> {
    let same = |entry: &Entry| entry.copy.is(copy) && entry.stores == stores;
    let new = || {
        Ok(Entry {
            copy: copy.to_key(),
            stores,
            copied: 0,
            schedule: None,
        })
    };
    with_recent(&COPIES, same, new, |entry| {
        if entry.copied < WORTH_PLANNING {
            entry.copied += copy.bytes();
        } else if entry.schedule.is_none() {
            entry.schedule = Some(Schedule::thorough(copy, stores)?);
        }
        run(entry.schedule.as_ref())
    })
}

/// Calls `run` with the schedule for `map`.
pub(super) fn with_map_schedule(
    map: &Map,
    stores: Stores,
    run: impl FnOnce(&MapSchedule) -> Result<()>,
) -> Result<()> {
    let new = || {
        Ok((
            map.clone(),
            stores,
            MapSchedule::new(map, Isa::best(), stores)?,
        ))
    };
    with_recent(
        &MAPS,
        |it| (&it.0, it.1) == (map, stores),
        new,
        |it| run(&it.2),
    )
}
