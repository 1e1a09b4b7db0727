//! Validates an operation, and lowers it to a map.

use restride_layout::Axes;
use restride_layout::convert::{Conversion, Number};

use super::Operands;
use crate::error::unexpected;
use crate::problem::{
    DST, DST_INDEX, Elements, Indexed, Lookup, Map, OFFSET, Problem, SCALE, SRC, Shifts, axis_of,
    broadcast, check_broadcast, fits_isize,
};
use crate::view::{Raw, Side, check_dtype};
use crate::{DType, Error, Layout, LayoutError, Result};

/// What a valid operation comes to.
#[expect(clippy::large_enum_variant, reason = "there is one at a time")]
pub(crate) enum Lowered {
    /// It writes nothing.
    Empty,
    /// It is `copy_from`, whose own validation is still to come.
    Copy,
    /// With the shifts from index zero.
    Map(Map, Shifts<4>),
}

/// The type of a scale or of indices, if it is one number that `suits`.
fn number_of(raw: &Raw, expected: &str, suits: impl Fn(Number) -> bool) -> Result<Number> {
    match raw.dtype.number() {
        Some((number, false)) if raw.dtype.lanes() == 1 && !raw.dtype.swapped && suits(number) => {
            Ok(number)
        }
        _ => Err(unexpected(expected, raw.dtype)),
    }
}

