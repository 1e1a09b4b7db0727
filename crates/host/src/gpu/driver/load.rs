//! Finds the driver at run time, so that building and starting need nothing from NVIDIA.

use std::ffi::{CStr, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use libloading::Library;

use super::api::Table;
use crate::{Error, Result};

const NAME: &str = if cfg!(windows) {
    "nvcuda.dll"
} else {
    "libcuda.so.1"
};

static TABLE: OnceLock<Table> = OnceLock::new();
static FORKED: AtomicBool = AtomicBool::new(false);

/// The driver, if it has been loaded and this process may use it.
#[inline]
pub(super) fn table() -> Option<&'static Table> {
    TABLE.get().filter(|_| !is_forked())
}

/// Whether this is the child of a process that had used a GPU. It has none of the
/// parent's threads or GPU state, and a lock that one of them held stays locked.
#[inline]
pub(crate) fn is_forked() -> bool {
    FORKED.load(Ordering::Relaxed)
}

/// Makes [`is_forked`] true in every later child.
pub(super) fn watch_for_forks() {
    #[cfg(unix)]
    {
        extern "C" fn in_child() {
            FORKED.store(true, Ordering::Relaxed);
        }
        // SAFETY: the handler only stores to an atomic.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    }
}

/// Loads the driver, unless that is done.
#[inline]
pub(super) fn load() -> Result<()> {
    match table() {
        Some(_) => Ok(()),
        None if is_forked() => Err(Error::Forked),
        None => open(),
    }
}

#[cold]
fn open() -> Result<()> {
    // SAFETY: the driver's library may be loaded at any time, from any thread.
    let library = unsafe { Library::new(NAME) }.map_err(|error| {
        let cause = std::error::Error::source(&error).unwrap_or(&error);
        Error::NoDriver(cause.to_string())
    })?;
    let library = std::mem::ManuallyDrop::new(library);
    // SAFETY: these are the driver's symbols, and it is never unloaded.
    unsafe { install(|name| library.get(name).map_or(std::ptr::null(), |found| *found)) };
    Ok(())
}

/// Takes the driver's functions from `find`. Returns false if there was a driver already.
///
/// # Safety
/// `find` must return null or a function that behaves as the driver's of that name, for good.
#[cfg_attr(not(feature = "tuning"), allow(unreachable_pub))]
pub unsafe fn install(find: impl Fn(&CStr) -> *const c_void) -> bool {
    // SAFETY: the caller vouches for `find`.
    TABLE.set(unsafe { Table::new(find) }).is_ok()
}

/// Whether the driver can be called, because this crate or another has brought it into
/// the process. If none has, no memory is pinned, and this does not load it to ask.
pub(super) fn is_present() -> bool {
    table().is_some() || (!is_forked() && is_mapped() && open().is_ok())
}

#[cfg(target_os = "linux")]
fn is_mapped() -> bool {
    use std::sync::atomic::AtomicU64;

    unsafe extern "C" fn count(info: *mut libc::dl_phdr_info, _: usize, to: *mut c_void) -> i32 {
        // SAFETY: the loader passes a valid record, and `to` is the count below.
        unsafe { to.cast::<u64>().write((*info).dlpi_adds) };
        1
    }
    // A miss searches the disk, so it is remembered until another library is loaded.
    static MISSED_AT: AtomicU64 = AtomicU64::new(0);
    let mut loads = 0u64;
    // SAFETY: the callback writes only `loads`.
    unsafe { libc::dl_iterate_phdr(Some(count), (&raw mut loads).cast()) };
    if MISSED_AT.load(Ordering::Relaxed) == loads {
        return false;
    }
    let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD;
    // SAFETY: with this flag, no library's code runs.
    let found = unsafe { libloading::os::unix::Library::open(Some(NAME), flags) }.is_ok();
    if !found {
        MISSED_AT.store(loads, Ordering::Relaxed);
    }
    found
}

#[cfg(windows)]
fn is_mapped() -> bool {
    libloading::os::windows::Library::open_already_loaded(NAME).is_ok()
}

/// NVIDIA has no driver for other systems.
#[cfg(not(any(target_os = "linux", windows)))]
fn is_mapped() -> bool {
    false
}
