//! Settings for one copy.

use std::marker::PhantomData;

#[cfg(feature = "cuda")]
use crate::cuda::Stream;

/// How a copy runs. A `&Stream` converts to options that name just that stream.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options<'a> {
    #[cfg(feature = "cuda")]
    pub(crate) stream: Option<&'a Stream>,
    borrow: PhantomData<&'a ()>,
}

impl Options<'_> {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }
}

#[cfg(feature = "cuda")]
impl<'a> Options<'a> {
    /// Queues a GPU copy on `stream`.
    ///
    /// The default is the stream of the destination's array or tensor, else that
    /// of the source's, else the GPU's legacy default stream.
    pub fn stream(mut self, stream: &'a Stream) -> Self {
        self.stream = Some(stream);
        self
    }
}

#[cfg(feature = "cuda")]
impl<'a> From<&'a Stream> for Options<'a> {
    fn from(stream: &'a Stream) -> Self {
        Self::new().stream(stream)
    }
}
