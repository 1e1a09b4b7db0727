//! Plans an indexed map as tiles that pass through buffers.
//!
//! ```text
//! source --gather--> buffer --permute and convert--> buffer --scatter--> destination
//! ```
//!
//! Slice by slice, a map is slow if its slices are short, or share their cache lines with each other.
//! So a side with indices moves to or from a buffer that has the same order, which takes only plain
//! moves. The pass between has no indices, and can use every kernel.

use super::direct::{Direct, split};
use crate::Result;
use crate::cpu::plan::Stores;
use crate::cpu::plan::convert::sides;
use crate::cpu::plan::tile::Tile;
use crate::cpu::thresholds::*;
use crate::cpu::vector::{CACHE_LINE, Isa, LANE};
use crate::problem::{Axis, AxisList, DST, Elements, Indexed, Map, Run, SRC, Shifts, reduce};

/// One of the maps that a tile takes.
pub(in crate::cpu) struct Pass {
    pub(in crate::cpu) map: Map,
    pub(in crate::cpu) direct: Direct,
    /// Whether each side is a buffer.
    pub(in crate::cpu) buffered: [bool; 2],
    /// To the first elements, from the tile's or from the scratch.
    pub(in crate::cpu) shifts: Shifts<4>,
}

pub(in crate::cpu) struct Buffered {
    /// The loops over tiles, each with its step. The fifth operand counts places.
    pub(in crate::cpu) tiles: Vec<(Axis<5>, usize)>,
    pub(in crate::cpu) passes: Vec<Pass>,
    /// A destination with no indices must still skip places. Then the scratch begins with a list of
    /// so many, which each tile makes from the source's.
    pub(in crate::cpu) listed: usize,
    /// The scratch bytes that the list and the buffers take. The passes have what follows.
    pub(in crate::cpu) buffers: usize,
}

/// Whether buffers gain more than their passes cost.
pub(super) fn pays(map: &Map, indexed: &Indexed) -> bool {
    if indexed.axis.extent == 1 || map.count() < UNSCHEDULED_UNITS {
        return false;
    }
    let inner = split(map).1;
    let slice: usize = inner.iter().map(|axis| axis.extent).product();
    let is_short = match map.elements {
        Elements::Bits(bytes) => (2..SHORT_SLICES[0]).contains(&slice) && bytes <= LANE,
        Elements::Converted(..) => slice < SHORT_SLICES[1],
    };
    let shares_lines = |side: usize| {
        let stride = indexed.axis.strides[side].unsigned_abs();
        indexed.is_within(side, CLOSE_SLICES)
            && inner
                .iter()
                .any(|axis| axis.strides[side].unsigned_abs() > stride)
    };
    is_short || (indexed.axis.extent >= 4 && (shares_lines(DST) || shares_lines(SRC)))
}

/// The strides of a buffer in the order of one `side` of a tile, whose first axis is the indexed one.
/// Returns them with the offset of index zero, and the buffer's bytes.
fn buffer(axes: &[Axis<4>], side: usize, size: usize) -> (Vec<isize>, isize, usize) {
    let mut order =
        Vec::from_iter((0..axes.len()).filter(|&at| at == 0 || axes[at].strides[side] != 0));
    order.sort_by_key(|&at| axes[at].strides[side].unsigned_abs());
    // Only a long loop that moves one unit at each place is quick. Otherwise each place takes a whole slice.
    let (faster, mut unit) = (
        order.partition_point(|&at| {
            axes[at].strides[side].unsigned_abs() < axes[0].strides[side].unsigned_abs()
        }),
        Run::new(size, 1),
    );
    let is_unit = order[..faster]
        .iter()
        .all(|&at| unit.join(axes[at].strides[side].unsigned_abs(), axes[at].extent));
    if !is_unit || axes[0].extent < MANY_PLACES {
        order[faster..].rotate_left(1);
    }
    let (mut strides, mut origin, mut bytes) = (vec![0; axes.len()], 0, size);
    for at in order {
        let is_flipped = at > 0 && axes[at].strides[side] < 0;
        strides[at] = if is_flipped {
            -(bytes as isize)
        } else {
            bytes as isize
        };
        origin -= strides[at].min(0) * (axes[at].extent as isize - 1);
        bytes *= axes[at].extent;
    }
    (strides, origin, bytes)
}

