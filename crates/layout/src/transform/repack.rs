//! Reading the same bytes as items of another size.

use crate::error::fail;
use crate::layout::check_item_size;
use crate::{Error, Layout, Result};

impl Layout {
    /// Cuts the bytes along `axis` into items of another size.
    ///
    /// The elements along `axis` must follow each other with no gaps, and hold a whole number of
    /// new items. Nothing is asked of the other strides or the offset, so check
    /// [`alignment`](Self::alignment) before reading the new items as a wider type.
    ///
    /// Law: `new[.., k, ..] = old[.., 0, ..] + k * new_item_size`, and the addressed bytes stay
    /// the same.
    ///
    /// ```
    /// # use restride_layout::Layout;
    /// let pixels = Layout::c(&[480, 640, 4], 1)?.repack(2, 4)?;
    /// assert_eq!((pixels.shape(), pixels.item_size()), (&[480, 640, 1][..], 4));
    /// # Ok::<(), restride_layout::Error>(())
    /// ```
    pub fn repack(&self, axis: usize, new_item_size: usize) -> Result<Layout> {
        let (extent, byte_stride) = self.axis(axis)?;
        check_item_size(new_item_size)?;
        let item_size = self.item_size();
        if extent > 1 && !self.is_empty() && byte_stride != item_size as isize {
            return fail(Error::RepackStride {
                axis,
                byte_stride,
                item_size,
            });
        }
        let Some(bytes) = extent.checked_mul(item_size) else {
            return fail(Error::SizeOverflow { axis, extent });
        };
        if !bytes.is_multiple_of(new_item_size) {
            return fail(Error::RepackSize {
                axis,
                bytes,
                item_size: new_item_size,
            });
        }
        let mut parts = self.without_axes();
        parts.item_size = new_item_size;
        parts.push_from(self, 0..axis);
        parts.push(bytes / new_item_size, new_item_size as isize);
        parts.push_from(self, axis + 1..self.rank());
        parts.finish()
    }
}
