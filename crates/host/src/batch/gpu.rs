//! Runs batches on a GPU.

use std::borrow::Cow;

use super::{Batch, FEW_PAIRS};
use crate::copy::gpu::{check_stream, stream_for};
use crate::copy::operation::Operands;
use crate::copy::{Request, Scratch};
use crate::error::{in_pair, make_room};
use crate::gpu::driver::Stream;
use crate::gpu::order::{Loans, keep_for_graph};
use crate::gpu::plan::{GpuSize, Table};
use crate::gpu::run;
use crate::memory::Access;
use crate::problem::{Job, Kind};
use crate::{Error, Memory, Options, Order, Result, SharedArray, View};

/// A batch's table, on its GPU.
pub(super) struct Launches {
    table: Table,
    size: GpuSize,
    words: SharedArray<u64>,
    /// The guards of the jobs in the table.
    guards: Vec<u32>,
}

impl Batch<'_> {
    /// Whether a job can be one asynchronous launch on the GPU of `stream`.
    fn is_direct(&self, job: &Job, stream: &Stream) -> bool {
        let reached = |memory: &Memory| match *memory {
            Memory::Host => false,
            Memory::Device(device) => device == stream.device(),
            Memory::Pinned | Memory::Managed => true,
        };
        self.kind(job).needs_gpu() && self.kind(job).memories.iter().all(reached) && !job.overlaps
    }

    /// The stream for the whole batch, if any job needs one.
    fn stream<'s>(&'s self, options: &Options<'s>) -> Result<Option<Cow<'s, Stream>>> {
        let first_that = |test: &dyn Fn(&Kind) -> bool| {
            let has_any = self.kinds.iter().any(test);
            self.jobs
                .iter()
                .take_while(|_| has_any)
                .find(|job| test(self.kind(job)))
        };
        let on_device = |kind: &Kind| kind.memories.iter().any(|it| it.device().is_some());
        let Some(job) = first_that(&on_device).or_else(|| first_that(&Kind::needs_gpu)) else {
            return Ok(None);
        };
        if let Some(stream) = options.stream {
            return Ok(Some(Cow::Borrowed(stream)));
        }
        self.own_stream(job).map(Some)
    }

    /// Readies `stream` for a run in which these jobs run singly, and gets their scratch memory.
    /// Returns whether it is capturing.
    fn prepare<'j>(
        &self,
        singles: impl Iterator<Item = &'j Job>,
        stream: &Stream,
        scratch: &mut Scratch,
    ) -> Result<bool> {
        let capturing = stream.is_capturing()?;
        for job in singles {
            if capturing && !self.is_direct(job, stream) {
                let what = "cannot copy pageable memory, between overlapping views, on the CPU or on another GPU";
                return Err(in_pair(job.index as usize)(Error::Capturing(what)));
            }
            let on = self.stream_of(job, stream)?;
            self.with_request(job, |it| it.reserve(&Options::from(&*on), scratch))?;
        }
        // The CPU must not get ahead of earlier transfers of pinned memory on this stream.
        let pinned_on_cpu =
            |kind: &Kind| !kind.needs_gpu() && kind.memories.contains(&Memory::Pinned);
        if self.kinds.iter().any(pinned_on_cpu) {
            stream.wait()?;
        }
        Ok(capturing)
    }

    /// Does these jobs as single copies, in the order of `stream`.
    fn run_in_order<'j>(
        &self,
        mut jobs: impl Iterator<Item = &'j Job>,
        stream: &Stream,
        options: &Options,
        scratch: &mut Scratch,
    ) -> Result<()> {
        jobs.try_for_each(|job| {
            let on = &*self.stream_of(job, stream)?;
            let run = |request: &Request| request.run(None, &options.stream(on), scratch);
            on.splice(stream, || self.with_request(job, run))
        })
    }

    /// The batch's `stream`, unless the job is on another GPU.
    fn stream_of<'s>(&'s self, job: &Job, stream: &'s Stream) -> Result<Cow<'s, Stream>> {
        match check_stream(stream, self.kind(job).memories) {
            Ok(()) => Ok(Cow::Borrowed(stream)),
            Err(_) => self.own_stream(job),
        }
    }

    fn own_stream(&self, job: &Job) -> Result<Cow<'_, Stream>> {
        let (guards, memories) = (self.guards[job.guards as usize], self.kind(job).memories);
        let sides = [0, 1].map(|side| (guards[side], memories[side]));
        stream_for(None, sides).map_err(in_pair(job.index as usize))
    }
}

