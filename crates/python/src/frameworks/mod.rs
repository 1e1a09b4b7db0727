//! What each framework needs, one to a file. `protocols` serves all others.

pub(crate) mod cupy;
pub(crate) mod found;
pub(crate) mod jax;
pub(crate) mod numpy;
mod producer;
pub(crate) mod protocols;
pub(crate) mod torch;

pub(crate) use producer::{Framework, Producer};
