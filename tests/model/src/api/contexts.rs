//! Devices, contexts and modules.

use std::ffi::{CStr, c_char};

use super::answer;
use crate::capture::UNSUPPORTED;
use crate::state::{
    Context, GPUS, INVALID_CONTEXT, INVALID_VALUE, Locked, Result, THREAD, change_contexts,
    current_context, primary,
};
use crate::work::Launch;

fn gpu(device: i32) -> Result<usize> {
    usize::try_from(device)
        .ok()
        .filter(|&gpu| gpu < GPUS)
        .ok_or(101)
}

fn push(state: &mut Locked, context: usize) -> Result {
    if !state.contexts.contains_key(&context) {
        return Err(state.fault("a context that does not exist is used"));
    }
    change_contexts(|stack| {
        stack.rotate_right(1);
        stack[0] = context;
    });
    Ok(())
}

fn pop() {
    change_contexts(|stack| {
        stack[0] = 0;
        stack.rotate_left(1);
    });
}

fn create(state: &mut Locked, device: i32, green: bool) -> Result<usize> {
    let (handle, gpu) = (state.new_handle(), gpu(device)?);
    state.contexts.insert(handle, Context { gpu, green });
    Ok(handle)
}

fn destroy(state: &mut Locked, context: usize) -> Result {
    if current_context() == context {
        pop();
    }
    let queues = Vec::from_iter(state.queues.iter().map(|queue| queue.context));
    state
        .streams
        .retain(|_, &mut queue| queues[queue] != context);
    state
        .contexts
        .remove(&context)
        .map(drop)
        .ok_or(INVALID_CONTEXT)
}

entries! {
    fn cuInit(_, _: u32) { Ok(()) }
    fn cuDriverGetVersion(_, to: *mut i32) { answer(to, 13000) }
    "always" fn cuGetErrorString(_, _: u32, to: *mut *const c_char) {
        answer(to, c"an error of the driver's model".as_ptr())
    }
    "always" fn cuGetErrorName(_, _: u32, to: *mut *const c_char) { answer(to, c"MODEL_ERROR".as_ptr()) }
    fn cuDeviceGetCount(_, to: *mut i32) { answer(to, GPUS as i32) }
    fn cuDeviceGet(_, to: *mut i32, ordinal: i32) { answer(to, gpu(ordinal)? as i32) }
    fn cuDeviceGetAttribute(state, to: *mut i32, name: u32, _: i32) {
        answer(to, match name {
            16 => 132,
            38 => 50 << 20,
            39 => 2048,
            81 => 228 << 10,
            75 => 9,
            76 => 0,
            89 => state.machine.shares_managed.into(),
            115 => state.machine.pools.into(),
            _ => return Err(INVALID_VALUE),
        })
    }

    fn cuDevicePrimaryCtxRetain(_, to: *mut usize, device: i32) { answer(to, primary(gpu(device)?)) }
    "always" fn cuDevicePrimaryCtxRelease_v2(_, _: i32) { Ok(()) }
    "always" fn cuCtxGetCurrent(_, to: *mut usize) { answer(to, current_context()) }
    fn cuCtxGetDevice(state, to: *mut i32) { answer(to, state.context()?.gpu as i32) }
    fn cuCtxSetCurrent(_, context: usize) {
        change_contexts(|stack| stack[0] = context);
        Ok(())
    }
    fn cuCtxPushCurrent_v2(state, context: usize) { push(state, context) }
    "always" fn cuCtxPopCurrent_v2(_, to: *mut usize) {
        answer(to, current_context()).map(|()| pop())
    }
    fn cuCtxCreate_v2(state, to: *mut usize, _: u32, device: i32) {
        let context = create(state, device, false)?;
        push(state, context).and(answer(to, context))
    }
    "always" fn cuCtxDestroy_v2(state, context: usize) { destroy(state, context) }
    fn cuCtxSynchronize(state) {
        let gpu = state.context()?.gpu;
        let captures = state.queues.iter().filter(|it| it.gpu == gpu).filter_map(|it| it.capture);
        let captures = Vec::from_iter(captures);
        state.spoil(captures, UNSUPPORTED)?;
        let all = state.everything(|queue| queue.gpu == gpu);
        state.synchronize(&all)
    }
    "always" fn cuThreadExchangeStreamCaptureMode(_, mode: *mut u32) {
        answer(mode, THREAD.with(|thread| thread.capture_mode.replace(*mode)))
    }

    // A green context's share of the GPU makes no difference here.
    fn cuDeviceGetDevResource(_, _: i32, _: *mut u8, _: u32) { Ok(()) }
    fn cuDevResourceGenerateDesc(_, to: *mut usize, _: *mut u8, _: u32) { answer(to, 1) }
    fn cuGreenCtxCreate(state, to: *mut usize, _: usize, device: i32, _: u32) {
        answer(to, create(state, device, true)?)
    }
    fn cuCtxFromGreenCtx(_, to: *mut usize, green: usize) { answer(to, green) }
    "always" fn cuGreenCtxDestroy(state, green: usize) { destroy(state, green) }

    fn cuModuleLoadData(state, to: *mut usize, _: *const c_char) { answer(to, state.context()?.gpu + 1) }
    fn cuModuleGetFunction(_, to: *mut usize, _: usize, name: *const c_char) {
        answer(to, Launch::function(&CStr::from_ptr(name).to_string_lossy()).ok_or(500u32)?)
    }
}
