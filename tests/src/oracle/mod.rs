//! The copy as an index loop. It shares no code with the library.

mod numbers;

use std::sync::atomic::{AtomicU8, Ordering};

use rayon::prelude::*;

pub use numbers::{Type, Value};

use crate::{Case, Inputs, Side};

const BATCH: usize = 1 << 16;

/// Calls `act` for each index of `shape`, with the sum of its steps along each list of strides.
fn for_each<const N: usize>(
    shape: &[usize],
    strides: [&[isize]; N],
    act: impl Fn([isize; N]) + Sync,
) {
    let count: usize = shape.iter().product();
    (0..count.div_ceil(BATCH))
        .into_par_iter()
        .for_each(|batch| {
            let (mut sums, mut index, mut rest) = ([0; N], vec![0; shape.len()], batch * BATCH);
            let advance = |sums: &mut [isize; N], axis: usize, steps: isize| {
                (0..N).for_each(|at| sums[at] += steps * strides[at][axis]);
            };
            for axis in (0..index.len()).rev() {
                index[axis] = rest % shape[axis];
                rest /= shape[axis];
                advance(&mut sums, axis, index[axis] as isize);
            }
            for _ in 0..BATCH.min(count - batch * BATCH) {
                act(sums);
                for axis in (0..index.len()).rev() {
                    let step = if index[axis] + 1 < shape[axis] {
                        1
                    } else {
                        -(index[axis] as isize)
                    };
                    index[axis] = index[axis].wrapping_add_signed(step);
                    advance(&mut sums, axis, step);
                    if step == 1 {
                        break;
                    }
                }
            }
        });
}

fn shared(bytes: &mut [u8]) -> impl Fn(usize, &[u8]) + Sync {
    // SAFETY: the two types have one layout, and the borrow is exclusive.
    let cells = unsafe { &*(std::ptr::from_mut(bytes) as *const [AtomicU8]) };
    move |at, bytes| {
        for (cell, &byte) in cells[at..][..bytes.len()].iter().zip(bytes) {
            cell.store(byte, Ordering::Relaxed);
        }
    }
}

/// Writes each element of `src` to its place in `dst`.
pub fn copy(case: &Case, dst: &mut [u8], src: &[u8]) {
    let (write, size) = (shared(dst), case.size(&case.src));
    for_each(
        &case.shape,
        [&case.dst.strides, &case.src.strides],
        |[to, from]| {
            write(
                (case.dst.offset + to) as usize,
                &src[(case.src.offset + from) as usize..][..size],
            );
        },
    );
}

/// The bits of the number that these bytes start with.
fn read(side: &Side, part: Type, bytes: &[u8]) -> u64 {
    let (bytes, push) = (bytes[..part.size()].iter(), |bits, &byte| {
        bits << 8 | u64::from(byte)
    });
    if side.swapped {
        bytes.fold(0, push)
    } else {
        bytes.rfold(0, push)
    }
}

/// [`copy`] with the case's conversion and indices. Any NaN is as good as another, so where
/// the result that was `found` rightly has one, this writes the same.
pub fn apply(case: &Case, inputs: &Inputs, dst: &mut [u8], src: &[u8], found: &[u8]) {
    if case.is_plain() {
        return copy(case, dst, src);
    }
    let (write, sides) = (shared(dst), [&case.dst, &case.src]);
    let along = Vec::from_iter((0..case.shape.len()).map(|axis| isize::from(axis == case.axis)));
    let strides = [
        &case.dst.strides[..],
        &case.src.strides,
        &case.factor_steps(),
        &along,
    ];
    for_each(&case.shape, strides, |sums| {
        let (mut at, [.., factor, place]) = ([0; 2], sums);
        for (side, own) in sides.into_iter().enumerate() {
            let moved = match inputs.slices[side].get(place as usize) {
                Some(..0) => return,
                Some(&slice) => (slice as isize - place) * own.strides[case.axis],
                None => 0,
            };
            at[side] = (own.offset + sums[side] + moved) as usize;
        }
        let element = &src[at[1]..][..case.size(&case.src)];
        let Some((to, from)) = case
            .dst
            .dtype
            .zip(case.src.dtype)
            .filter(|_| case.converts())
        else {
            return write(at[0], element);
        };
        let factors = case.scale.as_ref().map(|_| {
            inputs
                .factors
                .each_ref()
                .map(|it| it[factor as usize].into())
        });
        let (to, from, parts) = (to.part(), from.part(), to.size() / to.part().size());
        for part in 0..parts {
            let number = element.chunks(from.size()).nth(part);
            let mut bits =
                number.map_or(0, |it| to.convert(from, read(&case.src, from, it), factors));
            let at = at[0] + part * to.size();
            if to.is_nan(bits) && to.is_nan(read(&case.dst, to, &found[at..])) {
                bits = read(&case.dst, to, &found[at..]);
            }
            match case.dst.swapped {
                true => write(at, &bits.to_be_bytes()[8 - to.size()..]),
                false => write(at, &bits.to_le_bytes()[..to.size()]),
            }
        }
    });
}

/// The first byte at which two buffers of one length differ.
pub fn first_difference(expected: &[u8], found: &[u8]) -> Option<usize> {
    assert_eq!(expected.len(), found.len());
    let batch = expected
        .par_chunks(BATCH)
        .zip(found.par_chunks(BATCH))
        .position_first(|(a, b)| a != b)?;
    (batch * BATCH..expected.len()).find(|&at| expected[at] != found[at])
}
