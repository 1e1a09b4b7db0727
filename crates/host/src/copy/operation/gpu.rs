//! Gets an operation's operands to where a GPU can read them, and queues it.

use std::borrow::Cow;

use super::indices::check_distinct;
use super::run::to_array;
use super::{Checked, Operands, staged};
use crate::copy::Options;
use crate::copy::gpu::{LARGE, check_stream, for_graph, stream_for, two_gpus};
use crate::gpu::driver::Stream;
use crate::gpu::order::Loans;
use crate::gpu::plan::{Launch, Route};
use crate::gpu::run::map::{self, Placed};
use crate::memory::Access;
use crate::problem::{DST, DST_INDEX, Map, SCALE, SRC, Shifts};
use crate::view::{Raw, Side};
use crate::{Memory, Place, Result, SharedArray};

/// What need not be done again for operations that share their indices, as the layers of a cache do.
#[derive(Default)]
pub(super) struct Shared {
    /// The last indices of each side that were found good, with the extent and the rule for negative ones.
    good: [Option<(Box<Raw>, usize, bool)>; 2],
    /// The last of each further operand that was brought to the GPU, with its copy there.
    brought: [Option<Box<(Raw, SharedArray)>>; 4],
}

fn is_same(a: &Raw, b: &Raw) -> bool {
    (a.base, a.dtype, a.memory) == (b.base, b.dtype, b.memory) && a.layout == b.layout
}

