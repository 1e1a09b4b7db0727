//! Plans for the join kernel, where that can do a join, a pad or a roll.

use bytemuck::Zeroable;
use restride_kernels::copy::Kernel;
use restride_kernels::copy::params::{
    Band, CHUNK, Divisor, Features, JoinParams, STRIPS, Strip, Walk,
};

use super::words::power_dividing;
use crate::Layout;
use crate::problem::{Axis, reduce};

const THREADS: u32 = 256;
/// Plain copies do as well once every strip has runs of so many bytes,
const LONG_RUN: usize = 256;
/// and better if words are small, unless the whole has fewer bytes than this, so that launches count.
const SMALL: usize = 4 << 20;

/// A layout with the address of its index zero.
pub(crate) type Placed<'a> = (&'a Layout, usize);

/// The extent, the first source index and the step of three ranges that make up an axis.
pub(crate) type Ranges = [(usize, usize, i32); 3];

/// Sources that lie side by side along one axis of a destination.
pub(crate) struct Strips<'a> {
    pub(crate) dst: Placed<'a>,
    pub(crate) axis: usize,
    /// None is empty. Each has the destination's shape, but on that axis and on any with bands.
    pub(crate) srcs: &'a [Placed<'a>],
    /// Whether they are up to three parts of one source.
    pub(crate) is_one: bool,
    /// If so, a further axis with its bands.
    pub(crate) bands: Option<(usize, Ranges)>,
    /// An element that surrounds the one source, and how many of those come before it on the axis.
    /// The outer bands get it too.
    pub(crate) fill: Option<(&'a [u8], usize)>,
}

/// A launch, short of the destination's address, which lies `shift` bytes from index zero.
pub(crate) struct JoinLaunch {
    pub(crate) kernel: Kernel,
    pub(crate) grid: [u32; 3],
    pub(crate) params: JoinParams,
    pub(crate) shift: isize,
}

