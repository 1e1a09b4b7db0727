//! Checked calls into the driver.

use std::ffi::CStr;

use super::{api, load};
use crate::{Error, Result};

/// Calls a driver function and returns its code.
macro_rules! code {
    ($name:ident($($argument:expr),* $(,)?)) => {
        match $crate::gpu::driver::load::table().and_then(|table| table.$name) {
            Some(function) => function($($argument),*),
            None => $crate::gpu::driver::api::CUDA_ERROR_NOT_FOUND,
        }
    };
}

/// Calls a driver function and turns a failure into an [`Error`].
macro_rules! call {
    ($name:ident $arguments:tt) => {
        $crate::gpu::driver::call::check(stringify!($name), $crate::gpu::driver::call::code!($name $arguments))
    };
}

/// Calls a driver function whose first argument receives its answer.
macro_rules! ask {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        let mut answer = Default::default();
        $crate::gpu::driver::call::call!($name(&raw mut answer $(, $argument)*)).map(|()| answer)
    }};
}

pub(super) use {ask, call, code};

#[inline]
pub(super) fn check(call: &'static str, code: u32) -> Result<()> {
    if code == 0 {
        Ok(())
    } else {
        Err(error(call, code))
    }
}

#[cold]
pub(super) fn error(call: &'static str, code: u32) -> Error {
    if load::is_forked() {
        return Error::Forked;
    }
    let mut text = std::ptr::null();
    // SAFETY: the driver leaves null or the address of a static C string.
    let text = unsafe {
        code!(cuGetErrorString(code, &raw mut text));
        if text.is_null() {
            c"unknown error"
        } else {
            CStr::from_ptr(text)
        }
    };
    let cure = match code {
        api::CUDA_ERROR_STUB_LIBRARY => {
            "; install the NVIDIA driver, and take the toolkit's stub libcuda off the library path"
        }
        api::CUDA_ERROR_UNSUPPORTED_PTX_VERSION | api::CUDA_ERROR_NOT_FOUND => {
            "; update the NVIDIA driver to version 520 or later"
        }
        api::CUDA_ERROR_NO_DEVICE | api::CUDA_ERROR_INVALID_DEVICE => {
            "; check that `nvidia-smi` lists the GPU and that CUDA_VISIBLE_DEVICES does not hide it"
        }
        api::CUDA_ERROR_NO_BINARY_FOR_GPU => {
            "; restride needs a GPU of compute capability 7.5 (Turing) or later"
        }
        _ => "",
    };
    let text = format!("{}{cure}", text.to_string_lossy());
    Error::Cuda { call, code, text }
}
