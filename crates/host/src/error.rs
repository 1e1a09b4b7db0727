//! What can go wrong.

use crate::{DType, LayoutError, Memory};

/// The result of a call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Bad input is refused before anything is written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A shape, stride, axis or index is wrong.
    #[error(transparent)]
    Layout(#[from] LayoutError),
    /// The element types differ. Only a cast or a rescale converts.
    #[error("expected elements of type {expected}, found {found}")]
    DType {
        /// The destination's type, or the one asked for.
        expected: DType,
        /// The source's type.
        found: DType,
    },
    /// No cast or rescale leads from the second type to the first.
    #[error("cannot convert {1} to {0}: {2}")]
    Conversion(DType, DType, &'static str),
    /// A scale, an offset, a list of indices or an operand of a join is not what it must be.
    #[error("expected {expected}, found {found}")]
    Operand {
        /// What it must be.
        expected: String,
        /// What it is.
        found: String,
    },
    /// A source, a scale or an offset does not broadcast to the destination.
    #[error(
        "cannot broadcast the {operand}'s shape {found:?} to the destination's shape {expected:?}: {cause}"
    )]
    Broadcast {
        /// "source", "scale" or "offset".
        operand: &'static str,
        /// The destination's shape.
        expected: Box<[usize]>,
        /// The operand's.
        found: Box<[usize]>,
        /// The axis at fault.
        cause: Box<LayoutError>,
    },
    /// A [`Tensor`](crate::Tensor) has its own reason. See [`Error::custom`].
    #[error("{0}")]
    Custom(CustomError),
    /// An index names no slice.
    #[error("index {value}, at position {position} of the {side}'s indices, is out of range for extent {extent}{}",
        if *.earlier { "; an earlier call met it on the GPU, and left its slice alone" } else { "" })]
    Index {
        /// "destination" or "source".
        side: &'static str,
        /// Its place among the indices.
        position: usize,
        /// What it is.
        value: i64,
        /// The extent of the indexed axis.
        extent: usize,
        /// Whether a kernel met it, in work that an earlier call queued.
        earlier: bool,
    },
    /// The destination's indices at these two positions name the same slice.
    #[error("the destination's indices at positions {0} and {1} name the same slice")]
    RepeatedIndex(usize, usize),
    /// A layout's elements are not the size of the element type.
    #[error("expected elements of {expected} bytes, found {found}")]
    ItemSize {
        /// The size of the element type.
        expected: usize,
        /// The layout's item size.
        found: usize,
    },
    /// A vector has the wrong length for its shape.
    #[error("the shape has {expected} elements, but {found} were given")]
    Length {
        /// Elements in the shape.
        expected: usize,
        /// Elements given.
        found: usize,
    },
    /// The host cannot address this memory.
    #[error("expected memory that the host can access, found {0}; copy it to the host first")]
    NotOnHost(Memory),
    /// A GPU cannot address this memory.
    #[error("expected memory that GPU {expected} can access, found {found}")]
    NotOnDevice {
        /// The GPU's ordinal.
        expected: u32,
        /// Where the elements lie.
        found: Memory,
    },
    /// The driver says that elements are not, or not all, where their label puts them.
    #[error("expected the elements to lie in {expected}, found {found}")]
    Mislabelled {
        /// The label.
        expected: Memory,
        /// What the driver says.
        found: Memory,
    },
    /// A read-only tensor was to be written.
    #[error("the tensor is read-only")]
    ReadOnly,
    /// A tensor is not valid DLPack, or cannot be expressed in it.
    #[error("DLPack: {0}")]
    DLPack(String),
    /// A name is not that of an element type.
    #[error("{0:?} names no element type; names look like float32, bfloat16 or uint8x3")]
    UnknownDType(String),
    /// A mutable `ndarray` view cannot have axes that interleave.
    #[error("the axes of the layout {0} interleave")]
    Interleaved(String),
    /// Elements are not aligned for their type.
    #[error("expected elements aligned to {expected} bytes, found {found}")]
    Alignment {
        /// What the type needs.
        expected: usize,
        /// What the address and strides give.
        found: usize,
    },
    /// The elements are not one stretch of memory, in C order for a slice.
    #[error("the layout {0} is not contiguous in the order needed")]
    NotContiguous(String),
    /// Elements would lie at address zero or past the end of the address space.
    #[error("no memory can lie at offsets {start}..{end} from the address {base:#x}")]
    Address {
        /// The base address.
        base: usize,
        /// The lowest offset.
        start: isize,
        /// The end of the highest element.
        end: isize,
    },
    /// A plan was run on other layouts than it was made for.
    #[error("the plan was made for {expected}, not {found}")]
    PlanMismatch {
        /// The planned layout.
        expected: String,
        /// The given layout.
        found: String,
    },
    /// The pair with this index in a batch is bad.
    #[error("pair {0} of the batch: {1}")]
    Pair(usize, Box<Error>),
    /// Of the pairs with these indices, one writes what the other reads or writes.
    #[error("pairs {0} and {1} of the batch conflict: one writes what the other reads or writes")]
    Conflict(usize, usize),
    /// The check of these two pairs reached its work limit, which takes many unrelated strides.
    #[error("the check gave up on whether pairs {0} and {1} of the batch conflict; run them apart")]
    ConflictUnproved(usize, usize),
    /// A batch has more pairs than it can number.
    #[error("a batch holds at most {} pairs", u32::MAX)]
    TooManyPairs,
    /// A layout for a part of a buffer could count from that part or from the buffer.
    #[error(
        "the layout's offset of {given} bytes could count from the view, or from its buffer, in \
         which the view starts at {own}; use `with_byte_offset(0)` and slice the view instead"
    )]
    AmbiguousOffset {
        /// The offset of the new layout.
        given: isize,
        /// That of the view's own.
        own: isize,
    },
    /// An allocation failed. Nothing else is affected.
    #[error("could not allocate {bytes} bytes of {memory}")]
    OutOfMemory {
        /// The size asked for.
        bytes: usize,
        /// Where.
        memory: Memory,
    },
    /// A GPU copy needs more blocks than one launch has.
    #[error("a copy of {bytes} bytes over {rank} axes is too large for one GPU launch")]
    TooLarge {
        /// The bytes to write.
        bytes: usize,
        /// The axes that do not merge.
        rank: usize,
    },
    /// The stream belongs to the first GPU, and the copy's memory to the second.
    #[error("expected a stream of GPU {1}, where the elements lie, found one of GPU {0}")]
    TwoDevices(u32, u32),
    /// GPU memory was used in a build without the GPU back end.
    #[error("{0} needs restride's `cuda` feature")]
    NoCuda(Memory),
    /// A GPU was asked for, and its driver could not be loaded. This holds the loader's words.
    #[error(
        "no NVIDIA driver could be loaded ({0}); install version 520 or later, or use host memory"
    )]
    NoDriver(String),
    /// A GPU was asked for in a child of a process that had used one.
    #[error("a forked process cannot use its parent's GPUs; start it by spawning instead")]
    Forked,
    /// The CUDA driver refused a call.
    #[error("{call} failed with CUDA error {code}: {text}")]
    Cuda {
        /// The driver function.
        call: &'static str,
        /// Its `CUresult`.
        code: u32,
        /// The driver's description, and the cure where one is known.
        text: String,
    },
    /// A stream or buffer belongs to a context that is neither its GPU's primary one nor green.
    #[error("the stream or buffer does not belong to the primary context of GPU {0}")]
    ForeignContext(u32),
    /// The operation cannot be part of a CUDA graph. The capture is still valid.
    #[error("{0} while a stream is capturing a graph")]
    Capturing(&'static str),
}

