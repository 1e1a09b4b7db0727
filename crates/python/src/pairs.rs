//! Turns a destination and a source of any kind into views for the library.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyComplex, PyFloat, PyInt, PyList, PyTuple};
use restride::{Batch, DType, Description, Index, Memory, SharedArray, View, ViewMut};

use crate::array::Array;
use crate::claims::{Claims, Worker};
use crate::element::{Element, Part};
use crate::error::Result;
use crate::frameworks::found::Found;
use crate::frameworks::torch::Pattern;
use crate::frameworks::{Framework, Producer, cupy, numpy, torch};
use crate::import::{import, relabel};
use crate::scalar;

/// Up to this many pairs, a batch keeps its tensors as a single copy does.
const FEW: usize = 4;

/// The operands of one call.
///
/// Its views have a lifetime of the caller's choice. They must not outlive it, nor the
/// objects that it was given.
pub(crate) struct Operands {
    pub(crate) claims: Claims,
    /// The arrays that views borrow.
    #[expect(clippy::vec_box, reason = "views point into them")]
    pub(crate) arrays: Vec<Box<Array>>,
    has_stream: bool,
}

/// One side of a pair, as its framework describes it.
struct Direct {
    found: Found,
    framework: Framework,
    allocation: Option<std::ops::Range<usize>>,
}

/// `None` for an object that must be imported as an array first.
#[inline]
fn direct(object: &Bound<PyAny>) -> Result<Option<Direct>> {
    let Producer {
        framework,
        exchange,
    } = Producer::of(object)?;
    let (found, allocation) = match framework {
        Framework::Torch => (torch::describe(object, exchange)?, None),
        Framework::NumPy => (numpy::describe(object)?, None),
        Framework::CuPy => cupy::describe(object).map(|(found, it)| (found, Some(it)))?,
        _ => return Ok(None),
    };
    Ok(found.element.is_plain().then_some(Direct {
        found,
        framework,
        allocation,
    }))
}

fn check_writable(read_only: Option<&str>) -> PyResult<()> {
    read_only.map_or(Ok(()), |why| {
        Err(PyValueError::new_err(format!(
            "the destination is read-only: {why}"
        )))
    })
}

/// # Safety
/// The memory must stay for as long as the view and its work.
#[inline]
unsafe fn raw_view<'a>(it: Description) -> restride::Result<View<'a>> {
    // SAFETY: the caller's duty. Python code keeps its own threads from racing, as with NumPy.
    unsafe { View::from_raw(it.base, it.layout, it.dtype, it.memory) }
}

/// # Safety
/// The same, and it must be writable.
#[inline]
unsafe fn raw_view_mut<'a>(it: Description) -> restride::Result<ViewMut<'a>> {
    // SAFETY: as above.
    unsafe { ViewMut::from_raw(it.base, it.layout, it.dtype, it.memory) }
}

impl Operands {
    pub(crate) fn new(many: bool, has_stream: bool) -> Self {
        Self {
            claims: Claims::new(many, has_stream),
            arrays: Vec::new(),
            has_stream,
        }
    }

