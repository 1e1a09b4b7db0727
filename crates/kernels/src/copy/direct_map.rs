//! Converts and looks up cells on their way straight from source to destination.
//!
//! A cell is aligned and whole, and has one index on each side and one scale and offset. So a thread
//! needs no tile, table or barrier, and a small map costs little more than its launch. Only a lone
//! row may be *ragged*: its last cell then has fewer words, which move one by one.

use super::convert::{Cells, cast_factors, convert, merge, split};
use super::indices::Indices;
use super::params::{DirectMapParams, Features, MATRIX_SLOTS, MATRIX_WORDS};
use super::registers::unroll;
use super::{Arguments, Kernel, Operands, with_width};
use crate::arch;

/// The value of a slot that becomes a constant only once the kernel is loaded.
#[inline(always)]
fn of_slot<T: Copy>(values: [T; MATRIX_SLOTS], slot: u32) -> T {
    let mut picked = values[0];
    unroll!(at < MATRIX_SLOTS => picked = if slot == at as u32 { values[at] } else { picked });
    picked
}

/// Moves a cell for each slot of each thread.
///
/// # Safety
/// See the contract in the parent module. Factors and indices must be readable too.
#[inline(always)]
pub(super) unsafe fn copy(
    kernel: Kernel,
    operands: Operands,
    params: Arguments<DirectMapParams>,
    block: u32,
) {
    let (inputs, threads, packing) = (
        params.field(|it| &it.inputs),
        kernel.threads(),
        kernel.packing(),
    );
    let first = block * kernel.slots * threads + arch::thread_index();
    if first >= params.cells.count() {
        return;
    }
    let cell = |slot: usize| first + slot as u32 * threads;
    let (mut offsets, mut is_kept) = ([[0; 2]; MATRIX_SLOTS], [false; MATRIX_SLOTS]);
    // Each step is taken for all slots before the next, so that their loads are in flight together.
    macro_rules! kept {
        ($slot:ident => $body:expr) => {
            unroll!($slot < MATRIX_SLOTS => if is_kept[$slot] { $body })
        };
    }
    unroll!(slot < MATRIX_SLOTS => {
        is_kept[slot] = slot == 0 || ((slot as u32) < kernel.slots && cell(slot) < params.cells.count());
    });
    kept!(slot => offsets[slot] = params.offsets(|it| &it.cells, cell(slot)));
    arch::wait_for_earlier_kernels();

    let (mut indices, mut factors) = ([Indices::default(); MATRIX_SLOTS], [[0; MATRIX_SLOTS]; 2]);
    let rescales = kernel.features.conversion().rescales;
    // SAFETY: each cell that is kept is the copy's. Its offsets are those of aligned words of both
    // sides once its indices have been followed, and no other thread has the destination's.
    unsafe {
        kept!(slot => indices[slot] = inputs.load_indices(kernel, operands, cell(slot)));
        kept!(slot => is_kept[slot] = inputs.follow(kernel, indices[slot], true, &mut offsets[slot]));

        let srcs = offsets.map(|[_, src]| operands.src.wrapping_add_signed(src));
        let (mut cells, mut words): (Cells, _) = (Default::default(), [[0; 4]; MATRIX_WORDS]);
        let (loads_cells, is_ragged) = (
            kernel.features.has(Features::LOADS_CELLS),
            kernel.features.has(Features::RAGGED),
        );
        let is_cut = |slot: u32| is_ragged && cell(slot as usize) == params.cells.count() - 1;
        if loads_cells {
            let width = kernel.loaded_width();
            kept!(slot => if !is_cut(slot as u32) {
                cells[slot] = with_width!(width, |CELL| operands.load::<CELL>(srcs[slot]));
            });
        }
        if !loads_cells
            || (is_ragged && cell(kernel.slots as usize - 1) >= params.cells.count() - 1)
        {
            unroll!(at < MATRIX_WORDS => {
                let (slot, within) = (packing.count_in(at as u32), at as u32 & (packing.bytes() - 1));
                let is_wanted = if is_cut(slot) { within < params.last_words } else { !loads_cells };
                if slot < kernel.slots && of_slot(is_kept, slot) && is_wanted {
                    let address = of_slot(srcs, slot).wrapping_add_signed(i64::from(within) * params.src_stride);
                    words[at] = with_width!(kernel.load, |LOAD| match LOAD < 16 {
                        true => operands.load::<LOAD>(address),
                        false => [0; 4],
                    });
                }
            });
        }
        kept!(slot => if rescales {
            let offsets = inputs.offsets(|it| &it.factor_walk, cell(slot));
            [factors[0][slot], factors[1][slot]] = inputs.load_factors(kernel, operands, offsets);
        });
        if kernel.features.has(Features::CONVERTS) {
            if loads_cells {
                let loaded = split::<1>(cells, kernel.loaded_width(), kernel.load);
                unroll!(at < MATRIX_WORDS => unroll!(half < 2 => words[at][half] |= loaded[at][half]));
            }
            convert::<1>(
                kernel,
                &mut words,
                #[inline(always)]
                |at| match rescales {
                    true => cast_factors(
                        kernel,
                        factors.map(|all| of_slot(all, packing.count_in(at))),
                    ),
                    false => [0; 2],
                },
            );
        }
        if kernel.features.has(Features::CONVERTS) || !loads_cells {
            cells = merge::<1>(words, kernel.store, kernel.word);
        }
        kept!(slot => {
            let address = operands.dst.wrapping_add_signed(offsets[slot][0]);
            match is_cut(slot as u32) {
                true => operands.store_singly(address, cells[slot], kernel.word, 0..kernel.word.times(params.last_words) as i32),
                false => with_width!(kernel.store, |CELL| operands.store::<CELL>(address, cells[slot])),
            }
        });
    }
}
