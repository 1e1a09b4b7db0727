//! Plans a batch: one launch for each kernel, whose blocks look their work up in a table.

use std::collections::HashMap;
use std::sync::Arc;

use restride_layout::launch::{BATCH_THREADS, KERNELS, Task};

use super::{Crowd, Launch, Route, Setting};
use crate::Result;
use crate::error::in_pair;
use crate::plan::{Canonical, Job, Kind};

/// A copy of more blocks than this fills the GPU, and gets a launch of its own.
const MOST_BLOCKS: u32 = 2048;
/// From this many bytes of one kind on, tiles repay their planning in one run.
const MANY_BYTES: usize = 1 << 20;

/// The blocks of one kernel.
pub(crate) struct Group {
    pub(crate) kernel: usize,
    pub(crate) grid: [u32; 3],
    /// The byte offset of its tasks in the table.
    pub(crate) tasks: usize,
}

#[derive(Default)]
pub(crate) struct Table {
    /// Parameter blocks, then tasks.
    pub(crate) words: Vec<u64>,
    pub(crate) groups: Vec<Group>,
    /// The places in the batch of the jobs that it leaves out.
    pub(crate) left: Vec<usize>,
}

impl Table {
    /// Plans the `jobs` that are `wanted`, with `find`. A table that is
    /// to be `reused` is worth planning well whatever its size.
    pub(crate) fn new(
        jobs: &[Job],
        kinds: &[Kind],
        reused: bool,
        wanted: impl Fn(&Job) -> bool,
        find: impl Fn(&Canonical, Setting) -> Result<Arc<Launch>>,
    ) -> Result<Self> {
        let mut counts = vec![0usize; kinds.len()];
        jobs.iter().for_each(|job| counts[job.kind as usize] += 1);
        let mut table = Self::default();
        let mut tasks = vec![(Vec::new(), 0); KERNELS.len()];
        let (mut numbers, mut planned) = (HashMap::new(), Vec::new());
        let mut last = None;
        for (place, job) in jobs.iter().enumerate() {
            if !wanted(job) {
                table.left.push(place);
                continue;
            }
            let kind = &kinds[job.kind as usize];
            let route = Route::of(kind.memories[0], kind.memories[1]);
            let key = (job.kind, Setting::new(job.ends.dst, job.ends.src, route));
            let known = last
                .filter(|&(known, _)| known == key)
                .map(|(_, number)| number);
            let number = match known.or_else(|| numbers.get(&key).copied()) {
                Some(number) => number,
                None => {
                    let copy = kind.copy();
                    let many = copy.bytes().saturating_mul(counts[job.kind as usize]) >= MANY_BYTES;
                    let crowd = if reused || many {
                        Crowd::Batch
                    } else {
                        Crowd::HastyBatch
                    };
                    let launch =
                        find(&copy, Setting { crowd, ..key.1 }).map_err(in_pair(job.index))?;
                    let params = table.words.len() as u32;
                    table.words.extend_from_slice(&launch.params);
                    numbers.insert(key, planned.len());
                    planned.push((launch, params));
                    planned.len() - 1
                }
            };
            last = Some((key, number));
            let (launch, params) = &planned[number];
            let (tasks, shared_bytes) = &mut tasks[launch.kernel];
            // Offsets and block numbers have 32 bits.
            if launch.blocks > MOST_BLOCKS || table.words.len().max(tasks.len()) > 1 << 30 {
                table.left.push(place);
                continue;
            }
            *shared_bytes = launch.shared_bytes.max(*shared_bytes);
            let (src, dst) = (job.ends.src as u64, job.ends.dst as u64);
            tasks.extend((0..launch.blocks).map(|block| Task {
                src,
                dst,
                params: *params,
                block,
            }));
        }
        for (kernel, (tasks, shared_bytes)) in tasks.into_iter().enumerate() {
            if !tasks.is_empty() {
                let grid = [tasks.len() as u32, BATCH_THREADS, shared_bytes];
                table.groups.push(Group {
                    kernel,
                    grid,
                    tasks: 8 * table.words.len(),
                });
                table.words.extend_from_slice(bytemuck::cast_slice(&tasks));
            }
        }
        Ok(table)
    }
}
