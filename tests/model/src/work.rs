//! What can be queued on a stream, and what it does when it runs.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};

use restride_kernels::copy::params::{Inputs, JoinParams, Task};
use restride_kernels::copy::{Family, Kernel};
use restride_kernels::{copy, sim};

use crate::clock::{Clock, Tick};
use crate::memory::{Access, Memory};

pub(crate) type HostFn = unsafe extern "C" fn(*mut c_void);

#[derive(Clone)]
pub(crate) enum Work {
    Allocate(u64),
    Free(u64),
    Fill(u64, u8, usize),
    /// Destination, source, bytes, and whether they may lie on any GPU.
    Copy(u64, u64, usize, bool),
    /// Pageable bytes, as they were when the call was made.
    Upload(u64, Vec<u8>),
    /// To pageable memory, while the caller waits.
    Download(u64, u64, usize),
    Kernel(Launch),
    Host(HostFn, usize),
    Graph(Arc<Graph>),
}

#[derive(Default)]
pub(crate) struct Graph {
    pub(crate) work: Vec<Work>,
    pub(crate) objects: Vec<Arc<UserObject>>,
}

pub(crate) struct UserObject(pub(crate) HostFn, pub(crate) usize);

impl Drop for UserObject {
    fn drop(&mut self) {
        // SAFETY: whoever made the object gave this destructor for this value.
        unsafe { self.0(self.1 as _) }
    }
}

#[derive(Clone)]
pub(crate) struct Launch {
    kernel: Kernel,
    grid: [u32; 3],
    /// The destination and the source, or a batch's table and tasks.
    addresses: [u64; 2],
    /// `None` for a batch.
    params: Option<Vec<u64>>,
}

/// The kernels that have handles.
static KERNELS: Mutex<Vec<Kernel>> = Mutex::new(Vec::new());

impl Launch {
    /// The handle of the function with this name.
    pub(crate) fn function(name: &str) -> Option<usize> {
        let single = name.trim_start_matches("batch_");
        let (kernel, mut known) = (Kernel::named(single)?, KERNELS.lock().unwrap());
        known.push(kernel);
        Some(2 * known.len() + usize::from(single != name))
    }

    /// # Safety
    /// `arguments` must point to those of the function.
    pub(crate) unsafe fn new(
        function: usize,
        grid: [u32; 3],
        arguments: *const *const u64,
    ) -> Self {
        let kernel = KERNELS.lock().unwrap()[function / 2 - 1];
        let bytes = copy::params_bytes(kernel.family);
        // SAFETY: each kernel takes two addresses, and a single one then its parameters.
        unsafe {
            let params = || std::slice::from_raw_parts(*arguments.add(2), bytes / 8).to_vec();
            Self {
                kernel,
                grid,
                addresses: [**arguments, **arguments.add(1)],
                params: function.is_multiple_of(2).then(params),
            }
        }
    }
}

/// A piece of work as it runs.
pub(crate) struct Run<'a> {
    pub(crate) memory: &'a mut Memory,
    pub(crate) clock: &'a Clock,
    pub(crate) tick: Tick,
    pub(crate) gpu: usize,
}

