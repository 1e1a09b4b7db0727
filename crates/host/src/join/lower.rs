//! Does a join by copies.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::ops::Range;

use super::{How, Join, Padding};
use crate::copy::copy;
use crate::copy::operation::to_array;
use crate::view::{Side, as_one_call};
use crate::{
    Array, Batch, Element, Memory, Operation, Options, Order, Place, Result, Slice, View, ViewMut,
    threads,
};

/// A batch runs once it has so many pairs. A roll along many axes has more than memory should hold.
const MOST_PAIRS: usize = 1 << 16;
/// On a CPU, sources with runs of fewer bytes take turns on parts of the destination that stay in the cache.
const SHORT_RUN: usize = 256;
/// The bytes in such a part, for each thread.
const PART: usize = 512 << 10;
/// Runs that average fewer bytes, in rows under the next size, would move one by one. They are
/// put in planes first, which one copy then interleaves in vectors.
const WOVEN_RUN: usize = 8;
const WOVEN_ROW: usize = 64;
/// Fewer bytes do not repay allocating the planes.
const WOVEN_BYTES: usize = 16 << 10;

/// The part of a destination in a range of one axis. The copies that get such parts never meet.
#[inline]
pub(super) fn part<'a>(dst: &ViewMut<'a>, axis: usize, range: Range<usize>) -> Result<ViewMut<'a>> {
    let layout = dst.layout().slice_axis(axis, range.into())?;
    Ok(ViewMut::new(dst.raw.with(layout), dst.guard))
}

impl<T: Element> Join<'_, T> {
    pub(super) fn run(&self, dst: Side, casts: bool, options: &Options) -> Result<()> {
        self.check(dst, casts)?;
        let memories = self.srcs.iter().map(View::memory).chain([dst.raw.memory]);
        as_one_call(memories, || self.write(dst, options))
    }

    fn write(&self, dst: Side, options: &Options) -> Result<()> {
        if dst.raw.layout.is_empty() {
            return Ok(());
        }
        let mut srcs = Cow::from(&self.srcs[..]);
        let dst = &ViewMut::new(dst.raw.clone(), dst.guard);
        #[cfg(feature = "cuda")]
        let stream = super::gpu::stream(dst, &srcs, options)?;
        #[cfg(feature = "cuda")]
        let options = &stream.as_ref().map_or(*options, |it| options.stream(it));

        let is_on_gpu = srcs
            .iter()
            .map(View::memory)
            .chain([dst.memory()])
            .any(Memory::needs_gpu);
        let mut held = Vec::new();
        for (at, src) in srcs
            .iter()
            .enumerate()
            .filter(|(_, src)| src.raw.overlaps(&dst.raw))
        {
            #[cfg(feature = "cuda")]
            let place = stream
                .as_deref()
                .filter(|_| src.memory().needs_gpu())
                .map_or(Place::Host, Place::Device);
            #[cfg(not(feature = "cuda"))]
            let place = Place::Host;
            if is_on_gpu {
                options.wait_before(src.memory())?;
            }
            held.push((at, to_array(src, place, options)?));
        }
        held.iter()
            .for_each(|(at, array)| srcs.to_mut()[*at] = array.view());
        #[cfg(feature = "cuda")]
        if let Some(stream) = &stream
            && super::gpu::run(&self.how, dst, &srcs, stream, options)?
        {
            return Ok(());
        }
        match &self.how {
            &How::Concatenate(axis) => concatenate(dst, &srcs, axis, options),
            How::Pad(widths, padding) => pad(dst, &srcs[0], widths, padding, options),
            How::Roll(shifts) => {
                let mut copies = Copies::new(dst, &srcs, options);
                roll(dst, &srcs[0], shifts, &mut copies)?;
                copies.finish()
            }
        }
    }
}

/// Copies that never meet. Within host memory and one type none can fail, so each is done at once.
/// Others gather in a batch, which checks all before it writes, and shares launches.
struct Copies<'a, 'o> {
    batch: Option<Batch<'a>>,
    options: &'o Options<'o>,
}

impl<'a, 'o> Copies<'a, 'o> {
    fn new(dst: &ViewMut, srcs: &[View], options: &'o Options<'o>) -> Self {
        let is_plain = |src: &View| {
            [dst.memory(), src.memory()] == [Memory::Host; 2] && src.dtype() == dst.dtype()
        };
        let batch = (!srcs.iter().all(is_plain)).then(Batch::new);
        Self { batch, options }
    }

    fn push(&mut self, dst: &ViewMut<'a>, src: &View<'a>) -> Result<()> {
        match &mut self.batch {
            None => copy(dst.side(), src.side(), self.options),
            Some(batch) => batch.push_operation(whole(dst), Operation::cast(src)),
        }
    }

    /// Does those that have gathered.
    fn finish(&mut self) -> Result<()> {
        let batch = self.batch.as_mut().map(std::mem::take);
        batch.map_or(Ok(()), |batch| batch.run_disjoint(self.options))
    }
}

fn whole<'a>(dst: &ViewMut<'a>) -> ViewMut<'a> {
    ViewMut::new(dst.raw.clone(), dst.guard)
}

