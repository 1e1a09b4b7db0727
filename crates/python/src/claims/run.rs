//! Runs a call: asks the frameworks for their streams, and hands those and the owners to the library.

use std::ops::Range;

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyTuple};
use restride::cuda::{Foreign, Host, Stream};
use restride::{Error, Memory};

use super::{Claims, Few, Worker};
use crate::error::Result;
use crate::frameworks::found::Named;
use crate::frameworks::{cupy, protocols, torch};
use crate::kept::{Kept, give_back};

/// From this size on, a copy on the CPU lets other Python threads run.
const LONG: usize = 128 << 10;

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

impl Claims {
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
