//! Many copies as one.

mod conflict;
#[cfg(feature = "cuda")]
mod gpu;
mod plan;

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};
pub use plan::BatchPlan;

use crate::copy::operation::{Checked, Operands, Owned};
use crate::copy::{Request, Scratch, validate};
use crate::error::{in_pair, make_room, no_room};
use crate::gpu::order::Guard;
use crate::problem::{Axis, Canonical, DST, Job, Kind, Part, SRC};
use crate::view::{Raw, Side, as_one_call};
use crate::{Element, Error, Memory, Operation, Options, Result, View, ViewMut};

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
    /// The pairs that are operations, with their places among all pairs.
    operations: Vec<(u32, Owned<'a>)>,
    /// What those write and read, as jobs of which only that side counts.
    regions: Vec<(Job, usize)>,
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

    /// Adds `dst.apply(operation)`, which gets a launch of its own. An indexed side counts
    /// whole in the check for conflicts.
    ///
    /// ```
    /// use restride::{Array, Batch, Operation, Place};
    ///
    /// let (keys, pages) = (Array::from_vec(vec![1, 2, 3, 4], &[2, 2])?, Array::from_vec(vec![1], &[1])?);
    /// let mut out = Array::<f32>::zeros(&[2, 1], Place::Host)?;
    /// let mut batch = Batch::new();
    /// for (layer, dst) in (0..).zip(out.view_mut().into_axis_iter(0)?) {
    ///     batch.push_operation(dst, Operation::cast(&keys.view().index_axis(0, layer)?).gather(0, &pages))?;
    /// }
    /// batch.run()?;
    /// assert_eq!(out.view().as_slice()?, [2.0, 4.0]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn push_operation<T: Element>(
        &mut self,
        dst: ViewMut<'a, T>,
        operation: Operation<'_, 'a>,
    ) -> Result<()> {
        let index = self.len();
        self.add_operation(operation.owned(dst))
            .map_err(in_pair(index))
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

    fn add_operation(&mut self, owned: Owned<'a>) -> Result<()> {
        if let Some([(dst, to), (src, from)]) = owned.as_copy() {
            return self.add(dst, src, [to, from]);
        }
        let (operands, index) = (owned.operands(), self.pushed);
        operands.validate()?;
        let mut regions = Vec::new();
        for (at, Side { raw, .. }) in operands
            .from(DST)
            .filter(|(_, side)| !side.raw.layout.is_empty())
        {
            let axes = raw.layout.shape().iter().zip(raw.layout.byte_strides());
            let part = Part::new(
                raw.dtype.size(),
                axes.filter(|axis| *axis.1 != 0)
                    .map(|(&extent, &stride)| Axis::new(extent, stride, stride)),
            );
            let kind = self.number(&part.copy, operands.memories())?;
            let job = Job {
                at: raw.with_source(raw).shifted(part.shifts),
                kind,
                index,
                guards: 0,
                overlaps: false,
            };
            regions.push((job, at.min(SRC)));
        }
        make_room(&mut self.regions, regions.len())?;
        make_room(&mut self.operations, 1)?;
        self.add_job(None)?;
        self.regions.append(&mut regions);
        self.operations.push((index, owned));
        Ok(())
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
        conflict::check(self)?;
        self.run_disjoint(&options.into())
    }

    /// Runs pairs that are known not to conflict.
    pub(crate) fn run_disjoint(&self, options: &Options) -> Result<()> {
        self.run_around(options, |options| self.run_jobs(options))
    }

    fn run_jobs(&self, options: &Options) -> Result<()> {
        #[cfg(feature = "cuda")]
        return gpu::run_once(self, None, options);
        #[cfg(not(feature = "cuda"))]
        self.run_singly(self.jobs.iter(), options)
    }

    /// Checks the operations, has `run_jobs` do the plain pairs, and then does the operations.
    fn run_around(
        &self,
        options: &Options,
        run_jobs: impl FnOnce(&Options) -> Result<()>,
    ) -> Result<()> {
        #[cfg(feature = "cuda")]
        let stream = gpu::stream_of_operations(self, options)?;
        #[cfg(feature = "cuda")]
        let options = &stream.as_ref().map_or(*options, |it| options.stream(it));
        let each = |act: &mut dyn FnMut(&Operands, &Options) -> Result<()>| {
            self.operations.iter().try_for_each(|(index, owned)| {
                let operands = &owned.operands();
                #[cfg(feature = "cuda")]
                let done = gpu::in_order(operands, options, |options| act(operands, options));
                #[cfg(not(feature = "cuda"))]
                let done = act(operands, options);
                done.map_err(in_pair(*index as usize))
            })
        };
        let checked = &mut Checked::default();
        as_one_call(self.kinds.iter().flat_map(|kind| kind.memories), || {
            each(&mut |operands, options| operands.check(options, checked))?;
            run_jobs(options)?;
            each(&mut |operands, options| operands.run(options, checked))
        })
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
