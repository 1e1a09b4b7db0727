//! Runs kernel bodies on the CPU, and checks what a GPU would let pass.
//!
//! Blocks run one after another. Within a block each thread is a coroutine that
//! runs to its next barrier. The run panics on an access that is misaligned or
//! out of bounds, on an `nc` load from writable memory, on a read of shared memory that nothing wrote, on a race in
//! shared memory, and on a barrier that some thread does not reach.

pub(crate) mod intrinsics;
mod memory;

use std::cell::RefCell;
use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::Pod;
use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult};

use intrinsics::Block;
use restride_layout::{FixedLayout, Layout, Result};

use crate::{DeviceView, DeviceViewMut, GlobalPtr, GlobalPtrMut};

const STACK_BYTES: usize = 256 << 10;

thread_local! {
    /// Mapping a stack costs more than most simulated threads do.
    static STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
}

/// A simulated launch, with the memory that it may touch. See the crate's example.
#[derive(Debug)]
pub struct Launch<'a> {
    grid: Grid,
    borrow: PhantomData<&'a ()>,
}

#[derive(Clone, Debug)]
struct Grid {
    blocks: u32,
    threads: u32,
    shared_bytes: u32,
    early: bool,
    readable: Vec<Range<u64>>,
    writable: Vec<Range<u64>>,
}

/// `layout` at rank `N`, if it addresses aligned elements of `data`, and their addresses.
fn place<T, const N: usize>(
    data: *const [T],
    layout: &Layout,
) -> Result<(FixedLayout<N>, Range<u64>)> {
    assert_eq!(
        layout.item_size(),
        size_of::<T>(),
        "the layout is for another type"
    );
    let (start, bytes) = (data.expose_provenance(), data.len() * size_of::<T>());
    layout.check_fits(bytes)?;
    let aligned = layout.is_empty() || layout.alignment(start) >= align_of::<T>();
    assert!(aligned, "the layout {layout} misaligns its elements");
    Ok((layout.try_into()?, start as u64..(start + bytes) as u64))
}

impl<'a> Launch<'a> {
    /// A grid of `blocks` blocks of `threads` threads that may touch no memory.
    pub fn new(blocks: u32, threads: u32) -> Self {
        let grid = Grid {
            blocks,
            threads,
            shared_bytes: 0,
            early: false,
            readable: Vec::new(),
            writable: Vec::new(),
        };
        Self {
            grid,
            borrow: PhantomData,
        }
    }

    /// Gives each block this much dynamic shared memory.
    #[must_use]
    pub fn shared_bytes(mut self, bytes: u32) -> Self {
        self.grid.shared_bytes = bytes;
        self
    }

    /// Has each thread start before earlier kernels are done, as the copy kernels may.
    #[doc(hidden)]
    #[must_use]
    pub fn early(mut self) -> Self {
        self.grid.early = true;
        self
    }

    /// Lets the kernel read `data`, and returns its view under `layout`.
    ///
    /// # Panics
    /// If the layout's elements have another size than `T`, or are misaligned.
    pub fn view<T: Pod, const N: usize>(
        &mut self,
        data: &'a [T],
        layout: &Layout,
    ) -> Result<DeviceView<'a, T, N>> {
        let (layout, addresses) = place(data, layout)?;
        // SAFETY: the elements lie in `data`, which this launch borrows.
        unsafe {
            self.reads(addresses.clone());
            Ok(DeviceView::from_raw(
                GlobalPtr::new(addresses.start),
                layout,
            ))
        }
    }

    /// [`Launch::view`], for writing too.
    pub fn view_mut<T: Pod, const N: usize>(
        &mut self,
        data: &'a mut [T],
        layout: &Layout,
    ) -> Result<DeviceViewMut<'a, T, N>> {
        let (layout, addresses) = place(&raw mut *data, layout)?;
        // SAFETY: the elements lie in `data`, which this launch borrows.
        unsafe {
            self.writes(addresses.clone());
            Ok(DeviceViewMut::from_raw(
                GlobalPtrMut::new(addresses.start),
                layout,
            ))
        }
    }

    /// Lets the kernel read these addresses.
    ///
    /// # Safety
    /// What it reads of them must be host memory that nothing else writes during a run.
    pub unsafe fn reads(&mut self, addresses: Range<u64>) {
        self.grid.readable.push(addresses);
    }

    /// Lets the kernel read and write these addresses.
    ///
    /// # Safety
    /// What it uses of them must be host memory that nothing else uses during a run.
    pub unsafe fn writes(&mut self, addresses: Range<u64>) {
        self.grid.readable.push(addresses.clone());
        self.grid.writable.push(addresses);
    }

    /// Calls `kernel` once for every thread.
    ///
    /// # Panics
    /// On any fault that the module lists, and if `kernel` panics.
    pub fn run(&mut self, kernel: impl Fn()) {
        for index in 0..self.grid.blocks {
            let _running = Block::enter(&self.grid, index);
            self.grid.run_block(&kernel);
        }
    }
}

impl Grid {
    fn run_block(&self, kernel: &dyn Fn()) {
        let mut threads: Vec<_> = (0..self.threads)
            .map(|_| {
                let stack = STACKS.with_borrow_mut(Vec::pop).unwrap_or_else(|| {
                    DefaultStack::new(STACK_BYTES).expect("no memory for a thread's stack")
                });
                // SAFETY: the coroutine is finished or dropped in this call,
                // while `kernel` is still borrowed.
                unsafe {
                    Coroutine::with_stack_unchecked(stack, move |barrier, ()| {
                        intrinsics::start_thread(barrier);
                        kernel();
                    })
                }
            })
            .collect();
        loop {
            let mut waiting = 0;
            for (index, thread) in (0..).zip(&mut threads) {
                intrinsics::switch_to(index);
                waiting += u32::from(thread.resume(()) == CoroutineResult::Yield(()));
            }
            if waiting == 0 {
                break;
            }
            assert!(
                waiting == self.threads,
                "only {waiting} of {} threads reach a barrier",
                self.threads
            );
            intrinsics::pass_barrier();
        }
        STACKS.with_borrow_mut(|stacks| {
            stacks.extend(threads.into_iter().map(Coroutine::into_stack))
        });
    }
}
