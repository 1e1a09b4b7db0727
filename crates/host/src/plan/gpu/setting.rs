//! What a plan depends on beyond the two layouts.

use super::words::LINE;
use crate::Memory;

/// Which side, if any, lies across the link to the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Route {
    Local,
    Upload,
    Download,
}

impl Route {
    #[inline]
    pub(crate) fn of(dst: Memory, src: Memory) -> Self {
        match (dst.needs_gpu(), src.needs_gpu()) {
            (true, false) => Self::Upload,
            (false, true) => Self::Download,
            _ => Self::Local,
        }
    }
}

/// Whether a copy has the GPU to itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Crowd {
    Alone,
    /// It shares a launch, so its throughput counts and its latency does not.
    Batch,
    /// The same, but planning a tile would take longer than the copy.
    HastyBatch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Setting {
    /// The address of the first destination unit, modulo [`LINE`].
    pub(crate) dst: usize,
    /// The same for the source.
    pub(crate) src: usize,
    pub(crate) route: Route,
    pub(crate) crowd: Crowd,
}

impl Setting {
    #[inline]
    pub(crate) fn new(dst: *mut u8, src: *const u8, route: Route) -> Self {
        Self {
            dst: dst as usize % LINE,
            src: src as usize % LINE,
            route,
            crowd: Crowd::Alone,
        }
    }

    /// Whether blocks may have this many threads.
    pub(super) fn allows(&self, threads: u32) -> bool {
        self.crowd == Crowd::Alone || threads == restride_layout::launch::BATCH_THREADS
    }
}
