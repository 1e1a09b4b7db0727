//! The streams and the owners that one call involves. [`run`] acts on them.

mod run;

use std::ops::Range;

use pyo3::prelude::*;
use restride::Memory;
use restride::bindings::locate;
pub(crate) use run::on_current_stream;
use smallvec::SmallVec;

use crate::array::{Array, Origin};
use crate::error::too_many;
use crate::frameworks::{Framework, torch};

/// PyTorch's tensors of under 10 MiB lie in allocations no larger than this.
const SMALL_ALLOCATION: usize = 32 << 20;

/// A list that takes no allocation for a single pair.
type Few<T> = SmallVec<[T; 2]>;

/// Whose current stream has the other work on some memory.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Worker {
    Torch,
    CuPy,
    /// Any framework in use, as for an array of our own or for pinned memory.
    Any,
}

/// What a call needs of its operands' frameworks. It outlives the views that it was told of.
#[derive(Default)]
pub(crate) struct Claims {
    /// Whether it has more than a few pairs.
    many: bool,
    /// Each kind of memory that a GPU can reach, with each worker on it.
    kinds: Few<(Memory, Worker)>,
    /// The GPU whose stream does the work: that of the first side with one.
    lead: Option<u32>,
    /// Other producers, which are asked one by one, with their GPUs.
    others: Vec<(Py<Origin>, u32)>,
    /// Memory that can move, as it was when it was added.
    movable: Few<torch::Storage>,
    /// Whether the call is made again and again, and so must follow its tensors.
    lasts: bool,
    /// PyTorch's tensors that are written, and whether any requires a gradient.
    written: Few<Py<PyAny>>,
    learns: bool,
    /// Whether it has any tensor of PyTorch.
    has_tensor: bool,
    /// PyTorch's tensors that its own allocator can keep, with their addresses and GPUs.
    recordable: Few<(Py<PyAny>, usize, u32)>,
    /// What queued work needs kept, and the allocations that this keeps.
    held: Vec<Py<PyAny>>,
    allocations: Vec<Range<usize>>,
    /// Whether the caller names a stream.
    has_stream: bool,
    /// How many are written.
    bytes: usize,
}

impl Claims {
    pub(crate) fn new(many: bool, has_stream: bool) -> Self {
        Self {
            many,
            has_stream,
            ..Self::default()
        }
    }

    /// For calls that come later, on any stream.
    pub(crate) fn lasting(many: bool) -> Self {
        Self {
            lasts: true,
            ..Self::new(many, true)
        }
    }

    /// Whether a stream is named, or may be.
    #[inline]
    pub(crate) fn has_stream(&self) -> bool {
        self.has_stream
    }

    /// Says that the operands so far are no destinations or sources.
    #[inline]
    pub(crate) fn begin_sides(&mut self) {
        self.lead = None;
    }

    /// Whether the call is made again and again.
    pub(crate) fn lasts(&self) -> bool {
        self.lasts
    }

    /// Sees that adding a pair cannot run out of memory.
    #[inline]
    pub(crate) fn make_room(&mut self) -> PyResult<()> {
        let vectors = (self.held.try_reserve(2)).and(self.others.try_reserve(2));
        let few = (self.written.try_reserve(1)).and(self.recordable.try_reserve(2));
        let fits = vectors.and(self.allocations.try_reserve(2)).is_ok()
            && few.and(self.movable.try_reserve(2)).is_ok();
        fits.then_some(()).ok_or_else(too_many)
    }

