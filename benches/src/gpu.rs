//! Clocks and the dense reference on a GPU, straight from the driver.

use std::ptr::null_mut;

use anyhow::{Result, ensure};
use restride::cuda::Stream;
use restride::cuda::cust::{self, sys};

use crate::median;

/// Turns a driver code into an error.
pub fn check(code: sys::CUresult) -> Result<()> {
    ensure!(
        code == sys::CUresult::CUDA_SUCCESS,
        "the CUDA driver answered {code:?}"
    );
    Ok(())
}

/// A stream of GPU 0, with its context current on this thread.
pub struct Gpu {
    /// The stream that the clocks time.
    pub stream: Stream,
    /// The GPU's name.
    pub name: String,
    events: [sys::CUevent; 2],
    _context: cust::context::Context,
}

impl Gpu {
    /// Opens GPU 0.
    pub fn new() -> Result<Self> {
        let stream = Stream::new(0)?;
        let device = cust::device::Device::get_device(0)?;
        let _context = cust::context::Context::new(device)?;
        let mut events = [null_mut(); 2];
        for event in &mut events {
            // SAFETY: a context is current.
            check(unsafe { sys::cuEventCreate(event, 0) })?;
        }
        Ok(Self {
            stream,
            name: device.name()?,
            events,
            _context,
        })
    }

    /// The stream's handle.
    pub fn raw(&self) -> sys::CUstream {
        self.stream.as_raw().cast()
    }

    /// The seconds that one of `runs` back-to-back calls of `queue` takes on the GPU.
    pub fn time(&self, runs: u32, mut queue: impl FnMut() -> Result<()>) -> Result<f64> {
        // The extra call keeps the GPU busy while the timed ones are queued.
        queue()?;
        Ok(self.clock(|| (0..runs).try_for_each(|_| queue()))? / f64::from(runs))
    }

    /// The seconds that the work of `queue` takes on the GPU.
    pub fn clock(&self, queue: impl FnOnce() -> Result<()>) -> Result<f64> {
        let [start, stop] = self.events;
        let mut millis = 0.0;
        // SAFETY: the events and the stream are alive.
        unsafe {
            check(sys::cuEventRecord(start, self.raw()))?;
            queue()?;
            check(sys::cuEventRecord(stop, self.raw()))?;
            check(sys::cuEventSynchronize(stop))?;
            check(sys::cuEventElapsedTime(&raw mut millis, start, stop))?;
        }
        Ok(f64::from(millis) / 1e3)
    }

    /// The median of [`Gpu::time`] with the calls in a graph, so that the host's pace does not count.
    pub fn time_replayed(
        &self,
        runs: u32,
        samples: u32,
        mut queue: impl FnMut() -> Result<()>,
    ) -> Result<f64> {
        let (mut graph, mut replay) = (null_mut(), null_mut());
        queue()?;
        // SAFETY: what `queue` uses outlives this call, and so every replay.
        unsafe {
            check(sys::cuStreamBeginCapture_v2(
                self.raw(),
                sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL,
            ))?;
            let captured = (0..runs).try_for_each(|_| queue());
            check(sys::cuStreamEndCapture(self.raw(), &raw mut graph)).and(captured)?;
            check(sys::cuGraphInstantiateWithFlags(&raw mut replay, graph, 0))?;
            let times = (0..samples)
                .map(|_| self.time(2, || check(sys::cuGraphLaunch(replay, self.raw()))));
            let time = median(times.collect::<Result<_>>()?);
            check(sys::cuGraphExecDestroy(replay))?;
            check(sys::cuGraphDestroy(graph))?;
            Ok(time / f64::from(runs))
        }
    }

    /// Queues the driver's own dense copy.
    pub fn memcpy(
        &self,
        dst: &mut restride::Array<u8>,
        src: &restride::Array<u8>,
        bytes: usize,
    ) -> Result<()> {
        ensure!(
            bytes <= dst.len().min(src.len()),
            "the buffers are too small"
        );
        // SAFETY: both hold `bytes`, and the benchmarks use them on this stream alone.
        check(unsafe {
            sys::cuMemcpyAsync(
                dst.view_mut().as_mut_ptr() as u64,
                src.as_ptr() as u64,
                bytes,
                self.raw(),
            )
        })
    }
}
