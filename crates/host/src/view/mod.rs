//! Layouts tied to borrowed memory.

pub(crate) mod algebra;
mod debug;
mod fixed;
mod host;
mod mutable;
#[cfg(feature = "cuda")]
mod order;
mod raw;
mod shared;

pub(crate) use debug::describe;
pub use fixed::{FixedView, FixedViewMut};
pub use mutable::ViewMut;
#[cfg(feature = "cuda")]
pub(crate) use order::{Loans, guarded};
pub(crate) use raw::{Guard, Raw, Side, check_dtype, check_item_size};
pub use shared::View;