impl Strips<'_> {
    /// `None` if the kernel cannot do it, or if plain copies are quicker.
    pub(crate) fn plan(&self) -> Option<JoinLaunch> {
        let ((dst, address), mut params) = (self.dst, JoinParams::zeroed());
        let (shape, size, along) = (dst.shape(), dst.item_size(), dst.byte_strides()[self.axis]);
        let banded = self.bands.map(|bands| bands.0);
        let axis = |at: usize| Axis::<{ STRIPS + 1 }> {
            extent: shape[at],
            strides: std::array::from_fn(|operand| match operand.checked_sub(1) {
                Some(strip) => self
                    .srcs
                    .get(strip)
                    .map_or(0, |src| src.0.byte_strides()[at]),
                None => dst.byte_strides()[at],
            }),
        };
        // The faster axes must be one run in every operand, and the axis must follow that in the destination.
        let others = (0..shape.len()).filter(|&at| at != self.axis && Some(at) != banded);
        let (mut outer, shifts) = reduce(others.map(axis));
        let mut unit = size;
        if let Some(first) = outer.first().filter(|first| first.dst() < along) {
            (first.strides[..=self.srcs.len()]
                .iter()
                .all(|&stride| stride == size as isize))
            .then_some(())?;
            unit *= outer.remove(0).extent;
        }
        (along == unit as isize).then_some(())?;
        let row_bytes = unit * shape[self.axis];
        let follows = |axis: &Axis<_>| {
            axis.dst() == row_bytes as isize
                && axis.strides.iter().all(|&it| i32::try_from(it).is_ok())
        };
        let rows = match (banded, outer.first()) {
            (Some(at), _) => Some(axis(at)).filter(follows)?,
            (_, Some(first)) if follows(first) => outer.remove(0),
            _ => Axis {
                extent: 1,
                strides: [0; STRIPS + 1],
            },
        };

        // A strip's units follow each other, or else each is one word.
        let (mut bits, mut shortest, mut is_stepped) = (0, usize::MAX, false);
        let steps = |src: &Layout| {
            if src.shape()[self.axis] > 1 {
                src.byte_strides()[self.axis]
            } else {
                unit as isize
            }
        };
        for (at, &(src, first)) in self.srcs.iter().enumerate() {
            let (step, run) = (steps(src), unit * src.shape()[self.axis]);
            let strides = outer
                .iter()
                .chain([&rows])
                .fold(0, |bits, axis| bits | axis.strides[at + 1]);
            bits |= run | strides as usize | first.wrapping_add_signed(shifts[at + 1]);
            bits |= if step == unit as isize {
                0
            } else {
                step as usize | unit
            };
            (shortest, is_stepped) = (shortest.min(run), is_stepped || step != unit as isize);
        }
        let before = self.fill.map_or(0, |fill| fill.1 * unit);
        let starts = outer
            .iter()
            .fold(address.wrapping_add_signed(shifts[0]), |bits, axis| {
                bits | axis.dst() as usize
            });
        let word = power_dividing(bits | before | row_bytes | starts, CHUNK as usize);
        let is_slower =
            word < 4 && shortest >= LONG_RUN && self.bands.is_none() && dst.byte_len() >= SMALL;
        (!is_slower && (!is_stepped || word == unit)).then_some(())?;

        let limited = |count: usize| u32::try_from(count).ok().filter(|&it| it < Divisor::LIMIT);
        let store = power_dividing(starts, CHUNK as usize);
        params.slabs = Walk::new(
            outer
                .iter()
                .map(|axis| (axis.extent, axis.strides.map(|it| it as i64))),
        )
        .filter(Walk::is_short)?;
        (params.width, params.slab_words) = (
            limited(row_bytes / word)?,
            limited(row_bytes / word * rows.extent)?,
        );
        params.slab_cells = params.slab_words.div_ceil((store / word) as u32);
        params.cells = limited(params.slab_cells as usize * params.slabs.count() as usize)?;
        (params.by_width, params.by_slab_cells) =
            (Divisor::new(params.width), Divisor::new(params.slab_cells));
        let mut start = before / word;
        for (at, &(src, first)) in self.srcs.iter().enumerate() {
            params.strips[at] = Strip {
                address: first.wrapping_add_signed(shifts[at + 1]) as u64,
                start: start as u32,
                step: if is_stepped {
                    steps(src).try_into().ok()?
                } else {
                    word as i32
                },
                row_stride: rows.strides[at + 1] as i32,
                padding: 0,
            };
            start += unit * src.shape()[self.axis] / word;
        }
        params.inside = [
            [
                params.strips[0].start,
                start as u32 - params.strips[0].start,
            ],
            [0, u32::MAX],
        ];
        params.last_row = rows.extent as u32 - 1;
        let whole = [(rows.extent, 0, 1), (0, 0, 1), (0, 0, 1)];
        let ranges = self.bands.map_or(whole, |bands| bands.1);
        let bands = (self.is_one)
            .then(|| bands_of(&params, self.srcs.len(), ranges))
            .flatten();
        if self.bands.is_some() {
            bands?;
            params.inside[1] = [ranges[0].0, ranges[1].0].map(|extent| extent as u32);
        }
        params.bands = bands.unwrap_or(params.bands);
        if let Some((value, _)) = self.fill {
            // Every word must get the same bytes.
            (0..size * word)
                .all(|at| value[at % size] == value[at % word % size])
                .then_some(())?;
            let bytes: [u8; 16] =
                std::array::from_fn(|at| if at < word { value[at % size] } else { 0 });
            params.value = bytemuck::cast(bytes);
        }
        let features = Features::default().with(Features::BANDS, bands.is_some());
        let kernel = Kernel::join(
            [word, store],
            self.srcs.len(),
            features.with(Features::FILLS, self.fill.is_some()),
        );
        let grid = [params.cells.div_ceil(kernel.slots * THREADS), THREADS, 0];
        Some(JoinLaunch {
            kernel,
            grid,
            params,
            shift: shifts[0],
        })
    }
}

/// The bands for so many strips of one source and these ranges of rows, unless their offsets pass 31 bits.
fn bands_of(params: &JoinParams, strips: usize, rows: Ranges) -> Option<[[Band; 3]; 2]> {
    let (strips, mut bands) = (&params.strips[..strips], [[Band::zeroed(); 3]; 2]);
    // Within its own range a band is exact, whatever wraps on the way.
    let band = |start: u32, first: i32, step: i32| Band {
        start,
        first: first.wrapping_sub((start as i32).wrapping_mul(step)),
        step,
    };
    let (row_stride, mut start) = (strips[0].row_stride, 0);
    let height = u64::from(params.last_row) * u64::from(row_stride.unsigned_abs());
    for (own, strip) in bands[0].iter_mut().zip(strips) {
        let first = strip.address.wrapping_sub(strips[0].address) as i64;
        let length = u64::from(params.width) * u64::from(strip.step.unsigned_abs());
        i32::try_from(first.unsigned_abs().saturating_add(height + length)).ok()?;
        *own = band(strip.start, first as i32, strip.step);
    }
    for (own, (extent, first, step)) in bands[1].iter_mut().zip(rows) {
        *own = band(
            start,
            (first as i32).wrapping_mul(row_stride),
            step.wrapping_mul(row_stride),
        );
        start += extent as u32;
    }
    Some(bands)
}
