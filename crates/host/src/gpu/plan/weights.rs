//! The nanoseconds that the cost model charges for each thing that it counts.
//!
//! `benches/fit.py` writes the numbers, from the `sweep` benchmark's timings on an H100. Each
//! kernel has weights for traffic, then for instructions, then for the waits of one block.

super::cost::weights! {
    /// A byte on either side.
    DIRECT_BYTE = 3.04e-4;
    /// A source byte that is fetched again by another block.
    DIRECT_REREAD_BYTE = 2.09e-4;
    /// The same, more, where the source does not fit the cache.
    DIRECT_UNCACHED_REREAD_BYTE = 1.12e-5;
    /// A write to part of a sector that is not cached.
    DIRECT_COLD_PARTIAL_WRITE = 2.93e-4;
    /// A byte of an uncached destination with gaps.
    DIRECT_COLD_GAPPY_BYTE = 1.77e-4;
    /// A write to part of a sector.
    DIRECT_PARTIAL_WRITE = 3.88e-4;
    /// A run that a warp writes.
    DIRECT_WRITE = 3.41e-4;
    /// A run that a block reads, where the copy does not fit the cache.
    DIRECT_UNCACHED_READ = 2.00e-3;
    /// A word.
    DIRECT_WORD = 4.44e-4;
    /// A thread.
    DIRECT_THREAD = 1.55e-3;
    /// A word, for each axis past the second.
    DIRECT_TERM = 6.10e-4;
    /// A run that a warp reads.
    DIRECT_READ = 2.37e-4;
    /// Any block.
    DIRECT_BASE_WAIT = 5.42e2;
    /// A word of one thread.
    DIRECT_SLOT_WAIT = 8.02e1;
    /// The same, for each axis past the second.
    DIRECT_TERM_WAIT = 5.81e1;
    /// The same, for each run that its warp reads.
    DIRECT_READ_WAIT = 2.31e0;
    /// A run that a warp of the block reads or writes.
    DIRECT_RUN_WAIT = 1.46e-1;
    /// A byte of the block.
    DIRECT_BYTE_WAIT = 3.46e-2;

    /// A byte on either side.
    TILE_BYTE = 3.08e-4;
    /// A source byte that is fetched for alignment or for a halo.
    TILE_OVERREAD_BYTE = 5.60e-5;
    /// A source byte that is fetched again for a broadcast.
    TILE_REREAD_BYTE = 7.17e-5;
    /// A source row.
    TILE_SRC_ROW_READ = 6.99e-4;
    /// A run that the tiles in flight read together, if rows are not aligned.
    TILE_UNALIGNED_SRC_RUN = 1.09e-2;
    /// A run that they write together.
    TILE_DST_RUN = 3.56e-2;
    /// A write to part of a sector, over the bytes of the DRAM page that are in flight.
    TILE_SCATTERED_PARTIAL_WRITE = 4.06e1;
    /// A write to part of a sector.
    TILE_PARTIAL_WRITE = 2.03e-2;
    /// A short destination run that ends within an uncached sector.
    TILE_COLD_SHORT_RUN = 2.84e-2;
    /// The same, if that sector is prefetched.
    TILE_PREFETCHED_SHORT_RUN = 1.30e-2;
    /// A row edge that takes more than one store.
    TILE_NARROW_EDGE = 8.06e-3;
    /// A run within a row that has gaps.
    TILE_GAPPY_RUN = 1.95e-3;
    /// A byte of an uncached destination with gaps.
    TILE_COLD_GAPPY_BYTE = 1.41e-4;
    /// A write to part of a sector that is not cached.
    TILE_COLD_PARTIAL_WRITE = 5.41e-3;
    /// A byte stored between gaps.
    TILE_GAPPY_BYTE = 1.95e-4;
    /// A stored byte, for each store of one thread.
    TILE_BYTE_PER_STEP = 7.56e-6;
    /// A stored byte, for each byte of shared memory.
    TILE_BYTE_PER_SHARED_BYTE = 1.07e-10;
    /// A short destination run, times the root of the stores of one thread.
    TILE_SHORT_RUN_PER_ROOT_STEP = 5.03e-3;
    /// The same, for each byte that one thread stores.
    TILE_SHORT_RUN_PER_THREAD_BYTE = 8.69e-6;
    /// A thread.
    TILE_THREAD = 6.46e-3;
    /// A thread, for each tiled axis past the second.
    TILE_TERM = 7.51e-4;
    /// An entry of the source row table.
    TILE_SRC_ROW = 1.05e-2;
    /// An entry of the destination row table.
    TILE_DST_ROW = 2.42e-3;
    /// An entry of the position table.
    TILE_POSITION = 3.52e-4;
    /// A chunk that is fetched.
    TILE_CHUNK = 1.08e-3;
    /// A store.
    TILE_STORE = 2.83e-4;
    /// A word that is read from shared memory.
    TILE_GATHER = 2.91e-4;
    /// A lane that stores an edge.
    TILE_EDGE_LANE = 3.03e-4;
    /// A table entry that is read again.
    TILE_RELOAD = 2.52e-5;
    /// A gathered word that shares its bank with a neighbour's.
    TILE_SHARED_BANK = 4.10e-5;
    /// A table entry that is read again, more, if the table is long.
    TILE_LONG_RELOAD = 3.74e-5;
    /// A prefetch within a row.
    TILE_PREFETCH = 8.90e-5;
    /// A row whose ends are prefetched.
    TILE_END_PREFETCH = 1.59e-3;
    /// Any block.
    TILE_BASE_WAIT = 2.53e3;
    /// A word that one thread gathers.
    TILE_GATHER_WAIT = 4.44e0;
    /// A store of one thread.
    TILE_STORE_WAIT = 9.24e1;
    /// A chunk that one thread fetches.
    TILE_CHUNK_WAIT = 9.01e1;
    /// A table entry that one thread writes.
    TILE_TABLE_WAIT = 2.51e2;
    /// An edge word that one thread stores.
    TILE_EDGE_WAIT = 3.23e2;

    /// A byte on either side.
    SHUFFLE_BYTE = 2.91e-4;
    /// A source byte that another block fetches too.
    SHUFFLE_REREAD_BYTE = 1.45e-4;
    /// A byte that a store leaves out of its sectors.
    SHUFFLE_PARTIAL_BYTE = 2.00e-6;
    /// The same, more, where the copy does not fit the cache.
    SHUFFLE_COLD_PARTIAL_BYTE = 2.32e-6;
    /// A line's worth of bytes that stores leave out of their lines.
    SHUFFLE_PARTIAL_LINE = 6.43e-4;
    /// A line that a load touches.
    SHUFFLE_READ_LINE = 1.48e-4;
    /// A line that a store touches.
    SHUFFLE_WRITTEN_LINE = 7.13e-4;
    /// A line that a warp reads, in any of its loads.
    SHUFFLE_WARP_READ_LINE = 2.85e-3;
    /// The same for its stores.
    SHUFFLE_WARP_WRITTEN_LINE = 4.03e-3;
    /// A line that a block reads, where the copy does not fit the cache.
    SHUFFLE_COLD_READ_LINE = 1.63e-3;
    /// A line that a store touches, likewise.
    SHUFFLE_COLD_WRITTEN_LINE = 1.78e-4;
    /// A run of the threads in flight, likewise.
    SHUFFLE_COLD_RUN = 3.01e-2;
    /// A thread.
    SHUFFLE_THREAD = 3.38e-4;
    /// A thread, for each axis past the second.
    SHUFFLE_TERM = 2.44e-4;
    /// A load or a store.
    SHUFFLE_ACCESS = 6.31e-5;
    /// A line that a store touches, on the busiest multiprocessor.
    SHUFFLE_STORED_LINE = 2.93e-3;
    /// The same for a load.
    SHUFFLE_LOADED_LINE = 5.30e-4;
    /// The same for a line that a warp has not read before.
    SHUFFLE_MISSED_LINE = 1.41e-3;
    /// Any block.
    SHUFFLE_BASE_WAIT = 4.47e2;
    /// An axis past the second.
    SHUFFLE_TERM_WAIT = 1.49e2;
    /// A load or a store of one thread.
    SHUFFLE_ACCESS_WAIT = 6.59e0;
    /// A line that a block's loads and stores touch.
    SHUFFLE_LINE_WAIT = 4.33e-1;

    /// A byte on either side.
    MATRIX_BYTE = 2.91e-4;
    /// A source byte that another block fetches too.
    MATRIX_REREAD_BYTE = 7.11e-6;
    /// The same, more, where the copy does not fit the cache. So are all that are called cold.
    MATRIX_COLD_REREAD_BYTE = 2.38e-6;
    /// A line that a tile reads.
    MATRIX_READ_LINE = 2.55e-3;
    /// The same, cold.
    MATRIX_COLD_READ_LINE = 1.69e-4;
    /// A line that a store touches.
    MATRIX_WRITTEN_LINE = 5.22e-3;
    /// The same, cold.
    MATRIX_COLD_WRITTEN_LINE = 8.37e-5;
    /// A sector's worth of bytes that stores leave out of their sectors.
    MATRIX_PARTIAL_WRITE = 1.23e-2;
    /// The same, cold.
    MATRIX_COLD_PARTIAL_WRITE = 1.17e-4;
    /// A word at the edge of a row of chunks.
    MATRIX_EDGE_WORD = 9.81e-3;
    /// Such an edge, cold.
    MATRIX_COLD_EDGE = 2.44e-3;
    /// A destination run that ends within a sector, cold.
    MATRIX_COLD_END = 3.12e-2;
    /// A byte of a destination with gaps, cold.
    MATRIX_COLD_GAPPY_BYTE = 6.45e-5;
    /// An indexed word whose neighbours are moved much later, cold.
    MATRIX_COLD_SCATTERED_WORD = 3.27e-3;
    /// A run that the tiles in flight write together, cold.
    MATRIX_COLD_DST_RUN = 2.24e-2;
    /// A run that they read together, cold.
    MATRIX_COLD_SRC_RUN = 3.22e-2;
    /// A byte of the destination, over the fourth root of such a run, since even long ones gain from more length.
    MATRIX_COLD_DST_SPREAD = 9.17e-5;
    /// The same for the source.
    MATRIX_COLD_SRC_SPREAD = 1.35e-4;
    /// A byte of the tiles in flight, which leave the GPU partly idle as they end, cold.
    MATRIX_COLD_FLYING_BYTE = 5.62e-5;
    /// A run that one tile writes, cold.
    MATRIX_COLD_TILE_RUN = 5.60e-3;
    /// A byte on either side, cold.
    MATRIX_COLD_BYTE = 5.76e-6;
    /// A thread.
    MATRIX_THREAD = 9.87e-5;
    /// The same, more, if it has tables and is not square.
    MATRIX_SHAPE = 5.95e-4;
    /// An entry of a table.
    MATRIX_ENTRY = 4.89e-4;
    /// The same, for each axis past the second.
    MATRIX_TERM = 7.55e-4;
    /// A thread that finds its own row.
    MATRIX_OWN_ROW = 1.09e-3;
    /// The same, for each axis of rows past the second.
    MATRIX_OWN_TERM = 5.18e-4;
    /// The same, if it looks up an index.
    MATRIX_OWN_LOOKUP = 6.76e-4;
    /// The same, if it loads its own scale and offset.
    MATRIX_OWN_FACTORS = 2.24e-3;
    /// A load.
    MATRIX_LOAD = 3.70e-4;
    /// The same, more, at a linear position.
    MATRIX_LINEAR_LOAD = 8.35e-6;
    /// A cell of a ragged row.
    MATRIX_RAGGED_CELL = 9.09e-5;
    /// A cell that is taken out of two loads.
    MATRIX_SHIFT = 3.11e-3;
    /// A word of a cell, in a warp that is at an end of a ragged row.
    MATRIX_END_STEP = 3.43e-4;
    /// The same, for each line that its warp touches.
    MATRIX_LOADED_LINE = 1.42e-5;
    /// The same, for each pass that its warp's bank conflicts add.
    MATRIX_LOAD_PASS = 4.49e-5;
    /// A chunk that is stored from shared memory.
    MATRIX_CHUNK = 1.67e-3;
    /// A word that is.
    MATRIX_SINGLE = 7.73e-5;
    /// The same, more, if the tile is not square.
    MATRIX_SHAPED_SINGLE = 3.25e-4;
    /// A step through the words of an edge.
    MATRIX_EDGE_STEP = 2.59e-4;
    /// A round of loads of one thread.
    MATRIX_ROUND = 2.48e-4;
    /// A cell that it packs and stores.
    MATRIX_CELL = 3.41e-4;
    /// A word that is converted.
    MATRIX_CONVERSION = 2.09e-4;
    /// An entry of the table of factors.
    MATRIX_FACTOR = 3.58e-3;
    /// A word that reads its own factors.
    MATRIX_FACTOR_READ = 1.18e-4;
    /// An entry that looks up indices.
    MATRIX_LOOKUP = 6.43e-4;
    /// A load of an indexed position, for each row that its block reads at once.
    MATRIX_INDEXED_LOAD = 1.70e-6;
    /// Any block.
    MATRIX_BASE_WAIT = 8.24e2;
    /// Tables before the loads, and the barrier between them.
    MATRIX_TABLE_WAIT = 1.01e1;
    /// Tables for a tile that is not square.
    MATRIX_SHAPE_WAIT = 2.96e2;
    /// A cell of a thread in a ragged row.
    MATRIX_RAGGED_WAIT = 9.38e1;
    /// A cell of a thread that is taken out of two loads.
    MATRIX_SHIFT_WAIT = 1.92e2;
    /// A word of a cell at an end of a ragged row.
    MATRIX_END_WAIT = 3.89e1;
    /// One that stores from shared memory.
    MATRIX_STAGE_WAIT = 4.76e1;
    /// An entry that one thread lists.
    MATRIX_ENTRY_WAIT = 3.60e1;
    /// The same, for each axis past the second.
    MATRIX_TERM_WAIT = 5.08e1;
    /// A cell of a thread.
    MATRIX_CELL_WAIT = 3.76e1;
    /// A round of loads.
    MATRIX_ROUND_WAIT = 4.14e1;
    /// A load of one thread.
    MATRIX_LOAD_WAIT = 1.32e1;
    /// A chunk that one thread stores.
    MATRIX_CHUNK_WAIT = 6.34e1;
    /// A word that one thread stores.
    MATRIX_SINGLE_WAIT = 1.95e0;
    /// A step of one thread through an edge.
    MATRIX_EDGE_WAIT = 3.49e0;
    /// A thread of the block.
    MATRIX_THREAD_WAIT = 2.50e-1;
    /// An entry of factors that one thread lists.
    MATRIX_FACTOR_WAIT = 5.57e2;
    /// An index that one thread looks up.
    MATRIX_LOOKUP_WAIT = 1.01e3;
    /// A line that the block's loads touch.
    MATRIX_LINE_WAIT = 6.69e-1;
}
