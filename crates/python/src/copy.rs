//! `copyto` and its batched forms.

use std::slice::from_ref;

use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit};
use restride::cuda::Stream;
use restride::{BatchPlan, Error, Memory, Options, bindings};

use crate::arguments;
use crate::array::drop_detached;
use crate::casting::Casting;
use crate::claims::{Claims, on_current_stream};
use crate::error::{Raise, Result};
use crate::exit::Call;
use crate::frameworks::torch;
use crate::import::import;
use crate::operands::{Operands, Side, is_list, number};
use crate::pairs::{Pairs, cause, listed, renumber};
use crate::steps::{Asked, Steps};

pub(crate) fn options(stream: Option<&Stream>) -> Options<'_> {
    stream.map_or(Options::new(), Options::from)
}

/// The handle of a `stream` argument.
pub(crate) fn given(stream: &Bound<PyAny>) -> PyResult<usize> {
    let handle = arguments::stream(stream)?;
    torch::note_stream(stream, handle).map(|()| handle)
}

/// Copies `src` into `dst`: arrays of any frameworks. `src` may be a number.
///
/// `casting` says which conversions are allowed, by NumPy's names. `dst_index` and
/// `src_index` pick each side's slices along `axis`. Negative indices count from the
/// end, unless `skip_negative` has them leave their slices alone.
///
/// `src` broadcasts as in NumPy. With no `stream`, the copy is ordered after
/// both producers' queued work and before their later work, and host memory is
/// finished with on return. With one, it is queued there after their queued
/// work, pinned memory included, and the caller orders what comes later. Either
/// way the objects may be dropped at once.
#[pyfunction]
#[pyo3(signature = (dst, src, *, casting="safe", axis=0, dst_index=None, src_index=None, skip_negative=false, stream=None))]
#[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
pub(crate) fn copyto<'py>(
    dst: &Bound<'py, PyAny>,
    src: &Bound<'py, PyAny>,
    casting: &str,
    axis: isize,
    dst_index: Option<&Bound<'py, PyAny>>,
    src_index: Option<&Bound<'py, PyAny>>,
    skip_negative: bool,
    stream: Option<&Bound<PyAny>>,
) -> Result<()> {
    call(
        dst,
        src,
        &Asked::copy(casting, axis, [dst_index, src_index], skip_negative)?,
        stream,
    )
}

/// Sets `dst` to `src * scale + offset` in one fused step, rounded to nearest even and
/// saturated to the destination's finite range.
///
/// `scale` and `offset` are numbers, or arrays on any device that broadcast to `dst`. All
/// else is as in `copyto`.
#[pyfunction]
#[pyo3(
    signature = (dst, src, scale, offset=None, *, axis=0, dst_index=None, src_index=None, skip_negative=false, stream=None),
    text_signature = "(dst, src, scale, offset=0, *, axis=0, dst_index=None, src_index=None, skip_negative=False, stream=None)"
)]
#[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
pub(crate) fn rescale<'py>(
    dst: &Bound<'py, PyAny>,
    src: &Bound<'py, PyAny>,
    scale: &Bound<'py, PyAny>,
    offset: Option<&Bound<'py, PyAny>>,
    axis: isize,
    dst_index: Option<&Bound<'py, PyAny>>,
    src_index: Option<&Bound<'py, PyAny>>,
    skip_negative: bool,
    stream: Option<&Bound<PyAny>>,
) -> Result<()> {
    let mut asked = Asked::copy("unsafe", axis, [dst_index, src_index], skip_negative)?;
    asked.factors = Some((scale, offset));
    call(dst, src, &asked, stream)
}

/// `copyto` with no keywords.
pub(crate) fn copy(dst: &Bound<PyAny>, src: &Bound<PyAny>) -> Result<()> {
    call(dst, src, &Asked::default(), None)
}

/// The same with any conversion allowed.
pub(crate) fn cast(dst: &Bound<PyAny>, src: &Bound<PyAny>) -> Result<()> {
    let casting = Casting::Unsafe;
    call(
        dst,
        src,
        &Asked {
            casting,
            ..Asked::default()
        },
        None,
    )
}

