//! Times restride's packing beside MPI's own, by a subarray type.

use std::time::Instant;

use mpi::ffi;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use restride::{Array, Result, ViewMut, s};

/// The microseconds of the quickest of a few calls.
fn time(mut pack: impl FnMut()) -> f64 {
    let once = |_| {
        let start = Instant::now();
        pack();
        start.elapsed().as_secs_f64() * 1e6
    };
    (0..15).map(once).fold(f64::MAX, f64::min)
}

/// Packs the first so many cells along the last axis of a dense field.
pub fn compare(
    world: &SimpleCommunicator,
    name: &str,
    field: &Array<f64>,
    count: usize,
) -> Result<()> {
    let part = field.view().slice(s![.., .., ..count])?;
    let [mut ours, mut theirs] = [0; 2].map(|_| vec![0f64; part.len()]);
    let mut packed = ViewMut::from_shape(&mut ours, part.shape())?;
    let own = time(|| packed.copy_from(&part).expect("the shapes agree"));

    let int = |count: usize| i32::try_from(count).expect("MPI counts in 32 bits");
    let [sizes, counts] =
        [field.shape(), part.shape()].map(|shape| [0, 1, 2].map(|axis| int(shape[axis])));
    // SAFETY: the type lies within the field, and the buffer has just its bytes.
    let peer = unsafe {
        let (mut kind, order) = (ffi::RSMPI_DATATYPE_NULL, ffi::MPI_ORDER_C as i32);
        ffi::MPI_Type_create_subarray(
            3,
            sizes.as_ptr(),
            counts.as_ptr(),
            [0; 3].as_ptr(),
            order,
            ffi::RSMPI_DOUBLE,
            &mut kind,
        );
        ffi::MPI_Type_commit(&mut kind);
        let (to, bytes) = (theirs.as_mut_ptr().cast(), int(part.byte_len()));
        let peer = time(|| {
            _ = ffi::MPI_Pack(
                field.as_ptr().cast(),
                1,
                kind,
                to,
                bytes,
                &mut 0,
                world.as_raw(),
            )
        });
        ffi::MPI_Type_free(&mut kind);
        peer
    };
    assert!(ours == theirs, "the two packings differ");
    println!(
        "{name}, {:?}: restride {own:.0} us, MPI_Pack {peer:.0} us",
        part.shape()
    );
    Ok(())
}