    /// The views of a pair of PyTorch, NumPy or CuPy arrays of plain types, by the quickest way.
    ///
    /// # Safety
    /// See the type.
    #[inline]
    pub(crate) unsafe fn lend<'a>(
        &mut self,
        dst: &Bound<PyAny>,
        src: &Bound<PyAny>,
    ) -> Result<Option<(ViewMut<'a>, View<'a>)>> {
        let Some(mut to) = direct(dst)? else {
            return Ok(None);
        };
        let Some(mut from) = direct(src)? else {
            return Ok(None);
        };
        check_writable(to.found.read_only)?;
        // NumPy queues no work, so between its arrays it does not matter what is pinned.
        let only_numpy = [to.framework, from.framework] == [Framework::NumPy; 2];
        for (side, object, writes) in [(&mut to, dst, true), (&mut from, src, false)] {
            let it = &mut side.found.description;
            if self.has_stream || !only_numpy {
                relabel(it)?;
            }
            match side.framework {
                Framework::Torch => {
                    self.claims
                        .add_tensor(object, it.base as usize, it.memory, writes)?
                }
                _ => (self.claims).add_owner(
                    object,
                    it.base as usize,
                    it.memory,
                    side.allocation.take(),
                    Worker::CuPy,
                ),
            }
        }
        self.claims.bytes = self
            .claims
            .bytes
            .saturating_add(to.found.description.layout.byte_len());
        // SAFETY: the objects keep the memory during the call, and the claims do for queued work.
        Ok(Some(unsafe {
            (
                raw_view_mut(to.found.description)?,
                raw_view(from.found.description)?,
            )
        }))
    }

    /// The views of any pair: several, if fields must be copied one by one.
    ///
    /// # Safety
    /// See the type, but the objects may go.
    pub(crate) unsafe fn import<'a>(
        &mut self,
        dst: &Bound<PyAny>,
        src: &Bound<PyAny>,
    ) -> Result<Vec<(ViewMut<'a>, View<'a>)>> {
        let (py, to) = (dst.py(), import(dst)?);
        check_writable(to.read_only)?;
        let from = source(src, &to.element)?;
        self.claims.add_array(py, &to, true)?;
        self.claims.add_array(py, &from, false)?;
        self.claims.bytes = self.claims.bytes.saturating_add(to.elements.byte_len());
        let mut pairs = Vec::new();
        if to.element.is_plain() && from.element.is_plain() {
            pairs.push((to, from));
        } else {
            for part in to.element.parts(&from.element)? {
                let flip = part.reversed > 1;
                pairs.push((
                    to.with(py, bytes_of(&to.elements, part.dst, part, false)?),
                    from.with(py, bytes_of(&from.elements, part.src, part, flip)?),
                ));
            }
        }
        let mut views = Vec::new();
        for (to, from) in pairs {
            let [to, from] = [to, from].map(|array| {
                self.arrays.push(Box::new(array));
                // SAFETY: the box stays until the operands go, and its contents do not move.
                unsafe { &*std::ptr::from_ref::<Array>(&self.arrays[self.arrays.len() - 1]) }
            });
            // SAFETY: the destination is writable, the claims keep lent memory for queued
            // work, and Python code keeps its own threads from racing.
            views.push(unsafe {
                (
                    if to.is_lent() {
                        raw_view_mut(to.description())
                    } else {
                        to.elements.view_mut_unchecked()
                    }?,
                    if from.is_lent() {
                        raw_view(from.description())?
                    } else {
                        from.elements.view()
                    },
                )
            });
        }
        Ok(views)
    }
}

/// A part of each element, from `offset`, as two further axes: its groups and their bytes.
fn bytes_of(
    elements: &SharedArray,
    offset: usize,
    part: Part,
    flip: bool,
) -> restride::Result<SharedArray> {
    let rank = elements.rank();
    let bytes = elements.unsqueeze(rank)?.with_dtype(DType::U8)?;
    let bytes = bytes.slice(&[Index::Ellipsis, (offset..offset + part.bytes).into()])?;
    let groups = bytes.reshape(
        &[
            elements.shape(),
            &[part.bytes / part.reversed, part.reversed],
        ]
        .concat(),
    )?;
    if flip {
        groups.flip(rank + 1)
    } else {
        Ok(groups)
    }
}

/// `value` as an array. Numbers and lists take the destination's type.
fn source(value: &Bound<PyAny>, element: &Element) -> Result<Array> {
    let is_number = value.is_instance_of::<PyFloat>()
        || value.is_instance_of::<PyInt>()
        || value.is_instance_of::<PyComplex>();
    let is_list = value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>();
    if is_number && element.is_plain() {
        return scalar_array(value, element);
    }
    if is_number || is_list {
        return import(&numpy::convert(value, element)?);
    }
    if value.is_instance_of::<Array>() || !numpy::is_scalar(value)? {
        return import(value);
    }
    let exact = import(&numpy::asarray(value)?)?;
    match element.parts(&exact.element) {
        Ok(_) => Ok(exact),
        Err(_) if element.is_plain() => scalar_array(&value.call_method0("item")?, element),
        Err(_) => import(&numpy::convert(value, element)?),
    }
}

