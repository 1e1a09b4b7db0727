//! Where kernels report an index that is out of range: 16 pinned bytes, which the host can watch
//! without a call to the driver.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Allocation, Stream};
use crate::{Error, Memory, Result};

/// The first word while there is no report.
const NONE: u64 = u64::MAX;

static REPORT: OnceLock<&[AtomicU64; 2]> = OnceLock::new();

thread_local! {
    static IS_QUIET: Cell<bool> = const { Cell::new(false) };
}

/// Has this thread leave any report where it is, until this is dropped.
pub(crate) struct Quiet(bool);

impl Quiet {
    #[inline]
    pub(crate) fn new() -> Self {
        Self(IS_QUIET.replace(true))
    }
}

impl Drop for Quiet {
    #[inline]
    fn drop(&mut self) {
        IS_QUIET.set(self.0);
    }
}

/// The address for kernels. The first call allocates it, for the life of the process.
pub(crate) fn address(stream: &Stream) -> Result<u64> {
    if REPORT.get().is_none() {
        let memory = Box::leak(Box::new(Allocation::new(16, Memory::Pinned, stream)?));
        let report = memory.address().cast::<[AtomicU64; 2]>();
        // SAFETY: the memory is aligned, is never freed, and has no other use yet.
        REPORT.get_or_init(|| unsafe {
            report.write([NONE, 0].map(AtomicU64::new));
            &*report
        });
    }
    Ok(REPORT.wait().as_ptr() as u64)
}

/// Fails, once, if a kernel has met a bad index.
#[inline]
pub(crate) fn check() -> Result<()> {
    match REPORT.get() {
        Some(report) if !super::load::is_forked() && report[0].load(Ordering::Acquire) != NONE => {
            take(report)
        }
        _ => Ok(()),
    }
}

#[cold]
fn take(report: &[AtomicU64; 2]) -> Result<()> {
    // A kernel may write another report meanwhile, and the two words must be of one.
    loop {
        let [first, value] = [0, 1].map(|at| report[at].load(Ordering::Acquire));
        if first == NONE || IS_QUIET.get() {
            return Ok(());
        }
        if report[0]
            .compare_exchange(first, NONE, Ordering::AcqRel, Ordering::Acquire)
            .is_ok()
        {
            return Err(Error::Index {
                side: ["destination", "source"][(first >> 31 & 1) as usize],
                position: (first & 0x7fff_ffff) as usize,
                value: value as i64,
                extent: (first >> 32) as usize,
                earlier: true,
            });
        }
    }
}
