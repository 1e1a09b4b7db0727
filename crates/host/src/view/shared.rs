//! The read-only view.

use std::marker::PhantomData;

use bytemuck::Pod;

use super::algebra::{accessors, casts, transforms};
use super::{Raw, Side, filled_by};
use crate::gpu::order::Guard;
use crate::{DType, Dyn, Element, Error, Layout, Memory, Result};

/// Read access to strided elements in any kind of memory.
///
/// Transforms return new views of the same elements and move no data.
///
/// ```
/// use restride::{Layout, View, s};
///
/// let data = [0, 1, 2, 3, 4, 5];
/// let rows = View::from_slice(&data, Layout::c(&[2, 3], 4)?)?;
/// assert_eq!(rows.transpose().slice(s![..;-2])?.to_vec()?, [2, 5, 0, 3]);
/// # Ok::<(), restride::Error>(())
/// ```
pub struct View<'a, T: Element = Dyn> {
    pub(crate) raw: Raw,
    pub(crate) guard: Guard<'a>,
    element: PhantomData<&'a T>,
}

impl<'a, T: Pod> View<'a, T> {
    /// Views `data` in C order. It must have just as many elements as `shape`.
    ///
    /// ```
    /// use restride::View;
    ///
    /// assert_eq!(View::from_shape(&[1, 2, 3, 4], &[2, 2])?.get(&[1, 0])?, 3);
    /// assert!(View::from_shape(&[1, 2, 3, 4], &[3]).is_err());
    /// # Ok::<(), restride::Error>(())
    /// ```
    #[inline]
    pub fn from_shape(data: &'a [T], shape: &[usize]) -> Result<Self> {
        Self::from_slice(data, filled_by::<T>(data.len(), shape)?)
    }

    /// Views `data` under `layout`, whose offset counts from the slice's start.
    #[inline]
    pub fn from_slice(data: &'a [T], layout: Layout) -> Result<Self> {
        View::from_bytes(bytemuck::cast_slice(data), layout, DType::of::<T>()).map(View::retyped)
    }
}

impl<'a> View<'a> {
    /// Views `bytes` as elements of `dtype`, which need not be aligned.
    #[inline]
    pub fn from_bytes(bytes: &'a [u8], layout: Layout, dtype: DType) -> Result<Self> {
        layout.check_fits(bytes.len())?;
        let raw = Raw::new(bytes.as_ptr().cast_mut(), layout, dtype, Memory::Host)?;
        Ok(Self::new(raw, Guard::BORROWED))
    }

    /// Views memory that something else owns. `layout` counts from `base`.
    ///
    /// # Safety
    /// The layout's span must lie in one allocation of the given kind. The
    /// elements must be initialised and stay allocated for `'a` and until all
    /// GPU work queued through the view is done. The caller orders any writes
    /// to them against reads through the view; only a copy whose destination
    /// overlaps this source takes care of that itself.
    #[inline(always)]
    pub unsafe fn from_raw(
        base: *const u8,
        layout: Layout,
        dtype: DType,
        memory: Memory,
    ) -> Result<Self> {
        let base = base.cast_mut();
        Raw::check(base, &layout, dtype)?;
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

impl<'a, T: Element> View<'a, T> {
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
    fn retyped<U: Element>(self) -> View<'a, U> {
        View::new(self.raw, self.guard)
    }

    #[inline]
    pub(crate) fn side(&self) -> Side<'_> {
        Side {
            raw: &self.raw,
            guard: self.guard,
        }
    }

    accessors!(guard);
    transforms!(Error, &);
    casts!(View 'a, Error);

    /// Repeats elements to fill `shape`, by NumPy's rules.
    pub fn broadcast_to(&self, shape: &[usize]) -> Result<Self> {
        Ok(self.relaid(self.raw.layout.broadcast_to(shape)?))
    }

    /// Views the memory of this contiguous view under any layout that stays inside it.
    ///
    /// The layout's offset counts from this view's first element, unlike that of
    /// [`View::layout`]. One that would fit when counted either way is an error.
    pub fn as_strided(&self, layout: Layout, dtype: DType) -> Result<View<'a>> {
        Ok(View::new(self.raw.restrided(layout, dtype)?, self.guard))
    }

    /// Splits into the parts before and from `index` along `axis`.
    pub fn split_at(&self, axis: usize, index: usize) -> Result<(Self, Self)> {
        let (before, after) = self.raw.layout.split_at(axis, index)?;
        Ok((self.relaid(before), self.relaid(after)))
    }
}

impl<T: Element> Clone for View<'_, T> {
    fn clone(&self) -> Self {
        Self::new(self.raw.clone(), self.guard)
    }
}
