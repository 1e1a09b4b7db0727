//! What a hint means to an instruction. Other crates cannot name these, so
//! they cannot make up a combination.

/// A cache operator or an L1 priority. An instruction has one at most.
#[derive(Clone, Copy, Debug)]
pub enum Operator {
    Plain,
    Ca,
    Cg,
    Cs,
    Lu,
    Cv,
    Wb,
    Wt,
    EvictNormal,
    EvictUnchanged,
    EvictFirst,
    EvictLast,
    NoAllocate,
}

pub trait Qualifiers: Copy {
    const OPERATOR: Operator;
    const NC: bool;
    /// The L2 prefetch size in bytes, or zero.
    const PREFETCH: u32;
    const POLICY: bool;

    fn policy_bits(self) -> u64;
}
