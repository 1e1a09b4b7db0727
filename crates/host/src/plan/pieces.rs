//! Cuts a copy into pieces that pass through a small dense buffer.
//!
//! The buffer holds a piece in the host side's own order, without its gaps. So
//! the CPU only packs or unpacks, and the GPU permutes, flips and broadcasts.

use restride_layout::Axes;

use super::{Axis, Canonical};

/// An axis with its strides on the host, in the buffer and on the device.
#[derive(Clone, Copy)]
struct Leg {
    extent: usize,
    host: isize,
    packed: isize,
    device: isize,
}

pub(crate) struct Pieces {
    uploads: bool,
    /// In host order, bytes first. Those before `cut` are whole in every piece.
    legs: Axes<Leg>,
    /// Axes along which an upload repeats its source. They are whole too.
    repeats: Axes<Leg>,
    cut: usize,
    step: usize,
    /// From the first units to the host's lowest byte and its counterpart.
    shifts: [isize; 2],
}

/// The two copies of one piece, with shifts that count from the buffer's start
/// and from the first units of the whole copy.
pub(crate) struct Piece {
    pub(crate) on_cpu: Canonical,
    pub(crate) on_gpu: Canonical,
}

impl Pieces {
    /// Cuts `copy` into pieces of at most `bytes`. The host has its source if it `uploads`.
    pub(crate) fn new(copy: &Canonical, uploads: bool, bytes: usize) -> Self {
        let (mut legs, mut repeats, mut shifts) = (Axes::new(), Axes::new(), [0; 2]);
        legs.push(Leg {
            extent: copy.unit,
            host: 1,
            packed: 0,
            device: 1,
        });
        for axis in &copy.axes {
            let (host, device) = if uploads {
                (axis.src, axis.dst)
            } else {
                (axis.dst, axis.src)
            };
            let mut leg = Leg {
                extent: axis.extent,
                host,
                packed: 0,
                device,
            };
            if host < 0 {
                let last = axis.extent as isize - 1;
                shifts = [shifts[0] + last * host, shifts[1] + last * device];
                (leg.host, leg.device) = (-host, -device);
            }
            if host == 0 {
                repeats.push(leg)
            } else {
                legs.push(leg)
            }
        }
        legs[1..].sort_unstable_by_key(|leg| leg.host);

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
            uploads,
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
        let ([mut host, mut device], mut last) = (self.shifts, self.legs[self.cut]);
        for (at, leg) in self.legs.iter().enumerate().skip(self.cut) {
            let step = if at == self.cut { self.step } else { 1 };
            let count = leg.extent.div_ceil(step);
            let start = index % count * step;
            index /= count;
            (host, device) = (
                host + start as isize * leg.host,
                device + start as isize * leg.device,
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
            on_cpu: between(&mut legs(), host, self.uploads, |leg| leg.host),
            on_gpu: between(
                &mut legs().chain(&self.repeats),
                device,
                !self.uploads,
                |leg| leg.device,
            ),
        }
    }
}
