//! A model of the CUDA driver, for tests on machines with no GPU.
//!
//! Work is queued, and runs only when something waits for it, in a seeded order. So a
//! host that forgets to wait reads old values. Copy kernels run in the simulator.
//!
//! It is stricter than a GPU. Each of these is a *fault*, which is printed, and makes
//! later calls fail as they do in a dead context:
//!
//! - two accesses to one allocation, of which one writes or frees, that nothing orders
//! - an access to memory that is freed, unknown, or on another GPU
//! - a use of a stream or an event that has been destroyed
//! - asking for the number of another thread's capture, which crashes driver 580 if that one ends meanwhile
//!
//! What a graph capture forbids fails and spoils the capture, as seen with driver 580.

mod api;
mod capture;
mod clock;
mod memory;
mod queue;
mod state;
mod work;

use std::ffi::{CStr, c_void};

pub use state::Machine;
use state::{Locked, THREAD};

/// Makes this the machine that is modelled. It must come before the first driver call.
pub fn build(machine: Machine) {
    Locked::new().machine = machine;
}

/// The driver's function of this name, or null.
pub fn symbol(name: &CStr) -> *const c_void {
    api::symbol(name.to_bytes())
}

/// Starts a new seeded order of work, in which the call with this number from now on
/// fails and does nothing. Calls that only give something back are not counted.
pub fn reseed(seed: u64, failing_call: Option<u32>) {
    let mut state = Locked::new();
    state.rng = rand::SeedableRng::seed_from_u64(seed);
    state.calls_to_failure = failing_call;
}

/// Whether the failure that [`reseed`] asked for is still to come.
pub fn failure_is_due() -> bool {
    Locked::new().calls_to_failure.is_some()
}

/// Runs `calls` with none of this thread's driver calls counted or made to fail.
pub fn spared<R>(calls: impl FnOnce() -> R) -> R {
    let outer = THREAD.with(|thread| thread.spared.replace(true));
    let result = calls();
    THREAD.with(|thread| thread.spared.set(outer));
    result
}

/// Runs all queued work, and takes the first fault, after which calls work again.
pub fn take_fault() -> Option<String> {
    let mut state = Locked::new();
    let all = state.everything(|_| true);
    state.finish(&all);
    state.fault.take()
}

/// The numbers of things that have been made and not yet given back.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Live {
    /// Of any kind of memory.
    pub allocations: usize,
    /// Apart from the default streams.
    pub streams: usize,
    /// Whether recorded or not.
    pub events: usize,
}

/// What is live now.
pub fn live() -> Live {
    let state = Locked::new();
    Live {
        allocations: state.memory.live(),
        streams: state.streams.len(),
        events: state.events.len(),
    }
}
