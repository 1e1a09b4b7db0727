//! The pairs of `copyto_many` and `Batch`, as a batch of the library's.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyString;
use restride::bindings::{FEW_PAIRS, push_moved};
use restride::{Batch, Error, Memory, View, ViewMut};

use crate::claims::Claims;
use crate::error::{Result, too_many};
use crate::frameworks::torch::Pattern;
use crate::frameworks::{Framework, Producer};
use crate::import::{import, import_for_batch};
use crate::operands::Operands;
use crate::steps::{Asked, Steps};

/// The items of a sequence.
pub(crate) fn listed<'py>(sequence: &Bound<'py, PyAny>) -> Result<Vec<Bound<'py, PyAny>>> {
    // A dictionary or a set has a length too, but no order that pairs its items.
    // SAFETY: it is a live object.
    if unsafe { pyo3::ffi::PySequence_Check(sequence.as_ptr()) } == 0
        || sequence.is_instance_of::<PyString>()
    {
        let class = sequence.get_type().name()?;
        Err(PyTypeError::new_err(format!(
            "expected a sequence of arrays, found {class}"
        )))?;
    }
    let mut items = Vec::new();
    (items.try_reserve_exact(sequence.len()?)).map_err(|_| too_many())?;
    for item in sequence.try_iter()? {
        items.push(item?);
    }
    Ok(items)
}

/// A batch with its operands. It borrows from them, so it comes first and is dropped first.
pub(crate) struct Pairs {
    pub(crate) batch: Batch<'static>,
    steps: Steps,
    pub(crate) operands: Operands,
    /// The index of the caller's pair behind each of the batch's.
    pub(crate) indices: Vec<u32>,
}

impl Pairs {
    /// Unless it `lasts`, the objects must outlive the result.
    pub(crate) fn new(
        dsts: &[Bound<PyAny>],
        srcs: &[Bound<PyAny>],
        asked: &Asked,
        lasts: bool,
        has_stream: bool,
    ) -> Result<Self> {
        if dsts.len() != srcs.len() {
            let (dsts, srcs) = (dsts.len(), srcs.len());
            Err(PyValueError::new_err(format!(
                "there are {dsts} destinations but {srcs} sources"
            )))?;
        }
        let mut operands = Operands::new(match lasts {
            true => Claims::lasting(dsts.len() > FEW_PAIRS),
            false => Claims::new(dsts.len() > FEW_PAIRS, has_stream),
        });
        let mut pairs = Self {
            batch: Batch::new(),
            // SAFETY: they and the batch go before the operands.
            steps: unsafe { Steps::new(asked, &mut operands) }?,
            operands,
            indices: Vec::new(),
        };
        let mut last = None;
        for (index, (dst, src)) in dsts.iter().zip(srcs).enumerate() {
            pairs.operands.claims.make_room()?;
            let added = if lasts {
                pairs.add_for_good(dst, src)
            } else {
                pairs.add(dst, src, &mut last)
            };
            added.map_err(|error| error.in_pair(dst.py(), index))?;
            let more = pairs.batch.len() - pairs.indices.len();
            pairs.indices.try_reserve(more).map_err(|_| too_many())?;
            pairs.indices.resize(pairs.batch.len(), index as u32);
        }
        Ok(pairs)
    }

    /// Adds a pair. `last` describes the one before, if that was of tensors on a GPU, with their memories.
    fn add(
        &mut self,
        dst: &Bound<PyAny>,
        src: &Bound<PyAny>,
        last: &mut Option<[(Pattern, Memory); 2]>,
    ) -> Result<()> {
        if let Some([to, from]) = last
            && let Some((dst_at, dst_by)) = to.0.advance(dst)?
            && let Some((src_at, src_by)) = from.0.advance(src)?
        {
            self.operands.claims.add_tensor(dst, dst_at, to.1, true)?;
            self.operands
                .claims
                .add_tensor(src, src_at, from.1, false)?;
            // SAFETY: both tensors are lent as the last two were, and have their layouts.
            return Ok(unsafe { push_moved(&mut self.batch, [dst_by, src_by]) }.map_err(cause)?);
        }
        *last = None;
        let Some((to, from)) = &self.operands.lend(dst, src)? else {
            return self.add_imported(dst, src);
        };
        // SAFETY: the views go into the batch, which goes before the operands and the objects.
        let (to, from) = unsafe { (to.view_mut()?, from.view()?) };
        let pattern = |object, memory| match Producer::of(object)? {
            Producer {
                framework: Framework::Torch,
                exchange: Some(exchange),
            } => Ok(Pattern::of(object, exchange, to.dtype())?.map(|pattern| (pattern, memory))),
            _ => Ok::<_, PyErr>(None),
        };
        if to.dtype() == from.dtype() && self.steps.is_bare() {
            *last = pattern(dst, to.memory())?
                .zip(pattern(src, from.memory())?)
                .map(Into::into);
        }
        self.push(to.rank(), to, &from)
    }

    /// Adds a pair that will run many times, and so must stay what the caller's objects show.
    fn add_for_good(&mut self, dst: &Bound<PyAny>, src: &Bound<PyAny>) -> Result<()> {
        let Some((to, from)) = &self.operands.lend(dst, src)? else {
            return self.add_imported(&import_for_batch(dst)?, &import_for_batch(src)?);
        };
        // SAFETY: the views go into the batch, which goes before the operands, which keep the objects.
        let (to, from) = unsafe { (to.view_mut()?, from.view()?) };
        self.operands.keep(dst.clone().unbind())?;
        self.operands.keep(src.clone().unbind())?;
        self.push(to.rank(), to, &from)
    }

    /// `rank` is that of the caller's destination.
    #[inline]
    fn push(&mut self, rank: usize, dst: ViewMut<'static>, src: &View<'static>) -> Result<()> {
        let axis = self.steps.admit(&dst, src, rank)?;
        Ok(self
            .steps
            .push(&mut self.batch, dst, src, axis)
            .map_err(cause)?)
    }

    fn add_imported(&mut self, dst: &Bound<PyAny>, src: &Bound<PyAny>) -> Result<()> {
        let to = import(dst)?;
        let rank = to.elements.rank();
        // SAFETY: the views go into the batch, which goes before the operands.
        for (to, from) in unsafe { self.operands.import(to, src, self.steps.casting, false) }? {
            self.push(rank, to, &from)?;
        }
        Ok(())
    }
}

/// The error without the index of a pair of the library's batch, which may not be the caller's.
pub(crate) fn cause(error: Error) -> Error {
    match error {
        Error::Pair(_, cause) => *cause,
        error => error,
    }
}

/// The error with the caller's `indices`.
pub(crate) fn renumber(error: Error, indices: &[u32]) -> Error {
    let own = |index: usize| indices[index] as usize;
    match error {
        Error::Pair(index, cause) => Error::Pair(own(index), cause),
        Error::Conflict(a, b) => Error::Conflict(own(a), own(b)),
        Error::ConflictUnproved(a, b) => Error::ConflictUnproved(own(a), own(b)),
        error => error,
    }
}
