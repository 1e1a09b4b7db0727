//! Reads a tile's box as rows on both sides, and lays it out in shared memory.

use restride_kernels::copy::params::{
    CHUNK, EDGES_AT_ENDS, EDGES_AT_SEAMS, POSITION_ENTRY, ROW_ENTRY, Swizzle,
};
use restride_layout::Axes;

use super::Recipe;
use super::shape::Shape;
use crate::gpu::plan::Words;
use crate::gpu::plan::words::{L2_LINE, MOST_SHARED, SECTOR, SOURCE_GAP, power_dividing};
use crate::problem::{DST, Run, SRC};

/// Positions are kept in 16 bits, and rounded up to a line before they are clamped.
const MOST_POSITIONS: usize = (1 << 16) - L2_LINE;

/// How one span lies in shared memory.
#[derive(Clone, Copy, Default)]
pub(super) struct Placed {
    /// Indices that are loaded: the step and any halo.
    pub(super) reach: usize,
    /// Congruent to the source stride modulo [`CHUNK`].
    pub(super) stride: i64,
    /// Whether source rows run along it. If not, it counts rows.
    pub(super) in_run: bool,
}

#[derive(Default)]
pub(super) struct Rows {
    /// One for each span.
    pub(super) placed: Axes<Placed>,
    pub(super) src_rows: usize,
    /// The bytes in a source row.
    pub(super) src_run: usize,
    /// What divides the address of every source row.
    pub(super) src_align: usize,
    pub(super) dst_rows: usize,
    /// What divides the address of every destination row's first seam.
    pub(super) dst_align: usize,
    /// What divides the addresses of the true ends of every destination row.
    pub(super) end_align: usize,
    pub(super) seam_mask: usize,
    pub(super) edge_mask: usize,
    pub(super) edges: u32,
    /// Whether the position table can stop after `inner` positions.
    pub(super) periodic: bool,
    pub(super) table_len: usize,
    pub(super) origin: usize,
    pub(super) src_table: usize,
    pub(super) dst_table: usize,
    pub(super) position_table: usize,
    pub(super) shared_bytes: usize,
}

impl Rows {
    /// Makes these the rows of `shape`. Returns `None` if the tile does not fit the kernel.
    pub(super) fn lay_out(&mut self, words: &Words, shape: &Shape, recipe: &Recipe) -> Option<()> {
        let along = shape.spans[shape.along];
        let index_bytes = shape.inner * words.word;
        let starts = shape.spans[shape.along + 1..].iter();
        let starts = starts.fold(words.setting.phases[DST], |bits, span| {
            bits | span.axis.dst() as usize
        });
        let seams = if along.is_whole() {
            0
        } else {
            starts | (along.step * index_bytes)
        };
        let dst_align = power_dividing(seams, L2_LINE);
        let end_align = power_dividing(
            starts | along.axis.extent.wrapping_mul(index_bytes),
            L2_LINE,
        );
        let skewed = dst_align < recipe.seam;
        if recipe.seam > 1 && !(skewed && shape.gapless) {
            return None;
        }
        let halo = if skewed {
            (recipe.seam - dst_align).div_ceil(index_bytes)
        } else {
            0
        };

        let edge = match (shape.gapless, recipe.sector_edges) {
            (false, _) => 1,
            (true, false) => recipe.store,
            (true, true) => SECTOR,
        };
        let edges = match edge {
            edge if dst_align.max(recipe.seam) < edge => EDGES_AT_SEAMS,
            edge if end_align < edge => EDGES_AT_ENDS,
            _ => 0,
        };

        let placed = shape.spans.iter().map(|span| Placed {
            reach: span.step,
            ..Placed::default()
        });
        self.placed.clear();
        self.placed.extend(placed);
        self.src_rows = 1;
        self.dst_rows = shape.spans[shape.along + 1..]
            .iter()
            .map(|span| span.step)
            .product();
        (self.dst_align, self.end_align) = (dst_align, end_align);
        self.seam_mask = recipe.seam - 1;
        (self.edges, self.edge_mask) = (edges, if edges == 0 { 0 } else { edge - 1 });
        let reach = (along.step + halo).min(along.axis.extent);
        self.placed[shape.along].reach = reach;
        let data_bytes = self.place(words, shape)?;

        let positions = shape.inner * reach;
        let count = recipe.store / words.word;
        self.table_len = if self.periodic {
            shape.inner + count - 1
        } else {
            positions
        };
        self.src_table = data_bytes.next_multiple_of(Swizzle::SPAN as usize);
        self.dst_table = self.src_table + self.src_rows * ROW_ENTRY as usize;
        self.position_table = self.dst_table + self.dst_rows * ROW_ENTRY as usize;
        self.shared_bytes =
            self.position_table + self.table_len.next_multiple_of(count) * POSITION_ENTRY as usize;

        // The table holds destination offsets in 32 bits.
        let listed = &shape.spans[..shape.along + usize::from(!self.periodic)];
        let offsets = listed.iter().zip(&self.placed);
        let farthest: usize = offsets
            .map(|(span, placed)| (placed.reach - 1) * span.axis.dst() as usize)
            .sum();
        let fits = self.shared_bytes <= MOST_SHARED
            && positions <= MOST_POSITIONS
            && farthest <= u32::MAX as usize;
        fits.then_some(())
    }

