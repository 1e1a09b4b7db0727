//! Copies that convert, rescale, gather or scatter.
//!
//! An [`Operation`] names the [`operands`], which [`lower`] validates into a map. [`run`] does
//! that on the CPU or hands it to [`gpu`], unless it must pass through [`staged`] buffers.

#[cfg(feature = "cuda")]
pub(crate) mod gpu;
mod indices;
mod lower;
mod methods;
mod operands;
mod plan;
mod run;
mod staged;

#[cfg(feature = "tuning")]
pub(crate) use lower::Lowered;
pub(crate) use operands::{Operands, Owned};
pub use plan::OperationPlan;
pub(crate) use run::{Checked, to_array};

use operands::Rules;

use crate::gpu::order::Guard;
use crate::problem::{DST, DST_INDEX, SCALE, SRC, SRC_INDEX};
use crate::view::{Raw, Side};
use crate::{Array, Element, SharedArray, View, ViewMut};

/// A source, with what is to happen to its elements on their way to a destination.
///
/// [`ViewMut::apply`] does it, and plans and batches take it too. For one step alone there are
/// shorter forms, such as [`ViewMut::cast_from`] and [`ViewMut::gather_from`].
///
/// ```
/// use restride::{Array, Operation, Place};
///
/// let table = Array::from_vec(vec![0u8, 10, 20, 30, 40, 50], &[3, 2])?;
/// let rows = Array::from_vec(vec![2i32, 0], &[2])?;
/// let mut out = Array::<f32>::zeros(&[2, 2], Place::Host)?;
/// out.apply(Operation::rescale(&table, 0.5, 1.0).gather(0, &rows))?;
/// assert_eq!(out.view().as_slice()?, [21.0, 26.0, 1.0, 6.0]);
/// # Ok::<(), restride::Error>(())
/// ```
#[derive(Clone, Copy)]
#[must_use]
pub struct Operation<'v, 'a> {
    /// In the order of a map's operands, with no destination yet.
    lent: [Option<(&'v Raw, Guard<'a>)>; 6],
    rules: Rules,
}

impl<'v, 'a> Operation<'v, 'a> {
    /// Moves the bits of `src`, which must have the destination's type.
    pub fn copy(src: impl Lend<'v, 'a>) -> Self {
        let mut lent = [None; 6];
        lent[SRC] = Some(src.lend().0);
        Self {
            lent,
            rules: Rules::default(),
        }
    }

    /// Converts as Rust's `as` does. See [`ViewMut::cast_from`].
    pub fn cast(src: impl Lend<'v, 'a>) -> Self {
        let mut operation = Self::copy(src);
        operation.rules.converts = true;
        operation
    }

    /// Gives `src * scale + offset`. See [`ViewMut::rescale_from`].
    pub fn rescale(
        src: impl Lend<'v, 'a>,
        scale: impl Into<Factor<'v, 'a>>,
        offset: impl Into<Factor<'v, 'a>>,
    ) -> Self {
        let (mut operation, factors) = (Self::cast(src), [scale.into(), offset.into()]);
        operation.lent[SCALE..DST_INDEX].copy_from_slice(&factors.map(|factor| factor.view));
        operation.rules.factors = Some(factors.map(|factor| factor.number));
        operation
    }

    /// Takes the source's slices along `axis` that `indices` name. See [`ViewMut::gather_from`].
    pub fn gather(mut self, axis: usize, indices: impl Lend<'v, 'a>) -> Self {
        (self.rules.axes[SRC], self.lent[SRC_INDEX]) = (axis, Some(indices.lend().0));
        self
    }

    /// Writes the destination's slices along `axis` that `indices` name. See [`ViewMut::scatter_from`].
    ///
    /// With [`Operation::gather`] too, both must have the same axis and as many indices.
    pub fn scatter(mut self, axis: usize, indices: impl Lend<'v, 'a>) -> Self {
        (self.rules.axes[DST], self.lent[DST_INDEX]) = (axis, Some(indices.lend().0));
        self
    }

    /// Has a negative index leave its destination slice alone, rather than count from the end.
    pub fn skip_negative(mut self) -> Self {
        self.rules.skips_negative = true;
        self
    }

    pub(crate) fn to<'s>(&'s self, dst: Side<'s>) -> Operands<'s> {
        let mut sides = self
            .lent
            .map(|lent| lent.map(|(raw, guard)| Side { raw, guard }));
        sides[DST] = Some(dst);
        Operands {
            sides,
            rules: self.rules,
        }
    }

    /// The same, in a form that borrows only the memory.
    pub(crate) fn owned<T: Element>(&self, dst: ViewMut<'a, T>) -> Owned<'a> {
        let mut sides = self
            .lent
            .map(|lent| lent.map(|(raw, guard)| (Box::new(raw.clone()), guard)));
        sides[DST] = Some((Box::new(dst.raw), dst.guard));
        Owned {
            sides,
            rules: self.rules,
        }
    }
}

impl std::fmt::Debug for Operation<'_, '_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Operation").field(&self.rules).finish()
    }
}

/// A reference that lasts for `'v`, to a view or an array whose memory is borrowed for `'a`.
pub trait Lend<'v, 'a> {
    #[doc(hidden)]
    fn lend(self) -> Lent<'v, 'a>;
}

/// Other crates cannot make one, and so cannot implement [`Lend`].
#[expect(missing_debug_implementations, reason = "other crates cannot name it")]
pub struct Lent<'v, 'a>((&'v Raw, Guard<'a>));

impl<'v, 'a, T: Element> Lend<'v, 'a> for &'v View<'a, T> {
    fn lend(self) -> Lent<'v, 'a> {
        Lent((&self.raw, self.guard))
    }
}

macro_rules! lenders {
    ($($type:ty),*) => {$(
        impl<'v, 'a: 'v, T: Element> Lend<'v, 'a> for &'a $type {
            fn lend(self) -> Lent<'v, 'a> {
                let Side { raw, guard } = self.side();
                Lent((raw, guard))
            }
        }
    )*};
}
lenders!(ViewMut<'_, T>, Array<T>, SharedArray<T>);

/// A scale or an offset. It is made from a float, or from a reference to a view or an array of
/// real numbers that broadcasts to the destination.
#[derive(Clone, Copy)]
pub struct Factor<'v, 'a> {
    number: f64,
    view: Option<(&'v Raw, Guard<'a>)>,
}

impl From<f64> for Factor<'_, '_> {
    fn from(number: f64) -> Self {
        Self { number, view: None }
    }
}

impl From<f32> for Factor<'_, '_> {
    fn from(number: f32) -> Self {
        f64::from(number).into()
    }
}

impl<'v, 'a, 'r, S> From<&'r S> for Factor<'v, 'a>
where
    &'r S: Lend<'v, 'a>,
{
    fn from(view: &'r S) -> Self {
        Self {
            number: 0.0,
            view: Some(view.lend().0),
        }
    }
}

impl std::fmt::Debug for Factor<'_, '_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.view {
            Some((raw, _)) => write!(f, "Factor({} {})", raw.dtype, raw.layout),
            None => write!(f, "Factor({})", self.number),
        }
    }
}
