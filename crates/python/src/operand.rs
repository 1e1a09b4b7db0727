//! One side of a copy, from any DLPack object.

use dlpark::ffi::{DLDeviceType, DLTensor};
use dlpark::{DlpackFlags, TensorRef};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use restride::{DType, Error, Memory, View, ViewMut};

use crate::array::Array;
use crate::error::Result;
use crate::import::from_dlpack;
use crate::producer::{Framework, Producer};
use crate::torch;

/// Where the producer of GPU memory queues its own work on it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Work {
    /// It has none to come.
    None,
    /// On the stream with this handle.
    On(usize),
    /// It does not say.
    Unknown,
}

impl Work {
    pub(crate) fn of(py: Python, array: &Array) -> PyResult<Self> {
        let on_gpu = matches!(array.elements.memory(), Memory::Device(_) | Memory::Managed);
        Ok(match &array.origin {
            Some(origin) if on_gpu && origin.producer.framework != Framework::Jax => {
                (origin.producer.stream(origin.object.bind(py))?).map_or(Self::Unknown, Self::On)
            }
            _ => Self::None,
        })
    }
}

/// A PyTorch tensor's struct and current stream, if it can lend its elements.
/// The struct's lists are valid until the tensor is next changed.
#[inline]
fn peek(object: &Bound<PyAny>, writes: bool) -> PyResult<Option<(DLTensor, usize)>> {
    let producer = Producer::of(object)?;
    let (Framework::Torch, Some(exchange)) = (producer.framework, &producer.exchange) else {
        return Ok(None);
    };
    if writes && torch::requires_grad(object)? {
        return Ok(None);
    }
    let keep = |tensor: &DLTensor, stream| Some((*tensor, stream as usize));
    exchange.with_tensor_view_no_sync(object.as_borrowed(), keep)
}

/// A lent tensor on a GPU, for later ones that differ only in their addresses.
pub(crate) struct Pattern {
    tensor: DLTensor,
    /// Its shape and strides.
    lists: [Vec<i64>; 2],
    dtype: DType,
}

impl Pattern {
    pub(crate) fn of(object: &Bound<PyAny>, writes: bool, dtype: DType) -> PyResult<Option<Self>> {
        let on_gpu = |(tensor, _): &(DLTensor, _)| tensor.device.device_type == DLDeviceType::CUDA;
        Ok(peek(object, writes)?.filter(on_gpu).map(|(tensor, _)| {
            // SAFETY: the struct is fresh.
            let lists = unsafe { lists(&tensor) }.map(Vec::from);
            Self {
                tensor,
                lists,
                dtype,
            }
        }))
    }

    /// If `object` is alike, takes its place and returns how many bytes on it lies.
    pub(crate) fn advance(
        &mut self,
        object: &Bound<PyAny>,
        writes: bool,
    ) -> PyResult<Option<isize>> {
        let Some((next, _)) = peek(object, writes)? else {
            return Ok(None);
        };
        let kind = |tensor: &DLTensor| (tensor.dtype, tensor.device, tensor.byte_offset);
        // SAFETY: the struct is fresh.
        if kind(&next) != kind(&self.tensor) || unsafe { lists(&next) } != self.lists {
            return Ok(None);
        }
        torch::check(
            object,
            next.data.cast(),
            self.lists[0].contains(&0),
            self.dtype,
        )?;
        let last = std::mem::replace(&mut self.tensor, next);
        Ok(Some((next.data as isize).wrapping_sub(last.data as isize)))
    }
}

/// # Safety
/// The struct's lists must be valid.
unsafe fn lists(tensor: &DLTensor) -> [&[i64]; 2] {
    // SAFETY: the caller's duty.
    unsafe { [tensor.shape().ok(), tensor.strides().ok().flatten()] }.map(Option::unwrap_or_default)
}

/// The operands of one call: what keeps their memory, and what orders its use.
#[derive(Default)]
pub(crate) struct Operands {
    /// PyTorch tensors, which lend their elements with no DLPack owner, with their work.
    pub(crate) lenders: Vec<(Py<PyAny>, Memory, Work)>,
    #[expect(clippy::vec_box, reason = "an array is over a kilobyte to move")]
    arrays: Vec<Box<Array>>,
    /// The PyTorch tensors that are written.
    written: Vec<Py<PyAny>>,
    /// Each kind of memory with each kind of work on it, once.
    pub(crate) kinds: Vec<(Memory, Work)>,
    pub(crate) bytes: usize,
}

