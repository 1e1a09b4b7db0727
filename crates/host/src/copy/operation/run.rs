//! Picks the way for an operation.

use super::lower::Lowered;
use super::{Operands, staged};
use crate::copy::{Options, copy, validate};
use crate::cpu::run::map::Firsts;
use crate::memory::Access;
use crate::problem::{DST, DST_INDEX, Map, SCALE, SRC, Shifts, Slices};
use crate::view::{Side, as_one_call};
use crate::{Array, Order, Place, Result, View, cpu};

/// What the operations of one call have learnt of the indices that they share.
#[derive(Default)]
pub(crate) struct Checked {
    #[cfg(feature = "cuda")]
    pub(super) gpu: super::gpu::Shared,
}

impl<'a> Side<'a> {
    /// The view with only one index on each axis that it repeats along, which broadcasts back to it.
    pub(super) fn unrepeated(self, kept: Option<usize>) -> Result<View<'a>> {
        let mut view = self.view();
        for axis in (0..view.rank()).filter(|&axis| Some(axis) != kept) {
            if view.byte_strides()[axis] == 0 && !view.is_empty() {
                view = view.slice_axis(axis, (..1).into())?;
            }
        }
        Ok(view)
    }
}

impl Operands<'_> {
    /// The part of a further operand that a copy of it needs.
    pub(super) fn needed(at: usize, side: Side) -> Result<View> {
        side.unrepeated((at >= DST_INDEX).then_some(0))
    }

    /// Fails if [`Operands::run`] would refuse it, and writes nothing.
    pub(crate) fn check(&self, options: &Options, _checked: &mut Checked) -> Result<()> {
        let [dst, src] = self.ends();
        match self.lower()? {
            Lowered::Copy => validate(dst.raw, src.raw).map(drop),
            #[cfg(feature = "cuda")]
            Lowered::Map(map, shifts) if self.needs_gpu() => {
                super::gpu::check(self, &map, shifts, options, _checked)
            }
            _ => self.slices(options).map(drop),
        }
    }

    /// Fails if its types or shapes are wrong.
    pub(crate) fn validate(&self) -> Result<()> {
        let [dst, src] = self.ends();
        match self.lower()? {
            Lowered::Copy => validate(dst.raw, src.raw).map(drop),
            _ => Ok(()),
        }
    }

    /// [`Operands::run`] as a whole call, which reports a bad index that earlier work has met.
    pub(crate) fn run_alone(&self, options: &Options) -> Result<()> {
        as_one_call(self.memories(), || {
            self.run(options, &mut Checked::default())
        })
    }

    /// Does it, or queues it.
    pub(crate) fn run(&self, options: &Options, checked: &mut Checked) -> Result<()> {
        let [dst, src] = self.ends();
        match self.lower()? {
            Lowered::Empty => self.slices(options).map(drop),
            Lowered::Copy => copy(dst, src, options),
            Lowered::Map(map, shifts) => self.run_map(&map, shifts, options, checked),
        }
    }

    /// Whether the source shares memory with the destination, other than element for element.
    pub(super) fn overlaps(&self, map: &Map, shifts: Shifts<4>) -> bool {
        let ([dst, src], at) = (self.ends(), self.addresses(shifts));
        dst.raw.overlaps(src.raw) && !(at[DST] == at[SRC] && map.is_in_step())
    }

    pub(super) fn run_map(
        &self,
        map: &Map,
        shifts: Shifts<4>,
        options: &Options,
        _checked: &mut Checked,
    ) -> Result<()> {
        #[cfg(feature = "cuda")]
        if self.needs_gpu() {
            return super::gpu::run(self, map, shifts, None, options, _checked);
        }
        let dst = self.ends()[DST];
        let is_away = |(at, side): &(usize, Side)| {
            *at < DST_INDEX && (side.raw.memory.needs_gpu() || side.raw.overlaps(dst.raw))
        };
        if let Some((at, side)) = self.from(SCALE).find(is_away) {
            let held = to_array(&Self::needed(at, side)?, Place::Host, options)?;
            return self.with(at, held.side()).run(options, _checked);
        }
        if self.overlaps(map, shifts) {
            return staged::run(self, [Place::Host; 2], false, options);
        }
        let (at, slices) = self.ready_on_host(shifts, options)?;
        // SAFETY: all four are on the host and idle, the indices are checked, and only a source that is
        // in step can overlap the destination.
        unsafe { cpu::run::map::run(map, at, &slices) };
        Ok(())
    }

    /// Checks the indices, and waits until the host may use the other operands.
    pub(crate) fn ready_on_host(
        &self,
        shifts: Shifts<4>,
        options: &Options,
    ) -> Result<(Firsts, Slices)> {
        let slices = self.slices(options)?;
        for (at, side) in self.from(DST).take_while(|(at, _)| *at < DST_INDEX) {
            if at >= SCALE {
                options.wait_before(side.raw.memory)?;
            }
            side.guard.wait_on_host(if at == DST {
                Access::Write
            } else {
                Access::Read
            })?;
        }
        let [dst, src, scale, offset, ..] = self.addresses(shifts);
        Ok((Firsts([dst, src, scale, offset]), slices))
    }
}

/// [`View::to_array`] in C order, and in the order of the options' stream.
pub(crate) fn to_array(view: &View, place: Place, options: &Options) -> Result<Array> {
    let mut array = Array::unwritten(view.shape(), view.dtype(), Order::C, place)?;
    let memory = if array.memory().needs_gpu() {
        array.memory()
    } else {
        view.memory()
    };
    array
        .copy_with(view, options.for_memory(memory))
        .map(|()| array)
}
