//! Decides whether a number is a sum of bounded multiples of some strides.
//!
//! Both overlap questions reduce to this: are there `0 <= x[i] <= max[i]` and `0 <= r <= slack`
//! with `step[0] * x[0] + step[1] * x[1] + ... + r = target`? That includes subset sum, so the
//! search has a budget. Layouts cut from dense arrays need only a few steps of it.
//!
//! The largest possible sum must fit `u64`, and then nothing here overflows. Callers add up at
//! most two spans, each no longer than `isize::MAX`.

use arrayvec::ArrayVec;
use num_integer::gcd;

use crate::MAX_RANK;

/// The candidates tried for one question. Each costs up to three divisions.
const BUDGET: u32 = 8192;

/// Room for the axes of two layouts.
const MAX_TERMS: usize = 2 * MAX_RANK;

/// The multiples `0, step, ..., max * step`.
#[derive(Clone, Copy)]
pub(crate) struct Term {
    pub(crate) step: u64,
    pub(crate) max: u64,
}

/// The budget ran out before there was an answer.
pub(crate) struct GaveUp;

/// A budget, which several sums may share.
pub(crate) struct Solver {
    budget: u32,
}

/// A term, with what pruning needs to know about the smaller ones.
struct Level {
    term: Term,
    /// The largest sum of the smaller terms and the slack.
    reach_below: u64,
    /// The greatest common divisor of this step and the smaller ones.
    divisor: u64,
}

impl Solver {
    pub(crate) fn new() -> Self {
        Self { budget: BUDGET }
    }

    /// Whether one multiple from each term, plus at most `slack`, can add up to `target`.
    pub(crate) fn can_sum(
        &mut self,
        terms: impl Iterator<Item = Term>,
        mut slack: u64,
        target: u64,
    ) -> Result<bool, GaveUp> {
        let mut sorted = ArrayVec::<Term, MAX_TERMS>::new();
        sorted.extend(terms.filter(|term| term.step != 0 && term.max != 0));
        sorted.sort_unstable_by_key(|term| term.step);

        let mut levels = ArrayVec::<Level, MAX_TERMS>::new();
        let mut reach = slack;
        for &term in &sorted {
            match levels.last_mut() {
                // Steps that the slack bridges leave no gaps, so they only widen it.
                None if term.step - 1 <= slack => slack += term.step * term.max,
                Some(last) if last.term.can_absorb(term) => {
                    last.term.max += term.step / last.term.step * term.max;
                }
                last => {
                    let divisor = gcd(term.step, last.map_or(0, |last| last.divisor));
                    levels.push(Level {
                        term,
                        reach_below: reach,
                        divisor,
                    });
                }
            }
            reach += term.step * term.max;
        }

        if falls_in_a_gap(&levels, target) {
            return Ok(false);
        }
        self.search(&levels, slack, target)
    }

    /// Tries each multiple of the largest step that leaves a rest within reach of the others.
    fn search(&mut self, levels: &[Level], slack: u64, target: u64) -> Result<bool, GaveUp> {
        let Some((level, smaller)) = levels.split_last() else {
            return Ok(target <= slack);
        };
        if target % level.divisor > slack {
            return Ok(false);
        }
        let Term { step, max } = level.term;
        let fewest = target.saturating_sub(level.reach_below).div_ceil(step);
        let most = max.min(target / step);
        for count in fewest..=most {
            self.budget = self.budget.checked_sub(1).ok_or(GaveUp)?;
            if self.search(smaller, slack, target - count * step)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl Term {
    /// Whether the sums with a term of equal or larger step are again consecutive multiples.
    fn can_absorb(self, larger: Term) -> bool {
        larger.step - self.step <= self.step * self.max && larger.step.is_multiple_of(self.step)
    }
}

/// Whether the largest few steps have a common divisor whose multiples are all too far from
/// `target` for the rest to make up. This tells apart columns of a matrix, whichever rows they take.
fn falls_in_a_gap(levels: &[Level], target: u64) -> bool {
    let mut divisor = 0;
    levels.iter().rev().any(|level| {
        divisor = gcd(level.term.step, divisor);
        target % divisor > level.reach_below
    })
}
