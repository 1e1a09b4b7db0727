//! A copy that is worked out once and run many times.

use std::fmt;
use std::sync::Arc;

use super::{Prepared, Request, validate};
use crate::cpu::Stores;
use crate::cpu::plan::Schedule;
#[cfg(feature = "cuda")]
use crate::gpu::driver::Gpu;
#[cfg(feature = "cuda")]
use crate::gpu::plan::{GpuSize, Route, Setting};
use crate::problem::Part;
use crate::view::Side;
use crate::{DType, Destination, Element, Error, Layout, Memory, Options, Result, Source};

/// A planned copy between two layouts. Printing it shows what was chosen and why.
///
/// It holds no memory and runs on any views with the same shapes, strides and
/// item size. Where their alignment or kind of memory differs from that of the
/// first two, a run plans anew, as `copy_from` would.
///
/// ```
/// use restride::{Array, Place, Plan};
///
/// let frames = Array::from_vec((0u8..12).collect(), &[2, 2, 3])?;
/// let frame = |at| frames.view().index_axis(0, at).map(|frame| frame.transpose());
/// let mut out = Array::zeros(&[3, 2], Place::Host)?;
///
/// let plan = Plan::new(&out, &frame(0)?)?;
/// println!("{plan}");
/// plan.run(&mut out, &frame(1)?)?;
/// assert_eq!(out.view().as_slice()?, [6, 9, 7, 10, 8, 11]);
/// # Ok::<(), restride::Error>(())
/// ```
#[derive(Clone)]
pub struct Plan {
    dst: Layout,
    src: Layout,
    dtype: DType,
    memories: [Memory; 2],
    /// `None` if it is empty.
    part: Option<Part>,
    prepared: Arc<Prepared>,
}

impl Request<'_> {
    fn prepare(&self) -> Result<Prepared> {
        let mut prepared = Prepared::default();
        if !self.needs_gpu() && Schedule::is_kept(self.copy) {
            prepared.schedule = Some(Schedule::thorough(self.copy, Stores::Cached)?);
        }
        #[cfg(feature = "cuda")]
        if self.needs_gpu()
            && !self.memories.contains(&Memory::Host)
            && !super::gpu::two_gpus(self.memories)
        {
            let device = self.memories.iter().find_map(|memory| memory.device());
            // A plan needs no GPU to be made. A run on one of another size plans anew.
            let size = Gpu::get(device.unwrap_or(0)).map_or(GpuSize::FITTED, |gpu| gpu.size);
            let setting = Setting::new(self.at, Route::of(self.memories), size);
            prepared.launch = Some(crate::gpu::run::find(self.copy, setting)?);
        }
        Ok(prepared)
    }
}

impl Plan {
    /// Plans `dst.copy_from(src)`, and copies nothing.
    pub fn new<T: Element>(
        dst: &impl Destination<Element = T>,
        src: &impl Source<Element = T>,
    ) -> Result<Self> {
        let (dst, src) = (dst.operand(), src.operand());
        let part = validate(dst.raw, src.raw)?;
        let prepared = part.as_ref().map(|it| Request::new(it, dst, src).prepare());
        Ok(Self {
            dst: dst.raw.layout.clone(),
            src: src.raw.layout.clone(),
            dtype: dst.raw.dtype,
            memories: [dst.raw.memory, src.raw.memory],
            part,
            prepared: Arc::new(prepared.transpose()?.unwrap_or_default()),
        })
    }

    /// Does what `dst.copy_from(src)` does.
    #[inline]
    pub fn run<T: Element>(
        &self,
        dst: &mut impl Destination<Element = T>,
        src: &impl Source<Element = T>,
    ) -> Result<()> {
        self.run_with(dst, src, Options::new())
    }

    /// [`Plan::run`] with [`Options`], or on a given `&Stream`.
    #[inline]
    pub fn run_with<'o, T: Element>(
        &self,
        dst: &mut impl Destination<Element = T>,
        src: &impl Source<Element = T>,
        options: impl Into<Options<'o>>,
    ) -> Result<()> {
        self.run_sides(dst.operand(), src.operand(), &options.into())
    }

    #[inline]
    fn run_sides(&self, dst: Side, src: Side, options: &Options) -> Result<()> {
        let as_planned = (
            [dst.raw.dtype, src.raw.dtype],
            [dst.raw.memory, src.raw.memory],
        ) == ([self.dtype; 2], self.memories);
        if !as_planned {
            validate(dst.raw, src.raw)?;
        }
        check_planned(&self.dst, &dst.raw.layout)?;
        check_planned(&self.src, &src.raw.layout)?;
        let Some(part) = &self.part else {
            return Ok(());
        };
        Request::new(part, dst, src).run_alone(Some(&self.prepared), options)
    }
}

#[inline]
fn check_planned(planned: &Layout, given: &Layout) -> Result<()> {
    #[cold]
    fn mismatch(planned: &Layout, given: &Layout) -> Error {
        Error::PlanMismatch {
            expected: planned.to_string(),
            found: given.to_string(),
        }
    }
    let planned_axes = planned.shape().iter().zip(planned.byte_strides());
    let mut axes = planned_axes.zip(given.shape().iter().zip(given.byte_strides()));
    if (planned.item_size(), planned.rank()) == (given.item_size(), given.rank())
        && axes.all(|(own, other)| own.0 == other.0 && (own.1 == other.1 || *own.0 <= 1))
    {
        return Ok(());
    }
    Err(mismatch(planned, given))
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(Part { copy, .. }) = &self.part else {
            return f.write_str("nothing to copy: the destination is empty");
        };
        writeln!(f, "copy {copy}")?;
        #[cfg(feature = "cuda")]
        if let Some(launch) = &self.prepared.launch {
            return launch.fmt(f);
        }
        if self.memories.iter().all(|memory| memory.device().is_some()) {
            return f.write_str("in packed pieces, because the sides lie on two GPUs");
        }
        if self.memories.iter().any(|memory| memory.needs_gpu()) {
            return f.write_str("through pinned buffers, because one side is pageable host memory");
        }
        match Schedule::thorough(copy, Stores::for_bytes(copy.bytes())) {
            Ok(schedule) => write!(f, "on the CPU {schedule}"),
            Err(_) => f.write_str("on the CPU unit by unit, because memory is short"),
        }
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Plan({self})")
    }
}
