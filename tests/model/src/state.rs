//! All that the model knows, behind one lock.

use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, LazyLock, Mutex, MutexGuard, PoisonError};

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use crate::clock::Clock;
use crate::memory::Memory;
use crate::work::{Graph, UserObject, Work};

/// A `CUresult` other than success.
pub(crate) type Result<T = ()> = std::result::Result<T, u32>;

pub(crate) const INVALID_VALUE: u32 = 1;
pub(crate) const INVALID_CONTEXT: u32 = 201;
pub(crate) const NOT_READY: u32 = 600;
pub(crate) const FAULT: u32 = 700;

/// What the modelled GPUs can do. There are two, of 4 GiB each.
#[derive(Clone, Copy, Debug)]
pub struct Machine {
    /// Whether they have memory pools.
    pub pools: bool,
    /// Whether the host may touch managed memory while a kernel runs.
    pub shares_managed: bool,
}

impl Default for Machine {
    fn default() -> Self {
        Self {
            pools: true,
            shares_managed: true,
        }
    }
}

pub(crate) const GPUS: usize = 2;

#[derive(Clone, Copy)]
pub(crate) struct Context {
    pub(crate) gpu: usize,
    pub(crate) green: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Legacy,
    /// It is ordered with its context's legacy stream.
    Blocking,
    NonBlocking,
}

/// A stream's work. It outlives the stream's handle.
pub(crate) struct Queue {
    pub(crate) context: usize,
    pub(crate) gpu: usize,
    pub(crate) kind: Kind,
    pub(crate) destroyed: bool,
    /// What its next piece of work will come after.
    pub(crate) clock: Clock,
    pub(crate) pending: VecDeque<(Clock, Work)>,
    pub(crate) done: u64,
    /// Whether a thread is in its host function.
    pub(crate) running: bool,
    pub(crate) capture: Option<usize>,
}

pub(crate) struct Event {
    pub(crate) gpu: usize,
    pub(crate) clock: Clock,
    /// The capture that it was last recorded in.
    pub(crate) capture: Option<usize>,
}

pub(crate) struct Capture {
    pub(crate) mode: u32,
    pub(crate) thread: u64,
    pub(crate) spoilt: bool,
    pub(crate) graph: Graph,
}

/// Each map's keys are handles.
pub(crate) struct State {
    pub(crate) machine: Machine,
    pub(crate) rng: Xoshiro256PlusPlus,
    pub(crate) calls_to_failure: Option<u32>,
    pub(crate) fault: Option<String>,
    handles: usize,
    pub(crate) contexts: BTreeMap<usize, Context>,
    pub(crate) queues: Vec<Queue>,
    pub(crate) streams: BTreeMap<usize, usize>,
    /// The default streams' queues, by context and thread. The legacy one's thread is 0.
    pub(crate) defaults: BTreeMap<(usize, u64), usize>,
    pub(crate) events: BTreeMap<usize, Event>,
    pub(crate) captures: BTreeMap<usize, Capture>,
    pub(crate) graphs: BTreeMap<usize, Arc<Graph>>,
    pub(crate) objects: BTreeMap<usize, Arc<UserObject>>,
    pub(crate) memory: Memory,
    /// The work that the host has seen to be done.
    pub(crate) host: Clock,
}

/// The handle of a GPU's primary context.
pub(crate) fn primary(gpu: usize) -> usize {
    0x1000 + 16 * gpu
}

static STATE: LazyLock<Mutex<State>> = LazyLock::new(|| {
    let context = |gpu| (primary(gpu), Context { gpu, green: false });
    Mutex::new(State {
        machine: Machine::default(),
        rng: Xoshiro256PlusPlus::seed_from_u64(0),
        calls_to_failure: None,
        fault: None,
        handles: primary(GPUS),
        contexts: (0..GPUS).map(context).collect(),
        queues: Vec::new(),
        streams: BTreeMap::new(),
        defaults: BTreeMap::new(),
        events: BTreeMap::new(),
        captures: BTreeMap::new(),
        graphs: BTreeMap::new(),
        objects: BTreeMap::new(),
        memory: Memory::default(),
        host: Clock::default(),
    })
});
static CHANGED: Condvar = Condvar::new();

