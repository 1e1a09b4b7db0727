//! `copyto` and its batched forms.

use std::sync::Mutex;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use restride::{BatchPlan, Options};

use crate::arguments;
use crate::error::Result;
use crate::import::from_dlpack;
use crate::operand::{Operands, Pattern};

/// From this size on, a copy lets other Python threads run.
const LONG: usize = 128 << 10;

/// Copies `src` into `dst`, for any two DLPack objects of one dtype.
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
    let mut operands = Operands::default();
    // SAFETY: the views go before the operands.
    let (mut to, from) = unsafe { (operands.write(dst)?, operands.read(src)?) };
    run(dst.py(), &mut operands, stream, |options| {
        to.copy_with(&from, options)
    })
}

/// Does `copyto` for each pair, in a few GPU launches.
///
/// Nothing is written unless every pair is good and none writes what another
/// reads or writes. An error gives the pair's index.
#[pyfunction]
#[pyo3(signature = (dsts, srcs, *, stream=None))]
pub(crate) fn copyto_many(
    py: Python,
    dsts: Vec<Bound<PyAny>>,
    srcs: Vec<Bound<PyAny>>,
    stream: Option<&Bound<PyAny>>,
) -> Result<()> {
    let mut pairs = Pairs::new(py, &dsts, &srcs, |object| Ok(object.clone()))?;
    run(py, &mut pairs.operands, stream, |options| {
        pairs.batch.run_with(options)
    })
}

/// The batch borrows from the operands, so it comes first and is dropped first.
struct Pairs {
    batch: restride::Batch<'static>,
    operands: Operands,
}

impl Pairs {
    fn new<'py>(
        py: Python<'py>,
        dsts: &[Bound<'py, PyAny>],
        srcs: &[Bound<'py, PyAny>],
        wrap: impl Fn(&Bound<'py, PyAny>) -> Result<Bound<'py, PyAny>>,
    ) -> Result<Self> {
        if dsts.len() != srcs.len() {
            let (dsts, srcs) = (dsts.len(), srcs.len());
            Err(PyValueError::new_err(format!(
                "there are {dsts} destinations but {srcs} sources"
            )))?;
        }
        let mut pairs = Self {
            batch: restride::Batch::new(),
            operands: Operands::default(),
        };
        let mut last = None;
        for (index, (dst, src)) in dsts.iter().zip(srcs).enumerate() {
            let added = wrap(dst).and_then(|dst| pairs.add(&dst, &wrap(src)?, &mut last));
            added.map_err(|error| error.in_pair(py, index))??;
        }
        Ok(pairs)
    }

    /// Adds a pair. `last` describes the one before, with its bytes. The inner
    /// error is the batch's own, which names the pair already.
    fn add(
        &mut self,
        dst: &Bound<PyAny>,
        src: &Bound<PyAny>,
        last: &mut Option<(Pattern, Pattern, usize)>,
    ) -> Result<restride::Result<()>> {
        if let Some((to, from, bytes)) = last
            && let Some(dst_by) = to.advance(dst, true)?
            && let Some(src_by) = from.advance(src, false)?
        {
            self.operands.lend_again(dst, src, *bytes);
            // SAFETY: both tensors are lent as the last two were, and have their layouts.
            return Ok(unsafe { self.batch.push_moved(dst_by, src_by) });
        }
        // SAFETY: the views go into the batch, which goes before the operands.
        let (to, from) = unsafe { (self.operands.write(dst)?, self.operands.read(src)?) };
        let patterns =
            Pattern::of(dst, true, to.dtype())?.zip(Pattern::of(src, false, to.dtype())?);
        *last = patterns.map(|(dst, src)| (dst, src, to.byte_len()));
        Ok(self.batch.push(to, &from))
    }
}

/// `copyto_many`, checked and planned once. It keeps its arrays alive, which
/// must not be resized.
#[pyclass(frozen, module = "restride")]
pub(crate) struct Batch {
    pairs: Mutex<Pairs>,
    plan: BatchPlan,
}

#[pymethods]
impl Batch {
    #[new]
    fn new<'py>(
        py: Python<'py>,
        dsts: Vec<Bound<'py, PyAny>>,
        srcs: Vec<Bound<'py, PyAny>>,
    ) -> Result<Self> {
        // As arrays, which keep their storage if a tensor is given another.
        let wrap =
            |object: &Bound<'py, PyAny>| Ok(Bound::new(py, from_dlpack(object)?)?.into_any());
        let mut pairs = Pairs::new(py, &dsts, &srcs, wrap)?;
        let batch = &mut pairs.batch;
        let plan = py.detach(move || BatchPlan::new(batch))?;
        Ok(Self {
            pairs: Mutex::new(pairs),
            plan,
        })
    }

    /// Does every copy, ordered as `copyto` orders one.
    #[pyo3(signature = (*, stream=None))]
    fn run(&self, py: Python, stream: Option<&Bound<PyAny>>) -> Result<()> {
        let mut pairs = self
            .pairs
            .lock_py_attached(py)
            .unwrap_or_else(|error| error.into_inner());
        let Pairs { batch, operands } = &mut *pairs;
        operands.refresh(py)?;
        run(py, operands, stream, |options| {
            self.plan.run_with(batch, options)
        })
    }
}

/// Calls `work`, which copies between these operands, in its place among their streams.
fn run(
    py: Python,
    operands: &mut Operands,
    stream: Option<&Bound<PyAny>>,
    work: impl FnOnce(Options) -> restride::Result<()> + Send,
) -> Result<()> {
    let stream = stream.map(arguments::stream).transpose()?;
    operands.note_writes(py)?;
    let long = operands.bytes >= LONG;
    if operands
        .kinds
        .iter()
        .any(|kind| crate::gpu::needs_stream(kind.0, stream.is_some()))
    {
        return crate::gpu::run(py, operands, stream, long, work);
    }
    Ok(detach_if(py, long, || work(Options::new()))?)
}

pub(crate) fn detach_if<R: Send>(py: Python, long: bool, work: impl FnOnce() -> R + Send) -> R {
    if long { py.detach(work) } else { work() }
}
