//! A stream's name, and what the driver can be asked by that alone.

use super::api::{self, CUcontext, CUstream};
use super::call::{check, code};
use super::gpu::{Entered, Gpu};
use crate::Result;

/// A stream's name, with no claim on it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Handle {
    pub(super) raw: CUstream,
    /// The primary context, unless `raw` names a default stream of a green one.
    pub(super) context: CUcontext,
    pub(super) gpu: &'static Gpu,
}

/// How a stream stands to graph captures.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Capture {
    /// Work on it is queued.
    None,
    /// Work on it goes into a capture.
    Active,
    /// It is the legacy stream, and any use would spoil a blocking stream's capture.
    Blocked,
}

impl Handle {
    /// Makes the context current in which it means its stream.
    #[inline]
    pub(super) fn enter(self) -> Result<Entered> {
        // SAFETY: a context outlives its streams.
        unsafe { Entered::new(self.context) }
    }

    pub(super) fn capture(self) -> Result<Capture> {
        let (_entered, mut status) = (self.enter()?, 0);
        // SAFETY: the handle is valid.
        match unsafe { code!(cuStreamIsCapturing(self.raw, &raw mut status)) } {
            api::CUDA_ERROR_STREAM_CAPTURE_IMPLICIT => return Ok(Capture::Blocked),
            code => check("cuStreamIsCapturing", code)?,
        }
        Ok(match status {
            api::CU_STREAM_CAPTURE_STATUS_NONE => Capture::None,
            _ => Capture::Active,
        })
    }
}
