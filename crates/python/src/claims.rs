//! The streams and the owners that one call involves.

use std::ops::Range;

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyTuple};
use restride::bindings::locate;
use restride::cuda::{Foreign, Host, Stream};
use restride::{Error, Memory};
use smallvec::SmallVec;

use crate::array::{Array, Origin};
use crate::error::{Result, too_many};
use crate::frameworks::found::Named;
use crate::frameworks::{Framework, cupy, protocols, torch};
use crate::kept::{Kept, give_back};

/// From this size on, a copy on the CPU lets other Python threads run.
const LONG: usize = 128 << 10;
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

#[derive(Default)]
struct Streams {
    all: Few<Named>,
    /// Those that are PyTorch's.
    torch: Few<Named>,
    /// Whether some producer does not say which it uses.
    unknown: bool,
}

impl Streams {
    #[inline]
    fn add(&mut self, stream: Option<Named>) {
        // The legacy stream has two names.
        let stream = stream.map(|(handle, gpu)| (if handle == 1 { 0 } else { handle }, gpu));
        let new = stream.filter(|stream| !self.all.contains(stream));
        self.all.extend(new);
    }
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
        let (first, memory) = (array.elements.as_ptr() as usize, array.elements.memory());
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

    fn gpus(&self) -> impl Iterator<Item = u32> {
        (self.lead.into_iter()).chain(self.kinds.iter().filter_map(|kind| kind.0.device()))
    }

    /// The frameworks' current streams.
    #[inline]
    fn streams(&self, py: Python) -> PyResult<Streams> {
        let mut streams = Streams::default();
        for (origin, gpu) in &self.others {
            let (object, exchange) = (origin.get().object.bind(py), origin.get().producer.exchange);
            let handle = protocols::current_stream(object, exchange)?;
            if handle.is_none() && !object.is_instance_of::<PyCapsule>() && !origin.get().lends {
                // It can at least have the legacy stream wait for its queued work.
                protocols::capsule(object, Some(1))?;
            }
            streams.unknown |= handle.is_none();
            streams.add(Some((handle.unwrap_or(0), *gpu)));
        }
        for &(memory, worker) in &self.kinds {
            let gpu = memory.device().or(self.gpus().next());
            if worker != Worker::CuPy && streams.torch.iter().all(|known| Some(known.1) != gpu) {
                let current = torch::current_stream(py, gpu)?;
                streams.torch.extend(current);
                streams.add(current);
            }
            if worker != Worker::Torch {
                streams.add(cupy::current_stream(py, gpu)?);
            }
        }
        // Where no framework is in use, it is the legacy stream.
        let none = streams.all.is_empty() && self.gpus().next().is_none();
        for gpu in self.gpus().chain(none.then_some(0)) {
            if streams.all.iter().all(|stream| stream.1 != gpu) {
                streams.all.push((0, gpu));
            }
        }
        if let Some(place) = streams
            .all
            .iter()
            .position(|stream| Some(stream.1) == self.lead)
        {
            streams.all[..=place].rotate_right(1);
        }
        Ok(streams)
    }

    /// Tells PyTorch's allocator of work on its `current` streams or the `given` one, where it
    /// can be told. Returns what the library must keep.
    #[inline]
    fn owners(
        &self,
        py: Python,
        current: &[Named],
        given: Option<usize>,
    ) -> PyResult<Option<(Kept, Vec<Range<usize>>)>> {
        let (mut held, mut allocations) = (Vec::new(), self.allocations.clone());
        let mut lasting = Few::new();
        for &(handle, gpu) in current.iter().filter(|_| !self.recordable.is_empty()) {
            let object = match given.filter(|&given| given != handle) {
                Some(given) => torch::known_stream(py, (given, gpu)),
                None => torch::lasting_stream(py, (handle, gpu))?,
            };
            lasting.extend(object.map(|object| (gpu, object)));
        }
        // The tensors of a batch are often views of one or two storages.
        let mut recent = [0..0, 0..0];
        for (tensor, first, gpu) in &self.recordable {
            if recent.iter().any(|span| span.contains(first)) {
                continue;
            }
            let (tensor, storage) = (tensor.bind(py), torch::storage(tensor.bind(py))?);
            let stream = lasting.iter().find(|stream| stream.0 == *gpu);
            if !stream.map_or(Ok(false), |it| {
                torch::record_stream(tensor, &storage, &it.1)
            })? {
                held.push(storage.clone());
                // A storage that came from another framework may be a view of more.
                let is_own = storage.call_method0("resizable")?.is_truthy()?;
                allocations.push(if is_own {
                    torch::span(&storage)?
                } else {
                    self.allocation(*first)
                });
            }
            if self.many {
                recent = [recent[1].clone(), torch::span(&storage)?];
            }
        }
        if held.is_empty() && self.held.is_empty() {
            return Ok(None);
        }
        held.extend(self.held.iter().map(|owner| owner.bind(py).clone()));
        Ok(Some((
            Kept::new(PyTuple::new(py, held)?.into_any().unbind()),
            allocations,
        )))
    }

