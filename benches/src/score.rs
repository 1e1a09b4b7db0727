//! The bytes that a copy must touch, which set its floor time.

use restride_tests::{Case, Side};

const SECTOR: usize = 32;

/// Bytes read plus bytes written, counted as `docs/performance.md` describes.
pub fn floor_bytes(case: &Case) -> usize {
    let (written, gappy) = touched(case, &case.dst);
    let sides = [&case.dst, &case.src].map(|side| side.pool.map_or(0, |_| case.shape[case.axis]));
    let factors = case
        .scale
        .as_ref()
        .map_or(0, |shape| shape.iter().product());
    touched(case, &case.src).0
        + written * (1 + usize::from(gappy))
        + 8 * (factors + sides[0] + sides[1])
}

/// The bytes in one side's runs, and whether over a tenth of a run is gaps.
fn touched(case: &Case, side: &Side) -> (usize, bool) {
    let (size, mut shape) = (case.size(side), case.shape_of(side));
    let whole = runs(size, &shape, side);
    if side.pool.is_none() {
        return whole;
    }
    shape[case.axis] = 1;
    let (slice, gappy) = runs(size, &shape, side);
    whole.min((slice * case.shape[case.axis], gappy))
}

/// The same for elements of this size in a shape.
fn runs(size: usize, shape: &[usize], side: &Side) -> (usize, bool) {
    let axes = side
        .strides
        .iter()
        .map(|stride| stride.unsigned_abs())
        .zip(shape.iter().copied());
    let mut axes: Vec<_> = axes
        .filter(|&(stride, extent)| stride != 0 && extent != 1)
        .collect();
    axes.sort_unstable();
    let (mut run, mut payload, mut runs) = (size, size, 1);
    for (stride, extent) in axes {
        if runs == 1 && stride < run + SECTOR {
            run += extent.saturating_sub(1) * stride;
            payload *= extent;
        } else {
            runs *= extent;
        }
    }
    let straddle = if run % SECTOR == 0 {
        0
    } else {
        SECTOR.saturating_sub(size)
    };
    (runs * (run + straddle), 10 * payload < 9 * run)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_runs_gaps_and_broadcasts() {
        assert_eq!(
            floor_bytes(&Case::permuted(4, &[64, 64], &[1, 0])),
            2 * 16384
        );
        assert_eq!(
            floor_bytes(&Case::to_dense(4, &[64, 64], &[0, 1])),
            256 + 16384
        );
        assert_eq!(
            floor_bytes(&Case::to_dense(4, &[8, 3], &[100, 1])),
            8 * (12 + 28) + 96
        );
        assert_eq!(
            floor_bytes(&Case::new(4, &[64], &[1], &[2])),
            256 + 2 * (508 + 28)
        );
    }
}
