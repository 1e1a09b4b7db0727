//! Concatenating, stacking, padding and rolling.
//!
//! Each is checked and then [`lower`]ed to copies, unless one kernel can do it all on a [`gpu`].

#[cfg(feature = "cuda")]
mod gpu;
mod lower;
mod methods;

use std::marker::PhantomData;

use restride_layout::Axes;

use crate::error::unexpected;
use crate::view::{Side, check_dtype};
use crate::{Element, LayoutError, Result, View};

/// What [`Join::pad`] puts around its source. With 1 2 3 and widths of 2:
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Padding<V> {
    /// `v v 1 2 3 v v`
    Constant(V),
    /// `1 1 1 2 3 3 3`
    Edge,
    /// `3 2 1 2 3 2 1`
    Reflect,
    /// `2 3 1 2 3 1 2`
    Wrap,
}

#[derive(Clone, Debug)]
enum How {
    Concatenate(usize),
    /// With the bytes of any constant.
    Pad(Vec<[usize; 2]>, Padding<Vec<u8>>),
    /// The shift along each axis, under its extent.
    Roll(Vec<usize>),
}

/// Sources, with how they make up a destination. Each way has NumPy's meaning.
///
/// [`ViewMut::join_from`](crate::ViewMut::join_from) writes it, and [`Join::to_array`] allocates it.
/// If the destination shares memory with a source, the result is as if all were read first.
///
/// ```
/// use restride::{Array, Join, Padding, Place};
///
/// let row = Array::from_vec(vec![1, 2, 3], &[3])?;
/// let pairs = Join::stack([row.view(), row.view().flip(0)?], 1)?.to_array(Place::Host)?;
/// assert_eq!(pairs.view().as_slice()?, [1, 3, 2, 2, 3, 1]);
///
/// let mut padded = Array::zeros(&[6], Place::Host)?;
/// padded.join_from(&Join::pad(row.view(), &[[1, 2]], Padding::Reflect)?)?;
/// assert_eq!(padded.view().as_slice()?, [2, 1, 2, 3, 2, 1]);
/// # Ok::<(), restride::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Join<'a, T: Element = crate::Dyn> {
    /// There is at least one.
    srcs: Vec<View<'a>>,
    how: How,
    shape: Axes<usize>,
    element: PhantomData<&'a T>,
}

fn check_axis(axis: usize, rank: usize) -> Result<()> {
    (axis < rank)
        .then_some(())
        .ok_or(LayoutError::AxisOutOfRange { axis, rank }.into())
}

fn sum(a: usize, b: usize) -> Result<usize> {
    a.checked_add(b)
        .ok_or_else(|| unexpected("an extent that fits a usize", format_args!("{a} + {b}")))
}

impl<'a, T: Element> Join<'a, T> {
    /// Puts the sources one after another along an axis that they have. They must agree on all others.
    pub fn concatenate(srcs: impl IntoIterator<Item = View<'a, T>>, axis: usize) -> Result<Self> {
        let srcs = Vec::from_iter(srcs.into_iter().map(View::into_dyn));
        let first = srcs
            .first()
            .ok_or_else(|| unexpected("at least one source", "none"))?;
        check_axis(axis, first.rank())?;
        let mut shape = Axes::from_iter(first.shape().iter().copied());
        for (at, src) in srcs.iter().enumerate().skip(1) {
            let agrees = |other: usize| other == axis || src.shape()[other] == shape[other];
            if src.rank() != shape.len() || !(0..shape.len()).all(agrees) {
                let expected = format_args!(
                    "source {at} to have shape {:?}, but for axis {axis}",
                    first.shape()
                );
                return Err(unexpected(expected, format_args!("{:?}", src.shape())));
            }
            shape[axis] = sum(shape[axis], src.shape()[axis])?;
        }
        Ok(Self {
            srcs,
            how: How::Concatenate(axis),
            shape,
            element: PhantomData,
        })
    }

