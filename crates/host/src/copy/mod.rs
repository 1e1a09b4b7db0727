//! The way of a copy: validate, reduce, pick a back end, run.

mod operand;
mod options;
mod reusable;

use bytemuck::Pod;

pub use operand::{Destination, Source};
pub use options::Options;
pub use reusable::Plan;

use crate::plan::Canonical;
use crate::view::{Access, Raw, Side, check_dtype};
use crate::{Array, Dyn, Element, Layout, Place, Result, View, ViewMut, cpu};

impl<T: Element> ViewMut<'_, T> {
    /// Overwrites every element with the bits of its counterpart in `src`.
    ///
    /// `src` broadcasts as in NumPy. No other byte is written, and if the two
    /// share memory, the result is as if `src` were read first.
    ///
    /// A copy that involves device or managed memory is queued on a stream and
    /// returns at once, unless it borrows memory that nothing keeps for the GPU:
    /// a slice, or a [`Tensor`](crate::Tensor) that names no stream.
    ///
    /// ```
    /// use restride::{Array, Place};
    ///
    /// let src = Array::from_vec(vec![1, 2, 3, 4, 5, 6], &[2, 3])?;
    /// let mut dst = Array::zeros(&[3, 2], Place::Host)?;
    /// dst.view_mut().copy_from(&src.view().transpose())?;
    /// assert_eq!(dst.view().as_slice()?, [1, 4, 2, 5, 3, 6]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    #[inline]
    pub fn copy_from(&mut self, src: &impl Source<Element = T>) -> Result<()> {
        self.copy_with(src, Options::new())
    }

    /// [`ViewMut::copy_from`] with [`Options`], or on a given `&Stream`.
    #[inline]
    pub fn copy_with<'o>(
        &mut self,
        src: &impl Source<Element = T>,
        options: impl Into<Options<'o>>,
    ) -> Result<()> {
        copy(self.side(), src.operand(), &options.into())
    }
}

impl<T: Pod> ViewMut<'_, T> {
    /// Sets every element to `value`, in any kind of memory.
    pub fn fill(&mut self, value: T) -> Result<()> {
        let scalar = Layout::c(&[], size_of::<T>())?;
        self.copy_from(&View::from_slice(&[value], scalar)?)
    }
}

/// Copies between two sides, of which `dst` is unique and writable.
pub(crate) fn copy(dst: Side, src: Side, options: &Options) -> Result<()> {
    check_dtype(dst.raw.dtype, src.raw.dtype)?;
    let Some(copy) = &Canonical::new(&dst.raw.layout, &src.raw.layout)? else {
        return Ok(());
    };
    if needs_gpu(dst.raw, src.raw) {
        return on_gpu(copy, dst, src, options);
    }
    on_cpu(copy, None, dst, src, options)
}

#[inline]
fn needs_gpu(dst: &Raw, src: &Raw) -> bool {
    dst.memory.needs_gpu() || src.memory.needs_gpu()
}

#[inline]
fn on_cpu(
    copy: &Canonical,
    prepared: Option<&cpu::Schedule>,
    dst: Side,
    src: Side,
    options: &Options,
) -> Result<()> {
    if dst.raw.overlaps(src.raw) {
        return through_temporary(dst, src, Place::Host, options);
    }
    src.guard.wait_on_host(Access::Read)?;
    dst.guard.wait_on_host(Access::Write)?;
    let (to, from) = copy.start(dst.raw.first(), src.raw.first());
    // SAFETY: the units are the views' elements, which are on the host, idle and apart.
    unsafe { cpu::run(copy, prepared, to, from) };
    Ok(())
}

#[cfg(feature = "cuda")]
fn on_gpu(copy: &Canonical, dst: Side, src: Side, options: &Options) -> Result<()> {
    crate::cuda::copy(copy, None, dst, src, options)
}

#[cfg(not(feature = "cuda"))]
fn on_gpu(_: &Canonical, dst: Side, src: Side, _: &Options) -> Result<()> {
    let side = if dst.raw.memory.needs_gpu() { dst } else { src };
    Err(crate::Error::NoCuda(side.raw.memory))
}

/// Reads all of `src` into `place` before it writes `dst`.
#[cold]
pub(crate) fn through_temporary(
    dst: Side,
    src: Side,
    place: Place,
    options: &Options,
) -> Result<()> {
    let source = src.without_repeats()?;
    let src = Side {
        raw: &source,
        ..src
    };
    let temporary = Array::<Dyn>::allocate(source.layout.dense_like(), source.dtype, place, false)?;
    copy(temporary.side(), src, options)?;
    copy(dst, temporary.side(), options)
}

impl Side<'_> {
    /// The same elements, with each broadcast axis cut to extent 1.
    pub(crate) fn without_repeats(self) -> Result<Raw> {
        let mut layout = self.raw.layout.clone();
        for (axis, &stride) in self.raw.layout.byte_strides().iter().enumerate() {
            if stride == 0 {
                layout = layout.slice_axis(axis, (..1).into())?;
            }
        }
        Ok(self.raw.with(layout))
    }
}
