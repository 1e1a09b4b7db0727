//! The stages that a tile passes through, of which there are up to three.
//!
//! The first packs the tile's source densely. The second permutes. The third
//! unpacks, or streams, from a dense buffer in the destination's order. The first
//! and the third are left out where they do not pay. A third that streams is not run
//! as a stage, but drains while the next tile is permuted.
//!
//! Costs are about the cycles for each byte written. Another pipeline is priced only
//! while the best so far is dear enough for that one to have a chance.

use std::cmp::Reverse;

use super::tile::Tile;
use crate::Result;
use crate::cpu::kernel::{Stage, StageOptions};
use crate::cpu::thresholds::{WORTH_BUFFERS, WORTH_BUNDLES};
use crate::cpu::vector::{CACHE_LINE, LANE};
use crate::problem::{Axis, Part};

/// Where a stage reads or writes.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::cpu) enum Buffer {
    Source,
    Packed,
    Permuted,
    Destination,
}

/// Which buffers a tile passes through.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Intermediates {
    pub(super) packed: bool,
    pub(super) permuted: bool,
}

pub(in crate::cpu) struct Pipeline {
    /// Each stage with where it writes. It reads where the one before wrote.
    pub(in crate::cpu) stages: Vec<(Stage, Buffer)>,
    /// The bytes that either buffer must hold.
    pub(in crate::cpu) held: usize,
}

impl Pipeline {
    /// The cheapest pipeline for `tile` that has the `needed` buffers.
    pub(super) fn new(tile: &Tile, needed: Intermediates, options: StageOptions) -> Result<Self> {
        let by_source = Packing::new(tile, 1, |axis| axis.src().abs());
        let mut best = Self::through(&by_source, needed, options)?;
        if options.work <= WORTH_BUFFERS || tile.unit >= CACHE_LINE {
            return Ok(best);
        }
        // Another pipeline is planned only while the best costs more than `above`.
        let mut weigh = |above: f32, packing: &dyn Fn() -> Packing, permuted: bool| {
            if best.cost() > above {
                let packed = true;
                let other = Self::through(&packing(), Intermediates { packed, permuted }, options);
                // One that lacks memory is passed over.
                if let Some(other) = other.ok().filter(|it| it.cost() < best.cost()) {
                    best = other;
                }
            }
        };
        // Buffers have no gaps and allow wide moves, which may make a slow kernel quick.
        if !needed.packed {
            weigh(0.12, &|| by_source.clone(), needed.permuted);
        }
        if !needed.permuted {
            weigh(0.25, &|| by_source.clone(), true);
        }
        // Where both sides start with the same short axes, two transposes can go by way of a third.
        if tile.unit <= 2 {
            let farthest = |axis: &Axis| Reverse(axis.src().abs().min(axis.dst()));
            weigh(0.3, &|| Packing::new(tile, 1, farthest), needed.permuted);
        }
        // A shuffle interleaves a few rows cheaply, which leaves wider units to permute.
        if options.work >= WORTH_BUNDLES {
            for bundle in bundles(tile) {
                let packing = || Packing::new(tile, bundle, |axis| axis.src().abs());
                weigh(0.22, &packing, needed.permuted);
            }
        }
        Ok(best)
    }

    fn through(packing: &Packing, used: Intermediates, options: StageOptions) -> Result<Self> {
        let buffers = [
            used.packed.then_some(Buffer::Packed),
            used.permuted.then_some(Buffer::Permuted),
            Some(Buffer::Destination),
        ];
        let mut from = Buffer::Source;
        let stage = |to| {
            Ok((
                packing.stage(std::mem::replace(&mut from, to), to, options)?,
                to,
            ))
        };
        Ok(Self {
            stages: buffers
                .into_iter()
                .flatten()
                .map(stage)
                .collect::<Result<_>>()?,
            held: packing.held,
        })
    }

    /// About the cycles for each byte written.
    pub(super) fn cost(&self) -> f32 {
        self.stages.iter().map(|(stage, _)| stage.cost).sum()
    }
}

