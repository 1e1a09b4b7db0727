//! Crops a batch of BGR images and makes it RGB and channels-first, in one pass.

use restride::{Array, Order, Place, s};

fn main() -> restride::Result<()> {
    let shape = [8, 256, 320, 3];
    let pixels = (0..shape.iter().product()).map(|at: usize| (at % 251) as u8);
    let batch = Array::from_vec(pixels.collect(), &shape)?;

    let centre = batch.view().slice(s![.., 16..240, 48..272, ..;-1])?;
    let planes = centre
        .permute(&[0, 3, 1, 2])?
        .to_array(Order::C, Place::Host)?;

    let red = planes.view().get(&[5, 0, 10, 20])?;
    assert_eq!(red, batch.view().get(&[5, 26, 68, 2])?);
    println!("{:?} became {:?}", batch.shape(), planes.shape());
    Ok(())
}
