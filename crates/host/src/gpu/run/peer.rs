//! Copies between two GPUs, piece by piece: packed, moved by the driver, and unpacked.

use crate::gpu::driver::Stream;
use crate::gpu::order::{Guard, guarded};
use crate::gpu::plan::Route;
use crate::problem::{Addresses, Canonical, DST, Part, Piece, Pieces, SRC};
use crate::{Cache, Result};

/// The most scratch memory that a copy takes on each GPU.
pub(crate) const PIECE: usize = 32 << 20;

/// The bytes of scratch memory that each side needs, for pieces of at most `bytes`.
/// One on which a piece is a single stretch needs none.
pub(crate) fn scratch_bytes(copy: &Canonical, bytes: usize) -> [usize; 2] {
    let pieces = Pieces::new(copy, SRC, bytes);
    let Piece { pack, unpack } = pieces.piece(0);
    [unpack, pack].map(|half| usize::from(!half.copy.axes.is_empty()) * pieces.buffer_bytes())
}

/// Queues `copy` in pieces of `bytes`, on a stream of each side's GPU.
///
/// # Safety
/// `at` must be the first units of views that are apart. Both must be ready on both
/// streams, and be kept until the work queued on both is done. Each side must have the
/// scratch memory that [`scratch_bytes`] asks for, under its guard.
pub(crate) unsafe fn copy(
    copy: &Canonical,
    at: Addresses,
    [to, from]: [&Stream; 2],
    scratch: [Option<(*mut u8, Guard)>; 2],
    cache: Cache,
    bytes: usize,
) -> Result<()> {
    // SAFETY: the caller vouches for the views, and each use says how long the stretch is.
    let send = |dst, src, bytes| unsafe { from.memcpy_to_peer(to.gpu(), dst, src, bytes) };
    if copy.axes.is_empty() {
        return send(at.dst, at.src, copy.unit);
    }
    let run = |half: &Part, dst, src, stream| {
        let at = Addresses { dst, src }.shifted(half.shifts);
        // SAFETY: a piece lies inside its view and inside the scratch, which its guard keeps.
        unsafe { super::copy(&half.copy, None, at, Route::Local, cache, stream) }
    };
    for Piece { pack, unpack } in Pieces::new(copy, SRC, bytes).iter() {
        debug_assert!(scratch[SRC].is_some() || pack.copy.axes.is_empty());
        debug_assert!(scratch[DST].is_some() || unpack.copy.axes.is_empty());
        let own = at.shifted([unpack.shifts[DST], pack.shifts[SRC]]);
        let (inbox, arrived) = scratch[DST].unwrap_or((own.dst, Guard::Caller));
        let (outbox, sent) = scratch[SRC].unwrap_or((own.src.cast_mut(), Guard::Caller));
        if scratch[SRC].is_some() {
            guarded(sent, Guard::Caller, from, || {
                run(&pack, outbox, at.src, from)
            })?;
        }
        guarded(arrived, sent, from, || {
            send(inbox, outbox, pack.copy.bytes())
        })?;
        if scratch[DST].is_some() {
            guarded(Guard::Caller, arrived, to, || {
                run(&unpack, at.dst, inbox, to)
            })?;
        }
    }
    Ok(())
}
