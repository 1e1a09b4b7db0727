//! What a map adds to a copy's words: its conversion, its factors and its indices.

use bytemuck::Zeroable;
use restride_kernels::copy::Kernel;
use restride_kernels::copy::params::{CHUNK, Digit, Features, Lookup, MapParams, MatrixParams};
use restride_layout::convert::Number;

use super::{Recipe, Shape, Split, Stores};
use crate::gpu::plan::words::power_dividing;
use crate::gpu::plan::{Setting, Words};
use crate::problem::{Axis, AxisList, DST, Elements, Indexed, Map, OFFSET, SCALE, SRC};

/// The planner takes indexed slices to lie this much further apart than they do, and so to be strangers.
const APART: isize = 1 << 20;
/// But a pool of at most so many bytes has its slices in a few lines, in whatever order they are picked.
const SMALL_POOL: usize = 512;
/// An axis that takes a row past this many words is cut, if it can be, so that rows share their tables.
const LONG_ROW: usize = 4096;

#[derive(Clone)]
pub(in crate::gpu::plan) struct Mapping {
    /// The bytes of a word in the destination and in the source.
    widths: [usize; 2],
    pub(crate) features: Features,
    /// The types of any scale and offset.
    factors: [Number; 2],
    /// The words' axes with their true strides, and those of the factors.
    pub(crate) axes: AxisList<4>,
    /// The indexed axis, with its place among them.
    pub(crate) indexed: Option<(usize, Indexed)>,
    /// Whether the source is the destination, so that no block may read another's words.
    pub(super) in_place: bool,
}

impl Mapping {
    /// It is `in_place` if the map's source is its destination.
    pub(crate) fn new(map: &Map, setting: Setting, in_place: bool) -> Self {
        let starts = [DST, SRC].map(|side| {
            (map.all_axes()).fold(setting.phases[side], |bits, it| {
                bits | it.strides[side] as usize
            })
        });
        let (mut axes, mut widths, mut features) =
            (map.axes.clone(), map.elements.bytes(), Features::default());
        let mut factors = [Number(0); 2];
        match map.elements {
            Elements::Bits(bytes) => {
                let word = power_dividing(starts[DST] | starts[SRC] | bytes, CHUNK as usize);
                axes.insert(
                    0,
                    Axis {
                        extent: bytes / word,
                        strides: [word as isize, word as isize, 0, 0],
                    },
                );
                axes.retain(|axis| axis.extent > 1);
                widths = [word; 2];
            }
            Elements::Converted(conversion, numbers) => {
                if conversion.rescales {
                    factors = numbers;
                }
                let unaligned = |features: Features, side: usize| {
                    features.with(
                        [Features::UNALIGNED_DST, Features::UNALIGNED_SRC][side],
                        !starts[side].is_multiple_of(widths[side]),
                    )
                };
                features = [DST, SRC]
                    .into_iter()
                    .fold(Features::converting(conversion), unaligned);
            }
        }
        let indexed = map.indexed.map(|indexed| {
            // An axis of one index may have any stride.
            let stride = if indexed.axis.extent == 1 {
                usize::MAX
            } else {
                indexed.axis.dst().unsigned_abs()
            };
            let at = axes.partition_point(|axis| (axis.dst() as usize) < stride);
            axes.insert(at, indexed.axis);
            (at, indexed)
        });
        if axes.is_empty() {
            axes.push(Axis {
                extent: 1,
                strides: [widths[DST] as isize, widths[SRC] as isize, 0, 0],
            });
        }
        Self {
            widths,
            features,
            factors,
            axes,
            indexed,
            in_place,
        }
    }

    /// The bytes that indices can reach on one side, if the axis at this place has any there.
    pub(crate) fn pool_bytes(&self, at: usize, side: usize) -> Option<usize> {
        let (_, indexed) = self.indexed.filter(|indexed| indexed.0 == at)?;
        indexed.lookups[side]
            .map(|lookup| lookup.slices * indexed.axis.strides[side].unsigned_abs())
    }

    /// Whether the scale or the offset changes along the axis at this place.
    pub(crate) fn varies(&self, at: usize) -> bool {
        self.axes[at].strides[SCALE..] != [0; 2]
    }

