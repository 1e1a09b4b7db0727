//! Plans a batch: one launch for each kernel, whose blocks look their work up in a table.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashMap;
use restride_kernels::copy::Kernel;
use restride_kernels::copy::params::{BATCH_THREADS, Task};

use super::{Batching, GpuSize, Launch, Route, Setting};
use crate::Result;
use crate::error::{in_pair, make_room, no_room};
use crate::problem::{Canonical, Job, Kind};

/// A copy of more blocks than this fills the GPU, and gets a launch of its own.
const MOST_BLOCKS: u32 = 2048;
/// From this many bytes of one kind on, tiles repay their planning in one run.
const MANY_BYTES: usize = 1 << 20;

/// The blocks of one kernel.
pub(crate) struct Group {
    pub(crate) kernel: Kernel,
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
    pub(crate) left: Vec<u32>,
    /// The plans, by kind and alignment.
    known: HashMap<(u32, [u8; 2]), Planned>,
    /// How many of the words are their parameters.
    params: usize,
}

/// What the jobs of one kind and alignment share.
#[derive(Clone, Copy)]
struct Planned {
    kernel: Kernel,
    blocks: u32,
    shared_bytes: u32,
    /// Where its parameters lie among the words.
    params: u32,
}

impl Table {
    /// Plans the `jobs` that are `wanted`, with `find`. A table that is to be `reused` is worth
    /// planning well whatever its size. An `earlier` one, for the same kinds, lends its plans.
    pub(crate) fn new(
        jobs: &[Job],
        kinds: &[Kind],
        (gpu, reused): (GpuSize, bool),
        earlier: Option<&Self>,
        wanted: impl Fn(&Job) -> bool,
        find: impl Fn(&Canonical, Setting) -> Result<Arc<Launch>>,
    ) -> Result<Self> {
        let mut counts: Vec<u32> =
            bytemuck::try_zeroed_vec(kinds.len()).map_err(|()| no_room(4 * kinds.len()))?;
        jobs.iter().for_each(|job| counts[job.kind as usize] += 1);
        let mut table = Self::default();
        table.append(earlier.map_or(&[], |it| &it.words[..it.params]))?;
        let mut tasks = BTreeMap::<Kernel, (Vec<Task>, u32)>::new();
        let (mut known, mut last) = (HashMap::new(), None);
        for (place, job) in (0..).zip(jobs) {
            make_room(&mut table.left, 1)?;
            // Offsets and block numbers have 32 bits.
            if !wanted(job) || table.words.len() > 1 << 30 {
                table.left.push(place);
                continue;
            }
            let kind = &kinds[job.kind as usize];
            let setting = Setting::new(job.at, Route::of(kind.memories), gpu);
            let key = (job.kind, setting.phases.map(|phase| phase as u8));
            let again = last.filter(|&(last, _)| last == key).map(|last| last.1);
            let found = || {
                earlier
                    .and_then(|it| it.known.get(&key))
                    .or_else(|| known.get(&key))
            };
            let planned = match again.or_else(|| found().copied()) {
                Some(planned) => planned,
                None => {
                    let all =
                        (kind.copy.bytes()).saturating_mul(counts[job.kind as usize] as usize);
                    let batching = match reused || all >= MANY_BYTES {
                        true => Batching::Planned,
                        false => Batching::OneShot,
                    };
                    let launch = find(
                        &kind.copy.to_copy(),
                        Setting {
                            batching,
                            ..setting
                        },
                    );
                    let planned = table.add(&*launch.map_err(in_pair(job.index as usize))?)?;
                    (known.try_reserve(1)).map_err(|_| no_room(2 * known.allocation_size()))?;
                    *known.entry(key).or_insert(planned)
                }
            };
            last = Some((key, planned));
            let (tasks, shared_bytes) = tasks.entry(planned.kernel).or_default();
            if planned.blocks > MOST_BLOCKS || tasks.len() > 1 << 30 {
                table.left.push(place);
                continue;
            }
            *shared_bytes = planned.shared_bytes.max(*shared_bytes);
            let ([dst, src], params) = (job.at.numbers().map(|it| it as u64), planned.params);
            make_room(tasks, planned.blocks as usize)?;
            tasks.extend((0..planned.blocks).map(|block| Task {
                dst,
                src,
                params,
                block,
            }));
        }
        (table.known, table.params) = (known, table.words.len());
        for (kernel, (tasks, shared_bytes)) in tasks.into_iter().filter(|it| !it.1.0.is_empty()) {
            table.groups.push(Group {
                kernel,
                grid: [tasks.len() as u32, BATCH_THREADS, shared_bytes],
                tasks: 8 * table.words.len(),
            });
            table.append(bytemuck::cast_slice(&tasks))?;
        }
        Ok(table)
    }

    /// Frees the tasks, once they lie on a GPU.
    #[cfg(feature = "cuda")]
    pub(crate) fn drop_tasks(&mut self) {
        self.words.truncate(self.params);
        self.words.shrink_to_fit();
    }

    fn add(&mut self, launch: &Launch) -> Result<Planned> {
        let params = self.words.len() as u32;
        self.append(&launch.params).map(|()| Planned {
            kernel: launch.kernel,
            blocks: launch.blocks,
            shared_bytes: launch.shared_bytes,
            params,
        })
    }

    fn append(&mut self, words: &[u64]) -> Result<()> {
        make_room(&mut self.words, words.len()).map(|()| self.words.extend_from_slice(words))
    }
}
