//! Allocations, and the check that every access to one is in order.

use std::alloc::{self, Layout};
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use crate::clock::{Clock, Tick};

/// The bytes of each GPU.
pub(crate) const CAPACITY: usize = 4 << 30;
/// So many freed bytes keep their addresses, so that a late access is known for one.
const QUARANTINE: usize = 128 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Device,
    Pooled,
    Managed,
    Pinned,
    /// The caller's own memory, pinned.
    Registered,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Access {
    Read,
    Write,
    Free,
}

pub(crate) struct Block {
    pub(crate) range: Range<u64>,
    pub(crate) kind: Kind,
    pub(crate) gpu: usize,
    /// Whether its release has been asked for, and whether that has happened.
    pub(crate) doomed: bool,
    freed: bool,
    write: Option<Tick>,
    reads: Vec<Tick>,
}

impl Block {
    pub(crate) fn bytes(&self) -> usize {
        (self.range.end - self.range.start) as usize
    }

    pub(crate) fn is_on_gpu(&self) -> bool {
        matches!(self.kind, Kind::Device | Kind::Pooled)
    }
}

#[derive(Default)]
pub(crate) struct Memory {
    blocks: BTreeMap<u64, Block>,
    quarantine: VecDeque<u64>,
    quarantined: usize,
    /// What the pools have not given back: its GPU, its bytes and its release.
    pub(crate) idle: Vec<(usize, usize, Tick)>,
}

fn layout(bytes: usize) -> Layout {
    Layout::from_size_align(bytes, 512).expect("the size has been checked")
}

/// Gives memory values that no test expects. Vast blocks are left untouched, and so cost nothing.
fn spoil(range: &Range<u64>, value: u8) {
    let bytes = (range.end - range.start) as usize;
    // SAFETY: the range is a block that the model owns.
    unsafe {
        (range.start as *mut u8).write_bytes(value, if bytes > 64 << 20 { 0 } else { bytes })
    };
}

impl Memory {
    pub(crate) fn live(&self) -> usize {
        self.blocks.values().filter(|block| !block.doomed).count()
    }

    /// The bytes of a GPU that no new allocation can have, unless it is from a pool.
    pub(crate) fn taken(&self, gpu: usize) -> usize {
        let held = |block: &&Block| block.is_on_gpu() && block.gpu == gpu && !block.doomed;
        let idle = self
            .idle
            .iter()
            .filter(|idle| idle.0 == gpu)
            .map(|idle| idle.1);
        self.blocks
            .values()
            .filter(held)
            .map(Block::bytes)
            .chain(idle)
            .sum()
    }

    /// `None` if there is no room.
    pub(crate) fn allocate(&mut self, bytes: usize, kind: Kind, gpu: usize) -> Option<u64> {
        if bytes > CAPACITY {
            return None;
        }
        let mut new = bytes;
        for idle in (self.idle.iter_mut()).filter(|idle| idle.0 == gpu && kind == Kind::Pooled) {
            let reused = idle.1.min(new);
            (idle.1, new) = (idle.1 - reused, new - reused);
        }
        self.idle.retain(|idle| idle.1 > 0);
        if matches!(kind, Kind::Device | Kind::Pooled) && self.taken(gpu) + bytes > CAPACITY {
            return None;
        }
        // SAFETY: the entry points refuse a size of zero.
        let start = std::ptr::NonNull::new(unsafe { alloc::alloc(layout(bytes)) })?.as_ptr() as u64;
        spoil(&(start..start + bytes as u64), 0xa5);
        self.insert(start..start + bytes as u64, kind, gpu);
        Some(start)
    }

    pub(crate) fn insert(&mut self, range: Range<u64>, kind: Kind, gpu: usize) {
        let block = Block {
            range,
            kind,
            gpu,
            doomed: false,
            freed: false,
            write: None,
            reads: Vec::new(),
        };
        self.blocks.insert(block.range.start, block);
    }

    pub(crate) fn find(&mut self, address: u64) -> Option<&mut Block> {
        let block = self.blocks.range_mut(..=address).next_back()?.1;
        block.range.contains(&address).then_some(block)
    }

    /// Checks an access to the block around `address`, made at `clock`. The host has no `tick`.
    pub(crate) fn access(
        &mut self,
        address: u64,
        access: Access,
        clock: &Clock,
        tick: Option<Tick>,
    ) -> Result<&Block, String> {
        let unknown = || format!("{access:?} of unknown memory at {address:#x}");
        let block = self.find(address).ok_or_else(unknown)?;
        let (kind, start) = (block.kind, block.range.start);
        if block.freed {
            return Err(format!("{access:?} of {kind:?} memory after it was freed"));
        }
        let reads = block.reads.iter().filter(|_| access != Access::Read);
        if let Some(other) = block
            .write
            .iter()
            .chain(reads)
            .find(|&&other| !clock.follows(other))
        {
            return Err(format!(
                "{access:?} of {kind:?} memory by {tick:?} is not ordered with {other:?}"
            ));
        }
        block.reads.retain(|&read| !clock.follows(read));
        match access {
            Access::Read => block.reads.extend(tick),
            Access::Write => block.write = tick,
            Access::Free => {
                (block.doomed, block.freed) = (true, true);
                if kind != Kind::Registered {
                    spoil(&block.range, 0xdd);
                    self.quarantined += block.bytes();
                    self.quarantine.push_back(start);
                }
            }
        }
        Ok(&self.blocks[&start])
    }

    /// Forgets freed blocks, until the quarantine is within its bound.
    pub(crate) fn evict(&mut self) {
        self.blocks
            .retain(|_, block| !(block.freed && block.kind == Kind::Registered));
        while (self.quarantined > QUARANTINE || self.quarantine.len() > 256)
            && let Some(block) =
                (self.quarantine.pop_front()).and_then(|it| self.blocks.remove(&it))
        {
            self.quarantined -= block.bytes();
            // SAFETY: it was allocated with this layout, and no access finds it any more.
            unsafe { alloc::dealloc(block.range.start as _, layout(block.bytes())) };
        }
    }
}
