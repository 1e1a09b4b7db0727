//! The array class, and the origin of its memory. `methods` has what Python calls.

use std::mem::ManuallyDrop;
use std::ops::Range;

use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit};
use restride::{Description, Dyn, Memory, SharedArray, Tensor};

use crate::element::Element;
use crate::exit::drop_unless_exiting;
use crate::frameworks::{Producer, torch};

/// A strided view of memory that it keeps alive. Views share memory, as in NumPy.
#[pyclass(frozen, weakref, module = "restride")]
pub(crate) struct Array {
    pub(crate) elements: ManuallyDrop<SharedArray>,
    pub(crate) element: Element,
    /// Why it must not be written, if so.
    pub(crate) read_only: Option<&'static str>,
    pub(crate) origin: Option<Py<Origin>>,
}

/// The object that an array's memory came from. As a Python object itself, it lets
/// the garbage collector see through any number of views.
#[pyclass(frozen, module = "restride")]
pub(crate) struct Origin {
    pub(crate) object: Py<PyAny>,
    pub(crate) producer: Producer,
    /// Whether the object keeps the memory. Otherwise a DLPack tensor in the elements does.
    pub(crate) lends: bool,
    /// All the memory that is kept, where that is known.
    pub(crate) allocation: Option<Range<usize>>,
    pub(crate) storage: Option<torch::Storage>,
    pub(crate) requires_grad: bool,
}

#[pymethods]
impl Origin {
    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        visit.call(&self.object)?;
        (self.storage.iter().flat_map(torch::Storage::objects)).try_for_each(|it| visit.call(it))
    }
}

/// Elements that `owner` keeps, or that something does for as long as they are used.
pub(crate) struct Lent<O> {
    pub(crate) description: Description,
    #[expect(dead_code, reason = "held for its drop")]
    pub(crate) owner: O,
}

// SAFETY: a description is only an address and numbers.
unsafe impl<O: Send> Send for Lent<O> {}
// SAFETY: as above.
unsafe impl<O: Sync> Sync for Lent<O> {}

// SAFETY: the description is its producer's, and is checked again before each use where it
// can change. Python code keeps its own threads from racing, as with NumPy.
unsafe impl<O> Tensor for Lent<O> {
    type Element = Dyn;

    fn describe(&self) -> restride::Result<Description> {
        Ok(self.description.clone())
    }
}

impl Array {
    pub(crate) fn owning(elements: SharedArray, element: Element) -> Self {
        Self {
            elements: ManuallyDrop::new(elements),
            element,
            read_only: None,
            origin: None,
        }
    }

    /// Another view of the same memory.
    pub(crate) fn with(&self, py: Python, elements: SharedArray) -> Self {
        Self {
            elements: ManuallyDrop::new(elements),
            element: self.element.clone(),
            read_only: self.read_only,
            origin: self.origin.as_ref().map(|origin| origin.clone_ref(py)),
        }
    }

    pub(crate) fn alias(&self, py: Python) -> Self {
        self.with(py, SharedArray::clone(&self.elements))
    }

    pub(crate) fn origin(&self) -> Option<&Origin> {
        self.origin.as_ref().map(Py::get)
    }

    /// Whether the library has only been shown the memory, and so neither keeps nor orders it.
    pub(crate) fn is_lent(&self) -> bool {
        self.origin().is_some_and(|origin| origin.lends)
    }

    /// Fails if its producer has freed the memory.
    pub(crate) fn check(&self, py: Python) -> PyResult<()> {
        let storage = self.origin().and_then(|origin| origin.storage.as_ref());
        torch::Storage::check_all(storage.map_or(&[], std::slice::from_ref), py)
    }

    /// The address that its layout counts from.
    pub(crate) fn base(&self) -> *mut u8 {
        let offset = self.elements.layout().byte_offset();
        restride::bindings::address(&self.elements)
            .wrapping_offset(-offset)
            .cast_mut()
    }

    pub(crate) fn description(&self) -> Description {
        let it = &self.elements;
        Description::new(self.base(), it.layout().clone(), it.dtype(), it.memory())
    }
}

/// Drops what may release GPU memory. That can wait for the GPU, whose host functions may wait for the GIL.
pub(crate) fn drop_detached<T: Send>(value: T) {
    let mut value = Some(value);
    Python::try_attach(|py| py.detach(|| value = None));
}

impl Drop for Array {
    fn drop(&mut self) {
        // SAFETY: it is not used again.
        let elements = unsafe { ManuallyDrop::take(&mut self.elements) };
        if elements.memory() != Memory::Host
            && !self.is_lent()
            && restride::bindings::is_last(&elements)
        {
            drop_detached(elements);
        } else if self.origin.is_some() {
            drop_unless_exiting(elements);
        }
        drop_unless_exiting(self.origin.take());
    }
}
