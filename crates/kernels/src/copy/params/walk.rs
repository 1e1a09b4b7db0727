//! From a flat index to offsets, with no division instruction.

use bytemuck::{Pod, Zeroable};

use super::Divisor;
use crate::arch::add_product;

/// The terms after the first that need no loop.
const NEAR_TERMS: usize = 3;

/// Maps a flat index over up to `N` axes to one offset in each of `K` spaces. `N` is under 32.
///
/// An offset is `sum(index / below[k] * carry[k])`, where `below[k]` is the
/// product of the faster extents and `carry[k]` is what a step of axis `k` adds
/// beyond running on past the end of axis `k - 1`. The quotients do not depend
/// on each other and no remainder is needed. The slowest axis never wraps.
///
/// The first four terms whose carries fit 32 bits take one multiplication a space, and with two
/// spaces they fill one line of the constant cache. A loop adds any others.
///
/// ```
/// use restride_kernels::copy::params::Walk;
/// let walk = Walk::<1, 4>::new([(3, [10]), (5, [-100])]).unwrap();
/// assert_eq!(walk.offsets(2 + 3 * 4), [20 - 400]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C, align(8))]
pub struct Walk<const K: usize, const N: usize> {
    /// Zero if `first` and one near term are all. Otherwise a bit, and one more for each of `others`.
    further: u32,
    count: u32,
    /// The carries of the fastest axis, which needs no division.
    first: [i32; K],
    near: [Term<[i32; K]>; NEAR_TERMS],
    others: [Term<[i64; K]>; N],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
struct Term<Carry> {
    below: Divisor,
    carry: Carry,
}

// SAFETY: a walk holds only integers, so zero is a valid value.
unsafe impl<const K: usize, const N: usize> Zeroable for Walk<K, N> {}
// SAFETY: it is `repr(C)` and made of integers. Those before `others` have `32 + 16 * K` bytes,
// and all after come in eights, so it has no padding.
unsafe impl<const K: usize, const N: usize> Pod for Walk<K, N> {}

impl<const K: usize, const N: usize> Walk<K, N> {
    /// Builds a walk from `(extent, strides)` pairs, fastest axis first.
    ///
    /// Returns `None` if it needs over `N` terms or [`Divisor::LIMIT`] indices.
    pub fn new(axes: impl IntoIterator<Item = (usize, [i64; K])>) -> Option<Self> {
        const { assert!(N < 32) };
        let mut walk = Self::zeroed();
        walk.count = 1;
        let (mut run_on, mut rank, mut near, mut others) = ([0i64; K], 0, 0, 0);
        for (extent, strides) in axes {
            if extent == 1 {
                continue;
            }
            let carry: [i64; K] = core::array::from_fn(|k| strides[k].wrapping_sub(run_on[k]));
            if carry != [0; K] {
                (rank < N).then(|| rank += 1)?;
                let (below, short) = (Divisor::new(walk.count), carry.map(|it| it as i32));
                let fits = short.map(i64::from) == carry;
                if fits && walk.count == 1 {
                    walk.first = short;
                } else if fits && near < NEAR_TERMS {
                    let carry = short;
                    walk.near[near] = Term { below, carry };
                    near += 1;
                } else {
                    walk.others[others] = Term { below, carry };
                    others += 1;
                }
            }
            let extent = u32::try_from(extent).ok()?;
            walk.count = walk.count.checked_mul(extent)?;
            run_on = strides.map(|stride| stride.wrapping_mul(i64::from(extent)));
        }
        if near > 1 || others > 0 {
            walk.further = u32::MAX >> (31 - others);
        }
        (walk.count <= Divisor::LIMIT).then_some(walk)
    }

    /// The number of indices: the product of the extents.
    #[inline(always)]
    pub fn count(&self) -> u32 {
        self.count
    }

    /// Whether it has at most two terms, both with carries of 32 bits.
    #[inline(always)]
    pub fn is_short(&self) -> bool {
        self.further == 0
    }

    /// The offsets of `index`.
    #[inline(always)]
    pub fn offsets(&self, index: u32) -> [i64; K] {
        self.offsets_by(index, |at| {
            let words: &[u64] = bytemuck::must_cast_slice(core::slice::from_ref(self));
            words.get(at / 8).copied().unwrap_or(0)
        })
    }

    /// The same, if it [is short](Self::is_short). An unused term adds nothing.
    #[inline(always)]
    pub(crate) fn short_offsets(&self, index: u32) -> [i64; K] {
        let mut offsets = [0; K];
        add_steps(&mut offsets, index, &self.first);
        self.add_near(&mut offsets, 0, index);
        offsets
    }

    #[inline(always)]
    fn add_near(&self, offsets: &mut [i64; K], at: usize, index: u32) {
        let term = &self.near[at];
        add_steps(offsets, term.below.divide(index), &term.carry);
    }

    /// The offsets of `index`, where `read` gives the eight bytes that lie so
    /// many bytes into this walk. A kernel reads its parameter that way,
    /// because a run-time index would copy all of it to local memory.
    #[inline(always)]
    #[expect(
        clippy::needless_range_loop,
        reason = "zipped arrays end up in a kernel's local memory"
    )]
    pub fn offsets_by(&self, index: u32, read: impl Fn(usize) -> u64) -> [i64; K] {
        let mut offsets = self.short_offsets(index);
        if self.is_short() {
            return offsets;
        }
        self.add_near(&mut offsets, 1, index);
        self.add_near(&mut offsets, 2, index);
        // Counting by shifts keeps the loop from being unrolled, which makes it slow to start.
        let (mut at, mut left) = (core::mem::offset_of!(Self, others), self.further);
        while left != 1 {
            let steps = i64::from(bytemuck::must_cast::<_, Divisor>(read(at)).divide(index));
            for k in 0..K {
                let carry = read(at + 8 + 8 * k) as i64;
                offsets[k] = offsets[k].wrapping_add(steps.wrapping_mul(carry));
            }
            (at, left) = (at + size_of::<Term<[i64; K]>>(), left >> 1);
        }
        offsets
    }
}

/// `steps` must be under [`Divisor::LIMIT`].
#[inline(always)]
fn add_steps<const K: usize>(offsets: &mut [i64; K], steps: u32, carry: &[i32; K]) {
    for k in 0..K {
        offsets[k] = add_product(offsets[k] as u64, steps as i32, carry[k]) as i64;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn carries_of_any_size_add_up_in_any_place() {
        const EDGE: i64 = 1 << 31;
        let strides = [3, 0, EDGE - 1, EDGE, -EDGE, -EDGE - 1, 1 << 40];
        for number in 0..strides.len().pow(5) {
            let axes: [_; 5] = core::array::from_fn(|at| {
                let stride = strides[number / strides.len().pow(at as u32) % strides.len()];
                (2 + at % 2, [stride, (number % 2 * at) as i64])
            });
            let walk = Walk::<2, 5>::new(axes).unwrap();
            for index in [0, 1, 29, walk.count() - 1] {
                let (mut left, mut expected) = (index as usize, [0; 2]);
                for (extent, strides) in axes {
                    expected = [0, 1].map(|k| expected[k] + (left % extent) as i64 * strides[k]);
                    left /= extent;
                }
                assert_eq!(walk.offsets(index), expected, "{axes:?} at {index}");
            }
        }
    }
}
