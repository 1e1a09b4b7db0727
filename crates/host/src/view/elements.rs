//! Iteration over host elements, and equality.

use std::cmp::Reverse;
use std::marker::PhantomData;

use bytemuck::Pod;
use restride_layout::Axes;

use super::{Side, View, ViewMut};
use crate::memory::Access;
use crate::{Array, Result, SharedArray, Source};

/// The addresses of elements in C order, a row at a time.
#[derive(Clone)]
struct Addresses {
    next: *mut u8,
    /// The elements that the row and the whole have left.
    in_row: usize,
    left: usize,
    /// The extent and the stride of a row, which is as many of the last axes as merge.
    row: (usize, isize),
    /// The same for the other axes, fastest first, with the index on each.
    outer: Axes<(usize, isize, usize)>,
}

impl Addresses {
    fn new(side: Side, first: *mut u8) -> Self {
        let (layout, mut row, mut outer) = (&side.raw.layout, (1, 0isize), Axes::new());
        for (&extent, &stride) in layout
            .shape()
            .iter()
            .zip(layout.byte_strides())
            .rev()
            .filter(|axis| *axis.0 > 1)
        {
            match row {
                (1, _) => row = (extent, stride),
                (count, step)
                    if outer.is_empty() && step.checked_mul(count as isize) == Some(stride) =>
                {
                    row.0 = count.wrapping_mul(extent)
                }
                _ => outer.push((extent, stride, 0)),
            }
        }
        Self {
            next: first,
            in_row: row.0,
            left: layout.len(),
            row,
            outer,
        }
    }

    /// Moves from the end of a row to the start of the next.
    #[inline]
    fn carry(&mut self) {
        let mut step = self.row.1.wrapping_mul(self.row.0 as isize).wrapping_neg();
        for (extent, stride, index) in &mut self.outer {
            (*index, step) = (*index + 1, step.wrapping_add(*stride));
            if index < extent {
                break;
            }
            (*index, step) = (0, step.wrapping_sub(stride.wrapping_mul(*extent as isize)));
        }
        (self.next, self.in_row) = (self.next.wrapping_offset(step), self.row.0);
    }

    #[inline]
    fn next(&mut self) -> Option<*mut u8> {
        self.left = self.left.checked_sub(1)?;
        if self.in_row == 0 {
            self.carry();
        }
        let address = self.next;
        (self.next, self.in_row) = (address.wrapping_offset(self.row.1), self.in_row - 1);
        Some(address)
    }

    /// A dense row of `T` gets a loop of its own, which the compiler can turn into vectors.
    #[inline]
    fn fold<T, B>(mut self, mut sum: B, mut add: impl FnMut(B, *mut u8) -> B) -> B {
        while self.left > 0 {
            let (first, stride, places) = (self.next, self.row.1, 0..self.in_row);
            sum = match stride == size_of::<T>() as isize {
                true => places.fold(sum, |sum, at| {
                    add(sum, first.wrapping_add(at * size_of::<T>()))
                }),
                false => places.fold(sum, |sum, at| {
                    add(sum, first.wrapping_offset(at as isize * stride))
                }),
            };
            (self.next, self.left) = (
                first.wrapping_offset(stride.wrapping_mul(self.in_row as isize)),
                self.left - self.in_row,
            );
            self.carry();
        }
        sum
    }
}

macro_rules! iterator {
    ($(#[$meta:meta])* $name:ident, $borrow:ty, $item:ty, |$address:ident| $read:expr) => {
        $(#[$meta])*
        #[must_use]
        pub struct $name<'a, T>(Addresses, PhantomData<$borrow>);

        // SAFETY: it stands for the borrow that it names.
        unsafe impl<'a, T> Send for $name<'a, T> where $borrow: Send {}

        impl<'a, T: Pod> Iterator for $name<'a, T> {
            type Item = $item;

            #[inline]
            fn next(&mut self) -> Option<$item> {
                // SAFETY: each address comes once, and is that of an element which the host may use for `'a`.
                self.0.next().map(|$address| unsafe { $read })
            }

            fn size_hint(&self) -> (usize, Option<usize>) {
                (self.0.left, Some(self.0.left))
            }

            #[inline]
            fn fold<B, F: FnMut(B, $item) -> B>(self, first: B, mut add: F) -> B {
                // SAFETY: as for `next`.
                self.0.fold::<T, B>(first, |sum, $address| add(sum, unsafe { $read }))
            }
        }

        impl<T: Pod> ExactSizeIterator for $name<'_, T> {}

        impl<T> std::fmt::Debug for $name<'_, T> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, "{}({} left)", stringify!($name), self.0.left)
            }
        }
    };
}
iterator! {
    /// The values of a view's elements. See [`View::iter`].
    #[derive(Clone)]
    Iter, &'a T, T, |address| address.cast::<T>().read_unaligned()
}
iterator! {
    /// References to a view's elements. See [`ViewMut::iter_mut`].
    IterMut, &'a mut T, &'a mut T, |address| &mut *address.cast::<T>()
}

