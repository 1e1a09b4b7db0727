//! The sizes at which the CPU back end changes its ways, and where each comes from.
//!
//! Each starts from a figure that x86-64 servers have in common: 32 KiB or more of L1, 1 MiB
//! or more of L2, and 4 KiB pages. Those marked *tuned* were then set by the benchmark's generated
//! cases on an AMD Zen 4, unless they name another. None decides whether a copy is right.

// Planning. A schedule takes microseconds to make, and a unit about a cycle to move.

/// Up to this many units, even a look in the cache would take longer than the copy. Tuned.
pub(super) const UNPLANNED_UNITS: usize = 128;
/// Up to this many, making a schedule would. Tuned.
pub(super) const UNSCHEDULED_UNITS: usize = 2048;
/// Copying this many bytes by quick plans takes about as long as making a good one. Tuned.
pub(super) const WORTH_PLANNING: usize = 32 << 10;
/// Less work than this is done before a second pipeline could be priced. It is [`ONE_TILE`].
pub(super) const WORTH_BUFFERS: usize = ONE_TILE;
/// Bundles multiply the pipelines to price, which less work than this does not repay. Tuned.
pub(super) const WORTH_BUNDLES: usize = 1 << 20;

// Tiles.

/// A copy of this many bytes is one tile: with its source, it about fills L1.
pub(super) const ONE_TILE: usize = 24 << 10;
/// The usual tile, whose two sides fit L1.
pub(super) const SMALL_TILE: usize = 16 << 10;
/// The largest tile. It, its two buffers and the next tile's lines fit L2.
pub(super) const LARGE_TILE: usize = 128 << 10;
/// From this size on a copy misses L2, so tiles grow until their runs are long.
pub(super) const BEYOND_L2: usize = 1 << 20;
/// A run of this many bytes amortises opening a row of DRAM. Tuned.
pub(super) const LONG_RUN: usize = 1024;
/// The destination's and the source's runs for streamed copies by vectors under a line, whose
/// kernels lose more by a tile that outgrows L1 than memory gains. Tuned on a Zen 3.
pub(super) const SHORTER_RUNS: [usize; 2] = [512, 256];
/// The same for conversions, whose tiles then start at half of [`LARGE_TILE`]. Tuned on a Zen 3.
pub(super) const CONVERTED_RUNS: [usize; 2] = [256, 512];
/// Memory serves runs with gaps under this nearly as it serves one run. Tuned.
pub(super) const NEAR_GAP: usize = 1024;
/// Rows at multiples of this stride fall in 4 of the 64 sets of L1, and evict each other.
pub(super) const ROUND_STRIDE: isize = 1024;
/// The sets of L1, which hold a page between them.
pub(super) const SETS: usize = 64;
/// So many lines in a set of 8 or 12 ways lose more than packing them costs. Tuned on a Zen 5.
pub(super) const CROWDED: usize = 16;

// Indices.

/// Slices that start less than this apart share most of their lines. Tuned on a Zen 2.
pub(super) const CLOSE_SLICES: usize = 48;
/// Under so many elements, a slice's permutation, or its conversion, takes longer to set up than
/// a pass through a buffer does. Tuned on a Zen 2.
pub(super) const SHORT_SLICES: [usize; 2] = [128, 2048];
/// The run that a tile aims for where indices pick single elements. Tuned on a Zen 2.
pub(super) const PICKED_RUN: usize = 8192;
/// From so many places on, a loop over them costs little beside its moves. Tuned on a Zen 2.
pub(super) const MANY_PLACES: usize = 256;

// Memory.

/// From this size on, asking for the next tile's lines gains more than it costs. Tuned.
pub(super) const WORTH_PREFETCHING: usize = 3 << 20;
/// Within a unit of this many bytes, half a page, the processor's own prefetcher keeps up.
pub(super) const SELF_PREFETCHING: usize = 2048;
/// From this size on, both sides no longer stay in the 32 MiB of L3 that one core reaches,
/// so stores may as well pass it. Tuned.
pub(super) const WORTH_STREAMING: usize = 12 << 20;
/// Two cache lines: the shortest run that has a whole one to stream wherever it starts.
pub(super) const LEAST_STREAMED: usize = 128;
/// From this size on, a unit is streamed straight from the source: joining it to its
/// neighbours in a buffer would spare few partial lines. Tuned.
pub(super) const STREAMED_ALONE: usize = 1024;
/// The lines that are asked for, and streamed, between two stretches of a kernel's work. Fewer
/// cost more steps, and more fill the core's queues. Tuned on a Zen 3.
pub(super) const LINES_AT_ONCE: usize = 8;
/// How far ahead a streamed row asks for its own source, in bytes. Tuned on a Zen 3.
pub(super) const READ_AHEAD: usize = 1024;
/// The lines of indexed slices that are asked for before their turn: what a core has under way.
pub(super) const LINES_AHEAD: usize = 64;
/// From this many bytes on, a page, a call of `memset` costs little beside its work.
pub(super) const SYSTEM_FILL: usize = 4096;

// Threads.

/// A thread takes this many bytes at least: tens of microseconds, which is what waking it costs.
pub(super) const LEAST_SHARE: usize = 512 << 10;
