//! Shades an upside-down view of an image with a kernel from `kernels/`.

use std::error::Error;
use std::sync::Arc;

use restride::cuda::Stream;
use restride::cuda::cust::{self, launch, module::Module, stream::StreamFlags};
use restride::{Array, Order};

const PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx"));
const SHAPE: [usize; 2] = [480, 640];

fn main() -> Result<(), Box<dyn Error>> {
    let _context = cust::quick_init()?;
    let module = Module::from_ptx(PTX, &[])?;
    let queue = Arc::new(cust::stream::Stream::new(StreamFlags::DEFAULT, None)?);
    let stream = Stream::from_cust(queue.clone(), 0)?;

    let pixels = (0..SHAPE[0] * SHAPE[1]).map(|at| (at % 251) as u8);
    let on_host = Array::from_vec(pixels.collect(), &SHAPE)?;
    let image = on_host.view().to_array(Order::C, &stream)?.flip(0)?;
    let roots = Array::from_vec((0..=255u8).map(|n| f32::from(n).sqrt()).collect(), &[256])?;
    let palette = roots.view().to_array(Order::C, &stream)?;
    let mut shades = Array::<f32>::zeros(&SHAPE, &stream)?;

    stream.scope(|scope| {
        let (image, palette) = (
            scope.read::<u8, 2>(&image)?,
            scope.read::<f32, 1>(&palette)?,
        );
        let out = scope.write::<f32, 2>(&mut shades)?;
        // SAFETY: these are the kernel's three argument types.
        unsafe { launch!(module.shade<<<256, 256, 0, queue>>>(image, palette, out)) }?;
        Ok::<_, Box<dyn Error>>(())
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
