//! Every hint at every width: its values, its PTX and its SASS.

use bytemuck::Pod;
use restride::{Array, Layout, View, ViewMut, s};
use restride_kernels::sim::Launch;
use restride_test_kernels::{Body, Pair, Types, Views, hinted, policies, types};
use restride_tests::noise;

const THREADS: u32 = 64;

/// A random source and a blank destination, with layouts for both.
struct Operands {
    buffers: [Array<u8>; 2],
    layouts: [Layout; 2],
}

impl Operands {
    /// The source is flipped and stepped, and the destination transposed. Elements
    /// of `size` bytes lie `gap` apart, which varies their alignment.
    fn new(size: usize, gap: usize, shape: &[usize]) -> Self {
        let layout = |dense: Layout| {
            let layout = Layout::byte_strided(shape, dense.byte_strides(), size).unwrap();
            layout.flip(0).unwrap()
        };
        let src = layout(Layout::c(shape, 2 * size + gap).unwrap());
        let dst = layout(Layout::f(shape, size + gap).unwrap())
            .slice(s![..;-1])
            .unwrap();
        let bytes = |layout: &Layout| layout.required_bytes().unwrap().next_multiple_of(size);
        Self {
            buffers: [noise(bytes(&src), 1), noise(bytes(&dst), 2)],
            layouts: [src, dst],
        }
    }

    fn views(&mut self) -> (View<'_>, ViewMut<'_>) {
        let [src, dst] = &mut self.buffers;
        let [from, to] = self.layouts.clone();
        let dtype = restride::DType::bytes(from.item_size());
        (
            src.view().as_strided(from, dtype).unwrap(),
            dst.view_mut().into_strided(to, dtype).unwrap(),
        )
    }

    fn simulated<'a, T: Pod, const N: usize>(
        &'a mut self,
        launch: &mut Launch<'a>,
    ) -> Pair<'a, T, N> {
        let ([src, dst], [from, to]) = (&mut self.buffers, &self.layouts);
        let src = bytemuck::cast_slice(src.view().as_slice().unwrap());
        let dst = bytemuck::cast_slice_mut(dst.view_mut().into_slice().unwrap());
        Pair(
            launch.view(src, from).unwrap(),
            launch.view_mut(dst, to).unwrap(),
        )
    }

    /// Panics unless the destination is `blank`'s after a copy.
    fn check(&self, mut blank: Self, name: &str) {
        let (src, mut dst) = blank.views();
        dst.copy_from(&src).unwrap();
        let bytes = |operands: &Self| operands.buffers[1].view().to_vec().unwrap();
        assert!(bytes(self) == bytes(&blank), "{name}");
    }
}

fn ranks() -> [Operands; 3] {
    [
        Operands::new(8, 0, &[300]),
        Operands::new(2, 2, &[9, 14]),
        Operands::new(4, 0, &[3, 5, 7]),
    ]
}

fn kinds() -> [Operands; 6] {
    [(2, 0), (2, 2), (8, 4), (3, 0), (32, 1), (12, 0)]
        .map(|(size, gap)| Operands::new(size, gap, &[99]))
}

fn check<const N: usize>(found: [Operands; N], blank: [Operands; N], name: &str) {
    found
        .iter()
        .zip(blank)
        .for_each(|(found, blank)| found.check(blank, name));
}

fn kernels() -> Vec<(&'static str, Body)> {
    let mut kernels = hinted();
    assert_eq!(kernels.len(), (20 * 2 * 4 + 10 * 2) * 6);
    kernels.push(("policies", Body::Views(policies)));
    kernels
}

#[test]
fn every_hint_is_exact_in_the_simulator() {
    for (name, body) in kernels() {
        let mut launch = Launch::new(1, THREADS);
        match body {
            Body::Views(body) => {
                let mut all = ranks();
                let [a, b, c] = &mut all;
                let views = Views(
                    a.simulated(&mut launch),
                    b.simulated(&mut launch),
                    c.simulated(&mut launch),
                );
                launch.run(|| body(views));
                check(all, ranks(), name);
            }
            Body::Pointers(width, body) => {
                let [src, mut dst] = [1, 2].map(|seed| noise(THREADS as usize * width, seed));
                let (from, to) = (src.as_ptr() as u64, dst.view_mut().as_mut_ptr() as u64);
                // SAFETY: each thread has a word in both arrays.
                unsafe {
                    launch.reads(from..from + src.len() as u64);
                    launch.writes(to..to + dst.len() as u64);
                    launch.run(|| body(from, to));
                }
                assert_eq!(dst.view().as_slice(), src.view().as_slice(), "{name}");
            }
        }
    }
}

#[test]
fn every_kind_of_element_is_exact_in_the_simulator() {
    let (mut all, launch) = (kinds(), &mut Launch::new(2, THREADS));
    let [a, b, c, d, e, f] = &mut all;
    let pairs = Types(
        a.simulated(launch),
        b.simulated(launch),
        c.simulated(launch),
        d.simulated(launch),
        e.simulated(launch),
        f.simulated(launch),
    );
    launch.run(|| types(pairs));
    check(all, kinds(), "types");
}

#[cfg(feature = "ptx")]
mod compiled;

#[cfg(feature = "ptx")]
mod gpu;
