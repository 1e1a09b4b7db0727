//! The methods of views and arrays that convert, gather and scatter.

use bytemuck::Pod;

use super::{Factor, Lend, Operation};
use crate::problem::{DST_INDEX, SRC_INDEX};
use crate::{Array, DType, Element, Options, Order, Place, Result, Source, View, ViewMut};

macro_rules! writers {
    ($type:ty) => {
        impl<T: Element> $type {
            /// Does an [`Operation`], under all the promises of `copy_from`.
            pub fn apply(&mut self, operation: Operation) -> Result<()> {
                self.apply_with(operation, Options::new())
            }

            /// [`Self::apply`] with [`Options`], or on a given `&Stream`.
            pub fn apply_with<'o>(
                &mut self,
                operation: Operation,
                options: impl Into<Options<'o>>,
            ) -> Result<()> {
                operation.to(self.side()).run_alone(&options.into())
            }

            /// Overwrites every element with its counterpart in `src`, converted as `as` does.
            ///
            /// Floats round once to nearest even, and overflow to infinity; `F8E4M3` has none, and
            /// saturates. Floats truncate to integers and saturate, with NaN as 0. Integers wrap. A
            /// bool is "not zero". Complex numbers convert only to complex ones.
            ///
            /// ```
            /// use restride::{Array, Place};
            ///
            /// let mut bytes = Array::<u8>::zeros(&[3], Place::Host)?;
            /// bytes.cast_from(&Array::from_vec(vec![-1.0f32, 2.9, 300.0], &[3])?)?;
            /// assert_eq!(bytes.view().as_slice()?, [0, 2, 255]);
            /// # Ok::<(), restride::Error>(())
            /// ```
            pub fn cast_from<'v, 'a>(&mut self, src: impl Lend<'v, 'a>) -> Result<()> {
                self.apply(Operation::cast(src))
            }

            /// Overwrites every element with `src * scale + offset`.
            ///
            /// That is one fused step in `f32`, or in `f64` if a side has more than 24 bits. It is
            /// rounded to nearest even, and saturates at the destination's finite range. NaN stays NaN,
            /// or is 0 in an integer. Each [`Factor`] is a number, or a view in any memory.
            ///
            /// ```
            /// use restride::{Array, Place};
            ///
            /// let pixel = Array::from_vec(vec![10u8, 20, 30], &[1, 3])?;
            /// let scales = Array::from_vec(vec![0.5f32, 0.25, 0.1], &[3])?;
            /// let mut out = Array::<f32>::zeros(&[1, 3], Place::Host)?;
            /// out.rescale_from(&pixel, &scales, -1.0)?;
            /// assert_eq!(out.view().as_slice()?, [4.0, 4.0, 2.0]);
            /// # Ok::<(), restride::Error>(())
            /// ```
            pub fn rescale_from<'v, 'a: 'v>(
                &mut self,
                src: impl Lend<'v, 'a>,
                scale: impl Into<Factor<'v, 'a>>,
                offset: impl Into<Factor<'v, 'a>>,
            ) -> Result<()> {
                self.apply(Operation::rescale(src, scale, offset))
            }

            /// Overwrites slice `i` along `axis` with the source's slice `indices[i]`.
            ///
            /// Indices are `i32`, `u32` or `i64`, with one axis, in any memory. Negative ones count
            /// from the end. One that is out of range is an error before any write if it lies on the
            /// host. On a GPU its slice is left alone, and the error comes from the next call or wait.
            ///
            /// ```
            /// use restride::{Array, Place};
            ///
            /// let mut out = Array::zeros(&[2], Place::Host)?;
            /// out.gather_from(&Array::from_vec(vec![5, 6, 7], &[3])?, 0, &Array::from_vec(vec![-1, 0], &[2])?)?;
            /// assert_eq!(out.view().as_slice()?, [7, 5]);
            /// # Ok::<(), restride::Error>(())
            /// ```
            pub fn gather_from(
                &mut self,
                src: &impl Source<Element = T>,
                axis: usize,
                indices: &impl Source,
            ) -> Result<()> {
                self.apply(indexed(src, axis, SRC_INDEX, indices))
            }

            /// Overwrites slice `indices[i]` along `axis` with the source's slice `i`.
            ///
            /// Indices are as for [`Self::gather_from`]. A repeated one is an error on the host. On a
            /// GPU, each element of that slice gets its value from one of the candidates.
            ///
            /// ```
            /// use restride::{Array, Place};
            ///
            /// let mut out = Array::zeros(&[3], Place::Host)?;
            /// out.scatter_from(&Array::from_vec(vec![5, 6], &[2])?, 0, &Array::from_vec(vec![2, 0], &[2])?)?;
            /// assert_eq!(out.view().as_slice()?, [6, 0, 5]);
            /// # Ok::<(), restride::Error>(())
            /// ```
            pub fn scatter_from(
                &mut self,
                src: &impl Source<Element = T>,
                axis: usize,
                indices: &impl Source,
            ) -> Result<()> {
                self.apply(indexed(src, axis, DST_INDEX, indices))
            }
        }
    };
}
writers!(ViewMut<'_, T>);
writers!(Array<T>);

/// A plain copy with indices as the operand `at`.
fn indexed<'a>(
    src: &'a impl Source,
    axis: usize,
    at: usize,
    indices: &'a impl Source,
) -> Operation<'a, 'a> {
    let mut operation = Operation {
        lent: [None; 6],
        rules: Default::default(),
    };
    for (at, side) in [
        (crate::problem::SRC, src.operand()),
        (at, indices.operand()),
    ] {
        operation.lent[at] = Some((side.raw, side.guard));
    }
    operation.rules.axes = [axis; 2];
    operation
}

