//! A copy that is worked out once and run many times.

use std::fmt;
use std::sync::Arc;

use super::{check_reach, needs_gpu, on_cpu};
use crate::plan::Canonical;
use crate::view::{Side, check_dtype};
use crate::{Destination, Element, Error, Layout, Memory, Options, Result, Source, cpu};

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
    copy: Option<Canonical>,
    memories: [Memory; 2],
    schedule: Option<Arc<cpu::Schedule>>,
    #[cfg(feature = "cuda")]
    launch: Option<Arc<crate::plan::gpu::Launch>>,
}

impl Plan {
    /// Plans `dst.copy_from(src)`, and copies nothing.
    pub fn new<T: Element>(
        dst: &impl Destination<Element = T>,
        src: &impl Source<Element = T>,
    ) -> Result<Self> {
        let (dst, src) = (dst.operand().raw, src.operand().raw);
        check_dtype(dst.dtype, src.dtype)?;
        check_reach(dst, src)?;
        let copy = Canonical::new(&dst.layout, &src.layout)?;
        Ok(Self {
            dst: dst.layout.clone(),
            src: src.layout.clone(),
            #[cfg(feature = "cuda")]
            launch: match &copy {
                Some(copy) if needs_gpu(dst, src) => super::gpu::plan(copy, dst, src)?,
                _ => None,
            },
            memories: [dst.memory, src.memory],
            schedule: (copy.as_ref().filter(|_| !needs_gpu(dst, src)))
                .and_then(cpu::prepare)
                .map(Arc::new),
            copy,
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
        check_dtype(dst.raw.dtype, src.raw.dtype)?;
        check_planned(&self.dst, &dst.raw.layout)?;
        check_planned(&self.src, &src.raw.layout)?;
        let Some(copy) = &self.copy else {
            return Ok(());
        };
        check_reach(dst.raw, src.raw)?;
        #[cfg(feature = "cuda")]
        if needs_gpu(dst.raw, src.raw) {
            return super::gpu::copy(copy, self.launch.as_deref(), dst, src, options);
        }
        on_cpu(copy, self.schedule.as_deref(), dst, src, options)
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
        let Some(copy) = &self.copy else {
            return f.write_str("nothing to copy: the destination is empty");
        };
        writeln!(f, "copy {copy}")?;
        #[cfg(feature = "cuda")]
        if let Some(launch) = &self.launch {
            return launch.fmt(f);
        }
        if self.memories.iter().all(|memory| memory.device().is_some()) {
            return f.write_str("in packed pieces, because the sides lie on two GPUs");
        }
        if self.memories.iter().any(|memory| memory.needs_gpu()) {
            return f.write_str("through pinned chunks, because one side is pageable host memory");
        }
        write!(f, "on the CPU {}", cpu::describe(copy))
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Plan({self})")
    }
}
