//! Does a join by the one kernel for that, where it can.

use std::borrow::Cow;

use restride_kernels::copy::params::STRIPS;

use super::lower::part;
use super::{How, Padding};
use crate::copy::gpu::{check_stream, stream_for};
use crate::gpu::driver::{Function, Stream};
use crate::gpu::order::Loans;
use crate::gpu::plan::join::{JoinLaunch, Ranges, Strips};
use crate::memory::Access;
use crate::{Memory, Options, Result, View, ViewMut};

/// Past so many launches, a batch takes less time.
const MOST_LAUNCHES: usize = 8;

/// The stream for all its work, if that involves a GPU.
pub(super) fn stream<'a>(
    dst: &ViewMut<'a>,
    srcs: &[View<'a>],
    options: &Options<'a>,
) -> Result<Option<Cow<'a, Stream>>> {
    let src = srcs
        .iter()
        .find(|src| src.memory().needs_gpu())
        .unwrap_or(&srcs[0]);
    if !dst.memory().needs_gpu() && !src.memory().needs_gpu() {
        return Ok(None);
    }
    // The destination's own GPU copies out of what it has been given.
    let lead = if dst.memory().device().is_some() {
        dst.memory()
    } else {
        src.memory()
    };
    if let Some(stream) = options.stream {
        check_stream(stream, [dst.memory(), lead])?;
    }
    stream_for(
        options.stream,
        [(dst.guard, dst.memory()), (src.guard, lead)],
    )
    .map(Some)
}

fn plan(
    how: &How,
    dst: &ViewMut,
    (axis, srcs): (usize, &[View]),
    bands: Option<(usize, Ranges)>,
    fill: Option<(&[u8], usize)>,
) -> Option<(JoinLaunch, usize)> {
    let kept = srcs.iter().filter(|src| !src.is_empty());
    let srcs = &Vec::from_iter(kept.map(|src| (src.layout(), src.raw.first().addr())));
    let dst = (dst.layout(), dst.raw.first().addr());
    let launch = Strips {
        dst,
        axis,
        srcs,
        is_one: !matches!(how, How::Concatenate(_)),
        bands,
        fill,
    }
    .plan()
    .filter(|_| !srcs.is_empty())?;
    let first = dst.1.wrapping_add_signed(launch.shift);
    Some((launch, first))
}

/// The launches, each with its destination's address.
fn launches(how: &How, dst: &ViewMut, srcs: &[View]) -> Option<Vec<(JoinLaunch, usize)>> {
    let src = &srcs[0];
    let ranges = |axis: usize| {
        let extent = Some(src.shape()[axis]).filter(|_| !src.is_empty())?;
        let ranges = match how {
            How::Roll(shifts) => [
                (shifts[axis], extent - shifts[axis], 1),
                (extent - shifts[axis], 0, 1),
                (0, 0, 1),
            ],
            How::Pad(widths, padding) => {
                let [before, after] = widths[axis];
                let ends = match padding {
                    Padding::Reflect if before.max(after) < extent => {
                        [(before, -1), (extent.saturating_sub(2), -1)]
                    }
                    Padding::Wrap if before.max(after) <= extent => [(extent - before, 1), (0, 1)],
                    Padding::Edge | Padding::Constant(_) => [(0, 0), (extent - 1, 0)],
                    _ => return None,
                };
                [
                    (before, ends[0].0, ends[0].1),
                    (extent, 0, 1),
                    (after, ends[1].0, ends[1].1),
                ]
            }
            How::Concatenate(_) => return None,
        };
        Some(ranges)
    };
    if let &How::Concatenate(axis) = how {
        let mut end = 0;
        let groups = srcs.chunks(STRIPS).map(|group| {
            let start = end;
            end += group.iter().map(|src| src.shape()[axis]).sum::<usize>();
            plan(
                how,
                &part(dst, axis, start..end).ok()?,
                (axis, group),
                None,
                None,
            )
        });
        return (srcs.len() <= MOST_LAUNCHES * STRIPS).then(|| groups.collect())?;
    }
    let all = (0..src.rank()).map(|axis| ranges(axis).map(|ranges| (axis, ranges)));
    let mut moved = all.collect::<Option<Vec<_>>>()?;
    moved.retain(|(_, ranges)| ranges[0].0 + ranges[2].0 > 0);
    moved.sort_by_key(|&(axis, _)| dst.byte_strides()[axis].unsigned_abs());
    let (&(axis, strips), bands) = moved.split_first().filter(|it| it.1.len() <= 1)?;
    let bands = bands.first().copied();
    if let How::Pad(_, Padding::Constant(value)) = how {
        return Some(vec![plan(
            how,
            dst,
            (axis, srcs),
            bands,
            Some((value, strips[0].0)),
        )?]);
    }
    let strip = |(extent, first, step): (usize, usize, i32)| {
        let mut shape = src.shape().to_vec();
        shape[axis] = extent;
        match step {
            1 => src.slice_axis(axis, (first..first + extent).into()),
            0 => src
                .slice_axis(axis, (first..first + 1).into())?
                .broadcast_to(&shape),
            _ => src
                .slice_axis(axis, (first + 1 - extent..first + 1).into())?
                .flip(axis),
        }
    };
    let strips = strips.into_iter().filter(|strip| strip.0 > 0).map(strip);
    Some(vec![plan(
        how,
        dst,
        (axis, &strips.collect::<Result<Vec<_>>>().ok()?),
        bands,
        None,
    )?])
}

/// Queues it, unless plain copies must do it. Returns whether it did. No source may overlap the destination.
pub(super) fn run(
    how: &How,
    dst: &ViewMut,
    srcs: &[View],
    stream: &Stream,
    options: &Options,
) -> Result<bool> {
    let is_local =
        |memory: Memory| [Memory::Managed, Memory::Device(stream.device())].contains(&memory);
    let suits = (is_local(dst.memory()) || dst.memory() == Memory::Pinned)
        && srcs
            .iter()
            .all(|src| is_local(src.memory()) && src.dtype() == dst.dtype());
    let Some(launches) = suits.then(|| launches(how, dst, srcs)).flatten() else {
        return Ok(false);
    };
    let mut loans = Loans::new(stream);
    srcs.iter()
        .try_for_each(|src| loans.begin(src.guard, Access::Read))?;
    loans.begin(dst.guard, Access::Write)?;
    for (
        JoinLaunch {
            kernel,
            grid,
            mut params,
            ..
        },
        mut first,
    ) in launches
    {
        let mut src = params.strips[0].address;
        let arguments = &mut [
            (&raw mut first).cast(),
            (&raw mut src).cast(),
            (&raw mut params).cast(),
        ];
        let function = Function {
            kernel,
            batched: false,
            cache: options.cache,
        };
        // SAFETY: the launch was planned for these views, which are apart, and which the loans keep.
        unsafe { function.launch(grid, arguments, stream, &stream.enter()?) }?;
    }
    loans.end().map(|()| true)
}
