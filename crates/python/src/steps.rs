//! What a call does beside copying: its casting rule, its scale and offset, and its indices.

use pyo3::prelude::*;
use restride::{Batch, Factor, Operation, Options, View, ViewMut};

use crate::arguments;
use crate::casting::Casting;
use crate::element::Element;
use crate::error::{Raise, Result};
use crate::frameworks::numpy;
use crate::operands::{Operands, is_list, is_python_number};

type Object<'a, 'py> = &'a Bound<'py, PyAny>;

/// As the caller gave them.
#[derive(Clone, Copy, Default)]
pub(crate) struct Asked<'a, 'py> {
    pub(crate) casting: Casting,
    /// The scale, and any offset.
    pub(crate) factors: Option<(Object<'a, 'py>, Option<Object<'a, 'py>>)>,
    pub(crate) axis: isize,
    /// Of the destination and of the source.
    pub(crate) indices: [Option<Object<'a, 'py>>; 2],
    pub(crate) skips_negative: bool,
}

impl<'a, 'py> Asked<'a, 'py> {
    /// From the keywords of `copyto`.
    #[inline]
    pub(crate) fn copy(
        casting: &str,
        axis: isize,
        indices: [Option<Object<'a, 'py>>; 2],
        skips_negative: bool,
    ) -> PyResult<Self> {
        let (casting, factors) = (Casting::parse(casting)?, None);
        Ok(Self {
            casting,
            factors,
            axis,
            indices,
            skips_negative,
        })
    }

    /// Whether it has no factors and no indices.
    #[inline]
    pub(crate) fn is_bare(&self) -> bool {
        self.factors.is_none() && self.indices.iter().all(Option::is_none)
    }
}

/// With views of those that are arrays, which must not outlive their operands.
pub(crate) struct Steps {
    pub(crate) casting: Casting,
    /// The scale and the offset, where no view gives them.
    numbers: Option<[f64; 2]>,
    /// The scale, the offset, and each side's indices.
    views: [Option<Box<View<'static>>>; 4],
    axis: isize,
    skips_negative: bool,
}

impl Steps {
    /// # Safety
    /// The result, and any batch that it adds to, must not outlive the operands.
    #[inline]
    pub(crate) unsafe fn new(asked: &Asked, operands: &mut Operands) -> Result<Self> {
        let (casting, axis, skips_negative) = (asked.casting, asked.axis, asked.skips_negative);
        let mut steps = Self {
            casting,
            numbers: None,
            views: Default::default(),
            axis,
            skips_negative,
        };
        let mut view = |object: Object| {
            // SAFETY: the view goes before the operands, which keep the object.
            let (view, record) = operands.whole(object, false, |side| unsafe { side.view() })?;
            record.as_ref().map_or(Ok(()), Element::check_number)?;
            Ok::<_, Raise>(Some(Box::new(view)))
        };
        if let Some((scale, offset)) = asked.factors {
            let numbers = steps.numbers.insert([0.0; 2]);
            for (at, factor) in [scale].into_iter().chain(offset).enumerate() {
                if is_python_number(factor) {
                    numbers[at] = factor.extract()?;
                } else if is_list(factor) {
                    steps.views[at] = view(&numpy::asarray(factor)?)?;
                } else {
                    steps.views[at] = view(factor)?;
                }
            }
        }
        for (side, indices) in asked.indices.into_iter().enumerate() {
            steps.views[2 + side] = match indices {
                Some(list) if is_list(list) => view(&numpy::indices(list)?)?,
                Some(array) => view(array)?,
                None => None,
            };
        }
        operands.claims.begin_sides();
        Ok(steps)
    }

    #[inline]
    pub(crate) fn is_bare(&self) -> bool {
        self.numbers.is_none() && self.views.iter().all(Option::is_none)
    }

    /// Checks a pair of these types, whose destination had this rank when the caller gave it.
    /// Returns the axis of its indices, or `None` for a plain copy.
    #[inline]
    pub(crate) fn admit(&self, dst: &ViewMut, src: &View, rank: usize) -> PyResult<Option<usize>> {
        if dst.dtype() == src.dtype() && self.is_bare() {
            return Ok(None);
        }
        self.casting.check(dst.dtype(), src.dtype())?;
        match self.views[2..].iter().any(Option::is_some) {
            true => arguments::axis(self.axis, rank).map(Some),
            false => Ok(Some(0)),
        }
    }

    fn operation<'v>(&'v self, src: &'v View<'static>, axis: usize) -> Operation<'v, 'static> {
        let factor = |at: usize, number: f64| {
            self.views[at]
                .as_deref()
                .map_or(number.into(), Factor::from)
        };
        let mut operation = match self.numbers {
            Some([scale, offset]) => Operation::rescale(src, factor(0, scale), factor(1, offset)),
            None => Operation::cast(src),
        };
        if let Some(indices) = self.views[2].as_deref() {
            operation = operation.scatter(axis, indices);
        }
        if let Some(indices) = self.views[3].as_deref() {
            operation = operation.gather(axis, indices);
        }
        if self.skips_negative {
            operation.skip_negative()
        } else {
            operation
        }
    }

    /// Does a pair, for which [`Steps::admit`] gave `axis`.
    #[inline]
    pub(crate) fn run(
        &self,
        dst: &mut ViewMut,
        src: &View<'static>,
        axis: Option<usize>,
        options: Options,
    ) -> restride::Result<()> {
        match axis {
            Some(axis) => dst.apply_with(self.operation(src, axis), options),
            None => dst.copy_with(src, options),
        }
    }

    /// Adds such a pair to a batch.
    #[inline]
    pub(crate) fn push(
        &self,
        batch: &mut Batch<'static>,
        dst: ViewMut<'static>,
        src: &View<'static>,
        axis: Option<usize>,
    ) -> restride::Result<()> {
        match axis {
            Some(axis) => batch.push_operation(dst, self.operation(src, axis)),
            None => batch.push(dst, src),
        }
    }
}
