//! What cache hints buy, in a kernel of one's own and beside a copy.

use std::sync::Arc;

use anyhow::Result;
use restride::cuda::Stream;
use restride::cuda::cust::{self, launch, module::Module, stream::StreamFlags};
use restride::{Array, Cache, Options};
use restride_bench::gpu::Gpu;
use restride_bench::median;

const PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx"));
const TABLE_MIB: [usize; 5] = [8, 16, 24, 32, 48];
/// The 16-byte entries in a MiB.
const MIB: usize = 1 << 16;

struct Bench {
    gpu: Gpu,
    queue: Arc<cust::stream::Stream>,
    module: Module,
    keys: Array<u128>,
    out: Array<u128>,
}

impl Bench {
    /// Memory of its own for each figure, and an L2 that the last figure's hints have left.
    fn table(&mut self, mib: usize) -> Result<Array<u128>> {
        let table = Array::zeros(&[mib * MIB], &self.gpu.stream)?;
        (0..4).try_for_each(|_| self.out.copy_from(&self.keys))?;
        Ok(table)
    }

    fn consume(&self, kernel: &str, table: &Array<u128>, out: &mut Array<u128>) -> Result<()> {
        let (function, queue) = (self.module.get_function(kernel)?, &self.queue);
        let blocks = (table.len() / 16 / 256) as u32;
        self.gpu.stream.scope(|scope| {
            let (table, out) = (scope.read::<u128, 1>(table)?, scope.write::<u128, 1>(out)?);
            // SAFETY: these are the kernel's arguments.
            Ok(unsafe { launch!(function<<<blocks, 256, 0, queue>>>(table, out)) }?)
        })
    }

    /// Takes back the priority that a hint gave the table.
    fn demote(&self, table: Array<u128>) -> Result<()> {
        let mut out = Array::zeros(&[1], &self.gpu.stream)?;
        self.consume("consume_normal", &table, &mut out)
    }

    fn lookup(&mut self, kernel: &str, mib: usize) -> Result<f64> {
        let table = self.table(mib)?;
        let (function, queue) = (self.module.get_function(kernel)?, &self.queue);
        let blocks = (self.out.len() / 256) as u32;
        let seconds = self.gpu.time(8, || {
            self.gpu.stream.scope(|scope| {
                let (keys, table) = (
                    scope.read::<u128, 1>(&self.keys)?,
                    scope.read::<u128, 1>(&table)?,
                );
                let out = scope.write::<u128, 1>(&mut self.out)?;
                // SAFETY: these are the kernel's arguments.
                Ok(unsafe { launch!(function<<<blocks, 256, 0, queue>>>(keys, table, out)) }?)
            })
        })?;
        self.demote(table).map(|()| seconds)
    }

    /// The time of a consumer that takes turns with a large copy.
    fn beside_copy(&mut self, kernel: &str, cache: Cache, mib: usize) -> Result<f64> {
        let table = self.table(mib)?;
        let mut out = Array::zeros(&[1], &self.gpu.stream)?;
        let mut times = Vec::new();
        for _ in 0..15 {
            self.out
                .copy_with(&self.keys, Options::new().cache(cache))?;
            times.push(self.gpu.clock(|| self.consume(kernel, &table, &mut out))?);
        }
        self.demote(table).map(|()| median(times))
    }

    /// The time of a consumer of what a copy has just written.
    fn after_copy(&mut self, cache: Cache, mib: usize) -> Result<f64> {
        let (src, mut table) = (self.table(mib)?, self.table(mib)?);
        let mut out = Array::zeros(&[1], &self.gpu.stream)?;
        let mut times = Vec::new();
        for _ in 0..15 {
            self.out.copy_from(&self.keys)?;
            table.copy_with(&src, Options::new().cache(cache))?;
            times.push(
                self.gpu
                    .clock(|| self.consume("consume", &table, &mut out))?,
            );
        }
        self.demote(table).map(|()| median(times))
    }
}

/// Prints microseconds for each size of table, and the gain over the first row.
fn report<K: std::fmt::Debug + Copy>(
    title: &str,
    rows: &[K],
    mut time: impl FnMut(K, usize) -> Result<f64>,
) -> Result<()> {
    println!("\n{title}; tables of {TABLE_MIB:?} MiB");
    let mut first = Vec::new();
    for &row in rows {
        print!("{:36}", format!("{row:?}").replace('"', ""));
        for (at, mib) in TABLE_MIB.into_iter().enumerate() {
            let seconds = time(row, mib)?;
            first.push(seconds);
            print!(" {:6.1} us {:.2}x", seconds * 1e6, first[at] / seconds);
        }
        println!();
    }
    Ok(())
}

fn main() -> Result<()> {
    let mut gpu = Gpu::new()?;
    let queue = Arc::new(cust::stream::Stream::new(StreamFlags::DEFAULT, None)?);
    gpu.stream = Stream::from_cust(queue.clone(), 0)?;
    println!("{}", gpu.name);
    let bench = &mut Bench {
        module: Module::from_ptx(PTX, &[])?,
        keys: Array::zeros(&[256 * MIB], &gpu.stream)?,
        out: Array::zeros(&[256 * MIB], &gpu.stream)?,
        queue,
        gpu,
    };
    let lookups = [
        "plain",
        "non_coherent",
        "l2_only",
        "l1_priorities",
        "prefetch_256",
        "streaming",
        "stream_first",
        "table_last",
        "both_policies",
    ];
    report(
        "Streaming 256 MiB with a lookup for every 16 bytes",
        &lookups,
        |kernel, mib| bench.lookup(kernel, mib),
    )?;
    let pairs = [
        ("consume", Cache::Normal),
        ("consume", Cache::StreamSource),
        ("consume", Cache::Streaming),
        ("consume_last", Cache::Normal),
        ("consume_last", Cache::Streaming),
    ];
    report(
        "A consumer of a table, between copies of 256 MiB",
        &pairs,
        |(kernel, cache), mib| bench.beside_copy(kernel, cache, mib),
    )?;
    let caches = [
        Cache::Normal,
        Cache::StreamSource,
        Cache::Streaming,
        Cache::KeepDestination,
    ];
    report(
        "A consumer of a table that a copy has just written",
        &caches,
        |cache, mib| bench.after_copy(cache, mib),
    )
}
