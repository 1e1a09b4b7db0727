//! Lends views to the caller's own kernels.

use std::cell::RefCell;

use bytemuck::Pod;
use restride_kernels::{DeviceView, DeviceViewMut, GlobalPtr, GlobalPtrMut};

use crate::gpu::driver::Stream;
use crate::gpu::order::Loans;
use crate::memory::Access;
use crate::view::Side;
use crate::{Destination, Error, FixedLayout, Memory, Result, Source};

/// Makes kernel arguments of views and arrays. See [`Stream::scope`].
pub struct Scope<'env>(RefCell<Loans<'env>>);

impl Stream {
    /// Lends views to kernels that `launch` queues on this stream.
    ///
    /// Those kernels come after the queued work on the lent memory, and its later
    /// uses and its release come after them, just as for a copy.
    ///
    /// [`Scope::launch`] queues one. So can `cust`, with that feature:
    ///
    /// ```no_run
    /// # #[cfg(feature = "cust")] {
    /// use restride::cuda::cust::{self, launch, module::Module};
    /// use restride::{Array, cuda::Stream};
    /// # fn run(module: &Module, queue: std::sync::Arc<cust::stream::Stream>) -> Result<(), Box<dyn std::error::Error>> {
    /// let stream = Stream::from_cust(queue.clone(), 0)?;
    /// let src = Array::<f32>::zeros(&[1000], &stream)?.flip(0)?;
    /// let mut dst = Array::<f32>::zeros(&[1000], &stream)?;
    /// stream.scope(|scope| {
    ///     let (src, dst) = (scope.read::<f32, 1>(&src)?, scope.write::<f32, 1>(&mut dst)?);
    ///     // SAFETY: the kernel takes these two types.
    ///     Ok(unsafe { launch!(module.double<<<4, 256, 0, queue>>>(src, dst)) }?)
    /// })
    /// # }}
    /// ```
    pub fn scope<'env, R, E: From<Error>>(
        &'env self,
        launch: impl FnOnce(&Scope<'env>) -> Result<R, E>,
    ) -> Result<R, E> {
        let _entered = self.enter()?;
        let mut scope = Scope(RefCell::new(Loans::new(self)));
        let result = self.outlast_capture(|| launch(&scope));
        let ended = scope.0.get_mut().end();
        result?.and_then(|value| Ok(ended.map(|()| value)?))
    }
}

impl<'env> Scope<'env> {
    /// Checks that these are aligned elements of type `T` and rank `N` that the
    /// stream's GPU can access, and lends them for reading.
    pub fn read<'s, T: Pod, const N: usize>(
        &'s self,
        src: &'env impl Source,
    ) -> Result<DeviceView<'s, T, N>> {
        let (base, layout) = self.lend::<T, N>(src.operand(), Access::Read)?;
        // SAFETY: `lend` has checked the elements, which stay borrowed.
        Ok(unsafe { DeviceView::from_raw(GlobalPtr::new(base), layout) })
    }

    /// [`Scope::read`], for writing too.
    pub fn write<'s, T: Pod, const N: usize>(
        &'s self,
        dst: &'env mut impl Destination,
    ) -> Result<DeviceViewMut<'s, T, N>> {
        let dst: &'env _ = dst;
        let (base, layout) = self.lend::<T, N>(dst.operand(), Access::Write)?;
        // SAFETY: `lend` has checked the elements, which stay borrowed.
        Ok(unsafe { DeviceViewMut::from_raw(GlobalPtrMut::new(base), layout) })
    }

    pub(super) fn stream(&self) -> &'env Stream {
        self.0.borrow().stream
    }

    fn lend<T: Pod, const N: usize>(
        &self,
        side: Side<'env>,
        access: Access,
    ) -> Result<(u64, FixedLayout<N>)> {
        let layout = side.fixed_layout::<T, N>()?;
        let mut loans = self.0.borrow_mut();
        let (expected, found) = (loans.stream.device(), side.raw.memory);
        if !matches!(found, Memory::Pinned | Memory::Managed) && found != Memory::Device(expected) {
            return Err(Error::NotOnDevice { expected, found });
        }
        loans.begin(side.guard, access)?;
        Ok((side.raw.base as u64, layout))
    }
}

impl std::fmt::Debug for Scope<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Scope")
            .field(self.0.borrow().stream)
            .finish()
    }
}
