//! Zero-copy exchange with other frameworks, through [`dlpark`]'s DLPack structs.
//!
//! Every function takes either struct, versioned or legacy.
//!
//! ```
//! use restride::dlpack::{Ready, dlpark::versioned::Dlpack};
//! use restride::{Array, SharedArray};
//!
//! let array = Array::from_vec(vec![1.0f32, 2.0, 3.0, 4.0], &[2, 2])?.flip(0)?;
//! let tensor: Dlpack = array.into_dlpack(Ready::Now)?;
//!
//! // SAFETY: the tensor is valid, and nothing else uses its elements.
//! let back = unsafe { SharedArray::from_dlpack(tensor, Ready::Now) }?;
//! assert_eq!(back.view().to_fixed::<f32, 2>()?[[0, 1]], 4.0);
//! # Ok::<(), restride::Error>(())
//! ```

#[cfg_attr(not(feature = "bindings"), allow(unreachable_pub))]
pub(crate) mod export;
#[cfg_attr(not(feature = "bindings"), allow(unreachable_pub))]
pub(crate) mod import;

/// The version of `dlpark` that this crate's interface uses.
pub use dlpark;

/// When a tensor's elements are ready for whoever receives it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Ready<'a> {
    /// As the call returns. An export waits for the array's queued work.
    Now,
    /// For work queued on this stream from now on. Nothing waits on the host.
    #[cfg(feature = "cuda")]
    On(&'a crate::gpu::driver::Stream),
    /// As [`Ready::On`], for a receiver that may go on to use other streams, as a framework's
    /// tensor does. An export's memory is then kept until its whole GPU has caught up.
    #[cfg(feature = "cuda")]
    Onward(&'a crate::gpu::driver::Stream),
    /// The caller orders the work. An import takes this as [`Ready::Now`].
    Unordered,
    #[cfg(not(feature = "cuda"))]
    #[doc(hidden)]
    Never(&'a std::convert::Infallible),
}

#[cfg(feature = "cuda")]
impl<'a> Ready<'a> {
    fn stream(self) -> Option<&'a crate::gpu::driver::Stream> {
        match self {
            Self::On(stream) | Self::Onward(stream) => Some(stream),
            _ => None,
        }
    }
}
