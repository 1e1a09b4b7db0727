//! [`restride`] on [candle](candle_core)'s tensors, where they lie.
//!
//! [`contiguous`], [`to_dtype`], [`cat`] and [`index_select`] stand in for candle's methods, and
//! [`copy`] writes into a tensor. For anything else, [`read`] and [`write()`] lend tensors as views.
//!
//! ```
//! use candle_core::{DType, Device, Tensor};
//!
//! let pixels = Tensor::arange(0u8, 24, &Device::Cpu)?.reshape((2, 4, 3))?;
//! let planes = restride_candle::to_dtype(&pixels.permute((2, 0, 1))?, DType::F32)?;
//! assert_eq!(planes.to_vec3::<f32>()?[1][0], [1.0, 4.0, 7.0, 10.0]);
//! # Ok::<(), candle_core::Error>(())
//! ```
//!
//! With the feature `cuda`, work on a GPU is queued in order with candle's own.

mod lend;
mod operations;
mod storage;

pub use lend::{read, write};
pub use operations::{cat, contiguous, copy, from_view, index_select, to_dtype};
