//! Repeating elements with zero strides.

use crate::error::fail;
use crate::layout::check_rank;
use crate::{Error, Layout, Result};

impl Layout {
    /// Stretches the layout to `shape` by NumPy's rules: axes line up from the last, and missing
    /// axes and those of extent 1 repeat. The result is not unique if anything repeats.
    ///
    /// Law: `new[j] = old[i]`, where `i` is `j` without the added axes and with 0 for each
    /// stretched one.
    ///
    /// ```
    /// # use restride_layout::Layout;
    /// let column = Layout::c(&[3, 1], 4)?;
    /// assert_eq!(column.broadcast_to(&[2, 3, 5])?.byte_strides(), [0, 4, 0]);
    /// # Ok::<(), restride_layout::Error>(())
    /// ```
    pub fn broadcast_to(&self, shape: &[usize]) -> Result<Layout> {
        check_rank(shape.len())?;
        let Some(added) = shape.len().checked_sub(self.rank()) else {
            return fail(Error::BroadcastRank {
                rank: self.rank(),
                target: shape.len(),
            });
        };
        let mut parts = self.without_axes();
        for &extent in &shape[..added] {
            parts.push(extent, 0);
        }
        for (axis, &target) in shape[added..].iter().enumerate() {
            match self.axis(axis)? {
                (extent, byte_stride) if extent == target => parts.push(target, byte_stride),
                (1, _) => parts.push(target, 0),
                (extent, _) => {
                    return fail(Error::BroadcastExtent {
                        axis,
                        extent,
                        target,
                    });
                }
            }
        }
        parts.finish()
    }
}
