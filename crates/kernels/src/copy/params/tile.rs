//! Parameters of the tile kernel.

use bytemuck::{Pod, Zeroable};

use super::{Digit, Divisor, Walk};

/// The bytes in one aligned read of the tile kernel.
pub const CHUNK: u32 = 16;
/// The least that the memory system reads or writes.
pub const SECTOR: u32 = 32;
/// The bytes of shared memory that describe one row of a tile.
pub const ROW_ENTRY: u32 = 16;
/// The bytes of shared memory that describe one position in a destination row.
pub const POSITION_ENTRY: u32 = 8;

/// An axis that tiles cover only in part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Cut {
    /// The axis's whole extent, low half first.
    pub extent: [u32; 2],
    /// Tile index to the tile's number along this axis.
    pub tile: Digit,
    /// Source row to its coordinate on this axis; zero if rows run along it.
    pub src_row: Digit,
    /// Indices from one tile to the next.
    pub step: u32,
    /// Indices that a tile loads: its step and its halo.
    pub reach: u32,
    /// The source stride if source rows run along this axis, else zero.
    pub run_stride: i32,
}

/// A broadcast axis along which a block repeats each store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Repeat {
    /// Its destination stride, a multiple of every store's size.
    pub stride: i64,
    /// From a tile's first store of a word to its last.
    pub span: i64,
    /// The same for the last tile along this axis.
    pub last_span: i64,
    /// Tile index to the tile's number along this axis.
    pub pass: Digit,
    /// The number of the last tile.
    pub last_pass: u32,
}

/// An exclusive-or that spreads the chunks of a tile over shared memory's banks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Swizzle {
    /// How far the choosing bits lie above the bits that they flip.
    pub shift: u32,
    /// The bits to flip; zero for no swizzle.
    pub mask: u32,
}

impl Swizzle {
    /// Leaves every offset as it is.
    pub const NONE: Self = Self { shift: 0, mask: 0 };
    /// Chunks trade places only within aligned spans of this many bytes.
    pub const SPAN: u32 = 128;

    /// The swizzle chosen by the three bits from `bit` up, where `bit >= 7`.
    pub const fn by_bit(bit: u32) -> Self {
        Self {
            shift: bit - CHUNK.ilog2(),
            mask: Self::SPAN - CHUNK,
        }
    }

    /// Where the byte at `offset` is kept.
    #[inline(always)]
    pub fn apply(self, offset: u32) -> u32 {
        offset ^ (offset.wrapping_shr(self.shift) & self.mask)
    }
}

/// How a block's threads share the rows of a table.
///
/// Work items run over `width` lanes, then the rows, then groups. An item takes
/// every `stride`-th piece of its row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Lanes {
    by_width: Divisor,
    by_rows: Divisor,
    width: u32,
    rows: u32,
    /// Pieces between one step of an item and its next.
    pub stride: u32,
    /// The number of work items.
    pub items: u32,
}

impl Lanes {
    /// Gives each of `rows` rows `groups` groups of `width` adjacent lanes.
    pub fn new(width: u32, rows: u32, groups: u32) -> Self {
        Self {
            by_width: Divisor::new(width),
            by_rows: Divisor::new(rows),
            width,
            rows,
            stride: width * groups,
            items: width * groups * rows,
        }
    }

    /// The row and first piece of a work item.
    #[inline(always)]
    pub fn place(&self, item: u32) -> (u32, u32) {
        let line = self.by_width.divide(item);
        let group = self.by_rows.divide(line);
        let row = line - group * self.rows;
        (row, item - line * self.width + group * self.width)
    }
}

/// [`TileParams::edges`]: some row starts or ends off a boundary of the edge mask.
pub const EDGES_AT_ENDS: u32 = 1;
/// [`TileParams::edges`]: so do the seams between tiles.
pub const EDGES_AT_SEAMS: u32 = 2;

/// Parameters of the tile kernel.
///
/// A tile is a box. On the source side it is a set of rows, each one stretch of
/// memory. On the destination side it is a set of rows of *positions*: the
/// fastest axes whole, then a stretch of the `along` axis. Shared offsets are
/// congruent to source addresses modulo [`CHUNK`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct TileParams {
    /// The first byte of the whole source and its end, from the source address.
    pub src_span: [i64; 2],
    /// The destination offset from one period of positions to the next.
    pub period_dst: i64,
    /// Where stores repeat.
    pub repeat: Repeat,
    /// The axis that ends a destination row.
    pub along: Cut,
    /// The other axis that is cut. It counts rows in the destination.
    pub across: Cut,
    /// Threads in a block.
    pub threads: u32,
    /// The shared offset of a tile's first element, less its address's phase.
    pub origin: u32,
    /// A source row's first byte and end, from its first element, cuts aside.
    pub src_run: [i32; 2],
    /// Positions for each index of `along`.
    pub inner: u32,
    /// Divides by `inner`.
    pub by_inner: Divisor,
    /// Positions after which the position table repeats.
    pub period: u32,
    /// Divides by `period`.
    pub by_period: Divisor,
    /// The shared offset from one period of positions to the next.
    pub period_shared: u32,
    /// Entries in the position table.
    pub table_len: u32,
    /// Seams between tiles move up to addresses with these bits clear.
    pub seam_mask: u32,
    /// A row's edges end at addresses with these bits clear.
    pub edge_mask: u32,
    /// The lanes that fetch a row start at a chunk whose number has these bits clear.
    pub fetch_lead: u32,
    /// Where rows need single-word stores: zero, or one of the `EDGES_` values.
    pub edges: u32,
    /// Whether to prefetch the sectors that the ends of gapless rows write in part.
    pub prefetches_ends: u32,
    /// In rows with gaps, positions this far apart are prefetched; zero for none.
    pub prefetch_step: u32,
    /// The shared offset of the source row table.
    pub src_table: u32,
    /// The shared offset of the destination row table.
    pub dst_table: u32,
    /// The shared offset of the position table.
    pub position_table: u32,
    /// Destination row to its coordinate on `across`.
    pub dst_row_across: Digit,
    /// Applies to every access to the tile's data.
    pub swizzle: Swizzle,
    /// How threads share the chunks of source rows.
    pub fetch: Lanes,
    /// How threads share the stores of destination rows.
    pub store: Lanes,
    /// Index on `along` to what it adds to the source offset beyond its first
    /// stride, where `along` stands for several axes.
    pub wraps: Walk<1, 6>,
    /// Position to destination and shared offsets.
    pub positions: Walk<2, 8>,
    /// Source row to source and shared offsets.
    pub src_rows: Walk<2, 8>,
    /// Destination row to destination and shared offsets.
    pub dst_rows: Walk<2, 8>,
    /// Tile index to destination and source offsets.
    pub tiles: Walk<2, 26>,
}

// Launches copy their parameters, so size is latency.
const _: () = assert!(size_of::<TileParams>() <= 2048);
