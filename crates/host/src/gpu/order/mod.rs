//! The order of all work on a piece of memory, and the time of its release.
//!
//! `docs/order.md` states the rules, and comments here cite them by number. The rest of
//! the crate says which memory a piece of work uses, under which [`Guard`], and decides
//! nothing. Each file imports only from those before it in this list: `wait`, `uses`, `queue`,
//! `release`, `tracker`, `guard`, `loans`, `foreign`.

#[cfg(feature = "cuda")]
mod foreign;
mod guard;
#[cfg(feature = "cuda")]
mod loans;
#[cfg(feature = "cuda")]
mod queue;
#[cfg(feature = "cuda")]
mod release;
#[cfg(feature = "cuda")]
mod tracker;
#[cfg(feature = "cuda")]
mod uses;
#[cfg(feature = "cuda")]
mod wait;

#[cfg(feature = "cuda")]
pub use foreign::{Foreign, Host};
pub(crate) use guard::Guard;
#[cfg(all(feature = "cuda", feature = "tuning"))]
pub(crate) use release::reclaim;
#[cfg(feature = "cuda")]
pub(crate) use {
    guard::Then,
    loans::{Loans, guarded},
    release::keep_for_graph,
    tracker::Tracker,
    wait::wait_for_event,
};
#[cfg(feature = "bindings")]
pub use {queue::beside_capture, release::finish_releases};
