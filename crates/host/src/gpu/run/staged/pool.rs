//! The bounded pool of pinned buffers.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use crate::gpu::driver::{Allocation, Event, Stream};
use crate::gpu::order::wait_for_event;
use crate::threads::lock;
use crate::{Memory, Result};

/// The bytes in a buffer.
pub(super) const BUFFER_BYTES: usize = 2 << 20;

struct Pinned {
    memory: Allocation,
    /// Comes after the GPU's last use.
    used: Option<Event>,
}

impl Pinned {
    fn is_idle(&self) -> bool {
        (self.used.as_ref()).is_none_or(|event| event.is_done() == Ok(true))
    }
}

struct Pool {
    /// Oldest first. The GPU may still be using them.
    returned: VecDeque<Pinned>,
    count: usize,
    limit: usize,
}

static POOL: Mutex<Pool> = Mutex::new(Pool {
    returned: VecDeque::new(),
    count: 0,
    limit: (64 << 20) / BUFFER_BYTES,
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
    pool.limit = (bytes / BUFFER_BYTES).max(1);
    while pool.count > pool.limit
        && let Some(pinned) = pool.returned.pop_front()
    {
        pool.count -= 1;
        pinned
            .used
            .iter()
            .for_each(|event| _ = wait_for_event(event));
    }
    RETURNED.notify_all();
}

/// A pinned buffer, on loan from the pool.
pub(super) struct Staging(Option<Pinned>);

impl Staging {
    /// An idle buffer, or a new one while the limit allows.
    fn at_hand(pool: &mut Pool, stream: &Stream) -> Result<Option<Self>> {
        // The latest is the likeliest to be in a cache.
        if let Some(at) = pool.returned.iter().rposition(Pinned::is_idle) {
            return Ok(Some(Self(pool.returned.remove(at))));
        }
        if pool.count >= pool.limit {
            return Ok(None);
        }
        match Allocation::new(BUFFER_BYTES, Memory::Pinned, stream) {
            Ok(memory) => {
                pool.count += 1;
                Ok(Some(Self(Some(Pinned { memory, used: None }))))
            }
            // One buffer is enough to go on.
            Err(_) if pool.count > 0 => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// A buffer, if that needs no wait.
    pub(super) fn try_take(stream: &Stream) -> Option<Self> {
        Self::at_hand(&mut pool(), stream).ok()?
    }

    /// An idle buffer. The caller must hold no other.
    pub(super) fn take(stream: &Stream) -> Result<Self> {
        let mut pool = pool();
        loop {
            if let Some(buffer) = Self::at_hand(&mut pool, stream)? {
                return Ok(buffer);
            }
            if let Some(oldest) = pool.returned.pop_front() {
                drop(pool);
                let mut buffer = Self(Some(oldest));
                return buffer.wait().map(|()| buffer);
            }
            pool = RETURNED.wait(pool).unwrap_or_else(PoisonError::into_inner);
        }
    }

    pub(super) fn address(&self) -> *mut u8 {
        (self.0.as_ref()).map_or(std::ptr::null_mut(), |pinned| pinned.memory.address())
    }

    /// Has the buffer's next user wait for what is now queued on `stream`.
    pub(super) fn keep_for(&mut self, stream: &Stream) -> Result<()> {
        let Some(pinned) = &mut self.0 else {
            return Ok(());
        };
        pinned.used = None;
        match Event::queued(stream.handle) {
            Ok(Some(event)) => pinned.used = Some(event),
            _ => stream.wait()?,
        }
        Ok(())
    }

    /// Waits until the GPU is done with it.
    pub(super) fn wait(&mut self) -> Result<()> {
        let mut used = self.0.iter().filter_map(|pinned| pinned.used.as_ref());
        used.try_for_each(wait_for_event)
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        pool().returned.extend(self.0.take());
        RETURNED.notify_one();
    }
}
