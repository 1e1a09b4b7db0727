//! The nanoseconds that the cost model charges for each thing that it counts.
//!
//! `benches/fit.py` writes the numbers, from the `sweep` benchmark's timings on an H100. Each
//! kernel has weights for traffic, then for instructions, then for the waits of one block.

super::cost::weights! {
    /// A byte on either side.
    DIRECT_BYTE = 2.93e-4;
    /// A source byte that is fetched again by another block.
    DIRECT_REREAD_BYTE = 3.25e-4;
    /// The same, more, where the source does not fit the cache.
    DIRECT_UNCACHED_REREAD_BYTE = 1.04e-5;
    /// A write to part of a sector that is not cached.
    DIRECT_COLD_PARTIAL_WRITE = 2.30e-4;
    /// A byte of an uncached destination with gaps.
    DIRECT_COLD_GAPPY_BYTE = 1.32e-4;
    /// A write to part of a sector.
    DIRECT_PARTIAL_WRITE = 3.06e-4;
    /// A run that a warp writes.
    DIRECT_WRITE = 2.89e-4;
    /// A run that a block reads, where the copy does not fit the cache.
    DIRECT_UNCACHED_READ = 3.20e-3;
    /// A word.
    DIRECT_WORD = 4.36e-4;
    /// A thread.
    DIRECT_THREAD = 1.76e-3;
    /// A word, for each axis past the second.
    DIRECT_TERM = 5.12e-4;
    /// A run that a warp reads.
    DIRECT_READ = 3.06e-4;
    /// Any block.
    DIRECT_BASE_WAIT = 3.80e2;
    /// A word of one thread.
    DIRECT_SLOT_WAIT = 1.20e2;
    /// The same, for each axis past the second.
    DIRECT_TERM_WAIT = 5.27e1;
    /// The same, for each run that its warp reads.
    DIRECT_READ_WAIT = 4.95e0;
    /// A run that a warp of the block reads or writes.
    DIRECT_RUN_WAIT = 8.22e-2;
    /// A byte of the block.
    DIRECT_BYTE_WAIT = 3.63e-2;

    /// A byte on either side.
    TILE_BYTE = 2.95e-4;
    /// A source byte that is fetched for alignment or for a halo.
    TILE_OVERREAD_BYTE = 2.73e-5;
    /// A source byte that is fetched again for a broadcast.
    TILE_REREAD_BYTE = 1.20e-4;
    /// A source row.
    TILE_SRC_ROW_READ = 4.68e-4;
    /// A run that the tiles in flight read together, if rows are not aligned.
    TILE_UNALIGNED_SRC_RUN = 1.06e-2;
    /// A run that they write together.
    TILE_DST_RUN = 5.07e-2;
    /// A write to part of a sector, over the bytes of the DRAM page that are in flight.
    TILE_SCATTERED_PARTIAL_WRITE = 6.73e1;
    /// A write to part of a sector.
    TILE_PARTIAL_WRITE = 3.28e-2;
    /// A short destination run that ends within an uncached sector.
    TILE_COLD_SHORT_RUN = 4.29e-2;
    /// The same, if that sector is prefetched.
    TILE_PREFETCHED_SHORT_RUN = 1.06e-2;
    /// A row edge that takes more than one store.
    TILE_NARROW_EDGE = 1.29e-2;
    /// A run within a row that has gaps.
    TILE_GAPPY_RUN = 1.50e-3;
    /// A byte of an uncached destination with gaps.
    TILE_COLD_GAPPY_BYTE = 1.35e-4;
    /// A write to part of a sector that is not cached.
    TILE_COLD_PARTIAL_WRITE = 4.17e-3;
    /// A byte stored between gaps.
    TILE_GAPPY_BYTE = 8.51e-5;
    /// A stored byte, for each store of one thread.
    TILE_BYTE_PER_STEP = 9.00e-6;
    /// A stored byte, for each byte of shared memory.
    TILE_BYTE_PER_SHARED_BYTE = 8.19e-11;
    /// A short destination run, times the root of the stores of one thread.
    TILE_SHORT_RUN_PER_ROOT_STEP = 4.84e-3;
    /// The same, for each byte that one thread stores.
    TILE_SHORT_RUN_PER_THREAD_BYTE = 1.05e-5;
    /// A thread.
    TILE_THREAD = 8.01e-3;
    /// A thread, for each tiled axis past the second.
    TILE_TERM = 1.12e-3;
    /// An entry of the source row table.
    TILE_SRC_ROW = 1.44e-2;
    /// An entry of the destination row table.
    TILE_DST_ROW = 2.02e-3;
    /// An entry of the position table.
    TILE_POSITION = 2.96e-4;
    /// A chunk that is fetched.
    TILE_CHUNK = 5.64e-4;
    /// A store.
    TILE_STORE = 2.23e-4;
    /// A word that is read from shared memory.
    TILE_GATHER = 2.41e-4;
    /// A lane that stores an edge.
    TILE_EDGE_LANE = 4.02e-4;
    /// A table entry that is read again.
    TILE_RELOAD = 1.13e-5;
    /// A gathered word that shares its bank with a neighbour's.
    TILE_SHARED_BANK = 1.30e-4;
    /// A table entry that is read again, more, if the table is long.
    TILE_LONG_RELOAD = 1.14e-4;
    /// A prefetch within a row.
    TILE_PREFETCH = 8.48e-5;
    /// A row whose ends are prefetched.
    TILE_END_PREFETCH = 2.98e-3;
    /// Any block.
    TILE_BASE_WAIT = 2.58e3;
    /// A word that one thread gathers.
    TILE_GATHER_WAIT = 1.77e0;
    /// A store of one thread.
    TILE_STORE_WAIT = 1.21e2;
    /// A chunk that one thread fetches.
    TILE_CHUNK_WAIT = 9.52e1;
    /// A table entry that one thread writes.
    TILE_TABLE_WAIT = 3.92e2;
    /// An edge word that one thread stores.
    TILE_EDGE_WAIT = 3.83e2;

    /// A byte on either side.
    SHUFFLE_BYTE = 2.77e-4;
    /// A source byte that another block fetches too.
    SHUFFLE_REREAD_BYTE = 2.60e-4;
    /// A byte that a store leaves out of its sectors.
    SHUFFLE_PARTIAL_BYTE = 1.49e-6;
    /// The same, more, where the copy does not fit the cache.
    SHUFFLE_COLD_PARTIAL_BYTE = 1.69e-6;
    /// A line's worth of bytes that stores leave out of their lines.
    SHUFFLE_PARTIAL_LINE = 5.78e-4;
    /// A line that a load touches.
    SHUFFLE_READ_LINE = 1.52e-4;
    /// A line that a store touches.
    SHUFFLE_WRITTEN_LINE = 6.95e-4;
    /// A line that a warp reads, in any of its loads.
    SHUFFLE_WARP_READ_LINE = 3.12e-3;
    /// The same for its stores.
    SHUFFLE_WARP_WRITTEN_LINE = 4.93e-3;
    /// A line that a block reads, where the copy does not fit the cache.
    SHUFFLE_COLD_READ_LINE = 1.76e-3;
    /// A line that a store touches, likewise.
    SHUFFLE_COLD_WRITTEN_LINE = 1.62e-4;
    /// A run of the threads in flight, likewise.
    SHUFFLE_COLD_RUN = 1.83e-2;
    /// A thread.
    SHUFFLE_THREAD = 2.63e-4;
    /// A thread, for each axis past the second.
    SHUFFLE_TERM = 2.43e-4;
    /// A load or a store.
    SHUFFLE_ACCESS = 4.79e-5;
    /// A line that a store touches, on the busiest multiprocessor.
    SHUFFLE_STORED_LINE = 2.57e-3;
    /// The same for a load.
    SHUFFLE_LOADED_LINE = 1.18e-3;
    /// The same for a line that a warp has not read before.
    SHUFFLE_MISSED_LINE = 1.02e-3;
    /// Any block.
    SHUFFLE_BASE_WAIT = 4.17e2;
    /// An axis past the second.
    SHUFFLE_TERM_WAIT = 8.30e1;
    /// A load or a store of one thread.
    SHUFFLE_ACCESS_WAIT = 2.52e1;
    /// A line that a block's loads and stores touch.
    SHUFFLE_LINE_WAIT = 4.19e-1;

    /// A byte on either side.
    MATRIX_BYTE = 2.75e-4;
    /// A source byte that another block fetches too.
    MATRIX_REREAD_BYTE = 4.70e-6;
    /// The same, more, where the copy does not fit the cache. So are all that are called cold.
    MATRIX_COLD_REREAD_BYTE = 1.72e-6;
    /// A line that a tile reads.
    MATRIX_READ_LINE = 2.23e-3;
    /// The same, cold.
    MATRIX_COLD_READ_LINE = 1.38e-4;
    /// A line that a store touches.
    MATRIX_WRITTEN_LINE = 8.27e-3;
    /// The same, cold.
    MATRIX_COLD_WRITTEN_LINE = 6.19e-5;
    /// A sector's worth of bytes that stores leave out of their sectors.
    MATRIX_PARTIAL_WRITE = 1.06e-2;
    /// The same, cold.
    MATRIX_COLD_PARTIAL_WRITE = 9.55e-5;
    /// A word at the edge of a row of chunks.
    MATRIX_EDGE_WORD = 9.53e-3;
    /// Such an edge, cold.
    MATRIX_COLD_EDGE = 2.19e-3;
    /// A destination run that ends within a sector, cold.
    MATRIX_COLD_END = 3.95e-2;
    /// A byte of a destination with gaps, cold.
    MATRIX_COLD_GAPPY_BYTE = 7.31e-5;
    /// An indexed word whose neighbours are moved much later, cold.
    MATRIX_COLD_SCATTERED_WORD = 3.49e-3;
    /// A run that the tiles in flight write together, cold.
    MATRIX_COLD_DST_RUN = 2.23e-2;
    /// A run that they read together, cold.
    MATRIX_COLD_SRC_RUN = 2.75e-2;
    /// A byte of the destination, over the fourth root of such a run, since even long ones gain from more length.
    MATRIX_COLD_DST_SPREAD = 1.74e-4;
    /// The same for the source.
    MATRIX_COLD_SRC_SPREAD = 1.29e-4;
    /// A byte of the tiles in flight, which leave the GPU partly idle as they end, cold.
    MATRIX_COLD_FLYING_BYTE = 4.02e-5;
    /// A run that one tile writes, cold.
    MATRIX_COLD_TILE_RUN = 4.10e-3;
    /// A byte on either side, cold.
    MATRIX_COLD_BYTE = 3.71e-6;
    /// A thread.
    MATRIX_THREAD = 5.80e-5;
    /// The same, more, if it has tables and is not square.
    MATRIX_SHAPE = 4.26e-4;
    /// An entry of a table.
    MATRIX_ENTRY = 2.08e-4;
    /// The same, for each axis past the second.
    MATRIX_TERM = 1.05e-3;
    /// A thread that finds its own row.
    MATRIX_OWN_ROW = 2.83e-4;
    /// The same, for each axis of rows past the second.
    MATRIX_OWN_TERM = 3.27e-4;
    /// The same, if it looks up an index.
    MATRIX_OWN_LOOKUP = 2.00e-3;
    /// The same, if it loads its own scale and offset.
    MATRIX_OWN_FACTORS = 1.61e-3;
    /// A load.
    MATRIX_LOAD = 1.04e-4;
    /// The same, more, at a linear position.
    MATRIX_LINEAR_LOAD = 6.77e-6;
    /// A cell of a ragged row.
    MATRIX_RAGGED_CELL = 1.13e-4;
    /// A cell that is taken out of two loads.
    MATRIX_SHIFT = 1.83e-3;
    /// A word of a cell, in a warp that is at an end of a ragged row.
    MATRIX_END_STEP = 1.25e-4;
    /// The same, for each line that its warp touches.
    MATRIX_LOADED_LINE = 2.89e-5;
    /// The same, for each pass that its warp's bank conflicts add.
    MATRIX_LOAD_PASS = 1.02e-4;
    /// A chunk that is stored from shared memory.
    MATRIX_CHUNK = 1.99e-3;
    /// A word that is.
    MATRIX_SINGLE = 9.76e-5;
    /// The same, more, if the tile is not square.
    MATRIX_SHAPED_SINGLE = 3.11e-4;
    /// A step through the words of an edge.
    MATRIX_EDGE_STEP = 3.18e-4;
    /// A round of loads of one thread.
    MATRIX_ROUND = 4.69e-4;
    /// A cell that it packs and stores.
    MATRIX_CELL = 3.28e-4;
    /// A word that is converted.
    MATRIX_CONVERSION = 2.72e-4;
    /// An entry of the table of factors.
    MATRIX_FACTOR = 4.43e-3;
    /// A word that reads its own factors.
    MATRIX_FACTOR_READ = 2.20e-4;
    /// An entry that looks up indices.
    MATRIX_LOOKUP = 6.32e-4;
    /// A load of an indexed position, for each row that its block reads at once.
    MATRIX_INDEXED_LOAD = 1.18e-6;
    /// Any block.
    MATRIX_BASE_WAIT = 3.69e2;
    /// Tables before the loads, and the barrier between them.
    MATRIX_TABLE_WAIT = 7.44e0;
    /// Tables for a tile that is not square.
    MATRIX_SHAPE_WAIT = 2.16e2;
    /// A cell of a thread in a ragged row.
    MATRIX_RAGGED_WAIT = 1.35e2;
    /// A cell of a thread that is taken out of two loads.
    MATRIX_SHIFT_WAIT = 3.89e2;
    /// A word of a cell at an end of a ragged row.
    MATRIX_END_WAIT = 5.78e1;
    /// One that stores from shared memory.
    MATRIX_STAGE_WAIT = 8.52e1;
    /// An entry that one thread lists.
    MATRIX_ENTRY_WAIT = 7.27e1;
    /// The same, for each axis past the second.
    MATRIX_TERM_WAIT = 3.51e1;
    /// A cell of a thread.
    MATRIX_CELL_WAIT = 4.39e1;
    /// A round of loads.
    MATRIX_ROUND_WAIT = 3.39e2;
    /// A load of one thread.
    MATRIX_LOAD_WAIT = 3.11e1;
    /// A chunk that one thread stores.
    MATRIX_CHUNK_WAIT = 7.36e1;
    /// A word that one thread stores.
    MATRIX_SINGLE_WAIT = 1.40e0;
    /// A step of one thread through an edge.
    MATRIX_EDGE_WAIT = 2.62e0;
    /// A thread of the block.
    MATRIX_THREAD_WAIT = 4.84e-1;
    /// An entry of factors that one thread lists.
    MATRIX_FACTOR_WAIT = 5.03e2;
    /// An index that one thread looks up.
    MATRIX_LOOKUP_WAIT = 1.12e3;
    /// A line that the block's loads touch.
    MATRIX_LINE_WAIT = 6.49e-1;
}
