//! Cache-hinted loads and stores and strided views for GPU kernels in Rust, and
//! restride's own copy kernels.
//!
//! `restride-builder` compiles a crate that uses this one to PTX. Anywhere else
//! the same source runs in [`sim`], the simulator.
//!
//! ```
//! use restride_kernels::{DeviceView, DeviceViewMut, Layout, arch, hint, kernel, sim};
//!
//! kernel! {
//!     fn double(src: DeviceView<f32, 1>, dst: DeviceViewMut<f32, 1>) {
//!         for at in arch::grid_range(dst.shape()[0]) {
//!             dst.store([at], 2.0 * src.load([at], hint::CS.nc()), hint::CS);
//!         }
//!     }
//! }
//!
//! let (line, mut out) = (Layout::c(&[3], 4)?, [0.0; 3]);
//! let mut launch = sim::Launch::new(1, 32);
//! let src = launch.view(&[1.0, 2.0, 3.0], &line.flip(0)?)?;
//! let dst = launch.view_mut(&mut out, &line)?;
//! launch.run(|| double(src, dst));
//! assert_eq!(out, [6.0, 4.0, 2.0]);
//! # Ok::<(), restride_kernels::LayoutError>(())
//! ```

#![cfg_attr(target_arch = "nvptx64", no_std)]
#![cfg_attr(target_arch = "nvptx64", feature(asm_experimental_arch, stdarch_nvptx))]
#![warn(missing_debug_implementations)]

pub mod arch;
#[cfg(any(not(target_arch = "nvptx64"), feature = "entries"))]
#[doc(hidden)]
pub mod copy;
mod entry;
mod global;
pub mod hint;
#[cfg(not(target_arch = "nvptx64"))]
pub mod sim;

pub use entry::Entry;
pub use global::{DeviceView, DeviceViewMut, GlobalPtr, GlobalPtrMut};
pub use restride_layout::{Error as LayoutError, FixedLayout, Layout};

#[cfg(all(target_arch = "nvptx64", feature = "panic-handler"))]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    arch::trap()
}
