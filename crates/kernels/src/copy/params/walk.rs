//! From a flat index to offsets, with no division instruction.

use bytemuck::{Pod, Zeroable};

use super::Divisor;

/// Maps a flat index over up to `N` axes to one offset in each of `K` spaces.
///
/// An offset is `sum(index / below[k] * carry[k])`, where `below[k]` is the
/// product of the faster extents and `carry[k]` is what a step of axis `k` adds
/// beyond running on past the end of axis `k - 1`. The quotients do not depend
/// on each other and no remainder is needed. The slowest axis never wraps.
///
/// ```
/// use restride_kernels::copy::params::Walk;
/// let walk = Walk::<1, 4>::new([(3, [10]), (5, [-100])]).unwrap();
/// assert_eq!(walk.offsets(2 + 3 * 4), [20 - 400]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Walk<const K: usize, const N: usize> {
    /// A bit for each term past the second.
    further: u32,
    count: u32,
    terms: [Term<K>; N],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
struct Term<const K: usize> {
    below: Divisor,
    carry: [i64; K],
}

// SAFETY: a walk holds only integers, so zero is a valid value.
unsafe impl<const K: usize, const N: usize> Zeroable for Walk<K, N> {}
// SAFETY: it is `repr(C)` and made of integers that come in whole groups of
// eight bytes, so it has no padding.
unsafe impl<const K: usize, const N: usize> Pod for Walk<K, N> {}

impl<const K: usize, const N: usize> Walk<K, N> {
    /// Builds a walk from `(extent, strides)` pairs, fastest axis first.
    ///
    /// Returns `None` if it needs over `N` terms or [`Divisor::LIMIT`] indices.
    pub fn new(axes: impl IntoIterator<Item = (usize, [i64; K])>) -> Option<Self> {
        let mut walk = Self::zeroed();
        walk.count = 1;
        let (mut run_on, mut rank) = ([0i64; K], 0);
        for (extent, strides) in axes {
            if extent == 1 {
                continue;
            }
            let carry = core::array::from_fn(|k| strides[k].wrapping_sub(run_on[k]));
            if carry != [0; K] {
                let below = Divisor::new(walk.count);
                *walk.terms.get_mut(rank)? = Term { below, carry };
                walk.further = walk.further << 1 | u32::from(rank >= 2);
                rank += 1;
            }
            let extent = u32::try_from(extent).ok()?;
            walk.count = walk.count.checked_mul(extent)?;
            run_on = strides.map(|stride| stride.wrapping_mul(i64::from(extent)));
        }
        (walk.count <= Divisor::LIMIT).then_some(walk)
    }

    /// The number of indices: the product of the extents.
    #[inline(always)]
    pub fn count(&self) -> u32 {
        self.count
    }

    /// The offsets of `index`.
    #[inline(always)]
    pub fn offsets(&self, index: u32) -> [i64; K] {
        self.offsets_by(index, |at| {
            let words: &[u64] = bytemuck::must_cast_slice(core::slice::from_ref(self));
            words.get(at / 8).copied().unwrap_or(0)
        })
    }

    /// What the first two terms give. Most walks have no more, and unused terms add nothing.
    #[inline(always)]
    pub(crate) fn first_offsets(&self, index: u32) -> [i64; K] {
        let mut offsets = [0i64; K];
        self.terms[0].add_to(&mut offsets, index);
        self.terms[1].add_to(&mut offsets, index);
        offsets
    }

    /// The offsets of `index`, where `read` gives the eight bytes that lie so
    /// many bytes into this walk. A kernel reads its parameter that way,
    /// because a run-time index would copy all of it to local memory.
    #[inline(always)]
    pub fn offsets_by(&self, index: u32, read: impl Fn(usize) -> u64) -> [i64; K] {
        let mut offsets = self.first_offsets(index);
        // Counting by shifts keeps the loop from being unrolled, which makes it slow to start.
        let mut at = core::mem::offset_of!(Self, terms) + 2 * size_of::<Term<K>>();
        let mut left = self.further;
        while left != 0 {
            let below = bytemuck::must_cast(read(at));
            let carry = core::array::from_fn(|k| read(at + 8 + 8 * k) as i64);
            Term { below, carry }.add_to(&mut offsets, index);
            (at, left) = (at + size_of::<Term<K>>(), left >> 1);
        }
        offsets
    }
}

impl<const K: usize> Term<K> {
    #[inline(always)]
    #[expect(
        clippy::needless_range_loop,
        reason = "zipped arrays end up in a kernel's local memory"
    )]
    fn add_to(&self, offsets: &mut [i64; K], index: u32) {
        let steps = i64::from(self.below.divide(index));
        for k in 0..K {
            offsets[k] = offsets[k].wrapping_add(steps.wrapping_mul(self.carry[k]));
        }
    }
}
