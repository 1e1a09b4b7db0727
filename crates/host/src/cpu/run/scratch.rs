//! Each thread's scratch, which it gets before anything is written.

use std::cell::Cell;

use crate::cpu::vector::{CACHE_LINE, Mask};
use crate::{Result, vec_with_capacity};

/// Calls `work` with so many `bytes` of this thread's scratch, initialised and aligned to a line.
#[inline]
pub(super) fn with_scratch(bytes: usize, work: impl FnOnce(*mut u8)) -> Result<()> {
    thread_local! {
        static KEPT: Cell<Vec<Mask>> = const { Cell::new(Vec::new()) };
    }
    let mut lines = KEPT.try_with(Cell::take).unwrap_or_default();
    let count = bytes.div_ceil(CACHE_LINE);
    if lines.len() < count {
        drop(lines);
        lines = vec_with_capacity(count)?;
        lines.resize(count, Mask([0; CACHE_LINE]));
    }
    work(lines.as_mut_ptr().cast());
    // A thread that is ending keeps nothing.
    _ = KEPT.try_with(|kept| kept.set(lines));
    Ok(())
}
