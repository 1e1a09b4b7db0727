//! Host views whose element type and rank are checked once, for fast indexing.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

use bytemuck::Pod;

use super::{Side, View, ViewMut, check_dtype};
use crate::memory::Access;
use crate::{DType, Element, FixedLayout, Result};

/// Aligned elements on the host, indexed by `[usize; N]`. See [`View::to_fixed`].
#[derive(Clone, Copy, Debug)]
pub struct FixedView<'a, T, const N: usize> {
    base: *mut u8,
    layout: FixedLayout<N>,
    element: PhantomData<&'a T>,
}

/// The writable form of [`FixedView`]. See [`ViewMut::into_fixed`].
#[derive(Debug)]
pub struct FixedViewMut<'a, T, const N: usize> {
    /// Lent out only for as long as this view is borrowed, and never by value.
    view: FixedView<'a, T, N>,
    element: PhantomData<&'a mut T>,
}

// SAFETY: a view stands for shared references to plain data.
unsafe impl<T: Sync, const N: usize> Send for FixedView<'_, T, N> {}
// SAFETY: as above.
unsafe impl<T: Sync, const N: usize> Sync for FixedView<'_, T, N> {}

impl Side<'_> {
    /// The layout at rank `N`, if the elements are aligned values of `T`.
    pub(crate) fn fixed_layout<T: Pod, const N: usize>(self) -> Result<FixedLayout<N>> {
        check_dtype(DType::of::<T>(), self.raw.dtype)?;
        let layout = FixedLayout::try_from(&self.raw.layout)?;
        self.raw.check_alignment(align_of::<T>())?;
        Ok(layout)
    }

    fn fixed<'a, T: Pod, const N: usize>(self, access: Access) -> Result<FixedView<'a, T, N>> {
        let layout = self.fixed_layout::<T, N>()?;
        self.reach_from_host(access)?;
        Ok(FixedView {
            base: self.raw.base,
            layout,
            element: PhantomData,
        })
    }
}

impl<'a, E: Element> View<'a, E> {
    /// Checks that these are aligned elements of type `T` and rank `N` on the
    /// host. An error gives what was expected and what was found.
    ///
    /// ```
    /// let array = restride::Array::from_vec(vec![1u16, 2, 3, 4], &[2, 2])?.into_dyn();
    /// assert_eq!(array.view().to_fixed::<u16, 2>()?[[1, 0]], 3);
    /// let error = array.view().to_fixed::<f32, 2>().unwrap_err();
    /// assert_eq!(error.to_string(), "expected elements of type float32, found uint16");
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn to_fixed<T: Pod, const N: usize>(&self) -> Result<FixedView<'a, T, N>> {
        self.side().fixed(Access::Read)
    }
}

impl<'a, E: Element> ViewMut<'a, E> {
    /// [`View::to_fixed`], for writing.
    pub fn into_fixed<T: Pod, const N: usize>(self) -> Result<FixedViewMut<'a, T, N>> {
        Ok(FixedViewMut {
            view: self.side().fixed(Access::Write)?,
            element: PhantomData,
        })
    }
}

impl<'a, T, const N: usize> FixedView<'a, T, N> {
    /// The extent of each axis.
    #[inline]
    pub fn shape(&self) -> [usize; N] {
        self.layout.shape()
    }

    #[inline]
    fn element(&self, index: [usize; N]) -> Option<*mut T> {
        let offset = self.layout.byte_offset_of(index)?;
        Some(self.base.wrapping_offset(offset).cast())
    }

    /// The element at `index`, if that is in bounds.
    #[inline]
    pub fn get(&self, index: [usize; N]) -> Option<&'a T> {
        // SAFETY: it is an aligned, idle element that is borrowed for `'a`.
        self.element(index).map(|element| unsafe { &*element })
    }
}

impl<T, const N: usize> FixedViewMut<'_, T, N> {
    /// The extent of each axis.
    #[inline]
    pub fn shape(&self) -> [usize; N] {
        self.view.shape()
    }

    /// The element at `index`, if that is in bounds.
    #[inline]
    pub fn get(&self, index: [usize; N]) -> Option<&T> {
        self.view.get(index)
    }

    /// The element at `index`, if that is in bounds.
    #[inline]
    pub fn get_mut(&mut self, index: [usize; N]) -> Option<&mut T> {
        // SAFETY: it is an aligned, idle element that only this view can reach.
        (self.view.element(index)).map(|element| unsafe { &mut *element })
    }
}

#[cold]
#[track_caller]
fn out_of_bounds(index: &[usize], shape: &[usize]) -> ! {
    panic!("index {index:?} is out of bounds for shape {shape:?}")
}

impl<T, const N: usize> Index<[usize; N]> for FixedView<'_, T, N> {
    type Output = T;

    #[inline]
    #[track_caller]
    fn index(&self, index: [usize; N]) -> &T {
        match self.get(index) {
            Some(element) => element,
            None => out_of_bounds(&index, &self.shape()),
        }
    }
}

impl<T, const N: usize> Index<[usize; N]> for FixedViewMut<'_, T, N> {
    type Output = T;

    #[inline]
    #[track_caller]
    fn index(&self, index: [usize; N]) -> &T {
        &self.view[index]
    }
}

impl<T, const N: usize> IndexMut<[usize; N]> for FixedViewMut<'_, T, N> {
    #[inline]
    #[track_caller]
    fn index_mut(&mut self, index: [usize; N]) -> &mut T {
        let shape = self.shape();
        match self.get_mut(index) {
            Some(element) => element,
            None => out_of_bounds(&index, &shape),
        }
    }
}
