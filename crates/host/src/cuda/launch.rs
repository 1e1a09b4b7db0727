//! Launches the caller's own kernels.

use std::ffi::c_void;

use restride_kernels::Entry;

use super::Scope;
use crate::Result;
use crate::gpu::driver::launch_named;

/// The size of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    /// The blocks.
    pub blocks: u32,
    /// The threads in each.
    pub threads: u32,
    /// The shared bytes of each.
    pub shared_bytes: u32,
}

impl Grid {
    /// So many blocks of so many threads, with no shared memory.
    pub const fn new(blocks: u32, threads: u32) -> Self {
        Self {
            blocks,
            threads,
            shared_bytes: 0,
        }
    }
}

/// A tuple of up to 12 values that a kernel with this signature takes.
#[diagnostic::on_unimplemented(
    message = "`{Self}` are not the arguments of a kernel `{Signature}`"
)]
pub trait Arguments<Signature> {
    #[doc(hidden)]
    fn with_addresses<R>(self, launch: impl FnOnce(&mut [*mut c_void]) -> R) -> R;
}

macro_rules! tuples {
    ($($type:ident $value:ident),*) => {
        impl<Signature: Fn($($type),*), $($type: Copy),*> Arguments<Signature> for ($($type,)*) {
            fn with_addresses<R>(self, launch: impl FnOnce(&mut [*mut c_void]) -> R) -> R {
                let ($(mut $value,)*) = self;
                launch(&mut [$((&raw mut $value).cast()),*])
            }
        }
        tuples!(@fewer $($type $value),*);
    };
    (@fewer) => {};
    (@fewer $first:ident $unused:ident $(, $type:ident $value:ident)*) => {
        tuples!($($type $value),*);
    };
}
tuples!(A a, B b, C c, D d, E e, F f, G g, H h, I i, J j, K k, L l);

impl Scope<'_> {
    /// Queues a kernel of [`kernel!`](restride_kernels::kernel) on the scope's stream. Arguments of other
    /// types than the kernel's do not compile. The first launch on each GPU compiles `ptx`.
    ///
    /// ```no_run
    /// use restride::{Array, cuda::{Grid, Stream}};
    /// use restride_kernels::{DeviceViewMut, hint, kernel};
    ///
    /// kernel! {
    ///     fn set_first(dst: DeviceViewMut<f32, 1>, value: f32) {
    ///         dst.store([0], value, hint::PLAIN);
    ///     }
    /// }
    /// # const PTX: &str = "";
    /// let stream = Stream::new(0)?;
    /// let mut dst = Array::<f32>::zeros(&[4], &stream)?;
    /// // SAFETY: the PTX was built from that source, and one thread cannot race.
    /// stream.scope(|scope| unsafe { scope.launch::<set_first>(PTX, Grid::new(1, 1), (scope.write(&mut dst)?, 2.0)) })?;
    /// # Ok::<(), restride::Error>(())
    /// ```
    ///
    /// # Safety
    /// `ptx` must have been built from the kernel's source. The kernel's own contract must hold, its
    /// threads must not race, and its views must come from this scope.
    pub unsafe fn launch<Kernel: Entry>(
        &self,
        ptx: &'static str,
        grid: Grid,
        arguments: impl Arguments<Kernel::Signature>,
    ) -> Result<()> {
        let grid = [grid.blocks, grid.threads, grid.shared_bytes];
        // SAFETY: the arguments have the kernel's types, and the caller vouches for the rest.
        arguments.with_addresses(|addresses| unsafe {
            launch_named(ptx, Kernel::NAME, grid, addresses, self.stream())
        })
    }
}
