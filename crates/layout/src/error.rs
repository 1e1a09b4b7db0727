//! What can go wrong with a layout.

use crate::MAX_RANK;

/// The result of a layout operation.
pub type Result<T, E = Error> = core::result::Result<T, E>;

/// Why a layout could not be built, transformed or used.
///
/// ```
/// use restride_layout::Layout;
///
/// let error = Layout::c(&[2, 3], 4)?.broadcast_to(&[2, 5]).unwrap_err();
/// assert_eq!(error.to_string(), "axis 1: cannot broadcast extent 3 to 5");
/// # Ok::<(), restride_layout::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There are more than [`MAX_RANK`] axes.
    #[error("rank {rank} is above the limit of {MAX_RANK}")]
    RankTooHigh {
        /// The number of axes asked for.
        rank: usize,
    },

    /// A list or a layout has the wrong number of axes.
    #[error("expected {expected} axes, found {found}")]
    RankMismatch {
        /// The number needed.
        expected: usize,
        /// The number given.
        found: usize,
    },

    /// The item size is zero or above `isize::MAX`.
    #[error("item size {item_size} is not between 1 and isize::MAX")]
    InvalidItemSize {
        /// The size given, in bytes.
        item_size: usize,
    },

    /// An extent, or the size of all elements together, is above `isize::MAX`.
    #[error("axis {axis}: extent {extent} takes the size of the array past isize::MAX")]
    SizeOverflow {
        /// The axis at fault.
        axis: usize,
        /// The extent of that axis.
        extent: usize,
    },

    /// The addressed bytes stretch over more than `isize::MAX`.
    #[error("axis {axis}: extent {extent} with byte stride {byte_stride} overflows the span")]
    SpanOverflow {
        /// The axis at fault.
        axis: usize,
        /// The extent of that axis.
        extent: usize,
        /// The stride of that axis in bytes.
        byte_stride: isize,
    },

    /// A stride in elements does not fit `isize` as bytes.
    #[error("axis {axis}: a stride of {stride} items of {item_size} bytes overflows isize")]
    StrideOverflow {
        /// The axis at fault.
        axis: usize,
        /// Its stride in elements.
        stride: isize,
        /// The size of an element in bytes.
        item_size: usize,
    },

    /// An offset in elements does not fit `isize` as bytes.
    #[error("an offset of {offset} items of {item_size} bytes overflows isize")]
    OffsetOverflow {
        /// The offset in elements.
        offset: isize,
        /// The size of an element in bytes.
        item_size: usize,
    },

    /// The offset moves one end of the span outside `isize`.
    #[error("byte offset {byte_offset} moves a span of {span_len} bytes outside isize")]
    ByteOffsetOverflow {
        /// The offset of index zero in bytes.
        byte_offset: isize,
        /// The length of the span in bytes.
        span_len: usize,
    },

    /// A [`FixedLayout`](crate::FixedLayout) holds a number too wide for this target's pointers.
    #[error("a value of magnitude {magnitude} does not fit this target's pointer width")]
    TooWideForTarget {
        /// The number, without its sign.
        magnitude: u64,
    },

    /// A stride is not a whole number of elements.
    #[error("axis {axis}: byte stride {byte_stride} is not a multiple of item size {item_size}")]
    IndivisibleStride {
        /// The axis at fault.
        axis: usize,
        /// The stride of that axis in bytes.
        byte_stride: isize,
        /// The size of an element in bytes.
        item_size: usize,
    },

    /// The offset is not a whole number of elements.
    #[error("byte offset {byte_offset} is not a multiple of item size {item_size}")]
    IndivisibleOffset {
        /// The offset of index zero in bytes.
        byte_offset: isize,
        /// The size of an element in bytes.
        item_size: usize,
    },

    /// The layout addresses bytes below its base address.
    #[error("the layout reaches byte {lowest}, below the start of its buffer")]
    BelowBase {
        /// The lowest byte offset addressed.
        lowest: isize,
    },

    /// The layout addresses bytes past the end of a buffer.
    #[error("the layout needs {required} bytes, but the buffer has {available}")]
    BufferTooSmall {
        /// The bytes needed.
        required: usize,
        /// The size of the buffer in bytes.
        available: usize,
    },

    /// Two elements share a byte.
    #[error("axis {axis}: extent {extent} with byte stride {byte_stride} addresses a byte twice")]
    NotUnique {
        /// The axis at fault.
        axis: usize,
        /// The extent of that axis.
        extent: usize,
        /// The stride of that axis in bytes.
        byte_stride: isize,
    },

    /// The search for two elements that share a byte reached its work limit.
    #[error(
        "axis {axis}: extent {extent} with byte stride {byte_stride} interleaves with other axes, \
         and it could not be proved that no byte is addressed twice"
    )]
    UniquenessUnproved {
        /// The axis at fault.
        axis: usize,
        /// The extent of that axis.
        extent: usize,
        /// The stride of that axis in bytes.
        byte_stride: isize,
    },

    /// There is no such axis.
    #[error("axis {axis} is out of range for rank {rank}")]
    AxisOutOfRange {
        /// The axis at fault.
        axis: usize,
        /// The number of axes.
        rank: usize,
    },

    /// A range of axes is reversed or ends past the last axis.
    #[error("axes {start}..{end} are not a range within rank {rank}")]
    InvalidAxisRange {
        /// The first axis.
        start: usize,
        /// One past the last axis.
        end: usize,
        /// The number of axes.
        rank: usize,
    },

    /// A permutation names an axis twice.
    #[error("axis {axis} is listed twice")]
    RepeatedAxis {
        /// The axis at fault.
        axis: usize,
    },

    /// An index that may count from the end lies outside its axis.
    #[error("axis {axis}: index {index} is out of range for extent {extent}")]
    IndexOutOfRange {
        /// The axis at fault.
        axis: usize,
        /// The index given.
        index: isize,
        /// The extent of that axis.
        extent: usize,
    },

    /// An element's coordinate, or a split point, lies past the end of its axis.
    #[error("axis {axis}: position {position} is out of range for extent {extent}")]
    PositionOutOfRange {
        /// The axis at fault.
        axis: usize,
        /// The position given.
        position: usize,
        /// The extent of that axis.
        extent: usize,
    },

    /// A slice's start or stop lies past its axis.
    #[error("axis {axis}: the slice bound {bound} is out of range for extent {extent}")]
    SliceOutOfRange {
        /// The axis at fault.
        axis: usize,
        /// The start or the stop.
        bound: isize,
        /// The extent of that axis.
        extent: usize,
    },

    /// A slice has step zero.
    #[error("axis {axis}: a slice cannot have step 0")]
    ZeroStep {
        /// The axis at fault.
        axis: usize,
    },

    /// There are more indices and slices than axes.
    #[error("{found} indices are too many for rank {rank}")]
    TooManyIndices {
        /// The number of indices and slices.
        found: usize,
        /// The number of axes.
        rank: usize,
    },

    /// There is more than one ellipsis.
    #[error("index {position} is a second ellipsis")]
    RepeatedEllipsis {
        /// Where the second is in the list.
        position: usize,
    },

    /// The shape to broadcast to has fewer axes than the layout.
    #[error("cannot broadcast rank {rank} to the lower rank {target}")]
    BroadcastRank {
        /// The number of axes.
        rank: usize,
        /// The rank asked for.
        target: usize,
    },

    /// An extent is neither 1 nor the one to broadcast to.
    #[error("axis {axis}: cannot broadcast extent {extent} to {target}")]
    BroadcastExtent {
        /// The axis at fault.
        axis: usize,
        /// The extent of that axis.
        extent: usize,
        /// The extent asked for.
        target: usize,
    },

    /// A new shape has a different number of elements.
    #[error("cannot reshape {len} elements into a shape of {target}")]
    LenMismatch {
        /// The number of elements in the layout.
        len: usize,
        /// The number of elements in the new shape.
        target: usize,
    },

    /// Two axes would have to merge, and their strides do not allow it.
    #[error("axis {axis}: byte stride {byte_stride} cannot merge with axis {inner} without a copy")]
    NeedsCopy {
        /// The axis at fault.
        axis: usize,
        /// The stride of that axis in bytes.
        byte_stride: isize,
        /// The later axis that it would merge with.
        inner: usize,
    },

    /// An extent is negative, and is not the first -1.
    #[error("axis {axis}: extent {extent} is negative, and only one -1 is allowed")]
    NegativeExtent {
        /// The axis at fault.
        axis: usize,
        /// The extent given.
        extent: isize,
    },

    /// No single extent in place of -1 gives the right number of elements.
    #[error("axis {axis}: cannot infer an extent from {len} elements when the rest hold {known}")]
    CannotInfer {
        /// The axis at fault.
        axis: usize,
        /// The number of elements in the layout.
        len: usize,
        /// The product of the other extents.
        known: usize,
    },

    /// The axis to remove does not have extent 1.
    #[error("axis {axis}: cannot squeeze extent {extent}")]
    NotUnitAxis {
        /// The axis at fault.
        axis: usize,
        /// The extent of that axis.
        extent: usize,
    },

    /// The elements along the axis to repack are not adjacent.
    #[error(
        "axis {axis}: cannot repack, as byte stride {byte_stride} is not item size {item_size}"
    )]
    RepackStride {
        /// The axis at fault.
        axis: usize,
        /// The stride of that axis in bytes.
        byte_stride: isize,
        /// The size of an element in bytes.
        item_size: usize,
    },

    /// The axis to repack does not hold a whole number of new items.
    #[error("axis {axis}: cannot repack {bytes} bytes into items of {item_size}")]
    RepackSize {
        /// The axis at fault.
        axis: usize,
        /// The bytes along it.
        bytes: usize,
        /// The new item size.
        item_size: usize,
    },
}

/// Fails with `error`, and tells the optimiser that this path is rare.
#[inline(always)]
pub(crate) fn fail<T>(error: Error) -> Result<T> {
    core::hint::cold_path();
    Err(error)
}
