//! The way of a copy: validate it into a [`request`], pick a back end, run.

#[cfg(feature = "cuda")]
pub(crate) mod gpu;
mod methods;
mod operand;
pub(crate) mod operation;
mod options;
mod overlap;
mod plan;
mod request;
mod scratch;

pub use operand::{Destination, Source};
pub use operation::{Factor, Lend, Operation, OperationPlan};
pub use options::Options;
pub use plan::Plan;
pub(crate) use request::{Request, validate};
pub(crate) use scratch::Scratch;

use crate::memory::Access;
use crate::problem::{DST, SRC};
use crate::view::Side;
use crate::{Result, cpu};

/// What a [`Plan`] has worked out for a copy. A run uses what suits it.
#[derive(Default)]
pub(crate) struct Prepared {
    schedule: Option<cpu::plan::Schedule>,
    #[cfg(feature = "cuda")]
    pub(crate) launch: Option<std::sync::Arc<crate::gpu::plan::Launch>>,
}

/// Copies between two sides, of which `dst` is unique and writable.
pub(crate) fn copy(dst: Side, src: Side, options: &Options) -> Result<()> {
    match &validate(dst.raw, src.raw)? {
        Some(part) => Request::new(part, dst, src).run_alone(None, options),
        None => Ok(()),
    }
}

impl Request<'_> {
    /// [`Request::run`] as a whole call. That reports a bad index that earlier work has met: before
    /// it starts, or once it has waited for that work.
    #[inline]
    pub(crate) fn run_alone(&self, prepared: Option<&Prepared>, options: &Options) -> Result<()> {
        self.memories
            .iter()
            .try_for_each(|memory| memory.check_faults())?;
        self.run(prepared, options, &mut Scratch::default())?;
        match self.memories[DST] {
            crate::Memory::Host => self.memories[SRC].check_faults(),
            _ => Ok(()),
        }
    }

    /// Does the copy, or queues it.
    #[inline]
    pub(crate) fn run(
        &self,
        prepared: Option<&Prepared>,
        options: &Options,
        scratch: &mut Scratch,
    ) -> Result<()> {
        if self.overlaps {
            return overlap::run(self, options, scratch);
        }
        #[cfg(feature = "cuda")]
        if self.needs_gpu() {
            let launch = prepared.and_then(|it| it.launch.as_deref());
            return gpu::run(self, launch, options, scratch);
        }
        debug_assert!(!self.copy.overlaps(self.at));
        self.wait_on_host()?;
        let schedule = prepared.and_then(|it| it.schedule.as_ref());
        // SAFETY: the units are the views' elements, which are on the host, idle and apart.
        unsafe { cpu::run::copy(self.copy, schedule, self.at) };
        Ok(())
    }

    /// Gets the memory that [`Request::run`] will need, so that it cannot fail for lack of any.
    pub(crate) fn reserve(&self, options: &Options, scratch: &mut Scratch) -> Result<()> {
        #[cfg(feature = "cuda")]
        if self.needs_gpu() {
            gpu::reserve(self, options, scratch)?;
        }
        match self.overlaps {
            true => overlap::reserve(self, options, scratch),
            false => Ok(()),
        }
    }

    #[inline]
    fn wait_on_host(&self) -> Result<()> {
        self.guards[SRC].wait_on_host(Access::Read)?;
        self.guards[DST].wait_on_host(Access::Write)
    }
}
