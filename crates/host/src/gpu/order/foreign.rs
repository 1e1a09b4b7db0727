//! Puts a call in its place among other frameworks' streams, for memory that they keep.

use std::ops::Range;

use super::queue::Entry;
use super::wait::Work;
use crate::Result;
use crate::gpu::driver::Stream;

/// What the host has to do with the memory of a [`Foreign`] call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Host {
    /// Nothing: the work may stay queued.
    Absent,
    /// It may use the memory as soon as the call returns, so the work is waited for.
    Follows,
    /// It does the work, so the streams are waited for first.
    Works,
}

/// The streams around a call on memory that other frameworks own, as bindings meet it.
///
/// Views from `from_raw` leave order and lifetime to their maker. This takes both over:
/// the maker only names the streams and the owners.
///
/// ```no_run
/// use restride::cuda::{Foreign, Host, Stream};
/// # fn run(mut dst: restride::ViewMut, src: restride::View, streams: &[Stream], tensors: Vec<u8>) -> restride::Result<()> {
/// let foreign = Foreign { given: None, streams, host: Host::Absent };
/// let queued = foreign.run(|stream| dst.copy_with(&src, stream));
/// foreign.keep(tensors, Vec::new());
/// queued
/// # }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Foreign<'a> {
    /// The stream that the caller asked for, and orders later work against.
    pub given: Option<&'a Stream>,
    /// The streams on which the frameworks queue their own work on the memory.
    pub streams: &'a [Stream],
    /// The host's part.
    pub host: Host,
}

impl Foreign<'_> {
    /// The given stream, else one that is capturing, else the first.
    ///
    /// # Panics
    /// If there is none.
    fn stream(&self) -> &Stream {
        let captures =
            |stream: &&Stream| self.streams.len() > 1 && stream.is_capturing() == Ok(true);
        let found = self.given.or_else(|| self.streams.iter().find(captures));
        found.unwrap_or_else(|| &self.streams[0])
    }

    /// Calls `work` with the stream to queue on, after all the streams' queued work.
    /// Unless that stream was given, their later work comes after it.
    ///
    /// # Panics
    /// If there is no stream at all.
    #[inline]
    pub fn run<R>(&self, work: impl FnOnce(&Stream) -> Result<R>) -> Result<R> {
        let own = self.stream();
        if self.host == Host::Works {
            self.given.map_or(Ok(()), Stream::wait)?;
            for stream in self.streams {
                // A capture holds no work for the host to come after (rule 5).
                if !stream.is_capturing()? {
                    stream.wait()?;
                }
            }
            return work(own);
        }
        self.streams
            .iter()
            .try_for_each(|other| own.wait_for(other))?;
        let result = work(own);
        let mut ended = Ok(());
        if self.host == Host::Follows {
            ended = own.finish();
        }
        for other in self.streams.iter().filter(|_| self.given.is_none()) {
            ended = ended.and(own.hand_back(other));
        }
        result.and_then(|value| ended.map(|()| value))
    }

    /// Drops `owner` once the work of [`Foreign::run`] is done, which may be on a background
    /// thread. It keeps these whole `allocations`, which count once however often they are kept.
    ///
    /// Past 1 GiB in all, this waits for the work. On a given stream, only what earlier calls
    /// keep counts, so that copies from one large pool never wait.
    ///
    /// # Panics
    /// If there is no stream at all.
    pub fn keep(&self, owner: impl Send + Sync + 'static, allocations: Vec<Range<usize>>) {
        let own = self.stream();
        // Whoever replays a graph keeps its memory (rule 5).
        if self.host == Host::Absent && own.is_capturing() != Ok(true) {
            let entry = Entry::sharing(Box::new(owner), allocations, self.given.is_some());
            entry.after(Work::named(own)).release();
        }
    }
}