impl Run<'_> {
    /// Checks an access, and returns the addresses of its block.
    fn touch(
        &mut self,
        address: u64,
        bytes: usize,
        access: Access,
        any_gpu: bool,
    ) -> Result<std::ops::Range<u64>, String> {
        let block = self
            .memory
            .access(address, access, self.clock, Some(self.tick))?;
        if block.is_on_gpu() && block.gpu != self.gpu && !any_gpu {
            return Err(format!(
                "GPU {} touches memory of GPU {}",
                self.gpu, block.gpu
            ));
        }
        if address + bytes as u64 > block.range.end {
            return Err(format!(
                "{access:?} of {bytes} bytes runs past its allocation"
            ));
        }
        Ok(block.range.clone())
    }

    pub(crate) fn work(&mut self, work: &Work) -> Result<(), String> {
        // SAFETY: `touch` has checked the driver's side, and the caller vouched for the other.
        let copy = |dst: u64, src: u64, bytes| unsafe {
            std::ptr::copy(src as *const u8, dst as _, bytes)
        };
        match *work {
            Work::Allocate(address) => _ = self.touch(address, 0, Access::Write, false)?,
            Work::Free(address) => _ = self.touch(address, 0, Access::Free, true)?,
            Work::Fill(dst, value, bytes) => {
                self.touch(dst, bytes, Access::Write, false)?;
                // SAFETY: the bytes lie in a live block.
                unsafe { (dst as *mut u8).write_bytes(value, bytes) };
            }
            Work::Copy(dst, src, bytes, any_gpu) => {
                self.touch(src, bytes, Access::Read, any_gpu)?;
                self.touch(dst, bytes, Access::Write, any_gpu)?;
                copy(dst, src, bytes);
            }
            Work::Upload(dst, ref bytes) => {
                self.touch(dst, bytes.len(), Access::Write, false)?;
                copy(dst, bytes.as_ptr() as u64, bytes.len());
            }
            Work::Download(dst, src, bytes) => {
                self.touch(src, bytes, Access::Read, false)?;
                copy(dst, src, bytes);
            }
            Work::Kernel(ref launch) => self.kernel(launch)?,
            Work::Graph(ref graph) => graph.work.iter().try_for_each(|work| self.work(work))?,
            Work::Host(..) => return Err("the model has no host functions in graphs".into()),
        }
        Ok(())
    }

    fn kernel(&mut self, launch: &Launch) -> Result<(), String> {
        let ([blocks, threads, shared], [first, second]) = (launch.grid, launch.addresses);
        let mut pairs = vec![launch.addresses];
        if launch.params.is_none() {
            self.touch(
                second,
                blocks as usize * size_of::<Task>(),
                Access::Read,
                false,
            )?;
            // SAFETY: the tasks lie in a live block.
            let tasks =
                unsafe { std::slice::from_raw_parts(second as *const Task, blocks as usize) };
            pairs = tasks.iter().map(|task| [task.dst, task.src]).collect();
        }
        let mut ranges = Vec::new();
        for [dst, src] in pairs {
            for (address, access) in [(src, Access::Read), (dst, Access::Write)] {
                let range = (self.touch(address, 1, access, false)?, access);
                if !ranges.contains(&range) {
                    ranges.push(range);
                }
            }
        }
        if let Some((params, at)) = launch
            .params
            .as_ref()
            .zip(launch.kernel.family.inputs_offset())
        {
            // SAFETY: a map's parameters have their inputs there.
            let map = unsafe { &*params.as_ptr().byte_add(at).cast::<Inputs>() };
            let factors = map
                .factors
                .iter()
                .filter(|it| it.is_inline == 0)
                .map(|it| it.address);
            for address in factors
                .chain(map.lookups.map(|it| it.address))
                .filter(|&address| address != 0)
            {
                ranges.push((self.touch(address, 1, Access::Read, false)?, Access::Read));
            }
            // Any kernel may report a bad index at any time.
            ranges
                .extend((map.faults != 0).then_some((map.faults..map.faults + 16, Access::Write)));
        }
        if let Some(params) = launch
            .params
            .as_ref()
            .filter(|_| launch.kernel.family == Family::Join)
        {
            // SAFETY: they are a join's parameters.
            let join = unsafe { &*params.as_ptr().cast::<JoinParams>() };
            for strip in &join.strips[..launch.kernel.variant as usize] {
                ranges.push((
                    self.touch(strip.address, 1, Access::Read, false)?,
                    Access::Read,
                ));
            }
        }
        let mut grid = sim::Launch::new(blocks, threads)
            .shared_bytes(shared)
            .early();
        // SAFETY: the ranges are live blocks, and the simulator keeps the kernel inside them.
        let simulate = || unsafe {
            for (range, access) in ranges {
                match access {
                    Access::Read => grid.reads(range),
                    _ => grid.writes(range),
                }
            }
            grid.run(|| match &launch.params {
                Some(params) => {
                    let params =
                        std::slice::from_raw_parts(params.as_ptr().cast(), 8 * params.len());
                    copy::run_thread(launch.kernel, first, second, params);
                }
                None => copy::run_batch_thread(launch.kernel, first as _, second as _),
            });
        };
        catch_unwind(AssertUnwindSafe(simulate)).map_err(|_| format!("{} failed", launch.kernel))
    }
}
