//! The way of a copy: validate, reduce, pick a back end, run.

#[cfg(feature = "cuda")]
pub(crate) mod gpu;
mod methods;
mod operand;
mod options;
mod reusable;

pub use operand::{Destination, Source};
pub use options::Options;
pub use reusable::Plan;

use crate::memory::Access;
use crate::plan::Canonical;
use crate::view::{Raw, Side, check_dtype};
use crate::{Array, Dyn, Error, Place, Result, cpu};

/// Copies between two sides, of which `dst` is unique and writable.
pub(crate) fn copy(dst: Side, src: Side, options: &Options) -> Result<()> {
    check_dtype(dst.raw.dtype, src.raw.dtype)?;
    let copy = &mut Canonical::unit(dst.raw.dtype.size());
    if !copy.add_layouts(&dst.raw.layout, &src.raw.layout)? {
        return Ok(());
    }
    check_reach(dst.raw, src.raw)?;
    #[cfg(feature = "cuda")]
    if needs_gpu(dst.raw, src.raw) {
        return gpu::copy(copy, None, dst, src, options);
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

/// Fails for GPU memory in a build with no GPU back end.
#[inline]
pub(crate) fn check_reach(dst: &Raw, src: &Raw) -> Result<()> {
    match [dst.memory, src.memory]
        .into_iter()
        .find(|it| it.needs_gpu())
    {
        Some(memory) if !cfg!(feature = "cuda") => Err(Error::NoCuda(memory)),
        _ => Ok(()),
    }
}

/// Reads all of `src` into `place` before it writes `dst`.
#[cold]
fn through_temporary(dst: Side, src: Side, place: Place, options: &Options) -> Result<()> {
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
    fn without_repeats(self) -> Result<Raw> {
        let mut layout = self.raw.layout.clone();
        for (axis, &stride) in self.raw.layout.byte_strides().iter().enumerate() {
            if stride == 0 {
                layout = layout.slice_axis(axis, (..1).into())?;
            }
        }
        Ok(self.raw.with(layout))
    }
}
