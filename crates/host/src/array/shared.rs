//! The array with several owners.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::{Array, Storage};
use crate::view::algebra::{accessors, casts, transforms};
use crate::view::{Raw, Side, describe};
use crate::{DType, Dyn, Element, Error, Layout, Refused, Result, View};

/// Read-only strided elements whose memory lives until the last clone goes.
///
/// Unlike an [`Array`] it may repeat elements, and its transforms leave it usable.
///
/// ```
/// let row = restride::Array::from_vec(vec![1, 2], &[2])?.into_shared();
/// let grid = row.broadcast_to(&[2, 2])?;
/// drop(row);
/// assert_eq!(grid.view().to_vec()?, [1, 2, 1, 2]);
/// # Ok::<(), restride::Error>(())
/// ```
pub struct SharedArray<T: Element = Dyn> {
    pub(crate) raw: Raw,
    pub(crate) storage: Arc<Storage>,
    element: PhantomData<T>,
}

impl<T: Element> Array<T> {
    /// Gives up writing, so that the array can have several owners.
    pub fn into_shared(self) -> SharedArray<T> {
        SharedArray::new(self.raw, Arc::new(self.storage))
    }
}

impl<T: Element> SharedArray<T> {
    pub(crate) fn new(raw: Raw, storage: Arc<Storage>) -> Self {
        Self {
            raw,
            storage,
            element: PhantomData,
        }
    }

    fn relaid(&self, layout: Layout) -> Self {
        Self::new(self.raw.with(layout), self.storage.clone())
    }

    fn retyped<U: Element>(self) -> SharedArray<U> {
        SharedArray::new(self.raw, self.storage)
    }

    #[inline]
    pub(crate) fn side(&self) -> Side<'_> {
        Side {
            raw: &self.raw,
            guard: self.storage.guard(),
        }
    }

    accessors!(storage.guard());
    transforms!(Error, &);
    casts!(SharedArray, Refused<Self>);

    /// Repeats elements to fill `shape`, by NumPy's rules.
    pub fn broadcast_to(&self, shape: &[usize]) -> Result<Self> {
        Ok(self.relaid(self.raw.layout.broadcast_to(shape)?))
    }

    /// Reads the same bytes as another type. If its size differs, the last axis
    /// must be contiguous, and its extent changes.
    pub fn with_dtype(&self, dtype: DType) -> Result<SharedArray> {
        let mut raw = self.raw.clone();
        if dtype.size() != raw.dtype.size() {
            raw.layout = (raw.layout).repack(self.rank().saturating_sub(1), dtype.size())?;
        }
        raw.dtype = dtype;
        Ok(SharedArray::new(raw, self.storage.clone()))
    }

    /// Lends the elements for reading.
    #[inline]
    pub fn view(&self) -> View<'_, T> {
        View::new(self.raw.clone(), self.storage.guard())
    }
}

impl<T: Element> Clone for SharedArray<T> {
    fn clone(&self) -> Self {
        Self::new(self.raw.clone(), self.storage.clone())
    }
}

impl<T: Element> fmt::Debug for SharedArray<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        describe("SharedArray", self.side(), f)
    }
}
