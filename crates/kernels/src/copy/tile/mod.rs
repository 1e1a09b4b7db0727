//! Moves one tile for each block through shared memory.
//!
//! The block lists the tile's source rows, fetches them in aligned chunks, and
//! lists its destination rows and positions while those are in flight. Threads
//! then gather words from shared memory and store them packed. The tables spare
//! each access the index arithmetic, and nothing is uploaded for them.

mod fetch;
mod store;

use crate::copy::params::{CHUNK, Cut, TileParams};

use crate::arch::{self, Word};
use crate::copy::registers::joined;
use crate::copy::{Arguments, Kernel, Operands, Width};
use crate::hint::Prefetch;

/// Where this block's tile lies.
struct Tile {
    word: Width,
    /// The words in a store, as a width.
    packing: Width,
    dst: u64,
    src: u64,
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
    /// Whether a store holds several words.
    #[inline(always)]
    fn packs(&self) -> bool {
        self.packing.bytes() > 1
    }

    /// Stores `word` at `address`, and at each of its repeats.
    ///
    /// # Safety
    /// The tile must own the aligned bytes at `address`, and give them to this thread.
    #[inline(always)]
    unsafe fn store<const BYTES: usize>(
        &self,
        params: Arguments<TileParams>,
        operands: &Operands,
        address: u64,
        word: Word,
    ) {
        // SAFETY: the tile owns these bytes, and so the same bytes of each repeat.
        self.repeat(params, address, |address| unsafe {
            operands.store::<BYTES>(address, word)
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
    unsafe fn prefetch(&self, params: Arguments<TileParams>, address: u64) {
        // SAFETY: the tile owns this byte, and so the same byte of each repeat.
        self.repeat(params, address, |address| unsafe {
            arch::prefetch(address, Prefetch::L2)
        });
    }

    #[inline(always)]
    fn repeat(&self, params: Arguments<TileParams>, mut address: u64, visit: impl Fn(u64)) {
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
    fn wrap(&self, params: Arguments<TileParams>, at: u32) -> (i64, u32) {
        let [src] = params.offsets(|it| &it.wraps, (self.along.start as u32).wrapping_add(at));
        (src, src as u32 % CHUNK)
    }
}

/// Copies a tile.
///
/// # Safety
/// See the contract in the parent module.
#[inline(always)]
pub(super) unsafe fn copy(
    kernel: Kernel,
    operands: Operands,
    params: Arguments<TileParams>,
    block: u32,
) {
    let Operands { dst, src, .. } = operands;
    let [to, from] = params.offsets(|it| &it.tiles, block);
    let first = src.wrapping_add_signed(from);
    let tile = Tile {
        word: kernel.word,
        packing: Width(kernel.store.0.wrapping_sub(kernel.word.0)),
        dst: dst.wrapping_add_signed(to),
        src: first,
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
        fetch::list_rows(params, &tile, span);
        arch::sync_block();
        arch::wait_for_earlier_kernels();
        fetch::start(params, &operands);
        store::list_rows(params, &tile);
        store::list_positions(params, &tile);
        if !tile.packs() && params.prefetch_step != 0 {
            arch::sync_block();
            store::prefetch_gaps(params, &tile);
        }
        arch::finish_fetches();
        arch::sync_block();
        match (kernel.word.bytes(), kernel.store.bytes()) {
            (1, 8) => store::packed::<1, 8>(params, &operands, &tile),
            (1, 16) => store::packed::<1, 16>(params, &operands, &tile),
            (2, 16) => store::packed::<2, 16>(params, &operands, &tile),
            (4, 16) => store::packed::<4, 16>(params, &operands, &tile),
            (8, 16) => store::packed::<8, 16>(params, &operands, &tile),
            _ => store::words(params, &operands, &tile),
        }
        store::edges(params, &operands, &tile);
    }
}
