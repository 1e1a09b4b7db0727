//! Arrays and views to and from vectors.

use std::alloc;
use std::mem::MaybeUninit;

use bytemuck::Pod;

use super::storage::{HostAllocation, advise_huge_pages};
use super::{Array, Storage};
use crate::error::{make_room, no_room};
use crate::gpu::order::Guard;
use crate::memory::Access;
use crate::refused::or_refuse;
use crate::view::{Raw, filled_by};
use crate::{DType, Memory, Refused, Result, View, ViewMut};

/// An empty vector with room for `len` elements. A large one asks for huge pages, as arrays do,
/// which makes its first write several times as fast.
///
/// ```
/// assert!(restride::vec_with_capacity::<f32>(100)?.capacity() >= 100);
/// assert!(restride::vec_with_capacity::<f32>(usize::MAX).is_err());
/// # Ok::<(), restride::Error>(())
/// ```
#[inline]
pub fn vec_with_capacity<T>(len: usize) -> Result<Vec<T>> {
    let (mut data, bytes) = (Vec::<T>::new(), len.saturating_mul(size_of::<T>()));
    data.try_reserve_exact(len).map_err(|_| no_room(bytes))?;
    advise_huge_pages(data.as_mut_ptr().cast(), bytes);
    Ok(data)
}

impl<T: Pod> Array<T> {
    /// Takes over a vector's elements, in C order, without copying them.
    pub fn from_vec(mut data: Vec<T>, shape: &[usize]) -> Result<Self, Refused<Vec<T>>> {
        let layout = or_refuse!(data, filled_by::<T>(data.len(), shape));
        let raw = or_refuse!(
            data,
            Raw::new(
                data.as_mut_ptr().cast(),
                layout,
                DType::of::<T>(),
                Memory::Host
            )
        );
        let (start, _, capacity) = data.into_raw_parts();
        let layout = alloc::Layout::array::<T>(capacity).expect("a vector has had this layout");
        Ok(Self::new(
            raw,
            Storage::owning(Box::new(HostAllocation {
                start: start.cast(),
                layout,
            })),
        ))
    }

    /// The elements in C order, from any kind of memory.
    ///
    /// A host array in C order gives up its own allocation, and one from [`Array::from_vec`] moves no
    /// element. Those that restride allocated are aligned further than a vector can be, so they
    /// first slide to the allocation's start.
    ///
    /// ```
    /// let data = vec![1, 2, 3, 4];
    /// let first = data.as_ptr();
    /// let back = restride::Array::from_vec(data, &[2, 2])?.into_vec()?;
    /// assert_eq!(back.as_ptr(), first);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn into_vec(mut self) -> Result<Vec<T>, Refused<Self>> {
        let (first, len, is_dense) = (
            self.raw.first(),
            self.len(),
            self.layout().is_c_contiguous(),
        );
        if self.memory() == Memory::Host && is_dense && len > 0 {
            or_refuse!(self, self.storage.guard().wait_on_host(Access::Write));
            let suits = |it: &&mut HostAllocation| {
                it.layout.align() == align_of::<T>()
                    && it.layout.size().is_multiple_of(size_of::<T>())
            };
            if let Some(allocation) = self.storage.host_allocation().filter(suits) {
                let (start, layout) = (
                    allocation.start.cast::<T>(),
                    std::mem::replace(&mut allocation.layout, alloc::Layout::new::<()>()),
                );
                // SAFETY: the allocation has the layout of such a vector, holds the elements, is idle,
                // and will not be freed by its old owner.
                return Ok(unsafe {
                    if first != start.cast() {
                        first.copy_to(start.cast(), len * size_of::<T>());
                    }
                    Vec::from_raw_parts(start, len, layout.size() / size_of::<T>())
                });
            }
        }
        Ok(or_refuse!(self, self.view().to_vec()))
    }
}

impl<T: Pod> View<'_, T> {
    /// Copies the elements, from any kind of memory, into a vector in C order.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut data = vec_with_capacity(self.len())?;
        self.append_to(&mut data).map(|()| data)
    }

    /// Adds them to the end of a vector, without clearing its new room first.
    ///
    /// ```
    /// let mut data = vec![0];
    /// restride::View::from_shape(&[1, 2], &[2])?.flip(0)?.append_to(&mut data)?;
    /// assert_eq!(data, [0, 2, 1]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn append_to(&self, data: &mut Vec<T>) -> Result<()> {
        make_room(data, self.len())?;
        self.copy_to_uninit(&mut data.spare_capacity_mut()[..self.len()])?;
        // SAFETY: so many more elements are written.
        unsafe { data.set_len(data.len() + self.len()) };
        Ok(())
    }

    /// Copies them, in C order, into uninitialised memory of just their number, and returns it as values.
    ///
    /// ```
    /// let mut room = [std::mem::MaybeUninit::uninit(); 2];
    /// assert_eq!(restride::View::from_shape(&[1, 2], &[2])?.copy_to_uninit(&mut room)?, [1, 2]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn copy_to_uninit<'d>(&self, room: &'d mut [MaybeUninit<T>]) -> Result<&'d mut [T]> {
        let layout = filled_by::<T>(room.len(), self.shape())?;
        let raw = Raw::new(room.as_mut_ptr().cast(), layout, self.dtype(), Memory::Host)?;
        ViewMut::new(raw, Guard::BORROWED).copy_from(self)?;
        // SAFETY: a copy reads no destination, and is done with host memory when it returns.
        Ok(unsafe { room.assume_init_mut() })
    }
}
