//! A canonical copy in the widest words that its real addresses allow.

use restride_layout::Axes;
use restride_layout::launch::CHUNK;

use crate::plan::{Axis, Canonical};

/// The bytes in a cache line. No choice depends on address bits above it.
pub(crate) const LINE: usize = 128;
/// The least that the memory system reads or writes.
pub(crate) const SECTOR: usize = 32;

/// The addresses of the first units, modulo [`LINE`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Phases {
    pub(crate) dst: usize,
    pub(crate) src: usize,
}

impl Phases {
    #[inline]
    pub(crate) fn of(dst: *mut u8, src: *const u8) -> Self {
        Self {
            dst: dst as usize % LINE,
            src: src as usize % LINE,
        }
    }
}

/// There is at least one axis; a unit of several words is the first.
pub(crate) struct Words {
    pub(crate) word: usize,
    pub(crate) axes: Axes<Axis>,
    pub(crate) phases: Phases,
    pub(crate) bytes: usize,
}

impl Words {
    pub(crate) fn new(copy: &Canonical, phases: Phases) -> Self {
        let strides = copy
            .axes
            .iter()
            .fold(0, |bits, axis| bits | axis.src | axis.dst);
        let word = power_dividing(
            strides as usize | copy.unit | phases.dst | phases.src,
            CHUNK as usize,
        );
        let mut axes = Axes::new();
        if copy.unit > word || copy.axes.is_empty() {
            // Extents of 2 and more multiply to under 2^63, so there is room.
            axes.push(Axis {
                extent: copy.unit / word,
                src: word as isize,
                dst: word as isize,
            });
        }
        axes.extend(copy.axes.iter().copied());
        Self {
            word,
            axes,
            phases,
            bytes: copy.bytes(),
        }
    }

    /// The source's first byte and end, from its first word.
    pub(crate) fn src_span(&self) -> [i64; 2] {
        self.axes
            .iter()
            .fold([0, self.word as i64], |[low, high], axis| {
                let reach = (axis.extent as i64 - 1) * axis.src as i64;
                [low + reach.min(0), high + reach.max(0)]
            })
    }
}

/// The largest power of two, up to `most`, that divides each number or-ed into `bits`.
pub(crate) fn power_dividing(bits: usize, most: usize) -> usize {
    1 << (bits | most).trailing_zeros()
}
