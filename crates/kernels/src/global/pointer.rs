//! Raw pointers to global memory.

use core::marker::PhantomData;

use bytemuck::Pod;

use super::words;
use crate::arch;
use crate::hint::{CoherentLoadHint, LoadHint, Prefetch, StoreHint};

macro_rules! pointer {
    ($(#[$doc:meta])* $name:ident loads with $hint:ident) => {
        $(#[$doc])*
        ///
        /// As a kernel's parameter it takes any 64-bit device pointer.
        #[derive(Debug)]
        #[repr(transparent)]
        pub struct $name<T>(u64, PhantomData<fn(T) -> T>);

        impl<T> Clone for $name<T> {
            #[inline(always)]
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T> Copy for $name<T> {}

        #[cfg(all(feature = "cust", not(target_arch = "nvptx64")))]
        // SAFETY: it is an address on the GPU.
        unsafe impl<T> cust_core::DeviceCopy for $name<T> {}

        impl<T> $name<T> {
            /// # Safety
            /// `address` must point to global memory, as the type describes it.
            #[inline(always)]
            pub const unsafe fn new(address: u64) -> Self {
                Self(address, PhantomData)
            }

            /// The address.
            #[inline(always)]
            pub const fn address(self) -> u64 {
                self.0
            }

            /// The pointer so many elements on.
            #[inline(always)]
            #[must_use]
            pub const fn offset(self, elements: isize) -> Self {
                self.byte_offset(elements.wrapping_mul(size_of::<T>() as isize))
            }

            /// The pointer so many bytes on.
            #[inline(always)]
            #[must_use]
            pub const fn byte_offset(self, bytes: isize) -> Self {
                Self(self.0.wrapping_add_signed(bytes as i64), PhantomData)
            }

            /// The same address, as a pointer to `U`.
            #[inline(always)]
            pub const fn cast<U>(self) -> $name<U> {
                $name(self.0, PhantomData)
            }

            /// Starts to bring the cache line of this address closer.
            ///
            /// # Safety
            /// The address must be valid.
            #[inline(always)]
            pub unsafe fn prefetch(self, to: Prefetch) {
                // SAFETY: the address is valid, which is all that a prefetch needs.
                unsafe { arch::prefetch(self.0, to) }
            }

            /// Reads the value, in the widest words that its address allows.
            ///
            /// # Safety
            /// The pointer must be aligned and valid for a `T`.
            #[inline(always)]
            pub unsafe fn load(self, hint: impl $hint) -> T
            where
                T: Pod,
            {
                // SAFETY: the address is aligned for a `T` and readable.
                unsafe { words::load(self.0, hint) }
            }
        }
    };
}

pointer! {
    /// A pointer to global memory that stays unchanged during the kernel.
    ///
    /// ```
    /// use restride_kernels::{GlobalPtr, hint};
    ///
    /// /// # Safety
    /// /// `line` must hold `at + 1` values.
    /// unsafe fn read(line: GlobalPtr<u128>, at: isize) -> [f32; 4] {
    ///     // One `ld.global.L1::evict_first.v4.b32`.
    ///     bytemuck::cast(unsafe { line.offset(at).load(hint::EVICT_FIRST) })
    /// }
    /// ```
    GlobalPtr loads with LoadHint
}

pointer! {
    /// A pointer to global memory that the kernel may write.
    GlobalPtrMut loads with CoherentLoadHint
}

impl<T: Pod> GlobalPtrMut<T> {
    /// Writes the value, in the widest words that its address allows.
    ///
    /// # Safety
    /// The pointer must be aligned and valid for a `T`.
    #[inline(always)]
    pub unsafe fn store(self, value: T, hint: impl StoreHint) {
        // SAFETY: the address is aligned for a `T` and writable.
        unsafe { words::store(self.0, value, hint) }
    }
}
