//! Copies between pageable host memory and a GPU, piece by piece through pinned buffers.

mod pool;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

pub use pool::set_staging_limit;

use crate::gpu::driver::Stream;
use crate::gpu::plan::Route;
use crate::problem::{Addresses, Canonical, DST, Part, Piece, Pieces, SRC};
use crate::{Cache, Result, cpu, threads};
use pool::{BUFFER_BYTES, Staging};

/// Smaller pieces would cost more in calls than they gain in overlap.
const LEAST_PIECE: usize = 256 << 10;
/// More threads than this only queue for the link.
const MOST_THREADS: usize = 12;

struct Transfer<'a> {
    pieces: Pieces,
    at: Addresses,
    cache: Cache,
    stores: cpu::Stores,
    stream: &'a Stream,
    next: AtomicUsize,
}

/// Sees that later transfers cannot run out of pinned memory.
pub(crate) fn reserve(stream: &Stream) -> Result<()> {
    Staging::take(stream).map(drop)
}

/// Does `copy`, whose source is on the host if it `uploads`, and whose
/// destination is otherwise. On return the host side is finished with.
///
/// # Safety
/// `at` must be the first units of valid views. The host side must be idle, and
/// the other side ready on `stream` and kept until the work queued there is done.
pub(crate) unsafe fn copy(
    copy: &Canonical,
    at: Addresses,
    uploads: bool,
    cache: Cache,
    stream: &Stream,
) -> Result<()> {
    let threads = match copy.bytes() / LEAST_PIECE {
        ..8 => 1,
        pieces => threads::available().min(MOST_THREADS).min(pieces / 2),
    };
    if threads > 1 && stream.is_per_thread() {
        // Other threads queue work too, for which that would be another stream.
        let shared = &Stream::new(stream.device())?;
        // SAFETY: the splice puts the work in the order of the caller's stream.
        return shared.splice(stream, || unsafe {
            self::copy(copy, at, uploads, cache, shared)
        });
    }
    let piece = (copy.bytes() / (4 * threads))
        .next_power_of_two()
        .clamp(LEAST_PIECE, BUFFER_BYTES);
    let transfer = Transfer {
        pieces: Pieces::new(copy, if uploads { SRC } else { DST }, piece),
        at,
        cache,
        stores: cpu::Stores::for_bytes(copy.bytes()),
        stream,
        next: AtomicUsize::new(0),
    };
    debug_assert!(transfer.pieces.buffer_bytes() <= BUFFER_BYTES);
    let result = Mutex::new(Ok(()));
    threads::run(threads.min(transfer.pieces.count()), || {
        // SAFETY: both sides are ready, and each piece goes to one thread.
        let own = unsafe {
            if uploads {
                transfer.upload()
            } else {
                transfer.download()
            }
        };
        if own.is_err() {
            *threads::lock(&result) = own;
        }
    });
    result.into_inner().unwrap_or_else(PoisonError::into_inner)
}

impl Transfer<'_> {
    fn next_piece(&self) -> Option<Piece> {
        let index = self.next.fetch_add(1, Ordering::Relaxed);
        (index < self.pieces.count()).then(|| self.pieces.piece(index))
    }

    /// Queues the GPU's half of a piece, and keeps the buffer for it.
    ///
    /// # Safety
    /// One of the origins must be the buffer's, and the other the device side's.
    unsafe fn queue(
        &self,
        half: &Part,
        origins: Addresses,
        route: Route,
        buffer: &mut Staging,
    ) -> Result<()> {
        let at = origins.shifted(half.shifts);
        // SAFETY: the piece lies inside both, and the buffer waits for it before it is reused.
        unsafe { super::copy(&half.copy, None, at, route, self.cache, self.stream) }?;
        buffer.keep_for(self.stream)
    }

    /// # Safety
    /// As for [`copy`].
    unsafe fn upload(&self) -> Result<()> {
        while let Some(Piece { pack, unpack }) = self.next_piece() {
            let mut buffer = Staging::take(self.stream)?;
            let (dst, src) = (buffer.address(), buffer.address().cast_const());
            let packing = Addresses { dst, ..self.at }.shifted(pack.shifts);
            // SAFETY: the piece fits the buffer, which is idle and this thread's.
            unsafe {
                cpu::run::copy_alone(&pack.copy, packing, self.stores);
                self.queue(
                    &unpack,
                    Addresses { src, ..self.at },
                    Route::Upload,
                    &mut buffer,
                )?;
            }
        }
        Ok(())
    }

    /// # Safety
    /// As for [`copy`].
    unsafe fn download(&self) -> Result<()> {
        let unpack = |(piece, mut buffer): (Piece, Staging)| {
            buffer.wait()?;
            let (half, src) = (piece.unpack, buffer.address().cast_const());
            let at = Addresses { src, ..self.at }.shifted(half.shifts);
            // SAFETY: the GPU has filled the buffer, and no other thread has this piece.
            unsafe { cpu::run::copy_alone(&half.copy, at, self.stores) };
            Ok::<_, crate::Error>(buffer)
        };
        let (mut arriving, mut spare) = (None, None);
        while let Some(piece) = self.next_piece() {
            // One piece arrives while another is unpacked, if a second buffer is
            // free. To wait for it while holding the first could deadlock.
            let second = || {
                arriving
                    .as_ref()
                    .and_then(|_| Staging::try_take(self.stream))
            };
            let mut buffer = match spare.take().or_else(second) {
                Some(buffer) => buffer,
                None => arriving
                    .take()
                    .map_or_else(|| Staging::take(self.stream), unpack)?,
            };
            let origins = Addresses {
                dst: buffer.address(),
                ..self.at
            };
            // SAFETY: the piece fits the buffer, which is idle and this thread's.
            unsafe { self.queue(&piece.pack, origins, Route::Download, &mut buffer) }?;
            spare = arriving.replace((piece, buffer)).map(unpack).transpose()?;
        }
        arriving.map_or(Ok(()), |last| unpack(last).map(drop))
    }
}