    /// Gives each span its shared stride, and returns the bytes that the data takes.
    fn place(&mut self, words: &Words, shape: &Shape) -> Option<usize> {
        let chunk = CHUNK as usize;
        let (mut run, mut below) = (Run::new(words.word, SOURCE_GAP), 0);
        for (span, placed) in shape.spans.iter().zip(&mut self.placed) {
            placed.in_run = span.axis.src() == 0 || placed.reach == 1;
        }
        for at in shape.by_source.iter().map(|&at| usize::from(at)) {
            let (stride, placed) = (shape.spans[at].axis.src(), &mut self.placed[at]);
            let folded = at == shape.along && shape.folded > 1;
            if placed.in_run || folded || !run.join(stride.unsigned_abs(), placed.reach) {
                continue;
            }
            (placed.in_run, placed.stride) = (true, stride as i64);
            below += (placed.reach - 1) * stride.min(0).unsigned_abs();
            if run.bytes > MOST_SHARED {
                return None;
            }
        }
        self.src_run = run.bytes;

        let folded = words.axes[shape.along..][..shape.folded].windows(2);
        let wraps = folded.fold(0, |bits, pair| {
            bits | pair[1]
                .src()
                .wrapping_sub(pair[0].src().wrapping_mul(pair[0].extent as isize))
                as usize
        });
        self.periodic = wraps.is_multiple_of(chunk);
        let mut starts = words.setting.phases[SRC].wrapping_sub(below) | wraps;
        for (span, placed) in shape.spans.iter().zip(&self.placed) {
            if !placed.in_run {
                starts |= span.axis.src() as usize;
            } else if !span.is_whole() {
                starts |= (span.axis.src() as usize).wrapping_mul(span.step);
            }
        }
        self.src_align = power_dividing(starts, L2_LINE);

        // Rows are fetched in whole chunks, and this gap keeps those apart.
        let gap = chunk.saturating_sub(self.src_align);
        let mut bytes = self.src_run;
        for (at, (span, placed)) in shape.spans.iter().zip(&mut self.placed).enumerate() {
            // Where a folded axis wraps, a row may start later in its chunk, and needs room for that.
            if at == shape.along && !self.periodic {
                bytes += gap;
            }
            if !placed.in_run {
                let least = bytes + gap;
                let stride = least + (span.axis.src() as usize).wrapping_sub(least) % chunk;
                placed.stride = stride as i64;
                bytes += (placed.reach - 1) * stride;
                self.src_rows *= placed.reach;
            }
        }
        self.origin = below.next_multiple_of(chunk);
        // An aligned tile starts at the same phase as the first one does.
        let phase = if gap == 0 { below % chunk } else { chunk - 1 };
        Some(self.origin + phase + bytes - below)
    }
}
