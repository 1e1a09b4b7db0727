//! Plans for the direct kernel.

use restride_layout::launch::{DEEP_RANK, DIRECT_RANK, DIRECT_SLOTS, DirectParams, Family, Walk};

use super::{Launch, Why, Words, boxed, find_kernel};

/// Up to this many words, one wave of threads does the copy, and latency is all that counts.
const FEW_WORDS: usize = 1 << 16;

/// Why the direct kernel is best for `words`, if it is.
pub(super) fn reason(words: &Words) -> Option<&'static str> {
    let first = words.axes[0];
    if words.bytes / words.word <= FEW_WORDS {
        return Some("the copy is too small to repay a tile's setup");
    }
    let wide = words.word == 16 && first.src == 16 && first.dst == 16 && first.extent >= 32;
    wide.then_some("both sides have long runs of wide words")
}

/// Threads to a block and words to a thread.
pub(super) fn shape(words: &Words) -> (u32, u32) {
    let slots = words.bytes / words.word / (4 * FEW_WORDS);
    (
        128,
        slots.clamp(1, (16 / words.word).min(DIRECT_SLOTS)) as u32,
    )
}

pub(super) fn plan(
    words: &Words,
    (threads, slots): (u32, u32),
    why: &'static str,
) -> Option<Launch> {
    with_room::<DIRECT_RANK>(
        words,
        Family::Direct,
        threads,
        slots.min(DIRECT_SLOTS as u32),
        why,
    )
    .or_else(|| with_room::<DEEP_RANK>(words, Family::Deep, threads, 1, why))
}

fn with_room<const RANK: usize>(
    words: &Words,
    family: Family,
    threads: u32,
    slots: u32,
    why: &'static str,
) -> Option<Launch> {
    let axes = words
        .axes
        .iter()
        .map(|axis| (axis.extent, [axis.src as i64, axis.dst as i64]));
    let params = DirectParams::<RANK> {
        threads,
        slots,
        words: Walk::new(axes)?,
    };
    Some(Launch {
        kernel: find_kernel(family, words.word, words.word)?,
        blocks: params.words.count().div_ceil(threads * slots),
        threads,
        shared_bytes: 0,
        params: boxed(&params),
        phases: words.phases,
        why: Why::Direct(why),
    })
}