    /// Puts sources of one shape along a new axis.
    pub fn stack(srcs: impl IntoIterator<Item = View<'a, T>>, axis: usize) -> Result<Self> {
        let srcs = Vec::from_iter(srcs);
        if let Some(at) = srcs.iter().position(|src| src.shape() != srcs[0].shape()) {
            let expected = format_args!("source {at} to have shape {:?}", srcs[0].shape());
            return Err(unexpected(expected, format_args!("{:?}", srcs[at].shape())));
        }
        Self::concatenate(
            srcs.iter()
                .map(|src| src.unsqueeze(axis))
                .collect::<Result<Vec<_>>>()?,
            axis,
        )
    }

    /// [`Join::pad`] with any constant as the bytes of one element of the destination, for types that
    /// are known only at run time.
    pub fn pad_bytes(
        src: View<'a, T>,
        widths: &[[usize; 2]],
        padding: Padding<Vec<u8>>,
    ) -> Result<Self> {
        if widths.len() != src.rank() {
            return Err(unexpected(
                format_args!("{} pairs of widths", src.rank()),
                widths.len(),
            ));
        }
        let mut shape = Axes::new();
        for (axis, (&extent, &[before, after])) in src.shape().iter().zip(widths).enumerate() {
            if extent == 0 && [before, after] != [0; 2] && !matches!(padding, Padding::Constant(_))
            {
                return Err(unexpected(
                    format_args!("elements to repeat along axis {axis}"),
                    "none",
                ));
            }
            shape.push(sum(sum(before, after)?, extent)?);
        }
        Ok(Self {
            srcs: vec![src.into_dyn()],
            how: How::Pad(widths.into(), padding),
            shape,
            element: PhantomData,
        })
    }

    /// Moves the elements along each `(axis, shift)`. Those that pass the end come in at the start.
    ///
    /// ```
    /// use restride::{Array, Join, Place};
    ///
    /// let row = Array::from_vec(vec![1, 2, 3], &[3])?;
    /// assert_eq!(Join::roll(row.view(), &[(0, 1)])?.to_array(Place::Host)?.view().as_slice()?, [3, 1, 2]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn roll(src: View<'a, T>, shifts: &[(usize, isize)]) -> Result<Self> {
        let (shape, mut sums) = (
            Axes::from_iter(src.shape().iter().copied()),
            vec![0; src.rank()],
        );
        for &(axis, shift) in shifts {
            check_axis(axis, shape.len())?;
            sums[axis] = (sums[axis] as i128 + shift as i128).rem_euclid(shape[axis].max(1) as i128)
                as usize;
        }
        Ok(Self {
            srcs: vec![src.into_dyn()],
            how: How::Roll(sums),
            shape,
            element: PhantomData,
        })
    }

    /// The shape of the result.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Fails unless `dst` suits it.
    fn check(&self, dst: Side, casts: bool) -> Result<()> {
        if dst.raw.layout.shape() != self.shape() {
            let expected = format_args!("a destination of shape {:?}", self.shape());
            return Err(unexpected(
                expected,
                format_args!("{:?}", dst.raw.layout.shape()),
            ));
        }
        if let How::Pad(_, Padding::Constant(value)) = &self.how {
            crate::view::check_item_size(dst.raw.dtype.size(), value.len())?;
        }
        self.srcs
            .iter()
            .filter(|_| !casts)
            .try_for_each(|src| check_dtype(dst.raw.dtype, src.dtype()))
    }
}

impl<'a, T: bytemuck::Pod> Join<'a, T> {
    /// Puts so many elements `[before, after]` the source along each of its axes.
    pub fn pad(src: View<'a, T>, widths: &[[usize; 2]], padding: Padding<T>) -> Result<Self> {
        Self::pad_bytes(
            src,
            widths,
            padding.map(|value| bytemuck::bytes_of(&value).into()),
        )
    }
}

impl<V> Padding<V> {
    /// The same with `convert` applied to any constant.
    fn map<W>(self, convert: impl FnOnce(V) -> W) -> Padding<W> {
        match self {
            Self::Constant(value) => Padding::Constant(convert(value)),
            Self::Edge => Padding::Edge,
            Self::Reflect => Padding::Reflect,
            Self::Wrap => Padding::Wrap,
        }
    }
}
