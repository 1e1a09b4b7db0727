//! Estimates the time of a launch from what it asks of the GPU.
//!
//! Each kernel counts its terms, and [`weights`](super::weights) gives each a time. Other GPUs
//! than the fitted one share the ratios well enough to rank plans, once their size is allowed for.

use std::fmt;

use smallvec::SmallVec;

use super::{Batching, GpuSize, Route, Setting};
use crate::problem::{Axis, Run};

/// The time of a launch that does nothing.
const LAUNCH: f32 = 550.0;
/// Blocks start no closer together than this.
const BLOCK_INTERVAL: f32 = 0.56;

/// The bytes a nanosecond of PCIe 5.
const LINK_SPEED: f32 = 63.0;
/// The bytes that each request adds on the link.
const LINK_HEADER: f32 = 24.0;

/// A name, and the nanoseconds for each thing that it counts.
pub(super) type Weight = (&'static str, f32);

macro_rules! weights {
    ($($(#[$doc:meta])* $name:ident = $nanoseconds:literal;)*) => {
        $($(#[$doc])* pub(super) const $name: super::cost::Weight = (stringify!($name), $nanoseconds);)*
    };
}
pub(super) use weights;

/// Weights with their counts.
pub(super) type Terms<'a> = &'a [(Weight, f32)];

/// Where to write down the inputs of an estimate, as a fit needs them.
pub(crate) type Log<'a> = Option<&'a mut String>;

/// What a launch asks of the GPU.
#[derive(Debug)]
pub(crate) struct Demand<'a> {
    /// Traffic, as if none of it were cached.
    pub(super) memory: Terms<'a>,
    /// Instructions.
    pub(super) issue: Terms<'a>,
    /// The steps of one block that wait for each other.
    pub(super) latency: Terms<'a>,
    pub(super) blocks: f32,
    /// The blocks that one multiprocessor runs at once.
    pub(super) resident: f32,
    /// The bytes on both sides.
    pub(super) footprint: f32,
    /// The bytes and the cache lines that are asked for, of the destination and of the source.
    pub(super) requests: [[f32; 2]; 2],
}

/// Times in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Cost {
    pub(super) total: f32,
    memory: f32,
    issue: f32,
}

impl Demand<'_> {
    #[inline]
    pub(super) fn cost(&self, setting: Setting, log: Log) -> Cost {
        if let Some(log) = log {
            *log = format!("{self:?}");
        }
        let sum = |terms: Terms| {
            terms
                .iter()
                .map(|(weight, count)| weight.1 * count)
                .sum::<f32>()
        };
        let alone = when(setting.batching == Batching::None);
        // Up to a third of the cache, all stays in it. The cache is then 1.7 times as fast as DRAM.
        let uncached =
            (setting.gpu.cache_share(self.footprint) / 0.96 - 0.33).clamp(1.0 - alone, 1.0);
        let memory = sum(self.memory) * (0.58 + 0.42 * uncached);
        let processors = setting.gpu.processors as f32;
        let issue = sum(self.issue) * (GpuSize::FITTED.processors as f32 / processors);
        let latency = sum(self.latency);
        // A read takes as long as a whole line does, however little it asks for.
        let link = match (setting.route, self.requests) {
            (Route::Local, _) => 0.0,
            (Route::Upload, [_, [_, lines]]) => (128.0 + LINK_HEADER) * lines,
            (Route::Download, [[bytes, lines], _]) => bytes + LINK_HEADER * lines,
        };
        let memory = memory + link / LINK_SPEED;
        let waves = self.blocks / (processors * self.resident);
        // The limits overlap, but not perfectly.
        let limits = [memory, issue, latency * waves, BLOCK_INTERVAL * self.blocks];
        let slowest = limits
            .map(|limit| f64::from(limit).powi(4))
            .iter()
            .sum::<f64>();
        Cost {
            total: alone * (LAUNCH + 0.6 * latency) + slowest.sqrt().sqrt() as f32,
            memory,
            issue,
        }
    }
}

/// Bytes that lie together on one side, and how many such runs there are.
#[derive(Clone, Copy)]
pub(super) struct Runs {
    pub(super) bytes: f32,
    pub(super) count: f32,
    /// The words in one run.
    pub(super) words: f32,
}

impl Runs {
    /// The runs of a box, from `(stride, extent)` pairs with rising strides.
    #[inline]
    pub(super) fn of(word: usize, axes: impl Iterator<Item = (usize, f32)>) -> Self {
        Self::across(32.0, word, axes)
    }

    /// The same, where runs go on across gaps under `gap` bytes.
    #[inline]
    pub(super) fn across(gap: f32, word: usize, axes: impl Iterator<Item = (usize, f32)>) -> Self {
        let (mut run, mut count, mut words) = (Run::new(word as f32, gap), 1.0, 1.0);
        for (stride, extent) in axes {
            match run.join(stride as isize as f32, extent) {
                true => words *= extent,
                false => count *= extent,
            }
        }
        let bytes = run.bytes;
        Self {
            bytes,
            count,
            words,
        }
    }

    /// The same on one side, from axes in any order. Those that it repeats along are left out.
    pub(super) fn sorted<'a>(
        word: usize,
        side: usize,
        axes: impl Iterator<Item = (&'a Axis, f32)>,
    ) -> Self {
        let axes = axes.map(|(axis, extent)| (axis.strides[side].unsigned_abs(), extent));
        let mut axes =
            SmallVec::<[_; 8]>::from_iter(axes.filter(|axis| axis.0 != 0 && axis.1 > 1.0));
        axes.sort_unstable_by_key(|axis| axis.0);
        Self::of(word, axes.into_iter())
    }

    /// The box that so many indices in a row fill: each axis, with its extent there.
    pub(super) fn fill(
        axes: &[Axis],
        mut count: f32,
    ) -> impl Iterator<Item = (&Axis, f32)> + Clone {
        axes.iter().map(move |axis| {
            let extent = (axis.extent as f32).min(count).max(1.0);
            count /= extent;
            (axis, extent)
        })
    }

    /// The bytes in the sectors that it touches, and its cache lines, if runs start at multiples of `align`.
    pub(super) fn requests(self, align: usize) -> [f32; 2] {
        let touched = |grain: f32| {
            self.count * (self.bytes + (grain - (align as f32).min(self.bytes)).max(0.0))
        };
        [touched(32.0), touched(128.0) / 128.0]
    }

    pub(super) fn total(self) -> f32 {
        self.bytes * self.count
    }
}

/// What a walk over so many axes takes past its first two terms: one step for the next two, and one for each other.
pub(super) fn further_terms(rank: usize) -> f32 {
    when(rank > 2) + rank.saturating_sub(4) as f32
}

pub(super) fn when(condition: bool) -> f32 {
    f32::from(u8::from(condition))
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [total, memory, issue] = [self.total, self.memory, self.issue].map(|time| time / 1e3);
        write!(
            f,
            "because that has the lowest estimate: {total:.1} us on an H100 \
             (memory {memory:.1}, instructions {issue:.1})"
        )
    }
}
