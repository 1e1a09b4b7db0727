//! The nanoseconds that the cost model charges for each thing that it counts.
//!
//! `benches/fit.py` writes the numbers, from the `sweep` benchmark's timings on an H100. Each
//! kernel has weights for traffic, then for instructions, then for the waits of one block.

super::cost::weights! {
    /// A byte on either side.
    DIRECT_BYTE = 3.12e-4;
    /// A source byte that is fetched again by another block.
    DIRECT_REREAD_BYTE = 1.29e-4;
    /// The same, more, where the source does not fit the cache.
    DIRECT_UNCACHED_REREAD_BYTE = 1.77e-5;
    /// A write to part of a sector that is not cached.
    DIRECT_COLD_PARTIAL_WRITE = 1.10e-3;
    /// A byte of an uncached destination with gaps.
    DIRECT_COLD_GAPPY_BYTE = 1.55e-4;
    /// A write to part of a sector.
    DIRECT_PARTIAL_WRITE = 2.12e-3;
    /// A run that a warp writes.
    DIRECT_WRITE = 4.09e-4;
    /// A run that a block reads, where the copy does not fit the cache.
    DIRECT_UNCACHED_READ = 3.26e-3;
    /// A word.
    DIRECT_WORD = 1.86e-4;
    /// A thread.
    DIRECT_THREAD = 2.38e-3;
    /// A word, for each axis past the second.
    DIRECT_TERM = 5.03e-4;
    /// A run that a warp reads.
    DIRECT_READ = 9.24e-4;
    /// Any block.
    DIRECT_BASE_WAIT = 6.72e2;
    /// A word of one thread.
    DIRECT_SLOT_WAIT = 1.33e1;
    /// The same, for each axis past the second.
    DIRECT_TERM_WAIT = 3.93e1;
    /// The same, for each run that its warp reads.
    DIRECT_READ_WAIT = 2.91e0;
    /// A run that a warp of the block reads or writes.
    DIRECT_RUN_WAIT = 6.06e-1;
    /// A byte of the block.
    DIRECT_BYTE_WAIT = 4.73e-2;

    /// A byte on either side.
    TILE_BYTE = 3.19e-4;
    /// A source byte that is fetched for alignment or for a halo.
    TILE_OVERREAD_BYTE = 1.47e-4;
    /// A source byte that is fetched again for a broadcast.
    TILE_REREAD_BYTE = 8.25e-5;
    /// A source row.
    TILE_SRC_ROW_READ = 1.29e-3;
    /// A run that the tiles in flight read together, if rows are not aligned.
    TILE_UNALIGNED_SRC_RUN = 6.07e-3;
    /// A run that they write together.
    TILE_DST_RUN = 4.50e-2;
    /// A write to part of a sector, over the bytes of the DRAM page that are in flight.
    TILE_SCATTERED_PARTIAL_WRITE = 3.59e1;
    /// A write to part of a sector.
    TILE_PARTIAL_WRITE = 3.42e-2;
    /// A short destination run that ends within an uncached sector.
    TILE_COLD_SHORT_RUN = 1.41e-2;
    /// The same, if that sector is prefetched.
    TILE_PREFETCHED_SHORT_RUN = 4.80e-3;
    /// A row edge that takes more than one store.
    TILE_NARROW_EDGE = 1.06e-2;
    /// A run within a row that has gaps.
    TILE_GAPPY_RUN = 4.55e-3;
    /// A byte of an uncached destination with gaps.
    TILE_COLD_GAPPY_BYTE = 1.48e-4;
    /// A write to part of a sector that is not cached.
    TILE_COLD_PARTIAL_WRITE = 1.13e-2;
    /// A byte stored between gaps.
    TILE_GAPPY_BYTE = 4.27e-4;
    /// A stored byte, for each store of one thread.
    TILE_BYTE_PER_STEP = 2.59e-6;
    /// A stored byte, for each byte of shared memory.
    TILE_BYTE_PER_SHARED_BYTE = 2.13e-10;
    /// A short destination run, times the root of the stores of one thread.
    TILE_SHORT_RUN_PER_ROOT_STEP = 2.88e-3;
    /// The same, for each byte that one thread stores.
    TILE_SHORT_RUN_PER_THREAD_BYTE = 7.29e-6;
    /// A thread.
    TILE_THREAD = 4.94e-3;
    /// A thread, for each tiled axis past the second.
    TILE_TERM = 1.88e-3;
    /// An entry of the source row table.
    TILE_SRC_ROW = 7.45e-3;
    /// An entry of the destination row table.
    TILE_DST_ROW = 5.34e-3;
    /// An entry of the position table.
    TILE_POSITION = 7.83e-4;
    /// A chunk that is fetched.
    TILE_CHUNK = 5.65e-4;
    /// A store.
    TILE_STORE = 7.19e-4;
    /// A word that is read from shared memory.
    TILE_GATHER = 2.08e-4;
    /// A lane that stores an edge.
    TILE_EDGE_LANE = 8.70e-4;
    /// A table entry that is read again.
    TILE_RELOAD = 1.43e-4;
    /// A gathered word that shares its bank with a neighbour's.
    TILE_SHARED_BANK = 5.96e-5;
    /// A table entry that is read again, more, if the table is long.
    TILE_LONG_RELOAD = 6.50e-5;
    /// A prefetch within a row.
    TILE_PREFETCH = 8.07e-5;
    /// A row whose ends are prefetched.
    TILE_END_PREFETCH = 1.14e-3;
    /// Any block.
    TILE_BASE_WAIT = 2.65e3;
    /// A word that one thread gathers.
    TILE_GATHER_WAIT = 1.19e1;
    /// A store of one thread.
    TILE_STORE_WAIT = 7.59e1;
    /// A chunk that one thread fetches.
    TILE_CHUNK_WAIT = 7.70e1;
    /// A table entry that one thread writes.
    TILE_TABLE_WAIT = 3.47e2;
    /// An edge word that one thread stores.
    TILE_EDGE_WAIT = 2.61e2;

    /// A byte on either side.
    SHUFFLE_BYTE = 3.25e-4;
    /// A source byte that another block fetches too.
    SHUFFLE_REREAD_BYTE = 1.70e-4;
    /// A byte that a store leaves out of its sectors.
    SHUFFLE_PARTIAL_BYTE = 1.25e-5;
    /// The same, more, where the copy does not fit the cache.
    SHUFFLE_COLD_PARTIAL_BYTE = 2.07e-5;
    /// A line's worth of bytes that stores leave out of their lines.
    SHUFFLE_PARTIAL_LINE = 2.00e-3;
    /// A line that a load touches.
    SHUFFLE_READ_LINE = 5.75e-4;
    /// A line that a store touches.
    SHUFFLE_WRITTEN_LINE = 2.34e-3;
    /// A line that a block reads, where the copy does not fit the cache.
    SHUFFLE_COLD_READ_LINE = 1.36e-3;
    /// A line that a store touches, likewise.
    SHUFFLE_COLD_WRITTEN_LINE = 3.54e-4;
    /// A run of the threads in flight, likewise.
    SHUFFLE_COLD_RUN = 1.50e-2;
    /// A thread.
    SHUFFLE_THREAD = 7.76e-4;
    /// A thread, for each axis past the second.
    SHUFFLE_TERM = 4.53e-4;
    /// A load or a store.
    SHUFFLE_ACCESS = 1.18e-4;
    /// A line that a store touches, on the busiest multiprocessor.
    SHUFFLE_STORED_LINE = 4.00e-3;
    /// The same for a load.
    SHUFFLE_LOADED_LINE = 4.00e-3;
    /// Any block.
    SHUFFLE_BASE_WAIT = 6.28e2;
    /// An axis past the second.
    SHUFFLE_TERM_WAIT = 1.12e2;
    /// A load or a store of one thread.
    SHUFFLE_ACCESS_WAIT = 5.00e0;
    /// A line that a block's loads and stores touch.
    SHUFFLE_LINE_WAIT = 8.47e-1;

    /// A byte on either side.
    MATRIX_BYTE = 3.01e-4;
    /// A source byte that another block fetches too.
    MATRIX_REREAD_BYTE = 1.01e-5;
    /// The same, more, where the copy does not fit the cache. So are all that are called cold.
    MATRIX_COLD_REREAD_BYTE = 4.13e-6;
    /// A line that a tile reads.
    MATRIX_READ_LINE = 3.19e-3;
    /// The same, cold.
    MATRIX_COLD_READ_LINE = 2.96e-4;
    /// A line that a store touches.
    MATRIX_WRITTEN_LINE = 5.45e-3;
    /// The same, cold.
    MATRIX_COLD_WRITTEN_LINE = 1.40e-4;
    /// A sector's worth of bytes that stores leave out of their sectors.
    MATRIX_PARTIAL_WRITE = 4.39e-3;
    /// The same, cold.
    MATRIX_COLD_PARTIAL_WRITE = 2.16e-4;
    /// A word at the edge of a row of chunks.
    MATRIX_EDGE_WORD = 9.67e-3;
    /// Such an edge, cold.
    MATRIX_COLD_EDGE = 5.77e-3;
    /// A destination run that ends within a sector, cold.
    MATRIX_COLD_END = 6.00e-2;
    /// A byte of a destination with gaps, cold.
    MATRIX_COLD_GAPPY_BYTE = 3.82e-4;
    /// A run that the tiles in flight write together, cold.
    MATRIX_COLD_DST_RUN = 6.92e-2;
    /// A run that they read together, cold.
    MATRIX_COLD_SRC_RUN = 4.15e-2;
    /// A thread.
    MATRIX_THREAD = 5.16e-4;
    /// The same, more, if it has tables and is not square.
    MATRIX_SHAPE = 3.00e-4;
    /// An entry of a table.
    MATRIX_ENTRY = 6.26e-4;
    /// The same, for each axis past the second.
    MATRIX_TERM = 5.83e-4;
    /// A thread that finds its own row.
    MATRIX_OWN_ROW = 1.68e-3;
    /// The same, for each axis of rows past the second.
    MATRIX_OWN_TERM = 1.36e-3;
    /// The same, if it looks up an index.
    MATRIX_OWN_LOOKUP = 1.22e-3;
    /// The same, if it loads its own scale and offset.
    MATRIX_OWN_FACTORS = 1.20e-3;
    /// A load.
    MATRIX_LOAD = 1.69e-4;
    /// The same, more, at a linear position.
    MATRIX_LINEAR_LOAD = 3.76e-5;
    /// A cell of a ragged row.
    MATRIX_RAGGED_CELL = 3.00e-4;
    /// A cell that is taken out of two loads.
    MATRIX_SHIFT = 2.39e-3;
    /// A word of a cell, in a warp that is at an end of a ragged row.
    MATRIX_END_STEP = 1.87e-4;
    /// The same, for each line that its warp touches.
    MATRIX_LOADED_LINE = 2.65e-5;
    /// The same, for each pass that its warp's bank conflicts add.
    MATRIX_LOAD_PASS = 8.01e-5;
    /// A chunk that is stored from shared memory.
    MATRIX_CHUNK = 1.50e-3;
    /// A word that is.
    MATRIX_SINGLE = 2.97e-4;
    /// The same, more, if the tile is not square.
    MATRIX_SHAPED_SINGLE = 5.00e-5;
    /// A step through the words of an edge.
    MATRIX_EDGE_STEP = 2.33e-4;
    /// A round of loads of one thread.
    MATRIX_ROUND = 2.59e-4;
    /// A cell that it packs and stores.
    MATRIX_CELL = 1.13e-4;
    /// A word that is converted.
    MATRIX_CONVERSION = 1.73e-4;
    /// An entry of the table of factors.
    MATRIX_FACTOR = 5.36e-3;
    /// A word that reads its own factors.
    MATRIX_FACTOR_READ = 2.06e-4;
    /// An entry that looks up indices.
    MATRIX_LOOKUP = 3.47e-3;
    /// A load of an indexed position, for each row that its block reads at once.
    MATRIX_INDEXED_LOAD = 3.82e-6;
    /// Any block.
    MATRIX_BASE_WAIT = 8.52e2;
    /// Tables before the loads, and the barrier between them.
    MATRIX_TABLE_WAIT = 2.93e1;
    /// Tables for a tile that is not square.
    MATRIX_SHAPE_WAIT = 1.50e2;
    /// A cell of a thread in a ragged row.
    MATRIX_RAGGED_WAIT = 2.00e1;
    /// A cell of a thread that is taken out of two loads.
    MATRIX_SHIFT_WAIT = 1.77e1;
    /// A word of a cell at an end of a ragged row.
    MATRIX_END_WAIT = 5.71e1;
    /// One that stores from shared memory.
    MATRIX_STAGE_WAIT = 9.19e1;
    /// An entry that one thread lists.
    MATRIX_ENTRY_WAIT = 1.41e2;
    /// The same, for each axis past the second.
    MATRIX_TERM_WAIT = 5.57e1;
    /// A cell of a thread.
    MATRIX_CELL_WAIT = 8.32e1;
    /// A round of loads.
    MATRIX_ROUND_WAIT = 9.89e1;
    /// A load of one thread.
    MATRIX_LOAD_WAIT = 3.32e1;
    /// A chunk that one thread stores.
    MATRIX_CHUNK_WAIT = 1.14e2;
    /// A word that one thread stores.
    MATRIX_SINGLE_WAIT = 1.98e0;
    /// A step of one thread through an edge.
    MATRIX_EDGE_WAIT = 3.49e0;
    /// A thread of the block.
    MATRIX_THREAD_WAIT = 3.04e-1;
    /// An entry of factors that one thread lists.
    MATRIX_FACTOR_WAIT = 3.97e2;
    /// An index that one thread looks up.
    MATRIX_LOOKUP_WAIT = 5.75e2;
    /// A line that the block's loads touch.
    MATRIX_LINE_WAIT = 2.98e-1;
}
