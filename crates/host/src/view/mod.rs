//! Layouts tied to borrowed memory.

pub(crate) mod algebra;
mod debug;
mod elements;
mod fixed;
mod host;
mod mutable;
mod raw;
mod shared;

pub(crate) use debug::describe;
pub use elements::{Iter, IterMut};
pub use fixed::{FixedView, FixedViewMut};
pub(crate) use host::as_one_call;
pub use mutable::ViewMut;
pub(crate) use raw::{Raw, Side, check_dtype, check_item_size, filled_by};
pub use shared::View;
