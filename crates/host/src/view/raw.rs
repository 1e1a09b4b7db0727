//! The record behind every view and array.

use crate::gpu::order::Guard;
use crate::problem::Addresses;
use crate::{DType, Error, Layout, Memory, Result};

/// Elements in memory, with no claim on them.
///
/// Whoever holds one keeps these true:
/// 1. The layout's item size is the dtype's size.
/// 2. The layout's span lies, from `base`, in one live allocation of the kind
///    that `memory` says, and the elements are initialised.
/// 3. If it is written through, the layout addresses no byte twice.
#[derive(Clone)]
pub(crate) struct Raw {
    pub(crate) base: *mut u8,
    pub(crate) layout: Layout,
    pub(crate) dtype: DType,
    pub(crate) memory: Memory,
}

// SAFETY: elements are plain bytes, and the types that hold a `Raw` give out
// access to them by Rust's borrowing rules.
unsafe impl Send for Raw {}
// SAFETY: as above.
unsafe impl Sync for Raw {}

impl Raw {
    /// Checks invariant 1, and as much of 2 as an address shows.
    #[inline(always)]
    pub(crate) fn new(base: *mut u8, layout: Layout, dtype: DType, memory: Memory) -> Result<Self> {
        Self::check(base, &layout, dtype)?;
        Ok(Self {
            base,
            layout,
            dtype,
            memory,
        })
    }

    #[inline]
    pub(super) fn check(base: *mut u8, layout: &Layout, dtype: DType) -> Result<()> {
        check_item_size(dtype.size(), layout.item_size())?;
        let (address, span) = (base as usize, layout.span());
        let starts = address
            .checked_add_signed(span.start)
            .is_some_and(|start| start != 0);
        let ends = address.checked_add_signed(span.end).is_some();
        if !layout.is_empty() && (base.is_null() || !starts || !ends) {
            return Err(Error::Address {
                base: address,
                start: span.start,
                end: span.end,
            });
        }
        Ok(())
    }

    /// The same memory under a layout that a transform made from this one's,
    /// which therefore addresses no new byte.
    #[inline]
    pub(crate) fn with(&self, layout: Layout) -> Self {
        Self { layout, ..*self }
    }

    /// The layout of so many `bytes` of each element, from `offset` on.
    pub(crate) fn field(&self, offset: usize, bytes: usize) -> Result<Layout> {
        let (layout, size) = (&self.layout, self.dtype.size());
        if offset.saturating_add(bytes) > size {
            let found = format_args!("{bytes} bytes at offset {offset}");
            return Err(crate::error::unexpected(
                format_args!("a field within {size} bytes"),
                found,
            ));
        }
        let field = Layout::byte_strided(layout.shape(), layout.byte_strides(), bytes)?;
        Ok(field.with_byte_offset(layout.byte_offset().saturating_add(offset as isize))?)
    }

    /// This contiguous memory under any layout that stays inside it.
    pub(crate) fn restrided(&self, layout: Layout, dtype: DType) -> Result<Self> {
        if !self.layout.is_contiguous() {
            return Err(Error::NotContiguous(self.layout.to_string()));
        }
        // One that was made from the view's own layout counts from the base, and lies in its span.
        let (own, span) = (self.layout.span(), layout.span());
        if own.start != 0 && own.start <= span.start && span.end <= own.end && !layout.is_empty() {
            return Err(Error::AmbiguousOffset {
                given: layout.byte_offset(),
                own: self.layout.byte_offset(),
            });
        }
        layout.check_fits(self.layout.byte_len())?;
        Self::new(self.first(), layout, dtype, self.memory)
    }

    /// The address of index zero.
    #[inline]
    pub(crate) fn first(&self) -> *mut u8 {
        self.base.wrapping_offset(self.layout.byte_offset())
    }

    /// The addresses of index zero, for a copy from `src` to here.
    #[inline(always)]
    pub(crate) fn with_source(&self, src: &Self) -> Addresses {
        let (dst, src) = (self.first(), src.first().cast_const());
        Addresses { dst, src }
    }

    pub(crate) fn check_alignment(&self, expected: usize) -> Result<()> {
        let found = self.layout.alignment(self.base as usize);
        if found < expected && !self.layout.is_empty() {
            return Err(Error::Alignment { expected, found });
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.layout
            .overlaps(self.base as usize, &other.layout, other.base as usize)
    }
}

/// The C-order layout of exactly `found` elements.
#[inline]
pub(crate) fn filled_by<T>(found: usize, shape: &[usize]) -> Result<Layout> {
    let layout = Layout::c(shape, size_of::<T>())?;
    match layout.len() {
        expected if expected != found => Err(Error::Length { expected, found }),
        _ => Ok(layout),
    }
}

#[inline]
pub(crate) fn check_item_size(expected: usize, found: usize) -> Result<()> {
    if expected == found {
        Ok(())
    } else {
        Err(Error::ItemSize { expected, found })
    }
}

#[inline]
pub(crate) fn check_dtype(expected: DType, found: DType) -> Result<()> {
    if expected == found {
        Ok(())
    } else {
        Err(Error::DType { expected, found })
    }
}

/// One side of a copy.
#[derive(Clone, Copy)]
pub(crate) struct Side<'a> {
    pub(crate) raw: &'a Raw,
    pub(crate) guard: Guard<'a>,
}
