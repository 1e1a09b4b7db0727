//! Runs kernel bodies on the CPU, and checks what a GPU would let pass.
//!
//! Blocks run one after another. Within a block each thread is a coroutine that
//! runs to its next barrier. The run panics on an access that is misaligned or
//! out of bounds, on a read of shared memory that nothing wrote, on a race in
//! shared memory, and on a barrier that some thread does not reach.

pub(crate) mod intrinsics;
mod memory;

use std::cell::RefCell;
use std::ops::Range;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult};

use intrinsics::Block;

const STACK_BYTES: usize = 256 << 10;

thread_local! {
    /// Mapping a stack costs more than most simulated threads do.
    static STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
}

/// The shape of a simulated launch, and the global memory that it may touch.
///
/// ```
/// use restride_kernels::{arch, sim::Launch};
///
/// let mut out = [0u32; 64];
/// let base = out.as_mut_ptr() as u64;
/// Launch::new(2, 32).writes(base..base + 256).run(|| {
///     let index = arch::block_index() * 32 + arch::thread_index();
///     // SAFETY: each thread has an element of its own.
///     unsafe { arch::store_global::<4>(base + 4 * u64::from(index), [index, 0, 0, 0]) }
/// });
/// assert_eq!(out[63], 63);
/// ```
#[derive(Clone, Debug)]
pub struct Launch {
    blocks: u32,
    threads: u32,
    shared_bytes: u32,
    readable: Vec<Range<u64>>,
    writable: Vec<Range<u64>>,
}

impl Launch {
    /// A grid of `blocks` blocks of `threads` threads that may touch no memory.
    pub fn new(blocks: u32, threads: u32) -> Self {
        Self {
            blocks,
            threads,
            shared_bytes: 0,
            readable: Vec::new(),
            writable: Vec::new(),
        }
    }

    /// Gives each block this much dynamic shared memory.
    pub fn shared_bytes(mut self, bytes: u32) -> Self {
        self.shared_bytes = bytes;
        self
    }

    /// Lets the kernel read these addresses.
    pub fn reads(mut self, addresses: Range<u64>) -> Self {
        self.readable.push(addresses);
        self
    }

    /// Lets the kernel write these addresses.
    pub fn writes(mut self, addresses: Range<u64>) -> Self {
        self.writable.push(addresses);
        self
    }

    /// Calls `kernel` once for every thread.
    ///
    /// # Panics
    /// On any fault that the module lists, and if `kernel` panics.
    pub fn run(&self, kernel: impl Fn()) {
        for index in 0..self.blocks {
            let _running = Block::enter(self, index);
            self.run_block(&kernel);
        }
    }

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
