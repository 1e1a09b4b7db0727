//! Entry points, and their types on the host.

/// An entry point as a type, which [`kernel!`](crate::kernel) defines under the kernel's own name.
/// By it a launch can check its arguments when it is compiled.
pub trait Entry {
    /// Its name in the PTX.
    const NAME: &'static str;
    /// A pointer to a function with its arguments.
    type Signature;
}

/// Defines public functions that are entry points on a GPU, and plain functions for the simulator
/// elsewhere. Each also gets an [`Entry`] of the same name. See the crate's example.
///
/// A generic function is followed by its entry points, each with its types and constants:
///
/// ```
/// use restride_kernels::{DeviceViewMut, Entry, arch, hint, kernel};
///
/// kernel! {
///     fn fill<T: bytemuck::Pod, const N: usize>(dst: DeviceViewMut<T, N>, value: T) {
///         for flat in arch::grid_range(dst.layout().len()) {
///             dst.store(dst.layout().index_of(flat), value, hint::PLAIN);
///         }
///     }
///     for fill_image { type T = u8; const N: usize = 3; }
///     for fill_line { type T = f32; const N: usize = 1; }
/// }
/// assert_eq!(fill_line::NAME, "fill_line");
/// ```
#[macro_export]
macro_rules! kernel {
    () => {};
    ($(#[$meta:meta])* unsafe fn $name:ident $($rest:tt)*) => {
        $crate::kernel! { @function [[unsafe] $(#[$meta])* $name] [] $($rest)* }
    };
    ($(#[$meta:meta])* fn $name:ident $($rest:tt)*) => {
        $crate::kernel! { @function [[] $(#[$meta])* $name] [] $($rest)* }
    };

    (@function [[$($unsafe:tt)?] $(#[$meta:meta])* $name:ident] [] ($($arguments:tt)*) $body:block $($rest:tt)*) => {
        #[cfg(not(target_arch = "nvptx64"))]
        $(#[$meta])*
        pub $($unsafe)? fn $name($($arguments)*) $body

        $crate::kernel! { @entry [$($unsafe)?] [$(#[$meta])*] $name {} ($($arguments)*) $body }
        $crate::kernel! { $($rest)* }
    };
    (@function [[$($unsafe:tt)?] $(#[$meta:meta])* $name:ident] [$($generics:tt)+] ($($arguments:tt)*) $body:block $($rest:tt)*) => {
        $(#[$meta])*
        pub $($unsafe)? fn $name $($generics)+ ($($arguments)*) $body

        $crate::kernel! { @instances [[$($unsafe)?] ($($arguments)*) $body] $($rest)* }
    };
    // Generics are no one token, so they are gathered up to the arguments.
    (@function $head:tt [$($generics:tt)*] $next:tt $($rest:tt)*) => {
        $crate::kernel! { @function $head [$($generics)* $next] $($rest)* }
    };

    (@instances [$unsafe:tt $arguments:tt $body:block] for $name:ident $aliases:tt $($rest:tt)*) => {
        $crate::kernel! { @entry $unsafe [] $name $aliases $arguments $body }
        $crate::kernel! { @instances [$unsafe $arguments $body] $($rest)* }
    };
    (@instances $function:tt $($rest:tt)*) => {
        $crate::kernel! { $($rest)* }
    };

    (@entry [$($unsafe:tt)?] [$($meta:tt)*] $name:ident { $($aliases:item)* }
        ($($first:tt $($second:ident)? $({ $($named:tt)* })? $(( $($fields:tt)* ))? : $type:ty),* $(,)?) $body:block
    ) => {
        #[doc = concat!("The entry point `", stringify!($name), "`, for launches.")]
        #[allow(non_camel_case_types, dead_code)]
        #[derive(Debug)]
        pub enum $name {}

        const _: () = {
            $($aliases)*

            impl $crate::Entry for $name {
                const NAME: &'static str = stringify!($name);
                type Signature = fn($($type),*);
            }

            #[cfg(target_arch = "nvptx64")]
            #[unsafe(no_mangle)]
            $($meta)*
            $($unsafe)? extern "ptx-kernel" fn $name($($first $($second)? $({ $($named)* })? $(( $($fields)* ))?: $type),*) $body
        };
    };
}