/// The stream for a batch whose operations need one.
pub(super) fn stream_of_operations<'s>(
    batch: &'s Batch,
    options: &Options<'s>,
) -> Result<Option<Cow<'s, Stream>>> {
    let mut all = batch.operations.iter().map(|(_, owned)| owned.operands());
    let Some(first) = all.find(Operands::needs_gpu) else {
        return Ok(None);
    };
    match options.stream.map(Cow::Borrowed).or(batch.stream(options)?) {
        Some(stream) => Ok(Some(stream)),
        None => first.stream(options).map(Some),
    }
}

/// Calls `act` with options that suit an operation, in the order of the batch's stream.
pub(super) fn in_order(
    operands: &Operands,
    options: &Options,
    act: impl FnOnce(&Options) -> Result<()>,
) -> Result<()> {
    let Some(stream) = options.stream else {
        return act(options);
    };
    if !operands.needs_gpu() {
        stream.check_not_capturing("cannot convert or index on the CPU")?;
        if operands.memories().contains(&Memory::Pinned) {
            stream.wait()?;
        }
    }
    if check_stream(stream, operands.memories()).is_ok() {
        return act(options);
    }
    let own = &*operands.stream(&Options::new())?;
    own.splice(stream, || act(&options.stream(own)))
}

/// Runs a batch that has no table on the GPU. Launches `planned` for its kinds lend their plans.
pub(super) fn run_once(batch: &Batch, planned: Option<&Launches>, options: &Options) -> Result<()> {
    match batch.stream(options)? {
        Some(stream) if batch.jobs.len() <= FEW_PAIRS => {
            let scratch = &mut Scratch::default();
            batch.prepare(batch.jobs.iter(), &stream, scratch)?;
            batch.run_in_order(batch.jobs.iter(), &stream, options, scratch)
        }
        Some(stream) => {
            Launches::new(batch, false, planned, &stream)?.run_on(batch, &stream, options)
        }
        None => batch.run_singly(batch.jobs.iter(), options),
    }
}

pub(super) fn prepare(batch: &Batch) -> Result<Option<Launches>> {
    let stream = batch.stream(&Options::new())?;
    stream
        .map(|stream| Launches::new(batch, true, None, &stream))
        .transpose()
}

impl Launches {
    fn new(batch: &Batch, reused: bool, planned: Option<&Self>, stream: &Stream) -> Result<Self> {
        let lasts = stream.is_capturing()? || reused;
        let is_direct = |job: &Job| batch.is_direct(job, stream);
        let size = stream.gpu().size;
        let mut table = Table::new(
            &batch.jobs,
            &batch.kinds,
            (size, lasts || planned.is_some()),
            planned.filter(|it| it.size == size).map(|it| &it.table),
            is_direct,
            run::find,
        )?;
        let words = View::from_shape(&table.words, &[table.words.len()])?;
        let words = match lasts {
            true => words.to_array(Order::C, &Stream::private(stream.device())?),
            false => words.to_array(Order::C, stream),
        };
        table.drop_tasks();
        let mut guards = Vec::new();
        make_room(&mut guards, batch.guards.len())?;
        for job in batch.jobs.iter().filter(|job| is_direct(job)) {
            guards.extend((guards.last() != Some(&job.guards)).then_some(job.guards));
        }
        Ok(Self {
            table,
            size,
            words: words?.into_shared(),
            guards,
        })
    }

    /// `batch` must have the jobs that these launches were made for, at other addresses if `moved`.
    pub(super) fn run(&self, batch: &Batch, moved: bool, options: &Options) -> Result<()> {
        let has_table = |stream: &Stream| self.words.memory() == Memory::Device(stream.device());
        match batch.stream(options)? {
            Some(stream) if !moved && has_table(&stream) => self.run_on(batch, &stream, options),
            _ => run_once(batch, Some(self), options),
        }
    }

    fn run_on(&self, batch: &Batch, stream: &Stream, options: &Options) -> Result<()> {
        let left = self
            .table
            .left
            .iter()
            .map(|&place| &batch.jobs[place as usize]);
        let scratch = &mut Scratch::default();
        if batch.prepare(left.clone(), stream, scratch)? {
            keep_for_graph(stream, Box::new(self.words.storage.clone()))?;
        }
        let entered = stream.enter()?;
        let mut loans = Loans::new(stream);
        loans.begin(self.words.side().guard, Access::Read)?;
        for &guards in &self.guards {
            let [dst, src] = batch.guards[guards as usize];
            loans.begin(src, Access::Read)?;
            loans.begin(dst, Access::Write)?;
        }
        for group in &self.table.groups {
            // SAFETY: the table was made for the batch's views, which are apart
            // and which the loans keep, along with the table.
            unsafe { run::group(group, self.words.as_ptr(), options.cache, stream, &entered) }?;
        }
        loans.end()?;
        // A default stream is found with the caller's context current, which may be green.
        drop(entered);
        batch.run_in_order(left, stream, options, scratch)
    }
}
