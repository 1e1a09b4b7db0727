//! Many copies as one.

mod conflict;
#[cfg(feature = "cuda")]
mod gpu;
mod reusable;

use std::collections::HashMap;

pub use reusable::BatchPlan;

use crate::error::in_pair;
use crate::order::Guard;
use crate::plan::{Axis, Canonical, Job, Kind};
use crate::threads::Ends;
use crate::view::{Raw, Side, check_dtype};
use crate::{DType, Element, Options, Result, View, ViewMut};

/// Any number of copies, with any layouts and element types, that run together.
///
/// On a GPU, all pairs in device, managed and pinned memory share a few launches.
/// Nothing is written unless every pair is good and no two conflict: none may
/// write what another reads or writes.
///
/// ```
/// use restride::{Array, Batch, Place};
///
/// let pages = Array::from_vec(vec![0, 1, 10, 11, 20, 21], &[3, 2])?;
/// let mut gathered = Array::zeros(&[2, 2], Place::Host)?;
/// let mut batch = Batch::new();
/// for (slot, page) in gathered.view_mut().into_axis_iter(0)?.zip([2, 0]) {
///     batch.push(slot, &pages.view().index_axis(0, page)?)?;
/// }
/// batch.run()?;
/// assert_eq!(gathered.view().as_slice()?, [20, 21, 0, 1]);
/// # Ok::<(), restride::Error>(())
/// ```
#[derive(Default)]
pub struct Batch<'a> {
    pub(crate) jobs: Vec<Job>,
    pub(crate) kinds: Vec<Kind>,
    /// The number of each kind.
    numbers: HashMap<Kind, u32>,
    /// Each job's guards, with repeats in a row left out.
    pub(crate) guards: Vec<[Guard<'a>; 2]>,
    pushed: usize,
}

impl<'a> Batch<'a> {
    /// An empty batch.
    pub fn new() -> Self {
        Self::default()
    }

    /// The number of pairs.
    pub fn len(&self) -> usize {
        self.pushed
    }

    /// Whether there are no pairs.
    pub fn is_empty(&self) -> bool {
        self.pushed == 0
    }

    /// Adds `dst.copy_from(src)`. A bad pair is left out, and its error gives its index.
    #[inline]
    pub fn push<T: Element>(&mut self, dst: ViewMut<'a, T>, src: &View<'a, T>) -> Result<()> {
        (self.add(&dst.raw, &src.raw, [dst.guard, src.guard])).map_err(in_pair(self.pushed))?;
        self.pushed += 1;
        Ok(())
    }

    /// Adds the last pair again, with its destination and its source moved by so
    /// many bytes. It is quicker than [`Batch::push`], for pages of one layout.
    ///
    /// # Safety
    /// There must be a last pair, and the moved views must be as valid as its
    /// views, in the same kind of memory and kept in the same way.
    #[inline]
    pub unsafe fn push_moved(&mut self, dst_by: isize, src_by: isize) -> Result<()> {
        if let Some(&last) = self
            .jobs
            .last()
            .filter(|last| last.index + 1 == self.pushed)
        {
            let ends = Ends {
                dst: last.ends.dst.wrapping_offset(dst_by),
                src: last.ends.src.wrapping_offset(src_by),
            };
            let mut job = Job {
                ends,
                index: self.pushed,
                overlaps: false,
                ..last
            };
            let kind = &self.kinds[job.kind as usize];
            let reach =
                |axis: &Axis| (axis.extent - 1) * (axis.src.unsigned_abs() + axis.dst as usize);
            let reach = kind
                .axes
                .iter()
                .map(reach)
                .fold(kind.unit, usize::saturating_add);
            if ends.dst.addr().abs_diff(ends.src.addr()) < reach {
                let [dst, src] = &self.raws(&job).map_err(in_pair(job.index))?;
                job.overlaps = dst.overlaps(src);
            }
            self.jobs.push(job);
        }
        self.pushed += 1;
        Ok(())
    }

    fn add(&mut self, dst: &Raw, src: &Raw, guards: [Guard<'a>; 2]) -> Result<()> {
        check_dtype(dst.dtype, src.dtype)?;
        let Some(copy) = &Canonical::new(&dst.layout, &src.layout)? else {
            return Ok(());
        };
        let memories = [dst.memory, src.memory];
        crate::copy::check_reach(dst, src)?;
        let same = |kind: &Kind| {
            (kind.unit, &*kind.axes, kind.memories) == (copy.unit, &copy.axes, memories)
        };
        let kind = match self.jobs.last() {
            Some(last) if same(&self.kinds[last.kind as usize]) => last.kind,
            _ => {
                let kind = Kind {
                    unit: copy.unit,
                    axes: copy.axes.as_slice().into(),
                    memories,
                };
                *self.numbers.entry(kind).or_insert_with_key(|kind| {
                    self.kinds.push(kind.clone());
                    self.kinds.len() as u32 - 1
                })
            }
        };
        if !self
            .guards
            .last()
            .is_some_and(|last| last[0].is(guards[0]) && last[1].is(guards[1]))
        {
            self.guards.push(guards);
        }
        let (to, from) = copy.start(dst.first(), src.first());
        self.jobs.push(Job {
            ends: Ends { dst: to, src: from },
            kind,
            index: self.pushed,
            guards: self.guards.len() as u32 - 1,
            overlaps: dst.overlaps(src),
        });
        Ok(())
    }

    /// Does every copy. GPU work is queued as [`ViewMut::copy_from`] queues it,
    /// on the default stream of the first pair that needs one.
    pub fn run(&mut self) -> Result<()> {
        self.run_with(Options::new())
    }

    /// [`Batch::run`] with [`Options`], or on a given `&Stream`.
    pub fn run_with<'o>(&mut self, options: impl Into<Options<'o>>) -> Result<()> {
        self.run_once(&options.into())
    }

    fn run_once(&self, options: &Options) -> Result<()> {
        conflict::check(self)?;
        #[cfg(feature = "cuda")]
        return gpu::run_once(self, options);
        #[cfg(not(feature = "cuda"))]
        self.run_singly(self.jobs.iter(), options)
    }

    /// The destination and source of a job, with each unit as one element.
    pub(crate) fn raws(&self, job: &Job) -> Result<[Raw; 2]> {
        let kind = &self.kinds[job.kind as usize];
        let ([dst, src], dtype) = (kind.copy().layouts()?, DType::bytes(kind.unit));
        Ok([
            Raw::new(job.ends.dst, dst, dtype, kind.memories[0])?,
            Raw::new(job.ends.src.cast_mut(), src, dtype, kind.memories[1])?,
        ])
    }

    /// Does these jobs as single copies.
    pub(crate) fn run_singly<'j>(
        &self,
        mut jobs: impl Iterator<Item = &'j Job>,
        options: &Options,
    ) -> Result<()> {
        jobs.try_for_each(|job| {
            let ([dst, src], guards) = (&self.raws(job)?, self.guards[job.guards as usize]);
            let [dst, src] =
                [(dst, guards[0]), (src, guards[1])].map(|(raw, guard)| Side { raw, guard });
            crate::copy::copy(dst, src, options).map_err(in_pair(job.index))
        })
    }
}

impl std::fmt::Debug for Batch<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "Batch({} pairs of {} kinds)",
            self.pushed,
            self.kinds.len()
        )
    }
}
