//! Layouts tied to owned memory.

mod shared;
mod storage;

use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;

pub use shared::SharedArray;
pub use storage::Place;
pub(crate) use storage::Storage;

use crate::refused::or_refuse;
use crate::view::algebra::{accessors, casts, transforms};
use crate::view::{Raw, Side, describe};
use crate::{DType, Dyn, Element, Error, Layout, Memory, Order, Refused, Result, View, ViewMut};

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

    /// Takes over a vector's elements, in C order, without copying them.
    pub fn from_vec(mut data: Vec<T>, shape: &[usize]) -> Result<Self, Refused<Vec<T>>> {
        let layout = or_refuse!(data, Layout::c(shape, size_of::<T>()));
        let (base, found) = (data.as_mut_ptr().cast(), data.len());
        let raw = match layout.len() {
            expected if expected != found => Err(Error::Length { expected, found }),
            _ => Raw::new(base, layout, DType::of::<T>(), Memory::Host),
        };
        let raw = or_refuse!(data, raw);
        Ok(Self::new(raw, Storage::owning(Box::new(Plain(data)))))
    }
}

struct Plain<T: Pod>(#[expect(dead_code, reason = "held for its drop")] Vec<T>);

// SAFETY: `Pod` values are bytes with no pointers and nothing to drop.
unsafe impl<T: Pod> Send for Plain<T> {}
// SAFETY: as above.
unsafe impl<T: Pod> Sync for Plain<T> {}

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
        let (storage, base, memory) = Storage::allocate(layout.byte_len(), place, zeroed)?;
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

    accessors!();
    transforms!(Refused<Self>);
    casts!(Array, Refused<Self>);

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

impl<T: Element> fmt::Debug for Array<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        describe("Array", self.side(), f)
    }
}
