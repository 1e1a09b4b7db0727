//! Finds a pair that writes what another reads or writes.
//!
//! Each side of each pair covers an interval of addresses, and sorting those splits most
//! batches into single sides. Views that interleave, such as columns or tiles of one array,
//! have intervals that meet, but *residues* that do not: their addresses modulo a stride.
//!
//! ```text
//! addresses    aab.cc aab.cc aab...      three views in rows of 6 bytes
//! modulo 6     aab.cc
//! ```
//!
//! Any modulus is sound, since bytes with different residues are different bytes. So a
//! group is split by the first of a few moduli that splits it at all, and each part in
//! turn. Only what none splits is compared side by side, exactly.

use std::ops::Range;

use super::Batch;
use crate::error::make_room;
use crate::problem::{DST, Job, SRC};
use crate::{Error, Result};

/// Groups this small are compared side by side.
const FEW: usize = 4;
/// The most strides that a group is tried with.
const MOST_MODULI: usize = 8;
/// The modulus that leaves addresses as they are.
const ADDRESSES: usize = usize::MAX;

/// The addresses or residues that one side of a job may touch. Residues may run past the
/// modulus, and then go on from zero.
#[derive(Clone, Copy)]
struct Interval {
    start: usize,
    end: usize,
    job: u32,
    side: u8,
}

impl Interval {
    fn writes(&self) -> bool {
        usize::from(self.side) == DST
    }
}

struct Checker<'a> {
    batch: &'a Batch<'a>,
    /// The groups that are left, as ranges of the intervals, with the modulus that made each.
    left: Vec<(Range<usize>, usize)>,
}

pub(super) fn check(batch: &Batch) -> Result<()> {
    let mut all = Vec::new();
    make_room(&mut all, 2 * batch.jobs.len() + batch.regions.len())?;
    let regions = (batch.jobs.len() as u32..).zip(&batch.regions);
    all.extend(regions.map(|(job, region)| Interval {
        start: 0,
        end: 0,
        job,
        side: region.1 as u8,
    }));
    for side in [DST as u8, SRC as u8] {
        let (start, end) = (0, 0);
        all.extend((0..batch.jobs.len() as u32).map(|job| Interval {
            start,
            end,
            job,
            side,
        }));
    }
    let left = vec![(0..all.len(), 0)];
    let mut checker = Checker { batch, left };
    while let Some((range, made_by)) = checker.left.pop() {
        checker.check_group(&mut all[range.clone()], range.start, made_by)?;
    }
    Ok(())
}

