//! Copies whose sides share memory, which must come out as if the source were read first.
//!
//! In general that takes a buffer for the whole source. But if every unit moves down in
//! memory, a write can only hit source bytes at or below its own. So the copy can go
//! upwards through the destination, a piece at a time:
//!
//! ```text
//! destination  [ piece 0 ][ piece 1 ][ piece 2 ]
//! source             [ piece 0 ][ piece 1 ][ piece 2 ]
//! ```
//!
//! Each piece is read before it is written, and its writes reach no later piece's source.
//! If every unit moves up, the same holds going downwards. Shifts are such copies.

use super::scratch::Buffer;
use super::{Options, Request, Scratch};
use crate::problem::{Addresses, DST, Piece, Pieces, SRC};
use crate::{Place, Result};

/// A piece on the CPU, which stays in L2 between its two halves.
const CPU_PIECE: usize = 256 << 10;
/// A piece on a GPU, which is long beside its two launches.
const GPU_PIECE: usize = 16 << 20;

#[expect(clippy::large_enum_variant, reason = "there is one at a time")]
enum Way {
    /// Every unit is its own source.
    Nothing,
    /// The copy is one stretch in host memory.
    Memmove,
    Through {
        pieces: Pieces,
        downwards: bool,
    },
}

impl Way {
    fn of(request: &Request) -> Self {
        let (copy, [dst, src]) = (request.copy, request.at.numbers());
        // The least and the most by which a source unit lies above its destination.
        let [least, most] = [i128::min, i128::max].map(|pick| {
            let reaches = copy
                .axes
                .iter()
                .map(|axis| (axis.extent as i128 - 1) * (axis.src() as i128 - axis.dst() as i128));
            src as i128 - dst as i128 + reaches.map(|reach| pick(reach, 0)).sum::<i128>()
        });
        let (near, bytes) = match request.needs_gpu() {
            _ if (least, most) == (0, 0) => return Self::Nothing,
            false if copy.axes.is_empty() => return Self::Memmove,
            _ if (least < 0 && most > 0) || !copy.dst_rises() => (SRC, usize::MAX),
            false => (DST, CPU_PIECE),
            true => (DST, GPU_PIECE),
        };
        Self::Through {
            pieces: Pieces::new(copy, near, bytes),
            downwards: least < 0,
        }
    }
}

/// Gets a buffer where the copy runs, and returns its number.
fn buffer(
    request: &Request,
    pieces: &Pieces,
    _options: &Options,
    scratch: &mut Scratch,
) -> Result<usize> {
    #[cfg(feature = "cuda")]
    if request.needs_gpu() {
        let stream = &*super::gpu::stream_of(request, _options)?;
        stream.check_not_capturing("cannot copy between overlapping views")?;
        return scratch.reserve(DST, Place::Device(stream), pieces.buffer_bytes());
    }
    debug_assert!(!request.needs_gpu());
    scratch.reserve(DST, Place::Host, pieces.buffer_bytes())
}

pub(super) fn reserve(request: &Request, options: &Options, scratch: &mut Scratch) -> Result<()> {
    match Way::of(request) {
        Way::Through { pieces, .. } => buffer(request, &pieces, options, scratch).map(drop),
        Way::Nothing | Way::Memmove => Ok(()),
    }
}

#[cold]
pub(super) fn run(request: &Request, options: &Options, scratch: &mut Scratch) -> Result<()> {
    let (pieces, downwards) = match Way::of(request) {
        Way::Nothing => return Ok(()),
        Way::Memmove => {
            request.wait_on_host()?;
            // SAFETY: each side is one stretch of `unit` bytes, on the host and idle.
            unsafe { request.at.dst.copy_from(request.at.src, request.copy.unit) };
            return Ok(());
        }
        Way::Through { pieces, downwards } => (pieces, downwards),
    };
    let number = buffer(request, &pieces, options, scratch)?;
    // Both halves go to the stream of the whole, though neither has both its sides.
    #[cfg(feature = "cuda")]
    let stream = (request
        .needs_gpu()
        .then(|| super::gpu::stream_of(request, options)))
    .transpose()?;
    #[cfg(feature = "cuda")]
    let options = &stream.as_ref().map_or(*options, |it| options.stream(it));
    let pass = |piece| through(request, &piece, scratch.get(number), options);
    match downwards {
        true => pieces.iter().rev().try_for_each(pass),
        false => pieces.iter().try_for_each(pass),
    }
}

/// Does one piece of a request by way of `buffer`.
pub(super) fn through(
    request: &Request,
    piece: &Piece,
    buffer: &Buffer,
    options: &Options,
) -> Result<()> {
    let (dst, src) = (buffer.address, buffer.address.cast_const());
    let packing = (&piece.pack, DST, Addresses { dst, ..request.at });
    let unpacking = (&piece.unpack, SRC, Addresses { src, ..request.at });
    for (part, side, origins) in [packing, unpacking] {
        let mut half = Request {
            copy: &part.copy,
            at: origins.shifted(part.shifts),
            overlaps: false,
            ..*request
        };
        (half.memories[side], half.guards[side]) = (buffer.memory, buffer.guard());
        half.run(None, options, &mut Scratch::default())?;
    }
    Ok(())
}