/// A number as an array of rank 0, of a plain type.
pub(crate) fn scalar_array(value: &Bound<PyAny>, element: &Element) -> Result<Array> {
    let bytes = restride::Array::from_vec(
        scalar::encode(value, element.dtype)?,
        &[element.dtype.size()],
    )?;
    let elements = bytes
        .into_dyn()
        .into_shared()
        .with_dtype(element.dtype)?
        .squeeze();
    Ok(Array::owning(elements, element.clone()))
}

/// A batch with its operands. It borrows from them, so it comes first and is dropped first.
pub(crate) struct Pairs {
    pub(crate) batch: Batch<'static>,
    pub(crate) operands: Operands,
    /// The index of the caller's pair behind each of the batch's.
    pub(crate) indices: Vec<usize>,
}

impl Pairs {
    /// Unless they are `imported`, the objects must outlive the result.
    pub(crate) fn new(
        dsts: &[Bound<PyAny>],
        srcs: &[Bound<PyAny>],
        imported: bool,
        has_stream: bool,
    ) -> Result<Self> {
        if dsts.len() != srcs.len() {
            let (dsts, srcs) = (dsts.len(), srcs.len());
            Err(PyValueError::new_err(format!(
                "there are {dsts} destinations but {srcs} sources"
            )))?;
        }
        let mut pairs = Self {
            batch: Batch::new(),
            operands: Operands::new(dsts.len() > FEW, has_stream),
            indices: Vec::new(),
        };
        let mut last = None;
        for (index, (dst, src)) in dsts.iter().zip(srcs).enumerate() {
            let added = if imported {
                pairs.add_imported(dst, src)
            } else {
                pairs.add(dst, src, &mut last)
            };
            added.map_err(|error| error.in_pair(dst.py(), index))?;
            pairs.indices.resize(pairs.batch.len(), index);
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
            return Ok(unsafe { self.batch.push_moved(dst_by, src_by) }.map_err(cause)?);
        }
        *last = None;
        // SAFETY: the views go into the batch, which goes before the operands and the objects.
        let Some((to, from)) = (unsafe { self.operands.lend(dst, src) })? else {
            return self.add_imported(dst, src);
        };
        let pattern = |object, memory| match Producer::of(object)? {
            Producer {
                framework: Framework::Torch,
                exchange: Some(exchange),
            } => Ok(Pattern::of(object, exchange, to.dtype())?.map(|pattern| (pattern, memory))),
            _ => Ok::<_, PyErr>(None),
        };
        *last = pattern(dst, to.memory())?
            .zip(pattern(src, from.memory())?)
            .map(Into::into);
        Ok(self.batch.push(to, &from).map_err(cause)?)
    }

    fn add_imported(&mut self, dst: &Bound<PyAny>, src: &Bound<PyAny>) -> Result<()> {
        // SAFETY: the views go into the batch, which goes before the operands.
        for (to, from) in unsafe { self.operands.import(dst, src) }? {
            self.batch.push(to, &from).map_err(cause)?;
        }
        Ok(())
    }
}

/// The error without the index of a pair of the library's batch, which may not be the caller's.
pub(crate) fn cause(error: restride::Error) -> restride::Error {
    match error {
        restride::Error::Pair(_, cause) => *cause,
        error => error,
    }
}

/// The error with the caller's `indices`.
pub(crate) fn renumber(error: restride::Error, indices: &[usize]) -> restride::Error {
    match error {
        restride::Error::Pair(index, cause) => restride::Error::Pair(indices[index], cause),
        restride::Error::Conflict(a, b) => restride::Error::Conflict(indices[a], indices[b]),
        error => error,
    }
}