    /// Has later calls fail once this tensor has other data.
    #[inline]
    pub(crate) fn follow(&mut self, tensor: &Bound<PyAny>) -> PyResult<()> {
        if self.lasts {
            self.movable.push(torch::Storage::of(tensor)?);
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn add_bytes(&mut self, bytes: usize) {
        self.bytes = self.bytes.saturating_add(bytes);
    }

    #[inline]
    fn works(&mut self, memory: Memory, worker: Worker) {
        let worker = if memory.device().is_some() {
            worker
        } else {
            Worker::Any
        };
        self.lead = self.lead.or(memory.device());
        if memory != Memory::Host && !self.kinds.contains(&(memory, worker)) {
            self.kinds.push((memory, worker));
        }
    }

    /// The driver's allocation around an address. Neighbours in a batch mostly share one.
    #[inline]
    fn allocation(&self, address: usize) -> Range<usize> {
        let known = self
            .allocations
            .iter()
            .rev()
            .take(4)
            .find(|it| it.contains(&address));
        let found = || locate(address as _).map(|located| located.allocation);
        known.cloned().or_else(found).unwrap_or_default()
    }

    #[inline]
    fn hold(&mut self, owner: Py<PyAny>, allocation: Range<usize>) {
        if !self.held.iter().rev().take(2).any(|known| known.is(&owner)) {
            self.held.push(owner);
        }
        if !self
            .allocations
            .iter()
            .rev()
            .take(4)
            .any(|known| *known == allocation)
        {
            self.allocations.push(allocation);
        }
    }

    /// Adds an object that keeps its own memory, of which this much or else the driver's allocation.
    pub(crate) fn add_owner(
        &mut self,
        owner: &Bound<PyAny>,
        first: usize,
        memory: Memory,
        allocation: Option<Range<usize>>,
        worker: Worker,
    ) {
        if memory != Memory::Host {
            self.works(memory, worker);
            // As in PyTorch's own copies, pinned memory waits uncounted.
            let allocation = match memory {
                Memory::Pinned => 0..0,
                _ => allocation.unwrap_or_else(|| self.allocation(first)),
            };
            self.hold(owner.clone().unbind(), allocation);
        }
    }

    /// Adds a tensor of PyTorch.
    #[inline]
    pub(crate) fn add_tensor(
        &mut self,
        tensor: &Bound<PyAny>,
        first: usize,
        memory: Memory,
        writes: bool,
    ) -> PyResult<()> {
        if writes {
            self.learns = self.learns || (!self.lasts && torch::requires_grad(tensor)?);
            self.written.push(tensor.clone().unbind());
        }
        self.has_tensor = true;
        self.works(memory, Worker::Torch);
        // To tell the allocator costs more than to hold a tensor, but spares an event and keeps
        // no memory from reuse. So it is for few pairs and for large allocations.
        let allocation = match memory {
            Memory::Host => return Ok(()),
            Memory::Pinned => 0..0,
            Memory::Managed => self.allocation(first),
            Memory::Device(gpu) => match self.many.then(|| self.allocation(first)) {
                Some(allocation) if allocation.len() <= SMALL_ALLOCATION => allocation,
                _ => {
                    self.recordable.push((tensor.clone().unbind(), first, gpu));
                    return Ok(());
                }
            },
        };
        // A tensor may be given other data while work is queued on a stream that PyTorch does
        // not know of, and one with a gradient keeps its whole graph.
        let learns = if writes {
            self.learns
        } else {
            torch::requires_grad(tensor)?
        };
        let owner = if self.has_stream || learns {
            torch::storage(tensor)?
        } else {
            tensor.clone()
        };
        self.hold(owner.unbind(), allocation);
        Ok(())
    }

    /// Adds an array.
    pub(crate) fn add_array(&mut self, py: Python, array: &Array, writes: bool) -> PyResult<()> {
        let (first, memory) = (
            restride::bindings::address(&array.elements) as usize,
            array.elements.memory(),
        );
        let Some(shared) = &array.origin else {
            self.works(memory, Worker::Any);
            return Ok(());
        };
        let origin = shared.get();
        let object = origin.object.bind(py);
        match origin.producer.framework {
            Framework::Torch => {
                // A batch asks its caller's own tensor again at each run.
                let followed = origin
                    .storage
                    .as_ref()
                    .map(|it| &it.tensor)
                    .filter(|it| !it.is(object));
                self.learns |= writes && origin.requires_grad && followed.is_none();
                self.add_tensor(
                    followed.map_or(object, |it| it.bind(py)),
                    first,
                    memory,
                    writes,
                )?;
                (self.movable).extend(origin.storage.iter().map(|it| it.clone_ref(py)));
            }
            // Its arrays are whole allocations, which the library counts.
            Framework::Jax if !origin.lends => {}
            framework => {
                self.add_owner(
                    object,
                    first,
                    memory,
                    origin.allocation.clone(),
                    Worker::Any,
                );
                let on_gpu = matches!(memory, Memory::Device(_) | Memory::Managed);
                if framework == Framework::Other
                    && on_gpu
                    && self.others.last().is_none_or(|last| !last.0.is(shared))
                {
                    self.others
                        .push((shared.clone_ref(py), memory.device().unwrap_or(0)));
                }
            }
        }
        // The array may have been exported to any framework.
        self.works(memory, Worker::Any);
        Ok(())
    }

    /// For a call that queues no work of its own.
    pub(crate) fn without_owners(mut self) -> Self {
        self.recordable.clear();
        self.held.clear();
        self
    }

    /// Visits every object, for the garbage collector.
    pub(crate) fn objects(&self) -> impl Iterator<Item = &Py<PyAny>> {
        let origins = self.others.iter().map(|it| it.0.as_any());
        let storages = self.movable.iter().flat_map(torch::Storage::objects);
        let tensors = self
            .written
            .iter()
            .chain(self.recordable.iter().map(|it| &it.0));
        origins.chain(storages).chain(tensors).chain(&self.held)
    }
}
