//! The writable view.

use std::marker::PhantomData;

use bytemuck::Pod;

use super::algebra::{accessors, casts, transforms};
use super::{Raw, Side, View, filled_by};
use crate::gpu::order::Guard;
use crate::{DType, Dyn, Element, Error, Layout, Memory, Result};

/// Exclusive access to strided elements in any kind of memory.
///
/// No two of its elements share a byte. Transforms consume the view; call
/// [`ViewMut::view_mut`] first to keep it.
///
/// ```
/// use restride::{Layout, View, ViewMut, s};
///
/// let mut data = [0; 6];
/// let grid = ViewMut::from_slice(&mut data, Layout::c(&[2, 3], 4)?)?;
/// let pair = View::from_slice(&[7, 8], Layout::c(&[2], 4)?)?;
/// grid.slice(s![.., 1..])?.copy_from(&pair)?;
/// assert_eq!(data, [0, 7, 8, 0, 7, 8]);
/// # Ok::<(), restride::Error>(())
/// ```
pub struct ViewMut<'a, T: Element = Dyn> {
    pub(crate) raw: Raw,
    pub(crate) guard: Guard<'a>,
    element: PhantomData<&'a mut T>,
}

impl<'a, T: Pod> ViewMut<'a, T> {
    /// Views `data` in C order. It must have just as many elements as `shape`.
    #[inline]
    pub fn from_shape(data: &'a mut [T], shape: &[usize]) -> Result<Self> {
        Self::from_slice(data, filled_by::<T>(data.len(), shape)?)
    }

    /// Views `data` under `layout`, whose offset counts from the slice's start.
    ///
    /// Fails if the layout leaves the slice or addresses an element twice.
    #[inline]
    pub fn from_slice(data: &'a mut [T], layout: Layout) -> Result<Self> {
        ViewMut::from_bytes(bytemuck::cast_slice_mut(data), layout, DType::of::<T>())
            .map(ViewMut::retyped)
    }
}

impl<'a> ViewMut<'a> {
    /// Views `bytes` as elements of `dtype`, which need not be aligned.
    #[inline]
    pub fn from_bytes(bytes: &'a mut [u8], layout: Layout, dtype: DType) -> Result<Self> {
        layout.check_fits(bytes.len())?;
        Self::checked(
            Raw::new(bytes.as_mut_ptr(), layout, dtype, Memory::Host)?,
            Guard::BORROWED,
        )
    }

    /// Views memory that something else owns. `layout` counts from `base`.
    ///
    /// # Safety
    /// As for [`View::from_raw`]. The elements must also be writable, and the
    /// caller orders other reads of them against writes through the view.
    #[inline(always)]
    pub unsafe fn from_raw(
        base: *mut u8,
        layout: Layout,
        dtype: DType,
        memory: Memory,
    ) -> Result<Self> {
        // With the checks first, the layout's kilobyte moves only once.
        Raw::check(base, &layout, dtype)?;
        layout.check_unique()?;
        Ok(Self::new(
            Raw {
                base,
                layout,
                dtype,
                memory,
            },
            Guard::Caller,
        ))
    }
}

impl<'a, T: Element> ViewMut<'a, T> {
    #[inline]
    pub(crate) fn checked(raw: Raw, guard: Guard<'a>) -> Result<Self> {
        raw.layout.check_unique()?;
        Ok(Self::new(raw, guard))
    }

    /// `raw` must be known to address no byte twice.
    #[inline]
    pub(crate) fn new(raw: Raw, guard: Guard<'a>) -> Self {
        Self {
            raw,
            guard,
            element: PhantomData,
        }
    }

    #[inline]
    fn relaid(&self, layout: Layout) -> Self {
        Self::new(self.raw.with(layout), self.guard)
    }

    #[inline]
    fn retyped<U: Element>(self) -> ViewMut<'a, U> {
        ViewMut::new(self.raw, self.guard)
    }

    #[inline]
    pub(crate) fn side(&self) -> Side<'_> {
        Side {
            raw: &self.raw,
            guard: self.guard,
        }
    }

    accessors!(guard);
    transforms!(Error);
    casts!(ViewMut 'a, Error);

    /// The address of the element at index zero. GPU work may still be using it.
    ///
    /// An array's memory is then released after all work on the array's own stream. Copies on other
    /// streams, and the host, wait only for work that was queued in a `Stream::scope`.
    pub fn as_mut_ptr(&mut self) -> *mut u8 {
        self.guard.give_address();
        self.raw.first()
    }

    /// Lends the elements for reading.
    #[inline]
    pub fn view(&self) -> View<'_, T> {
        View::new(self.raw.clone(), self.guard)
    }

    /// Lends the elements for writing.
    #[inline]
    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        ViewMut::new(self.raw.clone(), self.guard)
    }

    /// Views the memory of this contiguous view under any layout that stays
    /// inside it and addresses no byte twice. Its offset counts as for [`View::as_strided`].
    pub fn into_strided(self, layout: Layout, dtype: DType) -> Result<ViewMut<'a>> {
        ViewMut::checked(self.raw.restrided(layout, dtype)?, self.guard)
    }

    /// Splits into one view for each index along `axis`, which they lose.
    pub fn into_axis_iter(
        self,
        axis: usize,
    ) -> Result<impl ExactSizeIterator<Item = Self> + use<'a, T>> {
        // This checks the axis.
        self.raw.layout.flip(axis)?;
        Ok((0..self.shape()[axis]).map(move |index| {
            let layout = self.raw.layout.index_axis(axis, index as isize);
            self.relaid(layout.expect("the axis and the index are in range"))
        }))
    }

    /// Splits into views of `size` indices along `axis`. The last may have fewer.
    ///
    /// ```
    /// let mut data = [0; 5];
    /// for (value, mut chunk) in (1..).zip(restride::ViewMut::from_shape(&mut data, &[5])?.into_chunks(0, 2)?) {
    ///     chunk.fill(value)?;
    /// }
    /// assert_eq!(data, [1, 1, 2, 2, 3]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn into_chunks(
        self,
        axis: usize,
        size: usize,
    ) -> Result<impl ExactSizeIterator<Item = Self> + use<'a, T>> {
        // This checks the axis.
        self.raw.layout.flip(axis)?;
        if size == 0 {
            return Err(crate::error::unexpected("chunks of at least one index", 0));
        }
        let extent = self.shape()[axis];
        Ok((0..extent).step_by(size).map(move |start| {
            let layout = self
                .raw
                .layout
                .slice_axis(axis, (start..start + size.min(extent - start)).into());
            self.relaid(layout.expect("the axis and the range are in bounds"))
        }))
    }

    /// Splits into the parts before and from `index` along `axis`, which can
    /// go to different threads or be copied one to the other.
    pub fn split_at(self, axis: usize, index: usize) -> Result<(Self, Self)> {
        let (before, after) = self.raw.layout.split_at(axis, index)?;
        Ok((self.relaid(before), self.relaid(after)))
    }
}
