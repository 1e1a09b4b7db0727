//! The layout type, and the one gate that checks its invariants.

use core::fmt;
use core::ops::Range;

use crate::error::fail;
use crate::{Axes, Error, MAX_RANK, Result};

/// Where each element of an N-dimensional array lies, relative to a base address.
///
/// The element at index `i` is the [`item_size`](Self::item_size) bytes that start at
///
/// ```text
/// base + byte_offset + i[0] * byte_strides[0] + i[1] * byte_strides[1] + ...
/// ```
///
/// Strides and the offset may be negative, zero, or no multiple of the item size.
///
/// ```
/// use restride_layout::Layout;
///
/// let mirrored = Layout::strided(&[3, 4], &[4, -1], 8)?.with_offset(3)?;
/// assert_eq!(mirrored.byte_offset_of(&[1, 0])?, 56);
/// assert_eq!(mirrored.to_string(), "(3,4):(32B,-8B) @24B, 8B items");
/// # Ok::<(), restride_layout::Error>(())
/// ```
///
/// # Invariants
///
/// Unsafe code may rely on these for every `Layout`:
///
/// 1. The rank is at most [`MAX_RANK`], and there is one stride for each extent.
/// 2. The item size is at least 1. It, every extent, [`len`](Self::len) and
///    [`byte_len`](Self::byte_len) fit `isize`.
/// 3. Every addressed byte lies in [`span`](Self::span), whose two ends and length fit `isize`.
///    So for an index in bounds, the sum above does not overflow in any order of its terms.
///
/// Invariant 3 says nothing about a stride that is never stepped along: that of an axis of
/// extent 1, and every stride of an empty layout. Such strides are kept as given and influence
/// no query, except that `==` and hashing compare what is stored. An empty layout's offset is
/// arbitrary too, so add it to a pointer with wrapping arithmetic.
///
/// # Transforms
///
/// A transform's result addresses only bytes that its input addresses. All but
/// [`broadcast_to`](Self::broadcast_to) also keep a [unique](Self::check_unique) layout unique.
/// Unsafe code may rely on both. An empty result keeps its input's offset.
#[derive(PartialEq, Eq, Hash)]
pub struct Layout {
    parts: Parts,
    size: Size,
}

/// A layout that has not been checked yet.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Parts {
    pub(crate) shape: Axes<usize>,
    pub(crate) byte_strides: Axes<isize>,
    pub(crate) item_size: usize,
    pub(crate) byte_offset: isize,
}

/// What the gate works out on its way, kept so that queries need no loop.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Size {
    len: usize,
    span: Range<isize>,
}

impl Parts {
    /// Starts with no axes.
    #[inline(always)]
    pub(crate) fn new(item_size: usize, byte_offset: isize) -> Self {
        Self {
            shape: Axes::new(),
            byte_strides: Axes::new(),
            item_size,
            byte_offset,
        }
    }

    /// Appends an axis. A caller that raises the rank calls [`check_rank`] first.
    #[inline(always)]
    pub(crate) fn push(&mut self, extent: usize, byte_stride: isize) {
        self.shape.push(extent);
        self.byte_strides.push(byte_stride);
    }

    /// Appends some of `layout`'s axes unchanged.
    #[inline(always)]
    pub(crate) fn push_from(&mut self, layout: &Layout, axes: impl IntoIterator<Item = usize>) {
        for axis in axes {
            self.push(layout.shape()[axis], layout.byte_strides()[axis]);
        }
    }

    /// Makes a layout, if the invariants hold. There is no other way to make one.
    #[inline(always)]
    pub(crate) fn finish(&mut self) -> Result<Layout> {
        let size = self.check()?;
        Ok(self.take_layout(size))
    }

    /// [`finish`](Self::finish), for a rearrangement of a layout that cannot break an invariant.
    #[inline(always)]
    pub(crate) fn finish_valid(&mut self) -> Layout {
        let Ok(size) = self.check() else {
            unreachable!("rearranging a valid layout gives a valid layout")
        };
        self.take_layout(size)
    }

    /// Taking `self` by value would copy the whole kilobyte once more, and double the time.
    #[inline(always)]
    fn take_layout(&mut self, size: Size) -> Layout {
        let parts = core::mem::replace(self, Parts::new(0, 0));
        Layout { parts, size }
    }

    /// The gate. Numbers refer to the invariants of [`Layout`].
    fn check(&self) -> Result<Size> {
        // 1: the lists cannot outgrow `MAX_RANK`.
        check_axis_count(self.shape.len(), self.byte_strides.len())?;

        // 2
        let len = checked_len(&self.shape, self.item_size)?;
        if len == 0 {
            return Ok(Size { len, span: 0..0 });
        }

        // 3
        let mut span_len = self.item_size as isize;
        let mut below_origin = 0;
        for (axis, (&extent, &byte_stride)) in self.shape.iter().zip(&self.byte_strides).enumerate()
        {
            let reach = byte_stride.unsigned_abs().saturating_mul(extent - 1);
            let Some(longer) = span_len.checked_add_unsigned(reach) else {
                return fail(Error::SpanOverflow {
                    axis,
                    extent,
                    byte_stride,
                });
            };
            span_len = longer;
            if byte_stride < 0 {
                below_origin += reach as isize;
            }
        }
        let start = self.byte_offset.checked_sub(below_origin);
        let end = self.byte_offset.checked_add(span_len - below_origin);
        match (start, end) {
            (Some(start), Some(end)) => Ok(Size {
                len,
                span: start..end,
            }),
            _ => fail(Error::ByteOffsetOverflow {
                byte_offset: self.byte_offset,
                span_len: span_len as usize,
            }),
        }
    }
}

