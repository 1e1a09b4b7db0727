//! The same kernels on a GPU.

use std::ffi::{CString, c_void};

use bytemuck::Pod;
use restride::cuda::{Scope, Stream};
use restride::{Array, Error, Memory, Order, Place, View, ViewMut};
use restride_test_kernels::{Body, Pair, Types, Views};
use restride_tests::cuda::{Context, Turn, hold, turn};
use restride_tests::{ask, call, code, driver, noise};

use super::compiled::PTX;
use super::{Operands, THREADS, check, kernels, kinds, ranks};

/// The tests' context and stream, unless the driver is the model, which runs no PTX.
fn start() -> Option<(Turn, Stream, Context)> {
    let (turn, stream) = turn();
    if driver::is_model() {
        eprintln!("skipped: it needs RESTRIDE_DRIVER=system");
    }
    (!driver::is_model()).then(|| (turn, stream, Context::primary(0)))
}

struct Module(usize);

impl Module {
    fn new(ptx: &str) -> Self {
        let ptx = CString::new(ptx).unwrap();
        Self(ask!(cuModuleLoadData(ptx.as_ptr())))
    }

    /// The module of one kernel, for sm_80.
    fn of(name: &str) -> Self {
        let modules = restride_builder::split_entries(PTX[1].1);
        Self::new(&modules.iter().find(|module| module.0 == name).unwrap().1)
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        code!(cuModuleUnload(self.0));
    }
}

/// # Safety
/// `arguments` must point to what the kernel takes.
unsafe fn launch(
    module: &Module,
    name: &str,
    stream: &Stream,
    arguments: &[*const c_void],
) -> restride::Result<()> {
    let (name, mut function) = (CString::new(name).unwrap(), 0usize);
    call!(cuModuleGetFunction(
        &raw mut function,
        module.0,
        name.as_ptr()
    ));
    let (shared, stream, arguments) = (16 * THREADS, stream.as_raw(), arguments.as_ptr());
    call!(cuLaunchKernel(
        function, 1, 1, 1, THREADS, 1, 1, shared, stream, arguments, 0usize
    ));
    Ok(())
}

fn upload(mut operands: Operands, stream: &Stream) -> Operands {
    operands.buffers =
        (operands.buffers).map(|buffer| buffer.view().to_array(Order::C, stream).unwrap());
    operands
}

fn typed<T: Pod>(operands: &mut Operands) -> (View<'_, T>, ViewMut<'_, T>) {
    let (src, dst) = operands.views();
    (src.reinterpret().unwrap(), dst.reinterpret().unwrap())
}

fn lend<'s, 'env, T: Pod, const N: usize>(
    scope: &'s Scope<'env>,
    (src, dst): &'env mut (View<T>, ViewMut<T>),
) -> Pair<'s, T, N> {
    Pair(scope.read(src).unwrap(), scope.write(dst).unwrap())
}

#[test]
fn every_hint_is_exact_on_a_gpu() {
    let Some((_turn, stream, _context)) = &start() else {
        return;
    };
    let modules = PTX.map(|(_, ptx)| restride_builder::split_entries(ptx));
    let all = kernels();
    std::thread::scope(|threads| {
        // The driver's compiler takes most of the time.
        for (part, modules) in all
            .chunks(all.len().div_ceil(6))
            .flat_map(|part| modules.iter().map(move |it| (part, it)))
        {
            threads.spawn(move || {
                let _context = Context::primary(0);
                for &(name, body) in part {
                    let ptx = &modules.iter().find(|module| module.0 == name).unwrap().1;
                    run(&Module::new(ptx), name, body, stream);
                }
            });
        }
    });
}

