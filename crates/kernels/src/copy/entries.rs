//! Binds each family to its parameters and its body, on a GPU and in the simulator.

use super::params::{
    DEEP_RANK, DIRECT_RANK, DIRECT_SLOTS, DirectMapParams, DirectParams, JoinParams, MapParams,
    MatrixParams, ShuffleParams, Task, TileParams,
};
use super::{
    Arguments, Family, Kernel, Operands, columns, direct, direct_map, join, matrix, shuffle, tile,
};
use crate::arch;

/// This block's share of a batch.
///
/// # Safety
/// `table` must be a batch's table, and `tasks` this kernel's part of it.
#[inline(always)]
unsafe fn task<'a, P: Copy>(
    table: *const u64,
    tasks: *const Task,
) -> (Operands, Arguments<'a, P>, u32) {
    // An earlier kernel may be writing the table.
    arch::wait_for_earlier_kernels();
    // SAFETY: each block has a task, which names parameters of its kernel's type.
    let (task, params) = unsafe {
        let task = tasks.add(arch::block_index() as usize).read();
        (task, &*table.add(task.params as usize).cast::<P>())
    };
    let operands = Operands::new(task.dst, task.src);
    (operands, Arguments::in_memory(params), task.block)
}

/// An entry point with this name in the PTX. Each back end has its own way to mark one.
#[cfg(target_arch = "nvptx64")]
macro_rules! entry {
    ($name:expr, $arguments:tt $body:block) => {
        const _: () = {
            #[cfg(not(feature = "nvvm"))]
            #[unsafe(export_name = $name)]
            unsafe extern "ptx-kernel" fn entry $arguments $body

            #[cfg(feature = "nvvm")]
            #[unsafe(export_name = $name)]
            #[nvvm_internal::kernel()]
            pub unsafe extern "C" fn entry $arguments $body
        };
    };
}

#[cfg(target_arch = "nvptx64")]
macro_rules! entries {
    ($($family:ident, $name:ident, $params:ty, $body:expr $(, $batch:ident)?;)*) => {$(
        entry!(stringify!($name), (dst: u64, src: u64, params: $params) {
            let address: u32;
            // SAFETY: the instruction gives the third argument's address, and
            // the host launches only what the planner made.
            unsafe {
                core::arch::asm!(
                    concat!("mov.u32 {}, ", stringify!($name), "_param_2;"),
                    out(reg32) address,
                    options(pure, nomem, nostack),
                );
                let (operands, params) = (Operands::new(dst, src), Arguments::in_argument(&params, address));
                $body(Kernel::loaded(Family::$family), operands, params, arch::block_index())
            }
        });

        $(entry!(concat!(stringify!($batch), "_", stringify!($name)), (table: *const u64, tasks: *const Task) {
            // SAFETY: the host launches only what the planner made.
            unsafe {
                let (operands, params, block) = task::<$params>(table, tasks);
                $body(Kernel::loaded(Family::$family), operands, params, block)
            }
        });)?
    )*};
}

#[cfg(not(target_arch = "nvptx64"))]
macro_rules! entries {
    ($($family:ident, $name:ident, $params:ty, $body:expr $(, $batch:ident)?;)*) => {
        /// The size of a family's parameters.
        pub fn params_bytes(family: Family) -> usize {
            match family {
                $(Family::$family => size_of::<$params>(),)*
            }
        }

        /// Runs one simulated thread of `kernel`.
        ///
        /// # Safety
        /// See the contract of this module.
        pub unsafe fn run_thread(kernel: Kernel, dst: u64, src: u64, params: &[u8]) {
            let (operands, block) = (Operands::new(dst, src), arch::block_index());
            match kernel.family {
                $(Family::$family => {
                    let params = Arguments::<$params>::in_memory(bytemuck::from_bytes(params));
                    // SAFETY: the body has this function's contract.
                    unsafe { $body(kernel, operands, params, block) }
                })*
            }
        }

        /// Runs one simulated thread of `kernel`, for a batch.
        ///
        /// # Safety
        /// See the contract of this module, which holds for every task.
        pub unsafe fn run_batch_thread(kernel: Kernel, table: *const u64, tasks: *const Task) {
            match kernel.family {
                // SAFETY: the table is a batch's, and the body's contract holds for its task.
                $(Family::$family => unsafe {
                    let (operands, params, block) = task::<$params>(table, tasks);
                    $body(kernel, operands, params, block)
                })*
            }
        }
    };
}

entries! {
    Direct, direct, DirectParams<DIRECT_RANK>, direct::copy::<DIRECT_RANK, DIRECT_SLOTS>, batch;
    Deep, deep, DirectParams<DEEP_RANK>, direct::copy::<DEEP_RANK, 1>, batch;
    Tile, tile, TileParams, tile::copy, batch;
    Shuffle, shuffle, ShuffleParams, shuffle::copy;
    Matrix, matrix, MatrixParams, matrix::copy;
    Map, map, MapParams, matrix::map;
    DirectMap, direct_map, DirectMapParams, direct_map::copy;
    Columns, columns, MapParams, columns::gather;
    Join, join, JoinParams, join::copy;
}
