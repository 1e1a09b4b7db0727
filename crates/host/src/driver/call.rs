//! Checked calls into the CUDA driver, through `cust`'s bindings.

use std::ffi::CStr;
use std::ptr;

pub(crate) use cust::sys;

use crate::{Error, Result};

pub(crate) const OUT_OF_MEMORY: u32 = 2;
pub(crate) const NOT_READY: u32 = 600;

/// Calls a driver function and returns its code.
///
/// `cust` declares codes as a closed enum that newer drivers have outgrown, so
/// the function is called as one that returns an integer.
macro_rules! code {
    ($name:ident($($arg:expr),* $(,)?)) => {{
        use $crate::driver::call::{Widen, sys};
        let function: unsafe extern "C" fn($($crate::driver::call::code!(@any $arg)),*) -> sys::CUresult = sys::$name;
        function.widen()($($arg),*)
    }};
    (@any $arg:expr) => { _ };
}

/// Calls a driver function and turns a failure into an [`Error`].
macro_rules! call {
    ($name:ident $args:tt) => {
        $crate::driver::call::check(stringify!($name), $crate::driver::call::code!($name $args))
    };
}

/// Calls a driver function whose first argument receives its answer.
macro_rules! ask {
    ($name:ident($($arg:expr),* $(,)?)) => {{
        let mut answer = std::mem::MaybeUninit::uninit();
        $crate::driver::call::call!($name(answer.as_mut_ptr() $(, $arg)*)).map(|()| answer.assume_init())
    }};
}

pub(crate) use {ask, call, code};

/// A driver function, seen as returning its code as an integer.
pub(crate) trait Widen {
    type Wide;
    fn widen(self) -> Self::Wide;
}

macro_rules! widen {
    ($($first:ident $($rest:ident)*)?) => {
        impl<$($first $(, $rest)*)?> Widen for unsafe extern "C" fn($($first $(, $rest)*)?) -> sys::CUresult {
            type Wide = unsafe extern "C" fn($($first $(, $rest)*)?) -> u32;
            #[inline(always)]
            fn widen(self) -> Self::Wide {
                // SAFETY: the function is C code, which returns a 32-bit integer.
                unsafe { std::mem::transmute::<Self, Self::Wide>(self) }
            }
        }
        $(widen!($($rest)*);)?
    };
}
widen!(A B C D E F G H I J K);

#[inline]
pub(crate) fn check(call: &'static str, code: u32) -> Result<()> {
    if code == 0 {
        Ok(())
    } else {
        Err(error(call, code))
    }
}

#[cold]
pub(super) fn error(call: &'static str, code: u32) -> Error {
    unsafe extern "C" {
        #[allow(clashing_extern_declarations)]
        fn cuGetErrorString(code: u32, text: *mut *const std::ffi::c_char) -> u32;
    }
    let mut text = ptr::null();
    // SAFETY: the driver leaves null or the address of a static C string.
    let text = unsafe {
        cuGetErrorString(code, &mut text);
        if text.is_null() {
            c"unknown error"
        } else {
            CStr::from_ptr(text)
        }
    };
    let cure = match code {
        34 => {
            "; install the NVIDIA driver, and take the toolkit's stub libcuda off the library path"
        }
        35 | 222 => "; update the NVIDIA driver to version 520 or later",
        100 => {
            "; check that `nvidia-smi` lists a GPU and that CUDA_VISIBLE_DEVICES does not hide it"
        }
        209 => "; restride needs a GPU of compute capability 7.5 (Turing) or later",
        _ => "",
    };
    let text = format!("{}{cure}", text.to_string_lossy());
    Error::Cuda { call, code, text }
}

/// Runs `work` with the calls allowed that would otherwise end some thread's
/// graph capture, such as waiting for an event that is no part of it.
pub(crate) fn beside_capture<R>(work: impl FnOnce() -> R) -> R {
    let mut mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
    // SAFETY: swaps this thread's mode with a valid one.
    unsafe { code!(cuThreadExchangeStreamCaptureMode(&raw mut mode)) };
    let result = work();
    // SAFETY: and swaps it back.
    unsafe { code!(cuThreadExchangeStreamCaptureMode(&raw mut mode)) };
    result
}
