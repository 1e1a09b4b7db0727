//! Kernels that look values up in a table, with and without hints.

#![cfg_attr(target_arch = "nvptx64", no_std)]

use restride_kernels::hint::{self, Policy, Priority};
use restride_kernels::{DeviceView, DeviceViewMut, arch, kernel};

/// A scattered place in a table of `len` entries.
#[inline(always)]
fn place(key: u32, len: usize) -> usize {
    let mixed = (key ^ key >> 15).wrapping_mul(0x9e37_79b1);
    let mixed = (mixed ^ mixed >> 13).wrapping_mul(0x85eb_ca6b);
    (mixed as usize * len) >> 32
}

macro_rules! lookups {
    ($($name:ident: $keys:expr, $table:expr, $out:expr;)*) => {$(
        kernel! {
            /// Streams `keys` to `out`, with one entry of `table` mixed into each.
            fn $name(keys: DeviceView<u128, 1>, table: DeviceView<u128, 1>, out: DeviceViewMut<u128, 1>) {
                for at in arch::grid_range(out.shape()[0]) {
                    let entry = table.load([place(at as u32, table.shape()[0])], $table);
                    out.store([at], keys.load([at], $keys) ^ entry, $out);
                }
            }
        }
    )*};
}

#[inline(always)]
fn first() -> Policy {
    Policy::new(Priority::EvictFirst)
}

#[inline(always)]
fn last() -> Policy {
    Policy::new(Priority::EvictLast)
}

lookups! {
    plain: hint::PLAIN, hint::PLAIN, hint::PLAIN;
    non_coherent: hint::NC, hint::NC, hint::PLAIN;
    l2_only: hint::CG, hint::CG, hint::CG;
    l1_priorities: hint::NO_ALLOCATE, hint::EVICT_LAST, hint::NO_ALLOCATE;
    prefetch_256: hint::PLAIN.prefetch_256(), hint::PLAIN, hint::PLAIN;
    streaming: hint::CS, hint::PLAIN, hint::CS;
    stream_first: hint::PLAIN.policy(first()), hint::PLAIN, hint::PLAIN.policy(first());
    table_last: hint::PLAIN, hint::PLAIN.policy(last()), hint::PLAIN;
    both_policies: hint::PLAIN.policy(first()), hint::PLAIN.policy(last()), hint::PLAIN.policy(first());
}

macro_rules! consumers {
    ($($name:ident: $table:expr;)*) => {$(
        kernel! {
            /// Reads as many scattered entries as a quarter of `table` has, and
            /// writes only if their mix is 1, which keeps the loads alive.
            fn $name(table: DeviceView<u128, 1>, out: DeviceViewMut<u128, 1>) {
                let [len] = table.shape();
                for at in arch::grid_range(len / 16) {
                    let entry = |part: u32| table.load([place(4 * at as u32 + part, len)], $table);
                    if entry(0) ^ entry(1) ^ entry(2) ^ entry(3) == 1 {
                        out.store([0], 1, hint::PLAIN);
                    }
                }
            }
        }
    )*};
}

consumers! {
    consume: hint::PLAIN;
    consume_last: hint::PLAIN.policy(last());
    consume_normal: hint::PLAIN.policy(Policy::new(Priority::EvictNormal));
}
