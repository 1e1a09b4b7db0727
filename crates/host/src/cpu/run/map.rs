//! Runs a conversion or an indexed copy between addresses in host memory.

use super::cache::with_map_schedule;
pub(crate) use super::slices::Firsts;
use super::{parts, share};
use crate::cpu::kernel::convert::convert_one;
use crate::cpu::kernel::slices::Lists;
use crate::cpu::plan::Stores;
use crate::cpu::thresholds::{CLOSE_SLICES, LEAST_SHARE};
use crate::error::try_collect;
use crate::problem::{AxisList, DST, Elements, Map, SRC, Shifts, Slices};
use crate::{Result, threads};

/// Does `map`. Where memory is too short for a schedule, it goes element by element.
///
/// # Safety
/// Every element must be valid host memory, and `slices` must be in range, with none twice in the
/// destination. Nothing that is read may overlap the destination, but for a source that is in
/// step with it from the same address.
pub(crate) unsafe fn run(map: &Map, at: Firsts, slices: &Slices) {
    let slices = slices.each_ref().map(Option::as_deref);
    // What is written in place has just been read, so there is no reading to spare.
    let stores = Stores::for_bytes(if at.0[0] == at.0[1] {
        0
    } else {
        map.count() * map.elements.bytes()[DST]
    });
    let most = map.count().saturating_mul(map.elements.widest()) / LEAST_SHARE;
    let count = if most < 2 {
        1
    } else {
        threads::available().min(most)
    };
    // SAFETY: each part is a part of the map, and is done once.
    let run = |map: &Map, at, slices| unsafe {
        with_map_schedule(map, stores, |it| it.run(map, at, slices))
            .unwrap_or_else(|_| run_unplanned(map, at, slices))
    };
    match (count > 1).then(|| cut(map, most.min(4 * count))) {
        Some(Ok(parts)) => share(count, parts.len(), |part| {
            let (map, shifts, place) = &parts[part];
            run(
                map,
                at.shifted(*shifts),
                slices.map(|list| list.map(|it| &it[*place..])),
            )
        }),
        _ => run(map, at, slices),
    }
}

/// Does `map` slowly, but with no memory.
///
/// # Safety
/// As for [`run`].
#[cold]
unsafe fn run_unplanned(map: &Map, first: Firsts, slices: Lists) {
    let strides = map.indexed.map_or([0; 4], |it| it.axis.strides);
    for place in 0..map.places() {
        let steps = [0, 1, 2, 3].map(|operand| match slices.get(operand) {
            Some(Some(slices)) => slices[place] as isize,
            _ => place as isize,
        });
        if steps.iter().any(|&step| step < 0) {
            continue;
        }
        for mut index in 0..map.axes.iter().map(|axis| axis.extent).product() {
            let mut shifts = [0, 1, 2, 3].map(|operand| steps[operand] * strides[operand]);
            for axis in &map.axes {
                axis.advance((index % axis.extent) as isize, &mut shifts);
                index /= axis.extent;
            }
            let Firsts(at) = first.shifted(shifts);
            // SAFETY: these are the operands of one element.
            unsafe {
                match map.elements {
                    Elements::Bits(bytes) => at[DST].copy_from(at[SRC], bytes),
                    Elements::Converted(how, factors) => convert_one(how, factors, at),
                }
            }
        }
    }
}

/// About so many disjoint parts, each with the way to its first elements, and its first place.
fn cut(map: &Map, wanted: usize) -> Result<Vec<(Map, Shifts<4>, usize)>> {
    let (places, slice) = (map.places(), map.count() / map.places());
    // Slices that share lines are best left to one thread.
    let by_places = map.indexed.filter(|it| {
        let are_close = it.is_within(DST, CLOSE_SLICES) || it.is_within(SRC, CLOSE_SLICES);
        slice < 8 * wanted || (places >= wanted && !are_close)
    });
    if let Some(mut indexed) = by_places {
        let each = places.div_ceil(wanted);
        let part = |place: usize| {
            indexed.axis.extent = each.min(places - place);
            let shifts = std::array::from_fn(|operand| match indexed.lookups.get(operand) {
                Some(Some(_)) => 0,
                _ => place as isize * indexed.axis.strides[operand],
            });
            (
                Map {
                    indexed: Some(indexed),
                    ..map.clone()
                },
                shifts,
                place,
            )
        };
        return try_collect((0..places).step_by(each).map(part));
    }
    let part = |(mut axes, shifts): (AxisList<4>, Shifts<4>)| {
        axes.retain(|axis| axis.extent > 1);
        (Map { axes, ..*map }, shifts, 0)
    };
    try_collect(
        parts::boxes(map.axes.clone(), wanted)?
            .into_iter()
            .map(part),
    )
}

/// [`run`] on this thread, with this instruction set and these stores.
///
/// # Safety
/// As for [`run`].
#[cfg(feature = "tuning")]
pub(crate) unsafe fn run_by(
    map: &Map,
    at: Firsts,
    slices: &Slices,
    isa: crate::cpu::Isa,
    stores: Stores,
) -> Result<()> {
    let schedule = crate::cpu::plan::map::MapSchedule::new(map, isa, stores)?;
    // SAFETY: the contract is the same.
    unsafe { schedule.run(map, at, slices.each_ref().map(Option::as_deref)) }
}
