//! How the time to build and check a batch grows with its pairs. It needs no GPU.

use std::time::Instant;

use anyhow::Result;
use restride::{Batch, BatchPlan, DType, Layout, Memory, View, ViewMut, s};
use restride_bench::median;

/// The destination of pair `at` among `count`, all in one array.
type Part = fn(usize, usize) -> Result<Layout, restride::LayoutError>;

const PARTS: [(&str, Part); 4] = [
    ("rows", |at, count| {
        Layout::c(&[count, 64], 4)?.slice(s![at])
    }),
    ("ragged", |at, count| {
        Layout::c(&[8, count, 4, 8], 4)?.slice(s![..1 + at % 8, at])
    }),
    ("paged", |at, count| {
        Layout::c(&[4, 2, count, 16, 8], 4)?.slice(s![.., .., at * 7919 % count, ..1 + at % 16])
    }),
    ("tiled", |at, count| {
        let (row, column) = (at / 100 * 6, at % 100 * 6);
        Layout::c(&[6 * count / 100, 600], 4)?
            .slice(s![row..=row + at % 6, column..=column + at % 5])
    }),
];

fn main() -> Result<()> {
    println!("nanoseconds for each of 1,000, 10,000 and 100,000 pairs");
    let src = View::from_slice(&[0f32], Layout::c(&[], 4)?)?.into_dyn();
    for (name, part) in PARTS {
        print!("{name:8}");
        for count in [1000, 10_000, 100_000] {
            let once = |_| {
                let (start, mut batch) = (Instant::now(), Batch::new());
                for at in 0..count {
                    // SAFETY: the batch is only planned.
                    let dst = unsafe {
                        ViewMut::from_raw(4096 as _, part(at, count)?, DType::F32, Memory::Host)
                    };
                    batch.push(dst?, &src)?;
                }
                BatchPlan::new(&batch)?;
                Ok(start.elapsed().as_secs_f64() * 1e9 / count as f64)
            };
            print!("{:8.0}", median((0..7).map(once).collect::<Result<_>>()?));
        }
        println!();
    }
    Ok(())
}
