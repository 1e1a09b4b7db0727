//! The GPU back end. Its kernels are in `restride-kernels`.
//!
//! [`plan`] turns a copy into a launch, and [`run`] queues that through the [`driver`].
//! [`order`] says when work may start and memory may go.

#[cfg(feature = "cuda")]
pub(crate) mod driver;
pub(crate) mod order;
#[cfg(any(feature = "cuda", feature = "tuning"))]
#[cfg_attr(not(feature = "tuning"), allow(dead_code, unreachable_pub))]
pub(crate) mod plan;
#[cfg(feature = "cuda")]
pub(crate) mod run;
