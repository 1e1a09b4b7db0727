//! Layouts of a rank known at compile time, for kernels.

use bytemuck::{Pod, Zeroable};

use crate::error::fail;
use crate::layout::check_axis_count;
use crate::{Error, Layout, Result, offset};

/// A [`Layout`] of rank `N` as `16 * (N + 1)` bytes of plain data, the same on host and device.
///
/// Its methods have no panic paths, and unroll so that a kernel parameter stays in registers.
/// Any bytes can be cast to this type, so it does not carry `Layout`'s invariants: its arithmetic
/// wraps, and converting it to a `Layout` checks them again.
///
/// ```
/// use restride_layout::{FixedLayout, Layout};
///
/// let fixed = FixedLayout::<2>::try_from(&Layout::f(&[2, 3], 4)?)?;
/// assert_eq!(fixed.index_of(5), [1, 2]);
/// assert_eq!(fixed.byte_offset_of([1, 2]), Some(20));
/// assert_eq!(fixed.byte_offset_of([2, 0]), None);
/// # Ok::<(), restride_layout::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C, align(8))]
pub struct FixedLayout<const N: usize> {
    shape: [u64; N],
    byte_strides: [i64; N],
    byte_offset: i64,
    item_size: u64,
}

const _: () = assert!(size_of::<FixedLayout<0>>() == 16 && size_of::<FixedLayout<3>>() == 64);

// SAFETY: every field is made of integers, for which zero is valid.
unsafe impl<const N: usize> Zeroable for FixedLayout<N> {}

// SAFETY: the struct is `repr(C)` and made only of 8-byte integers, so it has no padding and
// every bit pattern is valid.
unsafe impl<const N: usize> Pod for FixedLayout<N> {}

impl<const N: usize> FixedLayout<N> {
    /// The extent of each axis.
    #[inline(always)]
    pub fn shape(&self) -> [usize; N] {
        core::array::from_fn(|axis| self.shape[axis] as usize)
    }

    /// The stride of each axis in bytes.
    #[inline(always)]
    pub fn byte_strides(&self) -> [isize; N] {
        core::array::from_fn(|axis| self.byte_strides[axis] as isize)
    }

    /// The distance in bytes from the base address to index zero.
    #[inline(always)]
    pub fn byte_offset(&self) -> isize {
        self.byte_offset as isize
    }

    /// The size of one element in bytes.
    #[inline(always)]
    pub fn item_size(&self) -> usize {
        self.item_size as usize
    }

    /// The number of elements.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.shape()
            .iter()
            .fold(1, |len, &extent| len.wrapping_mul(extent))
    }

    /// Whether there are no elements.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether `index` is in bounds.
    #[inline(always)]
    pub fn contains(&self, index: [usize; N]) -> bool {
        offset::contains(&self.shape(), &index)
    }

    /// The distance in bytes from the base address to the element at `index`, if it is in bounds.
    #[inline(always)]
    pub fn byte_offset_of(&self, index: [usize; N]) -> Option<isize> {
        self.contains(index)
            .then_some(self.byte_offset_unchecked(index))
    }

    /// [`byte_offset_of`](Self::byte_offset_of) with no bounds check. Out of bounds it may wrap.
    #[inline(always)]
    pub fn byte_offset_unchecked(&self, index: [usize; N]) -> isize {
        offset::locate(self.byte_offset(), &self.byte_strides(), &index)
    }

    /// The index of element number `flat` in C order.
    ///
    /// If `flat` is [`len`](Self::len) or more, the index is out of bounds, except at rank 0.
    #[inline(always)]
    pub fn index_of(&self, mut flat: usize) -> [usize; N] {
        let shape = self.shape();
        let mut index = [0; N];
        for axis in (1..N).rev() {
            let extent = shape[axis].max(1);
            index[axis] = flat % extent;
            flat /= extent;
        }
        // The slowest axis takes what is left, which saves a division.
        if let Some(slowest) = index.first_mut() {
            *slowest = flat;
        }
        index
    }
}

impl<const N: usize> TryFrom<&Layout> for FixedLayout<N> {
    type Error = Error;

    /// Fails if the rank is not `N`.
    #[inline]
    fn try_from(layout: &Layout) -> Result<Self> {
        check_axis_count(N, layout.rank())?;
        Ok(Self {
            shape: core::array::from_fn(|axis| layout.shape()[axis] as u64),
            byte_strides: core::array::from_fn(|axis| layout.byte_strides()[axis] as i64),
            byte_offset: layout.byte_offset() as i64,
            item_size: layout.item_size() as u64,
        })
    }
}

impl<const N: usize> TryFrom<FixedLayout<N>> for Layout {
    type Error = Error;

    /// Fails if the numbers break an invariant of `Layout`.
    fn try_from(fixed: FixedLayout<N>) -> Result<Layout> {
        // The accessors truncate on a 32-bit target.
        for &magnitude in fixed.shape.iter().chain([&fixed.item_size]) {
            if usize::try_from(magnitude).is_err() {
                return fail(Error::TooWideForTarget { magnitude });
            }
        }
        for &value in fixed.byte_strides.iter().chain([&fixed.byte_offset]) {
            if isize::try_from(value).is_err() {
                return fail(Error::TooWideForTarget {
                    magnitude: value.unsigned_abs(),
                });
            }
        }
        Layout::byte_strided(&fixed.shape(), &fixed.byte_strides(), fixed.item_size())?
            .with_byte_offset(fixed.byte_offset())
    }
}
