//! The bounded pool of pinned chunks.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use crate::driver::{Allocation, Event, Stream};
use crate::order::wait_for_event;
use crate::threads::lock;
use crate::{Memory, Result};

/// The bytes in a chunk.
pub(super) const CHUNK: usize = 2 << 20;

struct Block {
    memory: Allocation,
    /// Comes after the GPU's last use.
    used: Option<Event>,
}

impl Block {
    fn is_idle(&self) -> bool {
        (self.used.as_ref()).is_none_or(|event| event.is_done() == Ok(true))
    }
}

struct Pool {
    /// Oldest first. The GPU may still be using them.
    returned: VecDeque<Block>,
    count: usize,
    limit: usize,
}

static POOL: Mutex<Pool> = Mutex::new(Pool {
    returned: VecDeque::new(),
    count: 0,
    limit: (64 << 20) / CHUNK,
});
static RETURNED: Condvar = Condvar::new();

fn pool() -> MutexGuard<'static, Pool> {
    lock(&POOL)
}

/// Sets how much pinned memory transfers of pageable memory may hold, in all.
///
/// The default is 64 MiB and the least is 2 MiB. Memory is pinned as it is
/// needed, and then kept. A lower limit frees what is over it and not in use.
pub fn set_staging_limit(bytes: usize) {
    let mut pool = pool();
    pool.limit = (bytes / CHUNK).max(1);
    while pool.count > pool.limit
        && let Some(block) = pool.returned.pop_front()
    {
        pool.count -= 1;
        block
            .used
            .iter()
            .for_each(|event| _ = wait_for_event(event));
    }
    RETURNED.notify_all();
}

/// A pinned chunk, on loan from the pool.
pub(super) struct Chunk(Option<Block>);

impl Chunk {
    /// An idle chunk, or a new one while the limit allows.
    fn at_hand(pool: &mut Pool, stream: &Stream) -> Result<Option<Self>> {
        // The latest is the likeliest to be in a cache.
        if let Some(at) = pool.returned.iter().rposition(Block::is_idle) {
            return Ok(Some(Self(pool.returned.remove(at))));
        }
        if pool.count >= pool.limit {
            return Ok(None);
        }
        match Allocation::new(CHUNK, Memory::Pinned, stream) {
            Ok(memory) => {
                pool.count += 1;
                Ok(Some(Self(Some(Block { memory, used: None }))))
            }
            // One chunk is enough to go on.
            Err(_) if pool.count > 0 => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// A chunk, if that needs no wait.
    pub(super) fn try_take(stream: &Stream) -> Option<Self> {
        Self::at_hand(&mut pool(), stream).ok()?
    }

    /// An idle chunk. The caller must hold no other.
    pub(super) fn take(stream: &Stream) -> Result<Self> {
        let mut pool = pool();
        loop {
            if let Some(chunk) = Self::at_hand(&mut pool, stream)? {
                return Ok(chunk);
            }
            if let Some(oldest) = pool.returned.pop_front() {
                drop(pool);
                let mut chunk = Self(Some(oldest));
                return chunk.wait().map(|()| chunk);
            }
            pool = RETURNED.wait(pool).unwrap_or_else(PoisonError::into_inner);
        }
    }

    pub(super) fn address(&self) -> *mut u8 {
        (self.0.as_ref()).map_or(std::ptr::null_mut(), |block| block.memory.address())
    }

    /// Has the chunk's next user wait for what is now queued on `stream`.
    pub(super) fn keep_for(&mut self, stream: &Stream) -> Result<()> {
        let Some(block) = &mut self.0 else {
            return Ok(());
        };
        let event = Event::reuse(block.used.take(), stream);
        match event {
            Ok(event) => block.used = Some(event),
            Err(_) => stream.synchronize()?,
        }
        Ok(())
    }

    /// Waits until the GPU is done with it.
    pub(super) fn wait(&mut self) -> Result<()> {
        let mut used = self.0.iter().filter_map(|block| block.used.as_ref());
        used.try_for_each(wait_for_event)
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        pool().returned.extend(self.0.take());
        RETURNED.notify_one();
    }
}
