//! A kernel for every hint at every width. Each copies its sources to its destinations.
//!
//! A name is `ld` or `st`, the parts of the hint, and then a width or `views`.

#![cfg_attr(target_arch = "nvptx64", no_std)]

use bytemuck::{Pod, Zeroable};
use half::{bf16, f16};
use num_complex::Complex;
use restride_kernels::hint::{self, LoadHint, Policy, Prefetch, Priority, Rest, StoreHint};
use restride_kernels::{DeviceView, DeviceViewMut, GlobalPtr, GlobalPtrMut, arch, kernel};

/// A source and a destination of one shape.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Pair<'a, T, const N: usize>(pub DeviceView<'a, T, N>, pub DeviceViewMut<'a, T, N>);

/// A pair of each rank.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Views<'a>(
    pub Pair<'a, u64, 1>,
    pub Pair<'a, u16, 2>,
    pub Pair<'a, f32, 3>,
);

/// Twelve bytes that no one word covers.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Record(u32, [u16; 2], f32);

/// A pair of each kind of compound or unusual element.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Types<'a>(
    pub Pair<'a, f16, 1>,
    pub Pair<'a, bf16, 1>,
    pub Pair<'a, Complex<f32>, 1>,
    pub Pair<'a, [u8; 3], 1>,
    pub Pair<'a, [u8; 32], 1>,
    pub Pair<'a, Record, 1>,
);

impl<T: Pod, const N: usize> Pair<'_, T, N> {
    #[inline(always)]
    fn copy(self, load: impl LoadHint, store: impl StoreHint) {
        let Self(src, dst) = self;
        for flat in arch::grid_range(dst.layout().len()) {
            let index = dst.layout().index_of(flat);
            dst.store(index, src.load(index, load), store);
        }
    }
}

kernel! {
    /// Copies elements that are split into words by their addresses.
    fn types(pairs: Types) {
        let (load, store) = (hint::CS.nc(), hint::CG);
        pairs.0.copy(load, store);
        pairs.1.copy(load, store);
        pairs.2.copy(load, store);
        pairs.3.copy(load, store);
        pairs.4.copy(load, store);
        pairs.5.copy(load, store);
    }

    /// Copies 16 bytes for each thread, by way of shared memory.
    ///
    /// # Safety
    /// Each thread must have a chunk on both sides and in shared memory.
    unsafe fn fetch(src: u64, dst: u64) {
        let (at, policy) = (arch::thread_index(), Policy::new(Priority::EvictFirst));
        let shared = arch::shared_base() + 16 * at;
        // SAFETY: the three chunks are this thread's.
        unsafe {
            arch::fetch_chunk(shared, src + 16 * u64::from(at), policy);
            arch::finish_fetches();
            let chunk = arch::load_shared::<16>(shared);
            GlobalPtrMut::new(dst).offset(at as isize).store(chunk, hint::PLAIN);
        }
    }

    /// Copies with every kind of policy and prefetch.
    fn policies(views: Views) {
        let Pair(src, _) = views.0;
        src.prefetch([0], Prefetch::L1);
        src.prefetch([1], Prefetch::L2);
        src.prefetch([2], Prefetch::L2EvictLast);
        src.prefetch([3], Prefetch::L2EvictNormal);
        src.prefetch([usize::MAX], Prefetch::L2);
        macro_rules! each {
            ($($priority:ident)*) => {$(
                each!(@with $priority EvictFirst);
                each!(@with $priority EvictUnchanged);
            )*};
            (@with $priority:ident $rest:ident) => {
                let (priority, rest) = (Priority::$priority, Rest::$rest);
                let load = hint::NC.policy(Policy::range(src.pointer([0]).address(), 4096, 64, priority, rest));
                let store = hint::PLAIN.policy(Policy::fraction(0.5, priority, rest));
                views.0.copy(load, store);
            };
        }
        each!(EvictLast EvictNormal EvictFirst EvictUnchanged);
        let clamped = |fraction| hint::CG.policy(Policy::fraction(fraction, Priority::EvictFirst, Rest::EvictUnchanged));
        views.1.copy(clamped(f32::NAN), clamped(7.0));
        views.2.copy(clamped(-1.0), clamped(0.0));
    }
}

/// A kernel as the simulator calls it.
#[cfg(not(target_arch = "nvptx64"))]
#[derive(Clone, Copy)]
pub enum Body {
    /// Thread `i` copies word `i`, of so many bytes, from the first address to the second.
    Pointers(usize, unsafe fn(u64, u64)),
    /// It takes views.
    Views(fn(Views)),
}

