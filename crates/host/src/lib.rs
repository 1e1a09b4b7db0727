//! N-dimensional strided arrays, and copies between any two layouts.
//!
//! A [`Layout`] says where elements lie. A [`View`] or [`ViewMut`] ties one to
//! borrowed memory and an [`Array`] to owned memory. Permuting, slicing,
//! flipping and broadcasting change only the layout; [`ViewMut::copy_from`]
//! moves the data, on the CPU or on a GPU. The GPU's driver is loaded when a
//! program first asks for a GPU, so one build runs with or without it.
//!
//! ```
//! use restride::{Array, Place, s};
//!
//! let image = Array::from_vec((0u8..12).collect(), &[2, 2, 3])?;
//! let mut planes = Array::zeros(&[3, 2, 2], Place::Host)?;
//! planes.copy_from(&image.view().slice(s![..., ..;-1])?.permute(&[2, 0, 1])?)?;
//! assert_eq!(planes.view().as_slice()?[..4], [2, 5, 8, 11]);
//! # Ok::<(), restride::Error>(())
//! ```

#![warn(missing_debug_implementations)]

mod array;
mod batch;
#[cfg(feature = "bindings")]
#[doc(hidden)]
pub mod bindings;
mod copy;
#[cfg_attr(not(feature = "tuning"), allow(unreachable_pub))]
mod cpu;
#[cfg(feature = "cuda")]
pub mod cuda;
pub mod dlpack;
mod dtype;
mod error;
mod gpu;
mod join;
mod memory;
mod problem;
mod refused;
mod tensor;
mod threads;
#[cfg(feature = "tuning")]
#[doc(hidden)]
pub mod tuning;
mod view;

pub use array::{Array, Place, SharedArray, vec_with_capacity};
pub use batch::{Batch, BatchPlan};
pub use copy::{Destination, Factor, Lend, Operation, OperationPlan, Options, Plan, Source};
pub use dtype::{DType, Dyn, Element};
pub use error::{CustomError, Error, Result};
pub use float8::{F8E4M3, F8E5M2};
pub use half::{bf16, f16};
pub use join::{Join, Padding};
pub use memory::Memory;
pub use refused::Refused;
pub use restride_layout::{
    Axes, ByteOffsets, Cache, Error as LayoutError, FixedLayout, Index, Layout, MAX_RANK, Order,
    Slice, SliceRange, s,
};
pub use tensor::{Description, Tensor};
pub use view::{FixedView, FixedViewMut, Iter, IterMut, View, ViewMut};
