#![cfg_attr(target_arch = "nvptx64", no_std)]

use restride_kernels::{DeviceView, DeviceViewMut, arch, hint, kernel};

kernel! {
    /// Looks each pixel up in a palette. Pixels pass once, so they stream and
    /// leave the cache to the palette.
    fn shade(image: DeviceView<u8, 2>, palette: DeviceView<f32, 1>, out: DeviceViewMut<f32, 2>) {
        for flat in arch::grid_range(out.layout().len()) {
            let at = out.layout().index_of(flat);
            let pixel = image.load(at, hint::CS.nc());
            out.store(at, palette.load([pixel.into()], hint::NC), hint::CS);
        }
    }
}

#[test]
fn shades_a_flipped_image() -> Result<(), restride_kernels::LayoutError> {
    use restride_kernels::{Layout, sim::Launch};

    let mut shades = [0.0; 4];
    let mut launch = Launch::new(1, 32);
    let image = launch.view(&[0, 1, 2, 0], &Layout::c(&[2, 2], 1)?.flip(0)?)?;
    let palette = launch.view(&[0.5, 1.5, 2.5], &Layout::c(&[3], 4)?)?;
    let out = launch.view_mut(&mut shades, &Layout::c(&[2, 2], 4)?)?;
    launch.run(|| shade(image, palette, out));
    assert_eq!(shades, [2.5, 0.5, 0.5, 1.5]);
    Ok(())
}
