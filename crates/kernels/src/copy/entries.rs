//! Binds each name in the catalog to its body.

use restride_layout::for_each_kernel;
use restride_layout::launch::{
    DEEP_RANK, DIRECT_RANK, DIRECT_SLOTS, DirectParams, Task, TileParams,
};

use super::{Ends, Params, direct, tile};
use crate::arch;

type Direct = DirectParams<DIRECT_RANK>;
type Deep = DirectParams<DEEP_RANK>;
type Tile = TileParams;

macro_rules! body {
    (Direct, $word:literal, $store:literal) => {
        direct::copy::<$word, DIRECT_RANK, DIRECT_SLOTS>
    };
    (Deep, $word:literal, $store:literal) => {
        direct::copy::<$word, DEEP_RANK, 1>
    };
    (Tile, $word:literal, $store:literal) => {
        tile::copy::<$word, $store>
    };
}

/// This block's share of a batch.
///
/// # Safety
/// `table` must be a batch's table, and `tasks` this kernel's part of it.
#[inline(always)]
unsafe fn task<'a, P>(
    table: *const u64,
    tasks: *const Task,
    cache: u32,
) -> (Ends, Params<'a, P>, u32) {
    // An earlier kernel may be writing the table.
    arch::wait_for_earlier_kernels();
    // SAFETY: each block has a task, which names parameters of its kernel's type.
    let (task, params) = unsafe {
        let task = tasks.add(arch::block_index() as usize).read();
        (task, &*table.add(task.params as usize).cast::<P>())
    };
    (
        Ends::new(task.src, task.dst, cache),
        Params::in_memory(params),
        task.block,
    )
}

#[cfg(target_arch = "nvptx64")]
macro_rules! entries {
    ($(($name:ident, $family:ident, $word:literal, $store:literal))*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "ptx-kernel" fn $name(src: u64, dst: u64, params: $family, cache: u32) {
            let address: u32;
            // SAFETY: the instruction gives the third argument's address, and
            // the host launches only what the planner made.
            unsafe {
                core::arch::asm!(
                    concat!("mov.u32 {}, ", stringify!($name), "_param_2;"),
                    out(reg32) address,
                    options(pure, nomem, nostack),
                );
                let params = Params::in_argument(&params, address);
                body!($family, $word, $store)(Ends::new(src, dst, cache), params, arch::block_index())
            }
        }

        const _: () = {
            #[unsafe(export_name = concat!("batch_", stringify!($name)))]
            unsafe extern "ptx-kernel" fn batch(table: *const u64, tasks: *const Task, cache: u32) {
                // SAFETY: the host launches only what the planner made.
                unsafe {
                    let (ends, params, block) = task::<$family>(table, tasks, cache);
                    body!($family, $word, $store)(ends, params, block)
                }
            }
        };
    )*};
}

#[cfg(not(target_arch = "nvptx64"))]
macro_rules! entries {
    ($(($name:ident, $family:ident, $word:literal, $store:literal))*) => {
        /// Runs one simulated thread of the kernel `name`.
        ///
        /// # Safety
        /// See the contract of this module.
        pub unsafe fn run_thread(name: &str, src: u64, dst: u64, params: &[u8]) {
            match name {
                $(stringify!($name) => {
                    let params = Params::<$family>::in_memory(bytemuck::from_bytes(params));
                    // SAFETY: the caller's duty.
                    unsafe { body!($family, $word, $store)(Ends::new(src, dst, 0), params, arch::block_index()) }
                })*
                _ => unreachable!("{name} is not in the catalog"),
            }
        }

        /// Runs one simulated thread of the kernel `name`, for a batch.
        ///
        /// # Safety
        /// See the contract of this module, which holds for every task.
        pub unsafe fn run_batch_thread(name: &str, table: *const u64, tasks: *const Task) {
            match name {
                // SAFETY: the caller's duty.
                $(stringify!($name) => unsafe {
                    let (ends, params, block) = task::<$family>(table, tasks, 0);
                    body!($family, $word, $store)(ends, params, block)
                })*
                _ => unreachable!("{name} is not in the catalog"),
            }
        }
    };
}

for_each_kernel!(entries);
