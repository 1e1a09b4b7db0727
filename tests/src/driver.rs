//! Picks the driver that tests run on, and calls it beside the library.
//!
//! That is the model, unless `RESTRIDE_DRIVER=system` asks for the machine's own.

use std::ffi::{CStr, c_void};
use std::sync::{LazyLock, OnceLock};

use libloading::Library;
use restride_model::Machine;

static MACHINE: OnceLock<Machine> = OnceLock::new();
static MODELLED: OnceLock<bool> = OnceLock::new();

/// Has the library use the chosen driver. Tests call this before they ask for a GPU.
pub fn start() {
    start_on(Machine::default());
}

/// [`start`], with GPUs that lack something. The system's are made to say that they lack it.
/// The first call in a process decides.
pub fn start_on(machine: Machine) {
    MODELLED.get_or_init(|| {
        let modelled = match std::env::var("RESTRIDE_DRIVER").as_deref() {
            Err(_) | Ok("model") => true,
            Ok("system") => false,
            Ok(other) => panic!("RESTRIDE_DRIVER is `model` or `system`, not {other:?}"),
        };
        restride_model::build(*MACHINE.get_or_init(|| machine));
        let find = |name: &CStr| match modelled {
            true => restride_model::symbol(name),
            false if name == c"cuDeviceGetAttribute" => attribute as *const c_void,
            false => system_symbol(name),
        };
        // SAFETY: these are a driver's functions.
        let first = unsafe { restride::tuning::install_driver(find) };
        assert!(first || !modelled, "a GPU was used before `driver::start`");
        modelled
    });
}

/// Whether the tests have started on the model.
pub fn is_model() -> bool {
    MODELLED.get() == Some(&true)
}

/// How many seeded cases to run: `RESTRIDE_CASES`, else one of these.
pub fn cases(on_model: u64, on_system: u64) -> u64 {
    start();
    let usual = if is_model() { on_model } else { on_system };
    std::env::var("RESTRIDE_CASES").map_or(usual, |count| count.parse().unwrap())
}

unsafe extern "C" fn attribute(to: *mut i32, name: u32, device: i32) -> u32 {
    let code = crate::code!(cuDeviceGetAttribute(to, name, device));
    let machine = MACHINE.wait();
    if (name == 115 && !machine.pools) || (name == 89 && !machine.shares_managed) {
        // SAFETY: the caller has room for the answer.
        unsafe { to.write(0) };
    }
    code
}

fn system_symbol(name: &CStr) -> *const c_void {
    static SYSTEM: LazyLock<Library> = LazyLock::new(|| {
        let name = if cfg!(windows) {
            "nvcuda.dll"
        } else {
            "libcuda.so.1"
        };
        // SAFETY: the driver's library may be loaded at any time.
        unsafe { Library::new(name) }.expect("this needs an NVIDIA driver")
    });
    // SAFETY: only the address is taken.
    unsafe { SYSTEM.get(name) }.map_or(std::ptr::null(), |found| *found)
}

/// The address of a driver function, from the system unless the tests have started on the model.
pub fn symbol(name: &str) -> usize {
    let name = &std::ffi::CString::new(name).unwrap();
    let found = if is_model() {
        restride_model::symbol(name)
    } else {
        system_symbol(name)
    };
    assert!(!found.is_null(), "the driver has no {name:?}");
    found as usize
}

pub use restride_model::spared;

/// Calls a driver function, and returns its code. The model never makes it fail.
///
/// This is as unsafe as the function, and each argument must have its very type.
#[macro_export]
macro_rules! code {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        static ADDRESS: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
        let address = *ADDRESS.get_or_init(|| $crate::driver::symbol(stringify!($name)));
        #[allow(clippy::macro_metavars_in_unsafe, clippy::missing_transmute_annotations)]
        // SAFETY: whoever writes the call vouches for its arguments.
        let call = || unsafe {
            let function: unsafe extern "C" fn($($crate::code!(@any $argument)),*) -> u32 =
                std::mem::transmute(address);
            function($($argument),*)
        };
        $crate::driver::spared(call)
    }};
    (@any $argument:expr) => { _ };
}

/// [`code!`], which panics unless the call succeeds.
#[macro_export]
macro_rules! call {
    ($name:ident $arguments:tt) => {
        assert_eq!($crate::code!($name $arguments), 0, "{} failed", stringify!($name))
    };
}

/// [`call!`] for a function whose first argument receives a handle or an address.
#[macro_export]
macro_rules! ask {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        let mut answer = 0usize;
        $crate::call!($name(&raw mut answer $(, $argument)*));
        answer
    }};
}
