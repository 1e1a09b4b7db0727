//! The source side of a tile: global memory to shared memory.

use crate::copy::params::{CHUNK, Cut, ROW_ENTRY, TileParams};

use super::{Stretch, Tile};
use crate::arch;
use crate::copy::registers::{halves, joined, pack, share};
use crate::copy::{Arguments, Operands, with_width};
use crate::hint::PLAIN;

const CHUNK_64: u64 = CHUNK as u64;

/// Writes the table of source rows: global address, shared address and chunk count.
///
/// Chunks that stick out of `span`, the whole source, are left off the table
/// and moved here word by word.
///
/// # Safety
/// `tile` and `span` must come from `params`.
#[inline(always)]
pub(super) unsafe fn list_rows(params: Arguments<TileParams>, tile: &Tile, span: [u64; 2]) {
    let reach = |cut: &Cut, stretch: &Stretch| (stretch.len as i32 - 1) * cut.run_stride;
    let along = reach(&params.along, &tile.along);
    let across = reach(&params.across, &tile.across);
    let low = params.src_run[0] + along.min(0) + across.min(0);
    let bytes = (params.src_run[1] + along.max(0) + across.max(0) - low) as u32;

    for row in share(params.threads, params.src_rows.count()) {
        let at = params.along.src_row.of(row);
        let [src, shared] = params.offsets(|it| &it.src_rows, row);
        let (wrap_src, wrap_shared) = tile.wrap(params, at);
        let start =
            (tile.src).wrapping_add_signed(src.wrapping_add(wrap_src).wrapping_add(low.into()));
        let phase = start as u32 % CHUNK;
        let mut address = start - u64::from(phase);
        let mut offset = (arch::shared_base() + tile.shared + wrap_shared + shared as u32)
            .wrapping_add_signed(low)
            - phase;
        let mut chunks = 0;
        if at < tile.along.len && params.across.src_row.of(row) < tile.across.len {
            chunks = (phase + bytes).div_ceil(CHUNK);
            // Runs twice at most, and keeps one copy of the slow code.
            while chunks > 0 {
                let last = (chunks - 1) * CHUNK;
                let head = address < span[0];
                if !head && address + u64::from(last) + CHUNK_64 <= span[1] {
                    break;
                }
                let skip = if head { 0 } else { last };
                // SAFETY: the chunk belongs to this row, and so to this thread.
                unsafe { move_part(params, tile, offset + skip, address + u64::from(skip), span) };
                chunks -= 1;
                if head {
                    address += CHUNK_64;
                    offset += CHUNK;
                }
            }
        }
        let [low, high] = halves(address);
        // SAFETY: the table has an entry for each row, and each row one thread.
        unsafe {
            arch::store_shared::<16>(
                arch::shared_base() + params.src_table + row * ROW_ENTRY,
                [low, high, offset, chunks],
            );
        }
    }
}

/// Moves the words of one chunk that lie inside `span`.
///
/// # Safety
/// `span` must be readable, and the chunk at `offset` this thread's to write.
#[inline(always)]
unsafe fn move_part(
    params: Arguments<TileParams>,
    tile: &Tile,
    offset: u32,
    address: u64,
    span: [u64; 2],
) {
    let from = span[0].saturating_sub(address) as u32;
    let to = (span[1] - address).min(CHUNK_64) as u32;
    let mut chunk = [0; 4];
    arch::wait_for_earlier_kernels();
    with_width!(tile.word, |WORD| {
        for index in 0..CHUNK as usize / WORD {
            let at = (index * WORD) as u32;
            let mut word = [0; 4];
            if from <= at && at < to {
                // SAFETY: inside the span, whose ends are whole words.
                word = unsafe { arch::load_global::<WORD>(address + u64::from(at), PLAIN) };
            }
            pack::<WORD>(&mut chunk, index, word);
        }
    });
    // SAFETY: the chunk is this thread's to write.
    unsafe { arch::store_shared::<16>(params.swizzle.apply(offset), chunk) };
}

/// Starts to fetch every listed chunk.
///
/// # Safety
/// A barrier must separate this from [`list_rows`].
#[inline(always)]
pub(super) unsafe fn start(params: Arguments<TileParams>, operands: &Operands) {
    for item in share(params.threads, params.fetch.items) {
        let (row, mut chunk) = params.fetch.place(item);
        // SAFETY: every row has an entry.
        let [low, high, offset, chunks] = unsafe {
            arch::load_shared::<16>(arch::shared_base() + params.src_table + row * ROW_ENTRY)
        };
        // Neighbouring lanes fetch one sector or line, or it would be asked for twice.
        chunk = chunk.wrapping_sub((low / CHUNK) & params.fetch_lead);
        if (chunk as i32) < 0 {
            chunk = chunk.wrapping_add(params.fetch.stride);
        }
        while chunk < chunks {
            let skip = chunk * CHUNK;
            let (to, from) = (
                params.swizzle.apply(offset + skip),
                joined(low, high) + u64::from(skip),
            );
            // SAFETY: listed chunks lie inside the source, the planner spaces
            // rows so that they share no chunk, and each has one work item.
            unsafe {
                // Whole lines come over the link. An asynchronous fetch would ask
                // for them in parts, and twice, unless its two ends are aligned alike.
                if params.fetch_lead > 1 {
                    arch::store_shared::<16>(to, operands.load::<16>(from));
                } else {
                    arch::fetch_chunk_per_thread(to, from, operands.read);
                }
            }
            chunk += params.fetch.stride;
        }
    }
}
