//! A copy that is worked out once and run many times.

use std::fmt;

use super::{needs_gpu, on_cpu};
use crate::plan::Canonical;
use crate::view::{Side, check_dtype};
use crate::{Destination, Element, Error, Layout, Options, Result, Source};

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
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    dst: Layout,
    src: Layout,
    copy: Option<Canonical>,
    #[cfg(feature = "cuda")]
    launch: Option<std::sync::Arc<crate::plan::gpu::Launch>>,
}

impl Plan {
    /// Plans `dst.copy_from(src)`, and copies nothing.
    pub fn new<T: Element>(
        dst: &impl Destination<Element = T>,
        src: &impl Source<Element = T>,
    ) -> Result<Self> {
        let (dst, src) = (dst.operand().raw, src.operand().raw);
        check_dtype(dst.dtype, src.dtype)?;
        let copy = Canonical::new(&dst.layout, &src.layout)?;
        Ok(Self {
            dst: dst.layout.clone(),
            src: src.layout.clone(),
            #[cfg(feature = "cuda")]
            launch: match &copy {
                Some(copy) if needs_gpu(dst, src) => crate::cuda::plan(copy, dst, src)?,
                _ => None,
            },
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

    fn run_sides(&self, dst: Side, src: Side, options: &Options) -> Result<()> {
        check_dtype(dst.raw.dtype, src.raw.dtype)?;
        check_planned(&self.dst, &dst.raw.layout)?;
        check_planned(&self.src, &src.raw.layout)?;
        let Some(copy) = &self.copy else {
            return Ok(());
        };
        if !needs_gpu(dst.raw, src.raw) {
            return on_cpu(copy, dst, src, options);
        }
        #[cfg(feature = "cuda")]
        return crate::cuda::copy(copy, self.launch.as_deref(), dst, src, options);
        #[cfg(not(feature = "cuda"))]
        super::on_gpu(copy, dst, src, options)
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
    fn axes(layout: &Layout) -> impl Iterator<Item = (usize, isize)> {
        let pairs = layout.shape().iter().zip(layout.byte_strides());
        pairs.map(|(&extent, &stride)| (extent, if extent > 1 { stride } else { 0 }))
    }
    if planned.item_size() == given.item_size() && axes(planned).eq(axes(given)) {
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
        f.write_str("on the CPU, because both sides are in host memory")
    }
}
