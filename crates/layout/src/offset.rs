//! The arithmetic from indices to offsets, shared by `Layout` and `FixedLayout`.
//!
//! Nothing here branches or can panic, so for a fixed rank it unrolls into straight-line code.

/// Whether every coordinate is below its extent.
#[inline(always)]
pub(crate) fn contains(shape: &[usize], index: &[usize]) -> bool {
    let mut inside = true;
    for (extent, coordinate) in shape.iter().zip(index) {
        inside &= coordinate < extent;
    }
    inside
}

/// `origin + index · byte_strides`. For an index within a valid layout it does not wrap.
#[inline(always)]
pub(crate) fn locate(origin: isize, byte_strides: &[isize], index: &[usize]) -> isize {
    let mut offset = origin;
    for (&byte_stride, &coordinate) in byte_strides.iter().zip(index) {
        offset = advance(offset, byte_stride, coordinate);
    }
    offset
}

/// The offset `steps` further along one axis, wrapping.
#[inline(always)]
pub(crate) fn advance(offset: isize, byte_stride: isize, steps: usize) -> isize {
    offset.wrapping_add(byte_stride.wrapping_mul(steps as isize))
}
