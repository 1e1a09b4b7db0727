//! Splits a fused QKV projection into one head-major array each, with one plan.

use half::bf16;
use restride::{Array, Place, Plan};

const BATCH: usize = 2;
const TOKENS: usize = 128;
const HEADS: usize = 8;
const HEAD_SIZE: usize = 64;

fn main() -> restride::Result<()> {
    let shape = [BATCH, TOKENS, 3 * HEADS * HEAD_SIZE];
    let values = (0..shape.iter().product()).map(|at: usize| bf16::from_f32((at % 241) as f32));
    let fused = Array::from_vec(values.collect(), &shape)?;

    let parts = fused
        .view()
        .reshape(&[BATCH, TOKENS, 3, HEADS, HEAD_SIZE])?;
    let parts = parts.permute(&[2, 0, 3, 1, 4])?;
    let new = || Array::zeros(&[BATCH, HEADS, TOKENS, HEAD_SIZE], Place::Host);
    let (mut q, mut k, mut v) = (new()?, new()?, new()?);

    let plan = Plan::new(&q, &parts.index_axis(0, 0)?)?;
    for (part, out) in (0..).zip([&mut q, &mut k, &mut v]) {
        plan.run(out, &parts.index_axis(0, part)?)?;
    }

    let column = (2 * HEADS + 5) * HEAD_SIZE + 9;
    assert_eq!(
        v.view().get(&[1, 5, 77, 9])?,
        fused.view().get(&[1, 77, column])?
    );
    println!("{plan}");
    Ok(())
}
