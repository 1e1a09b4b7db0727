//! Locks tensors, and lends them as views.
//!
//! Tensors may share a storage, which has one lock. As in candle, locks are taken once each
//! and in the order of their addresses, so that threads cannot wait for each other in a ring.

use std::cell::Cell;

use candle_core::{CpuStorage, CudaStorage, Error, InplaceOp1, Layout, Result, StorageRef, Tensor};
use restride::{View, ViewMut};
use smallvec::SmallVec;

use crate::storage::{StorageMut, dtype_of, unsupported, view, view_mut};

/// A source, and the address of its storage.
type Keyed<'a> = (usize, &'a Tensor);

fn key(tensor: &Tensor) -> usize {
    std::ptr::from_ref(&*tensor.storage_and_layout().0).addr()
}

/// Storages that are locked for reading, in the order of their addresses.
#[derive(Default)]
struct Locks<'a>(SmallVec<[(usize, StorageRef<'a>); 2]>);

impl<'a> Locks<'a> {
    /// These must lie above all that are locked.
    fn add(&mut self, srcs: impl Iterator<Item = &'a Keyed<'a>>) {
        let mut sorted = SmallVec::<[Keyed; 2]>::from_iter(srcs.copied());
        sorted.sort_unstable_by_key(|it| it.0);
        sorted.dedup_by_key(|it| it.0);
        let lock = |(key, tensor): Keyed<'a>| (key, tensor.storage_and_layout().0);
        self.0.extend(sorted.into_iter().map(lock));
    }

    fn views(&self, srcs: &[Keyed]) -> restride::Result<Vec<View<'_>>> {
        let mut views = Vec::with_capacity(srcs.len());
        for (key, tensor) in srcs {
            let at = self.0.partition_point(|locked| locked.0 < *key);
            views.push(view(&self.0[at].1, tensor.layout())?);
        }
        Ok(views)
    }
}

/// Lends tensors for reading, as one view each. Their storages are locked meanwhile, so `work`
/// must not use those through candle.
///
/// ```
/// let tensor = candle_core::Tensor::new(&[1u8, 2, 3], &candle_core::Device::Cpu)?;
/// let flipped = restride_candle::read(&[&tensor], |views| {
///     views[0].flip(0)?.into_typed::<u8>()?.to_vec()
/// })?;
/// assert_eq!(flipped, [3, 2, 1]);
/// # Ok::<(), candle_core::Error>(())
/// ```
#[inline]
pub fn read<R>(
    srcs: &[impl AsRef<Tensor>],
    work: impl FnOnce(&[View]) -> restride::Result<R>,
) -> Result<R> {
    if let [src] = srcs {
        let (storage, layout) = src.as_ref().storage_and_layout();
        return match &view(&storage, layout) {
            Ok(view) => work(std::slice::from_ref(view)).map_err(Error::wrap),
            Err(error) => Err(Error::wrap(error.clone())),
        };
    }
    let keyed = srcs.iter().map(|src| (key(src.as_ref()), src.as_ref()));
    let (srcs, mut locks) = (SmallVec::<[Keyed; 2]>::from_iter(keyed), Locks::default());
    locks.add(srcs.iter());
    (locks.views(&srcs).and_then(|views| work(&views))).map_err(Error::wrap)
}

/// [`read`], with `dst` lent for writing. A source that shares its storage is copied first.
///
/// As with candle's own `slice_set`, every tensor of that storage sees the change, and no
/// gradient does.
///
/// ```
/// use candle_core::{DType, Device, Tensor};
///
/// let cache = Tensor::zeros((3, 2), DType::F32, &Device::Cpu)?;
/// let (keys, slots) = (Tensor::new(&[[7f32, 8.0]], &Device::Cpu)?, Tensor::new(&[2u32], &Device::Cpu)?);
/// restride_candle::write(&cache, &[&keys, &slots], |mut cache, srcs| {
///     cache.scatter_from(&srcs[0], 0, &srcs[1])
/// })?;
/// assert_eq!(cache.to_vec2::<f32>()?[2], [7.0, 8.0]);
/// # Ok::<(), candle_core::Error>(())
/// ```
pub fn write<R>(
    dst: &Tensor,
    srcs: &[&Tensor],
    work: impl FnOnce(ViewMut, &[View]) -> restride::Result<R>,
) -> Result<R> {
    if dst.elem_count() == 0 {
        return write_nothing(dst, srcs, work);
    }
    let own = key(dst);
    let apart = |src: &&Tensor| match key(src) == own {
        true => crate::operations::duplicate(src),
        false => Ok(Tensor::clone(src)),
    };
    let srcs: SmallVec<[Tensor; 2]> = srcs.iter().map(apart).collect::<Result<_>>()?;
    let srcs = SmallVec::<[Keyed; 2]>::from_iter(srcs.iter().map(|src| (key(src), src)));
    let (mut locks, mut result) = (Locks::default(), None);
    locks.add(srcs.iter().filter(|src| src.0 < own));
    let locked = |storage: StorageMut, layout: &Layout| {
        locks.add(srcs.iter().filter(|src| src.0 > own));
        result = Some(work(view_mut(storage, layout)?, &locks.views(&srcs)?)?);
        Ok(())
    };
    dst.inplace_op1(&Writer(Cell::new(Some(locked))))?;
    Ok(result.expect("candle has run the operation"))
}

/// candle takes the strides of some empty tensors for repeated elements, and will not lend those.
fn write_nothing<R>(
    dst: &Tensor,
    srcs: &[&Tensor],
    work: impl FnOnce(ViewMut, &[View]) -> restride::Result<R>,
) -> Result<R> {
    let dtype = dtype_of(dst.dtype()).ok_or_else(|| Error::wrap(unsupported()))?;
    read(srcs, |views| {
        let layout = restride::Layout::c(dst.dims(), dtype.size())?;
        work(ViewMut::from_bytes(&mut [], layout, dtype)?, views)
    })
}

/// candle gives a storage for writing only to an operation in place.
struct Writer<F>(Cell<Option<F>>);

impl<F: FnOnce(StorageMut, &Layout) -> restride::Result<()>> Writer<F> {
    fn run(&self, storage: StorageMut, layout: &Layout) -> Result<()> {
        let work = self.0.take().expect("candle runs an operation once");
        work(storage, layout).map_err(Error::wrap)
    }
}

impl<F: FnOnce(StorageMut, &Layout) -> restride::Result<()>> InplaceOp1 for Writer<F> {
    fn name(&self) -> &'static str {
        "restride"
    }

    fn cpu_fwd(&self, storage: &mut CpuStorage, layout: &Layout) -> Result<()> {
        self.run(StorageMut::Cpu(storage), layout)
    }

    fn cuda_fwd(&self, storage: &mut CudaStorage, layout: &Layout) -> Result<()> {
        self.run(StorageMut::Cuda(storage), layout)
    }
}
