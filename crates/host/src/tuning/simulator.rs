//! The GPU's planner and kernels, run on host memory.

use std::sync::Arc;

use restride_kernels::copy::{self, Kernel};
use restride_kernels::sim;

use crate::copy::Request;
use crate::gpu::plan::{GpuSize, Group, Launch, Method, Table};
use crate::memory::Access;
use crate::problem::{Addresses, Axis, Canonical, DST, Piece, Pieces, SRC};
use crate::{Batch, Element, Error, Options, Result, View, ViewMut, tuning};

/// Does `dst.copy_from(src)` as a GPU would, for views that the host can access.
///
/// The real planner picks a kernel, whose body runs for every thread. The views
/// must not overlap.
///
/// # Panics
/// If the simulator finds a fault in the kernel.
///
/// ```
/// use restride::{Array, Place, tuning::simulate_copy};
///
/// let src = Array::from_vec(vec![1u8, 2, 3], &[3])?;
/// let mut dst = Array::zeros(&[3], Place::Host)?;
/// simulate_copy(&mut dst.view_mut(), &src.view().flip(0)?)?;
/// assert_eq!(dst.view().as_slice()?, [3, 2, 1]);
/// # Ok::<(), restride::Error>(())
/// ```
pub fn simulate_copy<T: Element>(dst: &mut ViewMut<T>, src: &View<T>) -> Result<()> {
    match tuning::Trial::new(dst, src, None::<Method>)? {
        Some(trial) => trial.simulate(dst, src),
        None => Ok(()),
    }
}

/// Lets a simulated launch use the two sides of a copy.
///
/// # Safety
/// They must be idle host memory.
unsafe fn admit(grid: &mut sim::Launch, copy: &Canonical<impl AsRef<[Axis]>>, at: Addresses) {
    let [dst, src] = [DST, SRC].map(|side| {
        let (first, span) = (at.numbers()[side] as u64, copy.span(side, |_| true));
        first.wrapping_add_signed(span.start as i64)..first.wrapping_add_signed(span.end as i64)
    });
    // SAFETY: each span lies in its side's allocation.
    unsafe {
        grid.writes(dst);
        grid.reads(src);
    }
}

/// # Safety
/// The launch must have been planned for the request, whose sides must be idle host memory.
pub(super) unsafe fn run(launch: &Launch, request: &Request) {
    let (params, Addresses { dst, src }) = (bytemuck::cast_slice(&launch.params), request.at);
    let mut grid = sim::Launch::new(launch.blocks, launch.threads)
        .shared_bytes(launch.shared_bytes)
        .early();
    // SAFETY: that is the kernel's contract.
    unsafe {
        admit(&mut grid, request.copy, request.at);
        grid.run(|| copy::run_thread(launch.kernel, dst as u64, src as u64, params));
    }
}

/// Does `batch.run()` as a GPU would, for host views of which none overlap.
/// Returns the kernels that were launched.
pub fn simulate_batch(batch: &mut Batch) -> Result<Vec<Kernel>> {
    let plan = |copy: &_, setting| Launch::new(copy, setting).map(Arc::new);
    let table = Table::new(
        &batch.jobs,
        &batch.kinds,
        (GpuSize::FITTED, true),
        None,
        |_| true,
        plan,
    )?;
    let mut memories = batch.kinds.iter().flat_map(|kind| kind.memories);
    if let Some(memory) = memories.find(|memory| memory.needs_gpu()) {
        return Err(Error::NotOnHost(memory));
    }
    (batch.guards.iter().flatten()).try_for_each(|guard| guard.wait_on_host(Access::Write))?;
    let run = |group: &Group| {
        let (kernel, [blocks, threads, shared_bytes]) = (group.kernel, group.grid);
        let mut grid = sim::Launch::new(blocks, threads)
            .shared_bytes(shared_bytes)
            .early();
        let words = table.words.as_ptr();
        // SAFETY: the table was made for these views, which are on the host and idle.
        unsafe {
            (batch.jobs.iter()).for_each(|job| admit(&mut grid, &batch.kind(job).copy, job.at));
            grid.run(|| copy::run_batch_thread(kernel, words, words.byte_add(group.tasks).cast()));
        }
        kernel
    };
    let kernels = table.groups.iter().map(run).collect();
    let left = table.left.iter().map(|&place| &batch.jobs[place as usize]);
    batch.run_singly(left, &Options::new()).map(|()| kernels)
}

/// Does `dst.copy_from(src)` through a buffer of `bytes`, as a pageable transfer
/// would, with the CPU standing in for the GPU. The views must not overlap.
pub fn simulate_transfer(dst: &mut ViewMut, src: &View, uploads: bool, bytes: usize) -> Result<()> {
    tuning::on_host(dst, src, |&Request { copy, at, .. }| {
        let pieces = Pieces::new(copy, if uploads { SRC } else { DST }, bytes.max(1));
        let mut buffer = vec![0u8; pieces.buffer_bytes()];
        let packed = buffer.as_mut_ptr();
        for Piece { pack, unpack } in pieces.iter() {
            for (half, dst, src) in [(pack, packed, at.src), (unpack, at.dst, packed)] {
                let at = Addresses { dst, src }.shifted(half.shifts);
                // SAFETY: a piece lies inside the views and the buffer.
                unsafe { crate::cpu::run::copy(&half.copy, None, at) };
            }
        }
    })
}
