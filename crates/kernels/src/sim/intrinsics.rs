//! The intrinsics of [`crate::arch`], on the running block's simulated state.

use std::cell::RefCell;
use std::ptr;

use corosensei::Yielder;

use super::Grid;
use super::memory::{Shared, Touch, check_global};
use crate::arch::{Qualifiers, Word};
use crate::hint::{PLAIN, Prefetch, Priority, Rest};

thread_local! {
    static BLOCK: RefCell<Option<Block>> = const { RefCell::new(None) };
}

/// The block that this OS thread is simulating.
pub(super) struct Block {
    launch: Grid,
    index: u32,
    now: Touch,
    shared: Shared,
    threads: Vec<Thread>,
}

#[derive(Clone)]
struct Thread {
    barrier: *const Yielder<(), ()>,
    /// Chunks that were fetched and not yet waited for.
    in_flight: Vec<(u32, Word)>,
    /// Whether earlier kernels may still be running.
    early: bool,
}

/// Ends the block when dropped, also in a panic.
pub(super) struct Running;

impl Drop for Running {
    fn drop(&mut self) {
        BLOCK.set(None);
    }
}

impl Block {
    pub(super) fn enter(launch: &Grid, index: u32) -> Running {
        let thread = Thread {
            barrier: ptr::null(),
            in_flight: Vec::new(),
            early: launch.early,
        };
        BLOCK.with_borrow_mut(|block| {
            assert!(block.is_none(), "a simulated kernel cannot launch another");
            *block = Some(Self {
                launch: launch.clone(),
                index,
                now: Touch {
                    epoch: 1,
                    thread: 0,
                },
                shared: Shared::new(launch.shared_bytes),
                threads: vec![thread; launch.threads as usize],
            });
        });
        Running
    }

    fn thread(&mut self) -> &mut Thread {
        &mut self.threads[self.now.thread as usize]
    }
}

fn with_block<R>(work: impl FnOnce(&mut Block) -> R) -> R {
    BLOCK.with_borrow_mut(|block| {
        work(
            block
                .as_mut()
                .expect("device code runs only inside `sim::Launch::run`"),
        )
    })
}

pub(super) fn start_thread(barrier: &Yielder<(), ()>) {
    with_block(|block| block.thread().barrier = barrier);
}

pub(super) fn switch_to(thread: u32) {
    with_block(|block| block.now.thread = thread);
}

pub(super) fn pass_barrier() {
    with_block(|block| block.now.epoch += 1);
}

pub(crate) fn thread_index() -> u32 {
    with_block(|block| block.now.thread)
}

pub(crate) fn block_index() -> u32 {
    with_block(|block| block.index)
}

pub(crate) fn block_size() -> u32 {
    with_block(|block| block.launch.threads)
}

pub(crate) fn grid_size() -> u32 {
    with_block(|block| block.launch.blocks)
}

#[cold]
#[track_caller]
pub(crate) fn out_of_bounds<const N: usize>(index: [usize; N], shape: [usize; N]) -> ! {
    panic!("index {index:?} is out of bounds for shape {shape:?}")
}

/// There is no cache to simulate.
pub(crate) fn fraction_policy(_: Priority, _: Rest, _: f32) -> u64 {
    0
}

pub(crate) fn range_policy(_: Priority, _: Rest, _: u64, _: u32, _: u32) -> u64 {
    0
}

pub(crate) unsafe fn prefetch(address: u64, _: Prefetch) {
    with_block(|block| check_global("prefetch", &block.launch.readable, address, 1));
}

pub(crate) fn wait_for_earlier_kernels() {
    with_block(|block| block.thread().early = false);
}

pub(crate) fn shared_base() -> u32 {
    Shared::BASE
}

pub(crate) unsafe fn sync_block() {
    let barrier = with_block(|block| block.thread().barrier);
    // SAFETY: the yielder lives on the stack of the coroutine that is running.
    unsafe { &*barrier }.suspend(());
}

pub(crate) unsafe fn load_global<const BYTES: usize, H: Qualifiers>(address: u64, _: H) -> Word {
    with_block(|block| {
        assert!(
            !block.thread().early,
            "read before earlier kernels are done"
        );
        check_global("read", &block.launch.readable, address, BYTES);
        assert!(
            !(H::NC
                && block
                    .launch
                    .writable
                    .iter()
                    .any(|range| range.contains(&address))),
            "non-coherent read of writable memory at {address:#x}"
        );
    });
    let mut word: Word = [0; 4];
    // SAFETY: the caller vouches for the address, and a word holds `BYTES`.
    unsafe {
        ptr::copy_nonoverlapping(
            address as *const u8,
            word.as_mut_ptr().cast(),
            BYTES.min(16),
        )
    };
    word
}

pub(crate) unsafe fn store_global<const BYTES: usize, H: Qualifiers>(
    address: u64,
    word: Word,
    _: H,
) {
    with_block(|block| {
        assert!(
            !block.thread().early,
            "write before earlier kernels are done"
        );
        check_global("write", &block.launch.writable, address, BYTES);
    });
    // SAFETY: the caller vouches for the address, and a word holds `BYTES`.
    unsafe { ptr::copy_nonoverlapping(word.as_ptr().cast(), address as *mut u8, BYTES.min(16)) };
}

pub(crate) unsafe fn load_shared<const BYTES: usize>(shared: u32) -> Word {
    with_block(|block| block.shared.load(block.now, shared, BYTES))
}

pub(crate) unsafe fn store_shared<const BYTES: usize>(shared: u32, word: Word) {
    with_block(|block| block.shared.store(block.now, shared, BYTES, word));
}

pub(crate) unsafe fn fetch_chunk(shared: u32, address: u64, _: u64) {
    // SAFETY: the caller vouches for the address.
    let chunk = unsafe { load_global::<16, _>(address, PLAIN) };
    with_block(|block| block.thread().in_flight.push((shared, chunk)));
}

pub(crate) struct Processor;
restride_layout::standard_arithmetic!(Processor);

pub(crate) fn add_product(base: u64, a: i32, b: i32) -> u64 {
    base.wrapping_add_signed(i64::from(a) * i64::from(b))
}

pub(crate) fn pick_bytes(low: u32, high: u32, selector: u32) -> u32 {
    let bytes = (u64::from(high) << 32 | u64::from(low)).to_le_bytes();
    u32::from_le_bytes([0, 4, 8, 12].map(|nibble| bytes[(selector >> nibble & 15) as usize]))
}

pub(crate) fn per_thread(value: u32) -> u32 {
    value
}

pub(crate) fn finish_fetches() {
    with_block(|block| {
        for (shared, chunk) in std::mem::take(&mut block.thread().in_flight) {
            block.shared.store(block.now, shared, 16, chunk);
        }
    });
}
