//! Division by a value that the host knows, as one multiply and one shift.

use bytemuck::{Pod, Zeroable};

/// Divides numbers below [`Divisor::LIMIT`] by a fixed value.
///
/// ```
/// use restride_kernels::copy::params::Divisor;
/// assert_eq!(Divisor::new(7).divide(100), 14);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Divisor {
    factor: u32,
    shift: u32,
}

impl Divisor {
    /// Dividends stay below this, and divisors do not pass it.
    pub const LIMIT: u32 = 1 << 31;

    /// Prepares division by `by`, which is clamped to `1..=LIMIT`.
    #[inline]
    pub const fn new(by: u32) -> Self {
        let by = match by {
            0 => 1,
            1..Self::LIMIT => by,
            _ => Self::LIMIT,
        };
        // Rounding the reciprocal up errs by under 2^-31 of a step for each
        // unit of dividend, which never reaches the next multiple.
        let shift = by.next_power_of_two().ilog2();
        let factor = (1u64 << (31 + shift)).div_ceil(by as u64) as u32;
        Self { factor, shift }
    }

    /// The quotient, rounded down.
    #[inline(always)]
    pub fn divide(self, n: u32) -> u32 {
        #[cfg(target_arch = "nvptx64")]
        let high = crate::arch::multiply_high(n << 1, self.factor);
        #[cfg(not(target_arch = "nvptx64"))]
        let high = ((u64::from(n << 1) * u64::from(self.factor)) >> 32) as u32;
        high.wrapping_shr(self.shift)
    }
}

/// One coordinate of a flat index: `index / below % extent`.
///
/// ```
/// use restride_kernels::copy::params::Digit;
/// assert_eq!(Digit::new(10, 10).of(472), 7);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Digit {
    below: Divisor,
    by_extent: Divisor,
    extent: u32,
}

impl Digit {
    /// The coordinate that steps every `below` indices and wraps at `extent`.
    #[inline]
    pub fn new(below: u32, extent: u32) -> Self {
        Self {
            below: Divisor::new(below),
            by_extent: Divisor::new(extent),
            extent,
        }
    }

    /// The coordinate's value at `index`.
    #[inline(always)]
    pub fn of(self, index: u32) -> u32 {
        let steps = self.below.divide(index);
        steps - self.by_extent.divide(steps) * self.extent
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_division_around_multiples() {
        let top = Divisor::LIMIT - 1;
        let powers = (1..31).flat_map(|k| [(1 << k) - 1, 1 << k, (1 << k) + 1]);
        for by in (1..2000).chain(powers).chain([top, Divisor::LIMIT]) {
            let last = top / by * by;
            for n in [0, by - 1, by.min(top), last.saturating_sub(1), last, top] {
                assert_eq!(Divisor::new(by).divide(n), n / by, "{n} / {by}");
            }
        }
    }
}