impl<'a> Operands<'a> {
    /// The stream that it runs on.
    pub(crate) fn stream(&self, options: &Options<'a>) -> Result<Cow<'a, Stream>> {
        if let Some(stream) = options.stream {
            check_stream(stream, self.memories())?;
        }
        stream_for(
            options.stream,
            self.ends().map(|side| (side.guard, side.raw.memory)),
        )
    }
}

/// Whether the sides lie so that no one kernel should do it.
pub(super) fn lies_apart(operands: &Operands, map: &Map, stream: &Stream) -> Result<bool> {
    let (memories, bytes) = (operands.memories(), map.elements.bytes());
    let wide_over_link = |side: usize| {
        memories[side] == Memory::Pinned
            && bytes[side] > bytes[1 - side]
            && map.count() * bytes[side] >= LARGE
    };
    Ok(memories.contains(&Memory::Host)
        || two_gpus(memories)
        || ((wide_over_link(DST) || wide_over_link(SRC)) && !stream.is_capturing()?))
}

/// Checks the indices that lie on the host. A graph reads pinned ones at each replay, as if they were on the GPU.
fn check_indices(
    operands: &Operands,
    stream: &Stream,
    options: &Options,
    shared: &mut Shared,
) -> Result<()> {
    for (side, indices) in operands
        .from(DST_INDEX)
        .map(|(at, side)| (at - DST_INDEX, side.raw))
    {
        let (extent, skips) = (
            operands.ends()[side].raw.layout.shape()[operands.rules.axes[side]],
            operands.rules.skips_negative,
        );
        let is_known = shared.good[side]
            .as_ref()
            .is_some_and(|it| is_same(&it.0, indices) && (it.1, it.2) == (extent, skips));
        if is_known
            || indices.memory.needs_gpu()
            || (indices.memory == Memory::Pinned && stream.is_capturing()?)
        {
            continue;
        }
        let slices = operands.slices_of(side, options)?.unwrap_or_default();
        // A repeat is no fault where the source skips one of the two.
        if side == DST && check_distinct(&slices, operands.extent(DST)).is_err() {
            operands.slices(options)?;
            continue;
        }
        shared.good[side] = Some((Box::new(indices.clone()), extent, skips));
    }
    Ok(())
}

/// See [`Operands::check`].
pub(super) fn check(
    operands: &Operands,
    map: &Map,
    shifts: Shifts<4>,
    options: &Options,
    checked: &mut Checked,
) -> Result<()> {
    let stream = &*operands.stream(options)?;
    if lies_apart(operands, map, stream)? || operands.overlaps(map, shifts) {
        stream.check_not_capturing(STAGED)?;
        return operands.slices(&options.stream(stream)).map(drop);
    }
    check_indices(operands, stream, &options.stream(stream), &mut checked.gpu)
}

const STAGED: &str =
    "cannot convert or index pageable memory, overlapping views or between two GPUs";

pub(crate) fn placed(operands: &Operands, shifts: Shifts<4>) -> Placed {
    let inline = [SCALE, SCALE + 1]
        .map(|at| operands.sides[at].is_none_or(|side| side.raw.memory == Memory::Host));
    Placed {
        at: operands.addresses(shifts),
        inline,
        route: Route::of(operands.memories()),
    }
}

/// Queues it, by the launch that was `kept` for it if that suits.
pub(crate) fn run(
    operands: &Operands,
    map: &Map,
    shifts: Shifts<4>,
    kept: Option<&Launch>,
    options: &Options,
    checked: &mut Checked,
) -> Result<()> {
    let (stream, [dst, _]) = (&*operands.stream(options)?, operands.ends());
    let options = &options.stream(stream);
    let apart = lies_apart(operands, map, stream)?;
    if apart || operands.overlaps(map, shifts) {
        return run_staged(operands, apart, stream, options);
    }
    check_indices(operands, stream, options, &mut checked.gpu)?;
    let is_away = |&(at, side): &(usize, Side)| match side.raw.memory {
        Memory::Host => at >= DST_INDEX || map::inline_span(map, at - SCALE).is_none(),
        memory => {
            memory
                .device()
                .is_some_and(|device| device != stream.device())
                || side.raw.overlaps(dst.raw)
        }
    };
    if let Some((at, side)) = operands.from(SCALE).find(is_away) {
        let known = checked.gpu.brought[at - SCALE]
            .take()
            .filter(|it| is_same(&it.0, side.raw));
        let brought = known.map_or_else(
            || bring(at, side, stream, options).map(|it| Box::new((side.raw.clone(), it))),
            Ok,
        )?;
        let result = operands.with(at, brought.1.side()).run(options, checked);
        checked.gpu.brought[at - SCALE] = Some(brought);
        return result;
    }
    let mut loans = Loans::new(stream);
    for (at, side) in operands.from(SRC).chain([(DST, dst)]) {
        match side.raw.memory {
            Memory::Host => side.guard.wait_on_host(Access::Read)?,
            _ => loans.begin(
                side.guard,
                if at == DST {
                    Access::Write
                } else {
                    Access::Read
                },
            )?,
        }
    }
    // SAFETY: what lies in pageable memory is inline and idle, the loans keep all else, and only a
    // source that is in place overlaps the destination.
    unsafe { map::queue(map, kept, placed(operands, shifts), options.cache, stream) }?;
    loans.end()
}

/// A copy of a further operand on the stream's GPU.
fn bring(at: usize, side: Side, stream: &Stream, options: &Options) -> Result<SharedArray> {
    let view = &Operands::needed(at, side)?;
    match side.raw.memory == Memory::Host && stream.is_capturing()? {
        true => for_graph(view, stream),
        false => Ok(to_array(view, Place::Device(stream), options)?.into_shared()),
    }
}

#[cold]
fn run_staged(operands: &Operands, apart: bool, stream: &Stream, options: &Options) -> Result<()> {
    stream.check_not_capturing(STAGED)?;
    let [dst, src] = operands.ends();
    // Pieces are written before all are read, so what the destination covers is read now.
    if let Some((at, side)) = operands
        .from(SCALE)
        .find(|(at, side)| *at < DST_INDEX && side.raw.overlaps(dst.raw))
    {
        let held = bring(at, side, stream, options)?;
        return run_staged(&operands.with(at, held.side()), apart, stream, options);
    }
    // The CPU must not get ahead of the stream's own work on pinned memory.
    if operands
        .from(DST)
        .any(|(_, side)| side.raw.memory == Memory::Pinned)
    {
        stream.wait()?;
    }
    let [to, from] =
        [dst, src].map(|side| stream_for(Some(stream), [(side.guard, side.raw.memory); 2]));
    let streams = [to?, from?];
    let place = |side: usize| match operands.memories()[side].needs_gpu() || !apart {
        true => Place::Device(&streams[side]),
        false => Place::Host,
    };
    let apart = apart && !dst.raw.overlaps(src.raw);
    // The other GPU's work comes in the order of this stream too.
    streams[SRC].splice(stream, || {
        staged::run(operands, [DST, SRC].map(place), apart, options)
    })
}
