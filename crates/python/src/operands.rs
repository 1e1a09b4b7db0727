//! Turns a destination and a source of any kind into views for the library.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyComplex, PyFloat, PyInt, PyList, PyRange, PyString, PyTuple};
use restride::{DType, Index, SharedArray, View, ViewMut, bindings};

use crate::array::Array;
use crate::casting::Casting;
use crate::claims::{Claims, Worker};
use crate::element::{Element, Part};
use crate::error::{Result, too_many};
use crate::frameworks::found::Found;
use crate::frameworks::{Framework, Producer, cupy, numpy, torch};
use crate::import::{import, import_for_batch};
use crate::scalar;

/// One side of a pair, of a plain type.
pub(crate) enum Side<'a> {
    /// The elements of a framework's own array.
    Found(Found, Framework),
    Array(&'a Array),
}

impl<'a> Side<'a> {
    /// `None` for an object that must be imported as an array first.
    #[inline]
    fn of(object: &'a Bound<PyAny>) -> Result<Option<Self>> {
        let Producer {
            framework,
            exchange,
        } = Producer::of(object)?;
        let found = match framework {
            Framework::Torch => torch::describe(object, exchange)?,
            Framework::NumPy => numpy::describe(object)?,
            Framework::CuPy => cupy::describe(object)?,
            _ => {
                let array = object.cast::<Array>().ok().map(Bound::get);
                return Ok(array
                    .filter(|array| array.element.is_plain())
                    .map(Self::Array));
            }
        };
        Ok(found
            .element
            .is_plain()
            .then_some(Self::Found(found, framework)))
    }

    /// # Safety
    /// The view must not outlive the side's object, nor the claims that it was added to.
    #[inline(always)]
    pub(crate) unsafe fn view<'v>(&self) -> restride::Result<View<'v>> {
        // SAFETY: the object keeps the memory during the call, and the claims do for queued
        // work. Python code keeps its own threads from racing, as with NumPy.
        unsafe {
            match self {
                Self::Found(it, _) => {
                    View::from_raw(it.first as _, it.layout()?, it.element.dtype, it.memory)
                }
                Self::Array(array) if array.is_lent() => {
                    let it = &array.elements;
                    View::from_raw(array.base(), it.layout().clone(), it.dtype(), it.memory())
                }
                Self::Array(array) => Ok((*std::ptr::from_ref(*array)).elements.view()),
            }
        }
    }

    /// # Safety
    /// The same, and it must have been added as a destination.
    #[inline(always)]
    pub(crate) unsafe fn view_mut<'v>(&self) -> restride::Result<ViewMut<'v>> {
        // SAFETY: as above, and a destination is writable.
        unsafe {
            match self {
                Self::Found(it, _) => {
                    ViewMut::from_raw(it.first as _, it.layout()?, it.element.dtype, it.memory)
                }
                Self::Array(array) if array.is_lent() => {
                    let it = &array.elements;
                    ViewMut::from_raw(array.base(), it.layout().clone(), it.dtype(), it.memory())
                }
                Self::Array(array) => bindings::view_mut(&(*std::ptr::from_ref(*array)).elements),
            }
        }
    }
}

/// The operands of one call.
pub(crate) struct Operands {
    pub(crate) claims: Claims,
    /// What keeps the memory of views that the caller's own objects do not.
    pub(crate) kept: Vec<Py<PyAny>>,
}

fn check_writable(read_only: Option<&str>) -> PyResult<()> {
    read_only.map_or(Ok(()), |why| {
        Err(PyValueError::new_err(format!(
            "the destination is read-only: {why}"
        )))
    })
}

impl Operands {
    #[inline]
    pub(crate) fn new(claims: Claims) -> Self {
        let kept = Vec::new();
        Self { claims, kept }
    }