    /// Fails unless the operands may be used now, and tells autograd of the writes.
    fn admit(&self, py: Python) -> PyResult<()> {
        torch::Storage::check_all(&self.movable, py)?;
        if self.has_tensor && torch::is_traced(py)? {
            return Err(PyRuntimeError::new_err(
                "PyTorch's trace would omit this call; it can hold only `copyto`, `copyto_many` and `contiguous` of tensors",
            ));
        }
        let mut learns = self.learns;
        if self.lasts && self.has_tensor && torch::is_recording(py)? {
            for tensor in &self.written {
                learns = learns || torch::requires_grad(tensor.bind(py))?;
            }
        }
        if learns && torch::is_recording(py)? {
            return Err(PyValueError::new_err(
                "the destination is read-only: it requires a gradient; write to it under `torch.no_grad()`",
            ));
        }
        torch::note_writes(py, &self.written)
    }

    /// Calls `work`, which copies between the operands, as `copyto` describes. It gets no
    /// stream if it has nothing to do with a GPU.
    #[inline]
    pub(crate) fn run<R: Send>(
        &self,
        py: Python,
        given: Option<usize>,
        work: impl FnOnce(Option<&Stream>) -> restride::Result<R> + Send,
    ) -> Result<R> {
        self.admit(py)?;
        if self.kinds.is_empty() {
            return Ok(if self.bytes < LONG {
                work(None)
            } else {
                py.detach(|| work(None))
            }?);
        }
        let Streams {
            all: names,
            torch,
            unknown,
        } = self.streams(py)?;
        let memories = || self.kinds.iter().map(|kind| kind.0);
        let host = if memories().all(|memory| memory == Memory::Pinned) {
            Host::Works
        } else if given.is_none() && (unknown || memories().any(Memory::is_host_accessible)) {
            // No stream orders the host's later work, or that of a producer that names none.
            Host::Follows
        } else {
            Host::Absent
        };
        let owners = if host == Host::Absent {
            self.owners(py, &torch, given)?
        } else {
            None
        };
        let keeps = owners.is_some();
        let result = py.detach(|| {
            let streams = names.iter().copied().map(protocols::stream);
            let streams = &streams.collect::<restride::Result<Few<_>>>()?;
            let given = given
                .map(|handle| given_stream(handle, self.gpus().chain([names[0].1])))
                .transpose()?;
            let foreign = Foreign {
                given: given.as_ref(),
                streams,
                host,
            };
            let result = foreign.run(|stream| work(Some(stream)));
            if let Some((owners, allocations)) = owners {
                foreign.keep(owners, allocations);
            }
            result
        });
        if keeps {
            give_back(py);
        }
        Ok(result?)
    }
}

/// The stream with this handle, on the first of these GPUs that it belongs to.
fn given_stream(handle: usize, gpus: impl Iterator<Item = u32>) -> restride::Result<Stream> {
    let mut stream = Err(Error::ForeignContext(0));
    for gpu in gpus {
        stream = stream.or_else(|_| protocols::stream((handle, gpu)));
    }
    stream
}

/// Calls `work` with no GIL, on the stream that the frameworks in use would use for this `memory`.
pub(crate) fn on_current_stream<R: Send>(
    py: Python,
    memory: Memory,
    work: impl FnOnce(&[Stream]) -> restride::Result<R> + Send,
) -> Result<R> {
    let mut claims = Claims::default();
    claims.works(memory, Worker::Any);
    let names = claims.streams(py)?.all;
    Ok(py.detach(|| {
        work(
            &names
                .into_iter()
                .map(protocols::stream)
                .collect::<restride::Result<Vec<_>>>()?,
        )
    })?)
}
