//! Decides whether a number is a sum of bounded multiples of some strides.
//!
//! Both overlap questions reduce to this: are there `0 <= x[i] <= max[i]` and `0 <= r <= slack`
//! with `step[0] * x[0] + step[1] * x[1] + ... + r = target`? That includes subset sum, so the
//! search has a budget. Layouts cut from dense arrays need only a few steps of it.
//!
//! The search splits the terms in two. The larger steps only add up to multiples of their common
//! divisor, and few of those lie close enough to the target for the smaller ones to make up the
//! rest. For each that does, the two halves are separate, smaller questions. In an image, the
//! halves are the rows and the places within a row.
//!
//! The largest possible sum must fit `u64`, and then nothing here overflows. Callers add up at
//! most two spans, each no longer than `isize::MAX`.

use arrayvec::ArrayVec;
use num_integer::gcd;

use crate::MAX_RANK;

/// The candidates tried for one question.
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

        let mut merged = ArrayVec::<Term, MAX_TERMS>::new();
        for &term in &sorted {
            match merged.last_mut() {
                // Steps that the slack bridges leave no gaps, so they only widen it.
                None if term.step - 1 <= slack => slack += term.reach(),
                Some(last) if last.can_absorb(term) => last.max += term.step / last.step * term.max,
                _ => merged.push(term),
            }
        }
        self.search(&merged, slack, target)
    }

    /// The same for terms with rising steps.
    fn search(&mut self, terms: &[Term], slack: u64, target: u64) -> Result<bool, GaveUp> {
        let all = terms.iter().map(|term| term.reach()).sum::<u64>() + slack;
        // Where to split, the divisor of the larger steps, and its multiples that are close enough.
        let mut best: Option<(usize, u64, u64, u64)> = None;
        let (mut divisor, mut upper) = (0, 0);
        for (at, term) in terms.iter().enumerate().rev() {
            (divisor, upper) = (gcd(term.step, divisor), upper + term.reach());
            let fewest = target.saturating_sub(all - upper).div_ceil(divisor);
            let most = upper.min(target) / divisor;
            if fewest > most {
                return Ok(false);
            }
            if best.is_none_or(|best| at > 0 && most - fewest < best.3 - best.2) {
                best = Some((at, divisor, fewest, most));
            }
            if divisor == 1 {
                break;
            }
        }
        let Some((at, divisor, fewest, most)) = best else {
            return Ok(target <= slack);
        };
        let (smaller, larger) = terms.split_at(at);
        for part in (fewest..=most).map(|count| count * divisor) {
            self.budget = self.budget.checked_sub(1).ok_or(GaveUp)?;
            if self.search(smaller, slack, target - part)?
                && (larger.len() == 1 || self.search(larger, 0, part)?)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl Term {
    fn reach(self) -> u64 {
        self.step * self.max
    }

    /// Whether the sums with a term of equal or larger step are again consecutive multiples.
    fn can_absorb(self, larger: Term) -> bool {
        larger.step - self.step <= self.reach() && larger.step.is_multiple_of(self.step)
    }
}
