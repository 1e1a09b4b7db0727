//! Clocks and the dense reference on a GPU, straight from the driver.

use std::cell::OnceCell;
use std::ffi::CStr;

use anyhow::{Context as _, Result, ensure};
use restride::Array;
use restride::cuda::Stream;
use restride_tests::cuda::{Context, Graph};
use restride_tests::{ask, call};

use crate::bare::Bare;
use crate::median;

/// The copies in a graph that times one between other kernels.
const BETWEEN_RUNS: u32 = 20;

/// A stream of GPU 0, with its context current on this thread.
pub struct Gpu {
    /// The stream that the clocks time.
    pub stream: Stream,
    /// The GPU's name.
    pub name: String,
    events: [usize; 2],
    /// An ordinary kernel that does next to nothing, with its memory, and the seconds that it takes.
    tiny: OnceCell<(Bare, [Array<u8>; 2], f64)>,
    _context: Context,
}

impl Gpu {
    /// Opens GPU 0.
    pub fn new() -> Result<Self> {
        let (stream, _context) = (Stream::new(0)?, Context::primary(0));
        let mut name = [0u8; 256];
        call!(cuDeviceGetName(name.as_mut_ptr(), 256i32, 0i32));
        Ok(Self {
            stream,
            name: CStr::from_bytes_until_nul(&name)?.to_string_lossy().into(),
            events: [0; 2].map(|_| ask!(cuEventCreate(0u32))),
            tiny: OnceCell::new(),
            _context,
        })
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
        let mut millis = 0f32;
        call!(cuEventRecord(start, self.stream.as_raw()));
        queue()?;
        call!(cuEventRecord(stop, self.stream.as_raw()));
        call!(cuEventSynchronize(stop));
        call!(cuEventElapsedTime(&raw mut millis, start, stop));
        Ok(f64::from(millis) / 1e3)
    }

    /// The median of [`Gpu::time`] with the calls in a graph, so that the host's pace does not count.
    pub fn time_replayed(
        &self,
        runs: u32,
        samples: u32,
        mut queue: impl FnMut() -> Result<()>,
    ) -> Result<f64> {
        queue()?;
        let mut captured = Ok(());
        let graph = Graph::capture(&self.stream, || {
            captured = (0..runs).try_for_each(|_| queue())
        });
        captured?;
        let replay = || {
            // SAFETY: what `queue` uses outlives this call, and so every replay.
            unsafe { graph.launch(&self.stream) };
            Ok(())
        };
        let times = (0..samples).map(|_| self.time(2, replay));
        Ok(median(times.collect::<Result<_>>()?) / f64::from(runs))
    }

    /// The seconds that `queue` adds after a tiny ordinary kernel, as it would within a model.
    pub fn time_between(&self, samples: u32, mut queue: impl FnMut() -> Result<()>) -> Result<f64> {
        if self.tiny.get().is_none() {
            let [mut dst, src] = [
                Array::zeros(&[16], &self.stream)?,
                Array::zeros(&[16], &self.stream)?,
            ];
            let tiny = Bare::new(&dst.view_mut().into_dyn(), &src.view().into_dyn(), None)?;
            let alone = self.time_replayed(BETWEEN_RUNS, 25, || {
                tiny.launch(&self.stream, false);
                Ok(())
            })?;
            _ = self.tiny.set((tiny, [dst, src], alone));
        }
        let (tiny, _, alone) = self.tiny.get().context("it has just been set")?;
        let both = self.time_replayed(BETWEEN_RUNS, samples, || {
            tiny.launch(&self.stream, false);
            queue()
        })?;
        Ok(both - alone)
    }

    /// Queues the driver's own dense copy.
    pub fn memcpy(&self, dst: &mut Array<u8>, src: &Array<u8>, bytes: usize) -> Result<()> {
        ensure!(
            bytes <= dst.len().min(src.len()),
            "the buffers are too small"
        );
        let (dst, src) = (dst.view_mut().as_mut_ptr(), src.as_ptr());
        call!(cuMemcpyAsync(dst, src, bytes, self.stream.as_raw()));
        Ok(())
    }
}
