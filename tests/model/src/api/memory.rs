//! Allocation, and the driver's own copies.

use std::ffi::c_void;

use super::answer;
use crate::memory::{Access, CAPACITY, Kind};
use crate::state::{INVALID_VALUE, Locked, Result, State, primary};
use crate::work::Work;

const OUT_OF_MEMORY: u32 = 2;
const NOT_SUPPORTED: u32 = 801;

fn allocate(state: &mut Locked, bytes: usize, kind: Kind, gpu: usize) -> Result<u64> {
    state.potentially_unsafe()?;
    if bytes == 0 {
        return Err(INVALID_VALUE);
    }
    state.memory.allocate(bytes, kind, gpu).ok_or(OUT_OF_MEMORY)
}

fn allocate_here(state: &mut Locked, bytes: usize, kind: Kind) -> Result<u64> {
    let gpu = state.context()?.gpu;
    allocate(state, bytes, kind, gpu)
}

fn allocate_on(state: &mut Locked, bytes: usize, stream: usize) -> Result<u64> {
    let at = state.uncaptured_queue(stream)?;
    let gpu = state.queues[at].gpu;
    let address = allocate(state, bytes, Kind::Pooled, gpu)?;
    state
        .enqueue(stream, Work::Allocate(address))
        .map(|_| address)
}

/// Marks a live allocation as freed by its owner, and returns its kind, GPU and size.
fn doom(state: &mut Locked, address: u64) -> Result<(Kind, usize, usize)> {
    state.potentially_unsafe()?;
    match state
        .memory
        .find(address)
        .filter(|it| it.range.start == address && !it.doomed)
    {
        Some(block) => {
            block.doomed = true;
            Ok((block.kind, block.gpu, block.bytes()))
        }
        None => Err(state.fault("memory that is not allocated is freed")),
    }
}

/// Frees at once. Unless the memory is a pool's, that first waits for all work on its GPU.
fn free(state: &mut Locked, address: u64) -> Result {
    let (kind, gpu, _) = doom(state, address)?;
    if kind != Kind::Pooled {
        let all = state.everything(|queue| queue.gpu == gpu);
        state.synchronize(&all)?;
    }
    let State { memory, host, .. } = &mut **state;
    let freed = memory.access(address, Access::Free, host, None).map(drop);
    memory.evict();
    freed.map_err(|what| state.fault(what))
}

/// Whether some bytes are the driver's. It refuses those that start so and do not end so.
fn is_known(state: &mut Locked, address: u64, bytes: usize) -> Result<bool> {
    match state.memory.find(address) {
        Some(block) if address + bytes as u64 > block.range.end => Err(INVALID_VALUE),
        found => Ok(found.is_some()),
    }
}

/// # Safety
/// A side that the driver does not know must be valid host memory.
unsafe fn copy(
    state: &mut Locked,
    dst: u64,
    src: u64,
    bytes: usize,
    stream: usize,
    waits: bool,
) -> Result {
    let (work, waits) = match (is_known(state, dst, bytes)?, is_known(state, src, bytes)?) {
        (false, _) => (Work::Download(dst, src, bytes), true),
        (true, false) => {
            // SAFETY: the caller vouches for it.
            let bytes = unsafe { std::slice::from_raw_parts(src as *const u8, bytes) };
            (Work::Upload(dst, bytes.into()), false)
        }
        (true, true) => (Work::Copy(dst, src, bytes, false), waits),
    };
    let queue = state.enqueue(stream, work)?.queue;
    let end = state.queues[queue].clock.clone();
    if waits {
        state.synchronize(&end)
    } else {
        Ok(())
    }
}

