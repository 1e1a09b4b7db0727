//! Eviction from L2.

use crate::arch;

/// When a line leaves L2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Priority {
    /// After all others.
    EvictLast,
    /// As usual. This also undoes an earlier [`Priority::EvictLast`].
    EvictNormal,
    /// Before all others.
    EvictFirst,
    /// As it would have, which is what an access with no policy does.
    EvictUnchanged,
}

/// The priority of the accesses that a partial [`Policy`] does not pick.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rest {
    /// [`Priority::EvictFirst`].
    EvictFirst,
    /// [`Priority::EvictUnchanged`].
    EvictUnchanged,
}

/// Where a prefetch brings its line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prefetch {
    /// To L1.
    L1,
    /// To L2.
    L2,
    /// To L2, with [`Priority::EvictLast`].
    L2EvictLast,
    /// To L2, with [`Priority::EvictNormal`].
    L2EvictNormal,
}

/// An L2 eviction policy from `createpolicy`. Make it once in the kernel, and
/// give it to [`Hint::policy`](super::Hint::policy).
///
/// ```
/// use restride_kernels::hint::{self, Policy, Priority, Rest};
///
/// // Half of a table that is too large for L2 stays there.
/// let half = Policy::fraction(0.5, Priority::EvictLast, Rest::EvictFirst);
/// let hint = hint::NC.policy(half);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Policy(u64);

impl Policy {
    /// Every access gets `priority`.
    #[inline(always)]
    pub fn new(priority: Priority) -> Self {
        Self::fraction(1.0, priority, Rest::EvictUnchanged)
    }

    /// This fraction of the accesses gets `priority`. It is clamped to what PTX
    /// allows: above 0, and 1 at most.
    #[inline(always)]
    pub fn fraction(fraction: f32, priority: Priority, rest: Rest) -> Self {
        let fraction = if fraction > 0.0 {
            fraction.min(1.0)
        } else {
            f32::MIN_POSITIVE
        };
        Self(arch::fraction_policy(priority, rest, fraction))
    }

    /// The first `bytes` from the address `start` get `priority`, and the others up to
    /// `total` get `rest`. `bytes` is clamped to `total`.
    #[inline(always)]
    pub fn range(start: u64, bytes: u32, total: u32, priority: Priority, rest: Rest) -> Self {
        Self(arch::range_policy(
            priority,
            rest,
            start,
            bytes.min(total),
            total,
        ))
    }

    #[inline(always)]
    pub(crate) const fn bits(self) -> u64 {
        self.0
    }
}
