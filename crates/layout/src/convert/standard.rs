//! The arithmetic of crates that have `std`.

/// Implements [`Arithmetic`](crate::convert::Arithmetic) for a type by the methods of `std`, and any more that follow it.
#[doc(hidden)]
#[macro_export]
macro_rules! standard_arithmetic {
    ($type:ty $({ $($more:item)* })?) => {
        impl $crate::convert::Arithmetic for $type {
            #[inline(always)]
            fn fused_32(a: f32, b: f32, c: f32) -> f32 {
                a.mul_add(b, c)
            }

            #[inline(always)]
            fn fused_64(a: f64, b: f64, c: f64) -> f64 {
                a.mul_add(b, c)
            }

            #[inline(always)]
            fn truncate(value: f32) -> f32 {
                value.trunc()
            }

            #[inline(always)]
            fn round(value: f64) -> f64 {
                value.round_ties_even()
            }

            $($($more)*)?
        }
    };
}
