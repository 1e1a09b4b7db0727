//! Fills whole cells of the destination from several sources, so that joining along a short axis,
//! padding and rolling write each sector once.

use super::params::{Band, Features, JoinParams, PAIRED_WORDS, STRIPS};
use super::registers::{pack, unroll};
use super::{Arguments, Kernel, Operands, Width, with_width};
use crate::arch::{self, Word};

/// A cell on its way.
struct Cell {
    dst: u64,
    words: [Word; 16],
    /// The words from its first to the end of its slab.
    left: u32,
}

/// What the word or the row with this number adds, by the first so many bands.
#[inline(always)]
fn band_offset(bands: &[Band; 3], count: u32, number: u32) -> i32 {
    let mut offset = 0;
    unroll!(at < 3 => if at == 0 || ((at as u32) < count && number >= bands[at].start) {
        offset = bands[at].first.wrapping_add((number as i32).wrapping_mul(bands[at].step));
    });
    offset
}

/// Starts to load the cell with this number, which has at most `MOST` words.
///
/// # Safety
/// See the contract in the parent module. The number must be that of a cell.
#[inline(always)]
unsafe fn load<const MOST: usize>(
    kernel: Kernel,
    operands: Operands,
    params: &JoinParams,
    number: u32,
) -> Cell {
    let packing = Width(kernel.store.0.wrapping_sub(kernel.word.0));
    let slab = params.by_slab_cells.divide(number);
    let first = packing.times(number - slab * params.slab_cells);
    let (offsets, mut origins) = (params.slabs.short_offsets(slab), [0; STRIPS]);
    // Each is where word 0 of row 0 would lie, if the strip began there.
    unroll!(at < STRIPS => {
        let strip = &params.strips[at];
        origins[at] = strip.address.wrapping_add_signed(offsets[at + 1].wrapping_sub(i64::from(strip.start) * i64::from(strip.step)));
    });
    let source = operands.src.wrapping_add_signed(offsets[1]);
    let mut cell = Cell {
        dst: operands.dst.wrapping_add_signed(offsets[0]) + (u64::from(first) << kernel.word.0),
        words: [params.value; 16],
        left: params.slab_words - first,
    };
    let mut row = params.by_width.divide(first);
    let mut place = first - row * params.width;
    arch::wait_for_earlier_kernels();
    unroll!(at < MOST => if (at as u32) < packing.bytes() {
        let address = match kernel.features.has(Features::BANDS) {
            true => {
                let offset = band_offset(&params.bands[0], kernel.variant, place).wrapping_add(band_offset(&params.bands[1], 3, row));
                source.wrapping_add_signed(offset.into())
            }
            false => {
                let (mut origin, mut strides) = (origins[0], [params.strips[0].row_stride, params.strips[0].step]);
                unroll!(at < STRIPS => if at > 0 && (at as u32) < kernel.variant && place >= params.strips[at].start {
                    (origin, strides) = (origins[at], [params.strips[at].row_stride, params.strips[at].step]);
                });
                arch::add_product(arch::add_product(origin, row as i32, strides[0]), place as i32, strides[1])
            }
        };
        let is_inside = |side: usize, at: u32| at.wrapping_sub(params.inside[side][0]) < params.inside[side][1];
        if !kernel.features.has(Features::FILLS) || (is_inside(0, place) && is_inside(1, row)) {
            // SAFETY: the word is the slab's, and its strip or its bands give its source.
            cell.words[at] = unsafe {
                with_width!(kernel.word, |WORD| if at * WORD < 16 { operands.load::<WORD>(address) } else { [0; 4] })
            };
        }
        let wraps = place + 1 == params.width;
        // Words past the slab's end are not stored, and read its last row again.
        (place, row) = (if wraps { 0 } else { place + 1 }, (row + u32::from(wraps)).min(params.last_row));
    });
    cell
}

/// # Safety
/// The cell must come from [`load`], and be no other thread's.
#[inline(always)]
unsafe fn store<const MOST: usize>(kernel: Kernel, operands: Operands, cell: &Cell) {
    let mut packed = [0; 4];
    with_width!(
        kernel.word,
        |WORD| unroll!(at < MOST.min(16 / WORD) => pack::<WORD>(&mut packed, at, cell.words[at]))
    );
    // SAFETY: the cell is aligned, and the bytes that are left of it are its own.
    unsafe {
        operands.store_part(
            cell.dst,
            packed,
            [kernel.store, kernel.word],
            0..kernel.word.times(cell.left.min(16)) as i32,
        )
    }
}

/// Moves one or two cells for each thread.
///
/// # Safety
/// See the contract in the parent module, which holds for each strip's source.
#[inline(always)]
pub(super) unsafe fn copy(
    kernel: Kernel,
    operands: Operands,
    params: Arguments<JoinParams>,
    block: u32,
) {
    let first = block * kernel.slots * arch::block_size() + arch::thread_index();
    let second = first + arch::block_size();
    if first >= params.cells {
        return;
    }
    // SAFETY: each number is that of a cell, and belongs to one thread.
    unsafe {
        let cell = load::<16>(kernel, operands, &params, first);
        if kernel.slots > 1 && second < params.cells {
            store::<PAIRED_WORDS>(
                kernel,
                operands,
                &load::<PAIRED_WORDS>(kernel, operands, &params, second),
            );
        }
        store::<16>(kernel, operands, &cell);
    }
}
