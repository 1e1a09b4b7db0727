//! Fills the ghost cells of a periodic 3-D grid from the opposite faces.

use restride::{Array, Batch, ViewMut};

const SIDE: usize = 32;
const HALO: usize = 2;

/// Exchanges both faces across `axis`. Splitting proves that they are disjoint.
fn exchange(grid: ViewMut<f64>, axis: usize) -> restride::Result<()> {
    let (low, rest) = grid.split_at(axis, HALO)?;
    let (inside, high) = rest.split_at(axis, SIDE)?;
    let inside = inside.view();
    let mut faces = Batch::new();
    faces.push(low, &inside.slice_axis(axis, (SIDE - HALO..).into())?)?;
    faces.push(high, &inside.slice_axis(axis, (..HALO).into())?)?;
    faces.run()
}

fn main() -> restride::Result<()> {
    let shape = [SIDE + 2 * HALO; 3];
    let cells = (0..shape.iter().product()).map(|at: usize| at as f64);
    let mut grid = Array::from_vec(cells.collect(), &shape)?;

    // Each axis carries the halos of those before it, which fills edges and corners.
    for axis in 0..3 {
        exchange(grid.view_mut(), axis)?;
    }

    let cells = grid.view().to_fixed::<f64, 3>()?;
    assert_eq!(cells[[0, 1, SIDE + HALO]], cells[[SIDE, SIDE + 1, HALO]]);
    println!("exchanged halos of {HALO} around {SIDE}^3 cells");
    Ok(())
}
