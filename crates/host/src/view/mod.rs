//! Layouts tied to borrowed memory.

pub(crate) mod algebra;
mod debug;
mod fixed;
mod host;
mod mutable;
mod raw;
mod shared;

pub(crate) use debug::describe;
pub use fixed::{FixedView, FixedViewMut};
pub use mutable::ViewMut;
pub(crate) use raw::{Raw, Side, check_dtype, check_item_size};
pub use shared::View;
