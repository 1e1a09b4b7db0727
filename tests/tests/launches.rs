//! A user's generic kernel, launched on a stream of the library's.
//!
//! The model runs no PTX, so here a stand-in for its launch runs the kernel's source in the simulator.

use std::ffi::{CStr, c_void};

use restride::cuda::{Grid, Stream};
use restride::{Order, View};
use restride_kernels::sim;
use restride_test_kernels::{Pair, add, add_floats};

#[cfg(feature = "ptx")]
const PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/sm_80.ptx"));
#[cfg(not(feature = "ptx"))]
const PTX: &str = "";
const HANDLE: usize = usize::MAX;

/// The model's own function.
fn model<F>(name: &CStr) -> F {
    // SAFETY: each caller names the function's type.
    unsafe { std::mem::transmute_copy(&restride_model::symbol(name)) }
}

type Find = unsafe extern "C" fn(*mut usize, usize, *const std::ffi::c_char) -> u32;
type Launch = unsafe extern "C" fn(*const [u32; 10], usize, *const *const c_void, usize) -> u32;

unsafe extern "C" fn find(to: *mut usize, module: usize, name: *const std::ffi::c_char) -> u32 {
    // SAFETY: the arguments are the driver's.
    unsafe {
        if CStr::from_ptr(name) != c"add_floats" {
            return model::<Find>(c"cuModuleGetFunction")(to, module, name);
        }
        to.write(HANDLE);
    }
    0
}

unsafe extern "C" fn launch(
    config: *const [u32; 10],
    function: usize,
    arguments: *const *const c_void,
    extra: usize,
) -> u32 {
    // SAFETY: the arguments are the driver's, and those of the kernel have its types.
    unsafe {
        if function != HANDLE {
            return model::<Launch>(c"cuLaunchKernelEx")(config, function, arguments, extra);
        }
        let stream = config.cast::<usize>().add(4).read();
        let (number, pair) = (
            (*arguments).cast::<f64>().read(),
            (*arguments.add(1)).cast::<Pair<f64, 2>>().read(),
        );
        let (code, mut grid) = (
            model::<extern "C" fn(usize) -> u32>(c"cuStreamSynchronize")(stream),
            sim::Launch::new((*config)[0], (*config)[3]),
        );
        grid.writes(0..u64::MAX);
        grid.run(|| add(number, pair));
        code
    }
}

#[test]
fn a_generic_kernel_runs_in_the_order_of_its_stream() -> restride::Result<()> {
    if !cfg!(feature = "ptx") || std::env::var("RESTRIDE_DRIVER").as_deref() != Ok("system") {
        restride_model::build(Default::default());
        let symbol = |name: &CStr| match name.to_bytes() {
            b"cuModuleGetFunction" => find as Find as *const c_void,
            b"cuLaunchKernelEx" => launch as Launch as *const c_void,
            _ => restride_model::symbol(name),
        };
        // SAFETY: these are a driver's functions.
        assert!(unsafe { restride::tuning::install_driver(symbol) });
    }
    let (stream, other) = (Stream::new(0)?, Stream::new(0)?);
    let rows = View::from_shape(&[1.0, 2.0, 3.0, 4.0], &[2, 2])?.to_array(Order::C, &other)?;
    let (src, mut dst) = (
        rows.view().transpose().to_array(Order::C, &other)?,
        rows.clone(),
    );
    stream.scope(|scope| {
        let pair = Pair(scope.read(&src)?, scope.write(&mut dst)?);
        // SAFETY: the PTX is that of the kernel, and each element has one thread.
        unsafe { scope.launch::<add_floats>(PTX, Grid::new(2, 32), (0.5, pair)) }
    })?;
    assert_eq!(dst.into_vec()?, [1.5, 3.5, 2.5, 4.5]);
    Ok(())
}