#[inline]
pub(crate) fn check_rank(rank: usize) -> Result<()> {
    if rank > MAX_RANK {
        return fail(Error::RankTooHigh { rank });
    }
    Ok(())
}

#[inline]
pub(crate) fn check_axis_count(expected: usize, found: usize) -> Result<()> {
    if expected != found {
        return fail(Error::RankMismatch { expected, found });
    }
    Ok(())
}

#[inline]
pub(crate) fn check_item_size(item_size: usize) -> Result<()> {
    if item_size == 0 || item_size > isize::MAX as usize {
        return fail(Error::InvalidItemSize { item_size });
    }
    Ok(())
}

/// The number of elements in `shape`, if invariant 2 holds.
#[inline]
pub(crate) fn checked_len(shape: &[usize], item_size: usize) -> Result<usize> {
    check_item_size(item_size)?;
    // Starting from zero spares an empty shape the product of its other extents.
    let mut len = usize::from(shape.iter().all(|&extent| extent != 0));
    for (axis, &extent) in shape.iter().enumerate() {
        len = len.saturating_mul(extent);
        if extent.max(len.saturating_mul(item_size)) > isize::MAX as usize {
            return fail(Error::SizeOverflow { axis, extent });
        }
    }
    Ok(len)
}

impl Layout {
    /// The number of axes.
    #[inline]
    pub fn rank(&self) -> usize {
        self.parts.shape.len()
    }

    /// The extent of each axis.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.parts.shape
    }

    /// The stride of each axis in bytes.
    #[inline]
    pub fn byte_strides(&self) -> &[isize] {
        &self.parts.byte_strides
    }

    /// The distance in bytes from the base address to index zero.
    #[inline]
    pub fn byte_offset(&self) -> isize {
        self.parts.byte_offset
    }

    /// The size of one element in bytes.
    #[inline]
    pub fn item_size(&self) -> usize {
        self.parts.item_size
    }

    /// The number of elements, which is 1 at rank 0.
    #[inline]
    pub fn len(&self) -> usize {
        self.size.len
    }

    /// Whether some extent is zero.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.size.len == 0
    }

    /// The size of a dense copy: `len() * item_size()`.
    #[inline]
    pub fn byte_len(&self) -> usize {
        self.len() * self.item_size()
    }

    /// The smallest range of offsets from the base that holds every addressed byte.
    /// It is `0..0` for an empty layout.
    ///
    /// ```
    /// # use restride_layout::Layout;
    /// assert_eq!(Layout::strided(&[3], &[-2], 4)?.span(), -16..4);
    /// # Ok::<(), restride_layout::Error>(())
    /// ```
    #[inline]
    pub fn span(&self) -> Range<isize> {
        self.size.span.clone()
    }

    /// Sets the offset of index zero, in bytes. Fails if the span would leave `isize`.
    #[inline]
    pub fn with_byte_offset(mut self, bytes: isize) -> Result<Layout> {
        self.parts.byte_offset = bytes;
        self.size = self.parts.check()?;
        Ok(self)
    }

    /// The extent and byte stride of `axis`, if there is such an axis.
    #[inline]
    pub(crate) fn axis(&self, axis: usize) -> Result<(usize, isize)> {
        match (self.shape().get(axis), self.byte_strides().get(axis)) {
            (Some(&extent), Some(&byte_stride)) => Ok((extent, byte_stride)),
            _ => fail(Error::AxisOutOfRange {
                axis,
                rank: self.rank(),
            }),
        }
    }

    /// The axes whose strides matter, as (axis, extent, byte stride): those longer than 1, and
    /// none of an empty layout.
    #[inline]
    pub(crate) fn stepped_axes(&self) -> impl DoubleEndedIterator<Item = (usize, usize, isize)> {
        let shape = if self.is_empty() { &[] } else { self.shape() };
        let axes = shape.iter().zip(self.byte_strides()).enumerate();
        axes.map(|(axis, (&extent, &byte_stride))| (axis, extent, byte_stride))
            .filter(|&(_, extent, _)| extent > 1)
    }

    /// The start of a transform's result: this item size and offset, and no axes.
    #[inline(always)]
    pub(crate) fn without_axes(&self) -> Parts {
        Parts::new(self.item_size(), self.byte_offset())
    }
}

// The derived one moves each list several times, unused entries included.
impl Clone for Layout {
    fn clone(&self) -> Self {
        let mut parts = self.without_axes();
        parts.push_from(self, 0..self.rank());
        parts.take_layout(self.size.clone())
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_tuple(f, self.shape(), "")?;
        f.write_str(":")?;
        write_tuple(f, self.byte_strides(), "B")?;
        if self.byte_offset() != 0 {
            write!(f, " @{}B", self.byte_offset())?;
        }
        write!(f, ", {}B items", self.item_size())
    }
}

impl fmt::Debug for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Layout({self})")
    }
}

fn write_tuple(
    f: &mut fmt::Formatter<'_>,
    values: &[impl fmt::Display],
    unit: &str,
) -> fmt::Result {
    f.write_str("(")?;
    for (position, value) in values.iter().enumerate() {
        let comma = if position == 0 { "" } else { "," };
        write!(f, "{comma}{value}{unit}")?;
    }
    f.write_str(")")
}
