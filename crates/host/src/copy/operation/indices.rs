//! Reads indices on the host, and checks them.

use bytemuck::Pod;

use super::{Operands, to_array};
use crate::error::make_room;
use crate::problem::{DST, DST_INDEX, Slices};
use crate::view::Side;
use crate::{DType, Error, Memory, Options, Place, Result, vec_with_capacity};

impl Operands<'_> {
    /// The slices that a side with indices has.
    pub(super) fn extent(&self, side: usize) -> usize {
        self.ends()[side].raw.layout.shape()[self.rules.axes[side]]
    }

    /// The slices that one side's indices name. This waits for indices on a GPU.
    pub(super) fn slices_of(&self, side: usize, options: &Options) -> Result<Option<Vec<i64>>> {
        let Some(indices) = self.sides[DST_INDEX + side] else {
            return Ok(None);
        };
        options.wait_before(indices.raw.memory)?;
        let (count, extent) = (indices.raw.layout.len(), self.extent(side));
        let mut slices = vec_with_capacity::<i64>(count)?;
        let held;
        let listed = if indices.raw.memory == Memory::Host {
            indices
        } else {
            held = to_array(&indices.view(), Place::Host, options)?;
            held.side()
        };
        let are_plain = match listed.raw.dtype {
            dtype if dtype == DType::I32 => append::<i32>(&mut slices, listed, extent)?,
            dtype if dtype == DType::U32 => append::<u32>(&mut slices, listed, extent)?,
            _ => append::<i64>(&mut slices, listed, extent)?,
        };
        if are_plain {
            return Ok(Some(slices));
        }
        for (position, slice) in slices.iter_mut().enumerate() {
            let value = *slice;
            *slice = match value {
                ..0 if self.rules.skips_negative => -1,
                ..0 if value.unsigned_abs() <= extent as u64 => value + extent as i64,
                0.. if value < extent as i64 => value,
                _ => {
                    return Err(Error::Index {
                        side: ["destination", "source"][side],
                        position,
                        value,
                        extent,
                        earlier: false,
                    });
                }
            };
        }
        Ok(Some(slices))
    }

    /// Those of both sides. A place that one side skips is skipped on both.
    pub(super) fn slices(&self, options: &Options) -> Result<Slices> {
        let mut slices = [self.slices_of(0, options)?, self.slices_of(1, options)?];
        if let [Some(dst), Some(src)] = &mut slices {
            (dst.iter_mut()
                .zip(src)
                .filter(|(dst, src)| **dst < 0 || **src < 0))
            .for_each(|(dst, src)| (*dst, *src) = (-1, -1));
        }
        slices[DST]
            .as_deref()
            .map_or(Ok(()), |it| check_distinct(it, self.extent(DST)))
            .map(|()| slices)
    }
}

/// Adds indices of type `T`, which lie on the host. Returns whether all are in `0..extent`.
fn append<T: Pod + Into<i64>>(slices: &mut Vec<i64>, indices: Side, extent: usize) -> Result<bool> {
    let (view, last) = (indices.view().into_typed::<T>()?, extent as i64 - 1);
    // With no branch, the compiler can turn the loop into vectors.
    let signs = |signs: i64, slice: i64| signs | slice | last.wrapping_sub(slice);
    let Ok(values) = view.as_slice() else {
        view.iter()?.for_each(|value| slices.push(value.into()));
        return Ok(slices.iter().copied().fold(0, signs) >= 0);
    };
    // Each part is checked while it is in L1, and in the list, which no other thread can change.
    let parts = values.chunks(1024).fold(0, |before, values| {
        let start = slices.len();
        slices.extend(values.iter().map(|&value| value.into()));
        slices[start..].iter().copied().fold(before, signs)
    });
    Ok(parts >= 0)
}

/// Fails if one of so many slices is named twice.
pub(super) fn check_distinct(slices: &[i64], extent: usize) -> Result<()> {
    let (kept, mut marks) = (
        slices.iter().copied().filter(|&slice| slice >= 0),
        Vec::<u64>::new(),
    );
    let words = extent.div_ceil(64);
    // A bit for each slice is quickest, unless the indices are few and far between.
    let repeated = if words <= 4 * slices.len() {
        make_room(&mut marks, words).map(|()| marks.resize(words, 0))?;
        kept.into_iter().find(|&slice| {
            let (word, bit) = (&mut marks[slice as usize / 64], 1 << (slice % 64));
            std::mem::replace(word, *word | bit) & bit != 0
        })
    } else {
        make_room(&mut marks, slices.len())
            .map(|()| marks.extend(kept.map(|slice| slice as u64)))?;
        marks.sort_unstable();
        marks
            .windows(2)
            .find(|pair| pair[0] == pair[1])
            .map(|pair| pair[0] as i64)
    };
    let mut places = (0..slices.len()).filter(|&place| repeated == Some(slices[place]));
    match repeated.and_then(|_| places.next().zip(places.next())) {
        Some((first, second)) => Err(Error::RepeatedIndex(first, second)),
        None => Ok(()),
    }
}
