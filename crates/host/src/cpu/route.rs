//! The kernels that a tile passes through, of which there are up to three.
//!
//! The first packs the tile's source densely. The second permutes. The third
//! unpacks, or streams, from a dense buffer in the destination's order. The first
//! and the third are left out where they do not pay.

use std::cmp::Reverse;

use super::kernel::{Kernel, Liberties};
use super::tile::Tile;
use super::vector::{LANE, LINE};
use crate::plan::{Axis, Canonical};

/// With less work than this many bytes, the first route is taken.
const WORTH_BUFFERS: usize = 24 << 10;
/// With less than this, no bundles are tried.
const WORTH_BUNDLES: usize = 1 << 20;

/// Where a kernel reads or writes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Spot {
    Source,
    Packed,
    Permuted,
    Destination,
}

/// Which buffers a tile passes through.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Buffers {
    pub(super) packed: bool,
    pub(super) permuted: bool,
}

pub(super) struct Route {
    /// Each kernel with where it writes. It reads where the one before wrote.
    pub(super) stages: Vec<(Kernel, Spot)>,
    /// The bytes that either buffer must hold.
    pub(super) held: usize,
}

impl Route {
    /// The cheapest route for `tile` that has the `needed` buffers.
    pub(super) fn new(tile: &Tile, needed: Buffers, may: Liberties) -> Self {
        let by_source = Packing::new(tile, 1, |axis| axis.src.abs());
        let mut best = Self::through(&by_source, needed, may);
        if may.work <= WORTH_BUFFERS || tile.unit >= LINE {
            return best;
        }
        // Another route is planned only while the best costs more than `above`.
        let mut weigh = |above: f32, packing: &dyn Fn() -> Packing, permuted: bool| {
            if best.cost() > above {
                let packed = true;
                let other = Self::through(&packing(), Buffers { packed, permuted }, may);
                if other.cost() < best.cost() {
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
            let farthest = |axis: &Axis| Reverse(axis.src.abs().min(axis.dst));
            weigh(0.3, &|| Packing::new(tile, 1, farthest), needed.permuted);
        }
        // A shuffle interleaves a few rows cheaply, which leaves wider units to permute.
        if may.work >= WORTH_BUNDLES {
            for bundle in bundles(tile) {
                let packing = || Packing::new(tile, bundle, |axis| axis.src.abs());
                weigh(0.22, &packing, needed.permuted);
            }
        }
        best
    }

    fn through(packing: &Packing, buffers: Buffers, may: Liberties) -> Self {
        let spots = [
            buffers.packed.then_some(Spot::Packed),
            buffers.permuted.then_some(Spot::Permuted),
            Some(Spot::Destination),
        ];
        let mut from = Spot::Source;
        let stage = |to| {
            (
                packing.kernel(std::mem::replace(&mut from, to), to, may),
                to,
            )
        };
        Self {
            stages: spots.into_iter().flatten().map(stage).collect(),
            held: packing.held,
        }
    }

    /// About the cycles for each byte written.
    pub(super) fn cost(&self) -> f32 {
        self.stages.iter().map(|(kernel, _)| kernel.cost).sum()
    }
}

/// The ways to bundle: counts of first units that make a box, are contiguous in the
/// destination, and fill a line at most.
fn bundles(tile: &Tile) -> Vec<usize> {
    let (mut counts, mut below) = (Vec::new(), 1);
    for axis in tile.axes() {
        if axis.dst as usize != below * tile.unit || below * tile.unit >= LINE {
            break;
        }
        let fits =
            |&part: &usize| part == axis.extent || (part <= 8 && axis.extent.is_multiple_of(part));
        let parts = (2..LANE).filter(fits);
        counts.extend(parts.map(|part| part * below));
        below *= axis.extent;
    }
    counts.retain(|count| count * tile.unit <= LINE);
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
                    src: axis.src * extent as isize,
                    dst: axis.dst * extent as isize,
                };
            }
            axes.push((axis, 0));
        }
        // Too many rows for a shuffle are transposed instead, each bundle into a lane of its own.
        if bundle > 4 && tile.unit <= 2 {
            below = below.max(LANE as isize);
        }
        let mut rest: Vec<_> = (axes.iter_mut())
            .filter(|(axis, packed)| *packed == 0 && axis.src != 0)
            .collect();
        rest.sort_by_key(|(axis, _)| key(axis));
        for (axis, packed) in rest {
            // A flipped row is packed as it lies, and so by plain moves.
            *packed = below * axis.src.signum();
            below *= axis.extent as isize;
        }
        Self {
            unit: tile.unit,
            axes,
            held: tile.held().max(below as usize),
        }
    }

    /// The kernel that moves the tile between two spots.
    fn kernel(&self, from: Spot, to: Spot, may: Liberties) -> Kernel {
        let (mut permuted, mut bytes, mut origin) = (self.unit as isize, self.unit, 0);
        let axes = self.axes.iter().map(|&(axis, packed)| {
            let repeats = Tile::repeats_rows(&axis);
            let stride = |spot| match spot {
                Spot::Source => axis.src,
                Spot::Packed => packed,
                Spot::Permuted if repeats => 0,
                Spot::Permuted => permuted,
                Spot::Destination => axis.dst,
            };
            let (src, dst) = (stride(from), stride(to));
            permuted *= if repeats { 1 } else { axis.extent as isize };
            origin -= packed.min(0) * (axis.extent as isize - 1);
            bytes *= axis.extent;
            let extent = if dst == 0 { 1 } else { axis.extent };
            Axis { extent, src, dst }
        });
        let mut copy = Canonical::of(self.unit, axes);
        copy.src_shift += if from == Spot::Packed { origin } else { 0 };
        copy.dst_shift += if to == Spot::Packed { origin } else { 0 };
        let may = Liberties {
            overread: from != Spot::Source,
            overwrite: to != Spot::Destination,
            stream: may.stream && to == Spot::Destination,
            ..may
        };
        let mut kernel = Kernel::new(&copy, may);
        kernel.cost *= kernel.bytes as f32 / bytes as f32;
        kernel
    }
}
