//! Moves one tile for each block through shared memory.
//!
//! The block lists the tile's source rows, fetches them in aligned chunks, and
//! lists its destination rows and positions while those are in flight. Threads
//! then gather words from shared memory and store them packed. The tables spare
//! each access the index arithmetic, and nothing is uploaded for them.

mod fetch;
mod store;

use restride_layout::launch::{CHUNK, Cut, TileParams};

use crate::arch::{self, Word};
use crate::copy::{Ends, Params};
use crate::hint::Prefetch;

/// Where this block's tile lies.
struct Tile {
    src: u64,
    dst: u64,
    /// The shared offset of the first element.
    shared: u32,
    along: Stretch,
    across: Stretch,
    /// From a word's first store to its last.
    repeat_span: i64,
}

/// The part of a cut axis that a tile loads.
struct Stretch {
    start: u64,
    len: u32,
    /// Whether it has neither end of the axis.
    inside: bool,
}

impl Stretch {
    #[inline(always)]
    fn of(cut: &Cut, tile: u32) -> Self {
        let start = u64::from(cut.tile.of(tile)) * u64::from(cut.step);
        let left = joined(cut.extent[0], cut.extent[1]) - start;
        Self {
            start,
            len: left.min(u64::from(cut.reach)) as u32,
            inside: start != 0 && left > u64::from(cut.reach),
        }
    }
}

impl Tile {
    /// Stores `word` at `address`, and at each of its repeats.
    ///
    /// # Safety
    /// The tile must own the aligned bytes at `address`, and give them to this thread.
    #[inline(always)]
    unsafe fn store<const BYTES: usize>(
        &self,
        params: Params<TileParams>,
        ends: &Ends,
        address: u64,
        word: Word,
    ) {
        // SAFETY: the caller's duty. The tile owns the same bytes of each repeat.
        self.repeat(params, address, |address| unsafe {
            ends.store::<BYTES>(address, word)
        });
    }

    /// Brings the sector at `address`, and at each of its repeats, to the L2 cache.
    ///
    /// A write to part of a sector that is not there holds up the cache while it
    /// reads the rest, which takes several times as long as an ordinary read.
    ///
    /// # Safety
    /// The tile must own the byte at `address`.
    #[inline(always)]
    unsafe fn warm(&self, params: Params<TileParams>, address: u64) {
        // SAFETY: the caller's duty.
        self.repeat(params, address, |address| unsafe {
            arch::prefetch(address, Prefetch::L2)
        });
    }

    #[inline(always)]
    fn repeat(&self, params: Params<TileParams>, mut address: u64, visit: impl Fn(u64)) {
        visit(address);
        // Comparing addresses keeps the loop from being unrolled, which costs registers.
        let last = address.wrapping_add_signed(self.repeat_span);
        while address != last {
            address = address.wrapping_add_signed(params.repeat.stride);
            visit(address);
        }
    }

    /// What the axes folded into `along` add to the source and shared offsets
    /// at the tile's index `at` on it.
    #[inline(always)]
    fn wrap(&self, params: Params<TileParams>, at: u32) -> (i64, u32) {
        let [src] = params.offsets(&params.wraps, (self.along.start as u32).wrapping_add(at));
        (src, src as u32 % CHUNK)
    }
}

/// Gives this thread its share of `0..count`.
#[inline(always)]
fn share(params: Params<TileParams>, count: u32, mut work: impl FnMut(u32)) {
    let mut item = arch::thread_index();
    while item < count {
        work(item);
        item += params.threads;
    }
}

/// Splits an address for a table entry.
#[inline(always)]
fn halves(address: u64) -> [u32; 2] {
    [address as u32, (address >> 32) as u32]
}

#[inline(always)]
fn joined(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << 32
}

/// Copies a tile of `WORD`-byte words with stores of up to `STORE` bytes.
///
/// # Safety
/// See the contract in the parent module.
#[inline(always)]
pub(super) unsafe fn copy<const WORD: usize, const STORE: usize>(
    ends: Ends,
    params: Params<TileParams>,
    block: u32,
) {
    let Ends { src, dst, .. } = ends;
    let [from, to] = params.offsets(&params.tiles, block);
    let first = src.wrapping_add_signed(from);
    let tile = Tile {
        src: first,
        dst: dst.wrapping_add_signed(to),
        shared: params.origin + first as u32 % CHUNK,
        along: Stretch::of(&params.along, block),
        across: Stretch::of(&params.across, block),
        repeat_span: match params.repeat.span {
            0 => 0,
            _ if params.repeat.pass.of(block) == params.repeat.last_pass => params.repeat.last_span,
            span => span,
        },
    };
    let span = [
        src.wrapping_add_signed(params.src_span[0]),
        src.wrapping_add_signed(params.src_span[1]),
    ];
    // SAFETY: no thread leaves early, so all reach the same barriers, and each step
    // reads only what the steps before its barrier wrote.
    unsafe {
        fetch::list_rows::<WORD>(params, &tile, span);
        arch::sync_block();
        arch::wait_for_earlier_kernels();
        fetch::start(params, &ends);
        store::list_rows::<WORD>(params, &tile);
        store::list_positions::<WORD, STORE>(params, &tile);
        if STORE == WORD && params.warm_step != 0 {
            arch::sync_block();
            store::warm_gaps::<WORD>(params, &tile);
        }
        arch::finish_fetches();
        arch::sync_block();
        if STORE == WORD {
            store::words::<WORD>(params, &ends, &tile);
        } else {
            store::packed::<WORD, STORE>(params, &ends, &tile);
        }
        store::edges::<WORD, STORE>(params, &ends, &tile);
    }
}
