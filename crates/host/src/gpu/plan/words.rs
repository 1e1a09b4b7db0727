//! A canonical copy in the widest words that its real addresses allow.

use restride_kernels::copy::params::CHUNK;
use std::ops::Range;

use restride_layout::Axes;

use super::cost::Runs;
use super::{Batching, Route, Setting};
use crate::problem::{Axis, Canonical, DST, SRC};

/// The bytes in a cache line. No choice depends on address bits above it.
pub(crate) const L2_LINE: usize = 128;
/// The least that the memory system reads or writes.
pub(crate) const SECTOR: usize = restride_kernels::copy::params::SECTOR as usize;
/// Source gaps under this are read through, since DRAM serves two sectors at once.
pub(crate) const SOURCE_GAP: usize = 2 * SECTOR;

/// The shared memory that every supported GPU gives a block without being asked.
pub(super) const MOST_SHARED: usize = 48 << 10;

/// There is at least one axis; a unit of several words is the first.
#[derive(Clone)]
pub(crate) struct Words {
    pub(crate) word: usize,
    /// The bytes of a word in the source, which differ in a conversion.
    pub(super) load: usize,
    /// What else a map has.
    pub(super) map: Option<Box<super::matrix::Mapping>>,
    pub(crate) axes: Axes<Axis>,
    pub(crate) setting: Setting,
    /// The source's first byte and end, from its first word.
    pub(super) src_span: Range<isize>,
    /// The bytes that `axes` cover.
    pub(crate) bytes: usize,
    /// A further axis, along which each store is repeated. Mostly its extent is 1.
    pub(super) repeat: Axis,
    /// The axes that move in the source, fastest first.
    pub(super) by_source: Axes<u8>,
    /// The runs of the destination and of the source.
    pub(super) whole: [Runs; 2],
}

impl Words {
    pub(crate) fn new(copy: &Canonical, setting: Setting) -> Self {
        let strides = copy
            .axes
            .iter()
            .fold(0, |bits, axis| bits | axis.src() | axis.dst());
        let word = power_dividing(
            strides as usize | copy.unit | setting.phases[DST] | setting.phases[SRC],
            CHUNK as usize,
        );
        let (mut axes, step) = (Axes::new(), word as isize);
        if copy.unit > word || copy.axes.is_empty() {
            // Extents of 2 and more multiply to under 2^63, so there is room.
            axes.push(Axis::new(copy.unit / word, step, step));
        }
        axes.extend(copy.axes.iter().copied());
        Self::of([word; 2], axes, copy.span(SRC, |_| true), setting)
    }

    /// From the bytes of a word on each side, and at least one axis.
    #[inline]
    pub(super) fn of(
        [word, load]: [usize; 2],
        axes: Axes<Axis>,
        src_span: Range<isize>,
        setting: Setting,
    ) -> Self {
        let mut words = Self {
            word,
            load,
            map: None,
            bytes: axes.iter().fold(word, |bytes, axis| bytes * axis.extent),
            axes,
            setting,
            src_span,
            repeat: Axis::ONE,
            by_source: Axes::new(),
            whole: [Runs::of(word, [].into_iter()); 2],
        };
        words.survey();
        words
    }

    fn survey(&mut self) {
        let axes = &self.axes;
        self.by_source = (0..axes.len() as u8)
            .filter(|&at| axes[usize::from(at)].src() != 0)
            .collect();
        (self.by_source)
            .sort_unstable_by_key(|&at| (axes[usize::from(at)].src().unsigned_abs(), at));
        self.whole = self.runs(
            &axes
                .iter()
                .map(|axis| axis.extent as f32)
                .collect::<Axes<_>>(),
        );
    }

    /// The destination and source runs of a box with these extents.
    pub(super) fn runs(&self, extents: &[f32]) -> [Runs; 2] {
        let src = self.by_source.iter().map(|&at| usize::from(at));
        let dst = self.axes.iter().zip(extents);
        [
            Runs::of(
                self.word,
                dst.map(|(axis, &extent)| (axis.dst() as usize, extent)),
            ),
            Runs::of(
                self.load,
                src.map(|at| (self.axes[at].src().unsigned_abs(), extents[at])),
            ),
        ]
    }

    /// The same copy with a broadcast axis as its `repeat`, if one keeps stores
    /// aligned and lies beyond the nearest cache lines.
    pub(super) fn split_repeat(&self) -> Option<Self> {
        let chunk = CHUNK as usize;
        // Indices this far apart have one alignment.
        let period = |axis: &Axis| chunk / power_dividing(axis.dst() as usize, chunk);
        let suits = |axis: &Axis| {
            let far = axis.dst() as usize >= 4 * L2_LINE;
            axis.src() == 0
                && far
                && axis.extent > period(axis)
                && axis.extent.is_multiple_of(period(axis))
        };
        let at = (1..self.axes.len()).filter(|&at| suits(&self.axes[at]));
        let at = at.max_by_key(|&at| self.axes[at].extent / period(&self.axes[at]))?;
        let (axis, period) = (self.axes[at], period(&self.axes[at]));
        let mut split = self.clone();
        split.repeat = Axis::new(axis.extent / period, axis.dst() * period as isize, 0);
        split.bytes /= split.repeat.extent;
        split.axes[at].extent = period;
        if period == 1 {
            split.axes.remove(at);
        }
        split.survey();
        Some(split)
    }

    /// Whether it has whole chunks in long runs, which no kernel moves better than the direct one.
    pub(super) fn is_dense(&self) -> bool {
        let first = self.axes[0];
        self.word == CHUNK as usize && first.strides == [CHUNK as isize; 2] && first.extent >= 16
    }

    /// Whether the destination lies in GPU memory and is unlikely to be in its cache.
    pub(super) fn is_cold(&self) -> bool {
        let [dst, src] = self.whole.map(Runs::total);
        let large = (self.setting.gpu).cache_share(dst * self.repeat.extent as f32 + src) > 0.458;
        self.setting.route != Route::Download && (large || self.setting.batching != Batching::None)
    }
}

/// The largest power of two, up to `most`, that divides each number or-ed into `bits`.
pub(crate) fn power_dividing(bits: usize, most: usize) -> usize {
    1 << (bits | most).trailing_zeros()
}
