//! Loads one rank's shard of each matrix in a memory-mapped `safetensors` file, transposed and as
//! f16, on a GPU if there is one.
//!
//! `cargo run --release --example load_weights -- model.safetensors`. With no file, it writes one.

use std::fs::File;

use anyhow::bail;
use restride::cuda::{Stream, device_count};
use restride::{Array, DType, Layout, Order, Place, View, bf16, f16, s};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

const RANK: usize = 1;
const RANKS: usize = 4;

fn main() -> anyhow::Result<()> {
    let sample = tempfile::NamedTempFile::new()?;
    let path = std::env::args_os()
        .nth(1)
        .map_or(sample.path().into(), std::path::PathBuf::from);
    if path == sample.path() {
        let values =
            Vec::from_iter((0..512 * 384).map(|at| bf16::from_f32((at % 1999) as f32 / 64.0)));
        let tensor = |shape: [usize; 2]| {
            TensorView::new(Dtype::BF16, shape.into(), bytemuck::cast_slice(&values))
        };
        safetensors::serialize_to_file(
            [("up", tensor([512, 384])?), ("down", tensor([384, 512])?)],
            None,
            &path,
        )?;
    }
    let stream = (device_count() > 0).then(|| Stream::new(0)).transpose()?;
    let place = stream.as_ref().map_or(Place::Host, Place::Device);

    // SAFETY: nothing changes the file while it is mapped.
    let map = unsafe { memmap2::Mmap::map(&File::open(&path)?) }?;
    for (name, tensor) in SafeTensors::deserialize(&map)?.iter() {
        let &[outputs, _] = tensor.shape() else {
            continue;
        };
        let dtype = match tensor.dtype() {
            Dtype::F32 => DType::F32,
            Dtype::F16 => DType::F16,
            Dtype::BF16 => DType::BF16,
            Dtype::F8_E4M3 => DType::F8E4M3,
            other => bail!("{name} has elements of type {other}"),
        };
        // The file's bytes need not be aligned, and only the shard's pages are read.
        let whole = View::from_bytes(
            tensor.data(),
            Layout::c(tensor.shape(), dtype.size())?,
            dtype,
        )?;
        let shard = whole.slice(s![outputs * RANK / RANKS..outputs * (RANK + 1) / RANKS])?;
        let weights: Array<f16> = shard.transpose().cast_to(Order::C, place)?;

        if !weights.is_empty() {
            let row = shard
                .index_axis(0, -1)?
                .cast_to::<f16>(Order::C, Place::Host)?;
            assert_eq!(weights.view().index_axis(1, -1)?.to_vec()?, row.into_vec()?);
        }
        println!(
            "{name}: {dtype} {:?} to f16 {:?} in {}",
            tensor.shape(),
            weights.shape(),
            weights.memory()
        );
    }
    Ok(())
}