#[inline]
fn call(
    dst: &Bound<PyAny>,
    src: &Bound<PyAny>,
    asked: &Asked,
    stream: Option<&Bound<PyAny>>,
) -> Result<()> {
    let _call = Call::begin()?;
    or_in_trace(
        copy_one(dst, src, asked, stream, false),
        asked,
        from_ref(dst),
        from_ref(src),
    )
}

/// Waits for the frameworks' current streams on a GPU, or for `stream`. It raises an `IndexError`
/// if a kernel has met an index that is out of range, and no call has said so yet.
#[pyfunction]
#[pyo3(signature = (device=0, *, stream=None))]
pub(crate) fn synchronize(py: Python, device: u32, stream: Option<&Bound<PyAny>>) -> Result<()> {
    let (_call, handle) = (Call::begin()?, stream.map(given).transpose()?);
    on_current_stream(py, Memory::Device(device), |current| match handle {
        Some(handle) => crate::frameworks::protocols::stream((handle, device))?.synchronize(),
        None => current.iter().try_for_each(Stream::synchronize),
    })
}

/// A trace refuses our copies before they write, and PyTorch may then do them itself.
#[inline]
fn or_in_trace(
    done: Result<()>,
    asked: &Asked,
    dsts: &[Bound<PyAny>],
    srcs: &[Bound<PyAny>],
) -> Result<()> {
    if done.is_err() && asked.is_bare() && torch::copy_in_trace(dsts, srcs)? {
        return Ok(());
    }
    done
}

/// If it `is_apart`, all that it reads has been copied already.
#[inline]
fn copy_one(
    dst: &Bound<PyAny>,
    src: &Bound<PyAny>,
    asked: &Asked,
    stream: Option<&Bound<PyAny>>,
    is_apart: bool,
) -> Result<()> {
    let (py, handle) = (dst.py(), stream.map(given).transpose()?);
    let mut operands = Operands::new(Claims::new(false, handle.is_some()));
    // SAFETY: they go before the operands.
    let steps = unsafe { Steps::new(asked, &mut operands) }?;
    if let Some((to, from)) = &operands.lend(dst, src)? {
        // SAFETY: the views go before the operands and the objects.
        let mut to = unsafe { to.view_mut() };
        // SAFETY: as above.
        let from = unsafe { from.view() };
        // To move them out would copy a kilobyte each.
        let (to, from) = (
            to.as_mut().map_err(|it| it.clone())?,
            from.as_ref().map_err(Clone::clone)?,
        );
        let axis = steps.admit(to, from, to.rank())?;
        return (operands.claims).run(py, handle, |stream| {
            steps.run(to, from, axis, options(stream))
        });
    }
    let to = import(dst)?;
    // The longer way gives any error, or casts.
    if let (true, Ok(Some(bytes))) = (asked.is_bare(), number(src, &to.element)) {
        operands.add_array(py, &to, true)?;
        let fill = |stream: Option<&Stream>| {
            // SAFETY: the view goes before the operands and the array.
            let dst = &mut unsafe { Side::Array(&to).view_mut() }?;
            bindings::fill_bytes(dst, &bytes, options(stream))
        };
        return operands.claims.run(py, handle, fill);
    }
    let (rank, mut axis) = (to.elements.rank(), None);
    // SAFETY: the views go before the operands.
    let mut pairs = unsafe { operands.import(to, src, asked.casting, asked.factors.is_some()) }?;
    for (to, from) in &pairs {
        axis = steps.admit(to, from, rank)?;
    }
    let copied = operands.claims.run(py, handle, |stream| {
        if let [(to, from)] = &mut pairs[..] {
            return steps.run(to, from, axis, options(stream)).map(|()| true);
        }
        let mut batch = restride::Batch::new();
        let pushed = pairs
            .into_iter()
            .try_for_each(|(to, from)| steps.push(&mut batch, to, &from, axis));
        match pushed.and_then(|()| batch.run_with(options(stream))) {
            Err(Error::Conflict(..) | Error::ConflictUnproved(..)) if !is_apart => Ok(false),
            result => result.map(|()| true).map_err(cause),
        }
    })?;
    if copied {
        return Ok(());
    }
    // One field's destination is another's source or its indices, so all must be read first.
    let copied = |object| Ok::<_, Raise>(Bound::new(py, import(object)?)?.call_method0("copy")?);
    let [to, from] = asked
        .indices
        .map(|it| it.filter(|it| !is_list(it)).map(copied).transpose());
    let (held, mut asked) = ([to?, from?], *asked);
    asked.indices = [0, 1].map(|side| held[side].as_ref().or(asked.indices[side]));
    copy_one(dst, &copied(src)?, &asked, stream, true)
}

