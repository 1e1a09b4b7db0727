//! `copyto` and its batched forms.

use std::slice::from_ref;

use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit};
use restride::cuda::Stream;
use restride::{BatchPlan, Error, Options, bindings};

use crate::arguments;
use crate::array::drop_detached;
use crate::claims::Claims;
use crate::error::Result;
use crate::exit::Call;
use crate::frameworks::torch;
use crate::import::import;
use crate::operands::{Operands, Side, number};
use crate::pairs::{Pairs, cause, listed, renumber};

fn options(stream: Option<&Stream>) -> Options<'_> {
    stream.map_or(Options::new(), Options::from)
}

/// The handle of a `stream` argument.
fn given(stream: &Bound<PyAny>) -> PyResult<usize> {
    let handle = arguments::stream(stream)?;
    torch::note_stream(stream, handle).map(|()| handle)
}

/// Copies `src` into `dst`: arrays of any frameworks and one element type. `src` may be a number.
///
/// `src` broadcasts as in NumPy. With no `stream`, the copy is ordered after
/// both producers' queued work and before their later work, and host memory is
/// finished with on return. With one, it is queued there after their queued
/// work, pinned memory included, and the caller orders what comes later. Either
/// way the objects may be dropped at once.
#[pyfunction]
#[pyo3(signature = (dst, src, *, stream=None))]
pub(crate) fn copyto(
    dst: &Bound<PyAny>,
    src: &Bound<PyAny>,
    stream: Option<&Bound<PyAny>>,
) -> Result<()> {
    let _call = Call::begin()?;
    let done = copy_one(dst, src, stream);
    or_in_trace(done, from_ref(dst), from_ref(src))
}

/// A trace refuses our copies before they write, and PyTorch may then do them itself.
#[inline]
fn or_in_trace(done: Result<()>, dsts: &[Bound<PyAny>], srcs: &[Bound<PyAny>]) -> Result<()> {
    if done.is_err() && torch::copy_in_trace(dsts, srcs)? {
        return Ok(());
    }
    done
}

#[inline]
fn copy_one(dst: &Bound<PyAny>, src: &Bound<PyAny>, stream: Option<&Bound<PyAny>>) -> Result<()> {
    let (py, handle) = (dst.py(), stream.map(given).transpose()?);
    let mut operands = Operands::new(Claims::new(false, handle.is_some()));
    if let Some((to, from)) = &operands.lend(dst, src)? {
        return operands.claims.run(py, handle, |stream| {
            // SAFETY: the views go before the operands and the objects.
            let mut to = unsafe { to.view_mut() };
            // SAFETY: as above.
            let from = unsafe { from.view() };
            // To move them out would copy a kilobyte each.
            let (to, from) = (
                to.as_mut().map_err(|it| it.clone())?,
                from.as_ref().map_err(Clone::clone)?,
            );
            to.copy_with(from, options(stream))
        });
    }
    let to = import(dst)?;
    if let Some(bytes) = number(src, &to.element)? {
        operands.add_array(py, &to, true)?;
        let fill = |stream: Option<&Stream>| {
            // SAFETY: the view goes before the operands and the array.
            let dst = &mut unsafe { Side::Array(&to).view_mut() }?;
            bindings::fill_bytes(dst, &bytes, options(stream))
        };
        return operands.claims.run(py, handle, fill);
    }
    // SAFETY: the views go before the operands.
    let mut pairs = unsafe { operands.import(to, src) }?;
    let copied = operands.claims.run(py, handle, |stream| {
        if let [(to, from)] = &mut pairs[..] {
            return to.copy_with(from, options(stream)).map(|()| true);
        }
        let mut batch = restride::Batch::new();
        let pushed = pairs
            .into_iter()
            .try_for_each(|(to, from)| batch.push(to, &from));
        match pushed.and_then(|()| batch.run_with(options(stream))) {
            Err(Error::Conflict(..) | Error::ConflictUnproved(..)) => Ok(false),
            result => result.map(|()| true).map_err(cause),
        }
    })?;
    if copied {
        return Ok(());
    }
    // One field's source is another's destination, so all must be read first.
    copy_one(
        dst,
        &Bound::new(py, import(src)?)?.call_method0("copy")?,
        stream,
    )
}

/// Does `copyto` for each pair, in a few GPU launches.
///
/// Nothing is written unless every pair is good and none writes what another
/// reads or writes. An error gives the pair's index.
#[pyfunction]
#[pyo3(signature = (dsts, srcs, *, stream=None))]
pub(crate) fn copyto_many(
    dsts: &Bound<PyAny>,
    srcs: &Bound<PyAny>,
    stream: Option<&Bound<PyAny>>,
) -> Result<()> {
    let (py, _call) = (dsts.py(), Call::begin()?);
    let handle = stream.map(given).transpose()?;
    let (dsts, srcs) = (listed(dsts)?, listed(srcs)?);
    let done = Pairs::new(&dsts, &srcs, false, handle.is_some()).and_then(|mut pairs| {
        pairs.operands.claims.run(py, handle, |stream| {
            (pairs.batch.run_with(options(stream))).map_err(|it| renumber(it, &pairs.indices))
        })
    });
    or_in_trace(done, &dsts, &srcs)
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
    fn new(dsts: &Bound<PyAny>, srcs: &Bound<PyAny>) -> Result<Self> {
        let (py, _call) = (dsts.py(), Call::begin()?);
        let (dsts, srcs) = (listed(dsts)?, listed(srcs)?);
        let Pairs {
            batch,
            operands,
            indices,
        } = Pairs::new(&dsts, &srcs, true, false)?;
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
