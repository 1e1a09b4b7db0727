//! Ties what a captured launch needs to the life of its graph.

use std::ffi::c_void;

use super::api;
use super::call::{ask, call, code};
use super::stream::Stream;
use crate::Result;

/// Keeps `kept` until the graph that `stream` is capturing, and all made from it, are gone.
/// A thread of the driver then drops it, and that drop must not call the driver.
pub(crate) fn retain<T: Send + 'static>(stream: &Stream, kept: T) -> Result<()> {
    unsafe extern "C" fn release<T>(kept: *mut c_void) {
        // SAFETY: this is the box made below, and it comes here once.
        drop(unsafe { Box::from_raw(kept.cast::<T>()) });
    }
    let _entered = stream.enter()?;
    let graph = stream.captured_graph()?;
    let kept = Box::into_raw(Box::new(kept)).cast();
    let flags = api::CU_USER_OBJECT_NO_DESTRUCTOR_SYNC;
    // SAFETY: the handles are valid. The box goes to the object, if one is made, and
    // the object's first reference is given up once the graph has its own.
    unsafe {
        let object = ask!(cuUserObjectCreate(kept, release::<T>, 1, flags))
            .inspect_err(|_| release::<T>(kept))?;
        let retained = call!(cuGraphRetainUserObject(graph, object, 1, 0));
        code!(cuUserObjectRelease(object, 1));
        retained
    }
}