/// Puts an error down to the pair of a batch with this index.
pub(crate) fn in_pair(index: usize) -> impl FnOnce(Error) -> Error {
    move |error| Error::Pair(index, Box::new(error))
}

/// The host has no room for so many bytes.
#[cold]
pub(crate) fn no_room(bytes: usize) -> Error {
    let memory = Memory::Host;
    Error::OutOfMemory { bytes, memory }
}

/// Makes room for `more` items in a list that input can make as long as it likes. It
/// grows by a quarter, so that little of it is spare.
#[inline]
pub(crate) fn make_room<T>(list: &mut Vec<T>, more: usize) -> Result<()> {
    if list.capacity() - list.len() >= more {
        return Ok(());
    }
    let more = more.max(list.len() / 4).max(16);
    let bytes = (list.len().saturating_add(more)).saturating_mul(size_of::<T>());
    list.try_reserve_exact(more).map_err(|_| no_room(bytes))
}

/// Collects such a list.
pub(crate) fn try_collect<T>(items: impl IntoIterator<Item = T>) -> Result<Vec<T>> {
    try_collect_results(items.into_iter().map(Ok))
}

/// The same for items that may fail.
pub(crate) fn try_collect_results<T>(items: impl Iterator<Item = Result<T>>) -> Result<Vec<T>> {
    let (mut list, least) = (Vec::new(), items.size_hint().0);
    (list.try_reserve_exact(least)).map_err(|_| no_room(least.saturating_mul(size_of::<T>())))?;
    for item in items {
        make_room(&mut list, 1)?;
        list.push(item?);
    }
    Ok(list)
}

pub(crate) fn unexpected(expected: impl ToString, found: impl ToString) -> Error {
    Error::Operand {
        expected: expected.to_string(),
        found: found.to_string(),
    }
}

/// An error of another crate's. Two are equal if one is a clone of the other.
#[derive(Clone, Debug, thiserror::Error)]
#[error(transparent)]
pub struct CustomError(pub std::sync::Arc<dyn std::error::Error + Send + Sync>);

impl PartialEq for CustomError {
    fn eq(&self, other: &Self) -> bool {
        std::sync::Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for CustomError {}

impl Error {
    /// Wraps any error or message, as a [`Tensor`](crate::Tensor) may need.
    ///
    /// ```
    /// assert_eq!(restride::Error::custom("the frame is not decoded yet").to_string(), "the frame is not decoded yet");
    /// ```
    pub fn custom(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Custom(CustomError(error.into().into()))
    }
}
