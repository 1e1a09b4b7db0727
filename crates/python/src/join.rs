//! `concatenate`, `stack`, `pad` and `roll`.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use restride::bindings::FEW_PAIRS;
use restride::{Join, Padding, View, ViewMut};

use crate::arguments;
use crate::casting::Casting;
use crate::claims::Claims;
use crate::copy::{given, options};
use crate::element::Element;
use crate::error::Result;
use crate::exit::Call;
use crate::frameworks::numpy;
use crate::import::import;
use crate::operands::{Operands, is_list, number};
use crate::pairs::listed;

/// Writes to `dst` what `make` makes of the sources.
fn join(
    dst: &Bound<PyAny>,
    srcs: &[Bound<PyAny>],
    casting: &str,
    stream: Option<&Bound<PyAny>>,
    make: impl FnOnce(&ViewMut, Vec<View<'static>>) -> Result<Join<'static>>,
) -> Result<()> {
    let (casting, _call) = (Casting::parse(casting)?, Call::begin()?);
    let handle = stream.map(given).transpose()?;
    let (mut operands, mut views) = (
        Operands::new(Claims::new(srcs.len() > FEW_PAIRS, handle.is_some())),
        Vec::new(),
    );
    // SAFETY: the view goes before the operands, which keep the object.
    let (mut to, record) = operands.whole(dst, true, |side| unsafe { side.view_mut() })?;
    for src in srcs {
        let src = if is_list(src) {
            numpy::asarray(src)?
        } else {
            src.clone()
        };
        // SAFETY: as above.
        let (from, own) = operands.whole(&src, false, |side| unsafe { side.view() })?;
        if record.is_some() || own.is_some() {
            let [record, own] = [(record.clone(), to.dtype()), (own, from.dtype())]
                .map(|(record, dtype)| record.unwrap_or_else(|| dtype.into()));
            check_whole(&record, &own)?;
        }
        casting.check(to.dtype(), from.dtype())?;
        views.push(from);
    }
    let join = make(&to, views)?;
    operands.claims.run(dst.py(), handle, |stream| {
        to.cast_join_with(&join, options(stream))
    })
}

/// Fails unless a record's bytes can move as they are.
fn check_whole(to: &Element, from: &Element) -> PyResult<()> {
    match to.parts(from)?[..] {
        [part] if part.reversed == 1 && part.bytes == to.dtype.size() => Ok(()),
        _ => Err(PyTypeError::new_err(format!(
            "records are joined only if they are alike and have no gaps, unlike {} and {}",
            to.name(),
            from.name()
        ))),
    }
}

/// Writes `numpy.concatenate(srcs, axis)` to `dst`. All else is as in `copyto`.
#[pyfunction]
#[pyo3(signature = (dst, srcs, axis=0, *, casting="safe", stream=None))]
pub(crate) fn concatenate(
    dst: &Bound<PyAny>,
    srcs: &Bound<PyAny>,
    axis: isize,
    casting: &str,
    stream: Option<&Bound<PyAny>>,
) -> Result<()> {
    join(dst, &listed(srcs)?, casting, stream, |to, srcs| {
        Ok(Join::concatenate(srcs, arguments::axis(axis, to.rank())?)?)
    })
}

/// Writes `numpy.stack(srcs, axis)` to `dst`. All else is as in `copyto`.
#[pyfunction]
#[pyo3(signature = (dst, srcs, axis=0, *, casting="safe", stream=None))]
pub(crate) fn stack(
    dst: &Bound<PyAny>,
    srcs: &Bound<PyAny>,
    axis: isize,
    casting: &str,
    stream: Option<&Bound<PyAny>>,
) -> Result<()> {
    join(dst, &listed(srcs)?, casting, stream, |to, srcs| {
        Ok(Join::stack(srcs, arguments::axis(axis, to.rank())?)?)
    })
}

/// Writes `numpy.pad(src, widths, mode)` to `dst`. The mode is "constant", "edge", "reflect" or
/// "wrap", and `value` is the constant. All else is as in `copyto`.
#[pyfunction]
#[pyo3(
    signature = (dst, src, widths, mode="constant", value=None, *, casting="safe", stream=None),
    text_signature = "(dst, src, widths, mode='constant', value=0, *, casting='safe', stream=None)"
)]
pub(crate) fn pad(
    dst: &Bound<PyAny>,
    src: Bound<PyAny>,
    widths: &Bound<PyAny>,
    mode: &str,
    value: Option<&Bound<PyAny>>,
    casting: &str,
    stream: Option<&Bound<PyAny>>,
) -> Result<()> {
    join(dst, &[src], casting, stream, |to, mut srcs| {
        let padding = match (mode, value) {
            ("constant", None) => Padding::Constant(vec![0; to.dtype().size()]),
            ("constant", Some(value)) => {
                let element = &import(dst)?.element;
                // The other byte order, and types with no DLPack code, go by way of NumPy.
                let converted = || {
                    numpy::convert(value, element)?
                        .call_method0("tobytes")?
                        .extract()
                };
                Padding::Constant(number(value, element)?.map_or_else(converted, Ok)?)
            }
            ("edge", _) => Padding::Edge,
            ("reflect", _) => Padding::Reflect,
            ("wrap", _) => Padding::Wrap,
            _ => Err(PyValueError::new_err(format!(
                "the mode is \"constant\", \"edge\", \"reflect\" or \"wrap\", not {mode:?}"
            )))?,
        };
        Ok(Join::pad_bytes(
            srcs.remove(0),
            &pairs(widths, to.rank())?,
            padding,
        )?)
    })
}

