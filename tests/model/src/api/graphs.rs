//! Captures, graphs, and the objects that graphs keep. A capture's number is its graph's handle.

use std::sync::Arc;

use super::answer;
use crate::capture::{IMPLICIT, INVALIDATED};
use crate::state::{Capture, INVALID_VALUE, State, thread_id};
use crate::work::{Graph, HostFn, UserObject, Work};

/// A stream's `CUstreamCaptureStatus`, and its capture.
fn status_of(state: &mut State, stream: usize) -> Result<(u32, Option<usize>), u32> {
    let at = state.queue(stream)?;
    if !state.blockers(at).is_empty() {
        return Err(IMPLICIT);
    }
    let capture = state.queues[at].capture;
    let code = capture.map_or(0, |it| 1 + u32::from(state.capture(it).is_err()));
    Ok((code, capture))
}

entries! {
    fn cuStreamBeginCapture_v2(state, stream: usize, mode: u32) {
        let (at, id) = (state.uncaptured_queue(stream)?, state.new_handle());
        let capture = Capture { mode, thread: thread_id(), spoilt: false, graph: Graph::default() };
        state.captures.insert(id, capture);
        state.queues[at].capture = Some(id);
        Ok(())
    }
    "always" fn cuStreamEndCapture(state, stream: usize, to: *mut usize) {
        let at = state.queue(stream)?;
        let id = state.queues[at].capture.ok_or(INVALID_VALUE)?;
        state.queues.iter_mut().for_each(|queue| _ = queue.capture.take_if(|own| *own == id));
        let capture = state.captures.remove(&id).filter(|it| !it.spoilt).ok_or(INVALIDATED)?;
        state.graphs.insert(id, Arc::new(capture.graph));
        answer(to, id)
    }
    fn cuStreamGetCaptureInfo_v2(state, stream: usize, status: *mut u32, id: *mut usize, graph: *mut usize, _: usize, _: usize) {
        let (code, capture) = status_of(state, stream)?;
        answer(status, code)?;
        let Some(capture) = capture else { return Ok(()) };
        if !id.is_null() {
            if state.captures[&capture].thread != thread_id() {
                return Err(state.fault("the number of a capture is read while another thread may end it"));
            }
            answer(id, capture)?;
        }
        answer(graph, capture)
    }
    fn cuStreamIsCapturing(state, stream: usize, status: *mut u32) { answer(status, status_of(state, stream)?.0) }

    fn cuGraphGetNodes(state, graph: usize, _: usize, count: *mut usize) {
        answer(count, state.graphs.get(&graph).ok_or(INVALID_VALUE)?.work.len())
    }
    fn cuGraphInstantiateWithFlags(state, to: *mut usize, graph: usize, _: u64) {
        state.potentially_unsafe()?;
        let (graph, handle) = (state.graphs.get(&graph).ok_or(INVALID_VALUE)?.clone(), state.new_handle());
        state.graphs.insert(handle, graph);
        answer(to, handle)
    }
    fn cuGraphLaunch(state, graph: usize, stream: usize) {
        let graph = state.graphs.get(&graph).ok_or(INVALID_VALUE)?.clone();
        state.enqueue(stream, Work::Graph(graph)).map(drop)
    }
    "always" fn cuGraphDestroy(state, graph: usize) { state.graphs.remove(&graph).map(drop).ok_or(INVALID_VALUE) }
    "always" fn cuGraphExecDestroy(state, graph: usize) { state.graphs.remove(&graph).map(drop).ok_or(INVALID_VALUE) }

    fn cuUserObjectCreate(state, to: *mut usize, data: usize, destroy: HostFn, _: u32, _: u32) {
        let handle = state.new_handle();
        state.objects.insert(handle, Arc::new(UserObject(destroy, data)));
        answer(to, handle)
    }
    "always" fn cuUserObjectRelease(state, object: usize, _: u32) {
        state.objects.remove(&object).map(drop).ok_or(INVALID_VALUE)
    }
    fn cuGraphRetainUserObject(state, graph: usize, object: usize, _: u32, _: u32) {
        let object = state.objects.get(&object).ok_or(INVALID_VALUE)?.clone();
        state.capture(graph).map(|capture| capture.graph.objects.push(object))
    }
}
