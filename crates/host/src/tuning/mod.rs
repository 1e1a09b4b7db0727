//! Runs a copy by a method that the caller picks. The tests use this to reach
//! every kernel with small inputs, and the benchmarks to calibrate the planner.
//! It is not a stable interface.

#[cfg(feature = "cuda")]
mod map;
mod simulator;

use std::fmt;

#[cfg(feature = "cuda")]
pub use map::MapTrial;
pub use restride_kernels::copy::params::{Arrangement, PATTERNS};
pub use restride_kernels::copy::{Family, Kernel};
pub use simulator::{simulate_batch, simulate_copy, simulate_transfer};

use crate::copy::operation::Lowered;
use crate::copy::{Request, validate};
use crate::cpu::plan::Schedule;
pub use crate::cpu::{Isa, Stores};
#[cfg(feature = "cuda")]
pub use crate::gpu::driver::{Function, load::install as install_driver};
pub use crate::gpu::plan::Method;
pub use crate::gpu::plan::direct_map::Recipe as DirectMapRecipe;
pub use crate::gpu::plan::map::MapMethod;
pub use crate::gpu::plan::matrix::columns::Recipe as ColumnsRecipe;
pub use crate::gpu::plan::matrix::{Recipe as MatrixRecipe, Stores as MatrixStores};
pub use crate::gpu::plan::shuffle::Recipe as ShuffleRecipe;
pub use crate::gpu::plan::tile::{Recipe, Traversal};
use crate::gpu::plan::{Batching, GpuSize, Launch, Route, Setting, Words};
use crate::memory::Access;
use crate::problem::{Addresses, Canonical, Problem};
use crate::{DType, Element, Layout, Memory, Operation, Result, View, ViewMut};

/// Calls `act` with the request for two views, unless they are empty.
fn with_request<T: Element, R>(
    dst: &ViewMut<T>,
    src: &View<T>,
    act: impl FnOnce(&Request) -> Result<R>,
) -> Result<Option<R>> {
    let part = validate(&dst.raw, &src.raw)?;
    (part.map(|part| act(&Request::new(&part, dst.side(), src.side())))).transpose()
}

/// The same for work that the host does.
fn on_host<T: Element>(
    dst: &mut ViewMut<T>,
    src: &View<T>,
    act: impl FnOnce(&Request),
) -> Result<()> {
    dst.side().aligned_first::<u8>(Access::Write)?;
    src.side().aligned_first::<u8>(Access::Read)?;
    with_request(dst, src, |request| {
        assert!(!request.overlaps, "the views overlap");
        act(request);
        Ok(())
    })
    .map(drop)
}

