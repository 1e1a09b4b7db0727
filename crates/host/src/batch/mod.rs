//! Many copies as one.

mod conflict;
#[cfg(feature = "cuda")]
mod gpu;
mod plan;

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};
pub use plan::BatchPlan;

use crate::copy::{Request, Scratch, validate};
use crate::error::{in_pair, make_room, no_room};
use crate::gpu::order::Guard;
use crate::problem::{Canonical, Job, Kind};
use crate::view::Raw;
use crate::{Element, Error, Memory, Options, Result, View, ViewMut};

/// Up to this many launches take less time than the upload of a table.
#[cfg(feature = "cuda")]
#[cfg_attr(not(feature = "bindings"), allow(unreachable_pub))]
pub const FEW_PAIRS: usize = 4;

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
    /// The numbers of the kinds, by their hashes.
    numbers: HashTable<u32>,
    hasher: DefaultHashBuilder,
    /// Each job's guards, with repeats in a row left out.
    pub(crate) guards: Vec<[Guard<'a>; 2]>,
    pushed: u32,
}

impl<'a> Batch<'a> {
    /// An empty batch.
    pub fn new() -> Self {
        Self::default()
    }

    /// The number of pairs.
    pub fn len(&self) -> usize {
        self.pushed as usize
    }

    /// Whether there are no pairs.
    pub fn is_empty(&self) -> bool {
        self.pushed == 0
    }

    /// Adds `dst.copy_from(src)`. A bad pair is left out, and its error gives its index.
    #[inline]
    pub fn push<T: Element>(&mut self, dst: ViewMut<'a, T>, src: &View<'a, T>) -> Result<()> {
        (self.add(&dst.raw, &src.raw, [dst.guard, src.guard])).map_err(in_pair(self.len()))
    }

    /// See `bindings::push_moved`.
    #[cfg(feature = "bindings")]
    #[inline]
    pub(crate) fn add_moved(&mut self, by: crate::problem::Shifts) -> Result<()> {
        let last = self
            .jobs
            .last()
            .filter(|last| last.index + 1 == self.pushed);
        self.add_job(last.map(|last| {
            let at = last.at.shifted(by);
            let (index, overlaps) = (self.pushed, self.kind(last).copy.overlaps(at));
            Job {
                at,
                index,
                overlaps,
                ..*last
            }
        }))
    }

    fn add(&mut self, dst: &Raw, src: &Raw, guards: [Guard<'a>; 2]) -> Result<()> {
        let Some(part) = &validate(dst, src)? else {
            return self.add_job(None);
        };
        let kind = self.number(&part.copy, [dst.memory, src.memory])?;
        let is_new = |last: &[Guard; 2]| !(last[0].is(guards[0]) && last[1].is(guards[1]));
        if self.guards.last().is_none_or(is_new) {
            make_room(&mut self.guards, 1)?;
            self.guards.push(guards);
        }
        self.add_job(Some(Job {
            at: dst.with_source(src).shifted(part.shifts),
            kind,
            index: self.pushed,
            guards: self.guards.len() as u32 - 1,
            overlaps: dst.overlaps(src),
        }))
    }

    /// Counts a pair, which has no job if it is empty.
    #[inline]
    fn add_job(&mut self, job: Option<Job>) -> Result<()> {
        make_room(&mut self.jobs, 1)?;
        self.pushed = self.pushed.checked_add(1).ok_or(Error::TooManyPairs)?;
        self.jobs.extend(job);
        Ok(())
    }

    /// The number of this kind, which is listed if it is new.
    #[inline]
    fn number(&mut self, copy: &Canonical, memories: [Memory; 2]) -> Result<u32> {
        let (kinds, hasher) = (&mut self.kinds, &self.hasher);
        let same = |&number: &u32| {
            let kind = &kinds[number as usize];
            kind.memories == memories && kind.copy.is(copy)
        };
        let last = self.jobs.last().map(|last| last.kind).filter(same);
        let hash = || hasher.hash_one(copy);
        if let Some(number) = last.or_else(|| self.numbers.find(hash(), same).copied()) {
            return Ok(number);
        }
        make_room(kinds, 1)?;
        let rehash = |&number: &u32| hasher.hash_one(&kinds[number as usize].copy);
        (self.numbers.try_reserve(1, rehash)).map_err(|_| no_room(10 * kinds.len()))?;
        let (number, key) = (kinds.len() as u32, copy.try_to_key()?);
        self.numbers.insert_unique(hash(), number, rehash);
        kinds.push(Kind {
            copy: key,
            memories,
        });
        Ok(number)
    }

    #[inline]
    pub(crate) fn kind(&self, job: &Job) -> &Kind {
        &self.kinds[job.kind as usize]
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

    /// Calls `act` with a job as a single copy, and puts its error down to that pair.
    fn with_request(&self, job: &Job, act: impl FnOnce(&Request) -> Result<()>) -> Result<()> {
        let kind = self.kind(job);
        let request = Request {
            copy: &kind.copy.to_copy(),
            at: job.at,
            memories: kind.memories,
            guards: self.guards[job.guards as usize],
            overlaps: job.overlaps,
        };
        act(&request).map_err(in_pair(job.index as usize))
    }

    /// Does these jobs as single copies, once all of them have their scratch memory.
    pub(crate) fn run_singly<'j>(
        &self,
        mut jobs: impl Iterator<Item = &'j Job> + Clone,
        options: &Options,
    ) -> Result<()> {
        let scratch = &mut Scratch::default();
        for job in jobs.clone().filter(|job| job.overlaps) {
            self.with_request(job, |it| it.reserve(options, scratch))?;
        }
        jobs.try_for_each(|job| self.with_request(job, |it| it.run(None, options, scratch)))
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
