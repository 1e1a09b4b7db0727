//! Shades an upside-down view of an image with a kernel from `kernels/`.

use restride::cuda::{Grid, Stream};
use restride::{Array, Order};
use shade_kernels::shade;

const PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx"));
const SHAPE: [usize; 2] = [480, 640];

fn main() -> restride::Result<()> {
    let stream = Stream::new(0)?;
    let pixels = (0..SHAPE[0] * SHAPE[1]).map(|at| (at % 251) as u8);
    let on_host = Array::from_vec(pixels.collect(), &SHAPE)?;
    let image = on_host.view().to_array(Order::C, &stream)?.flip(0)?;
    let roots = Array::from_vec((0..=255u8).map(|n| f32::from(n).sqrt()).collect(), &[256])?;
    let palette = roots.view().to_array(Order::C, &stream)?;
    let mut shades = Array::<f32>::zeros(&SHAPE, &stream)?;

    stream.scope(|scope| {
        let arguments = (
            scope.read(&image)?,
            scope.read(&palette)?,
            scope.write(&mut shades)?,
        );
        // SAFETY: the build script made the PTX from this kernel, and each element has one thread.
        unsafe { scope.launch::<shade>(PTX, Grid::new(256, 256), arguments) }
    })?;

    let expected = on_host.view().flip(0)?.to_vec()?.into_iter();
    assert!(
        expected
            .map(|n| f32::from(n).sqrt())
            .eq(shades.view().to_vec()?)
    );
    println!("shaded {SHAPE:?} pixels, upside down");
    Ok(())
}