impl Checker<'_> {
    fn job(&self, interval: &Interval) -> &Job {
        let (jobs, at) = (&self.batch.jobs, interval.job as usize);
        jobs.get(at)
            .unwrap_or_else(|| &self.batch.regions[at - jobs.len()].0)
    }

    /// Sets the intervals to residues of `modulus`, and sorts them.
    fn reduce(&self, group: &mut [Interval], modulus: usize) {
        for interval in &mut *group {
            let (job, side) = (self.job(interval), usize::from(interval.side));
            let is_whole = modulus == ADDRESSES;
            let span = (self.batch.kind(job).copy).span(side, |it| is_whole || it % modulus != 0);
            let start = job.at.numbers()[side].wrapping_add_signed(span.start);
            interval.start = if is_whole { start } else { start % modulus };
            interval.end = interval.start + span.len().min(modulus);
        }
        // The stable sort is quicker on the sorted runs that most batches have, but takes memory.
        match group.len() {
            ..8192 => group.sort_by_key(|it| it.start),
            _ => group.sort_unstable_by_key(|it| it.start),
        }
    }

    /// The largest strides in a group, then what divides the large ones, and each side's largest.
    fn moduli(&self, group: &[Interval]) -> Vec<usize> {
        let (mut largest, mut common) = (Vec::with_capacity(2 * MOST_MODULI + 1), 0);
        for interval in group {
            let strides = (self.batch.kind(self.job(interval)).copy.axes.iter())
                .map(|axis| axis.strides[usize::from(interval.side)].unsigned_abs());
            common = num_integer::gcd(common, strides.max().unwrap_or(0));
            for axis in &self.batch.kind(self.job(interval)).copy.axes {
                let stride = axis.strides[usize::from(interval.side)].unsigned_abs();
                if let Err(at) = largest.binary_search_by(|known| stride.cmp(known)) {
                    largest.insert(at, stride);
                    largest.truncate(MOST_MODULI);
                }
            }
        }
        let mut divisor = 0;
        for at in 0..largest.len() {
            divisor = num_integer::gcd(divisor, largest[at]);
            largest.extend((!largest.contains(&divisor)).then_some(divisor));
        }
        largest.extend((!largest.contains(&common)).then_some(common));
        largest.retain(|&modulus| modulus > 1);
        largest
    }

    /// Splits a group that lies at `offset`, or else compares it.
    fn check_group(&mut self, group: &mut [Interval], offset: usize, made_by: usize) -> Result<()> {
        if made_by != ADDRESSES && self.split(group, offset, ADDRESSES)? {
            return Ok(());
        }
        if group.len() > FEW {
            for modulus in self.moduli(group) {
                if modulus != made_by && self.split(group, offset, modulus)? {
                    return Ok(());
                }
            }
        }
        self.compare(group)
    }

    /// Lists the parts of a group that `modulus` keeps apart, if it makes more than one.
    fn split(&mut self, group: &mut [Interval], offset: usize, modulus: usize) -> Result<bool> {
        self.reduce(group, modulus);
        // What runs past the modulus covers the start, so that joins the end.
        let wrapped = group.iter().map(|it| it.end.saturating_sub(modulus)).max();
        let head = joined(group, wrapped.unwrap_or(0));
        if head == group.len() {
            return Ok(false);
        }
        group.rotate_left(head);
        let (mut at, tail) = (0, group.len() - head);
        while at < tail {
            let mut end = at + joined(&group[at..tail], group[at].end);
            end = if end == tail { group.len() } else { end };
            if end - at == group.len() {
                return Ok(false);
            }
            if end - at > 1 && group[at..end].iter().any(Interval::writes) {
                make_room(&mut self.left, 1)?;
                self.left.push((offset + at..offset + end, modulus));
            }
            at = end;
        }
        Ok(true)
    }

    /// Tests exactly each two sides whose addresses meet and of which one writes.
    fn compare(&self, group: &mut [Interval]) -> Result<()> {
        self.reduce(group, ADDRESSES);
        // The writers and the readers that the sweep is within.
        let mut open = [Vec::<Interval>::new(), Vec::new()];
        for interval in &*group {
            for others in &mut open[..1 + usize::from(interval.writes())] {
                others.retain(|other| other.end > interval.start);
                (others.iter()).try_for_each(|other| self.test(other, interval))?;
            }
            let own = &mut open[usize::from(interval.side)];
            make_room(own, 1).map(|()| own.push(*interval))?;
        }
        Ok(())
    }

    fn test(&self, a: &Interval, b: &Interval) -> Result<()> {
        // A pair may overlap itself.
        if self.job(a).index == self.job(b).index {
            return Ok(());
        }
        let place = |it: &Interval| {
            let (job, side) = (self.job(it), usize::from(it.side));
            let layout = self.batch.kind(job).copy.layout(side);
            layout.map(|layout| (layout, job.at.numbers()[side]))
        };
        let ((layout, base), (other, other_base)) = (place(a)?, place(b)?);
        let [a, b] = [a, b].map(|it| self.job(it).index as usize);
        match layout.try_overlaps(base, &other, other_base) {
            Some(false) => Ok(()),
            Some(true) => Err(Error::Conflict(a.min(b), a.max(b))),
            None => Err(Error::ConflictUnproved(a.min(b), a.max(b))),
        }
    }
}

/// How many of the sorted intervals chain on to one that ends at `reached`.
fn joined(intervals: &[Interval], mut reached: usize) -> usize {
    let joins = |interval: &&Interval| {
        let joins = interval.start < reached;
        reached = reached.max(interval.end);
        joins
    };
    intervals.iter().take_while(joins).count()
}
