//! Estimates the time of a launch from what it asks of the GPU.
//!
//! Each kernel counts its terms and gives each a weight in nanoseconds. The
//! weights come from `benches/fit.py`, run on the `sweep` benchmark's timings on
//! an H100. Other GPUs share the ratios well enough to rank plans.

use std::fmt;

use super::{Crowd, Route, Setting};

/// The multiprocessors that the weights were fitted on.
pub(super) const PROCESSORS: f32 = 132.0;
/// The time of a launch that does nothing.
const LAUNCH: f32 = 550.0;
/// Blocks start no closer together than this.
const BLOCK: f32 = 1.1;

/// The bytes a nanosecond of PCIe 5.
const LINK_SPEED: f32 = 63.0;
/// The bytes that each request adds on the link.
const LINK_HEADER: f32 = 24.0;

/// Terms as `(weight, count)`.
pub(super) type Terms<'a> = &'a [(f32, f32)];

/// Hears of every estimate's inputs, for `sweep` to write down.
pub(crate) type Witness<'a> = &'a mut dyn FnMut(&Demand);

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
    /// The bytes and the cache lines that are asked for, of the source and of the destination.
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
    pub(super) fn cost(&self, setting: Setting, witness: Witness) -> Cost {
        witness(self);
        let sum = |terms: Terms| {
            terms
                .iter()
                .map(|(weight, count)| weight * count)
                .sum::<f32>()
        };
        let alone = when(setting.crowd == Crowd::Alone);
        let uncached = (self.footprint / (48 << 20) as f32 - 0.33).clamp(1.0 - alone, 1.0);
        let memory = sum(self.memory) * (0.58 + 0.42 * uncached);
        let (issue, latency) = (sum(self.issue), sum(self.latency));
        // A read takes as long as a whole line does, however little it asks for.
        let link = match (setting.route, self.requests) {
            (Route::Local, _) => 0.0,
            (Route::Upload, [[_, lines], _]) => (128.0 + LINK_HEADER) * lines,
            (Route::Download, [_, [bytes, lines]]) => bytes + LINK_HEADER * lines,
        };
        let memory = memory + link / LINK_SPEED;
        let waves = self.blocks / (PROCESSORS * self.resident);
        // The limits overlap, but not perfectly.
        let limits = [memory, issue, latency * waves, BLOCK * self.blocks];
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
        let mut runs = Self {
            bytes: word as f32,
            count: 1.0,
            words: 1.0,
        };
        for (stride, extent) in axes {
            let stride = stride as isize as f32;
            if stride < runs.bytes + gap {
                runs.bytes += (extent - 1.0) * stride;
                runs.words *= extent;
            } else {
                runs.count *= extent;
            }
        }
        runs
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
