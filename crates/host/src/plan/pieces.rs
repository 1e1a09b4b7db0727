//! Cuts a copy into pieces that pass through a small dense buffer.
//!
//! The buffer holds a piece in the *near* side's own order, without its gaps. So that
//! side only packs or unpacks, and the *far* side permutes, flips and broadcasts. The near
//! side is the host's in a transfer, and the source in a copy between two GPUs.

use restride_layout::Axes;

use super::{Axis, Canonical};

/// An axis with its strides on the near side, in the buffer and on the far side.
#[derive(Clone, Copy)]
struct Leg {
    extent: usize,
    near: isize,
    packed: isize,
    far: isize,
}

pub(crate) struct Pieces {
    near_is_src: bool,
    /// In the near side's order, bytes first. Those before `cut` are whole in every piece.
    legs: Axes<Leg>,
    /// Axes along which a near source repeats. They are whole too.
    repeats: Axes<Leg>,
    cut: usize,
    step: usize,
    /// From the first units to the near side's lowest byte and its counterpart.
    shifts: [isize; 2],
}

/// The two copies of one piece, with shifts that count from the buffer's start
/// and from the first units of the whole copy.
pub(crate) struct Piece {
    pub(crate) near: Canonical,
    pub(crate) far: Canonical,
}

impl Pieces {
    /// Cuts `copy` into pieces of at most `bytes`. The near side is its source if `near_is_src`.
    pub(crate) fn new(copy: &Canonical, near_is_src: bool, bytes: usize) -> Self {
        let (mut legs, mut repeats, mut shifts) = (Axes::new(), Axes::new(), [0; 2]);
        legs.push(Leg {
            extent: copy.unit,
            near: 1,
            packed: 0,
            far: 1,
        });
        for axis in &copy.axes {
            let (near, far) = if near_is_src {
                (axis.src, axis.dst)
            } else {
                (axis.dst, axis.src)
            };
            let mut leg = Leg {
                extent: axis.extent,
                near,
                packed: 0,
                far,
            };
            if near < 0 {
                let last = axis.extent as isize - 1;
                shifts = [shifts[0] + last * near, shifts[1] + last * far];
                (leg.near, leg.far) = (-near, -far);
            }
            if near == 0 {
                repeats.push(leg)
            } else {
                legs.push(leg)
            }
        }
        legs[1..].sort_unstable_by_key(|leg| leg.near);

        let (mut cut, mut inner) = (0, 1);
        while cut + 1 < legs.len() && inner * legs[cut].extent <= bytes {
            legs[cut].packed = inner as isize;
            inner *= legs[cut].extent;
            cut += 1;
        }
        legs[cut].packed = inner as isize;
        // Even pieces, which start on whole cache lines where they can.
        let most = bytes / inner;
        let even = legs[cut].extent.div_ceil(legs[cut].extent.div_ceil(most));
        let step = even.next_multiple_of(128).min(most);
        Self {
            near_is_src,
            legs,
            repeats,
            cut,
            step,
            shifts,
        }
    }

    pub(crate) fn count(&self) -> usize {
        let outer: usize = self.legs[self.cut + 1..]
            .iter()
            .map(|leg| leg.extent)
            .product();
        outer * self.legs[self.cut].extent.div_ceil(self.step)
    }

    pub(crate) fn piece(&self, mut index: usize) -> Piece {
        let ([mut near, mut far], mut last) = (self.shifts, self.legs[self.cut]);
        for (at, leg) in self.legs.iter().enumerate().skip(self.cut) {
            let step = if at == self.cut { self.step } else { 1 };
            let count = leg.extent.div_ceil(step);
            let start = index % count * step;
            index /= count;
            (near, far) = (
                near + start as isize * leg.near,
                far + start as isize * leg.far,
            );
            if at == self.cut {
                last.extent = step.min(leg.extent - start);
            }
        }
        let legs = || self.legs[..self.cut].iter().chain([&last]);
        let between = |legs: &mut dyn Iterator<Item = &Leg>,
                       shift: isize,
                       reads: bool,
                       stride: fn(&Leg) -> isize| {
            let order = |own, packed| if reads { (own, packed) } else { (packed, own) };
            let axes = legs.map(|leg| {
                let (src, dst) = order(stride(leg), leg.packed);
                Axis {
                    extent: leg.extent,
                    src,
                    dst,
                }
            });
            let (mut copy, (src, dst)) = (Canonical::of(1, axes), order(shift, 0));
            (copy.src_shift, copy.dst_shift) = (copy.src_shift + src, copy.dst_shift + dst);
            copy
        };
        Piece {
            near: between(&mut legs(), near, self.near_is_src, |leg| leg.near),
            far: between(
                &mut legs().chain(&self.repeats),
                far,
                !self.near_is_src,
                |leg| leg.far,
            ),
        }
    }
}
