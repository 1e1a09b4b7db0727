//! Queues a map.

use std::ops::Range;

use restride_kernels::copy::params::{Factor, INLINE_BYTES, Inputs};
use smallvec::SmallVec;

use crate::gpu::driver::{Function, Stream, faults};
use crate::gpu::plan::{GpuSize, Launch, Route, Setting};
use crate::problem::{Addresses, DST, DST_INDEX, Elements, Map, SCALE, SRC};
use crate::{Cache, Error, Result};

/// Where a map's operands lie.
#[derive(Clone, Copy)]
pub(crate) struct Placed {
    /// The first element of each.
    pub(crate) at: [*mut u8; 6],
    /// Whether the scale and the offset are to ride in the parameters.
    pub(crate) inline: [bool; 2],
    pub(crate) route: Route,
}

impl Placed {
    pub(crate) fn setting(&self, gpu: GpuSize) -> Setting {
        let (dst, src) = (self.at[DST], self.at[SRC].cast_const());
        Setting::new(Addresses { dst, src }, self.route, gpu)
    }

    pub(crate) fn is_in_place(&self, map: &Map) -> bool {
        self.at[DST] == self.at[SRC] && map.is_in_step()
    }
}

/// The bytes of the scale or the offset from its first element, if they can ride in the parameters.
pub(crate) fn inline_span(map: &Map, factor: usize) -> Option<Range<isize>> {
    let Elements::Converted(_, numbers) = map.elements else {
        return None;
    };
    let bytes = numbers[factor].bytes() as isize;
    let span = map.all_axes().try_fold(0..bytes, |span, axis| {
        let stride = axis.strides[SCALE + factor];
        let reach = (axis.extent as isize - 1) * stride;
        (stride % bytes == 0).then(|| span.start + reach.min(0)..span.end + reach.max(0))
    });
    span.filter(|span| span.len() <= INLINE_BYTES)
}

/// Queues `map`, by the launch that was `kept` for it if that suits. One that is too large for a
/// launch takes several.
///
/// # Safety
/// The GPU must be able to address every operand free of races until the work is done, but for
/// inline ones, which must be idle host memory and have an [`inline_span`]. Nothing that is read may
/// overlap the destination, unless the map is in place.
pub(crate) unsafe fn queue(
    map: &Map,
    kept: Option<&Launch>,
    placed: Placed,
    cache: Cache,
    stream: &Stream,
) -> Result<()> {
    let (setting, in_place) = (placed.setting(stream.gpu().size), placed.is_in_place(map));
    let found;
    let launch = match kept.filter(|launch| launch.setting == setting && !in_place) {
        Some(launch) => launch,
        None => {
            found = super::find_map(map, setting, in_place);
            match &found {
                Some(launch) => launch,
                // SAFETY: the contract is the same.
                None => return unsafe { queue_halves(map, placed, cache, stream) },
            }
        }
    };
    let mut params = SmallVec::<[u64; 256]>::from_slice(&launch.params);
    let Some(at) = launch.kernel.family.inputs_offset() else {
        unreachable!("a map's kernel has inputs");
    };
    let inputs: &mut Inputs = bytemuck::from_bytes_mut(
        &mut bytemuck::cast_slice_mut(&mut params)[at..][..size_of::<Inputs>()],
    );
    if let Elements::Converted(conversion, numbers) = map.elements
        && conversion.rescales
    {
        for (factor, number) in numbers.into_iter().enumerate() {
            let (first, span) = (
                placed.at[SCALE + factor],
                inline_span(map, factor).filter(|_| placed.inline[factor]),
            );
            let address = span
                .as_ref()
                .map_or(first as u64, |span| -span.start as u64);
            inputs.factors[factor] = Factor {
                address,
                is_inline: span.is_some().into(),
            };
            if let Some(span) = span {
                // Bytes between its elements may be another thread's, so only those are read.
                let moving = map
                    .all_axes()
                    .filter(|axis| axis.strides[SCALE + factor] != 0);
                let mut starts = 1u64 << -span.start;
                for axis in moving {
                    let step = |at: usize| {
                        starts.rotate_left((at as isize * axis.strides[SCALE + factor]) as u32)
                    };
                    starts = (0..axis.extent).fold(0, |all, at| all | step(at));
                }
                for start in (0..span.len()).filter(|start| starts >> start & 1 == 1) {
                    let to = &mut inputs.inline[factor][start..][..number.bytes() as usize];
                    // SAFETY: this is an element, in idle host memory.
                    unsafe {
                        first
                            .offset(span.start + start as isize)
                            .copy_to(to.as_mut_ptr(), to.len())
                    };
                }
            }
        }
    }
    if let Some(indexed) = map.indexed {
        inputs.faults = faults::address(stream)?;
        for side in [DST, SRC]
            .into_iter()
            .filter(|&side| indexed.lookups[side].is_some())
        {
            inputs.lookups[side].address = placed.at[DST_INDEX + side] as u64;
        }
    }
    let arguments = &mut [
        (&raw const placed.at[DST]).cast_mut().cast(),
        (&raw const placed.at[SRC]).cast_mut().cast(),
        params.as_mut_ptr().cast(),
    ];
    let function = Function {
        kernel: launch.kernel,
        batched: false,
        cache,
    };
    // SAFETY: the launch was planned for this map at this alignment, and the memory stays valid.
    unsafe { function.launch(launch.grid(), arguments, stream, &stream.enter()?) }
}

/// # Safety
/// As for [`queue`].
#[cold]
unsafe fn queue_halves(map: &Map, mut placed: Placed, cache: Cache, stream: &Stream) -> Result<()> {
    if let Elements::Bits(bytes @ 0x10_0000..) = map.elements {
        let first = bytes.next_power_of_two() / 2;
        for bytes in [first, bytes - first] {
            let half = Map {
                elements: Elements::Bits(bytes),
                ..map.clone()
            };
            // SAFETY: it is a part of the map.
            unsafe { queue(&half, None, placed, cache, stream) }?;
            placed.at[..=SRC]
                .iter_mut()
                .for_each(|address| *address = address.wrapping_add(first));
        }
        return Ok(());
    }
    let longest = (0..map.axes.len()).max_by_key(|&at| map.axes[at].extent);
    let Some(at) = longest.filter(|_| map.indexed.is_none_or(|it| it.axis.extent < 1 << 30)) else {
        let (bytes, rank) = (
            map.count() * map.elements.bytes()[DST],
            map.all_axes().count(),
        );
        return Err(Error::TooLarge { bytes, rank });
    };
    let axis = map.axes[at];
    let first = axis.extent.next_power_of_two() / 2;
    for extent in [first, axis.extent - first] {
        let mut half = map.clone();
        half.axes[at].extent = extent;
        half.axes.retain(|axis| axis.extent > 1);
        // SAFETY: it is a part of the map.
        unsafe { queue(&half, None, placed, cache, stream) }?;
        for (address, stride) in placed.at.iter_mut().zip(axis.strides) {
            *address = address.wrapping_offset(stride.wrapping_mul(first as isize));
        }
    }
    Ok(())
}
