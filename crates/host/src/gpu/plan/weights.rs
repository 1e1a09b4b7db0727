//! The nanoseconds that the cost model charges for each thing that it counts.
//!
//! `benches/fit.py` writes the numbers, from the `sweep` benchmark's timings on an H100. Each
//! kernel has weights for traffic, then for instructions, then for the waits of one block.

super::cost::weights! {
    /// A byte on either side.
    DIRECT_BYTE = 3.15e-4;
    /// A source byte that is fetched again by another block.
    DIRECT_REREAD_BYTE = 1.19e-4;
    /// The same, more, where the source does not fit the cache.
    DIRECT_UNCACHED_REREAD_BYTE = 2.12e-5;
    /// A write to part of a sector that is not cached.
    DIRECT_COLD_PARTIAL_WRITE = 1.13e-3;
    /// A byte of an uncached destination with gaps.
    DIRECT_COLD_GAPPY_BYTE = 1.52e-4;
    /// A write to part of a sector.
    DIRECT_PARTIAL_WRITE = 1.86e-3;
    /// A run that a warp writes.
    DIRECT_WRITE = 3.84e-4;
    /// A run that a block reads, where the copy does not fit the cache.
    DIRECT_UNCACHED_READ = 4.12e-3;
    /// A word.
    DIRECT_WORD = 2.01e-4;
    /// A thread.
    DIRECT_THREAD = 2.03e-3;
    /// A word, for each axis past the second.
    DIRECT_TERM = 5.90e-4;
    /// A run that a warp reads.
    DIRECT_READ = 9.65e-4;
    /// Any block.
    DIRECT_BASE_WAIT = 6.63e2;
    /// A word of one thread.
    DIRECT_SLOT_WAIT = 1.68e1;
    /// The same, for each axis past the second.
    DIRECT_TERM_WAIT = 3.67e1;
    /// The same, for each run that its warp reads.
    DIRECT_READ_WAIT = 3.06e0;
    /// A run that a warp of the block reads or writes.
    DIRECT_RUN_WAIT = 5.74e-1;
    /// A byte of the block.
    DIRECT_BYTE_WAIT = 5.66e-2;

    /// A byte on either side.
    TILE_BYTE = 3.22e-4;
    /// A source byte that is fetched for alignment or for a halo.
    TILE_OVERREAD_BYTE = 1.47e-4;
    /// A source byte that is fetched again for a broadcast.
    TILE_REREAD_BYTE = 8.07e-5;
    /// A source row.
    TILE_SRC_ROW_READ = 9.07e-4;
    /// A run that the tiles in flight read together, if rows are not aligned.
    TILE_UNALIGNED_SRC_RUN = 5.40e-3;
    /// A run that they write together.
    TILE_DST_RUN = 4.43e-2;
    /// A write to part of a sector, over the bytes of the DRAM page that are in flight.
    TILE_SCATTERED_PARTIAL_WRITE = 3.60e1;
    /// A write to part of a sector.
    TILE_PARTIAL_WRITE = 3.54e-2;
    /// A short destination run that ends within an uncached sector.
    TILE_COLD_SHORT_RUN = 1.33e-2;
    /// The same, if that sector is prefetched.
    TILE_PREFETCHED_SHORT_RUN = 4.29e-3;
    /// A row edge that takes more than one store.
    TILE_NARROW_EDGE = 8.92e-3;
    /// A run within a row that has gaps.
    TILE_GAPPY_RUN = 5.29e-3;
    /// A byte of an uncached destination with gaps.
    TILE_COLD_GAPPY_BYTE = 1.56e-4;
    /// A write to part of a sector that is not cached.
    TILE_COLD_PARTIAL_WRITE = 1.42e-2;
    /// A byte stored between gaps.
    TILE_GAPPY_BYTE = 4.31e-4;
    /// A stored byte, for each store of one thread.
    TILE_BYTE_PER_STEP = 2.43e-6;
    /// A stored byte, for each byte of shared memory.
    TILE_BYTE_PER_SHARED_BYTE = 3.07e-10;
    /// A short destination run, times the root of the stores of one thread.
    TILE_SHORT_RUN_PER_ROOT_STEP = 3.19e-3;
    /// The same, for each byte that one thread stores.
    TILE_SHORT_RUN_PER_THREAD_BYTE = 7.06e-6;
    /// A thread.
    TILE_THREAD = 5.12e-3;
    /// A thread, for each tiled axis past the second.
    TILE_TERM = 1.68e-3;
    /// An entry of the source row table.
    TILE_SRC_ROW = 8.19e-3;
    /// An entry of the destination row table.
    TILE_DST_ROW = 6.92e-3;
    /// An entry of the position table.
    TILE_POSITION = 1.11e-3;
    /// A chunk that is fetched.
    TILE_CHUNK = 5.57e-4;
    /// A store.
    TILE_STORE = 7.27e-4;
    /// A word that is read from shared memory.
    TILE_GATHER = 2.16e-4;
    /// A lane that stores an edge.
    TILE_EDGE_LANE = 9.23e-4;
    /// A table entry that is read again.
    TILE_RELOAD = 1.24e-4;
    /// A gathered word that shares its bank with a neighbour's.
    TILE_SHARED_BANK = 6.02e-5;
    /// A table entry that is read again, more, if the table is long.
    TILE_LONG_RELOAD = 7.09e-5;
    /// A prefetch within a row.
    TILE_PREFETCH = 8.07e-5;
    /// A row whose ends are prefetched.
    TILE_END_PREFETCH = 1.25e-3;
    /// Any block.
    TILE_BASE_WAIT = 2.71e3;
    /// A word that one thread gathers.
    TILE_GATHER_WAIT = 1.02e1;
    /// A store of one thread.
    TILE_STORE_WAIT = 7.31e1;
    /// A chunk that one thread fetches.
    TILE_CHUNK_WAIT = 8.56e1;
    /// A table entry that one thread writes.
    TILE_TABLE_WAIT = 3.49e2;
    /// An edge word that one thread stores.
    TILE_EDGE_WAIT = 2.68e2;

    /// A byte on either side.
    SHUFFLE_BYTE = 3.26e-4;
    /// A source byte that another block fetches too.
    SHUFFLE_REREAD_BYTE = 1.84e-4;
    /// A byte that a store leaves out of its sectors.
    SHUFFLE_PARTIAL_BYTE = 2.18e-5;
    /// The same, more, where the copy does not fit the cache.
    SHUFFLE_COLD_PARTIAL_BYTE = 3.63e-5;
    /// A line that a load touches.
    SHUFFLE_READ_LINE = 5.22e-4;
    /// A line that a store touches.
    SHUFFLE_WRITTEN_LINE = 2.50e-3;
    /// A line that a block reads, where the copy does not fit the cache.
    SHUFFLE_COLD_READ_LINE = 1.30e-3;
    /// A line that a store touches, likewise.
    SHUFFLE_COLD_WRITTEN_LINE = 4.37e-4;
    /// A run of the threads in flight, likewise.
    SHUFFLE_COLD_RUN = 1.51e-2;
    /// A thread.
    SHUFFLE_THREAD = 8.87e-4;
    /// A thread, for each axis past the second.
    SHUFFLE_TERM = 4.35e-4;
    /// A load or a store.
    SHUFFLE_ACCESS = 1.26e-4;
    /// Any block.
    SHUFFLE_BASE_WAIT = 6.03e2;
    /// An axis past the second.
    SHUFFLE_TERM_WAIT = 1.18e2;
    /// A line that a block's loads and stores touch.
    SHUFFLE_LINE_WAIT = 8.37e-1;

    /// A byte on either side.
    MATRIX_BYTE = 2.96e-4;
    /// A source byte that another block fetches too.
    MATRIX_REREAD_BYTE = 1.58e-5;
    /// The same, more, where the copy does not fit the cache. So are all that are called cold.
    MATRIX_COLD_REREAD_BYTE = 5.67e-6;
    /// A line that a tile reads.
    MATRIX_READ_LINE = 3.22e-3;
    /// The same, cold.
    MATRIX_COLD_READ_LINE = 3.65e-4;
    /// A line that a store touches.
    MATRIX_WRITTEN_LINE = 6.57e-3;
    /// The same, cold.
    MATRIX_COLD_WRITTEN_LINE = 1.77e-4;
    /// A sector's worth of bytes that stores leave out of their sectors.
    MATRIX_PARTIAL_WRITE = 3.57e-3;
    /// The same, cold.
    MATRIX_COLD_PARTIAL_WRITE = 2.92e-4;
    /// A word at the edge of a row of chunks.
    MATRIX_EDGE_WORD = 1.01e-2;
    /// Such an edge, cold.
    MATRIX_COLD_EDGE = 7.58e-3;
    /// A destination run that ends within a sector, cold.
    MATRIX_COLD_END = 5.94e-2;
    /// A byte of a destination with gaps, cold.
    MATRIX_COLD_GAPPY_BYTE = 3.90e-4;
    /// A run that the tiles in flight write together, cold.
    MATRIX_COLD_DST_RUN = 6.83e-2;
    /// A run that they read together, cold.
    MATRIX_COLD_SRC_RUN = 3.98e-2;
    /// A thread.
    MATRIX_THREAD = 6.70e-4;
    /// An entry of a table.
    MATRIX_ENTRY = 6.50e-4;
    /// The same, for each axis past the second.
    MATRIX_TERM = 5.88e-4;
    /// A thread that finds its own row.
    MATRIX_OWN_ROW = 1.27e-3;
    /// The same, for each axis of rows past the second.
    MATRIX_OWN_TERM = 1.33e-3;
    /// The same, if it looks up an index.
    MATRIX_OWN_LOOKUP = 1.08e-3;
    /// The same, if it loads its own scale and offset.
    MATRIX_OWN_FACTORS = 1.38e-3;
    /// A load.
    MATRIX_LOAD = 1.41e-4;
    /// The same, more, at a linear position.
    MATRIX_LINEAR_LOAD = 4.52e-5;
    /// A cell that is taken out of two loads.
    MATRIX_SHIFT = 2.42e-3;
    /// A word of a cell, in a warp that is at an end of a ragged row.
    MATRIX_END_STEP = 2.21e-4;
    /// The same, for each line that its warp touches.
    MATRIX_LOADED_LINE = 3.05e-5;
    /// The same, for each pass that its warp's bank conflicts add.
    MATRIX_LOAD_PASS = 8.87e-5;
    /// A chunk that is stored from shared memory.
    MATRIX_CHUNK = 1.47e-3;
    /// A word that is.
    MATRIX_SINGLE = 2.89e-4;
    /// A step through the words of an edge.
    MATRIX_EDGE_STEP = 2.08e-4;
    /// A round of loads of one thread.
    MATRIX_ROUND = 2.45e-4;
    /// A cell that it packs and stores.
    MATRIX_CELL = 1.30e-4;
    /// A word that is converted.
    MATRIX_CONVERSION = 1.99e-4;
    /// An entry of the table of factors.
    MATRIX_FACTOR = 5.45e-3;
    /// A word that reads its own factors.
    MATRIX_FACTOR_READ = 2.69e-4;
    /// An entry that looks up indices.
    MATRIX_LOOKUP = 3.53e-3;
    /// A load of an indexed position, for each row that its block reads at once.
    MATRIX_INDEXED_LOAD = 6.17e-6;
    /// Any block.
    MATRIX_BASE_WAIT = 8.62e2;
    /// Tables before the loads, and the barrier between them.
    MATRIX_TABLE_WAIT = 4.76e1;
    /// A cell of a thread that is taken out of two loads.
    MATRIX_SHIFT_WAIT = 2.18e1;
    /// A word of a cell at an end of a ragged row.
    MATRIX_END_WAIT = 5.27e1;
    /// One that stores from shared memory.
    MATRIX_STAGE_WAIT = 9.02e1;
    /// An entry that one thread lists.
    MATRIX_ENTRY_WAIT = 1.24e2;
    /// The same, for each axis past the second.
    MATRIX_TERM_WAIT = 5.34e1;
    /// A cell of a thread.
    MATRIX_CELL_WAIT = 7.74e1;
    /// A round of loads.
    MATRIX_ROUND_WAIT = 1.02e2;
    /// A load of one thread.
    MATRIX_LOAD_WAIT = 3.88e1;
    /// A chunk that one thread stores.
    MATRIX_CHUNK_WAIT = 1.19e2;
    /// A word that one thread stores.
    MATRIX_SINGLE_WAIT = 2.62e0;
    /// A step of one thread through an edge.
    MATRIX_EDGE_WAIT = 3.73e0;
    /// A thread of the block.
    MATRIX_THREAD_WAIT = 3.83e-1;
    /// An entry of factors that one thread lists.
    MATRIX_FACTOR_WAIT = 4.36e2;
    /// An index that one thread looks up.
    MATRIX_LOOKUP_WAIT = 6.56e2;
    /// A line that the block's loads touch.
    MATRIX_LINE_WAIT = 9.78e-2;
}
