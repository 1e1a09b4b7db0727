//! Settings for one copy.

use std::marker::PhantomData;

use crate::Cache;
#[cfg(feature = "cuda")]
use crate::gpu::driver::Stream;

/// How a copy runs. A `&Stream` converts to options that name just that stream.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Options<'a> {
    #[cfg(feature = "cuda")]
    pub(crate) stream: Option<&'a Stream>,
    pub(crate) cache: Cache,
    borrow: PhantomData<&'a ()>,
}

impl Options<'_> {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The same for a copy between the host and this memory, which the stream may not suit.
    pub(crate) fn for_memory(mut self, _memory: crate::Memory) -> Self {
        #[cfg(feature = "cuda")]
        self.stream.take_if(|stream| {
            _memory
                .device()
                .is_some_and(|device| device != stream.device())
        });
        self.cache = Cache::Normal;
        self
    }

    /// Waits for the stream, if the CPU is about to use pinned memory that work on it may be using.
    pub(crate) fn wait_before(&self, _memory: crate::Memory) -> crate::Result<()> {
        #[cfg(feature = "cuda")]
        if let (Some(stream), crate::Memory::Pinned) = (self.stream, _memory) {
            return stream.wait();
        }
        Ok(())
    }

    /// Sets what a GPU copy leaves in the L2 cache.
    ///
    /// ```
    /// use restride::{Array, Cache, Options, Place};
    ///
    /// let mut dst = Array::zeros(&[2], Place::Host)?;
    /// dst.copy_with(&Array::from_vec(vec![1, 2], &[2])?, Options::new().cache(Cache::Streaming))?;
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn cache(mut self, cache: Cache) -> Self {
        self.cache = cache;
        self
    }
}

#[cfg(feature = "cuda")]
impl<'a> Options<'a> {
    /// Queues a GPU copy on `stream`.
    ///
    /// The default is the stream of the destination's array or tensor, else that
    /// of the source's, else the GPU's legacy default stream. A copy between two GPUs
    /// takes a stream of either, and uses the default on the other.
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
