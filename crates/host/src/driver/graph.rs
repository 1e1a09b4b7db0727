//! Ties what a captured launch needs to the life of its graph.

use std::ffi::c_void;
use std::ptr::null_mut;

use super::call::{ask, call, code, sys};
use super::release::release_elsewhere;
use super::stream::Stream;
use crate::Result;
use crate::memory::Owner;

/// Keeps `owner` until the graph that `stream` is capturing, and all made from it, are gone.
pub(crate) fn retain(stream: &Stream, owner: Owner) -> Result<()> {
    unsafe extern "C" fn release(owner: *mut c_void) {
        // SAFETY: this is the box made below, and the driver calls once.
        let owner = unsafe { Box::from_raw(owner.cast::<Owner>()) };
        // The driver must not be called from here.
        release_elsewhere(*owner);
    }
    let _entered = stream.gpu.enter()?;
    let (mut status, mut graph) = (
        sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE,
        null_mut(),
    );
    // SAFETY: the handles are valid, and the object's one reference is given to
    // the graph or given up.
    unsafe {
        call!(cuStreamGetCaptureInfo_v2(
            stream.raw(),
            &raw mut status,
            null_mut(),
            &raw mut graph,
            null_mut(),
            null_mut()
        ))?;
        let unsynchronised = sys::CUuserObject_flags::CU_USER_OBJECT_NO_DESTRUCTOR_SYNC as u32;
        let owner = Box::into_raw(Box::new(owner)).cast();
        let object = ask!(cuUserObjectCreate(
            owner,
            Some(release as _),
            1,
            unsynchronised
        ))?;
        let retained = call!(cuGraphRetainUserObject(graph, object, 1, 0));
        code!(cuUserObjectRelease(object, 1));
        retained
    }
}
