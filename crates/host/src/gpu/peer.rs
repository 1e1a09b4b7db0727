//! Copies between two GPUs, piece by piece: packed, moved by the driver, and unpacked.

use super::enqueue;
use crate::driver::Stream;
use crate::order::{Guard, Tracker, guarded};
use crate::plan::gpu::Route;
use crate::plan::{Canonical, Piece, Pieces};
use crate::threads::Ends;
use crate::{Cache, Memory, Result};

/// The most scratch memory that a copy takes on each GPU.
pub(crate) const PIECE: usize = 32 << 20;

/// Queues `copy` in pieces of `bytes`, on a stream of the destination's GPU and one of the source's.
///
/// # Safety
/// `ends` must be the first units of views that are apart. Both must be ready on both
/// streams, and be kept until the work queued on both is done.
pub(crate) unsafe fn copy(
    copy: &Canonical,
    ends: Ends,
    [to, from]: [&Stream; 2],
    cache: Cache,
    bytes: usize,
) -> Result<()> {
    // SAFETY: the caller vouches for the views, and each use says how long the stretch is.
    let send = |dst, src, bytes| unsafe { from.memcpy_to_peer(to.gpu(), dst, src, bytes) };
    if copy.axes.is_empty() {
        return send(ends.dst, ends.src, copy.unit);
    }
    let pieces = Pieces::new(copy, true, bytes);
    // No piece is larger than the first. A side on which that is one stretch needs no scratch.
    let first = pieces.piece(0);
    let scratch = |half: &Canonical, stream: &Stream| {
        let memory = Memory::Device(stream.device());
        let allocate = || Tracker::allocate(first.near.bytes(), memory, stream, false);
        (!half.axes.is_empty()).then(allocate).transpose()
    };
    let (outbox, inbox) = (scratch(&first.near, from)?, scratch(&first.far, to)?);
    let run = |half: &Canonical, dst, src, stream| {
        let (dst, src) = half.start(dst, src);
        // SAFETY: a piece lies inside its view and inside the scratch, which its tracker keeps.
        unsafe { enqueue(half, None, Ends { dst, src }, Route::Local, cache, stream) }
    };
    for Piece { near, far } in (0..pieces.count()).map(|index| pieces.piece(index)) {
        let packed = match &outbox {
            Some((tracker, packed)) => {
                let pack = || run(&near, *packed, ends.src, from);
                guarded(Guard::Tracked(tracker), Guard::Caller, from, pack)?;
                packed.cast_const()
            }
            None => ends.src.wrapping_offset(near.src_shift),
        };
        let sent = outbox
            .as_ref()
            .map_or(Guard::Caller, |it| Guard::Tracked(&it.0));
        let (arrived, at) = match &inbox {
            Some((tracker, at)) => (Guard::Tracked(tracker), *at),
            None => (Guard::Caller, ends.dst.wrapping_offset(far.dst_shift)),
        };
        guarded(arrived, sent, from, || send(at, packed, near.bytes()))?;
        if inbox.is_some() {
            guarded(Guard::Caller, arrived, to, || run(&far, ends.dst, at, to))?;
        }
    }
    Ok(())
}
