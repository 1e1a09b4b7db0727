//! Which bytes a layout addresses, and how they are aligned.

use core::iter::FusedIterator;

use crate::error::fail;
use crate::layout::check_axis_count;
use crate::{Axes, Error, Layout, Result, offset};

const LARGEST_POWER_OF_TWO: usize = 1 << (usize::BITS - 1);

impl Layout {
    /// The distance in bytes from the base address to the element at `index`.
    ///
    /// ```
    /// # use restride_layout::Layout;
    /// let layout = Layout::c(&[2, 3], 4)?;
    /// assert_eq!(layout.byte_offset_of(&[1, 2])?, 20);
    /// assert!(layout.byte_offset_of(&[2, 0]).is_err());
    /// # Ok::<(), restride_layout::Error>(())
    /// ```
    #[inline]
    pub fn byte_offset_of(&self, index: &[usize]) -> Result<isize> {
        check_axis_count(self.rank(), index.len())?;
        for (axis, (&position, &extent)) in index.iter().zip(self.shape()).enumerate() {
            if position >= extent {
                return fail(Error::PositionOutOfRange {
                    axis,
                    position,
                    extent,
                });
            }
        }
        Ok(offset::locate(
            self.byte_offset(),
            self.byte_strides(),
            index,
        ))
    }

    /// The byte offset of every element, in C order.
    ///
    /// ```
    /// # use restride_layout::Layout;
    /// assert!(Layout::f(&[2, 3], 1)?.byte_offsets().eq([0, 2, 4, 1, 3, 5]));
    /// # Ok::<(), restride_layout::Error>(())
    /// ```
    #[inline]
    pub fn byte_offsets(&self) -> ByteOffsets<'_> {
        ByteOffsets {
            layout: self,
            index: self.shape().iter().map(|_| 0).collect(),
            next: self.byte_offset(),
            remaining: self.len(),
        }
    }

    /// The size of the smallest buffer that starts at the base address and holds every element.
    /// Fails if the layout reaches below the base.
    ///
    /// ```
    /// # use restride_layout::Layout;
    /// let reversed = Layout::strided(&[3], &[-1], 4)?;
    /// assert!(reversed.required_bytes().is_err());
    /// assert_eq!(reversed.with_offset(2)?.required_bytes()?, 12);
    /// # Ok::<(), restride_layout::Error>(())
    /// ```
    #[inline]
    pub fn required_bytes(&self) -> Result<usize> {
        let span = self.span();
        if span.start < 0 {
            return fail(Error::BelowBase { lowest: span.start });
        }
        Ok(span.end as usize)
    }

    /// Checks that every addressed byte is among the `buffer_bytes` that start at the base.
    #[inline]
    pub fn check_fits(&self, buffer_bytes: usize) -> Result<()> {
        let required = self.required_bytes()?;
        if required > buffer_bytes {
            return fail(Error::BufferTooSmall {
                required,
                available: buffer_bytes,
            });
        }
        Ok(())
    }

    /// The largest power of two that divides the address of every element.
    ///
    /// For an empty layout that is the largest power of two in `usize`.
    ///
    /// ```
    /// # use restride_layout::Layout;
    /// let layout = Layout::byte_strided(&[2, 3], &[28, 8], 8)?;
    /// assert_eq!(layout.alignment(0x1000), 4);
    /// assert_eq!(layout.alignment(0x1002), 2);
    /// # Ok::<(), restride_layout::Error>(())
    /// ```
    #[inline]
    pub fn alignment(&self, base_address: usize) -> usize {
        self.alignment_along(base_address, u64::MAX)
    }

    /// The widest aligned word, a power of two no larger than `max`, in which the layout can be
    /// read or written without touching any other byte. It is at least 1.
    ///
    /// A word may cover several elements where they follow each other at rising addresses,
    /// along any axes.
    ///
    /// ```
    /// # use restride_layout::Layout;
    /// // Rows of 24 bytes, 32 bytes apart.
    /// let rows = Layout::strided(&[5, 12], &[16, 1], 2)?;
    /// assert_eq!(rows.widest_word(0x1000, 16), 8);
    /// assert_eq!(rows.widest_word(0x1004, 16), 4);
    /// # Ok::<(), restride_layout::Error>(())
    /// ```
    pub fn widest_word(&self, base_address: usize, max: usize) -> usize {
        let limit = 1 << max.max(1).ilog2();
        if self.is_empty() {
            return limit;
        }
        let run = self.contiguous_run();
        lowest_bit(limit | run.bytes | self.alignment_along(base_address, !run.axes))
    }

    /// The alignment of the elements reached from index zero along the axes in a bit set.
    #[inline]
    fn alignment_along(&self, base_address: usize, axes: u64) -> usize {
        if self.is_empty() {
            return LARGEST_POWER_OF_TWO;
        }
        let mut bits = LARGEST_POWER_OF_TWO | base_address.wrapping_add_signed(self.byte_offset());
        for (axis, _, byte_stride) in self.stepped_axes() {
            if axes >> axis & 1 == 1 {
                bits |= byte_stride.unsigned_abs();
            }
        }
        lowest_bit(bits)
    }
}

#[inline]
fn lowest_bit(bits: usize) -> usize {
    bits & bits.wrapping_neg()
}

/// The iterator of [`Layout::byte_offsets`].
#[derive(Clone, Debug)]
pub struct ByteOffsets<'a> {
    layout: &'a Layout,
    index: Axes<usize>,
    next: isize,
    remaining: usize,
}

impl Iterator for ByteOffsets<'_> {
    type Item = isize;

    #[inline]
    fn next(&mut self) -> Option<isize> {
        self.remaining = self.remaining.checked_sub(1)?;
        let current = self.next;
        let axes = self.layout.shape().iter().zip(self.layout.byte_strides());
        // `next` only ever moves between elements, so by invariant 3 it does not overflow.
        for (position, (&extent, &byte_stride)) in self.index.iter_mut().zip(axes).rev() {
            if *position + 1 < extent {
                *position += 1;
                self.next += byte_stride;
                break;
            }
            self.next -= *position as isize * byte_stride;
            *position = 0;
        }
        Some(current)
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.remaining, Some(self.remaining))
    }
}

impl ExactSizeIterator for ByteOffsets<'_> {}

impl FusedIterator for ByteOffsets<'_> {}
