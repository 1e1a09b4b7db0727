//! Strided views of global memory.

use core::marker::PhantomData;

use bytemuck::Pod;
use restride_layout::FixedLayout;

use super::{GlobalPtr, GlobalPtrMut};
use crate::arch;
use crate::hint::{CoherentLoadHint, LoadHint, Prefetch, StoreHint};

macro_rules! view {
    ($(#[$doc:meta])* $name:ident of $pointer:ident loads with $hint:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        #[repr(C)]
        pub struct $name<'a, T, const N: usize> {
            base: $pointer<T>,
            layout: FixedLayout<N>,
            borrow: PhantomData<&'a ()>,
        }

        #[cfg(all(feature = "cust", not(target_arch = "nvptx64")))]
        // SAFETY: it is an address on the GPU and plain numbers.
        unsafe impl<T: Copy, const N: usize> cust_core::DeviceCopy for $name<'_, T, N> {}

        impl<T: Pod, const N: usize> $name<'_, T, N> {
            /// A view whose layout counts from `base`.
            ///
            /// # Safety
            /// Every element must be aligned, and valid as the pointer's type says.
            #[inline(always)]
            pub unsafe fn from_raw(base: $pointer<T>, layout: FixedLayout<N>) -> Self {
                Self { base, layout, borrow: PhantomData }
            }

            /// The shape and strides.
            #[inline(always)]
            pub fn layout(&self) -> &FixedLayout<N> {
                &self.layout
            }

            /// The extent of each axis.
            #[inline(always)]
            pub fn shape(&self) -> [usize; N] {
                self.layout.shape()
            }

            /// The pointer to an element, with no bounds check.
            #[inline(always)]
            pub fn pointer(&self, index: [usize; N]) -> $pointer<T> {
                self.base.byte_offset(self.layout.byte_offset_unchecked(index))
            }

            #[inline(always)]
            #[track_caller]
            fn checked(&self, index: [usize; N]) -> $pointer<T> {
                if !self.layout.contains(index) {
                    arch::out_of_bounds(index, self.shape());
                }
                self.pointer(index)
            }

            /// Reads an element. An index out of bounds ends the launch with an error.
            #[inline(always)]
            #[track_caller]
            pub fn load(&self, index: [usize; N], hint: impl $hint) -> T {
                // SAFETY: it is an element of the view.
                unsafe { self.checked(index).load(hint) }
            }

            /// Reads an element, if the index is in bounds.
            #[inline(always)]
            pub fn get(&self, index: [usize; N], hint: impl $hint) -> Option<T> {
                self.layout.contains(index).then(|| self.load(index, hint))
            }

            /// Starts to bring an element closer. An index out of bounds does nothing.
            #[inline(always)]
            pub fn prefetch(&self, index: [usize; N], to: Prefetch) {
                if self.layout.contains(index) {
                    // SAFETY: it is an element of the view.
                    unsafe { self.pointer(index).prefetch(to) }
                }
            }
        }
    };
}

view! {
    /// Strided elements in global memory that stay unchanged during the kernel.
    ///
    /// The host makes one with `restride::cuda::Scope::read`, and the simulator
    /// with `sim::Launch::view`. See the crate's example.
    DeviceView of GlobalPtr loads with LoadHint
}

view! {
    /// Strided elements in global memory that every thread may write.
    ///
    /// Threads that race for an element get some mix of the values' bytes, which
    /// is a valid value of any `Pod` type.
    DeviceViewMut of GlobalPtrMut loads with CoherentLoadHint
}

impl<T: Pod, const N: usize> DeviceViewMut<'_, T, N> {
    /// Writes an element. An index out of bounds ends the launch with an error.
    #[inline(always)]
    #[track_caller]
    pub fn store(&self, index: [usize; N], value: T, hint: impl StoreHint) {
        // SAFETY: it is an element of the view.
        unsafe { self.checked(index).store(value, hint) }
    }
}
