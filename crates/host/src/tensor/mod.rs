//! Other crates' tensors, as views and arrays.

#[cfg(feature = "cudarc")]
mod cudarc;
#[cfg(feature = "cust")]
mod cust;
#[cfg(feature = "ndarray")]
mod ndarray;

use std::sync::Arc;

use crate::array::Storage;
#[cfg(feature = "cuda")]
use crate::gpu::driver::Stream;
use crate::gpu::order::Guard;
#[cfg(feature = "cuda")]
use crate::gpu::order::{Then, Tracker};
use crate::refused::or_refuse;
use crate::view::{Raw, check_dtype};
use crate::{
    Array, DType, Element, Error, Layout, Memory, Refused, Result, SharedArray, View, ViewMut,
};

/// A type that holds strided elements and can say where they lie.
///
/// [`View::of`] and [`ViewMut::of`] borrow such a tensor, and
/// [`Array::from_tensor`] takes it over. Alignment is read from the address.
///
/// # Safety
/// A description must be true: its elements are initialised, lie in one
/// allocation of the given kind, and stay there until the tensor is dropped or
/// mutably borrowed, even if it is moved. Nothing else may write them during a
/// borrow of the tensor, nor read them during a borrow that began with a
/// successful [`Tensor::describe_mut`]. No GPU work may be using them, except as
/// `Description::on_stream` allows.
///
/// ```
/// use restride::{DType, Description, Layout, Memory, Result, Tensor, View};
///
/// struct Image { pixels: Vec<[u8; 3]>, width: usize }
///
/// // SAFETY: the vector holds these elements, and only a mutable borrow changes it.
/// unsafe impl Tensor for Image {
///     type Element = [u8; 3];
///
///     fn describe(&self) -> Result<Description> {
///         let layout = Layout::c(&[self.pixels.len() / self.width, self.width], 3)?;
///         Ok(Description::new(self.pixels.as_ptr(), layout, DType::bytes(3), Memory::Host))
///     }
/// }
///
/// let image = Image { pixels: vec![[1; 3], [2; 3]], width: 2 };
/// assert_eq!(View::of(&image)?.flip(1)?.to_vec()?, [[2; 3], [1; 3]]);
/// # Ok::<(), restride::Error>(())
/// ```
pub unsafe trait Tensor {
    /// The type of an element, or [`Dyn`](crate::Dyn).
    type Element: Element;

    /// Where the elements lie, for reading.
    fn describe(&self) -> Result<Description>;

    /// Where the elements lie, for writing. By default a tensor is read-only.
    fn describe_mut(&mut self) -> Result<Description> {
        Err(Error::ReadOnly)
    }
}

/// Where a [`Tensor`]'s elements lie. It makes no claim on them.
#[derive(Clone, Debug)]
pub struct Description {
    /// The address that the layout counts from.
    pub base: *mut u8,
    /// The shape and strides.
    pub layout: Layout,
    /// The element type.
    pub dtype: DType,
    /// The kind of memory.
    pub memory: Memory,
    #[cfg(feature = "cuda")]
    stream: Option<(Stream, Then)>,
}

impl Description {
    /// Describes idle elements. A GPU copy that borrows them finishes before it returns.
    #[inline]
    pub fn new<T>(base: *const T, layout: Layout, dtype: DType, memory: Memory) -> Self {
        Self {
            base: base.cast_mut().cast(),
            layout,
            dtype,
            memory,
            #[cfg(feature = "cuda")]
            stream: None,
        }
    }

    /// Says that all the tensor's own uses of its elements, release included,
    /// are in the order of `stream`, which the tensor keeps alive. Copies then take
    /// their place in that order and return at once. The per-thread default stream
    /// stands for every thread's.
    #[cfg(feature = "cuda")]
    #[must_use]
    pub fn on_stream(mut self, stream: Stream) -> Self {
        self.stream = Some((stream, Then::Return));
        self
    }

    /// Describes `len` elements in a row.
    #[cfg(any(feature = "cust", feature = "cudarc"))]
    fn line<T: bytemuck::Pod>(base: *const T, len: usize, memory: Memory) -> Result<Self> {
        let layout = Layout::c(&[len], size_of::<T>())?;
        Ok(Self::new(base, layout, DType::of::<T>(), memory))
    }

    /// Asks the CUDA driver whether the elements lie in the kind of memory that
    /// is named, and labels host memory as pinned just if it is. Without the
    /// feature `cuda` there is nothing to ask.
    pub(crate) fn confirm_memory(&mut self) -> Result<()> {
        #[cfg(feature = "cuda")]
        {
            self.memory =
                crate::gpu::driver::pointer::confirm(self.base, &self.layout, self.memory)?;
        }
        Ok(())
    }

    fn raw<T: Element>(&self) -> Result<Raw> {
        check_dtype(T::dtype().unwrap_or(self.dtype), self.dtype)?;
        Raw::new(self.base, self.layout.clone(), self.dtype, self.memory)
    }

    fn guard<'a>(&self) -> Guard<'a> {
        #[cfg(feature = "cuda")]
        if let Some((stream, then)) = &self.stream {
            return Guard::Queued(stream.lasting().handle, *then);
        }
        Guard::BORROWED
    }

    /// The storage that keeps `owner`, which this describes.
    fn storage(&self, owner: impl Send + Sync + 'static) -> Storage {
        #[cfg(feature = "cuda")]
        {
            let bytes = usize::from(self.memory != Memory::Host) * self.layout.span().len();
            let stream = self.stream.as_ref().map(|(stream, _)| stream);
            let tracker = Tracker::adopt(Box::new(owner), bytes, stream);
            Storage { tracker }
        }
        #[cfg(not(feature = "cuda"))]
        Storage::owning(Box::new(owner))
    }
}

impl<'a, T: Element> View<'a, T> {
    /// Borrows another crate's tensor for reading.
    pub fn of(tensor: &'a (impl Tensor<Element = T> + ?Sized)) -> Result<Self> {
        let description = tensor.describe()?;
        Ok(Self::new(description.raw::<T>()?, description.guard()))
    }
}

impl<'a, T: Element> ViewMut<'a, T> {
    /// Borrows another crate's tensor for writing.
    ///
    /// Fails if it is read-only or addresses an element twice.
    pub fn of(tensor: &'a mut (impl Tensor<Element = T> + ?Sized)) -> Result<Self> {
        let description = tensor.describe_mut()?;
        Self::checked(description.raw::<T>()?, description.guard())
    }
}

impl<T: Element> Array<T> {
    /// Takes over another crate's tensor without copying it, and drops it once
    /// the array and all GPU work on it are done.
    ///
    /// Fails if it is read-only or addresses an element twice.
    pub fn from_tensor<X>(mut tensor: X) -> Result<Self, Refused<X>>
    where
        X: Tensor<Element = T> + Send + Sync + 'static,
    {
        let description = or_refuse!(tensor, tensor.describe_mut());
        or_refuse!(tensor, description.layout.check_unique());
        let raw = or_refuse!(tensor, description.raw::<T>());
        Ok(Self::new(raw, description.storage(tensor)))
    }
}

impl<T: Element> SharedArray<T> {
    /// [`Array::from_tensor`] for a tensor that may be read-only or repeat elements.
    pub fn from_tensor<X>(tensor: X) -> Result<Self, Refused<X>>
    where
        X: Tensor<Element = T> + Send + Sync + 'static,
    {
        let description = or_refuse!(tensor, tensor.describe());
        let raw = or_refuse!(tensor, description.raw::<T>());
        Ok(Self::new(raw, Arc::new(description.storage(tensor))))
    }
}
