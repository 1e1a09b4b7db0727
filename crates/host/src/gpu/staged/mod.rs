//! Copies between pageable host memory and a GPU, piece by piece through pinned chunks.

mod pool;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

pub use pool::set_staging_limit;

use super::enqueue;
use crate::driver::Stream;
use crate::plan::gpu::Route;
use crate::plan::{Canonical, Piece, Pieces};
use crate::threads::{self, Ends};
use crate::{Cache, Result, cpu};
use pool::{CHUNK, Chunk};

/// Smaller pieces would cost more in calls than they gain in overlap.
const LEAST_PIECE: usize = 256 << 10;
/// More threads than this only queue for the link.
const MOST_THREADS: usize = 12;

struct Transfer<'a> {
    pieces: Pieces,
    ends: Ends,
    cache: Cache,
    stores: cpu::Stores,
    stream: &'a Stream,
    next: AtomicUsize,
}

/// Does `copy`, whose source is on the host if it `uploads`, and whose
/// destination is otherwise. On return the host side is finished with.
///
/// # Safety
/// `ends` must be the first units of valid views. The host side must be idle, and
/// the other side ready on `stream` and kept until the work queued there is done.
pub(crate) unsafe fn copy(
    copy: &Canonical,
    ends: Ends,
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
            self::copy(copy, ends, uploads, cache, shared)
        });
    }
    let piece = (copy.bytes() / (4 * threads))
        .next_power_of_two()
        .clamp(LEAST_PIECE, CHUNK);
    let transfer = Transfer {
        pieces: Pieces::new(copy, uploads, piece),
        ends,
        cache,
        stores: cpu::Stores::for_bytes(copy.bytes()),
        stream,
        next: AtomicUsize::new(0),
    };
    let result = Mutex::new(Ok(()));
    threads::run(threads.min(transfer.pieces.count()), || {
        // SAFETY: the caller's duty. Each piece goes to one thread.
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

    /// Queues the GPU's half of a piece, and keeps the chunk for it.
    ///
    /// # Safety
    /// One of the addresses must be the chunk's, and the other the device side's.
    unsafe fn queue(
        &self,
        piece: &Piece,
        ends: Ends,
        route: Route,
        chunk: &mut Chunk,
    ) -> Result<()> {
        let (dst, src) = piece.far.start(ends.dst, ends.src);
        // SAFETY: the piece lies inside both, and the chunk waits for it before it is reused.
        unsafe {
            enqueue(
                &piece.far,
                None,
                Ends { dst, src },
                route,
                self.cache,
                self.stream,
            )
        }?;
        chunk.keep_for(self.stream)
    }

    /// # Safety
    /// As for [`copy`].
    unsafe fn upload(&self) -> Result<()> {
        while let Some(piece) = self.next_piece() {
            let mut chunk = Chunk::take(self.stream)?;
            let (packed, src) = piece.near.start(chunk.address(), self.ends.src);
            let ends = Ends {
                src: chunk.address(),
                ..self.ends
            };
            // SAFETY: the piece fits the chunk, which is idle and this thread's.
            unsafe {
                cpu::run_alone(&piece.near, packed, src, self.stores);
                self.queue(&piece, ends, Route::Upload, &mut chunk)?;
            }
        }
        Ok(())
    }

    /// # Safety
    /// As for [`copy`].
    unsafe fn download(&self) -> Result<()> {
        let unpack = |(piece, mut chunk): (Piece, Chunk)| {
            chunk.wait()?;
            let (dst, packed) = piece.near.start(self.ends.dst, chunk.address());
            // SAFETY: the GPU has filled the chunk, and no other thread has this piece.
            unsafe { cpu::run_alone(&piece.near, dst, packed, self.stores) };
            Ok::<_, crate::Error>(chunk)
        };
        let (mut arriving, mut spare) = (None, None);
        while let Some(piece) = self.next_piece() {
            // One piece arrives while another is unpacked, if a second chunk is
            // free. To wait for it while holding the first could deadlock.
            let second = || arriving.as_ref().and_then(|_| Chunk::try_take(self.stream));
            let mut chunk = match spare.take().or_else(second) {
                Some(chunk) => chunk,
                None => arriving
                    .take()
                    .map_or_else(|| Chunk::take(self.stream), unpack)?,
            };
            let ends = Ends {
                dst: chunk.address(),
                ..self.ends
            };
            // SAFETY: the piece fits the chunk, which is idle and this thread's.
            unsafe { self.queue(&piece, ends, Route::Download, &mut chunk) }?;
            spare = arriving.replace((piece, chunk)).map(unpack).transpose()?;
        }
        arriving.map_or(Ok(()), |last| unpack(last).map(drop))
    }
}
