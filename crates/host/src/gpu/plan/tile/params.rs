//! Turns a chosen tile into the kernel's parameters.

use bytemuck::Zeroable;
use restride_kernels::copy::params::{
    CHUNK, Cut, Digit, Divisor, Lanes, Repeat, Swizzle, TileParams, Walk,
};
use restride_layout::Axes;

use restride_kernels::copy::{Family, Kernel};

use super::lanes::{self, RowWork};
use super::{Draft, Summary};
use crate::gpu::plan::cost::Cost;
use crate::gpu::plan::words::{L2_LINE, SECTOR};
use crate::gpu::plan::{Launch, Route, Words, boxed};

/// Returns `None` if a walk has too many axes or the grid too many blocks.
pub(super) fn launch(words: &Words, draft: &Draft, cost: Cost) -> Option<Launch> {
    let Draft {
        recipe,
        shape,
        rows,
    } = draft;
    let (spans, placed) = (&shape.spans, &rows.placed);
    let (dst, src) = (
        |at: usize| spans[at].axis.dst() as i64,
        |at: usize| spans[at].axis.src() as i64,
    );

    let tile_axes = recipe.traversal.of(shape);
    let src_row_axes: Axes<usize> = (0..spans.len()).filter(|&at| !placed[at].in_run).collect();
    // Rows that a warp writes together then lie close in shared memory.
    let mut dst_row_axes: Axes<usize> = (shape.along + 1..spans.len()).collect();
    // Whole rows with edges stay in order, since neighbours may share a sector.
    if rows.edges == 0 || !spans[shape.along].is_whole() {
        dst_row_axes.sort_unstable_by_key(|&at| (placed[at].stride.abs(), at));
    }

    // Repeats of one source tile come together, while the cache has it.
    let repeats = words
        .repeat
        .extent
        .div_ceil(words.repeat.extent.div_ceil(recipe.repeats));
    let passes = words.repeat.extent.div_ceil(repeats);
    let pass = (
        passes,
        [(words.repeat.dst() as i64).wrapping_mul(repeats as i64), 0],
    );
    let reach = |stores: usize| words.repeat.dst() as i64 * (stores as i64 - 1);
    let tiles = Walk::new([pass].into_iter().chain(tile_axes.iter().map(|&at| {
        let step = spans[at].step as i64;
        (
            spans[at].tiles(),
            [dst(at).wrapping_mul(step), src(at).wrapping_mul(step)],
        )
    })))
    .filter(|tiles| tiles.count() < Divisor::LIMIT)?;
    let cut = |at: Option<usize>| Cut {
        extent: [0, 32]
            .map(|shift| (at.map_or(1, |at| spans[at].axis.extent as u64) >> shift) as u32),
        tile: digit(passes, &tile_axes, at, |at| spans[at].tiles()),
        src_row: digit(1, &src_row_axes, at, |at| placed[at].reach),
        step: at.map_or(1, |at| spans[at].step as u32),
        reach: at.map_or(1, |at| placed[at].reach as u32),
        run_stride: at
            .filter(|&at| placed[at].in_run)
            .map_or(0, |at| placed[at].stride as i32),
    };
    let uncut = (0..spans.len())
        .filter(|&at| placed[at].in_run && at != shape.along && Some(at) != shape.across);
    let src_run = uncut.fold([0, words.word as i32], |[low, high], at| {
        let reach = (placed[at].reach as i32 - 1) * placed[at].stride as i32;
        [low + reach.min(0), high + reach.max(0)]
    });
    let mut linear = src(shape.along);
    let wraps = words.axes[shape.along..][..shape.folded]
        .iter()
        .map(|axis| {
            let extra = (axis.src() as i64).wrapping_sub(linear);
            linear = linear.wrapping_mul(axis.extent as i64);
            (axis.extent, [extra])
        });
    let period = draft.table_period() as u32;

    let mut params = TileParams {
        src_span: [words.src_span.start as i64, words.src_span.end as i64],
        period_dst: dst(shape.along),
        repeat: Repeat {
            stride: words.repeat.dst() as i64,
            pass: Digit::new(1, passes as u32),
            span: reach(repeats),
            last_pass: passes as u32 - 1,
            last_span: reach(words.repeat.extent - (passes - 1) * repeats),
        },
        along: cut(Some(shape.along)),
        across: cut(shape.across),
        threads: recipe.threads,
        origin: rows.origin as u32,
        src_run,
        inner: shape.inner as u32,
        by_inner: Divisor::new(shape.inner as u32),
        period,
        by_period: Divisor::new(period),
        period_shared: placed[shape.along].stride as u32,
        table_len: rows.table_len as u32,
        seam_mask: rows.seam_mask as u32,
        edge_mask: rows.edge_mask as u32,
        fetch_lead: fetch_grain(words, draft) as u32 / CHUNK - 1,
        edges: rows.edges,
        prefetches_ends: u32::from(shape.gapless && recipe.prefetches),
        prefetch_step: draft.prefetch_step(words) as u32,
        src_table: rows.src_table as u32,
        dst_table: rows.dst_table as u32,
        position_table: rows.position_table as u32,
        dst_row_across: digit(1, &dst_row_axes, shape.across, |at| spans[at].step),
        swizzle: Swizzle::NONE,
        fetch: fetch_lanes(draft, fetch_grain(words, draft)),
        store: Lanes::zeroed(),
        // A single axis has no wraps, and may be longer than a walk can be.
        wraps: Walk::new(wraps.filter(|_| shape.folded > 1))?,
        // The table runs on past the last axis, so that needs its term.
        positions: Walk::new(
            (0..=shape.along).map(|at| (placed[at].reach.max(2), [dst(at), placed[at].stride])),
        )?,
        src_rows: Walk::new(
            src_row_axes
                .iter()
                .map(|&at| (placed[at].reach, [src(at), placed[at].stride])),
        )?,
        dst_rows: Walk::new(
            dst_row_axes
                .iter()
                .map(|&at| (spans[at].step, [dst(at), placed[at].stride])),
        )?,
        tiles,
    };
    let dst_run = shape.inner * spans[shape.along].step * words.word;
    let work = RowWork {
        rows: rows.dst_rows as u32,
        pieces: dst_run.div_ceil(recipe.store) as u32,
        threads: recipe.threads,
        together: if shape.gapless {
            (SECTOR / recipe.store) as u32
        } else {
            1
        },
        period: draft.period(words) as u32,
    };
    let conflicts = lanes::choose(&mut params, work, words.word, recipe.store);
    Some(Launch {
        kernel: Kernel::new(Family::Tile, words.word, recipe.store)?,
        blocks: params.tiles.count(),
        threads: recipe.threads,
        shared_bytes: rows.shared_bytes as u32,
        params: boxed(&params),
        setting: words.setting,
        cost,
        summary: crate::gpu::plan::Summary::Tile(Box::new(Summary {
            src_rows: rows.src_rows,
            src_run: rows.src_run,
            dst_rows: rows.dst_rows,
            dst_run,
            halo: placed[shape.along].reach - spans[shape.along].step,
            conflicts,
            traversal: recipe.traversal,
            repeats,
        })),
    })
}