impl Operands<'_> {
    /// What becomes of each number, and how many of those an element has.
    fn elements(&self) -> Result<(Elements, usize)> {
        let ([dst, src], rescales) = (
            self.ends().map(|side| side.raw.dtype),
            self.rules.factors.is_some(),
        );
        if !self.rules.converts || (dst == src && !rescales) {
            return check_dtype(dst, src).map(|()| (Elements::Bits(dst.size()), 1));
        }
        let refused = |why| Error::Conversion(dst, src, why);
        let ((to, is_complex), (from, was_complex)) = (dst.number().zip(src.number())).ok_or_else(|| {
            refused("only bool, integers, float16 to float64, bfloat16, e4m3fn, e5m2, complex64 and complex128 convert")
        })?;
        if dst.lanes() != src.lanes() {
            return Err(refused("they have different numbers of lanes"));
        }
        if was_complex && !is_complex {
            return Err(refused("the imaginary part would be lost"));
        }
        if was_complex
            && (self.sides[OFFSET].is_some() || self.rules.factors.is_some_and(|it| it[1] != 0.0))
        {
            return Err(refused("complex numbers take a scale, but no offset"));
        }
        let factor = |at: usize| {
            self.sides[at].map_or(Ok(Number::F64), |side| {
                number_of(
                    side.raw,
                    "a scale and an offset of real numbers in this machine's byte order",
                    |_| true,
                )
            })
        };
        let conversion = Conversion {
            numbers: [to, from],
            swapped: [dst.swapped, src.swapped],
            rescales,
            to_complex: is_complex && !was_complex,
        };
        Ok((
            Elements::Converted(conversion, [factor(SCALE)?, factor(OFFSET)?]),
            dst.lanes() << usize::from(was_complex),
        ))
    }

    /// The shape that all but the indexed sides have, or broadcast to.
    #[inline]
    pub(super) fn shape(&self) -> Axes<usize> {
        let mut shape = Axes::from_iter(self.ends()[DST].raw.layout.shape().iter().copied());
        if let Some(indices) = self.sides[DST_INDEX] {
            shape[self.rules.axes[DST]] = indices.raw.layout.len();
        }
        shape
    }

    /// Each side's lookup, once the indices are known to suit the shapes.
    fn lookups(&self, axis: usize) -> Result<[Option<Lookup>; 2]> {
        let (layouts, mut lookups) = (self.ends().map(|side| &side.raw.layout), [None; 2]);
        let rank = layouts[DST].rank();
        for (side, indices) in self
            .from(DST_INDEX)
            .map(|(at, indices)| (at - DST_INDEX, indices.raw))
        {
            if self.rules.axes[side] != axis {
                return Err(unexpected(
                    format_args!("both sides' indices on axis {axis}"),
                    format_args!("axis {}", self.rules.axes[side]),
                ));
            }
            if axis >= rank {
                return Err(LayoutError::AxisOutOfRange { axis, rank }.into());
            }
            if layouts[side].rank() != rank {
                return Err(unexpected(
                    format_args!("an indexed source of rank {rank}, as the destination has"),
                    layouts[side],
                ));
            }
            let suits = |number| [Number::I32, Number::U32, Number::I64].contains(&number);
            let number = number_of(indices, "indices of type int32, uint32 or int64", suits)?;
            let &[stride] = indices.layout.byte_strides() else {
                return Err(unexpected("indices with one axis", &indices.layout));
            };
            let places =
                self.sides[DST_INDEX].map_or(layouts[DST].shape()[axis], |it| it.raw.layout.len());
            if indices.layout.len() != places {
                return Err(unexpected(
                    format_args!("{places} indices for axis {axis}"),
                    indices.layout.len(),
                ));
            }
            lookups[side] = Some(Lookup {
                number,
                stride,
                slices: layouts[side].shape()[axis],
            });
        }
        Ok(lookups)
    }

    /// The layout of an operand over [`Operands::shape`], but with all its slices if it is indexed.
    pub(super) fn spread(&self, at: usize, side: Side, shape: &[usize]) -> Result<Layout> {
        let mut shape = Axes::from_iter(shape.iter().copied());
        if at <= SRC && self.sides[DST_INDEX + at].is_some() {
            shape[self.rules.axes[at]] = side.raw.layout.shape()[self.rules.axes[at]];
        }
        broadcast(at, &side.raw.layout, &shape)
    }

    pub(crate) fn lower(&self) -> Result<Lowered> {
        let (elements, parts) = self.elements()?;
        if let Some((_, side)) = self
            .from(DST)
            .find(|(_, side)| side.raw.memory.needs_gpu() && !cfg!(feature = "cuda"))
        {
            return Err(Error::NoCuda(side.raw.memory));
        }
        let axis = self.indexed().map(|it| it.0);
        let lookups = match (axis, elements) {
            (Some(axis), _) => self.lookups(axis)?,
            (None, Elements::Bits(_)) => return Ok(Lowered::Copy),
            (None, _) => [None; 2],
        };
        let raws = [DST, SRC, SCALE, OFFSET].map(|at| self.sides[at].map(|side| side.raw));
        let (layouts, mut shape) = (raws.map(|raw| raw.map(|it| &it.layout)), self.shape());
        for (at, layout) in layouts.into_iter().enumerate().skip(SRC) {
            match (layout, axis.zip(lookups[SRC]).filter(|_| at == SRC)) {
                (Some(layout), Some((axis, lookup))) => {
                    let places = std::mem::replace(&mut shape[axis], lookup.slices);
                    check_broadcast(at, layout, &shape)?;
                    shape[axis] = places;
                }
                (Some(layout), None) => check_broadcast(at, layout, &shape)?,
                (None, _) => {}
            }
        }
        // With no slices, every index is skipped or out of range.
        if shape.contains(&0) || lookups.iter().flatten().any(|it| it.slices == 0) {
            return Ok(Lowered::Empty);
        }
        // Repeated indices can ask for more elements than either side has.
        let widest = elements.bytes().into_iter().fold(8, usize::max);
        if !fits_isize(&shape, widest * parts) {
            return Err(unexpected(
                "a count of bytes that fits an isize",
                format_args!("the shape {shape:?}"),
            ));
        }
        let indexed = axis.map(|axis| Indexed {
            axis: axis_of(&shape, layouts, axis),
            lookups,
            skips_negative: self.rules.skips_negative,
        });
        let dtypes = raws.map(|raw| raw.map_or(DType::F64, |it| it.dtype));
        let problem = Problem::over(&shape, layouts, dtypes, axis);
        let (map, shifts) = Map::new(problem, elements, parts, indexed);
        Ok(Lowered::Map(map, shifts))
    }

    /// The first element of each operand of a map with these shifts. Those of plain numbers lie in `self`.
    pub(super) fn addresses(&self, shifts: Shifts<4>) -> [*mut u8; 6] {
        std::array::from_fn(|at| match (self.sides[at], &self.rules.factors) {
            (Some(side), _) => side
                .raw
                .first()
                .wrapping_offset(shifts.get(at).copied().unwrap_or(0)),
            (None, Some(numbers)) if at < DST_INDEX => {
                std::ptr::from_ref(&numbers[at - SCALE]).cast_mut().cast()
            }
            _ => std::ptr::null_mut(),
        })
    }
}
