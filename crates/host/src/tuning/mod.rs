//! Runs a copy by a method that the caller picks. The tests use this to reach
//! every kernel with small inputs, and the benchmarks to calibrate the planner.
//! It is not a stable interface.

mod simulator;

use std::fmt;

pub use restride_layout::launch::KERNELS;

pub use simulator::{simulate_batch, simulate_copy, simulate_transfer};

pub use crate::cpu::{Isa, Stores};
#[cfg(feature = "cuda")]
pub use crate::driver::load::install as install_driver;
use crate::memory::Access;
use crate::plan::Canonical;
pub use crate::plan::gpu::Method;
pub use crate::plan::gpu::tile::{Order, Recipe};
use crate::plan::gpu::{Crowd, Launch, Route, Setting, Words};
use crate::view::check_dtype;
use crate::{Element, Layout, Result, View, ViewMut};

/// A copy with its GPU launch worked out.
#[derive(Clone, Debug, PartialEq)]
pub struct Trial {
    copy: Canonical,
    launch: Launch,
    demand: String,
}

impl Trial {
    /// Plans by `method`, or as `copy_from` would. `None` means that the copy
    /// is empty or that the method cannot do it.
    pub fn new<T: Element>(
        dst: &ViewMut<T>,
        src: &View<T>,
        method: Option<Method>,
    ) -> Result<Option<Self>> {
        check_dtype(dst.dtype(), src.dtype())?;
        let Some(copy) = Canonical::new(dst.layout(), src.layout())? else {
            return Ok(None);
        };
        let (to, from) = copy.start(dst.raw.first(), src.raw.first());
        let setting = Setting::new(to, from, Route::of(dst.memory(), src.memory()));
        let mut demand = String::new();
        let launch = match method {
            Some(method) => Launch::by(&Words::new(&copy, setting), method, &mut |asked| {
                demand = format!("{asked:?}")
            }),
            None => Some(Launch::new(&copy, setting)?),
        };
        Ok(launch.map(|launch| Self {
            copy,
            launch,
            demand,
        }))
    }

    /// The kernel that it runs.
    pub fn kernel(&self) -> &'static restride_layout::launch::Kernel {
        self.launch.kernel()
    }

    /// The kernel's parameter block, which tells trials apart.
    pub fn params(&self) -> &[u64] {
        &self.launch.params
    }

    /// The terms of the cost model, if a method was given.
    pub fn demand(&self) -> &str {
        &self.demand
    }

    /// Its blocks, their threads and their shared bytes.
    pub fn grid(&self) -> [u32; 3] {
        [
            self.launch.blocks,
            self.launch.threads,
            self.launch.shared_bytes,
        ]
    }

    /// The first units of views, which must be like those that it was planned for.
    fn start<T: Element>(&self, dst: &ViewMut<T>, src: &View<T>) -> (*mut u8, *const u8) {
        assert!(!dst.raw.overlaps(&src.raw), "the views overlap");
        let (to, from) = self.copy.start(dst.raw.first(), src.raw.first());
        let copy = Canonical::new(dst.layout(), src.layout());
        let alike = copy.is_ok_and(|copy| copy.as_ref() == Some(&self.copy));
        assert!(
            alike
                && Setting::new(to, from, Route::of(dst.memory(), src.memory()))
                    == self.launch.setting,
            "the trial is for other views"
        );
        (to, from)
    }

    /// Runs it in the simulator.
    pub fn simulate<T: Element>(&self, dst: &mut ViewMut<T>, src: &View<T>) -> Result<()> {
        simulator::run(&self.launch, self.start(dst, src), dst, src)
    }

    /// Runs it on a GPU.
    #[cfg(feature = "cuda")]
    pub fn run<T: Element>(
        &self,
        dst: &mut ViewMut<T>,
        src: &View<T>,
        options: crate::Options,
    ) -> Result<()> {
        self.start(dst, src);
        crate::copy::gpu::copy(
            &self.copy,
            Some(&self.launch),
            dst.side(),
            src.side(),
            &options,
        )
    }
}

impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "copy {}\n{}", self.copy, self.launch)
    }
}

/// Does `dst.copy_from(src)` on this thread by a full schedule, however small it
/// is, with this instruction set and these stores. The views must not overlap.
pub fn copy_on_cpu(dst: &mut ViewMut, src: &View, isa: Isa, stores: Stores) -> Result<()> {
    check_dtype(dst.dtype(), src.dtype())?;
    assert!(!dst.raw.overlaps(&src.raw), "the views overlap");
    let to = dst.side().aligned_first::<u8>(Access::Write)?;
    let from = src.side().aligned_first::<u8>(Access::Read)?;
    if let Some(copy) = Canonical::new(dst.layout(), src.layout())? {
        let (to, from) = copy.start(to, from);
        // SAFETY: the units are the views' elements, which are on the host, idle and apart.
        unsafe { crate::cpu::run_by(&copy, to, from, isa, stores, usize::MAX) };
    }
    Ok(())
}

/// Does `dst.copy_from(src)` by the route between two GPUs, in pieces of `bytes`, even
/// if both lie on one. The views must be in device memory, and must not overlap.
#[cfg(feature = "cuda")]
pub fn copy_as_peers(dst: &mut ViewMut, src: &View, bytes: usize) -> Result<()> {
    check_dtype(dst.dtype(), src.dtype())?;
    assert!(!dst.raw.overlaps(&src.raw), "the views overlap");
    assert!(dst.memory().device().and(src.memory().device()).is_some() && bytes > 0);
    Canonical::new(dst.layout(), src.layout())?.map_or(Ok(()), |copy| {
        crate::copy::gpu::between_gpus(&copy, dst.side(), src.side(), &Default::default(), bytes)
    })
}

/// Blocks until all memory that has been dropped is free, so that a test can count leaks.
#[cfg(feature = "cuda")]
pub fn reclaim() {
    crate::order::reclaim();
}

/// The kernel that a planned batch picks for these layouts, counted from aligned addresses.
pub fn batch_kernel(dst: &Layout, src: &Layout) -> Option<&'static str> {
    let copy = Canonical::new(dst, src).ok()??;
    let (to, from) = copy.start(dst.byte_offset() as _, src.byte_offset() as _);
    let setting = Setting {
        crowd: Crowd::Batch,
        ..Setting::new(to, from, Route::Local)
    };
    Some(Launch::new(&copy, setting).ok()?.kernel().name)
}