fn concatenate<'a>(
    dst: &ViewMut<'a>,
    srcs: &[View<'a>],
    axis: usize,
    options: &Options,
) -> Result<()> {
    let (shape, stride) = (dst.shape(), |at: usize| {
        dst.byte_strides()[at].unsigned_abs()
    });
    let on_cpu = !dst.memory().needs_gpu()
        && srcs
            .iter()
            .all(|src| !src.memory().needs_gpu() && src.dtype() == dst.dtype());
    let is_short = |src: &View| !src.is_empty() && src.shape()[axis] * stride(axis) < SHORT_RUN;
    if on_cpu
        && dst.byte_len() > 2 * PART * threads::available()
        && srcs.iter().any(is_short)
        && let Some(cut) = (0..shape.len())
            .filter(|&at| shape[at] > 1)
            .max_by_key(|&at| stride(at))
            .filter(|&at| at != axis)
    {
        return [0..shape[cut] / 2, shape[cut] / 2..shape[cut]]
            .into_iter()
            .try_for_each(|half| {
                let halves = srcs
                    .iter()
                    .map(|src| src.slice_axis(cut, half.clone().into()));
                concatenate(
                    &part(dst, cut, half.clone())?,
                    &halves.collect::<Result<Vec<_>>>()?,
                    axis,
                    options,
                )
            });
    }
    let row = shape[axis].saturating_mul(stride(axis));
    let is_woven = on_cpu
        && stride(axis) == dst.dtype().size()
        && row < (WOVEN_RUN * srcs.len()).min(WOVEN_ROW)
        && dst.byte_len() >= WOVEN_BYTES;
    // With no memory for the planes, the plain way still works.
    match is_woven.then(|| planes(dst, axis)) {
        Some(Ok(mut planes)) => {
            in_turn(&planes.view_mut(), srcs, axis, options)?;
            copy(dst.side(), planes.side(), options)
        }
        _ => in_turn(dst, srcs, axis, options),
    }
}

/// Copies each source to its part of the destination.
fn in_turn<'a>(dst: &ViewMut<'a>, srcs: &[View<'a>], axis: usize, options: &Options) -> Result<()> {
    let (mut copies, mut start) = (Copies::new(dst, srcs, options), 0);
    for src in srcs {
        let end = start + src.shape()[axis];
        copies.push(&part(dst, axis, start..end)?, src)?;
        start = end;
    }
    copies.finish()
}

/// An unwritten host array that is like `dst`, but has `axis` as its slowest.
fn planes(dst: &ViewMut, axis: usize) -> Result<Array> {
    let mut order = Vec::from_iter(0..dst.rank());
    order.sort_by_key(|&at| (at != axis, Reverse(dst.byte_strides()[at].unsigned_abs())));
    Array::unwritten(dst.shape(), dst.dtype(), Order::Axes(&order), Place::Host)
}

/// Adds the pairs for the first axes, which have these `shifts`.
fn roll<'a>(
    dst: &ViewMut<'a>,
    src: &View<'a>,
    shifts: &[usize],
    copies: &mut Copies<'a, '_>,
) -> Result<()> {
    let Some(axis) = shifts.iter().rposition(|&shift| shift > 0) else {
        if copies.batch.as_ref().map(Batch::len) == Some(MOST_PAIRS) {
            copies.finish()?;
        }
        return copies.push(dst, src);
    };
    let (shift, extent) = (shifts[axis], src.shape()[axis]);
    for (to, from) in [
        (0..shift, extent - shift..extent),
        (shift..extent, 0..extent - shift),
    ] {
        roll(
            &part(dst, axis, to)?,
            &src.slice_axis(axis, from.into())?,
            &shifts[..axis],
            copies,
        )?;
    }
    Ok(())
}

/// Copies the source, and then grows what is written along one axis after another, out of itself.
fn pad(
    dst: &ViewMut,
    src: &View,
    widths: &[[usize; 2]],
    padding: &Padding<Vec<u8>>,
    options: &Options,
) -> Result<()> {
    let inside = |axis: usize| widths[axis][0]..widths[axis][0] + src.shape()[axis];
    // The destination with the first so many axes cut down to the source.
    let within =
        |count: usize| (0..count).try_fold(whole(dst), |dst, axis| part(&dst, axis, inside(axis)));
    #[cfg(feature = "cuda")]
    if let Some(stream) = options.stream.filter(|_| dst.memory() == Memory::Pinned) {
        stream.check_not_capturing("cannot pad pinned memory in this way")?;
    }
    within(widths.len())?.apply_with(Operation::cast(src), *options)?;
    for axis in (0..widths.len())
        .rev()
        .filter(|&axis| widths[axis] != [0; 2])
    {
        let (all, extent) = (within(axis)?, src.shape()[axis]);
        if src.memory().needs_gpu() {
            options.wait_before(dst.memory())?;
        }
        // The far side is the near side of the flipped view.
        for (all, width) in [
            (whole(&all), widths[axis][0]),
            (all.flip(axis)?, widths[axis][1]),
        ] {
            let mut left = width;
            while left > 0 {
                // What is written holds whole periods, so each step can double it.
                let (done, read) = (extent + width - left, |range: Slice| {
                    all.view().slice_axis(axis, range)
                });
                let (count, from) = match padding {
                    Padding::Constant(value) => {
                        part(&all, axis, 0..left)?.fill_bytes(value, options)?;
                        break;
                    }
                    Padding::Reflect if extent > 1 => {
                        let count = left.min(done - 1);
                        (
                            count,
                            read((left + 1..left + 1 + count).into())?.flip(axis)?,
                        )
                    }
                    Padding::Wrap if extent > 1 => {
                        let count = left.min(done);
                        (count, read((left + done - count..left + done).into())?)
                    }
                    _ => (left, read((left..left + 1).into())?),
                };
                part(&all, axis, left - count..left)?.copy_with(&from, *options)?;
                left -= count;
            }
        }
    }
    Ok(())
}
