//! The words that a thread holds: out of the source's cells, converted, and into the destination's.
//!
//! Sizes are constants only once the kernel is loaded, and registers cannot be indexed. So each
//! step that depends on a size has its own `with_width`, between arrays that all sizes share.

use restride_layout::convert::Number;

use super::params::{CHUNK, INLINE_BYTES, Inputs, MATRIX_SLOTS, MATRIX_WORDS};
use super::registers::{halves, joined, pack, unpack, unroll};
use super::{Arguments, Kernel, Operands, Width, with_width};
use crate::arch::{self, Processor, Word};

/// A thread's cells, one for each slot.
pub(super) type Cells = [Word; MATRIX_SLOTS];
/// Their words.
pub(super) type Words = [Word; MATRIX_WORDS];

/// The registers that a thread's cells fill.
const REGISTERS: usize = MATRIX_SLOTS * CHUNK as usize / 4;

/// The words of so many bytes that a thread has room for.
const fn most_words(word: usize) -> usize {
    if word <= 4 {
        MATRIX_WORDS
    } else {
        4 * REGISTERS / word
    }
}

/// The words of cells of this `width`, which has at least `LEAST` bytes.
#[inline(always)]
pub(super) fn split<const LEAST: usize>(cells: Cells, width: Width, word: Width) -> Words {
    let (mut packed, mut words) = ([0; REGISTERS], [[0; 4]; MATRIX_WORDS]);
    with_width!(
        width,
        |CELL| unroll!(slot < usize::from(CELL >= LEAST) * MATRIX_SLOTS => pack::<CELL>(&mut packed, slot, cells[slot]))
    );
    with_width!(
        word,
        |WORD| unroll!(at < most_words(WORD) => words[at] = unpack::<WORD>(&packed, at))
    );
    words
}

/// The reverse.
#[inline(always)]
pub(super) fn merge<const LEAST: usize>(words: Words, width: Width, word: Width) -> Cells {
    let (mut packed, mut cells) = ([0; REGISTERS], [[0; 4]; MATRIX_SLOTS]);
    with_width!(
        word,
        |WORD| unroll!(at < most_words(WORD) => pack::<WORD>(&mut packed, at, words[at]))
    );
    with_width!(
        width,
        |CELL| unroll!(slot < usize::from(CELL >= LEAST) * MATRIX_SLOTS => cells[slot] = unpack::<CELL>(&packed, slot))
    );
    cells
}

/// Converts the words that the kernel holds, which are at least `LEAST`. `factors` gives each one's scale and offset.
#[inline(always)]
pub(super) fn convert<const LEAST: usize>(
    kernel: Kernel,
    words: &mut Words,
    mut factors: impl FnMut(u32) -> [u64; 2],
) {
    let (conversion, count) = (
        kernel.features.conversion(),
        kernel.packing().times(kernel.slots),
    );
    // The words go round as a queue, so that the PTX has the code for all types only once.
    // `ptxas` unrolls the loop when it has folded that code, and the moves vanish.
    for at in 0..count {
        let bits = joined(words[0][0], words[0][1]);
        let [low, high] = halves(conversion.apply::<Processor>(bits, factors(at)));
        unroll!(place < MATRIX_WORDS - 1 => words[place] = words[place + 1]);
        words[MATRIX_WORDS - 1] = [low, high, 0, 0];
    }
    unroll!(step < 4 => {
        let fewer = 8 >> step;
        if fewer >= LEAST && count <= fewer as u32 {
            unroll!(place < MATRIX_WORDS - fewer => words[place] = words[place + fewer]);
        }
    });
}

impl Arguments<'_, Inputs> {
    /// The bits of the scale and the offset that lie at these offsets.
    ///
    /// # Safety
    /// The offsets must come from the factors' walks.
    #[inline(always)]
    pub(super) unsafe fn load_factors(
        self,
        kernel: Kernel,
        operands: Operands,
        offsets: [i64; 2],
    ) -> [u64; 2] {
        let mut values = [0; 2];
        unroll!(at < 2 => {
            let (factor, number) = (&self.factors[at], kernel.factor(at));
            let address = factor.address.wrapping_add_signed(offsets[at]);
            // SAFETY: the walks give an element, which is aligned if it is inline.
            values[at] = unsafe {
                if factor.is_inline != 0 {
                    let eight = self.field(|it| &it.inline).read(at * INLINE_BYTES + address as usize / 8 * 8);
                    eight >> (address % 8 * 8) & u64::MAX >> (64 - 8 * number.bytes())
                } else {
                    arch::wait_for_earlier_kernels();
                    operands.load_number(address, number)
                }
            };
        });
        values
    }
}

/// Those bits in the type that the conversion takes them in.
#[inline(always)]
pub(super) fn cast_factors(kernel: Kernel, mut values: [u64; 2]) -> [u64; 2] {
    let wanted = kernel.features.conversion().factor();
    unroll!(at < 2 => if kernel.factor(at) != wanted {
        let wide = kernel.factor(at).to_f64::<Processor>(values[at], wanted != Number::F64);
        values[at] = if wanted == Number::F64 { wide.to_bits() } else { (wide as f32).to_bits().into() };
    });
    values
}
