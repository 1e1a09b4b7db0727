//! Cuts a copy into pieces that pass through a small dense buffer.
//!
//! The buffer holds a piece in the *near* side's own order, without its gaps. So that
//! side only packs or unpacks, and the *far* side permutes, flips and broadcasts. The near
//! side is the host's in a transfer, and the source in a copy between two GPUs.

use super::{Axis, AxisList, Canonical, DST, Part, SRC, Shifts};

/// The buffer's place among the operands, after the destination and the source.
const BUFFER: usize = 2;

pub(crate) struct Pieces {
    /// In the near side's order, bytes first. Those before `cut` are whole in every piece.
    axes: AxisList<3>,
    /// Axes along which a near source repeats. They are whole too, and take no room.
    repeats: AxisList<3>,
    cut: usize,
    step: usize,
    /// From the first units to the near side's lowest byte and its counterpart.
    shifts: Shifts<3>,
}

/// The two copies of one piece, with shifts that count from the buffer's start
/// and from the first units of the whole copy.
pub(crate) struct Piece {
    /// From the source to the buffer.
    pub(crate) pack: Part,
    /// From the buffer to the destination.
    pub(crate) unpack: Part,
}

impl Pieces {
    /// Cuts `copy` into pieces of at most `bytes`, which follow each other on the side `near`.
    pub(crate) fn new(copy: &Canonical, near: usize, bytes: usize) -> Self {
        let (mut axes, mut repeats, mut shifts) = (AxisList::new(), AxisList::new(), [0; 3]);
        for Axis { extent, strides } in copy.byte_axes() {
            let strides = [strides[DST], strides[SRC], 0];
            let mut axis = Axis { extent, strides };
            axis.flip_up(near, &mut shifts);
            match strides[near] {
                0 => repeats.push(axis),
                _ => axes.push(axis),
            }
        }
        axes[1..].sort_unstable_by_key(|axis| axis.strides[near]);

        let (mut cut, mut inner) = (0, 1);
        while cut + 1 < axes.len() && inner * axes[cut].extent <= bytes {
            axes[cut].strides[BUFFER] = inner as isize;
            inner *= axes[cut].extent;
            cut += 1;
        }
        axes[cut].strides[BUFFER] = inner as isize;
        // Even pieces, which start on whole cache lines where they can.
        let most = bytes / inner;
        let even = axes[cut].extent.div_ceil(axes[cut].extent.div_ceil(most));
        let step = even.next_multiple_of(128).min(most);
        Self {
            axes,
            repeats,
            cut,
            step,
            shifts,
        }
    }

    pub(crate) fn count(&self) -> usize {
        let outer = self.axes[self.cut + 1..].iter().map(|axis| axis.extent);
        outer.product::<usize>() * self.axes[self.cut].extent.div_ceil(self.step)
    }

    /// The bytes in the first piece, than which none is larger.
    pub(crate) fn buffer_bytes(&self) -> usize {
        let cut = self.axes[self.cut];
        self.step.min(cut.extent) * cut.strides[BUFFER] as usize
    }

    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = Piece> {
        (0..self.count()).map(|index| self.piece(index))
    }

    pub(crate) fn piece(&self, mut index: usize) -> Piece {
        let (mut shifts, mut last) = (self.shifts, self.axes[self.cut]);
        for (at, axis) in self.axes.iter().enumerate().skip(self.cut) {
            let step = if at == self.cut { self.step } else { 1 };
            let count = axis.extent.div_ceil(step);
            let start = index % count * step;
            index /= count;
            axis.advance(start as isize, &mut shifts);
            if at == self.cut {
                last.extent = step.min(axis.extent - start);
            }
        }
        shifts[BUFFER] = 0;
        let between = |sides: [usize; 2], repeats: &[Axis<3>]| {
            let all = self.axes[..self.cut].iter().chain([&last]).chain(repeats);
            let axes = all.map(|axis| Axis {
                extent: axis.extent,
                strides: sides.map(|side| axis.strides[side]),
            });
            Part::new(1, axes).shifted(sides.map(|side| shifts[side]))
        };
        let piece = Piece {
            pack: between([BUFFER, SRC], &[]),
            unpack: between([DST, BUFFER], &self.repeats),
        };
        debug_assert!(piece.pack.copy.bytes() <= self.buffer_bytes());
        piece
    }
}