/// Does `copyto` for each pair, in a few GPU launches.
///
/// Nothing is written unless every pair is good and none writes what another
/// reads or writes. An error gives the pair's index. Any indices serve every pair.
#[pyfunction]
#[pyo3(signature = (dsts, srcs, *, casting="safe", axis=0, dst_index=None, src_index=None, skip_negative=false, stream=None))]
#[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
pub(crate) fn copyto_many<'py>(
    dsts: &Bound<PyAny>,
    srcs: &Bound<PyAny>,
    casting: &str,
    axis: isize,
    dst_index: Option<&Bound<'py, PyAny>>,
    src_index: Option<&Bound<'py, PyAny>>,
    skip_negative: bool,
    stream: Option<&Bound<PyAny>>,
) -> Result<()> {
    let (py, _call) = (dsts.py(), Call::begin()?);
    let handle = stream.map(given).transpose()?;
    let (dsts, srcs) = (listed(dsts)?, listed(srcs)?);
    let asked = &Asked::copy(casting, axis, [dst_index, src_index], skip_negative)?;
    let done = Pairs::new(&dsts, &srcs, asked, false, handle.is_some()).and_then(|mut pairs| {
        pairs.operands.claims.run(py, handle, |stream| {
            (pairs.batch.run_with(options(stream))).map_err(|it| renumber(it, &pairs.indices))
        })
    });
    or_in_trace(done, asked, &dsts, &srcs)
}

/// `copyto_many`, checked and planned once. It keeps its arrays alive.
#[pyclass(frozen, module = "restride")]
pub(crate) struct Batch {
    /// The batch borrows from the operands, so it comes first and is dropped first.
    planned: Option<(BatchPlan, restride::Batch<'static>)>,
    operands: Operands,
    indices: Vec<u32>,
}

#[pymethods]
impl Batch {
    #[new]
    #[pyo3(signature = (dsts, srcs, *, casting="safe", axis=0, dst_index=None, src_index=None, skip_negative=false))]
    fn new<'py>(
        dsts: &Bound<PyAny>,
        srcs: &Bound<PyAny>,
        casting: &str,
        axis: isize,
        dst_index: Option<&Bound<'py, PyAny>>,
        src_index: Option<&Bound<'py, PyAny>>,
        skip_negative: bool,
    ) -> Result<Self> {
        let (py, _call) = (dsts.py(), Call::begin()?);
        let (dsts, srcs) = (listed(dsts)?, listed(srcs)?);
        let asked = &Asked::copy(casting, axis, [dst_index, src_index], skip_negative)?;
        let Pairs {
            batch,
            operands,
            indices,
            ..
        } = Pairs::new(&dsts, &srcs, asked, true, false)?;
        let plan = py
            .detach(|| BatchPlan::new(&batch))
            .map_err(|it| renumber(it, &indices))?;
        let planned = Some((plan, batch));
        Ok(Self {
            planned,
            operands,
            indices,
        })
    }

    /// Does every copy, ordered as `copyto` orders one.
    #[pyo3(signature = (*, stream=None))]
    fn run(&self, py: Python, stream: Option<&Bound<PyAny>>) -> Result<()> {
        let _call = Call::begin()?;
        let handle = stream.map(given).transpose()?;
        // No lock is taken, since its holder could be gone in a forked child.
        self.operands.claims.run(py, handle, |stream| {
            let (plan, batch) = self.planned.as_ref().expect("only the drop takes it");
            // SAFETY: Python code keeps its own threads from racing, as with NumPy.
            unsafe { bindings::run_shared(plan, batch, options(stream)) }
                .map_err(|it| renumber(it, &self.indices))
        })
    }

    fn __traverse__(&self, visit: PyVisit) -> std::result::Result<(), PyTraverseError> {
        let mut objects = self
            .operands
            .kept
            .iter()
            .chain(self.operands.claims.objects());
        objects.try_for_each(|it| visit.call(it))
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        drop_detached(self.planned.take());
    }
}
