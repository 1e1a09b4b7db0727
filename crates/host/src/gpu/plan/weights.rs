//! The nanoseconds that the cost model charges for each thing that it counts.
//!
//! `benches/fit.py` writes the numbers, from the `sweep` benchmark's timings on an H100. Each
//! kernel has weights for traffic, then for instructions, then for the waits of one block.

super::cost::weights! {
    /// A byte on either side.
    DIRECT_BYTE = 3.12e-4;
    /// A source byte that is fetched again by another block.
    DIRECT_REREAD_BYTE = 3.25e-5;
    /// The same, more, where the source does not fit the cache.
    DIRECT_UNCACHED_REREAD_BYTE = 2.53e-5;
    /// A write to part of a sector that is not cached.
    DIRECT_COLD_PARTIAL_WRITE = 1.55e-3;
    /// A byte of an uncached destination with gaps.
    DIRECT_COLD_GAPPY_BYTE = 4.27e-4;
    /// A write to part of a sector.
    DIRECT_PARTIAL_WRITE = 1.87e-3;
    /// A run that a warp writes.
    DIRECT_WRITE = 3.68e-4;
    /// A run that a block reads, where the copy does not fit the cache.
    DIRECT_UNCACHED_READ = 1.16e-2;
    /// A word.
    DIRECT_WORD = 7.44e-4;
    /// A thread.
    DIRECT_THREAD = 1.39e-3;
    /// A word, for each axis past the second.
    DIRECT_TERM = 4.96e-4;
    /// A run that a warp reads.
    DIRECT_READ = 9.26e-4;
    /// Any block.
    DIRECT_BASE_WAIT = 1.84e2;
    /// A word of one thread.
    DIRECT_SLOT_WAIT = 2.26e2;
    /// The same, for each axis past the second.
    DIRECT_TERM_WAIT = 3.03e1;
    /// The same, for each run that its warp reads.
    DIRECT_READ_WAIT = 2.70e0;

    /// A byte on either side.
    TILE_BYTE = 3.26e-4;
    /// A source byte that is fetched for alignment or for a halo.
    TILE_OVERREAD_BYTE = 8.83e-5;
    /// A source byte that is fetched again for a broadcast.
    TILE_REREAD_BYTE = 6.54e-5;
    /// A source row.
    TILE_SRC_ROW_READ = 2.55e-3;
    /// A run that the tiles in flight read together, if rows are not aligned.
    TILE_UNALIGNED_SRC_RUN = 8.67e-3;
    /// A run that they write together.
    TILE_DST_RUN = 5.79e-2;
    /// A write to part of a sector, over the bytes of the DRAM page that are in flight.
    TILE_SCATTERED_PARTIAL_WRITE = 2.29e1;
    /// A write to part of a sector.
    TILE_PARTIAL_WRITE = 2.49e-2;
    /// A short destination run that ends within an uncached sector.
    TILE_COLD_SHORT_RUN = 1.05e-2;
    /// The same, if that sector is prefetched.
    TILE_PREFETCHED_SHORT_RUN = 3.37e-3;
    /// A row edge that takes more than one store.
    TILE_NARROW_EDGE = 3.83e-3;
    /// A run within a row that has gaps.
    TILE_GAPPY_RUN = 8.62e-3;
    /// A byte of an uncached destination with gaps.
    TILE_COLD_GAPPY_BYTE = 1.59e-4;
    /// A write to part of a sector that is not cached.
    TILE_COLD_PARTIAL_WRITE = 1.79e-2;
    /// A byte stored between gaps.
    TILE_GAPPY_BYTE = 5.14e-4;
    /// A stored byte, for each store of one thread.
    TILE_BYTE_PER_STEP = 1.58e-6;
    /// A stored byte, for each byte of shared memory.
    TILE_BYTE_PER_SHARED_BYTE = 2.81e-10;
    /// A short destination run, times the root of the stores of one thread.
    TILE_SHORT_RUN_PER_ROOT_STEP = 3.95e-3;
    /// The same, for each byte that one thread stores.
    TILE_SHORT_RUN_PER_THREAD_BYTE = 6.18e-6;
    /// A thread.
    TILE_THREAD = 7.49e-3;
    /// A thread, for each tiled axis past the second.
    TILE_TERM = 1.22e-3;
    /// An entry of the source row table.
    TILE_SRC_ROW = 1.05e-2;
    /// An entry of the destination row table.
    TILE_DST_ROW = 7.81e-3;
    /// An entry of the position table.
    TILE_POSITION = 2.53e-3;
    /// A chunk that is fetched.
    TILE_CHUNK = 8.78e-4;
    /// A store.
    TILE_STORE = 9.04e-4;
    /// A word that is read from shared memory.
    TILE_GATHER = 1.08e-4;
    /// A lane that stores an edge.
    TILE_EDGE_LANE = 2.28e-3;
    /// A table entry that is read again.
    TILE_RELOAD = 8.85e-5;
    /// A gathered word that shares its bank with a neighbour's.
    TILE_SHARED_BANK = 9.79e-5;
    /// A table entry that is read again, more, if the table is long.
    TILE_LONG_RELOAD = 7.18e-5;
    /// A prefetch within a row.
    TILE_PREFETCH = 9.08e-5;
    /// A row whose ends are prefetched.
    TILE_END_PREFETCH = 1.92e-3;
    /// Any block.
    TILE_BASE_WAIT = 2.03e3;
    /// A word that one thread gathers.
    TILE_GATHER_WAIT = 2.25e1;
    /// A store of one thread.
    TILE_STORE_WAIT = 6.06e1;
    /// A chunk that one thread fetches.
    TILE_CHUNK_WAIT = 8.03e1;
    /// A table entry that one thread writes.
    TILE_TABLE_WAIT = 2.69e2;
    /// An edge word that one thread stores.
    TILE_EDGE_WAIT = 2.87e2;

    /// A byte on either side.
    SHUFFLE_BYTE = 3.0e-4;
    /// A source byte that another block fetches too.
    SHUFFLE_REREAD_BYTE = 1e-4;
    /// A byte that a store leaves out of its sectors.
    SHUFFLE_PARTIAL_BYTE = 1e-4;
    /// The same, more, where the copy does not fit the cache.
    SHUFFLE_COLD_PARTIAL_BYTE = 1e-4;
    /// A line that a load touches.
    SHUFFLE_READ_LINE = 1e-3;
    /// A line that a store touches.
    SHUFFLE_WRITTEN_LINE = 2e-3;
    /// A line that a block reads, where the copy does not fit the cache.
    SHUFFLE_COLD_READ_LINE = 2e-3;
    /// A line that a store touches, likewise.
    SHUFFLE_COLD_WRITTEN_LINE = 2e-3;
    /// A run of the threads in flight, likewise.
    SHUFFLE_COLD_RUN = 5e-2;
    /// A thread.
    SHUFFLE_THREAD = 2e-3;
    /// A thread, for each axis past the second.
    SHUFFLE_TERM = 5e-4;
    /// A load or a store.
    SHUFFLE_ACCESS = 2e-4;
    /// Any block.
    SHUFFLE_BASE_WAIT = 4.3e2;
    /// An axis past the second.
    SHUFFLE_TERM_WAIT = 3e1;
    /// A line that a block's loads and stores touch.
    SHUFFLE_LINE_WAIT = 3e-1;

    /// A byte on either side.
    MATRIX_BYTE = 3.0e-4;
    /// A source byte that another block fetches too.
    MATRIX_REREAD_BYTE = 1e-4;
    /// The same, more, where the copy does not fit the cache. So are all that are called cold.
    MATRIX_COLD_REREAD_BYTE = 5e-5;
    /// A line that a tile reads.
    MATRIX_READ_LINE = 1e-3;
    /// The same, cold.
    MATRIX_COLD_READ_LINE = 2e-3;
    /// A line that a store touches.
    MATRIX_WRITTEN_LINE = 2e-3;
    /// The same, cold.
    MATRIX_COLD_WRITTEN_LINE = 2e-3;
    /// A sector's worth of bytes that stores leave out of their sectors.
    MATRIX_PARTIAL_WRITE = 3e-3;
    /// The same, cold.
    MATRIX_COLD_PARTIAL_WRITE = 5e-3;
    /// A word at the edge of a row of chunks.
    MATRIX_EDGE_WORD = 2e-3;
    /// Such an edge, cold.
    MATRIX_COLD_EDGE = 3e-2;
    /// A destination run that ends within a sector, cold.
    MATRIX_COLD_END = 3e-2;
    /// A byte of a destination with gaps, cold.
    MATRIX_COLD_GAPPY_BYTE = 4e-4;
    /// A run that the tiles in flight write together, cold.
    MATRIX_COLD_DST_RUN = 5e-2;
    /// A run that they read together, cold.
    MATRIX_COLD_SRC_RUN = 2e-2;
    /// A thread.
    MATRIX_THREAD = 2.5e-3;
    /// An entry of a table.
    MATRIX_ENTRY = 1e-3;
    /// The same, for each axis past the second.
    MATRIX_TERM = 4e-4;
    /// A load.
    MATRIX_LOAD = 1.6e-4;
    /// The same, for each line that its warp touches.
    MATRIX_LOADED_LINE = 3e-5;
    /// The same, for each pass that its warp's bank conflicts add.
    MATRIX_LOAD_PASS = 8e-5;
    /// A chunk that is stored from shared memory.
    MATRIX_CHUNK = 2e-3;
    /// A word that is.
    MATRIX_SINGLE = 4e-4;
    /// A step through the words of an edge.
    MATRIX_EDGE_STEP = 2e-4;
    /// Any block.
    MATRIX_BASE_WAIT = 3e2;
    /// One that stores from shared memory.
    MATRIX_STAGE_WAIT = 8e1;
    /// An entry that one thread lists.
    MATRIX_ENTRY_WAIT = 6e1;
    /// The same, for each axis past the second.
    MATRIX_TERM_WAIT = 3e1;
    /// A round of loads.
    MATRIX_ROUND_WAIT = 3e2;
    /// A load of one thread.
    MATRIX_LOAD_WAIT = 5e0;
    /// A chunk that one thread stores.
    MATRIX_CHUNK_WAIT = 7e1;
    /// A word that one thread stores.
    MATRIX_SINGLE_WAIT = 1.5e1;
    /// A step of one thread through an edge.
    MATRIX_EDGE_WAIT = 1e1;
    /// A thread of the block.
    MATRIX_THREAD_WAIT = 1e-1;
}
