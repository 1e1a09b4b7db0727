//! Device code for restride: compiled to PTX for a GPU, and run by [`sim`] anywhere else.

#![cfg_attr(target_arch = "nvptx64", no_std)]
#![cfg_attr(target_arch = "nvptx64", feature(asm_experimental_arch, stdarch_nvptx))]
#![cfg_attr(all(target_arch = "nvptx64", feature = "entries"), feature(abi_ptx))]

pub mod arch;
#[cfg(any(not(target_arch = "nvptx64"), feature = "entries"))]
#[doc(hidden)]
pub mod copy;
#[cfg(not(target_arch = "nvptx64"))]
pub mod sim;
