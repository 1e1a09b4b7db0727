//! Runs batches on a GPU.

use std::borrow::Cow;
use std::sync::Mutex;

use super::Batch;
use crate::copy::gpu::{check_stream, stream_for};
use crate::driver::Stream;
use crate::error::in_pair;
use crate::memory::Access;
use crate::order::{Loans, keep_for_graph};
use crate::plan::gpu::Table;
use crate::plan::{Job, Kind};
use crate::threads::lock;
use crate::{Error, Layout, Memory, Options, Order, Result, SharedArray, View, gpu};

/// A batch's table, on its GPU.
pub(super) struct Launches {
    table: Table,
    words: SharedArray<u64>,
    /// The guards of the jobs in the table.
    guards: Vec<u32>,
}

impl Batch<'_> {
    fn kind(&self, job: &Job) -> &Kind {
        &self.kinds[job.kind as usize]
    }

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
            let kind = self.kinds.iter().position(test)?;
            self.jobs.iter().find(|job| job.kind as usize == kind)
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

    fn own_stream(&self, job: &Job) -> Result<Cow<'_, Stream>> {
        let (guards, memories) = (self.guards[job.guards as usize], self.kind(job).memories);
        let sides = [0, 1].map(|side| (guards[side], memories[side]));
        stream_for(None, sides).map_err(in_pair(job.index))
    }
}

pub(super) fn run_once(batch: &Batch, options: &Options) -> Result<()> {
    match batch.stream(options)? {
        Some(stream) => Launches::new(batch, false, &stream)?.run_on(batch, &stream, options),
        None => batch.run_singly(batch.jobs.iter(), options),
    }
}

pub(super) fn prepare(batch: &Batch) -> Result<Option<Launches>> {
    let stream = batch.stream(&Options::new())?;
    stream
        .map(|stream| Launches::new(batch, true, &stream))
        .transpose()
}

/// The stream for tables that outlast a call. No program knows it, so it never captures or goes.
fn table_stream(device: u32) -> Result<Stream> {
    static STREAMS: Mutex<Vec<Stream>> = Mutex::new(Vec::new());
    let mut streams = lock(&STREAMS);
    match streams.iter().find(|stream| stream.device() == device) {
        Some(stream) => Ok(stream.clone()),
        None => Stream::new(device).inspect(|stream| streams.push(stream.clone())),
    }
}

impl Launches {
    fn new(batch: &Batch, reused: bool, stream: &Stream) -> Result<Self> {
        let lasts = stream.is_capturing()? || reused;
        let is_direct = |job: &Job| batch.is_direct(job, stream);
        let mut table = Table::new(&batch.jobs, &batch.kinds, lasts, is_direct, gpu::find)?;
        let words = std::mem::take(&mut table.words);
        let words = View::from_slice(&words, Layout::c(&[words.len()], 8)?)?;
        let words = match lasts {
            true => words.to_array(Order::C, &table_stream(stream.device())?),
            false => words.to_array(Order::C, stream),
        };
        let direct = batch.jobs.iter().filter(|job| is_direct(job));
        let mut guards: Vec<_> = direct.map(|job| job.guards).collect();
        guards.dedup();
        Ok(Self {
            table,
            words: words?.into_shared(),
            guards,
        })
    }

    /// `batch` must have the jobs that these launches were made for.
    pub(super) fn run(&self, batch: &Batch, options: &Options) -> Result<()> {
        match batch.stream(options)? {
            Some(stream) if self.words.memory() == Memory::Device(stream.device()) => {
                self.run_on(batch, &stream, options)
            }
            // The table lies on another GPU than the stream.
            _ => run_once(batch, options),
        }
    }

    fn run_on(&self, batch: &Batch, stream: &Stream, options: &Options) -> Result<()> {
        let mut left = self.table.left.iter().map(|&place| &batch.jobs[place]);
        let entered = stream.enter()?;
        if stream.is_capturing()? {
            if let Some(job) = left.clone().find(|job| !batch.is_direct(job, stream)) {
                let what = "cannot copy pageable memory, between overlapping views, on the CPU \
                            or on another GPU";
                return Err(in_pair(job.index)(Error::Capturing(what)));
            }
            keep_for_graph(stream, Box::new(self.words.storage.clone()))?;
        }
        // The CPU must not get ahead of earlier transfers of pinned memory on this stream.
        let pinned_on_cpu =
            |kind: &Kind| !kind.needs_gpu() && kind.memories.contains(&Memory::Pinned);
        if batch.kinds.iter().any(pinned_on_cpu) {
            stream.synchronize()?;
        }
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
            unsafe {
                gpu::queue_group(group, self.words.as_ptr(), options.cache, stream, &entered)
            }?;
        }
        loans.end()?;
        // A default stream is found with the caller's context current, which may be green.
        drop(entered);
        left.try_for_each(|job| {
            let run = |on: &Stream| batch.run_singly(std::iter::once(job), &options.stream(on));
            if check_stream(stream, batch.kind(job).memories).is_ok() {
                return run(stream);
            }
            let own = batch.own_stream(job)?;
            own.splice(stream, || run(&own))
        })
    }
}
