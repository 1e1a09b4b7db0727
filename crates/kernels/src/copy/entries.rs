//! Binds each name in the catalog to its body.

use restride_layout::for_each_kernel;
use restride_layout::launch::{DEEP_RANK, DIRECT_RANK, DIRECT_SLOTS, DirectParams, TileParams};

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

#[cfg(target_arch = "nvptx64")]
macro_rules! entries {
    ($(($name:ident, $family:ident, $word:literal, $store:literal))*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "ptx-kernel" fn $name(src: u64, dst: u64, params: $family, cache: u32) {
            arch::admit_next_kernel();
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
    };
}

for_each_kernel!(entries);
