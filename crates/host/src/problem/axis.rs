//! Axes that several operands share, and how a list of them is reduced.

use smallvec::SmallVec;

/// The destination's place in every list of operands.
pub(crate) const DST: usize = 0;
/// The source's place.
pub(crate) const SRC: usize = 1;

/// Fastest first. Few copies have more than six once they are reduced.
pub(crate) type AxisList<const N: usize = 2> = SmallVec<[Axis<N>; 6]>;

/// A distance in bytes for each operand.
pub(crate) type Shifts<const N: usize = 2> = [isize; N];

/// An extent, with each operand's stride in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Axis<const N: usize = 2> {
    pub(crate) extent: usize,
    pub(crate) strides: [isize; N],
}

impl Axis {
    /// An axis that is never stepped along.
    pub(crate) const ONE: Self = Self::new(1, 0, 0);

    #[inline(always)]
    pub(crate) const fn new(extent: usize, dst: isize, src: isize) -> Self {
        Self {
            extent,
            strides: [dst, src],
        }
    }
}

impl<const N: usize> Axis<N> {
    #[inline(always)]
    pub(crate) fn dst(&self) -> isize {
        self.strides[DST]
    }

    #[inline(always)]
    pub(crate) fn src(&self) -> isize {
        self.strides[SRC]
    }

    /// As a GPU's walks take it.
    #[cfg(any(feature = "cuda", feature = "tuning"))]
    pub(crate) fn term(&self) -> (usize, [i64; N]) {
        (self.extent, self.strides.map(|stride| stride as i64))
    }

    /// Adds so many steps along it to `shifts`. The layouts' invariants bound every such sum.
    #[inline(always)]
    pub(crate) fn advance(&self, steps: isize, shifts: &mut Shifts<N>) {
        for (shift, stride) in shifts.iter_mut().zip(self.strides) {
            *shift += steps * stride;
        }
    }

    /// Reverses it if `operand` goes down along it, and moves `shifts` to its new start.
    #[inline(always)]
    pub(crate) fn flip_up(&mut self, operand: usize, shifts: &mut Shifts<N>) {
        if self.strides[operand] < 0 {
            self.advance(self.extent as isize - 1, shifts);
            self.strides = self.strides.map(|stride| -stride);
        }
    }

    /// Whether `next` carries on where this axis ends in `operand`.
    #[inline(always)]
    pub(crate) fn runs_into(&self, next: &Self, operand: usize) -> bool {
        self.strides[operand].checked_mul(self.extent as isize) == Some(next.strides[operand])
    }
}

/// Drops axes of extent 1, flips and sorts the rest by the destination, and merges neighbours.
/// Returns them with the shifts to their first element. It is quickest if they come sorted.
///
/// | Before (extent: dst, src) | After |
/// |---|---|
/// | (3: -4, 8) | (3: 4, -8), shifted by (-8, 16) |
/// | (3: 4, 8), (5: 12, 24) | (15: 4, 8) |
/// | (3: 4, 0), (5: 12, 0) | (15: 4, 0) |
#[inline(always)]
pub(crate) fn reduce<const N: usize>(
    given: impl Iterator<Item = Axis<N>>,
) -> (AxisList<N>, Shifts<N>) {
    let (mut axes, mut shifts) = (AxisList::<N>::new(), [0; N]);
    for mut axis in given.filter(|axis| axis.extent > 1) {
        axis.flip_up(DST, &mut shifts);
        axes.push(axis);
    }
    let list = axes.as_mut_slice();
    if !list.is_sorted_by_key(Axis::dst) {
        list.sort_by_key(Axis::dst);
    }
    let mut kept = 0;
    for at in 0..list.len() {
        let axis = list[at];
        match list[..kept].last_mut() {
            Some(last) if (0..N).all(|operand| last.runs_into(&axis, operand)) => {
                last.extent *= axis.extent
            }
            _ => (list[kept], kept) = (axis, kept + 1),
        }
    }
    axes.truncate(kept);
    (axes, shifts)
}
