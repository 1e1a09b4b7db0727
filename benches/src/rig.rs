//! Buffers that every case of a run shares, and the timing and checking of one case.

use std::time::Instant;

use anyhow::{Result, bail};
use rayon::prelude::*;
use restride::tuning::Method;
use restride::{Array, OperationPlan, Order, Place, Plan, Slice, View, ViewMut, s};
use restride_tests::{Case, Held, Inputs, noise, oracle};

use crate::bare::Bare;
use crate::median;

/// The size of the dense copy that scores are measured against.
const DENSE: usize = 256 << 20;

/// What does the copying.
#[expect(clippy::large_enum_variant, reason = "a run has one")]
pub enum Device {
    /// This machine's processor.
    Cpu,
    /// GPU 0.
    Cuda(crate::gpu::Gpu),
}

impl Device {
    /// Where operands lie, and where results are read back to.
    fn places(&self) -> (Place<'_>, Place<'_>) {
        match self {
            Self::Cpu => (Place::Host, Place::Host),
            Self::Cuda(gpu) => (Place::Device(&gpu.stream), Place::Pinned(&gpu.stream)),
        }
    }

    /// The scales, offsets and indices of `case`, where its operands lie.
    pub fn hold<'c>(&self, case: &'c Case) -> Result<Held<'c>> {
        Ok(Held::new(case, &Inputs::new(case), self.places().0)?)
    }

    /// The median seconds of one call of `work`, which moves about `bytes`.
    pub fn time(&self, bytes: usize, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
        let mut once = || match self {
            Self::Cpu => {
                let runs = ((8 << 20) / bytes.max(256)).max(1);
                let start = Instant::now();
                (0..runs).try_for_each(|_| work())?;
                Ok(start.elapsed().as_secs_f64() / runs as f64)
            }
            Self::Cuda(gpu) => gpu.time(8, &mut work),
        };
        Ok(median((0..5).map(|_| once()).collect::<Result<_>>()?))
    }

    /// The same for work that may be quicker than its launch.
    pub fn time_small(&self, bytes: usize, work: impl FnMut() -> Result<()>) -> Result<f64> {
        match self {
            Self::Cpu => self.time(bytes, work),
            Self::Cuda(gpu) => gpu.time_between(5, work),
        }
    }
}

/// Random operands on a device.
pub struct Rig {
    /// The source buffer.
    pub src: Array<u8>,
    /// The destination buffer.
    pub dst: Array<u8>,
    src_on_host: Array<u8>,
    /// What the destination holds before a copy.
    blank: Array<u8>,
    expected: Array<u8>,
    found: Array<u8>,
}

impl Rig {
    /// Allocates buffers large enough for every case, and for the dense reference.
    pub fn new(device: &Device, cases: &[Case]) -> Result<Self> {
        let most = |len: fn(&Case) -> usize| cases.iter().map(len).fold(DENSE, usize::max);
        let (src_on_host, blank) = (
            noise(most(|case| case.src.len), 1),
            noise(most(|case| case.dst.len), 2),
        );
        let (place, readable) = device.places();
        Ok(Self {
            src: src_on_host.view().to_array(Order::C, place)?,
            dst: blank.view().to_array(Order::C, place)?,
            expected: Array::zeros(blank.shape(), Place::Host)?,
            found: Array::zeros(blank.shape(), readable)?,
            blank: blank.view().to_array(Order::C, readable)?,
            src_on_host,
        })
    }

    /// The views of `case`.
    pub fn views(&mut self, case: &Case) -> Result<(ViewMut<'_>, View<'_>)> {
        Ok(case.views(self.dst.view_mut(), self.src.view())?)
    }

    /// Queues or does the platform's own dense copy: `cuMemcpy`, or `memcpy` on
    /// as many threads as the current pool has.
    pub fn dense_copy(&mut self, device: &Device, bytes: usize) -> Result<()> {
        match device {
            Device::Cpu => {
                let dst = &mut self.dst.view_mut().into_slice()?[..bytes];
                let src = &self.src.view().as_slice()?[..bytes];
                let share = bytes.div_ceil(rayon::current_num_threads()).max(1 << 20);
                dst.par_chunks_mut(share)
                    .zip(src.par_chunks(share))
                    .for_each(|(to, from)| to.copy_from_slice(from));
                Ok(())
            }
            Device::Cuda(gpu) => gpu.memcpy(&mut self.dst, &self.src, bytes),
        }
    }

    /// The seconds of a dense copy that reads and writes `bytes` in all, timed as small copies
    /// are. On a GPU, it is the best of three ordinary kernels that move 16 bytes at a time.
    pub fn same_size(&mut self, device: &Device, bytes: usize) -> Result<f64> {
        let Device::Cuda(gpu) = device else {
            return device.time_small(bytes / 2, || self.dense_copy(device, bytes / 2));
        };
        let (part, mut best) = (s![..(bytes / 2).next_multiple_of(16)], f64::MAX);
        let (dst, src) = (
            self.dst.view_mut().slice(part)?.into_dyn(),
            self.src.view().slice(part)?.into_dyn(),
        );
        for (threads, slots) in [(256, 1), (256, 2), (128, 4)] {
            let bare = Bare::new(&dst, &src, Some(Method::Direct(threads, slots)))?;
            let launch = || {
                bare.launch(&gpu.stream, false);
                Ok(())
            };
            best = best.min(device.time_small(bytes, launch)?);
        }
        Ok(best)
    }

    /// The bytes a second, read plus written, of a dense 256 MiB copy.
    pub fn dense_speed(&mut self, device: &Device) -> Result<f64> {
        self.dense_copy(device, DENSE)?;
        Ok(2.0 * DENSE as f64 / device.time(DENSE, || self.dense_copy(device, DENSE))?)
    }

    /// The plan for `case`, as it prints.
    pub fn explain(&mut self, case: &Case, held: &Held) -> Result<String> {
        let (dst, src) = self.views(case)?;
        Ok(match case.is_plain() {
            true => Plan::new(&dst, &src)?.to_string(),
            false => OperationPlan::new(&dst, held.operation(&src))?.to_string(),
        })
    }

    /// Fails unless `copy` gives the oracle's result, gaps included.
    pub fn check(
        &mut self,
        case: &Case,
        copy: impl FnOnce(&mut ViewMut, &View) -> Result<()>,
    ) -> Result<()> {
        // Some bytes past the buffer's end are watched too.
        let watched = s![Slice::from(..case.dst.len + 4096).clamped()];
        let blank = self.blank.view().slice(watched)?;
        self.dst.view_mut().slice(watched)?.copy_from(&blank)?;
        let (mut dst, src) = case.views(self.dst.view_mut(), self.src.view())?;
        copy(&mut dst, &src)?;
        let mut found = self.found.view_mut().slice(watched)?;
        found.copy_from(&self.dst.view().slice(watched)?)?;

        let expected = self.expected.view_mut().slice(watched)?.into_slice()?;
        let blanks = blank.as_slice()?.par_chunks(1 << 20);
        expected
            .par_chunks_mut(1 << 20)
            .zip(blanks)
            .for_each(|(to, from)| to.copy_from_slice(from));
        let (src, found) = (self.src_on_host.view().as_slice()?, found.into_slice()?);
        oracle::apply(case, &Inputs::new(case), expected, src, found);
        match oracle::first_difference(expected, found) {
            Some(byte) => bail!("{}: byte {byte} of the destination is wrong", case.name),
            None => Ok(()),
        }
    }
}