fn run(module: &Module, name: &str, body: Body, stream: &Stream) {
    if let Body::Pointers(width, _) = body {
        let upload = |seed| {
            noise(THREADS as usize * width, seed)
                .view()
                .to_array(Order::C, stream)
        };
        let (src, dst) = (upload(1).unwrap(), upload(2).unwrap());
        let (from, to) = (src.as_ptr(), dst.as_ptr());
        // SAFETY: each thread has a word in both arrays, which stay on this stream.
        unsafe {
            launch(
                module,
                name,
                stream,
                &[(&raw const from).cast(), (&raw const to).cast()],
            )
        }
        .unwrap();
        return assert_eq!(dst.view().to_vec(), src.view().to_vec(), "{name}");
    }
    let mut all = ranks().map(|operands| upload(operands, stream));
    let [a, b, c] = &mut all;
    let (a, b, c) = (&mut typed(a), &mut typed(b), &mut typed(c));
    let launched = stream.scope(|scope| {
        let views = Views(lend(scope, a), lend(scope, b), lend(scope, c));
        // SAFETY: it is the kernel's one argument.
        unsafe { launch(module, name, stream, &[(&raw const views).cast()]) }
    });
    launched.unwrap();
    check(all, ranks(), name);
}

#[test]
fn every_kind_of_element_is_exact_on_a_gpu() {
    let Some((_turn, stream, _context)) = &start() else {
        return;
    };
    let module = Module::of("types");
    let mut all = kinds().map(|operands| upload(operands, stream));
    let [a, b, c, d, e, f] = &mut all;
    let (a, b, c) = (&mut typed(a), &mut typed(b), &mut typed(c));
    let (d, e, f) = (&mut typed(d), &mut typed(e), &mut typed(f));
    let launched = stream.scope(|on| {
        let pairs = Types(
            lend(on, a),
            lend(on, b),
            lend(on, c),
            lend(on, d),
            lend(on, e),
            lend(on, f),
        );
        // SAFETY: it is the kernel's one argument.
        unsafe { launch(&module, "types", stream, &[(&raw const pairs).cast()]) }
    });
    launched.unwrap();
    check(all, kinds(), "types");
}

#[test]
fn a_fetch_with_a_policy_runs_on_a_gpu() {
    if let Some((_turn, stream, _context)) = &start() {
        let body = Body::Pointers(16, restride_test_kernels::fetch);
        run(&Module::of("fetch"), "fetch", body, stream);
    }
}

#[test]
fn a_copy_admits_no_kernel_early() {
    let Some((_turn, stream, _context)) = &start() else {
        return;
    };
    // This kernel does not wait for the one ahead of it, though its launch allows an early start.
    let module = Module::of("ld_cv_u32");
    let function = ask!(cuModuleGetFunction(module.0, c"ld_cv_u32".as_ptr()));
    let early = [6u64, 1, 0, 0, 0, 0, 0, 0, 0];
    let one = 1 | 1 << 32;
    let config = [
        one,
        one,
        one,
        0,
        stream.as_raw() as u64,
        early.as_ptr() as u64,
        1,
    ];
    let square = || Array::<u32>::zeros(&[1024, 1024], stream).unwrap();
    let (mut src, mut dst, seen) = (square(), square(), square());
    for value in 1..=40 {
        src.fill(value).unwrap();
        let (last, to) = (dst.as_ptr().wrapping_add(dst.byte_len() - 4), seen.as_ptr());
        let arguments = [&raw const last, &raw const to];
        let held = (value > 1).then(|| hold(stream));
        dst.copy_from(&src.view().transpose()).unwrap();
        call!(cuLaunchKernelEx(
            config.as_ptr(),
            function,
            arguments.as_ptr(),
            0usize
        ));
        drop(held);
        let first = seen.view().slice(restride::s![0, ..1]).unwrap();
        stream.synchronize().unwrap();
        assert_eq!(first.to_vec().unwrap(), [value]);
    }
}

#[test]
fn pageable_memory_is_not_lent_to_a_kernel() {
    let host = Array::<u8>::zeros(&[1], Place::Host).unwrap();
    let (_turn, stream) = turn();
    let lent = stream.scope(|scope| scope.read::<u8, 1>(&host).map(drop));
    assert_eq!(
        lent,
        Err(Error::NotOnDevice {
            expected: 0,
            found: Memory::Host
        })
    );
}