/// Widths as NumPy takes them: one, a pair, or either for each axis.
fn pairs(widths: &Bound<PyAny>, rank: usize) -> PyResult<Vec<[usize; 2]>> {
    let rows = match arguments::ints(widths) {
        Ok(row) => vec![row],
        Err(_) => widths
            .try_iter()?
            .take(rank + 1)
            .map(|row| arguments::ints(&row?))
            .collect::<PyResult<_>>()?,
    };
    let pair = |row: &Vec<isize>| match row[..] {
        [both @ (0..)] => Ok([both as usize; 2]),
        [before @ (0..), after @ (0..)] => Ok([before as usize, after as usize]),
        _ => Err(PyValueError::new_err(format!(
            "expected one or two widths that are not negative, found {row:?}"
        ))),
    };
    let pairs = rows.iter().map(pair).collect::<PyResult<Vec<_>>>()?;
    Ok(if pairs.len() == 1 {
        pairs.repeat(rank)
    } else {
        pairs
    })
}

/// Writes `numpy.roll(src, shift, axis)` to `dst`. Each of the two is an integer or several. All
/// else is as in `copyto`.
#[pyfunction]
#[pyo3(signature = (dst, src, shift, axis, *, casting="safe", stream=None))]
pub(crate) fn roll(
    dst: &Bound<PyAny>,
    src: Bound<PyAny>,
    shift: &Bound<PyAny>,
    axis: &Bound<PyAny>,
    casting: &str,
    stream: Option<&Bound<PyAny>>,
) -> Result<()> {
    join(dst, &[src], casting, stream, |to, mut srcs| {
        let (shifts, axes) = (
            arguments::ints(shift)?,
            arguments::axes(arguments::ints(axis)?, to.rank())?,
        );
        let count = if shifts.len() == 1 {
            axes.len()
        } else {
            shifts.len()
        };
        if axes.len() != 1 && axes.len() != count {
            Err(PyValueError::new_err(format!(
                "there are {} shifts but {} axes",
                shifts.len(),
                axes.len()
            )))?;
        }
        let pairs = axes
            .into_iter()
            .cycle()
            .zip(shifts.into_iter().cycle())
            .take(count);
        Ok(Join::roll(srcs.remove(0), &Vec::from_iter(pairs))?)
    })
}