    /// Adds a pair by the quickest way, if it is of arrays of ours, PyTorch, NumPy or CuPy, of plain types.
    #[inline(always)]
    pub(crate) fn lend<'a>(
        &mut self,
        dst: &'a Bound<PyAny>,
        src: &'a Bound<PyAny>,
    ) -> Result<Option<(Side<'a>, Side<'a>)>> {
        let Some(mut to) = Side::of(dst)? else {
            return Ok(None);
        };
        let Some(mut from) = Side::of(src)? else {
            return Ok(None);
        };
        // NumPy queues no work, so between its arrays it does not matter what is pinned.
        let is_numpy = |side: &Side| matches!(side, Side::Found(_, Framework::NumPy));
        let asks = self.claims.has_stream() || !(is_numpy(&to) && is_numpy(&from));
        self.add(&mut to, dst, true, asks)?;
        self.add(&mut from, src, false, asks)?;
        Ok(Some((to, from)))
    }

    /// Adds a side. If it `asks`, the driver says what kind of memory the host's is.
    #[inline]
    fn add(
        &mut self,
        side: &mut Side,
        object: &Bound<PyAny>,
        writes: bool,
        asks: bool,
    ) -> Result<()> {
        let (found, framework) = match side {
            Side::Found(found, framework) => (found, *framework),
            Side::Array(array) => return Ok(self.add_array(object.py(), array, writes)?),
        };
        if writes {
            check_writable(found.read_only)?;
            self.claims.add_bytes(
                found
                    .shape
                    .iter()
                    .fold(found.element.dtype.size(), |bytes, &n| {
                        bytes.saturating_mul(n)
                    }),
            );
        }
        if asks {
            found.relabel()?;
        }
        match framework {
            Framework::Torch => {
                self.claims.follow(object)?;
                self.claims
                    .add_tensor(object, found.first, found.memory, writes)?
            }
            _ => (self.claims).add_owner(
                object,
                found.first,
                found.memory,
                found.allocation.take(),
                Worker::CuPy,
            ),
        }
        Ok(())
    }

    pub(crate) fn add_array(&mut self, py: Python, array: &Array, writes: bool) -> PyResult<()> {
        if writes {
            check_writable(array.read_only)?;
            self.claims.add_bytes(array.elements.byte_len());
        }
        self.claims.add_array(py, array, writes)
    }

    /// Adds an operand that is not taken apart into fields, and returns what `view` makes of it. If
    /// its type has fields or no DLPack code, it is so many bytes, and that type is returned too.
    pub(crate) fn whole<R>(
        &mut self,
        object: &Bound<PyAny>,
        writes: bool,
        view: fn(&Side) -> restride::Result<R>,
    ) -> Result<(R, Option<Element>)> {
        let Some(mut side) = Side::of(object)? else {
            let array = import(&if self.claims.lasts() {
                import_for_batch(object)?
            } else {
                object.clone()
            })?;
            let (py, number) = (object.py(), array.element.number());
            let mut plain = array.with(
                py,
                array
                    .elements
                    .with_dtype(number.unwrap_or(array.element.dtype))?,
            );
            plain.element = plain.elements.dtype().into();
            let (view, _) = self.whole(Bound::new(py, plain)?.as_any(), writes, view)?;
            return Ok((view, number.is_none().then(|| array.element.clone())));
        };
        self.add(&mut side, object, writes, true)?;
        self.keep(object.clone().unbind())?;
        Ok((view(&side)?, None))
    }

    /// Adds any pair, and returns its views: several, if fields must be copied one by one. Numbers are
    /// left as they are if the pair `rescales`.
    ///
    /// # Safety
    /// They must not outlive the operands.
    pub(crate) unsafe fn import<'v>(
        &mut self,
        to: Array,
        src: &Bound<PyAny>,
        casting: Casting,
        rescales: bool,
    ) -> Result<Vec<(ViewMut<'v>, View<'v>)>> {
        let py = src.py();
        self.add_array(py, &to, true)?;
        let from = match source(src, &to.element) {
            // Numbers that the destination's type cannot hold are cast from their own.
            _ if rescales && (is_python_number(src) || is_list(src)) => {
                import(&numpy::asarray(src)?)
            }
            Err(_)
                if casting == Casting::Unsafe
                    && (is_python_number(src) || is_list(src) || numpy::is_scalar(src)?) =>
            {
                import(&numpy::asarray(src)?)
            }
            from => from,
        }?;
        self.add_array(py, &from, false)?;
        if rescales {
            to.element.check_number().and(from.element.check_number())?;
        }
        // SAFETY: a view borrows only its array's storage or origin, which `keep` holds
        // until the operands go. The first of each two is a destination.
        let views = |to: &Array, from: &Array| unsafe {
            Ok((Side::Array(to).view_mut()?, Side::Array(from).view()?))
        };
        let part_views = |part: Part| {
            if part.reversed > 1 && casting == Casting::No {
                Err(PyTypeError::new_err(
                    "cannot change the byte order with casting=\"no\"",
                ))?;
            }
            let dst = to.with(py, bytes_of(&to.elements, part.dst, part, false)?);
            let src = bytes_of(&from.elements, part.src, part, part.reversed > 1)?;
            views(&dst, &from.with(py, src))
        };
        let typed = |array: &Array, dtype| {
            array
                .elements
                .with_dtype(dtype)
                .map(|it| array.with(py, it))
        };
        let pairs = match to.element.number().zip(from.element.number()) {
            Some((dst, src)) => {
                views(&typed(&to, dst)?, &typed(&from, src)?).map(|pair| vec![pair])
            }
            None => (to.element.parts(&from.element)?.into_iter().map(part_views)).collect(),
        };
        for array in [to, from] {
            let keeper = match &array.origin {
                Some(origin) if array.is_lent() => origin.clone_ref(py).into_any(),
                _ => Py::new(py, array)?.into_any(),
            };
            self.keep(keeper)?;
        }
        pairs
    }

    pub(crate) fn keep(&mut self, object: Py<PyAny>) -> PyResult<()> {
        self.kept.try_reserve(1).map_err(|_| too_many())?;
        self.kept.push(object);
        Ok(())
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

/// The bytes of `value` as one element, if it is a number and that type is plain.
pub(crate) fn number(value: &Bound<PyAny>, element: &Element) -> PyResult<Option<Vec<u8>>> {
    if !element.is_plain() || value.is_instance_of::<Array>() {
        return Ok(None);
    }
    if is_python_number(value) {
        return scalar::encode(value, element.dtype).map(Some);
    }
    if !numpy::is_scalar(value)? {
        return Ok(None);
    }
    // A scalar of the very type keeps its bits.
    let own = Element::of(&value.getattr("dtype")?)?;
    Ok(Some(match own.is_plain() && own.dtype == element.dtype {
        true => value.call_method0("tobytes")?.extract()?,
        false => scalar::encode(&value.call_method0("item")?, element.dtype)?,
    }))
}

pub(crate) fn is_list(value: &Bound<PyAny>) -> bool {
    value.is_instance_of::<PyList>()
        || value.is_instance_of::<PyTuple>()
        || value.is_instance_of::<PyRange>()
}

pub(crate) fn is_python_number(value: &Bound<PyAny>) -> bool {
    value.is_instance_of::<PyFloat>()
        || value.is_instance_of::<PyInt>()
        || value.is_instance_of::<PyComplex>()
}

/// `value` as an array. Scalars and lists take the destination's type.
fn source(value: &Bound<PyAny>, element: &Element) -> Result<Array> {
    if let Some(bytes) = number(value, element)? {
        let bytes = restride::Array::from_vec(bytes, &[element.dtype.size()])?.into_dyn();
        let elements = bytes.into_shared().with_dtype(element.dtype)?.squeeze();
        return Ok(Array::owning(elements, element.clone()));
    }
    let is_text = value.is_instance_of::<PyString>() || value.is_instance_of::<PyBytes>();
    if is_list(value)
        || (!element.is_plain() && (is_text || is_python_number(value) || numpy::is_scalar(value)?))
    {
        return import(&numpy::convert(value, element)?);
    }
    import(value)
}
