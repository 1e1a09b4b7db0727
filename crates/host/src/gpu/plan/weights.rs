//! The nanoseconds that the cost model charges for each thing that it counts.
//!
//! `benches/fit.py` writes the numbers, from the `sweep` benchmark's timings on an H100. Each
//! kernel has weights for traffic, then for instructions, then for the waits of one block.

super::cost::weights! {
    /// A byte on either side.
    DIRECT_BYTE = 3.04e-4;
    /// A source byte that is fetched again by another block.
    DIRECT_REREAD_BYTE = 2.74e-4;
    /// The same, more, where the source does not fit the cache.
    DIRECT_UNCACHED_REREAD_BYTE = 1.05e-5;
    /// A write to part of a sector that is not cached.
    DIRECT_COLD_PARTIAL_WRITE = 2.19e-4;
    /// A byte of an uncached destination with gaps.
    DIRECT_COLD_GAPPY_BYTE = 1.74e-4;
    /// A write to part of a sector.
    DIRECT_PARTIAL_WRITE = 2.86e-4;
    /// A run that a warp writes.
    DIRECT_WRITE = 2.71e-4;
    /// A run that a block reads, where the copy does not fit the cache.
    DIRECT_UNCACHED_READ = 3.55e-3;
    /// A word.
    DIRECT_WORD = 4.51e-4;
    /// A thread.
    DIRECT_THREAD = 1.72e-3;
    /// A word, for each axis past the second.
    DIRECT_TERM = 5.52e-4;
    /// A run that a warp reads.
    DIRECT_READ = 2.75e-4;
    /// Any block.
    DIRECT_BASE_WAIT = 3.73e2;
    /// A word of one thread.
    DIRECT_SLOT_WAIT = 1.19e2;
    /// The same, for each axis past the second.
    DIRECT_TERM_WAIT = 3.44e1;
    /// The same, for each run that its warp reads.
    DIRECT_READ_WAIT = 7.53e0;
    /// A run that a warp of the block reads or writes.
    DIRECT_RUN_WAIT = 1.61e-1;
    /// A byte of the block.
    DIRECT_BYTE_WAIT = 3.70e-2;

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
    SHUFFLE_BYTE = 2.81e-4;
    /// A source byte that another block fetches too.
    SHUFFLE_REREAD_BYTE = 2.34e-4;
    /// A byte that a store leaves out of its sectors.
    SHUFFLE_PARTIAL_BYTE = 1.38e-6;
    /// The same, more, where the copy does not fit the cache.
    SHUFFLE_COLD_PARTIAL_BYTE = 1.55e-6;
    /// A line's worth of bytes that stores leave out of their lines.
    SHUFFLE_PARTIAL_LINE = 5.50e-4;
    /// A line that a load touches.
    SHUFFLE_READ_LINE = 1.01e-4;
    /// A line that a store touches.
    SHUFFLE_WRITTEN_LINE = 6.54e-4;
    /// A line that a warp reads, in any of its loads.
    SHUFFLE_WARP_READ_LINE = 3.74e-3;
    /// The same for its stores.
    SHUFFLE_WARP_WRITTEN_LINE = 5.17e-3;
    /// A line that a block reads, where the copy does not fit the cache.
    SHUFFLE_COLD_READ_LINE = 1.81e-3;
    /// A line that a store touches, likewise.
    SHUFFLE_COLD_WRITTEN_LINE = 1.60e-4;
    /// A run of the threads in flight, likewise.
    SHUFFLE_COLD_RUN = 1.96e-2;
    /// A thread.
    SHUFFLE_THREAD = 2.67e-4;
    /// A thread, for each axis past the second.
    SHUFFLE_TERM = 2.70e-4;
    /// A load or a store.
    SHUFFLE_ACCESS = 4.81e-5;
    /// A line that a store touches, on the busiest multiprocessor.
    SHUFFLE_STORED_LINE = 2.73e-3;
    /// The same for a load.
    SHUFFLE_LOADED_LINE = 1.29e-3;
    /// The same for a line that a warp has not read before.
    SHUFFLE_MISSED_LINE = 9.86e-4;
    /// Any block.
    SHUFFLE_BASE_WAIT = 3.96e2;
    /// An axis past the second.
    SHUFFLE_TERM_WAIT = 8.08e1;
    /// A load or a store of one thread.
    SHUFFLE_ACCESS_WAIT = 2.67e1;
    /// A line that a block's loads and stores touch.
    SHUFFLE_LINE_WAIT = 3.85e-1;

    /// A byte on either side.
    MATRIX_BYTE = 2.90e-4;
    /// A source byte that another block fetches too.
    MATRIX_REREAD_BYTE = 4.02e-6;
    /// The same, more, where the copy does not fit the cache. So are all that are called cold.
    MATRIX_COLD_REREAD_BYTE = 1.63e-6;
    /// A line that a tile reads.
    MATRIX_READ_LINE = 2.55e-3;
    /// The same, cold.
    MATRIX_COLD_READ_LINE = 1.45e-4;
    /// A line that a store touches.
    MATRIX_WRITTEN_LINE = 6.45e-3;
    /// The same, cold.
    MATRIX_COLD_WRITTEN_LINE = 6.06e-5;
    /// A sector's worth of bytes that stores leave out of their sectors.
    MATRIX_PARTIAL_WRITE = 1.00e-2;
    /// The same, cold.
    MATRIX_COLD_PARTIAL_WRITE = 9.18e-5;
    /// A word at the edge of a row of chunks.
    MATRIX_EDGE_WORD = 8.95e-3;
    /// Such an edge, cold.
    MATRIX_COLD_EDGE = 2.03e-3;
    /// A destination run that ends within a sector, cold.
    MATRIX_COLD_END = 2.79e-2;
    /// A byte of a destination with gaps, cold.
    MATRIX_COLD_GAPPY_BYTE = 1.39e-4;
    /// An indexed word whose neighbours are moved much later, cold.
    MATRIX_COLD_SCATTERED_WORD = 2.90e-3;
    /// A run that the tiles in flight write together, cold.
    MATRIX_COLD_DST_RUN = 1.79e-2;
    /// A run that they read together, cold.
    MATRIX_COLD_SRC_RUN = 1.06e-2;
    /// A byte of the destination, over the fourth root of such a run, since even long ones gain from more length.
    MATRIX_COLD_DST_SPREAD = 2.71e-4;
    /// The same for the source.
    MATRIX_COLD_SRC_SPREAD = 8.06e-5;
    /// A byte of the tiles in flight, which leave the GPU partly idle as they end, cold.
    MATRIX_COLD_FLYING_BYTE = 3.31e-5;
    /// A run that one tile writes, cold.
    MATRIX_COLD_TILE_RUN = 3.82e-3;
    /// A byte on either side, cold.
    MATRIX_COLD_BYTE = 3.71e-6;
    /// A thread.
    MATRIX_THREAD = 5.38e-5;
    /// The same, more, if it has tables and is not square.
    MATRIX_SHAPE = 3.26e-4;
    /// An entry of a table.
    MATRIX_ENTRY = 2.23e-4;
    /// The same, for each axis past the second.
    MATRIX_TERM = 8.31e-4;
    /// A thread that finds its own row.
    MATRIX_OWN_ROW = 3.00e-4;
    /// The same, for each axis of rows past the second.
    MATRIX_OWN_TERM = 3.82e-4;
    /// The same, if it looks up an index.
    MATRIX_OWN_LOOKUP = 1.20e-3;
    /// The same, if it loads its own scale and offset.
    MATRIX_OWN_FACTORS = 1.60e-3;
    /// A load.
    MATRIX_LOAD = 1.64e-4;
    /// The same, more, at a linear position.
    MATRIX_LINEAR_LOAD = 6.04e-6;
    /// A cell of a ragged row.
    MATRIX_RAGGED_CELL = 1.06e-4;
    /// A cell that is taken out of two loads.
    MATRIX_SHIFT = 1.85e-3;
    /// A word of a cell, in a warp that is at an end of a ragged row.
    MATRIX_END_STEP = 1.18e-4;
    /// The same, for each line that its warp touches.
    MATRIX_LOADED_LINE = 2.89e-5;
    /// The same, for each pass that its warp's bank conflicts add.
    MATRIX_LOAD_PASS = 9.47e-5;
    /// A chunk that is stored from shared memory.
    MATRIX_CHUNK = 1.40e-3;
    /// A word that is.
    MATRIX_SINGLE = 9.55e-5;
    /// The same, more, if the tile is not square.
    MATRIX_SHAPED_SINGLE = 2.57e-4;
    /// A step through the words of an edge.
    MATRIX_EDGE_STEP = 3.00e-4;
    /// A round of loads of one thread.
    MATRIX_ROUND = 2.95e-4;
    /// A cell that it packs and stores.
    MATRIX_CELL = 3.48e-4;
    /// A word that is converted.
    MATRIX_CONVERSION = 2.82e-4;
    /// An entry of the table of factors.
    MATRIX_FACTOR = 3.31e-3;
    /// A word that reads its own factors.
    MATRIX_FACTOR_READ = 1.33e-4;
    /// An entry that looks up indices.
    MATRIX_LOOKUP = 7.19e-3;
    /// A load of an indexed position, for each row that its block reads at once.
    MATRIX_INDEXED_LOAD = 6.81e-6;
    /// Any block.
    MATRIX_BASE_WAIT = 3.52e2;
    /// Tables before the loads, and the barrier between them.
    MATRIX_TABLE_WAIT = 7.46e0;
    /// Tables for a tile that is not square.
    MATRIX_SHAPE_WAIT = 2.50e2;
    /// A cell of a thread in a ragged row.
    MATRIX_RAGGED_WAIT = 1.19e2;
    /// A cell of a thread that is taken out of two loads.
    MATRIX_SHIFT_WAIT = 4.18e2;
    /// A word of a cell at an end of a ragged row.
    MATRIX_END_WAIT = 5.57e1;
    /// One that stores from shared memory.
    MATRIX_STAGE_WAIT = 7.58e1;
    /// An entry that one thread lists.
    MATRIX_ENTRY_WAIT = 7.30e1;
    /// The same, for each axis past the second.
    MATRIX_TERM_WAIT = 3.11e1;
    /// A cell of a thread.
    MATRIX_CELL_WAIT = 1.98e1;
    /// A round of loads.
    MATRIX_ROUND_WAIT = 3.64e2;
    /// A load of one thread.
    MATRIX_LOAD_WAIT = 3.88e1;
    /// A chunk that one thread stores.
    MATRIX_CHUNK_WAIT = 9.54e1;
    /// A word that one thread stores.
    MATRIX_SINGLE_WAIT = 1.26e0;
    /// A step of one thread through an edge.
    MATRIX_EDGE_WAIT = 1.95e0;
    /// A thread of the block.
    MATRIX_THREAD_WAIT = 4.66e-1;
    /// An entry of factors that one thread lists.
    MATRIX_FACTOR_WAIT = 5.69e2;
    /// An index that one thread looks up.
    MATRIX_LOOKUP_WAIT = 2.32e2;
    /// The same, more, where the copy does not fit the cache.
    MATRIX_COLD_LOOKUP_WAIT = 8.00e2;
    /// A line that the block's loads touch.
    MATRIX_LINE_WAIT = 5.42e-1;

    /// A byte on either side.
    DIRECT_MAP_BYTE = 2.55e-4;
    /// The same, more, where the copy does not fit the cache.
    DIRECT_MAP_COLD_BYTE = 4.45e-6;
    /// A source byte that is fetched again by another block.
    DIRECT_MAP_REREAD_BYTE = 2.83e-5;
    /// The same, more, where the copy does not fit the cache.
    DIRECT_MAP_COLD_REREAD_BYTE = 3.80e-6;
    /// A line that a block reads.
    DIRECT_MAP_READ_LINE = 1.12e-2;
    /// The same, more, where the copy does not fit the cache.
    DIRECT_MAP_COLD_READ_LINE = 8.59e-5;
    /// A line that a warp writes.
    DIRECT_MAP_WRITTEN_LINE = 4.39e-3;
    /// A write to part of a sector.
    DIRECT_MAP_PARTIAL_WRITE = 1.47e-2;
    /// The same, more, where it is not cached.
    DIRECT_MAP_COLD_PARTIAL_WRITE = 2.00e-2;
    /// A byte of an uncached destination with gaps.
    DIRECT_MAP_COLD_GAPPY_BYTE = 1.80e-4;
    /// A thread.
    DIRECT_MAP_THREAD = 6.90e-5;
    /// A cell.
    DIRECT_MAP_CELL = 1.10e-4;
    /// A load from the source.
    DIRECT_MAP_LOAD = 3.40e-5;
    /// A line that a warp's load touches.
    DIRECT_MAP_LOADED_LINE = 2.07e-4;
    /// A cell, for each axis past the second.
    DIRECT_MAP_TERM = 1.03e-3;
    /// An index.
    DIRECT_MAP_LOOKUP = 9.78e-4;
    /// The same, more, where a warp's all differ.
    DIRECT_MAP_OWN_INDEX = 1.81e-4;
    /// A word that is converted.
    DIRECT_MAP_CONVERSION = 2.59e-5;
    /// A cell's scale and offset.
    DIRECT_MAP_FACTOR = 9.30e-4;
    /// Any block.
    DIRECT_MAP_BASE_WAIT = 4.00e1;
    /// A cell of one thread.
    DIRECT_MAP_SLOT_WAIT = 2.59e2;
    /// A load of one thread.
    DIRECT_MAP_LOAD_WAIT = 9.92e1;
    /// A cell of one thread, for each axis past the second.
    DIRECT_MAP_TERM_WAIT = 2.94e1;
    /// Any indices.
    DIRECT_MAP_LOOKUP_WAIT = 2.40e2;
    /// The same, more, where the copy does not fit the cache.
    DIRECT_MAP_COLD_LOOKUP_WAIT = 6.14e2;
    /// Any factors.
    DIRECT_MAP_FACTOR_WAIT = 2.10e2;
    /// A word that one thread converts.
    DIRECT_MAP_CONVERSION_WAIT = 1.18e0;
    /// A ragged row.
    DIRECT_MAP_RAGGED_WAIT = 2.17e2;
    /// A thread of the block.
    DIRECT_MAP_THREAD_WAIT = 4.56e-1;
    /// A line that a warp of the block reads or writes.
    DIRECT_MAP_LINE_WAIT = 4.38e-1;

    /// A byte on either side.
    COLUMNS_BYTE = 3.12e-4;
    /// The same, more, where the copy does not fit the cache.
    COLUMNS_COLD_BYTE = 3.93e-5;
    /// A word that is stored apart from its neighbours.
    COLUMNS_PARTIAL_WRITE = 1.18e-2;
    /// A thread.
    COLUMNS_THREAD = 1.18e-3;
    /// An index that a block looks up.
    COLUMNS_LOOKUP = 3.13e-3;
    /// A word.
    COLUMNS_WORD = 3.07e-4;
    /// A load from the source.
    COLUMNS_LOAD = 8.20e-4;
    /// A row, for each thread.
    COLUMNS_ROW = 2.41e-4;
    /// Any block.
    COLUMNS_BASE_WAIT = 3.59e2;
    /// An index of one thread.
    COLUMNS_LOOKUP_WAIT = 2.17e2;
    /// A round of rows.
    COLUMNS_ROUND_WAIT = 2.27e2;
    /// A word of one thread.
    COLUMNS_WORD_WAIT = 1.42e2;
    /// A load of one thread.
    COLUMNS_LOAD_WAIT = 3.55e1;
}
