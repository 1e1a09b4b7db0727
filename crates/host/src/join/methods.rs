//! The methods of views and arrays that join, and that copy within themselves.

use super::Join;
use crate::copy::copy;
use crate::error::unexpected;
use crate::view::{Raw, Side};
use crate::{Array, Element, Options, Order, Place, Result, Source, View, ViewMut};

impl<T: Element> Join<'_, T> {
    /// The result as a new array in C order.
    pub fn to_array<'p>(&self, place: impl Into<Place<'p>>) -> Result<Array<T>> {
        let mut array =
            Array::unwritten(self.shape(), self.srcs[0].dtype(), Order::C, place.into())?;
        array.join_from(self).map(|()| array)
    }
}

/// Fails unless `part` was made from `whole` by transforms.
fn part_of(whole: &Raw, part: Raw) -> Result<Raw> {
    match (part.base, part.memory) == (whole.base, whole.memory) {
        true => Ok(Raw {
            base: whole.base,
            ..part
        }),
        false => Err(unexpected(
            "a view of the elements that were lent",
            "another",
        )),
    }
}

macro_rules! writers {
    ($type:ty) => {
        impl<T: Element> $type {
            /// Overwrites every element with the result of a [`Join`], which must have this shape and type.
            pub fn join_from(&mut self, join: &Join<T>) -> Result<()> {
                self.join_with(join, Options::new())
            }

            /// [`Self::join_from`] with [`Options`], or on a given `&Stream`.
            pub fn join_with<'o>(
                &mut self,
                join: &Join<T>,
                options: impl Into<Options<'o>>,
            ) -> Result<()> {
                join.run(self.side(), false, &options.into())
            }

            /// [`Self::join_with`], with each source converted as [`Self::cast_from`] does.
            ///
            /// ```
            /// use restride::{Array, Join, Options, Place};
            ///
            /// let (bytes, mut dst) = (Array::from_vec(vec![1u8, 2], &[2])?, Array::<f32>::zeros(&[4], Place::Host)?);
            /// dst.cast_join_with(&Join::concatenate([bytes.view(), bytes.view()], 0)?, Options::new())?;
            /// assert_eq!(dst.view().as_slice()?, [1.0, 2.0, 1.0, 2.0]);
            /// # Ok::<(), restride::Error>(())
            /// ```
            pub fn cast_join_with<'o, U: Element>(
                &mut self,
                join: &Join<U>,
                options: impl Into<Options<'o>>,
            ) -> Result<()> {
                join.run(self.side(), true, &options.into())
            }

            /// Copies between two views of these elements, which the functions make. They may
            /// overlap, and the result is as if the source were read first.
            ///
            /// ```
            /// use restride::{Array, s};
            ///
            /// let mut row = Array::from_vec(vec![1, 2, 3, 4], &[4])?;
            /// row.copy_within(|all| all.slice(s![1..]), |all| all.slice(s![..3]))?;
            /// assert_eq!(row.view().as_slice()?, [1, 1, 2, 3]);
            /// # Ok::<(), restride::Error>(())
            /// ```
            pub fn copy_within(
                &mut self,
                dst: impl for<'v> FnOnce(ViewMut<'v, T>) -> Result<ViewMut<'v, T>>,
                src: impl for<'v> FnOnce(View<'v, T>) -> Result<View<'v, T>>,
            ) -> Result<()> {
                // No reference to an element can leave either function, so nothing else uses the two sides.
                let Side { raw, guard } = self.side();
                let src = &part_of(raw, src(View::new(raw.clone(), guard))?.raw)?;
                let dst = &part_of(raw, dst(ViewMut::new(raw.clone(), guard))?.raw)?;
                copy(
                    Side { raw: dst, guard },
                    Side { raw: src, guard },
                    &Options::new(),
                )
            }

            /// Overwrites slice `i` along `axis` with what slice `indices[i]` was, as a beam search
            /// needs. See [`Self::gather_from`].
            ///
            /// ```
            /// use restride::Array;
            ///
            /// let mut beams = Array::from_vec(vec![5, 6, 7], &[3])?;
            /// beams.gather_within(0, &Array::from_vec(vec![2, 0, 0], &[3])?)?;
            /// assert_eq!(beams.view().as_slice()?, [7, 5, 5]);
            /// # Ok::<(), restride::Error>(())
            /// ```
            pub fn gather_within(&mut self, axis: usize, indices: &impl Source) -> Result<()> {
                let Side { raw, guard } = self.side();
                ViewMut::<T>::new(raw.clone(), guard).gather_from(
                    &View::new(raw.clone(), guard),
                    axis,
                    indices,
                )
            }
        }
    };
}
writers!(ViewMut<'_, T>);
writers!(Array<T>);
