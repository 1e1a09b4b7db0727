//! The methods of views and arrays that copy.

use bytemuck::Pod;

use super::{Options, Source, copy};
use crate::{Array, Element, Layout, Order, Place, Result, View, ViewMut};

impl<T: Element> ViewMut<'_, T> {
    /// Overwrites every element with the bits of its counterpart in `src`.
    ///
    /// `src` broadcasts as in NumPy. No other byte is written, and if the two
    /// share memory, the result is as if `src` were read first.
    ///
    /// A copy that involves device or managed memory is queued on a stream and
    /// returns at once, unless it borrows memory that nothing keeps for the GPU:
    /// a slice, or a [`Tensor`](crate::Tensor) that names no stream.
    ///
    /// ```
    /// use restride::{Array, Place};
    ///
    /// let src = Array::from_vec(vec![1, 2, 3, 4, 5, 6], &[2, 3])?;
    /// let mut dst = Array::zeros(&[3, 2], Place::Host)?;
    /// dst.view_mut().copy_from(&src.view().transpose())?;
    /// assert_eq!(dst.view().as_slice()?, [1, 4, 2, 5, 3, 6]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    #[inline]
    pub fn copy_from(&mut self, src: &impl Source<Element = T>) -> Result<()> {
        self.copy_with(src, Options::new())
    }

    /// [`ViewMut::copy_from`] with [`Options`], or on a given `&Stream`.
    #[inline]
    pub fn copy_with<'o>(
        &mut self,
        src: &impl Source<Element = T>,
        options: impl Into<Options<'o>>,
    ) -> Result<()> {
        copy(self.side(), src.operand(), &options.into())
    }

    pub(crate) fn fill_bytes(&mut self, value: &[u8], options: &Options) -> Result<()> {
        let value = View::from_bytes(value, Layout::c(&[], value.len())?, self.dtype())?;
        #[cfg(feature = "cuda")]
        if let Some(kept) = super::gpu::constant_for_graph(&value, self.side(), options)? {
            return copy(self.side(), kept.side(), options);
        }
        copy(self.side(), value.side(), options)
    }
}

impl<T: Pod> ViewMut<'_, T> {
    /// Sets every element to `value`, in any kind of memory.
    pub fn fill(&mut self, value: T) -> Result<()> {
        self.fill_bytes(bytemuck::bytes_of(&value), &Options::new())
    }
}

impl<T: Element> Array<T> {
    /// Overwrites every element from `src`. See [`ViewMut::copy_from`].
    #[inline]
    pub fn copy_from(&mut self, src: &impl Source<Element = T>) -> Result<()> {
        self.copy_with(src, Options::new())
    }

    /// [`Array::copy_from`] with [`Options`], or on a given `&Stream`.
    #[inline]
    pub fn copy_with<'o>(
        &mut self,
        src: &impl Source<Element = T>,
        options: impl Into<Options<'o>>,
    ) -> Result<()> {
        copy(self.side(), src.operand(), &options.into())
    }
}

impl<T: Pod> Array<T> {
    /// Sets every element to `value`. See [`ViewMut::fill`].
    pub fn fill(&mut self, value: T) -> Result<()> {
        self.view_mut().fill(value)
    }
}

impl<T: Element> View<'_, T> {
    /// Copies the elements into a new array that is dense in the given order.
    pub fn to_array<'p>(&self, order: Order, place: impl Into<Place<'p>>) -> Result<Array<T>> {
        let mut array = Array::unwritten(self.shape(), self.dtype(), order, place.into())?;
        array.copy_from(self)?;
        Ok(array)
    }
}
