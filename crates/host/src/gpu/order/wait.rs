//! Makes a stream or the host wait for work, within what a graph capture allows.

use std::sync::Arc;

use crate::gpu::driver::{Capture, Event, Gpu, Stream, drain};
use crate::{Error, Result};

const BLOCKED: Error = Error::Capturing("cannot use the legacy stream");
const UNDER_WAY: Error = Error::Capturing("cannot wait for queued work");

/// Work that may not be done yet.
pub(super) enum Work {
    /// All that is queued on a stream. No event is spent until one is needed.
    On(Stream),
    /// All before an event, with the stream that it was recorded on. Unless that can be
    /// kept, it may be gone.
    Before(Arc<Event>, Stream),
    /// The same, by the stream's key, within the capture with this number.
    /// Outside that, it is no work (rule 5).
    Captured(Event, usize, u64),
    /// All that is queued on a GPU, for work that no event marks.
    Anywhere(&'static Gpu),
}

impl Work {
    /// Pins the work down to an event, unless a capture forbids that.
    pub(super) fn mark(&mut self) -> Result<Option<Arc<Event>>> {
        let stream = match self {
            Self::Before(event, _) => return Ok(Some(event.clone())),
            Self::On(stream) => stream,
            Self::Captured(..) | Self::Anywhere(_) => return Ok(None),
        };
        let Some(event) = stream.unasked(|| Event::queued(stream.handle)) else {
            *self = Self::Anywhere(stream.gpu());
            return Ok(None);
        };
        let event = event?.map(Arc::new);
        if let Some(event) = &event {
            *self = Self::Before(event.clone(), stream.clone());
        }
        Ok(event)
    }

    /// Pins down work that was queued before its stream's handle was given out.
    #[inline]
    pub(super) fn settle(&mut self) {
        if let Self::On(stream) = self
            && stream.is_out_of_reach()
        {
            *self = match stream.exposed_at() {
                Some(event) => Self::Before(event.clone(), stream.clone()),
                None => Self::Anywhere(stream.gpu()),
            };
        }
    }

    /// All that is queued on a stream that the running call was given, and so may use.
    pub(super) fn named(stream: &Stream) -> Self {
        Self::On(stream.handle.lend())
    }

    /// Keeps a wait for it off a stream whose use could meet a capture (rule 6).
    pub(super) fn keep_clear(&mut self) {
        if let Self::On(stream) = self {
            let stand_in = stream.stand_in().ok().filter(|it| !it.is_out_of_reach());
            *self = stand_in.map_or(Self::Anywhere(stream.gpu()), Self::On);
        }
    }

    pub(super) fn is_on(&self, stream: &Stream) -> bool {
        matches!(self, Self::On(own) if own == stream)
    }

    /// Whether it is marked, and certain to lie on `stream`. A handle that was not kept may since name another.
    #[inline]
    pub(super) fn is_marked_on(&self, stream: &Stream) -> bool {
        matches!(self, Self::Before(_, own) if own == stream && own.can_be_kept())
    }

    pub(super) fn is_anywhere(&self) -> bool {
        matches!(self, Self::Anywhere(_))
    }

    pub(super) fn gpu(&self) -> &'static Gpu {
        match self {
            Self::On(stream) => stream.gpu(),
            Self::Before(event, _) => event.gpu,
            Self::Captured(event, ..) => event.gpu,
            Self::Anywhere(gpu) => gpu,
        }
    }

    /// Blocks until it is done.
    pub(super) fn wait(&mut self) -> Result<()> {
        self.mark()?;
        match self {
            Self::Before(event, _) => wait_for_event(event),
            // A capture is in the way.
            Self::On(stream) if stream.is_legacy() => drain(stream.gpu()),
            Self::On(_) => Err(UNDER_WAY),
            Self::Captured(..) => Ok(()),
            Self::Anywhere(gpu) => drain(gpu),
        }
    }

