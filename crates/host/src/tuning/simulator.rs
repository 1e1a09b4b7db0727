//! The GPU's planner and kernels, run on host memory.

use std::sync::Arc;

use restride_kernels::{copy, sim};
use restride_layout::launch::KERNELS;

use crate::memory::Access;
use crate::plan::gpu::{Group, Launch, Method, Table};
use crate::plan::{Canonical, Piece, Pieces};
use crate::view::{Raw, Side, check_dtype};
use crate::{Batch, Element, Options, Result, View, ViewMut, tuning};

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

fn span(raw: &Raw) -> std::ops::Range<u64> {
    let span = raw.layout.span();
    raw.base.wrapping_offset(span.start) as u64..raw.base.wrapping_offset(span.end) as u64
}

/// Runs a launch that was planned for these views, from these first units.
pub(super) fn run<T: Element>(
    launch: &Launch,
    (to, from): (*mut u8, *const u8),
    dst: &mut ViewMut<T>,
    src: &View<T>,
) -> Result<()> {
    dst.side().aligned_first::<u8>(Access::Write)?;
    src.side().aligned_first::<u8>(Access::Read)?;
    let params = bytemuck::cast_slice(&launch.params);
    let mut grid = sim::Launch::new(launch.blocks, launch.threads)
        .shared_bytes(launch.shared_bytes)
        .early();
    // SAFETY: the launch was planned for these views, which are on the host.
    unsafe {
        grid.reads(span(&src.raw));
        grid.writes(span(&dst.raw));
        grid.run(|| copy::run_thread(launch.kernel().name, from as u64, to as u64, params));
    }
    Ok(())
}

/// Does `batch.run()` as a GPU would, for host views of which none overlap.
/// Returns the kernels that were launched.
pub fn simulate_batch(batch: &mut Batch) -> Result<Vec<&'static str>> {
    let plan = |copy: &_, setting| Launch::new(copy, setting).map(Arc::new);
    let table = Table::new(&batch.jobs, &batch.kinds, true, |_| true, plan)?;
    let mut spans = Vec::new();
    for job in &batch.jobs {
        let (raws, guards) = (batch.raws(job)?, batch.guards[job.guards as usize]);
        for (raw, guard) in raws.iter().zip(guards) {
            Side { raw, guard }.aligned_first::<u8>(Access::Write)?;
        }
        spans.push(raws.each_ref().map(span));
    }
    let run = |group: &Group| {
        let (name, [blocks, threads, shared_bytes]) = (KERNELS[group.kernel].name, group.grid);
        let mut grid = sim::Launch::new(blocks, threads)
            .shared_bytes(shared_bytes)
            .early();
        let words = table.words.as_ptr();
        // SAFETY: the table was made for these views, which are on the host.
        unsafe {
            for [dst, src] in spans.iter().cloned() {
                grid.writes(dst);
                grid.reads(src);
            }
            grid.run(|| copy::run_batch_thread(name, words, words.byte_add(group.tasks).cast()));
        }
        name
    };
    let names = table.groups.iter().map(run).collect();
    batch.run_singly(
        table.left.iter().map(|&place| &batch.jobs[place]),
        &Options::new(),
    )?;
    Ok(names)
}

/// Does `dst.copy_from(src)` through a buffer of `bytes`, as a pageable transfer
/// would, with the CPU standing in for the GPU. The views must not overlap.
pub fn simulate_transfer(dst: &mut ViewMut, src: &View, uploads: bool, bytes: usize) -> Result<()> {
    let to = dst.side().aligned_first::<u8>(Access::Write)?;
    let from = src.side().aligned_first::<u8>(Access::Read)?;
    check_dtype(dst.dtype(), src.dtype())?;
    assert!(!dst.raw.overlaps(&src.raw), "the views overlap");
    let Some(copy) = Canonical::new(dst.layout(), src.layout())? else {
        return Ok(());
    };
    let ((to, from), mut buffer) = (copy.start(to, from), vec![0u8; bytes.max(1)]);
    let pieces = Pieces::new(&copy, uploads, buffer.len());
    for Piece { near, far } in (0..pieces.count()).map(|index| pieces.piece(index)) {
        let (first, second) = if uploads { (near, far) } else { (far, near) };
        assert!(first.bytes() <= buffer.len(), "a piece outgrows its buffer");
        let packed = buffer.as_mut_ptr();
        for (copy, dst, src) in [(first, packed, from), (second, to, packed)] {
            let (dst, src) = copy.start(dst, src);
            // SAFETY: a piece lies inside the views and the buffer.
            unsafe { crate::cpu::run(&copy, None, dst, src) };
        }
    }
    Ok(())
}