impl<'a, T: Pod> View<'a, T> {
    /// The values in C order. Fails for device memory.
    ///
    /// ```
    /// let rows = restride::View::from_shape(&[1, 2, 3, 4], &[2, 2])?;
    /// assert!(rows.transpose().iter()?.eq([1, 3, 2, 4]));
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn iter(&self) -> Result<Iter<'a, T>> {
        let first = self.side().aligned_first::<u8>(Access::Read)?;
        Ok(Iter(Addresses::new(self.side(), first), PhantomData))
    }
}

impl<T: Pod> ViewMut<'_, T> {
    /// The elements in C order. Fails unless they are aligned and on the host.
    ///
    /// ```
    /// let mut data = [1, 2, 3];
    /// restride::ViewMut::from_shape(&mut data, &[3])?.iter_mut()?.for_each(|value| *value *= 2);
    /// assert_eq!(data, [2, 4, 6]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn iter_mut(&mut self) -> Result<IterMut<'_, T>> {
        let first = self.side().aligned_first::<T>(Access::Write)?;
        Ok(IterMut(
            Addresses::new(self.side(), first.cast()),
            PhantomData,
        ))
    }
}

/// Whether both have one shape and equal elements, wherever they lie.
fn equal<T: Pod + PartialEq>(sides: [Side; 2]) -> Result<bool> {
    let [a, b] = sides.map(|side| View::<T>::new(side.raw.clone(), side.guard));
    if a.shape() != b.shape() {
        return Ok(false);
    }
    // Any order will do, and that of memory needs no copy if both have it.
    let strides = a.byte_strides().iter().map(|it| Reverse(it.unsigned_abs()));
    if !strides.is_sorted() {
        let mut axes = Axes::from_iter(0..a.rank());
        axes.sort_by_key(|&axis| Reverse(a.byte_strides()[axis].unsigned_abs()));
        return equal::<T>([a.permute(&axes)?.side(), b.permute(&axes)?.side()]);
    }
    // A copy puts small parts in C order far sooner than an iterator would walk them.
    if a.byte_len() > 1 << 20
        && let Some(axis) = a.shape().iter().position(|&extent| extent > 1)
    {
        let (a, b) = (
            a.split_at(axis, a.shape()[axis] / 2)?,
            b.split_at(axis, a.shape()[axis] / 2)?,
        );
        return Ok(equal::<T>([a.0.side(), b.0.side()])? && equal::<T>([a.1.side(), b.1.side()])?);
    }
    let values = |view: &View<'_, T>| match view.layout().is_c_contiguous()
        && view.memory() == crate::Memory::Host
        && view.alignment() >= align_of::<T>()
    {
        true => Ok(None),
        false => view.to_vec().map(Some),
    };
    let held = [values(&a)?, values(&b)?];
    let (a, b) = (
        held[0].as_deref().map_or_else(|| a.as_slice(), Ok)?,
        held[1].as_deref().map_or_else(|| b.as_slice(), Ok)?,
    );
    // With no early exit within a chunk, the comparison runs in vectors.
    Ok((a.chunks(256).zip(b.chunks(256)))
        .all(|(a, b)| a.iter().zip(b).fold(true, |all, (a, b)| all & (a == b))))
}

macro_rules! comparable {
    ($($type:ty),*) => {$(
        /// Compares shapes and elements, in any memory.
        ///
        /// # Panics
        /// If elements on a GPU cannot be read, as during a graph capture.
        impl<T: Pod + PartialEq, Other: Source<Element = T>> PartialEq<Other> for $type {
            fn eq(&self, other: &Other) -> bool {
                equal::<T>([self.side(), other.operand()]).unwrap_or_else(|error| panic!("cannot compare: {error}"))
            }
        }
    )*};
}
comparable!(View<'_, T>, ViewMut<'_, T>, Array<T>, SharedArray<T>);