/// The ways to bundle: counts of first units that make a box, are contiguous in the
/// destination, and fill a line at most.
fn bundles(tile: &Tile) -> Vec<usize> {
    let (mut counts, mut below) = (Vec::new(), 1);
    for axis in tile.axes() {
        if axis.dst() as usize != below * tile.unit || below * tile.unit >= CACHE_LINE {
            break;
        }
        let fits =
            |&part: &usize| part == axis.extent || (part <= 8 && axis.extent.is_multiple_of(part));
        let parts = (2..LANE).filter(fits);
        counts.extend(parts.map(|part| part * below));
        below *= axis.extent;
    }
    counts.retain(|count| count * tile.unit <= CACHE_LINE);
    counts
}

/// A tile, with its layout in the packed buffer.
#[derive(Clone)]
struct Packing {
    unit: usize,
    /// In destination order, each with its stride in the buffer.
    axes: Vec<(Axis, isize)>,
    /// The bytes that either buffer must hold.
    held: usize,
}

impl Packing {
    /// Packs each `bundle` of units as the destination has them, and the bundles in the order of `key`.
    fn new<K: Ord>(tile: &Tile, bundle: usize, key: impl Fn(&Axis) -> K) -> Self {
        let (mut axes, mut left, mut below) = (Vec::new(), bundle, tile.unit as isize);
        for mut axis in tile.axes() {
            let extent = left.min(axis.extent);
            if extent > 1 {
                axes.push((Axis { extent, ..axis }, below));
                (left, below) = (left / extent, below * extent as isize);
                if extent == axis.extent {
                    continue;
                }
                axis = Axis {
                    extent: axis.extent / extent,
                    strides: axis.strides.map(|stride| stride * extent as isize),
                };
            }
            axes.push((axis, 0));
        }
        // Too many rows for a shuffle are transposed instead, each bundle into a lane of its own.
        if bundle > 4 && tile.unit <= 2 {
            below = below.max(LANE as isize);
        }
        let mut rest: Vec<_> = (axes.iter_mut())
            .filter(|(axis, packed)| *packed == 0 && axis.src() != 0)
            .collect();
        rest.sort_by_key(|(axis, _)| key(axis));
        for (axis, packed) in rest {
            // A flipped row is packed as it lies, and so by plain moves.
            *packed = below * axis.src().signum();
            below *= axis.extent as isize;
        }
        Self {
            unit: tile.unit,
            axes,
            held: tile.held().max(below as usize),
        }
    }

    /// The stage that moves the tile between two buffers.
    fn stage(&self, from: Buffer, to: Buffer, options: StageOptions) -> Result<Stage> {
        let (mut permuted, mut bytes, mut origin) = (self.unit as isize, self.unit, 0);
        let axes = self.axes.iter().map(|&(axis, packed)| {
            let repeats = Tile::repeats_rows(&axis);
            let stride = |buffer| match buffer {
                Buffer::Source => axis.src(),
                Buffer::Packed => packed,
                Buffer::Permuted if repeats => 0,
                Buffer::Permuted => permuted,
                Buffer::Destination => axis.dst(),
            };
            let (dst, src) = (stride(to), stride(from));
            permuted *= if repeats { 1 } else { axis.extent as isize };
            origin -= packed.min(0) * (axis.extent as isize - 1);
            bytes *= axis.extent;
            let extent = if dst == 0 { 1 } else { axis.extent };
            Axis::new(extent, dst, src)
        });
        let part = Part::new(self.unit, axes);
        let part = part.shifted([to, from].map(|it| if it == Buffer::Packed { origin } else { 0 }));
        for (side, buffer) in [to, from].into_iter().enumerate() {
            let span = part.copy.span(side, |_| true);
            let inside = |end: isize| (0..=self.held as isize).contains(&(part.shifts[side] + end));
            let is_ours = matches!(buffer, Buffer::Packed | Buffer::Permuted);
            debug_assert!(!is_ours || (inside(span.start) && inside(span.end)));
        }
        let options = StageOptions {
            overread: from != Buffer::Source,
            overwrite: to != Buffer::Destination,
            stream: options.stream && to == Buffer::Destination,
            ..options
        };
        let mut stage = Stage::new(&part, options)?;
        stage.cost *= stage.bytes as f32 / bytes as f32;
        Ok(stage)
    }
}
