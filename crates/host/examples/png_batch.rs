//! Turns PNG files into a normalised, letterboxed batch of f16 planes, on a GPU if there is one.
//!
//! `cargo run --release --example png_batch -- a.png b.png`. With no files, it draws two.

use std::path::PathBuf;

use image::imageops::FilterType;
use image::{Rgb, RgbImage};
use restride::cuda::{Stream, device_count};
use restride::{Array, Place, View, f16, s};

const SIDE: u32 = 224;
/// ImageNet's mean and standard deviation of each channel.
const MEAN: [f32; 3] = [0.485, 0.456, 0.406];
const DEVIATION: [f32; 3] = [0.229, 0.224, 0.225];

fn main() -> anyhow::Result<()> {
    let (mut paths, folder) = (
        Vec::from_iter(std::env::args_os().skip(1).map(PathBuf::from)),
        tempfile::tempdir()?,
    );
    if paths.is_empty() {
        for (width, height) in [(640, 360), (100, 301)] {
            paths.push(folder.path().join(format!("{width}.png")));
            RgbImage::from_fn(width, height, |x, y| Rgb([x as u8, y as u8, 200]))
                .save(&paths[paths.len() - 1])?;
        }
    }
    let stream = (device_count() > 0).then(|| Stream::new(0)).transpose()?;
    let place = stream.as_ref().map_or(Place::Host, Place::Device);

    // `(pixel / 255 - mean) / deviation` is a scale and an offset for each channel.
    let scale = DEVIATION.map(|deviation| 1.0 / 255.0 / deviation);
    let offset = [0, 1, 2].map(|channel| -MEAN[channel] / DEVIATION[channel]);
    let factors = [
        View::from_shape(&scale, &[3, 1, 1])?,
        View::from_shape(&offset, &[3, 1, 1])?,
    ];

    // The bars stay zero, which is the mean colour.
    let mut batch = Array::<f16>::zeros(&[paths.len(), 3, SIDE as usize, SIDE as usize], place)?;
    for (path, mut planes) in paths.iter().zip(batch.view_mut().into_axis_iter(0)?) {
        let image = image::open(path)?
            .resize(SIDE, SIDE, FilterType::Triangle)
            .into_rgb8();
        let (width, height) = image.dimensions();
        let pixels = View::from_shape(image.as_raw(), &[height as usize, width as usize, 3])?;
        let (left, top) = ((SIDE - width) / 2, (SIDE - height) / 2);
        let mut inside = planes
            .view_mut()
            .slice(s![.., top..top + height, left..left + width])?;
        // One pass puts channels first, converts and normalises. Only bytes cross the link.
        inside.rescale_from(&pixels.permute(&[2, 0, 1])?, &factors[0], &factors[1])?;

        let corner = inside.view().slice(s![.., 0, 0])?.to_vec()?;
        let expected = [0, 1, 2]
            .map(|at| f16::from_f32(f32::from(image[(0, 0)][at]).mul_add(scale[at], offset[at])));
        assert_eq!(corner, expected);
    }
    println!("{:?} f16 in {}", batch.shape(), batch.memory());
    Ok(())
}
