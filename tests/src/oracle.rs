//! The copy as an index loop. It shares no code with the library.

use std::sync::atomic::{AtomicU8, Ordering};

use rayon::prelude::*;

use crate::Case;

const BATCH: usize = 1 << 16;

/// Writes each element of `src` to its place in `dst`.
pub fn copy(case: &Case, dst: &mut [u8], src: &[u8]) {
    // SAFETY: the two types have one layout, and the borrow is exclusive.
    let dst = unsafe { &*(std::ptr::from_mut(dst) as *const [AtomicU8]) };
    let count: usize = case.shape.iter().product();
    (0..count.div_ceil(BATCH))
        .into_par_iter()
        .for_each(|batch| {
            let (mut from, mut to) = (case.src.offset, case.dst.offset);
            let mut index = vec![0; case.shape.len()];
            let mut rest = batch * BATCH;
            for axis in (0..index.len()).rev() {
                index[axis] = rest % case.shape[axis];
                rest /= case.shape[axis];
                from += index[axis] as isize * case.src.strides[axis];
                to += index[axis] as isize * case.dst.strides[axis];
            }
            for _ in 0..BATCH.min(count - batch * BATCH) {
                for byte in 0..case.itemsize {
                    dst[to as usize + byte].store(src[from as usize + byte], Ordering::Relaxed);
                }
                for axis in (0..index.len()).rev() {
                    let step = if index[axis] + 1 < case.shape[axis] {
                        1
                    } else {
                        -(index[axis] as isize)
                    };
                    index[axis] = index[axis].wrapping_add_signed(step);
                    from += step * case.src.strides[axis];
                    to += step * case.dst.strides[axis];
                    if step == 1 {
                        break;
                    }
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
