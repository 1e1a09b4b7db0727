//! Streams, events and launches.

use super::answer;
use crate::capture::{CAPTURED_EVENT, ISOLATION};
use crate::clock::Clock;
use crate::state::{Event, INVALID_VALUE, Kind, Locked, Result, current_context};
use crate::work::{HostFn, Launch, Work};

/// `CUlaunchConfig`, as far as it is read.
#[repr(C)]
struct Config {
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    stream: usize,
}

fn create(state: &mut Locked, context: usize, flags: u32) -> Result<usize> {
    let kind = if flags & 1 == 0 {
        Kind::Blocking
    } else {
        Kind::NonBlocking
    };
    let (queue, handle) = (state.new_queue(context, kind)?, state.new_handle());
    state.streams.insert(handle, queue);
    Ok(handle)
}

/// What the host waits for when it waits for a stream.
fn stream_end(state: &mut Locked, stream: usize) -> Result<Clock> {
    state.potentially_unsafe()?;
    let at = state.uncaptured_queue(stream)?;
    Ok(match state.queues[at].kind {
        Kind::Legacy => state.tail(at).clone(),
        _ => state.queues[at].clock.clone(),
    })
}

/// And when it waits for an event.
fn event_point(state: &mut Locked, event: usize) -> Result<Clock> {
    state.potentially_unsafe()?;
    let capture = state.event(event)?.capture;
    state.spoil(capture, CAPTURED_EVENT)?;
    Ok(state.event(event)?.clock.clone())
}

entries! {
    fn cuStreamCreate(state, to: *mut usize, flags: u32) {
        answer(to, create(state, current_context(), flags)?)
    }
    fn cuStreamCreateWithPriority(state, to: *mut usize, flags: u32, _: i32) {
        answer(to, create(state, current_context(), flags)?)
    }
    fn cuGreenCtxStreamCreate(state, to: *mut usize, green: usize, flags: u32, _: i32) {
        answer(to, create(state, green, flags)?)
    }
    "always" fn cuStreamDestroy_v2(state, stream: usize) {
        let at = state.queue(stream)?;
        state.queues[at].destroyed = true;
        state.streams.remove(&stream).map(drop).ok_or(INVALID_VALUE)
    }
    fn cuStreamGetCtx(state, stream: usize, to: *mut usize) {
        let at = state.usable_queue(stream)?;
        answer(to, state.queues[at].context)
    }
    fn cuStreamGetGreenCtx(state, stream: usize, to: *mut usize) {
        let at = state.usable_queue(stream)?;
        let context = state.queues[at].context;
        answer(to, if state.contexts[&context].green { context } else { 0 })
    }
    fn cuStreamSynchronize(state, stream: usize) {
        let end = stream_end(state, stream)?;
        state.synchronize(&end)
    }
    fn cuStreamQuery(state, stream: usize) {
        let end = stream_end(state, stream)?;
        state.query(&end)
    }
    fn cuStreamWaitEvent(state, stream: usize, event: usize, _: u32) {
        let at = state.usable_queue(stream)?;
        let Event { clock, capture, .. } = state.event(event)?;
        let (clock, capture) = (clock.clone(), *capture);
        match (state.queues[at].capture, capture) {
            (None, None) => state.tail(at).join(&clock),
            (_, Some(id)) if !state.captures.contains_key(&id) => return Err(INVALID_VALUE),
            // The stream joins the capture.
            (None, Some(_)) => state.queues[at].capture = capture,
            (own, _) if own == capture => {}
            (own, _) => state.spoil(own, ISOLATION)?,
        }
        Ok(())
    }

    fn cuEventCreate(state, to: *mut usize, _: u32) {
        let (gpu, handle) = (state.context()?.gpu, state.new_handle());
        state.events.insert(handle, Event { gpu, clock: Clock::default(), capture: None });
        answer(to, handle)
    }
    "always" fn cuEventDestroy_v2(state, event: usize) {
        state.event(event)?;
        state.events.remove(&event);
        Ok(())
    }
    fn cuEventRecord(state, event: usize, stream: usize) {
        let at = state.usable_queue(stream)?;
        let (gpu, capture) = (state.queues[at].gpu, state.queues[at].capture);
        if state.event(event)?.gpu != gpu {
            return Err(state.fault("an event is recorded on a stream of another GPU"));
        }
        let clock = if capture.is_none() { state.tail(at).clone() } else { Clock::default() };
        *state.event(event)? = Event { gpu, clock, capture };
        Ok(())
    }
    fn cuEventSynchronize(state, event: usize) {
        let point = event_point(state, event)?;
        state.synchronize(&point)
    }
    fn cuEventQuery(state, event: usize) {
        let point = event_point(state, event)?;
        state.query(&point)
    }

    fn cuLaunchHostFunc(state, stream: usize, function: HostFn, data: usize) {
        state.enqueue(stream, Work::Host(function, data)).map(drop)
    }
    fn cuLaunchKernelEx(state, config: *const Config, function: usize, arguments: *const *const u64, _: usize) {
        let Config { grid, block, shared_bytes, stream } = *config;
        let launch = Launch::new(function, [grid[0], block[0], shared_bytes], arguments);
        state.enqueue(stream, Work::Kernel(launch)).map(drop)
    }
}
