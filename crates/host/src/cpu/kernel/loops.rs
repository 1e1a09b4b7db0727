//! Loop nests whose last step along an axis slides back to be whole.

use restride_layout::Axes;

use crate::problem::{Axis, Shifts};
use crate::{Result, vec_with_capacity};

/// Visits `axis` in steps of `step`.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct Loop {
    pub(in crate::cpu) axis: Axis,
    pub(in crate::cpu) step: usize,
}

impl Loop {
    pub(in crate::cpu) fn whole(axis: Axis) -> Self {
        Self { axis, step: 1 }
    }

    pub(in crate::cpu) fn count(&self) -> usize {
        self.axis.extent.div_ceil(self.step)
    }
}

/// The step of at most `most` that covers `extent` with the least overlap.
pub(in crate::cpu) fn even_step(extent: usize, most: usize) -> usize {
    extent.div_ceil(extent.div_ceil(most.max(1)))
}

/// The offsets of a nest, fastest loop first.
pub(in crate::cpu) struct Offsets<'a> {
    first: Loop,
    /// The index in the first loop, or past its last one.
    at: usize,
    rest: &'a [Loop],
    indices: Axes<usize>,
    /// What the other loops add.
    base: Shifts,
}

impl<'a> Offsets<'a> {
    #[inline(always)]
    pub(in crate::cpu) fn new(loops: &'a [Loop]) -> Self {
        const ONCE: Loop = Loop {
            axis: Axis::ONE,
            step: 1,
        };
        let (&first, rest) = loops.split_first().unwrap_or((&ONCE, &[]));
        let mut offsets = Self {
            first,
            at: 0,
            rest,
            indices: Axes::new(),
            base: [0; 2],
        };
        offsets.indices.extend(rest.iter().map(|_| 0));
        offsets
    }

    /// Whether the loop that moved last slid back. Between two steps that overlap, the later
    /// one included, there is always such a step.
    #[inline(always)]
    pub(in crate::cpu) fn has_slid(&self) -> bool {
        if self.at > self.first.step {
            return self.at > self.first.axis.extent;
        }
        let moved = self.rest.iter().zip(&self.indices).find(|it| *it.1 > 0);
        moved.is_some_and(|(it, index)| it.step > 1 && !index.is_multiple_of(it.step))
    }

    /// Steps the other loops, unless all are done.
    #[inline(always)]
    fn carry(&mut self) -> Option<()> {
        for (Loop { axis, step }, index) in self.rest.iter().zip(&mut self.indices) {
            let last = axis.extent - step;
            let next = if *index == last {
                0
            } else {
                last.min(*index + step)
            };
            axis.advance(next as isize - *index as isize, &mut self.base);
            *index = next;
            if next != 0 {
                self.at = 0;
                return Some(());
            }
        }
        self.rest = &[];
        None
    }
}

impl Iterator for Offsets<'_> {
    type Item = Shifts;

    #[inline(always)]
    fn next(&mut self) -> Option<Shifts> {
        let Loop { axis, step } = self.first;
        if self.at >= axis.extent {
            self.carry()?;
        }
        let mut shifts = self.base;
        axis.advance(self.at.min(axis.extent - step) as isize, &mut shifts);
        self.at += step;
        Some(shifts)
    }
}

/// The offsets of every unit of a box, fastest axis first.
pub(in crate::cpu) fn list(axes: impl Iterator<Item = Axis> + Clone) -> Result<Vec<Shifts>> {
    let mut offsets = vec_with_capacity(axes.clone().map(|axis| axis.extent).product())?;
    offsets.push([0; 2]);
    for axis in axes {
        let below = offsets.len();
        for at in 0..below * (axis.extent - 1) {
            let mut next = offsets[at];
            axis.advance(1, &mut next);
            offsets.push(next);
        }
    }
    Ok(offsets)
}

/// Takes a box of at most `most` indices off the front of `axes`, and no more
/// than `count` axes. Returns it, with the loops that are left.
pub(in crate::cpu) fn split_box(
    axes: &[Axis],
    count: usize,
    most: usize,
    step: impl Fn(usize, usize, usize) -> usize,
) -> (Vec<Axis>, Vec<Loop>) {
    let (mut inner, mut outer, mut size) = (Vec::new(), Vec::new(), 1);
    for (at, &axis) in axes.iter().enumerate() {
        let room = if at < count && outer.is_empty() {
            most / size
        } else {
            1
        };
        let step = if axis.extent <= room {
            axis.extent
        } else {
            step(axis.extent, room.max(1), size)
        };
        if step > 1 {
            inner.push(Axis {
                extent: step,
                ..axis
            });
            size *= step;
        }
        if step < axis.extent {
            outer.push(Loop { axis, step });
        }
    }
    (inner, outer)
}
