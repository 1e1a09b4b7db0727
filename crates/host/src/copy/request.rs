//! The one validation that every copy passes, and what comes out of it.

use crate::gpu::order::Guard;
use crate::problem::{Addresses, Canonical, Part, Problem};
use crate::view::{Raw, Side, check_dtype};
use crate::{Error, Memory, Result};

/// Checks a copy and reduces it, with shifts from index zero. `None` if it is empty.
#[inline(always)]
pub(crate) fn validate(dst: &Raw, src: &Raw) -> Result<Option<Part>> {
    check_dtype(dst.dtype, src.dtype)?;
    let Some(problem) = Problem::new([&dst.layout, &src.layout], [dst.dtype, src.dtype])? else {
        return Ok(None);
    };
    debug_assert!(dst.layout.is_unique());
    match [dst.memory, src.memory]
        .into_iter()
        .find(|it| it.needs_gpu())
    {
        Some(memory) if !cfg!(feature = "cuda") => Err(Error::NoCuda(memory)),
        _ => Ok(Some(problem.lower())),
    }
}

/// A valid copy, in memory that is there to be used as its guards allow.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub(crate) copy: &'a Canonical,
    pub(crate) at: Addresses,
    pub(crate) memories: [Memory; 2],
    pub(crate) guards: [Guard<'a>; 2],
    /// Whether the two sides may share a byte.
    pub(crate) overlaps: bool,
}

impl<'a> Request<'a> {
    /// `part` must be what [`validate`] gives for these sides.
    #[inline(always)]
    pub(crate) fn new(part: &'a Part, dst: Side<'a>, src: Side<'a>) -> Self {
        Self {
            copy: &part.copy,
            at: dst.raw.with_source(src.raw).shifted(part.shifts),
            memories: [dst.raw.memory, src.raw.memory],
            guards: [dst.guard, src.guard],
            overlaps: dst.raw.overlaps(src.raw),
        }
    }

    #[inline]
    pub(super) fn needs_gpu(&self) -> bool {
        self.memories.iter().any(|memory| memory.needs_gpu())
    }
}
