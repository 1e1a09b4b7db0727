//! The same kernels on a GPU.

use std::ffi::c_void;

use bytemuck::Pod;
use restride::cuda::cust::{module::Module, sys};
use restride::cuda::{Scope, Stream};
use restride::{Array, Error, Memory, Order, Place, View, ViewMut};
use restride_test_kernels::{Body, Pair, Types, Views};
use restride_tests::cuda::{context, ok};
use restride_tests::noise;

use super::compiled::PTX;
use super::{Operands, THREADS, check, kernels, kinds, ranks};

/// # Safety
/// `arguments` must point to what the kernel takes.
unsafe fn launch(
    module: &Module,
    name: &str,
    stream: &Stream,
    arguments: &[*const c_void],
) -> restride::Result<()> {
    let (function, none) = (
        module.get_function(name).unwrap().to_raw(),
        std::ptr::null_mut(),
    );
    let (stream, arguments) = (stream.as_raw().cast(), arguments.as_ptr() as _);
    // SAFETY: the caller's duty.
    ok(unsafe {
        sys::cuLaunchKernel(function, 1, 1, 1, THREADS, 1, 1, 0, stream, arguments, none)
    });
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
    let (_context, stream) = (context(), &Stream::new(0).unwrap());
    let modules = PTX.map(|(_, ptx)| restride_builder::split_entries(ptx));
    let all = kernels();
    std::thread::scope(|threads| {
        // The driver's compiler takes most of the time.
        for (part, modules) in all
            .chunks(all.len().div_ceil(6))
            .flat_map(|part| modules.iter().map(move |it| (part, it)))
        {
            threads.spawn(move || {
                let _context = context();
                for &(name, body) in part {
                    let ptx = &modules.iter().find(|module| module.0 == name).unwrap().1;
                    run(&Module::from_ptx(ptx, &[]).unwrap(), name, body, stream);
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
    let (_context, stream) = (context(), &Stream::new(0).unwrap());
    let modules = restride_builder::split_entries(PTX[1].1);
    let ptx = &modules.iter().find(|module| module.0 == "types").unwrap().1;
    let module = Module::from_ptx(ptx, &[]).unwrap();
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
fn pageable_memory_is_not_lent_to_a_kernel() {
    let host = Array::<u8>::zeros(&[1], Place::Host).unwrap();
    let stream = Stream::new(0).unwrap();
    let lent = stream.scope(|scope| scope.read::<u8, 1>(&host).map(drop));
    assert_eq!(
        lent,
        Err(Error::NotOnDevice {
            expected: 0,
            found: Memory::Host
        })
    );
}
