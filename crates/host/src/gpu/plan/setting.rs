//! What a plan depends on beyond the two layouts.

use super::words::L2_LINE;
use crate::Memory;
use crate::problem::Addresses;

/// Which side, if any, lies across the link to the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Route {
    Local,
    Upload,
    Download,
}

impl Route {
    #[inline]
    pub(crate) fn of(memories: [Memory; 2]) -> Self {
        match memories.map(Memory::needs_gpu) {
            [true, false] => Self::Upload,
            [false, true] => Self::Download,
            _ => Self::Local,
        }
    }
}

/// Whether a copy shares its launch with others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Batching {
    /// It has the GPU to itself.
    None,
    /// It shares a launch, so its throughput counts and its latency does not.
    Planned,
    /// The same, but it is small and runs once, so planning a tile would take longer than the copy.
    OneShot,
}

/// How much of everything a GPU has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct GpuSize {
    pub(crate) processors: u32,
    pub(crate) cache_bytes: u32,
    /// Of each multiprocessor.
    pub(crate) shared_bytes: u32,
    /// That each multiprocessor runs at once.
    pub(crate) threads: u32,
}

impl GpuSize {
    /// The H100 that the weights were fitted on. Plans for no GPU in particular assume it.
    pub(crate) const FITTED: Self = Self {
        processors: 132,
        cache_bytes: 50 << 20,
        shared_bytes: 228 << 10,
        threads: 2048,
    };

    /// What share of the L2 cache so many bytes are.
    #[inline]
    pub(super) fn cache_share(&self, bytes: f32) -> f32 {
        bytes / self.cache_bytes as f32
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Setting {
    /// The addresses of the first units, modulo [`L2_LINE`].
    pub(crate) phases: [usize; 2],
    pub(crate) route: Route,
    pub(crate) batching: Batching,
    pub(crate) gpu: GpuSize,
}

impl Setting {
    #[inline]
    pub(crate) fn new(at: Addresses, route: Route, gpu: GpuSize) -> Self {
        Self {
            phases: at.numbers().map(|address| address % L2_LINE),
            route,
            batching: Batching::None,
            gpu,
        }
    }

    /// Whether blocks may have this many threads.
    pub(super) fn allows(&self, threads: u32) -> bool {
        self.batching == Batching::None || threads == restride_kernels::copy::params::BATCH_THREADS
    }
}