/// Defines the kernels of one pair of hints, and lists them.
macro_rules! kernels {
    ($list:ident [$($name:tt)*] $load:expr, $store:expr) => {
        kernels!(@widths $list [$($name)*] $load, $store, u8 u16 u32 u64 u128);
        {
            kernel! {
                #[cfg_attr(target_arch = "nvptx64", unsafe(export_name = concat!($($name,)* "_views")))]
                #[allow(unused_attributes)]
                fn body(views: Views) {
                    views.0.copy($load, $store);
                    views.1.copy($load, $store);
                    views.2.copy($load, $store);
                }
            }
            #[cfg(not(target_arch = "nvptx64"))]
            $list.push((concat!($($name,)* "_views"), Body::Views(body)));
        }
    };
    (@widths $list:ident $name:tt $load:expr, $store:expr, $($word:ident)*) => {
        $(kernels!(@word $list $name $load, $store, $word);)*
    };
    (@word $list:ident [$($name:tt)*] $load:expr, $store:expr, $word:ident) => {{
        kernel! {
            #[cfg_attr(target_arch = "nvptx64", unsafe(export_name = concat!($($name,)* "_", stringify!($word))))]
            #[allow(unused_attributes)]
            unsafe fn body(src: u64, dst: u64) {
                let at = arch::thread_index() as isize;
                // SAFETY: the test gives each thread a word on both sides.
                unsafe {
                    let value = GlobalPtr::<$word>::new(src).offset(at).load($load);
                    GlobalPtrMut::new(dst).offset(at).store(value, $store);
                }
            }
        }
        #[cfg(not(target_arch = "nvptx64"))]
        $list.push((concat!($($name,)* "_", stringify!($word)), Body::Pointers(size_of::<$word>(), body)));
    }};
}

macro_rules! loads {
    ($list:ident $($name:literal $hint:expr),*) => {$(
        loads!(@prefetch $list ["ld" $name] $hint);
        loads!(@prefetch $list ["ld" $name "_policy"] $hint.policy(Policy::new(Priority::EvictLast)));
    )*};
    (@prefetch $list:ident [$($name:tt)*] $hint:expr) => {
        kernels!($list [$($name)*] $hint, hint::PLAIN);
        kernels!($list [$($name)* "_64B"] $hint.prefetch_64(), hint::PLAIN);
        kernels!($list [$($name)* "_128B"] $hint.prefetch_128(), hint::PLAIN);
        kernels!($list [$($name)* "_256B"] $hint.prefetch_256(), hint::PLAIN);
    };
}

macro_rules! stores {
    ($list:ident $($name:literal $hint:expr),*) => {$(
        kernels!($list ["st" $name] hint::PLAIN, $hint);
        kernels!($list ["st" $name "_policy"] hint::PLAIN, $hint.policy(Policy::new(Priority::EvictFirst)));
    )*};
}

macro_rules! all {
    ($list:ident) => {
        use hint::*;
        loads!($list "" PLAIN, "_ca" CA, "_cg" CG, "_cs" CS, "_lu" LU, "_cv" CV,
            "_normal" EVICT_NORMAL, "_unchanged" EVICT_UNCHANGED, "_first" EVICT_FIRST,
            "_last" EVICT_LAST, "_none" NO_ALLOCATE,
            "_nc" NC, "_ca_nc" CA.nc(), "_cg_nc" CG.nc(), "_cs_nc" CS.nc(),
            "_nc_normal" EVICT_NORMAL.nc(), "_nc_unchanged" EVICT_UNCHANGED.nc(),
            "_nc_first" EVICT_FIRST.nc(), "_nc_last" EVICT_LAST.nc(), "_nc_none" NO_ALLOCATE.nc());
        stores!($list "" PLAIN, "_wb" WB, "_cg" CG, "_cs" CS, "_wt" WT,
            "_normal" EVICT_NORMAL, "_unchanged" EVICT_UNCHANGED, "_first" EVICT_FIRST,
            "_last" EVICT_LAST, "_none" NO_ALLOCATE);
    };
}

#[cfg(target_arch = "nvptx64")]
const _: () = {
    all!(unused);
};

/// Every hinted kernel, by name.
#[cfg(not(target_arch = "nvptx64"))]
pub fn hinted() -> Vec<(&'static str, Body)> {
    let mut list = Vec::with_capacity(1080);
    all!(list);
    list
}

kernel! {
    /// Adds a number to each element.
    fn add<T: Pod + core::ops::Add<Output = T>, const N: usize>(number: T, Pair(src, dst): Pair<T, N>) {
        for flat in arch::grid_range(dst.layout().len()) {
            let at = dst.layout().index_of(flat);
            dst.store(at, src.load(at, hint::PLAIN) + number, hint::PLAIN);
        }
    }
    for add_bytes { type T = u8; const N: usize = 1; }
    for add_floats { type T = f64; const N: usize = 2; }
}
