//! Transposes a 3-D field across ranks, and exchanges halos. MPI moves dense buffers, and restride packs them.
//!
//! `cargo build --release && mpirun -n 4 target/release/ranks 256`

mod subarray;

use mpi::point_to_point::send_receive_into;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use restride::{Array, Place, Result, View, s};

/// The cells that a stencil reaches.
const HALO: usize = 2;

/// A rank's slab of the field `value(x, y, z) = (x * side + y) * side + z`, with its axes in this `order`.
fn slab(side: usize, [first, count]: [usize; 2], order: [usize; 3]) -> Result<Array<f64>> {
    let value = |flat: usize| {
        let index = [first + flat / side / side, flat / side % side, flat % side];
        (0..3)
            .map(|at| index[at] * side.pow(2 - order[at] as u32))
            .sum::<usize>() as f64
    };
    Ok(Array::from_vec(
        (0..count * side * side).map(value).collect(),
        &[count, side, side],
    )?)
}

/// From slabs of x, as `[x, y, z]`, to slabs of z, as `[z, y, x]`.
fn transpose(world: &SimpleCommunicator, field: &Array<f64>) -> Result<Array<f64>> {
    let (ranks, &[own, side, _]) = (world.size() as usize, field.shape()) else {
        unreachable!("a field has three axes");
    };
    // Each rank's part comes together, and is turned on the way.
    let sent = field
        .view()
        .reshape(&[own, side, ranks, own])?
        .permute(&[2, 3, 1, 0])?
        .to_vec()?;
    let mut received = vec![0.0; sent.len()];
    world.all_to_all_into(&sent, &mut received);
    let parts = View::from_shape(&received, &[ranks, own, side, own])?;
    let mut turned = Array::zeros(&[own, side, side], Place::Host)?;
    turned
        .view_mut()
        .reshape(&[own, side, ranks, own])?
        .copy_from(&parts.permute(&[1, 2, 0, 3])?)?;
    Ok(turned)
}

/// Fills the halos at both ends of the last axis from the neighbours in a ring.
fn exchange_halos(world: &SimpleCommunicator, block: &mut Array<f64>) -> Result<()> {
    let end = block.shape()[2] - HALO;
    for (step, edge, halo) in [
        (1, end - HALO..end, 0..HALO),
        (-1, HALO..2 * HALO, end..end + HALO),
    ] {
        let [to, from] = [step, -step]
            .map(|step: i32| world.process_at_rank((world.rank() + step).rem_euclid(world.size())));
        let sent = block.view().slice(s![.., .., edge])?.to_vec()?;
        let mut received = vec![0.0; sent.len()];
        send_receive_into(&sent, &to, &mut received, &from);
        let mut halo = block.view_mut().slice(s![.., .., halo])?;
        halo.copy_from(&View::from_shape(&received, halo.shape())?)?;
    }
    Ok(())
}

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let universe = mpi::initialize().ok_or("MPI has been started already")?;
    let (world, side) = (
        universe.world(),
        std::env::args()
            .nth(1)
            .map_or(Ok(64), |side| side.parse())?,
    );
    let (rank, own) = (world.rank() as usize, side / world.size() as usize);
    if own < HALO || own * world.size() as usize != side {
        return Err("the ranks must share the side evenly, with two cells each at least".into());
    }
    let field = slab(side, [rank * own, own], [0, 1, 2])?;
    let turned = transpose(&world, &field)?;
    assert!(
        turned == slab(side, [rank * own, own], [2, 1, 0])?,
        "the transpose is wrong"
    );

    // The same slab of z with z fastest, so that its faces are short runs.
    let mut block = Array::zeros(&[side, side, own + 2 * HALO], Place::Host)?;
    block
        .view_mut()
        .slice(s![.., .., HALO..HALO + own])?
        .copy_from(&turned.view().transpose())?;
    exchange_halos(&world, &mut block)?;
    let z = |place: usize| (rank * own + side + place % (own + 2 * HALO) - HALO) % side;
    let expected = (0..block.len()).map(|flat| (flat / (own + 2 * HALO) * side + z(flat)) as f64);
    assert!(block.view().iter()?.eq(expected), "a halo is wrong");

    if rank == 0 {
        println!("a field of side {side} is right on {} ranks", world.size());
        subarray::compare(&world, "a rank's part", &field, own)?;
        subarray::compare(&world, "a face", &block, HALO)?;
    }
    Ok(())
}
