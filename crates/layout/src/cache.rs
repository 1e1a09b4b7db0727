//! The cache policies of a copy, which host and device share.

/// What a GPU copy leaves in the L2 cache. It has no effect before sm_80 or on a CPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[repr(u32)]
pub enum Cache {
    /// Both sides are cached as any other data is.
    #[default]
    Normal,
    /// The source is evicted first: it is not read again soon.
    StreamSource,
    /// Both sides are evicted first, which spares other kernels' data.
    Streaming,
    /// The source is evicted first and the destination last: it is read next.
    KeepDestination,
}