impl<'a, T: Element> View<'a, T> {
    /// Converts the elements into a new array that is dense in the given order. See [`ViewMut::cast_from`].
    pub fn cast_to<'p, U: Pod>(
        &self,
        order: Order,
        place: impl Into<Place<'p>>,
    ) -> Result<Array<U>> {
        let mut array = Array::unwritten(self.shape(), DType::of::<U>(), order, place.into())?;
        array.cast_from(self).map(|()| array)
    }

    /// Rescales them into such an array. See [`ViewMut::rescale_from`].
    ///
    /// ```
    /// use restride::{Array, Order, Place, f16};
    ///
    /// let image = Array::from_vec(vec![0u8, 255], &[2])?;
    /// let unit: Array<f16> = image.view().rescale_to(1.0 / 255.0, 0.0, Order::C, Place::Host)?;
    /// assert_eq!(unit.view().get(&[1])?, f16::ONE);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn rescale_to<'v, 'p, U: Pod>(
        &'v self,
        scale: impl Into<Factor<'v, 'v>>,
        offset: impl Into<Factor<'v, 'v>>,
        order: Order,
        place: impl Into<Place<'p>>,
    ) -> Result<Array<U>> {
        let mut array = Array::unwritten(self.shape(), DType::of::<U>(), order, place.into())?;
        array
            .rescale_from(self as &'v View<'v, T>, scale, offset)
            .map(|()| array)
    }

    /// Gathers slices into a new array in C order. See [`ViewMut::gather_from`].
    ///
    /// With indices on a GPU, the slice of one that is out of range holds zeros.
    pub fn gather_to<'p>(
        &self,
        axis: usize,
        indices: &impl Source,
        place: impl Into<Place<'p>>,
    ) -> Result<Array<T>> {
        let (mut shape, listed) = (self.shape().to_vec(), indices.operand().raw);
        shape
            .get_mut(axis)
            .into_iter()
            .for_each(|extent| *extent = listed.layout.len());
        let layout = crate::Layout::c(&shape, self.dtype().size())?;
        let mut array = Array::allocate(
            layout,
            self.dtype(),
            place.into(),
            listed.memory != crate::Memory::Host,
        )?;
        array.gather_from(self, axis, indices).map(|()| array)
    }
}
