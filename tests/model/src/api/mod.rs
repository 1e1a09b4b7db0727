//! The driver's entry points: those that restride calls, and those that its tests,
//! `cust` and `cudarc` call beside it. Handles are numbers, and answers go through pointers.

#![allow(non_snake_case)]

use std::ffi::c_void;

/// Defines entry points, whose bodies get the locked state, and `symbol`, which finds them.
/// Those marked `always` give something back or only read, and cannot be made to fail.
macro_rules! entries {
    ($($($always:literal)? fn $name:ident($state:tt $(, $argument:tt: $type:ty)*) $body:block)*) => {
        $(
            #[cfg_attr(feature = "export", unsafe(no_mangle))]
            unsafe extern "C" fn $name($($argument: $type),*) -> u32 {
                let mut locked = $crate::state::Locked::new();
                let admitted = if false $(|| $always == "always")? { Ok(()) } else { locked.admit() };
                #[allow(unused_unsafe)]
                // SAFETY: the caller keeps the contract of the driver's function of this name.
                let body = |$state: &mut $crate::state::Locked| -> $crate::state::Result { unsafe { $body } };
                admitted.and_then(|()| body(&mut locked)).err().unwrap_or(0)
            }
        )*

        pub(super) fn symbol(name: &[u8]) -> Option<*const std::ffi::c_void> {
            let all = [$((stringify!($name), $name as *const std::ffi::c_void)),*];
            all.into_iter().find(|entry| entry.0.as_bytes() == name).map(|entry| entry.1)
        }
    };
}

mod contexts;
mod graphs;
mod libraries;
mod memory;
mod streams;

pub(crate) fn symbol(name: &[u8]) -> *const c_void {
    let tables = [
        contexts::symbol,
        graphs::symbol,
        libraries::symbol,
        memory::symbol,
        streams::symbol,
    ];
    (tables.iter().find_map(|symbol| symbol(name))).unwrap_or(std::ptr::null())
}

/// Gives the caller its answer, unless it passed null.
///
/// # Safety
/// `to` must be null or writable.
unsafe fn answer<T>(to: *mut T, value: T) -> crate::state::Result {
    if !to.is_null() {
        // SAFETY: it is not null.
        unsafe { to.write(value) };
    }
    Ok(())
}