    /// `None` if no map kernel can do the recipe.
    pub(super) fn kernel(&self, split: &Split, recipe: &Recipe) -> Option<Kernel> {
        let (words, count) = (split.words, split.positions.len());
        let place = self.indexed.map(|indexed| indexed.0);
        let mut features = (self
            .features
            .with(Features::INDEXES_ROWS, place.is_some_and(|at| at >= count)))
        .with(
            Features::INDEXES_POSITIONS,
            place.is_some_and(|at| at < count),
        );
        let by_words = features.has(Features::INDEXES_POSITIONS | Features::UNALIGNED_DST);
        if (by_words && recipe.stores != Stores::Words) || (self.in_place && recipe.halo) {
            return None;
        }
        let (loading, packing) = split.loading(recipe, !features.has(Features::UNALIGNED_SRC))?;
        let varies = (0..count).any(|at| self.varies(at));
        // Cells that move from row to row would not find their factors.
        let is_skewed = recipe.stores == Stores::Cells && split.skew(packing * words.word) > 1;
        if (varies && is_skewed) || (recipe.linear && features.has(Features::INDEXES_POSITIONS)) {
            return None;
        }
        features.0 |= loading.0;
        let is_own = recipe.linear && !varies && features.conversion().rescales;
        features = features.with(Features::OWN_FACTORS, is_own);
        let divides = count <= 1 || split.positions[0].extent.is_multiple_of(packing);
        let per_word = varies && (self.varies(0) || !divides);
        Some(self.with_inputs(Kernel::map(
            [words.word, words.load],
            packing * words.word,
            recipe.slots,
            recipe.stores,
            features.with(Features::FACTOR_PER_WORD, per_word),
        )))
    }

    /// `kernel` with the types of its factors and indices.
    pub(crate) fn with_inputs(&self, kernel: Kernel) -> Kernel {
        let number = |side: usize| Some(self.indexed?.1.lookups[side]?.number);
        kernel.with_inputs(self.factors, [DST, SRC].map(number))
    }

    /// The factors' term for the axis at this place.
    pub(crate) fn factor_term(&self, at: usize) -> (usize, [i64; 2]) {
        let axis = self.axes[at];
        (
            axis.extent,
            [SCALE, OFFSET].map(|it| axis.strides[it] as i64),
        )
    }

    /// All but what changes from call to call: addresses, and the values of inline factors.
    pub(super) fn params(&self, split: &Split, shape: &Shape) -> Option<MapParams> {
        let mut params = self.with_lookups(split, shape.params(split, |at| self.term(at))?);
        (params.factor_positions, params.inputs.factor_walk) =
            split.walks(|at| self.factor_term(at))?;
        (params.factor_table, params.factor_entries) = (shape.tables()[3] as u32, 1);
        for (at, count) in shape
            .factors
            .into_iter()
            .map(|count| count as u32)
            .enumerate()
        {
            params.factor_digits[at] = Digit::new(params.factor_entries, count);
            params.factor_steps[at] = params.factor_entries * u32::from(count > 1);
            params.factor_entries *= count;
        }
        let group = self.groups(split)[0] as u32;
        (params.group, params.within_group) = (group, Digit::new(1, group));
        params.factor_row = Digit::new(group, shape.factors[2] as u32);
        Some(params)
    }

    /// How many rows follow each other with the same factors, and after how many such groups they repeat.
    fn groups(&self, split: &Split) -> [usize; 2] {
        let varies = |at: &u8| self.varies(usize::from(*at));
        let rows = |axes: &[u8]| {
            axes.iter()
                .map(|&at| self.axes[usize::from(at)].extent)
                .product()
        };
        match split
            .order
            .iter()
            .position(varies)
            .zip(split.order.iter().rposition(varies))
        {
            Some((first, last)) => [
                rows(&split.order[..first]),
                rows(&split.order[first..=last]),
            ],
            None => [1; 2],
        }
    }

    /// The walks' term for the axis at this place. A side with indices does not move along theirs.
    pub(crate) fn term(&self, at: usize) -> (usize, [i64; 2]) {
        let stride = |side: usize| {
            self.pool_bytes(at, side)
                .map_or(self.axes[at].strides[side] as i64, |_| 0)
        };
        (self.axes[at].extent, [DST, SRC].map(stride))
    }

    /// If it only gathers, from a dense row of slices that have under so many bytes: the axes up to
    /// the indexed one, and the bytes in that row.
    pub(super) fn gathered_row(&self, word: usize, most: usize) -> Option<(usize, usize)> {
        let (at, indexed) = self
            .indexed
            .filter(|_| !self.features.has(Features::CONVERTS))?;
        let mut slice = word;
        for axis in &self.axes[..at] {
            slice = (axis.src() == slice as isize).then_some(slice * axis.extent)?;
        }
        let is_dense = indexed.axis.src() == slice as isize && slice < most;
        Some((at + 1, self.pool_bytes(at, SRC).filter(|_| is_dense)?))
    }

