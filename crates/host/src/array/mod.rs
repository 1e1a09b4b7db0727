//! Layouts tied to owned memory.

mod shared;
mod storage;
mod vec;

use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;

pub use shared::SharedArray;
pub use storage::Place;
pub(crate) use storage::Storage;
pub use vec::vec_with_capacity;

use crate::view::algebra::{accessors, casts, transforms};
use crate::view::{Raw, Side, describe};
use crate::{DType, Dyn, Element, Layout, Order, Refused, Result, View, ViewMut};

/// Strided elements that own their memory: host, pinned, device or managed.
///
/// An array remembers the GPU work queued on it. Work on another stream, access
/// from the host and release all come after that work, so none of them can race.
///
/// Transforms consume the array. One that fails gives it back, in a [`Refused`].
///
/// ```
/// use restride::{Array, Order, Place};
///
/// let rows = Array::from_vec(vec![1.0f32, 2.0, 3.0, 4.0], &[2, 2])?;
/// let columns = rows.view().to_array(Order::F, Place::Host)?;
/// assert_eq!(columns.byte_strides(), [4, 8]);
/// assert_eq!(columns.view().get(&[0, 1])?, 2.0);
/// # Ok::<(), restride::Error>(())
/// ```
pub struct Array<T: Element = Dyn> {
    /// Addresses no byte twice.
    pub(crate) raw: Raw,
    pub(crate) storage: Storage,
    element: PhantomData<T>,
}

impl<T: Pod> Array<T> {
    /// Allocates zeros in C order.
    pub fn zeros<'p>(shape: &[usize], place: impl Into<Place<'p>>) -> Result<Self> {
        Array::zeros_dyn(shape, DType::of::<T>(), Order::C, place).map(Array::retyped)
    }
}

impl Array {
    /// Allocates zeros of a run-time type, dense in the given order.
    pub fn zeros_dyn<'p>(
        shape: &[usize],
        dtype: DType,
        order: Order,
        place: impl Into<Place<'p>>,
    ) -> Result<Self> {
        Self::allocate(
            Layout::dense(shape, dtype.size(), order)?,
            dtype,
            place.into(),
            true,
        )
    }

    /// [`Array::zeros_dyn`], but memory from the CUDA driver keeps whatever bits it has.
    pub fn empty_dyn<'p>(
        shape: &[usize],
        dtype: DType,
        order: Order,
        place: impl Into<Place<'p>>,
    ) -> Result<Self> {
        let (layout, place) = (Layout::dense(shape, dtype.size(), order)?, place.into());
        Self::allocate(layout, dtype, place, matches!(place, Place::Host))
    }
}

impl<T: Element> Array<T> {
    pub(crate) fn new(raw: Raw, storage: Storage) -> Self {
        Self {
            raw,
            storage,
            element: PhantomData,
        }
    }

    /// A dense array, all of which must be written before it is read.
    pub(crate) fn unwritten(
        shape: &[usize],
        dtype: DType,
        order: Order,
        place: Place,
    ) -> Result<Self> {
        Self::allocate(
            Layout::dense(shape, dtype.size(), order)?,
            dtype,
            place,
            false,
        )
    }

    /// `layout` must be dense. Unless `zeroed`, all of it must be written first.
    pub(crate) fn allocate(
        layout: Layout,
        dtype: DType,
        place: Place,
        zeroed: bool,
    ) -> Result<Self> {
        let (storage, base, memory) = Storage::allocate(layout.byte_len(), dtype, place, zeroed)?;
        Ok(Self::new(Raw::new(base, layout, dtype, memory)?, storage))
    }

    fn relaid(mut self, layout: Layout) -> Self {
        self.raw.layout = layout;
        self
    }

    fn retyped<U: Element>(self) -> Array<U> {
        Array::new(self.raw, self.storage)
    }

    #[inline]
    pub(crate) fn side(&self) -> Side<'_> {
        Side {
            raw: &self.raw,
            guard: self.storage.guard(),
        }
    }

    accessors!(storage.guard());
    transforms!(Refused<Self>);
    casts!(Array, Refused<Self>);

    /// A dense copy in the same kind of memory, with its axes in the same order. `clone` panics where this fails.
    ///
    /// ```
    /// let array = restride::Array::from_vec(vec![1, 2], &[2])?;
    /// assert_eq!(array.try_clone()?, array);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn try_clone(&self) -> Result<Self> {
        #[cfg(feature = "cuda")]
        let stream = (self.memory() != crate::Memory::Host)
            .then(|| crate::copy::gpu::stream_for(None, [(self.side().guard, self.memory()); 2]))
            .transpose()?;
        let place = match self.memory() {
            #[cfg(feature = "cuda")]
            memory if let Some(stream) = &stream => match memory {
                crate::Memory::Pinned => Place::Pinned(stream),
                crate::Memory::Managed => Place::Managed(stream),
                _ => Place::Device(stream),
            },
            _ => Place::Host,
        };
        let mut array = Self::allocate(self.layout().dense_like(), self.dtype(), place, false)?;
        array.copy_from(self).map(|()| array)
    }

    /// Lends the elements for reading.
    #[inline]
    pub fn view(&self) -> View<'_, T> {
        View::new(self.raw.clone(), self.storage.guard())
    }

    /// Lends the elements for writing.
    #[inline]
    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        ViewMut::new(self.raw.clone(), self.storage.guard())
    }
}

impl<T: Element> Clone for Array<T> {
    fn clone(&self) -> Self {
        self.try_clone()
            .unwrap_or_else(|error| panic!("cannot clone: {error}"))
    }
}

impl<T: Element> fmt::Debug for Array<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        describe("Array", self.side(), f)
    }
}