impl Buffered {
    pub(super) fn new(map: &Map, indexed: Indexed, isa: Isa, stores: Stores) -> Result<Self> {
        let (sizes, mut has_indices) =
            (map.elements.bytes(), indexed.lookups.map(|it| it.is_some()));
        let (mut axes, tiles) = Self::tiles(map, &indexed);
        let listed = if indexed.skips_negative && !has_indices[DST] {
            axes[0].extent
        } else {
            0
        };
        has_indices[DST] |= listed > 0;
        let mut buffers = (listed * size_of::<i64>()).next_multiple_of(CACHE_LINE);
        let (mut passes, mut origins) = (Vec::new(), [0; 4]);
        let mut pass = |axes: AxisList<4>,
                        elements,
                        indexed,
                        buffered: [bool; 2],
                        origins: Shifts<4>|
         -> Result<()> {
            let (axes, shifts) = reduce(axes.into_iter());
            let map = Map::over(axes, elements, 1, indexed);
            let stores = if buffered[DST] {
                Stores::Cached
            } else {
                stores
            };
            passes.push(Pass {
                direct: Direct::new(&map, isa, stores)?,
                map,
                buffered,
                shifts: std::array::from_fn(|at| origins[at] + shifts[at]),
            });
            Ok(())
        };
        for side in [SRC, DST].into_iter().filter(|&side| has_indices[side]) {
            let (strides, origin, bytes) = buffer(&axes, side, sizes[side]);
            let (mut moved, mut own_origins) = (AxisList::<4>::new(), [0; 4]);
            for (axis, stride) in axes.iter_mut().zip(strides).filter(|it| it.1 != 0) {
                let mut strides = [stride, stride, 0, 0];
                strides[side] = std::mem::replace(&mut axis.strides[side], stride);
                moved.push(Axis { strides, ..*axis });
            }
            origins[side] = buffers as isize + origin;
            own_origins[1 - side] = origins[side];
            // The sizes put the buffers in different cache sets.
            buffers += bytes.next_multiple_of(CACHE_LINE) + 9 * CACHE_LINE;
            let own = Indexed {
                axis: moved.remove(0),
                lookups: [DST, SRC].map(|at| indexed.lookups[at].filter(|_| at == side)),
                ..indexed
            };
            pass(
                moved,
                Elements::Bits(sizes[side]),
                Some(own),
                [side == SRC, side == DST],
                own_origins,
            )?;
        }
        pass(axes, map.elements, None, has_indices, origins)?;
        // It belongs between the other two.
        let last = passes.len() - 1;
        passes.swap(usize::from(has_indices[SRC]), last);
        Ok(Self {
            tiles,
            passes,
            listed,
            buffers,
        })
    }

    /// The axes of a tile, the indexed one first, and the loops over tiles.
    fn tiles(map: &Map, indexed: &Indexed) -> (AxisList<4>, Vec<(Axis<5>, usize)>) {
        let mut axes = map.axes.clone();
        let place = axes.partition_point(|axis| axis.dst() < indexed.axis.dst().abs());
        axes.insert(place, indexed.axis);
        // Indices that pick within a row touch all of its lines, so a tile should take much of it.
        let long = [DST, SRC].map(|side| {
            match indexed.lookups[side].is_some() && indexed.is_within(side, CACHE_LINE) {
                true => PICKED_RUN,
                false => LONG_RUN / 4,
            }
        });
        let mut tile = Tile::new(
            &sides(&axes, map.elements.widest()),
            LARGE_TILE / 2,
            LARGE_TILE,
            long,
        );
        tile.even_out();
        let mut order = Vec::from_iter(0..axes.len());
        order.sort_by_key(|&at| (at != place, axes[at].src().unsigned_abs()));
        let (mut inner, mut tiles) = (AxisList::new(), Vec::new());
        for at in order {
            let (Axis { extent, strides }, step) = (axes[at], tile.loops[at].step);
            inner.push(Axis {
                extent: step,
                strides,
            });
            let strides = std::array::from_fn(|operand| match operand {
                4 => isize::from(at == place),
                DST | SRC if at == place && indexed.lookups[operand].is_some() => 0,
                _ => strides[operand],
            });
            tiles.extend((step < extent).then_some((Axis { extent, strides }, step)));
        }
        (inner, tiles)
    }

    pub(super) fn room(&self) -> usize {
        let rooms = self.passes.iter().map(|pass| pass.direct.room);
        self.buffers + rooms.max().unwrap_or(0)
    }
}