    /// The parameters of a matrix, with those of any indices.
    pub(super) fn with_lookups(&self, split: &Split, matrix: MatrixParams) -> MapParams {
        let mut params = MapParams {
            matrix,
            ..MapParams::zeroed()
        };
        if let Some((at, _)) = self.indexed {
            let rows = split.order.iter().map(|&it| usize::from(it));
            let group: Vec<_> = if at < split.positions.len() {
                (0..at).collect()
            } else {
                rows.take_while(|&it| it != at).collect()
            };
            params.inputs.lookups =
                self.lookups(group.iter().map(|&it| self.axes[it].extent).product());
        }
        params
    }

    /// Each side's indices but for their address, where a place takes `step` steps of a flat index.
    pub(crate) fn lookups(&self, step: usize) -> [Lookup; 2] {
        let of = |side: usize| {
            let (_, indexed) = self.indexed?;
            let lookup = indexed.lookups[side]?;
            Some(Lookup {
                address: 0,
                stride: lookup.stride as i64,
                slice_stride: indexed.axis.strides[side] as i64,
                slices: lookup.slices as u64,
                wrap: if indexed.skips_negative {
                    0
                } else {
                    lookup.slices.max(1) as u64
                },
                place: Digit::new(step as u32, indexed.axis.extent as u32),
                place_step: step as u32,
            })
        };
        [DST, SRC].map(|side| of(side).unwrap_or_else(Lookup::zeroed))
    }

    pub(crate) fn into_words(self, setting: Setting) -> Words {
        let widths = self.widths;
        let planned = self.axes.iter().enumerate().map(|(at, axis)| {
            let stride = |side: usize| match self.pool_bytes(at, side) {
                Some(..=SMALL_POOL) => axis.strides[side].abs(),
                Some(_) => axis.strides[side].abs() + APART,
                None => axis.strides[side],
            };
            Axis::new(axis.extent, stride(DST), stride(SRC))
        });
        let span =
            self.axes
                .iter()
                .enumerate()
                .fold(0..widths[SRC] as isize, |span, (at, axis)| {
                    let pool = self
                        .indexed
                        .filter(|it| it.0 == at)
                        .and_then(|it| it.1.lookups[SRC]);
                    let reach =
                        (pool.map_or(axis.extent, |it| it.slices) as isize - 1) * axis.src();
                    span.start + reach.min(0)..span.end + reach.max(0)
                });
        let mut words = Words::of(widths, planned.collect(), span, setting);
        words.map = Some(Box::new(self));
        words
    }

    /// The same with its first long axis as two, if some fair number divides that.
    pub(crate) fn with_rows(&self) -> Option<Self> {
        let mut below = 1;
        let at = self.axes.iter().position(|axis| {
            below *= axis.extent;
            below > 2 * LONG_ROW
        })?;
        let (axis, mut cut) = (self.axes[at], self.clone());
        let below = below / axis.extent;
        let fair = (LONG_ROW / 8 / below).max(2)..=LONG_ROW / below;
        let even = fair.rev().filter(|&part| axis.extent.is_multiple_of(part));
        let part = even.max_by_key(|part| (power_dividing(part * below, 128), *part))?;
        if let Some((place, _)) = &mut cut.indexed {
            *place += usize::from(Some(*place).filter(|&place| place != at)? > at);
        }
        cut.axes[at].extent = part;
        let strides = axis.strides.map(|stride| stride * part as isize);
        cut.axes.insert(
            at + 1,
            Axis {
                extent: axis.extent / part,
                strides,
            },
        );
        Some(cut)
    }
}

impl Split<'_> {
    /// The entries that a tile's table of factors has by cell, by word and by group of rows.
    pub(super) fn factor_counts(&self, kernel: Kernel, cells: usize, height: usize) -> [usize; 3] {
        let Some(map) = self.words.map.as_ref().filter(|_| {
            kernel.features.conversion().rescales && !kernel.features.has(Features::OWN_FACTORS)
        }) else {
            return [0; 3];
        };
        let (count, packing) = (
            self.positions.len(),
            (kernel.store.bytes() / kernel.word.bytes()) as usize,
        );
        let [group, period] = map.groups(self);
        // Unless tiles and groups start together, a tile reaches into one more.
        let is_even = group.is_multiple_of(height) || height.is_multiple_of(group);
        let groups = if is_even {
            height.div_ceil(group)
        } else {
            (height - 1).div_ceil(group) + 1
        };
        [
            ((0..count).any(|at| map.varies(at)), cells),
            (kernel.features.has(Features::FACTOR_PER_WORD), packing),
            (true, groups.min(period)),
        ]
        .map(|(varies, count)| if varies { count } else { 1 })
    }
}