fn setting(request: &Request) -> Setting {
    let (route, gpu) = (Route::of(request.memories), GpuSize::FITTED);
    Setting::new(request.at, route, gpu)
}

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
        let plan = |request: &Request| {
            let (copy, mut demand) = (request.copy.clone(), String::new());
            let launch = match method {
                Some(method) => Launch::by(
                    &Words::new(&copy, setting(request)),
                    method,
                    Some(&mut demand),
                ),
                None => Some(Launch::new(&copy, setting(request))?),
            };
            Ok(launch.map(|launch| Self {
                copy,
                launch,
                demand,
            }))
        };
        with_request(dst, src, plan).map(Option::flatten)
    }

    /// The kernel that it runs.
    pub fn kernel(&self) -> Kernel {
        self.launch.kernel
    }

    /// The kernel, the grid and the parameters, which tell trials apart.
    pub fn key(&self) -> (Kernel, [u32; 3], Vec<u64>) {
        self.launch.key()
    }

    /// The kernel's parameter block.
    pub fn params(&self) -> &[u64] {
        &self.launch.params
    }

    /// The nanoseconds that the cost model expects.
    pub fn estimate(&self) -> f32 {
        self.launch.estimate()
    }

    /// The terms of the cost model, if a method was given.
    pub fn demand(&self) -> &str {
        &self.demand
    }

    /// Its blocks, their threads and their shared bytes.
    pub fn grid(&self) -> [u32; 3] {
        self.launch.grid()
    }

    fn check(&self, request: &Request) {
        let alike = *request.copy == self.copy && setting(request) == self.launch.setting;
        assert!(alike, "the trial is for other views");
    }

    /// Runs it in the simulator.
    pub fn simulate<T: Element>(&self, dst: &mut ViewMut<T>, src: &View<T>) -> Result<()> {
        on_host(dst, src, |request| {
            self.check(request);
            // SAFETY: the launch was planned for these views, which are on the host and idle.
            unsafe { simulator::run(&self.launch, request) }
        })
    }

    /// Runs it on a GPU.
    #[cfg(feature = "cuda")]
    pub fn run<T: Element>(
        &self,
        dst: &mut ViewMut<T>,
        src: &View<T>,
        options: crate::Options,
    ) -> Result<()> {
        let run = |request: &Request| {
            self.check(request);
            assert!(!request.overlaps, "the views overlap");
            // It runs as it was planned, whatever the size of the GPU.
            let mut launch = self.launch.clone();
            launch.setting.gpu = crate::copy::gpu::stream_of(request, &options)?.gpu().size;
            crate::copy::gpu::run(request, Some(&launch), &options, &mut Default::default())
        };
        with_request(dst, src, run).map(drop)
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
    // SAFETY: the units are the views' elements, which are on the host, idle and apart.
    on_host(dst, src, |request| unsafe {
        Schedule::new(request.copy, isa, stores, usize::MAX)
            .and_then(|schedule| schedule.run(request.at))
            .expect("tests have the memory")
    })
}

/// The same for an operation, whose operands must lie apart on the host.
pub fn apply_on_cpu(
    dst: &mut ViewMut,
    operation: Operation,
    isa: Isa,
    stores: Stores,
) -> Result<()> {
    let operands = operation.to(dst.side());
    let Lowered::Map(map, shifts) = operands.lower()? else {
        return dst.apply(operation);
    };
    assert!(
        operands
            .from(0)
            .all(|(at, side)| side.raw.memory == Memory::Host
                && (at == 0 || !side.raw.overlaps(&dst.raw)))
    );
    let (at, slices) = operands.ready_on_host(shifts, &Default::default())?;
    // SAFETY: the operands are on the host, idle and apart, and the indices are checked.
    unsafe { crate::cpu::run::map::run_by(&map, at, &slices, isa, stores) }
}

/// Does `dst.copy_from(src)` by the route between two GPUs, in pieces of `bytes`, even
/// if both lie on one. The views must be in device memory, and must not overlap.
#[cfg(feature = "cuda")]
pub fn copy_as_peers(dst: &mut ViewMut, src: &View, bytes: usize) -> Result<()> {
    assert!(dst.memory().device().and(src.memory().device()).is_some() && bytes > 0);
    assert!(!dst.raw.overlaps(&src.raw), "the views overlap");
    let (options, scratch) = (&Default::default(), &mut Default::default());
    let run = |request: &Request| crate::copy::gpu::between_gpus(request, options, bytes, scratch);
    with_request(dst, src, run).map(drop)
}

/// Blocks until all memory that has been dropped is free, so that a test can count leaks.
#[cfg(feature = "cuda")]
pub fn reclaim() {
    crate::gpu::order::reclaim();
}

/// The kernel that a planned batch picks for these layouts, counted from aligned addresses.
pub fn batch_kernel(dst: &Layout, src: &Layout) -> Option<Kernel> {
    let part = (Problem::new([dst, src], [DType::bytes(dst.item_size()); 2]).ok()??).lower();
    let (dst, src) = (dst.byte_offset() as _, src.byte_offset() as _);
    let at = Addresses { dst, src }.shifted(part.shifts);
    let setting = Setting {
        batching: Batching::Planned,
        ..Setting::new(at, Route::Local, GpuSize::FITTED)
    };
    Some(Launch::new(&part.copy, setting).ok()?.kernel)
}

impl Launch {
    fn key(&self) -> (Kernel, [u32; 3], Vec<u64>) {
        (self.kernel, self.grid(), self.params.to_vec())
    }
}
