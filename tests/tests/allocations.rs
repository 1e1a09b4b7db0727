//! How much of the heap copies take, and what they do when it runs out.

use std::alloc::{GlobalAlloc, Layout as Block, System};
use std::cell::Cell;

use restride::bindings::view_mut;
use restride::{Array, Batch, BatchPlan, Error, Options, Place, Plan, SharedArray, Slice, s};
use restride_tests::generate::{self, Steps};
use restride_tests::{Held, Inputs, noise, oracle};

/// Counts each thread's use, and refuses what would pass its limit.
struct Counting;

thread_local! {
    static COUNT: Cell<usize> = const { Cell::new(0) };
    static HELD: Cell<isize> = const { Cell::new(0) };
    static PEAK: Cell<isize> = const { Cell::new(0) };
    static LIMIT: Cell<isize> = const { Cell::new(isize::MAX) };
    /// If it is not zero, the large allocation that fails, counting from 1.
    static FAILING: Cell<usize> = const { Cell::new(0) };
}

fn is_next_to_fail() -> bool {
    FAILING.replace(FAILING.get().saturating_sub(1)) == 1
}

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, block: Block) -> *mut u8 {
        let held = HELD.get() + block.size() as isize;
        // Errors and plans take a little, which any process that still runs has.
        if block.size() > 4096 && (held > LIMIT.get() || is_next_to_fail()) {
            return std::ptr::null_mut();
        }
        COUNT.set(COUNT.get() + 1);
        HELD.set(held);
        PEAK.set(PEAK.get().max(held));
        // SAFETY: the layout is valid for any allocator.
        unsafe { System.alloc(block) }
    }

    unsafe fn dealloc(&self, address: *mut u8, block: Block) {
        HELD.set(HELD.get() - block.size() as isize);
        // SAFETY: the block came from the system's allocator, with this layout.
        unsafe { System.dealloc(address, block) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Calls `work` with so many more bytes to allocate. Returns its result and the most that it held.
fn within<R>(bytes: usize, work: impl FnOnce() -> R) -> (R, usize) {
    let before = HELD.get();
    PEAK.set(before);
    LIMIT.set(before.saturating_add_unsigned(bytes));
    let result = work();
    LIMIT.set(isize::MAX);
    (result, (PEAK.get() - before) as usize)
}

fn bytes_of(array: &SharedArray) -> &[u8] {
    array.view().into_typed::<u8>().unwrap().as_slice().unwrap()
}

#[test]
fn a_tiny_permute_allocates_nothing() {
    let src = Array::from_vec((0..64u32).collect(), &[4, 4, 4]).unwrap();
    let mut dst = Array::zeros(&[4, 4, 4], Place::Host).unwrap();
    let turned = || src.view().permute(&[2, 0, 1]).unwrap();
    let plan = Plan::new(&dst, &turned()).unwrap();
    let before = COUNT.get();
    dst.copy_from(&turned()).unwrap();
    plan.run(&mut dst, &turned()).unwrap();
    assert!(before > 0 && COUNT.get() == before);
    assert_eq!(dst.view().get(&[1, 0, 2]), Ok(9));
}

#[test]
fn shifts_take_little_scratch_and_a_copy_onto_itself_none() {
    let before = noise(16 << 20, 1).view().to_vec().unwrap();
    for (to, from, shift, most) in [
        (&s![..-1][..], &s![1..][..], 4096, 0),
        (s![1.., ..-3], s![..-1, 3..], 3 - 4096, 2 << 20),
        (s![.., ..-2;2], s![.., 2..;2], 2, 2 << 20),
        (s![.., ..;2], s![.., ..;2], 0, 0),
    ] {
        let array = noise(16 << 20, 1).reshape(&[4096, 4096]).unwrap();
        let array = array.into_dyn().into_shared();
        // SAFETY: the memory is writable, and only this copy uses it.
        let mut dst = unsafe { view_mut(&array) }.unwrap().slice(to).unwrap();
        let src = array.view().slice(from).unwrap();
        assert_eq!(within(most, || dst.copy_from(&src)).0, Ok(()));
        let mut expected = before.clone();
        (dst.layout().byte_offsets())
            .for_each(|at| expected[at as usize] = before[(at + shift) as usize]);
        assert!(bytes_of(&array) == expected);
    }
}

#[test]
fn a_batch_that_cannot_get_its_scratch_writes_nothing() {
    let array = noise(2 << 20, 1).into_dyn().into_shared();
    let (before, mut batch) = (bytes_of(&array).to_vec(), Batch::new());
    for (to, from) in [(s![..8], s![8..16]), (s![1 << 20..], s![..=1 << 20;-1])] {
        // SAFETY: the memory is writable, and only this batch uses it.
        let dst = unsafe { view_mut(&array) }.unwrap().slice(to).unwrap();
        batch.push(dst, &array.view().slice(from).unwrap()).unwrap();
    }
    let Err(Error::Pair(1, cause)) = within(1 << 19, || batch.run()).0 else {
        panic!("the second pair has no room");
    };
    assert!(matches!(*cause, Error::OutOfMemory { .. }) && bytes_of(&array) == before);
}

/// Builds, plans and runs a batch of so many ragged columns.
fn run_columns(dst: &mut Array<f32>, src: &Array<f32>) -> restride::Result<()> {
    let mut batch = Batch::new();
    for (at, column) in dst.view_mut().into_axis_iter(1)?.enumerate() {
        let rows = Slice::from(..1 + at % 8);
        batch.push(
            column.slice_axis(0, rows)?,
            &src.view().slice_axis(0, rows)?,
        )?;
    }
    BatchPlan::new(&batch)?.run(&mut batch)
}

#[test]
fn a_batch_takes_256_bytes_a_pair_and_fails_cleanly_with_less() {
    const PAIRS: usize = 100_000;
    let src = Array::from_vec(vec![1.0; 16], &[8, 2]).unwrap();
    let mut dst = Array::zeros(&[8, PAIRS, 2], Place::Host).unwrap();
    for room in [8, 32, 64] {
        let (result, _) = within(room * PAIRS, || run_columns(&mut dst, &src));
        assert!(
            result
                .unwrap_err()
                .to_string()
                .contains("could not allocate")
        );
    }
    assert_eq!(dst.view().get(&[0, 0, 0]), Ok(0.0));
    let (result, peak) = within(usize::MAX, || run_columns(&mut dst, &src));
    assert!(result.is_ok() && peak <= 256 * PAIRS, "{peak}");
    assert_eq!(dst.view().get(&[7, PAIRS - 1, 1]), Ok(1.0));
}

/// Checks a random copy or operation, which `limit` runs on a new thread.
fn check_limited(seed: u64, limit: impl Fn(&mut dyn FnMut()) + Sync) {
    let bytes = 1 << (15 + seed % 9);
    let steps = Steps {
        converts: true,
        indexes: seed % 10 == 1,
    };
    let case = &match seed % 5 {
        0 | 1 => generate::realistic_operation(seed, bytes, steps),
        2 => generate::awkward(seed, bytes),
        _ => generate::realistic(seed, bytes),
    };
    let (src, mut dst) = (noise(case.src.len, 1), noise(case.dst.len, 2));
    let (inputs, mut expected) = (&Inputs::new(case), dst.view().to_vec().unwrap());
    let held = Held::new(case, inputs, Place::Host).unwrap();
    let (mut to, from) = case.views(dst.view_mut(), src.view()).unwrap();
    // A new thread has no schedules or scratch yet. Many threads make a long list of parts.
    let pool = rayon::ThreadPoolBuilder::new().num_threads([1, 12][seed as usize / 2 % 2]);
    let mut result = Ok(());
    let run = || limit(&mut || result = held.run(&mut to, &from, Options::new()));
    pool.build().unwrap().install(run);
    let [src, found] = [&src, &dst].map(|it| it.view().as_slice().unwrap());
    match result {
        // Indices are checked into a list.
        Err(Error::OutOfMemory { .. }) if steps.indexes => {}
        Err(error) => panic!("seed {seed}: {error}"),
        Ok(()) => oracle::apply(case, inputs, &mut expected, src, found),
    }
    assert!(expected == found, "seed {seed}");
}

#[test]
fn with_little_memory_copies_and_operations_are_exact() {
    for seed in 0..120 {
        let room = [0, 1 << 16, (1 << 20) + (1 << 14)][seed as usize / 9 % 3];
        check_limited(seed, |run| within(room, run).0);
    }
}

/// As if another thread had taken the room for a moment.
#[test]
fn any_one_large_allocation_may_fail() {
    for seed in 0..360 {
        check_limited(seed, |run| {
            FAILING.set(1 + seed as usize / 45);
            run();
            FAILING.set(0);
        });
    }
}