entries! {
    fn cuMemPoolCreate(state, to: *mut usize, _: *const c_void) {
        state.potentially_unsafe()?;
        if state.machine.pools { answer(to, 1) } else { Err(NOT_SUPPORTED) }
    }
    fn cuMemPoolSetAttribute(_, _: usize, _: u32, _: *mut c_void) { Ok(()) }
    fn cuMemAllocFromPoolAsync(state, to: *mut u64, bytes: usize, _: usize, stream: usize) {
        answer(to, allocate_on(state, bytes, stream)?)
    }
    fn cuMemAllocAsync(state, to: *mut u64, bytes: usize, stream: usize) {
        // cudarc counts on a null address for an empty slice.
        answer(to, if bytes == 0 { 0 } else { allocate_on(state, bytes, stream)? })
    }
    fn cuMemFreeAsync(state, address: u64, stream: usize) {
        if address == 0 {
            return Ok(());
        }
        let at = state.usable_queue(stream)?;
        if state.queues[at].capture.is_some() {
            return Err(INVALID_VALUE);
        }
        let (_, gpu, bytes) = doom(state, address)?;
        let tick = state.enqueue(stream, Work::Free(address))?;
        state.memory.idle.push((gpu, bytes, tick));
        Ok(())
    }
    fn cuMemAlloc_v2(state, to: *mut u64, bytes: usize) { answer(to, allocate_here(state, bytes, Kind::Device)?) }
    fn cuMemAllocManaged(state, to: *mut u64, bytes: usize, _: u32) { answer(to, allocate_here(state, bytes, Kind::Managed)?) }
    fn cuMemHostAlloc(state, to: *mut u64, bytes: usize, _: u32) { answer(to, allocate_here(state, bytes, Kind::Pinned)?) }
    fn cuMemAllocHost_v2(state, to: *mut u64, bytes: usize) { answer(to, allocate_here(state, bytes, Kind::Pinned)?) }
    "always" fn cuMemFree_v2(state, address: u64) { free(state, address) }
    "always" fn cuMemFreeHost(state, address: u64) { free(state, address) }
    fn cuMemHostRegister_v2(state, address: u64, bytes: usize, _: u32) {
        let gpu = state.context()?.gpu;
        state.memory.insert(address..address + bytes as u64, Kind::Registered, gpu);
        Ok(())
    }
    "always" fn cuMemHostUnregister(state, address: u64) { free(state, address) }
    fn cuMemGetInfo_v2(state, free: *mut usize, total: *mut usize) {
        answer(free, CAPACITY - state.memory.taken(state.context()?.gpu)).and(answer(total, CAPACITY))
    }
    fn cuPointerGetAttributes(state, count: u32, names: *const u32, answers: *const *mut c_void, address: u64) {
        let Some(block) = state.memory.find(address).filter(|block| !block.doomed) else {
            return Ok(());
        };
        for at in 0..count as usize {
            let to = *answers.add(at);
            match *names.add(at) {
                1 => answer(to.cast(), if block.kind == Kind::Pooled { 0 } else { primary(block.gpu) }),
                2 => answer(to.cast(), if matches!(block.kind, Kind::Pinned | Kind::Registered) { 1u32 } else { 2 }),
                8 => answer(to.cast(), u32::from(block.kind == Kind::Managed)),
                9 => answer(to.cast(), block.gpu as u32),
                11 => answer(to.cast(), block.range.start),
                12 => answer(to.cast(), block.bytes()),
                _ => Err(INVALID_VALUE),
            }?;
        }
        Ok(())
    }

    fn cuMemsetD8Async(state, dst: u64, value: u8, bytes: usize, stream: usize) {
        state.enqueue(stream, Work::Fill(dst, value, bytes)).map(drop)
    }
    fn cuMemcpyAsync(state, dst: u64, src: u64, bytes: usize, stream: usize) { copy(state, dst, src, bytes, stream, false) }
    fn cuMemcpyHtoDAsync_v2(state, dst: u64, src: u64, bytes: usize, stream: usize) { copy(state, dst, src, bytes, stream, false) }
    fn cuMemcpyDtoHAsync_v2(state, dst: u64, src: u64, bytes: usize, stream: usize) { copy(state, dst, src, bytes, stream, false) }
    fn cuMemcpyDtoDAsync_v2(state, dst: u64, src: u64, bytes: usize, stream: usize) { copy(state, dst, src, bytes, stream, false) }
    fn cuMemcpyHtoD_v2(state, dst: u64, src: u64, bytes: usize) { copy(state, dst, src, bytes, 0, true) }
    fn cuMemcpyDtoH_v2(state, dst: u64, src: u64, bytes: usize) { copy(state, dst, src, bytes, 0, true) }
    fn cuMemcpyPeerAsync(state, dst: u64, dst_context: usize, src: u64, src_context: usize, bytes: usize, stream: usize) {
        state.uncaptured_queue(stream)?;
        for (address, context) in [(dst, dst_context), (src, src_context)] {
            if state.memory.find(address).is_none_or(|block| primary(block.gpu) != context) {
                return Err(state.fault("a peer copy names the wrong context"));
            }
        }
        state.enqueue(stream, Work::Copy(dst, src, bytes, true)).map(drop)
    }
}