/// The coordinate of span `of` in a flat index over `faster` indices and then `axes`; always zero if it is not among them.
fn digit(
    faster: usize,
    axes: &[usize],
    of: Option<usize>,
    extent: impl Fn(usize) -> usize,
) -> Digit {
    match axes.iter().position(|&at| Some(at) == of) {
        Some(place) => {
            let below: usize = axes[..place].iter().map(|&at| extent(at)).product();
            Digit::new((faster * below) as u32, extent(axes[place]) as u32)
        }
        None => Digit::new(1, 1),
    }
}

/// The aligned bytes that neighbouring lanes fetch together.
fn fetch_grain(words: &Words, draft: &Draft) -> usize {
    match draft.rows.src_run {
        run if run <= CHUNK as usize => CHUNK as usize,
        run if run > 2 * SECTOR && words.setting.route == Route::Upload => L2_LINE,
        _ => SECTOR,
    }
}

fn fetch_lanes(draft: &Draft, grain: usize) -> Lanes {
    let (rows, chunk) = (&draft.rows, CHUNK as usize);
    let together = (grain / chunk) as u32;
    let grains = (rows.src_run + grain.saturating_sub(rows.src_align)).div_ceil(grain);
    let work = RowWork {
        rows: rows.src_rows as u32,
        pieces: grains as u32 * together,
        threads: draft.recipe.threads,
        together,
        period: 1,
    };
    let whole_lines = work.pieces.is_multiple_of(8) && rows.src_align >= SECTOR;
    let widths = [work.threads, if whole_lines { 8 } else { 32 }, 32];
    let deals = widths.map(|width| work.deal(width.min(work.pieces)));
    let best = deals.into_iter().min_by(|a, b| a.1.total_cmp(&b.1));
    best.map_or(Lanes::zeroed(), |(lanes, _)| lanes)
}
