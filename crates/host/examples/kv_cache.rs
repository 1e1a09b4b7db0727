//! Appends tokens to a paged KV cache by slot, reorders beams, and offloads a sequence by its block table.

use restride::cuda::Stream;
use restride::{Array, Operation, Order, Place, View, bf16};

const LAYERS: usize = 8;
const BLOCKS: usize = 64;
const TOKENS: usize = 16;
const HEADS: usize = 4;
const HEAD_SIZE: usize = 128;
const BEAMS: usize = 3;

fn main() -> restride::Result<()> {
    let stream = Stream::new(0)?;
    let on_gpu = |values: &[i32], shape: &[usize]| {
        View::from_shape(values, shape)?.to_array(Order::C, &stream)
    };
    let mut cache = Array::<bf16>::zeros(&[LAYERS, BLOCKS, TOKENS, HEADS, HEAD_SIZE], &stream)?;

    // Each beam has a table of its blocks, and a new key in f32. The batch has a padding row too.
    let mut tables = on_gpu(&[41, 3, 41, 17, 41, 60], &[BEAMS, 2])?;
    let keys = View::from_shape(&[1f32, 2.0, 3.0, 9.0], &[BEAMS + 1, 1, 1])?;
    let keys = keys
        .broadcast_to(&[LAYERS, BEAMS + 1, HEADS, HEAD_SIZE])?
        .to_array(Order::C, &stream)?;
    let slot = |block: usize| (block * TOKENS + 5) as i32;
    let slots = on_gpu(&[slot(3), slot(17), slot(60), -1], &[BEAMS + 1])?;

    // One launch converts and appends for every layer. The indices never leave the GPU.
    let mut by_slot = cache.view_mut().flatten_axes(1..3)?;
    by_slot.apply(Operation::cast(&keys).scatter(1, &slots).skip_negative())?;

    // Beam 2 wins twice, and beam 1 is dropped.
    tables.gather_within(0, &on_gpu(&[2, 2, 0], &[BEAMS])?)?;

    // The first beam's blocks go to pinned memory, with heads before tokens.
    let mut offloaded = Array::zeros(
        &[LAYERS, 2, HEADS, TOKENS, HEAD_SIZE],
        Place::Pinned(&stream),
    )?;
    offloaded.gather_from(
        &cache.view().swap_axes(2, 3)?,
        1,
        &tables.view().index_axis(0, 0)?,
    )?;

    // Reading pinned memory waits for the transfer.
    assert_eq!(
        offloaded.view().get(&[7, 1, 2, 5, 100])?,
        bf16::from_f32(3.0)
    );
    let written = offloaded
        .view()
        .iter()?
        .filter(|&value| value != bf16::ZERO)
        .count();
    assert_eq!(written, LAYERS * HEADS * HEAD_SIZE);
    println!("offloaded {:?}", offloaded.shape());
    Ok(())
}
