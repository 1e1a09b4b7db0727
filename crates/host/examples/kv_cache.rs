//! Gathers one sequence's blocks from a paged KV cache, and offloads them to the host.

use restride::cuda::Stream;
use restride::{Array, Batch, Order, Place};

const LAYERS: usize = 8;
const BLOCKS: usize = 64;
const TOKENS: usize = 16;
const HEADS: usize = 4;
const HEAD_SIZE: usize = 128;

/// Copies the blocks in `table` to `out`, which is `[layer, head, token, head size]`.
fn gather(out: &mut Array<u16>, cache: &Array<u16>, table: &[isize]) -> restride::Result<()> {
    let slots = out
        .view_mut()
        .reshape(&[LAYERS, HEADS, table.len(), TOKENS, HEAD_SIZE])?;
    let mut batch = Batch::new();
    for (slot, &block) in slots.into_axis_iter(2)?.zip(table) {
        batch.push(slot, &cache.view().index_axis(1, block)?.swap_axes(1, 2)?)?;
    }
    // One launch, however many blocks there are.
    batch.run()
}

fn main() -> restride::Result<()> {
    let stream = Stream::new(0)?;
    let shape = [LAYERS, BLOCKS, TOKENS, HEADS, HEAD_SIZE];
    let values = (0..shape.iter().product()).map(|at: usize| (at % 65521) as u16);
    let on_host = Array::from_vec(values.collect(), &shape)?;
    let cache = on_host.view().to_array(Order::C, &stream)?;

    let table = [41, 3, 17, 60, 8];
    let sequence = [LAYERS, HEADS, table.len() * TOKENS, HEAD_SIZE];
    let mut for_attention = Array::zeros(&sequence, &stream)?;
    let mut offloaded = Array::zeros(&sequence, Place::Pinned(&stream))?;
    gather(&mut for_attention, &cache, &table)?;
    gather(&mut offloaded, &cache, &table)?;

    // Reading pinned memory waits for the transfer.
    assert_eq!(
        offloaded.view().get(&[5, 2, TOKENS + 1, 7])?,
        on_host.view().get(&[5, 3, 1, 2, 7])?
    );
    assert_eq!(offloaded.view().as_slice()?, for_attention.view().to_vec()?);
    println!(
        "gathered and offloaded {} blocks of {LAYERS} layers",
        table.len()
    );
    Ok(())
}
