//! New layouts over the same bytes.
//!
//! Each transform's docs state its law, in which `old[i]` and `new[i]` are the byte offsets of
//! index `i` before and after.

mod axes;
mod broadcast;
mod merge;
mod repack;
mod reshape;
mod select;

pub(crate) use axes::check_permutation;