    /// Puts later work on `stream`, which is in this state, after it. Returns whether it is done.
    pub(super) fn precede(&mut self, stream: &Stream, state: Capture) -> Result<bool> {
        match (state, &*self) {
            (Capture::Blocked, _) => Err(BLOCKED),
            (Capture::Active, Self::On(other)) if stream.captures_with(other)? => {
                Event::after(other.handle)?
                    .precede(stream.handle)
                    .map(|()| false)
            }
            (Capture::Active, Self::Captured(event, key, id))
                if stream.capture_number()? == *id =>
            {
                // A needless edge would change how the driver runs a graph that is one chain.
                match *key == stream.key() && !stream.is_per_thread() {
                    true => Ok(false),
                    false => event.precede(stream.handle).map(|()| false),
                }
            }
            // A graph cannot depend on work outside it (rule 5).
            (Capture::Active, _) => self.wait().map(|()| true),
            (Capture::None, _) => match self.mark()? {
                Some(event) if event.is_done()? => Ok(true),
                Some(event) => event.precede(stream.handle).map(|()| false),
                None => self.wait().map(|()| true),
            },
        }
    }
}

/// Blocks until `event` has been passed, by another way if the first fails (rule 7).
pub(crate) fn wait_for_event(event: &Event) -> Result<()> {
    event
        .block()
        .or_else(|error| drain(event.gpu).map_err(|_| error))
}

impl Stream {
    /// Waits until all queued work is done. Fails if a kernel has met an index that is out of range.
    pub fn synchronize(&self) -> Result<()> {
        self.wait()
            .and_then(|()| crate::gpu::driver::faults::check())
    }

    /// The wait alone, which leaves such a report for a caller that can pass it on.
    pub(crate) fn wait(&self) -> Result<()> {
        match self.capture() {
            Ok(Capture::Active) => Err(UNDER_WAY),
            Ok(Capture::Blocked) => drain(self.gpu()),
            // Callers let go of memory next, so a failure must not leave work running (rule 7).
            state => (state.and_then(|_| self.block())).inspect_err(|_| _ = drain(self.gpu())),
        }
    }

    /// Waits until all queued work is done, unless the work is being captured (rule 5).
    pub(super) fn finish(&self) -> Result<()> {
        match self.wait() {
            Err(Error::Capturing(_)) => Ok(()),
            result => result,
        }
    }

    /// Runs `launch`. If that begins a capture here, which hides what it has queued, waits for that work.
    pub(crate) fn outlast_capture<R>(&self, launch: impl FnOnce() -> R) -> Result<R> {
        let was_capturing = self.is_capturing()?;
        let result = launch();
        if !was_capturing && self.is_capturing() != Ok(false) {
            drain(self.gpu())?;
        }
        Ok(result)
    }

    /// Makes later work on this stream wait for all that is queued on `other`.
    ///
    /// A graph cannot depend on work outside it. So if this stream alone is
    /// capturing, the host waits instead.
    #[inline]
    pub fn wait_for(&self, other: &Self) -> Result<()> {
        if self == other {
            return Ok(());
        }
        Work::named(other).precede(self, self.capture()?).map(drop)
    }

    /// Orders what `queue` puts on this stream as if it were on `other` too:
    /// after the work there now, and before the work to come.
    #[inline]
    pub fn splice<R>(&self, other: &Self, queue: impl FnOnce() -> Result<R>) -> Result<R> {
        self.wait_for(other)?;
        let queued = queue();
        self.hand_back(other).and(queued)
    }

    /// Puts later work on `other` after what has been queued here. If no event can, the host waits.
    #[inline]
    pub(super) fn hand_back(&self, other: &Self) -> Result<()> {
        let by_event = || match self.capture()? {
            Capture::Active if self.captures_with(other)? => other.wait_for(self),
            // Captured work is not queued. Whoever replays the graph orders it (rule 5).
            Capture::Active => Ok(()),
            own if own == other.capture()? => other.wait_for(self),
            _ => self.wait(),
        };
        if self == other {
            return Ok(());
        }
        by_event().or_else(|_| self.wait())
    }

    /// Fails unless work on it would be queued now. `what` says what a capture forbids.
    pub(crate) fn check_not_capturing(&self, what: &'static str) -> Result<()> {
        match self.capture()? {
            Capture::None => Ok(()),
            Capture::Active => Err(Error::Capturing(what)),
            Capture::Blocked => Err(BLOCKED),
        }
    }

    /// Fails if work on it would spoil another stream's capture (rule 6).
    #[inline]
    pub(crate) fn check_usable(&self) -> Result<()> {
        if self.is_legacy() && self.capture()? == Capture::Blocked {
            return Err(BLOCKED);
        }
        Ok(())
    }
}
