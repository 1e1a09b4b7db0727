//! Runs batches on a GPU.

use std::borrow::Cow;

use super::Batch;
use crate::copy::gpu::stream_for;
use crate::driver::{Stream, graph};
use crate::error::in_pair;
use crate::memory::Access;
use crate::plan::gpu::Table;
use crate::plan::{Job, Kind};
use crate::view::Loans;
use crate::{Error, Layout, Memory, Options, Order, Result, SharedArray, View, gpu};

/// A batch's table, on its GPU.
pub(super) struct Launches {
    table: Table,
    words: SharedArray<u64>,
    /// The guards of the jobs in the table.
    guards: Vec<u32>,
}

impl Batch<'_> {
    /// Whether a job can be one asynchronous launch.
    fn is_direct(&self, job: &Job) -> bool {
        let kind = &self.kinds[job.kind as usize];
        kind.needs_gpu() && !kind.memories.contains(&Memory::Host) && !job.overlaps
    }

    /// The stream for the whole batch, if any job needs one.
    fn stream<'s>(&'s self, options: &Options<'s>) -> Result<Option<Cow<'s, Stream>>> {
        let on = |kind: &Kind| kind.memories.iter().find_map(|memory| memory.device());
        let first_that = |test: &dyn Fn(&Kind) -> bool| {
            let kind = self.kinds.iter().position(test)?;
            self.jobs.iter().find(|job| job.kind as usize == kind)
        };
        let Some(job) =
            first_that(&|kind| on(kind).is_some()).or_else(|| first_that(&|kind| kind.needs_gpu()))
        else {
            return Ok(None);
        };
        let (guards, memories) = (
            self.guards[job.guards as usize],
            self.kinds[job.kind as usize].memories,
        );
        let stream = stream_for(options, [0, 1].map(|side| (guards[side], memories[side])))
            .map_err(in_pair(job.index))?;
        let other = |kind: &Kind| {
            let mut devices = kind.memories.iter().filter_map(|memory| memory.device());
            devices.find(|&device| device != stream.device())
        };
        if let Some(job) = first_that(&|kind| other(kind).is_some()) {
            let device = other(&self.kinds[job.kind as usize]).unwrap_or_default();
            return Err(in_pair(job.index)(Error::TwoDevices(
                stream.device(),
                device,
            )));
        }
        Ok(Some(stream))
    }
}

pub(super) fn run_once(batch: &Batch, options: &Options) -> Result<()> {
    match batch.stream(options)? {
        Some(stream) => Launches::new(batch, false, &stream)?.run(batch, &options.stream(&stream)),
        None => batch.run_singly(batch.jobs.iter(), options),
    }
}

pub(super) fn prepare(batch: &Batch) -> Result<Option<Launches>> {
    let stream = batch.stream(&Options::new())?;
    stream
        .map(|stream| Launches::new(batch, true, &stream))
        .transpose()
}

impl Launches {
    fn new(batch: &Batch, reused: bool, stream: &Stream) -> Result<Self> {
        let capturing = stream.is_capturing()?;
        // A table that outlasts this call needs a stream that does too, outside any capture.
        let own;
        let stream = if capturing || (reused && !stream.can_be_kept()) {
            own = Stream::new(stream.device())?;
            &own
        } else {
            stream
        };
        let mut table = Table::new(
            &batch.jobs,
            &batch.kinds,
            reused || capturing,
            |job| batch.is_direct(job),
            gpu::find,
        )?;
        let words = std::mem::take(&mut table.words);
        let words = View::from_slice(&words, Layout::c(&[words.len()], 8)?)?;
        let direct = batch.jobs.iter().filter(|job| batch.is_direct(job));
        let mut guards: Vec<_> = direct.map(|job| job.guards).collect();
        guards.dedup();
        let words = words.to_array(Order::C, stream)?.into_shared();
        Ok(Self {
            table,
            words,
            guards,
        })
    }

    /// `batch` must have the jobs that these launches were made for.
    pub(super) fn run(&self, batch: &Batch, options: &Options) -> Result<()> {
        let Some(stream) = &batch.stream(options)? else {
            return Ok(());
        };
        if let Some(device) = self
            .words
            .memory()
            .device()
            .filter(|&device| device != stream.device())
        {
            return Err(Error::TwoDevices(stream.device(), device));
        }
        let left = || self.table.left.iter().map(|&place| &batch.jobs[place]);
        let entered = stream.gpu.enter()?;
        if stream.is_capturing()? {
            if let Some(job) = left().find(|job| !batch.is_direct(job)) {
                let what = "cannot copy pageable memory, between overlapping views or on the CPU";
                return Err(in_pair(job.index)(Error::Capturing(what)));
            }
            graph::retain(stream, Box::new(self.words.storage.clone()))?;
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
        batch.run_singly(left(), &options.stream(stream))
    }
}