/// Gives views a lifetime of the caller's choice.
///
/// # Safety
/// A view must not outlive the operands that made it.
impl Operands {
    pub(crate) unsafe fn read<'a>(&mut self, object: &Bound<PyAny>) -> Result<View<'a>> {
        // SAFETY: the lender stays alive, and is kept for queued work.
        let lent = self.lend(object, false, |it| unsafe {
            View::from_raw(it.base, it.layout, it.dtype, it.memory)
        })?;
        match lent {
            Some(view) => Ok(view),
            // SAFETY: the caller's duty.
            None => Ok(unsafe { self.hold(object) }?.elements.view()),
        }
    }

    pub(crate) unsafe fn write<'a>(&mut self, object: &Bound<PyAny>) -> Result<ViewMut<'a>> {
        // SAFETY: as above. Python code keeps its own threads from racing, as with NumPy.
        let lent = self.lend(object, true, |it| unsafe {
            ViewMut::from_raw(it.base, it.layout, it.dtype, it.memory)
        })?;
        if let Some(view) = lent {
            self.written.push(object.clone().unbind());
            return Ok(view);
        }
        // SAFETY: the caller's duty.
        let array = unsafe { self.hold(object) }?;
        if let Some(why) = array.read_only {
            Err(PyValueError::new_err(format!(
                "the destination is read-only: {why}"
            )))?;
        }
        let origins = array
            .origin
            .iter()
            .filter(|origin| origin.producer.framework == Framework::Torch);
        self.written
            .extend(origins.map(|origin| origin.object.clone_ref(object.py())));
        // SAFETY: the memory is writable, and races are as above.
        Ok(unsafe { array.elements.view_mut_unchecked() }?)
    }

    /// Calls `view` with the elements of a PyTorch tensor, by the quickest way.
    #[inline]
    fn lend<V>(
        &mut self,
        object: &Bound<PyAny>,
        writes: bool,
        view: impl FnOnce(restride::Description) -> restride::Result<V>,
    ) -> Result<Option<V>> {
        let Some((tensor, stream)) = peek(object, writes)? else {
            return Ok(None);
        };
        // SAFETY: no Python code has run since the struct was filled in.
        let tensor = unsafe { TensorRef::from_raw(&tensor) };
        let tensor = tensor.map_err(|error| Error::DLPack(error.to_string()))?;
        let mut description = restride::dlpack::describe(&tensor, DlpackFlags::empty())?;
        torch::check(
            object,
            description.base,
            description.layout.is_empty(),
            description.dtype,
        )?;
        let mut work = Work::On(stream);
        // PyTorch labels pinned memory as plain host memory.
        if description.memory == Memory::Host {
            description.confirm_memory()?;
            work = Work::None;
        }
        self.note(description.memory, work, description.layout.byte_len());
        self.lenders
            .push((object.clone().unbind(), description.memory, work));
        Ok(Some(view(description)?))
    }

    unsafe fn hold<'a>(&mut self, object: &Bound<PyAny>) -> Result<&'a Array> {
        let array = Box::new(from_dlpack(object)?);
        self.note(
            array.elements.memory(),
            Work::of(object.py(), &array)?,
            array.elements.byte_len(),
        );
        self.arrays.push(array);
        // SAFETY: the box stays until the operands go, and its contents do not move.
        Ok(unsafe { &*std::ptr::from_ref::<Array>(&self.arrays[self.arrays.len() - 1]) })
    }

    /// Adds two tensors that are like the last two lenders, of so many bytes each.
    pub(crate) fn lend_again(&mut self, dst: &Bound<PyAny>, src: &Bound<PyAny>, bytes: usize) {
        for object in [dst, src] {
            let (_, memory, work) = self.lenders[self.lenders.len() - 2];
            self.lenders.push((object.clone().unbind(), memory, work));
        }
        self.written.push(dst.clone().unbind());
        self.bytes = self.bytes.saturating_add(2 * bytes);
    }

    fn note(&mut self, memory: Memory, work: Work, bytes: usize) {
        self.bytes = self.bytes.saturating_add(bytes);
        if !self.kinds.contains(&(memory, work)) {
            self.kinds.push((memory, work));
        }
    }

    /// Asks again where the producers queue their work, of one array for each
    /// producer and kind of memory. No operand may be a lender.
    pub(crate) fn refresh(&mut self, py: Python) -> PyResult<()> {
        let (mut asked, mut kinds) = (Vec::new(), Vec::new());
        for array in &self.arrays {
            let memory = array.elements.memory();
            let key = (
                array
                    .origin
                    .as_ref()
                    .map(|origin| std::sync::Arc::as_ptr(&origin.producer)),
                memory,
            );
            if !asked.contains(&key) {
                asked.push(key);
                kinds.push((memory, Work::of(py, array)?));
            }
        }
        self.kinds = kinds;
        Ok(())
    }

    /// Tells autograd of the writes.
    pub(crate) fn note_writes(&self, py: Python) -> PyResult<()> {
        torch::note_writes(py, &self.written)
    }
}