/// A thread's own state. It has no destructor, since other destructors call the driver.
pub(crate) struct Thread {
    id: Cell<u64>,
    /// Its stack of contexts, with the current one first.
    pub(crate) contexts: Cell<[usize; 8]>,
    pub(crate) capture_mode: Cell<u32>,
    pub(crate) spared: Cell<bool>,
}

thread_local! {
    pub(crate) static THREAD: Thread = const {
        Thread {
            id: Cell::new(0),
            contexts: Cell::new([0; 8]),
            capture_mode: Cell::new(0),
            spared: Cell::new(false),
        }
    };
}

pub(crate) fn thread_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    THREAD.with(|thread| match thread.id.get() {
        0 => {
            thread.id.set(NEXT.fetch_add(1, Ordering::Relaxed));
            thread.id.get()
        }
        id => id,
    })
}

pub(crate) fn current_context() -> usize {
    THREAD.with(|thread| thread.contexts.get()[0])
}

pub(crate) fn change_contexts(change: impl FnOnce(&mut [usize; 8])) {
    THREAD.with(|thread| {
        let mut stack = thread.contexts.get();
        change(&mut stack);
        thread.contexts.set(stack);
    });
}

impl State {
    pub(crate) fn new_handle(&mut self) -> usize {
        self.handles += 16;
        self.handles
    }

    /// Notes a fault, and returns its code.
    pub(crate) fn fault(&mut self, what: impl Into<String>) -> u32 {
        if self.fault.is_none() {
            eprintln!("driver model: {}", self.fault.insert(what.into()));
        }
        FAULT
    }

    /// Counts a call, and fails it if that is due or the context is dead.
    pub(crate) fn admit(&mut self) -> Result {
        if self.fault.is_some() {
            return Err(FAULT);
        }
        if THREAD.with(|thread| thread.spared.get()) {
            return Ok(());
        }
        let left = self.calls_to_failure;
        self.calls_to_failure = left.and_then(|left| left.checked_sub(1));
        if left == Some(0) { Err(999) } else { Ok(()) }
    }

    pub(crate) fn context(&self) -> Result<Context> {
        self.contexts
            .get(&current_context())
            .copied()
            .ok_or(INVALID_CONTEXT)
    }

    pub(crate) fn event(&mut self, handle: usize) -> Result<&mut Event> {
        if !self.events.contains_key(&handle) {
            return Err(self.fault("an event that does not exist is used"));
        }
        self.events.get_mut(&handle).ok_or(FAULT)
    }
}

/// The lock, which a thread lets go of while it is in a host function or waits for one.
pub(crate) struct Locked(Option<MutexGuard<'static, State>>);

impl Locked {
    pub(crate) fn new() -> Self {
        Self(Some(STATE.lock().unwrap_or_else(PoisonError::into_inner)))
    }

    pub(crate) fn unlocked(&mut self, work: impl FnOnce()) {
        self.0 = None;
        work();
        *self = Self::new();
        CHANGED.notify_all();
    }

    /// Waits until some thread has left [`Locked::unlocked`].
    pub(crate) fn wait(&mut self) {
        let wait = |guard| CHANGED.wait(guard).unwrap_or_else(PoisonError::into_inner);
        self.0 = self.0.take().map(wait);
    }
}

impl Deref for Locked {
    type Target = State;

    fn deref(&self) -> &State {
        self.0.as_ref().expect("it is locked")
    }
}

impl DerefMut for Locked {
    fn deref_mut(&mut self) -> &mut State {
        self.0.as_mut().expect("it is locked")
    }
}
