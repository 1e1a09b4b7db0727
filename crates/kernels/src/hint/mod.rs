//! Cache hints for loads and stores. They change speed, never values or order.
//!
//! A hint starts from one constant, which is a cache operator or an L1 priority,
//! and methods add to it. What PTX forbids has no method or does not compile.
//!
//! ```
//! use restride_kernels::DeviceView;
//! use restride_kernels::hint::{self, Policy, Priority};
//!
//! fn look_up(keys: DeviceView<u32, 1>, table: DeviceView<f32, 1>, at: usize) -> f32 {
//!     let key = keys.load([at], hint::NO_ALLOCATE.nc().prefetch_256());
//!     table.load([key as usize], hint::NC.policy(Policy::new(Priority::EvictLast)))
//! }
//! ```
//!
//! A part that the target lacks is left out: before sm_80, that is
//! [`Hint::prefetch_256`], every [`Policy`], and the priority of [`Prefetch`].

mod policy;

use core::marker::PhantomData;

pub use policy::{Policy, Prefetch, Priority, Rest};

use crate::arch::{Operator, Qualifiers};

/// An operator `O`, whether a load is non-coherent, the bytes that it prefetches
/// to L2, and whether an L2 policy comes with it. All is known at compile time.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Hint<O, const NC: bool = false, const PREFETCH: u32 = 0, const POLICY: bool = false> {
    policy: u64,
    operator: PhantomData<O>,
}

/// A hint that a load can carry.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a hint that a load can carry")]
pub trait LoadHint: Qualifiers {}

/// A load hint without `nc`, for memory that the kernel may also write.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a hint for a load from writable memory",
    note = "`nc` needs memory that stays unchanged during the kernel"
)]
pub trait CoherentLoadHint: LoadHint {}

/// A hint that a store can carry.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a hint that a store can carry")]
pub trait StoreHint: Qualifiers {}

/// The types that stand for operators, and what each can do.
pub mod operator {
    use crate::arch::Operator;

    /// Loads can have this operator.
    #[diagnostic::on_unimplemented(message = "`{Self}` is a hint for stores, not loads")]
    pub trait Loads: Named {}
    /// Stores can have this operator.
    #[diagnostic::on_unimplemented(message = "`{Self}` is a hint for loads, not stores")]
    pub trait Stores: Named {}
    /// `nc` can join this operator.
    #[diagnostic::on_unimplemented(message = "PTX does not let `nc` join `{Self}`")]
    pub trait JoinsNc: Loads {}

    pub(crate) use sealed::Named;

    mod sealed {
        pub trait Named: Copy {
            const OPERATOR: super::Operator;
        }
    }
}

macro_rules! operators {
    ($($(#[$doc:meta])* $constant:ident: $name:ident is $($trait:ident)*;)*) => {$(
        #[doc = concat!("The operator of [`", stringify!($constant), "`].")]
        #[derive(Clone, Copy, Debug)]
        pub enum $name {}

        impl operator::Named for $name {
            const OPERATOR: Operator = Operator::$name;
        }
        $(impl operator::$trait for $name {})*

        $(#[$doc])*
        pub const $constant: Hint<$name> = Hint::new(0);
    )*};
}

operators! {
    /// No operator: what an ordinary load or store does.
    PLAIN: Plain is Loads JoinsNc Stores;
    /// `ld.ca`: cache at all levels.
    CA: Ca is Loads JoinsNc;
    /// `ld.cg` or `st.cg`: cache in L2 alone.
    CG: Cg is Loads JoinsNc Stores;
    /// `ld.cs` or `st.cs`: streaming data, to be evicted first.
    CS: Cs is Loads JoinsNc Stores;
    /// `ld.lu`: the last use.
    LU: Lu is Loads;
    /// `ld.cv`: fetch again, whatever is cached.
    CV: Cv is Loads;
    /// `st.wb`: write back.
    WB: Wb is Stores;
    /// `st.wt`: write through L2 to system memory.
    WT: Wt is Stores;
    /// `L1::evict_normal`: the usual priority in L1.
    EVICT_NORMAL: EvictNormal is Loads JoinsNc Stores;
    /// `L1::evict_unchanged`: leave the line's priority in L1 as it is.
    EVICT_UNCHANGED: EvictUnchanged is Loads JoinsNc Stores;
    /// `L1::evict_first`: the first to leave L1.
    EVICT_FIRST: EvictFirst is Loads JoinsNc Stores;
    /// `L1::evict_last`: the last to leave L1.
    EVICT_LAST: EvictLast is Loads JoinsNc Stores;
    /// `L1::no_allocate`: take no room in L1.
    NO_ALLOCATE: NoAllocate is Loads JoinsNc Stores;
}

/// `ld.nc`: the non-coherent path, for memory that stays unchanged during the kernel.
pub const NC: Hint<Plain, true> = Hint::new(0);

impl<O, const NC: bool, const PREFETCH: u32, const POLICY: bool> Hint<O, NC, PREFETCH, POLICY> {
    #[inline(always)]
    const fn new(policy: u64) -> Self {
        Self {
            policy,
            operator: PhantomData,
        }
    }
}

impl<O, const PREFETCH: u32, const POLICY: bool> Hint<O, false, PREFETCH, POLICY> {
    /// Adds [`NC`].
    #[inline(always)]
    pub const fn nc(self) -> Hint<O, true, PREFETCH, POLICY>
    where
        O: operator::JoinsNc,
    {
        Hint::new(self.policy)
    }
}

macro_rules! prefetch_sizes {
    ($($name:ident: $bytes:literal),*) => {
        impl<O: operator::Loads, const NC: bool, const POLICY: bool> Hint<O, NC, 0, POLICY> {$(
            #[doc = concat!("Adds `L2::", $bytes, "B`: a load that misses brings ", $bytes, " bytes to L2.")]
            #[inline(always)]
            pub const fn $name(self) -> Hint<O, NC, $bytes, POLICY> {
                Hint::new(self.policy)
            }
        )*}
    };
}
prefetch_sizes!(prefetch_64: 64, prefetch_128: 128, prefetch_256: 256);

impl<O, const NC: bool, const PREFETCH: u32> Hint<O, NC, PREFETCH, false> {
    /// Adds `L2::cache_hint`, with a policy for eviction from L2.
    #[inline(always)]
    pub const fn policy(self, policy: Policy) -> Hint<O, NC, PREFETCH, true> {
        Hint::new(policy.bits())
    }
}

impl<O: operator::Named, const NC: bool, const PREFETCH: u32, const POLICY: bool> Qualifiers
    for Hint<O, NC, PREFETCH, POLICY>
{
    const OPERATOR: Operator = O::OPERATOR;
    const NC: bool = NC;
    const PREFETCH: u32 = PREFETCH;
    const POLICY: bool = POLICY;

    #[inline(always)]
    fn policy_bits(self) -> u64 {
        self.policy
    }
}

impl<O: operator::Loads, const NC: bool, const PREFETCH: u32, const POLICY: bool> LoadHint
    for Hint<O, NC, PREFETCH, POLICY>
{
}

#[diagnostic::do_not_recommend]
impl<O: operator::Loads, const PREFETCH: u32, const POLICY: bool> CoherentLoadHint
    for Hint<O, false, PREFETCH, POLICY>
{
}

impl<O: operator::Stores, const POLICY: bool> StoreHint for Hint<O, false, 0, POLICY> {}
