//! Finds a pair that writes what another reads or writes.
//!
//! Sorting by address separates most views. Those that interleave, such as
//! columns or tiles of one array, separate by their addresses modulo a stride.
//! Only what neither separates is compared pair by pair.

use super::{Batch, Job};
use crate::plan::Axis;
use crate::{Error, Result};

/// Groups this small are compared pair by pair.
const FEW: usize = 4;

/// The bytes that one side of a job may touch, or their residues.
#[derive(Clone, Copy)]
struct Claim {
    start: usize,
    end: usize,
    job: u32,
    writes: bool,
}

struct Checker<'a>(&'a Batch<'a>);

pub(super) fn check(batch: &Batch) -> Result<()> {
    let checker = Checker(batch);
    let mut claims = Vec::with_capacity(2 * batch.jobs.len());
    for writes in [true, false] {
        let jobs = 0..batch.jobs.len() as u32;
        claims.extend(jobs.map(|job| checker.span(job, writes, |_| true)));
    }
    checker.separate(claims, usize::MAX)
}

impl Checker<'_> {
    fn job(&self, job: u32) -> &Job {
        &self.0.jobs[job as usize]
    }

    fn axes(&self, job: u32, writes: bool) -> impl Iterator<Item = (usize, isize)> {
        let axes = self.0.kinds[self.job(job).kind as usize].axes.iter();
        axes.map(move |axis: &Axis| (axis.extent, if writes { axis.dst } else { axis.src }))
    }

    /// The span of a side's axes whose strides `count`.
    fn span(&self, job: u32, writes: bool, counts: impl Fn(usize) -> bool) -> Claim {
        let Job { ends, kind, .. } = self.job(job);
        let start = if writes {
            ends.dst as usize
        } else {
            ends.src as usize
        };
        let end = start + self.0.kinds[*kind as usize].unit;
        let mut claim = Claim {
            start,
            end,
            job,
            writes,
        };
        for (extent, stride) in self
            .axes(job, writes)
            .filter(|axis| counts(axis.1.unsigned_abs()))
        {
            let reach = (extent - 1) * stride.unsigned_abs();
            if stride < 0 {
                claim.start -= reach
            } else {
                claim.end += reach
            }
        }
        claim
    }

    /// Splits claims into groups that cannot meet, and checks each. They are
    /// residues of `modulus`.
    fn separate(&self, mut claims: Vec<Claim>, modulus: usize) -> Result<()> {
        claims.sort_by_key(|claim| claim.start);
        let mut reached = 0;
        let mut rest = &claims[..];
        while !rest.is_empty() {
            let joins = |(at, claim): &(usize, &Claim)| {
                let joins = *at == 0 || claim.start < reached;
                reached = if joins { reached.max(claim.end) } else { 0 };
                joins
            };
            let (group, after) = rest.split_at(rest.iter().enumerate().take_while(joins).count());
            if group.len() > 1 {
                self.check_group(group, modulus)?;
            }
            rest = after;
        }
        Ok(())
    }

    fn check_group(&self, group: &[Claim], modulus: usize) -> Result<()> {
        if !group.iter().any(|claim| claim.writes) {
            return Ok(());
        }
        // What divides each side's largest stride that is left.
        let largest = |claim: &Claim| {
            let strides = self
                .axes(claim.job, claim.writes)
                .map(|axis| axis.1.unsigned_abs());
            strides.filter(|stride| (1..modulus).contains(stride)).max()
        };
        match group.iter().filter_map(largest).reduce(num_integer::gcd) {
            Some(modulus) if group.len() > FEW => {
                self.separate(self.residues(group, modulus), modulus)
            }
            _ => self.compare(group),
        }
    }

    fn residues(&self, group: &[Claim], modulus: usize) -> Vec<Claim> {
        let mut sides: Vec<_> = group
            .iter()
            .map(|claim| (claim.job, claim.writes))
            .collect();
        sides.sort_unstable();
        sides.dedup();
        let mut claims = Vec::with_capacity(sides.len());
        for (job, writes) in sides {
            let claim = self.span(job, writes, |stride| stride % modulus != 0);
            let start = claim.start % modulus;
            let end = start + (claim.end - claim.start).min(modulus);
            claims.push(Claim {
                start,
                end,
                ..claim
            });
            if end > modulus {
                claims.push(Claim {
                    start: 0,
                    end: end - modulus,
                    ..claim
                });
            }
        }
        claims
    }

    /// Tests exactly each two claims whose spans meet and of which one writes.
    fn compare(&self, group: &[Claim]) -> Result<()> {
        let spans = group
            .iter()
            .map(|claim| self.span(claim.job, claim.writes, |_| true));
        let mut claims: Vec<_> = spans.collect();
        claims.sort_by_key(|claim| claim.start);
        let (mut writers, mut readers) = (Vec::<Claim>::new(), Vec::<Claim>::new());
        for claim in claims {
            let open = |other: &Claim| other.end > claim.start;
            writers.retain(open);
            writers
                .iter()
                .try_for_each(|other| self.test(other, &claim))?;
            if claim.writes {
                readers.retain(open);
                readers
                    .iter()
                    .try_for_each(|other| self.test(other, &claim))?;
            }
            if claim.writes {
                &mut writers
            } else {
                &mut readers
            }
            .push(claim);
        }
        Ok(())
    }

    fn test(&self, a: &Claim, b: &Claim) -> Result<()> {
        // A pair may overlap itself.
        if a.job == b.job {
            return Ok(());
        }
        let (first, second) = (self.job(a.job.min(b.job)), self.job(a.job.max(b.job)));
        let raws = |claim: &Claim| self.0.raws(self.job(claim.job));
        match raws(a)?[usize::from(!a.writes)].overlaps(&raws(b)?[usize::from(!b.writes)]) {
            true => Err(Error::Conflict(first.index, second.index)),
            false => Ok(()),
        }
    }
}
