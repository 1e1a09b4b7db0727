//! Streams as queues, which run only when something waits.

use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::clock::{Clock, Tick};
use crate::state::{
    FAULT, Kind, Locked, NOT_READY, Queue, Result, State, current_context, thread_id,
};
use crate::work::{Run, Work};

/// A launch waits for room past this many pieces of work, as the driver's does.
const DEPTH: usize = 1024;

/// Destroys a thread's default streams when the thread ends.
struct ThreadEnd;

thread_local! {
    static THREAD_END: ThreadEnd = const { ThreadEnd };
}

impl Drop for ThreadEnd {
    fn drop(&mut self) {
        let State {
            defaults, queues, ..
        } = &mut *Locked::new();
        for (_, queue) in defaults.extract_if(.., |key, _| key.1 == thread_id()) {
            queues[queue].destroyed = true;
        }
    }
}

impl State {
    /// A queue in `context`. One that the host has seen end is reused, which keeps clocks short.
    pub(crate) fn new_queue(&mut self, context: usize, kind: Kind) -> Result<usize> {
        let gpu = self
            .contexts
            .get(&context)
            .ok_or(crate::state::INVALID_CONTEXT)?
            .gpu;
        let ended =
            |queue: &Queue| queue.destroyed && queue.clock.ticks().all(|it| self.host.follows(it));
        let at = self
            .queues
            .iter()
            .position(ended)
            .unwrap_or(self.queues.len());
        let queue = Queue {
            context,
            gpu,
            kind,
            destroyed: false,
            clock: Clock::default(),
            pending: Default::default(),
            done: self.queues.get(at).map_or(0, |old| old.done),
            running: false,
            capture: None,
        };
        self.queues
            .splice(at..self.queues.len().min(at + 1), [queue]);
        Ok(at)
    }

    /// The queue that a stream handle names on this thread.
    pub(crate) fn queue(&mut self, stream: usize) -> Result<usize> {
        let (thread, kind) = match stream {
            0 | 1 => (0, Kind::Legacy),
            2 if self.context()?.green => return Err(400),
            2 => (thread_id(), Kind::Blocking),
            _ => {
                let found = self.streams.get(&stream).copied();
                return found.ok_or_else(|| self.fault("a stream that does not exist is used"));
            }
        };
        self.context()?;
        let key = (current_context(), thread);
        if !self.defaults.contains_key(&key) {
            let queue = self.new_queue(key.0, kind)?;
            self.defaults.insert(key, queue);
            _ = THREAD_END.try_with(|_| ());
        }
        Ok(self.defaults[&key])
    }

    /// The point after all the work of these queues.
    pub(crate) fn everything(&self, wanted: impl Fn(&Queue) -> bool) -> Clock {
        let mut all = Clock::default();
        (self.queues.iter().filter(|queue| wanted(queue))).for_each(|queue| all.join(&queue.clock));
        all
    }

    /// The point that new work on a queue comes after, which takes in the legacy stream's order.
    pub(crate) fn tail(&mut self, at: usize) -> &mut Clock {
        let (context, kind) = (self.queues[at].context, self.queues[at].kind);
        let mut implicit = self.everything(|other| {
            let kinds = [kind, other.kind];
            other.context == context
                && kinds.contains(&Kind::Legacy)
                && kinds.contains(&Kind::Blocking)
        });
        implicit.join(&self.host);
        self.queues[at].clock.join(&implicit);
        &mut self.queues[at].clock
    }

    fn is_done(&self, tick: Tick) -> bool {
        self.queues[tick.queue].done >= tick.number
    }

    /// The queue's next piece of work, if all that it comes after is done.
    fn ready(&self, at: usize) -> Option<&Work> {
        let (clock, work) = self.queues[at].pending.front()?;
        let met = clock
            .ticks()
            .all(|tick| tick.queue == at || self.is_done(tick));
        (met && !self.queues[at].running).then_some(work)
    }
}

impl Locked {
    /// Queues or captures work.
    pub(crate) fn enqueue(&mut self, stream: usize, work: Work) -> Result<Tick> {
        let at = self.usable_queue(stream)?;
        let number = self.queues[at].done + self.queues[at].pending.len() as u64 + 1;
        let tick = Tick { queue: at, number };
        if let Some(capture) = self.queues[at].capture {
            self.capture(capture)?.graph.work.push(work);
            return Ok(tick);
        }
        self.tail(at).add(tick);
        let queue = &mut self.queues[at];
        queue.pending.push_back((queue.clock.clone(), work));
        if queue.pending.len() > DEPTH {
            let oldest = queue.pending[0].0.clone();
            self.advance(&oldest, true);
        }
        Ok(tick)
    }

    /// Runs the work before `target`, and now and then some other. Unless it `blocks`, it
    /// stops at host functions, which is how a test stalls a stream. Returns whether all has run.
    fn advance(&mut self, target: &Clock, blocks: bool) -> bool {
        loop {
            let needed = Vec::from_iter(
                target
                    .ticks()
                    .filter(|&tick| !self.is_done(tick))
                    .map(|it| it.queue),
            );
            if needed.is_empty() {
                return true;
            }
            let others = self.rng.random_ratio(1, 4);
            let ready = Vec::from_iter((0..self.queues.len()).filter(|at| match self.ready(*at) {
                Some(Work::Host(..)) => blocks && needed.contains(at),
                Some(_) => others || needed.contains(at),
                None => false,
            }));
            match ready.choose(&mut self.rng) {
                Some(&at) => self.step(at),
                None if blocks => self.wait(),
                None => return false,
            }
        }
    }

    fn step(&mut self, at: usize) {
        if let Some(&(_, Work::Host(function, data))) = self.queues[at].pending.front() {
            self.queues[at].running = true;
            // SAFETY: whoever queued it gave this function for this value.
            self.unlocked(|| unsafe { function(data as _) });
            self.queues[at].running = false;
        }
        let State {
            queues,
            memory,
            fault,
            ..
        } = &mut **self;
        let queue = &mut queues[at];
        let (clock, work) = &queue.pending.pop_front().expect("the queue is ready");
        queue.done += 1;
        if fault.is_some() || matches!(work, Work::Host(..)) {
            return;
        }
        let tick = Tick {
            queue: at,
            number: queue.done,
        };
        let gpu = queue.gpu;
        let result = Run {
            memory,
            clock,
            tick,
            gpu,
        }
        .work(work);
        if matches!(work, Work::Free(_)) {
            memory.evict();
        }
        // An object's destructor tells the host that its graph's launches are done.
        if matches!(work, Work::Graph(graph) if !graph.objects.is_empty()) {
            self.host.join(clock);
        }
        _ = result.map_err(|what| self.fault(what));
    }

    /// Blocks until `target`. Pools then give back what the host has seen freed.
    pub(crate) fn finish(&mut self, target: &Clock) {
        self.advance(target, true);
        let State { host, memory, .. } = &mut **self;
        host.join(target);
        memory.idle.retain(|idle| !host.follows(idle.2));
    }

    /// [`Locked::finish`], as a driver call.
    pub(crate) fn synchronize(&mut self, target: &Clock) -> Result {
        self.finish(target);
        self.fault.as_ref().map_or(Ok(()), |_| Err(FAULT))
    }

    /// Whether `target` has been passed. Work goes on at some of these calls.
    pub(crate) fn query(&mut self, target: &Clock) -> Result {
        let passed = target.ticks().all(|tick| self.is_done(tick));
        if !(passed || (self.rng.random_ratio(1, 3) && self.advance(target, false))) {
            return Err(NOT_READY);
        }
        self.host.join(target);
        Ok(())
    }
}
