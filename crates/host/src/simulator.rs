//! The GPU's planner and kernels, run on host memory.

use restride_kernels::{copy, sim};

use crate::plan::gpu::{Launch, Method};
use crate::view::{Access, Raw};
use crate::{Element, Result, View, ViewMut, tuning};

/// Does `dst.copy_from(src)` as a GPU would, for views that the host can access.
///
/// The real planner picks a kernel, whose body runs for every thread. The views
/// must not overlap.
///
/// # Panics
/// If the simulator finds a fault in the kernel.
///
/// ```
/// use restride::{Array, Place, simulate_copy};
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

/// Runs a launch that was planned for these views, from these first units.
pub(crate) fn run<T: Element>(
    launch: &Launch,
    (to, from): (*mut u8, *const u8),
    dst: &mut ViewMut<T>,
    src: &View<T>,
) -> Result<()> {
    dst.side().aligned_first::<u8>(Access::Write)?;
    src.side().aligned_first::<u8>(Access::Read)?;
    let span = |raw: &Raw| {
        let span = raw.layout.span();
        raw.base.wrapping_offset(span.start) as u64..raw.base.wrapping_offset(span.end) as u64
    };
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
