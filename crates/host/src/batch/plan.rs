//! A batch that is checked and planned once.

use std::ops::Range;

use super::{Batch, conflict};
use crate::error::{in_pair, make_room};
use crate::problem::{DST, Job, Kind, SRC};
use crate::{Error, Options, Result};

/// A planned [`Batch`]. It borrows nothing, and a CUDA graph can capture its runs.
///
/// A run is given a batch again, which must have the same layouts, in the same order and
/// the same kinds of memory. Any other is an [`Error::PlanMismatch`]. At the planned
/// addresses a run only launches. At others it first sends those to the GPU, and checks
/// for conflicts unless the destinations and the sources each moved as one.
///
/// ```
/// use restride::{Array, Batch, BatchPlan, Place};
///
/// fn flipping<'a>(dst: &'a mut Array<i32>, src: &'a Array<i32>) -> restride::Result<Batch<'a>> {
///     let mut batch = Batch::new();
///     batch.push(dst.view_mut(), &src.view().flip(0)?).map(|()| batch)
/// }
///
/// let (mut a, mut b) = (Array::from_vec(vec![1, 2], &[2])?, Array::zeros(&[2], Place::Host)?);
/// let plan = BatchPlan::new(&flipping(&mut b, &a)?)?;
/// plan.run(&mut flipping(&mut b, &a)?)?;
/// plan.run(&mut flipping(&mut a, &b)?)?;
/// assert_eq!((a.view().as_slice()?, b.view().as_slice()?), (&[1, 2][..], &[2, 1][..]));
/// # Ok::<(), restride::Error>(())
/// ```
pub struct BatchPlan {
    jobs: Vec<Job>,
    regions: Vec<(Job, usize)>,
    kinds: Vec<Kind>,
    /// The addresses within which the jobs write, and those within which they read.
    hulls: [Range<usize>; 2],
    #[cfg(feature = "cuda")]
    launches: Option<super::gpu::Launches>,
}

impl BatchPlan {
    /// Checks and plans `batch`, and copies nothing.
    pub fn new(batch: &Batch) -> Result<Self> {
        conflict::check(batch)?;
        let (mut jobs, mut kinds) = (Vec::new(), Vec::new());
        make_room(&mut jobs, batch.jobs.len())?;
        make_room(&mut kinds, batch.kinds.len())?;
        jobs.extend_from_slice(&batch.jobs);
        for kind in &batch.kinds {
            let copy = kind.copy.to_copy().try_to_key()?;
            kinds.push(Kind { copy, ..*kind });
        }
        Ok(Self {
            jobs,
            regions: batch.regions.clone(),
            kinds,
            hulls: [DST, SRC].map(|side| hull(batch, side)),
            #[cfg(feature = "cuda")]
            launches: super::gpu::prepare(batch)?,
        })
    }

    /// Does what `batch.run()` does.
    pub fn run(&self, batch: &mut Batch) -> Result<()> {
        self.run_with(batch, Options::new())
    }

    /// [`BatchPlan::run`] with [`Options`], or on a given `&Stream`.
    pub fn run_with<'o>(&self, batch: &mut Batch, options: impl Into<Options<'o>>) -> Result<()> {
        // SAFETY: the batch is borrowed mutably.
        unsafe { self.run_shared(batch, &options.into()) }
    }

    /// # Safety
    /// No other run of the batch may race with this one.
    pub(crate) unsafe fn run_shared(&self, batch: &Batch, options: &Options) -> Result<()> {
        let moved =
            self.jobs != batch.jobs || self.regions != batch.regions || self.kinds != batch.kinds;
        if moved {
            self.check_layouts(batch)?;
            if !self.stays_apart(batch) {
                conflict::check(batch)?;
            }
        }
        batch.run_around(options, |options| {
            #[cfg(feature = "cuda")]
            if let Some(launches) = &self.launches {
                return launches.run(batch, moved, options);
            }
            batch.run_singly(batch.jobs.iter(), options)
        })
    }

    /// Fails at a pair that differs from the planned one in more than its addresses.
    fn check_layouts(&self, batch: &Batch) -> Result<()> {
        let same_kinds = self.kinds == batch.kinds;
        let mut lists = [
            parts(&self.jobs, &self.regions),
            parts(&batch.jobs, &batch.regions),
        ];
        let kinds = [&self.kinds, &batch.kinds];
        loop {
            let both = lists.each_mut().map(Iterator::next);
            let kind = |at: usize, job: &Job| &kinds[at][job.kind as usize];
            match both {
                [None, None] => return Ok(()),
                [Some((a, role)), Some((b, other))]
                    if (a.index, a.kind, role) == (b.index, b.kind, other)
                        && (same_kinds || kind(0, a) == kind(1, b)) => {}
                _ => {
                    let indices = both.iter().flatten().map(|(job, _)| job.index);
                    let index = indices.min().expect("one list has not ended");
                    let [expected, found] = [0, 1].map(|at| {
                        let part = both[at].filter(|(job, _)| job.index == index);
                        part.map_or("no such copy".into(), |(job, _)| kind(at, job).to_string())
                    });
                    let error = Error::PlanMismatch { expected, found };
                    return Err(in_pair(index as usize)(error));
                }
            }
        }
    }

    /// Whether a batch with the planned layouts is sure to have no conflict. Destinations that
    /// move as one stay apart, and the sources must then move with them or keep clear of them all.
    fn stays_apart(&self, batch: &Batch) -> bool {
        let mut moves = self.jobs.iter().zip(&batch.jobs).map(|(old, new)| {
            [DST, SRC].map(|side| new.at.numbers()[side].wrapping_sub(old.at.numbers()[side]))
        });
        let Some(by) = moves.next().filter(|_| self.regions.is_empty()) else {
            return false;
        };
        let [dst, src] = [DST, SRC].map(|side| {
            let Range { start, end } = self.hulls[side];
            start.wrapping_add(by[side])..end.wrapping_add(by[side])
        });
        (by[DST] == by[SRC] || dst.end <= src.start || src.end <= dst.start)
            && moves.all(|other| other == by)
    }
}

/// The jobs, and then the regions of operations with their sides.
fn parts<'a>(
    jobs: &'a [Job],
    regions: &'a [(Job, usize)],
) -> impl Iterator<Item = (&'a Job, Option<usize>)> {
    let regions = regions.iter().map(|(job, side)| (job, Some(*side)));
    jobs.iter().map(|job| (job, None)).chain(regions)
}

/// The least range of addresses that holds this side of every job.
fn hull(batch: &Batch, side: usize) -> Range<usize> {
    let spans = batch.jobs.iter().map(|job| {
        let (span, at) = (batch.kind(job).copy.span(side, |_| true), job.at.numbers());
        at[side].wrapping_add_signed(span.start)..at[side].wrapping_add_signed(span.end)
    });
    (spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))).unwrap_or_default()
}

impl std::fmt::Debug for BatchPlan {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "BatchPlan({} copies of {} kinds)",
            self.jobs.len(),
            self.kinds.len()
        )
    }
}
