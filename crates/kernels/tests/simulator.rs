//! The simulator catches each kind of fault that it promises to.

use restride_kernels::arch::*;
use restride_kernels::hint::{NC, PLAIN, Policy, Priority};
use restride_kernels::sim::Launch;
use restride_kernels::{GlobalPtr, GlobalPtrMut, Layout};

/// Runs two threads that may read 16 bytes from the given address, and write 16 from 32 on.
fn run(kernel: impl Fn(u64, u32)) {
    let mut data = [0u128; 3];
    let base = data.as_mut_ptr() as u64;
    let mut launch = Launch::new(1, 2).shared_bytes(32);
    // SAFETY: both ranges lie in `data`.
    unsafe {
        launch.reads(base..base + 16);
        launch.writes(base + 32..base + 48);
    }
    launch.run(|| kernel(base, shared_base()));
}

macro_rules! faults {
    ($($name:ident: $message:literal |$global:pat_param, $shared:pat_param| $body:expr;)*) => {$(
        #[test]
        #[should_panic(expected = $message)]
        fn $name() {
            // SAFETY: the simulator stops each of these before it touches memory.
            run(|$global, $shared| _ = unsafe { $body });
        }
    )*};
}

faults! {
    misaligned_global: "misaligned global" |global, _| GlobalPtr::<u32>::new(global + 2).load(PLAIN);
    read_past_the_end: "out of bounds" |global, _| GlobalPtr::<u8>::new(global + 16).load(PLAIN);
    write_to_the_source: "global write" |global, _| GlobalPtrMut::new(global).store(0, PLAIN);
    stale_read: "non-coherent" |global, _| GlobalPtr::<u8>::new(global + 32).load(NC);
    misaligned_shared: "misaligned shared" |_, shared| store_shared::<8>(shared + 4, [0; 4]);
    shared_past_the_end: "out of bounds" |_, shared| store_shared::<1>(shared + 32, [0; 4]);
    unwritten_shared: "nothing wrote" |_, shared| load_shared::<4>(shared);
    two_writers: "race" |_, shared| store_shared::<4>(shared, [0; 4]);
    missing_barrier: "race" |_, shared| {
        store_shared::<4>(shared + 4 * thread_index(), [0; 4]);
        load_shared::<4>(shared)
    };
    missing_wait: "nothing wrote" |global, shared| {
        fetch_chunk(shared + 16 * thread_index(), global, Policy::new(Priority::EvictFirst));
        sync_block();
        load_shared::<4>(shared)
    };
    divergent_barrier: "1 of 2 threads" |_, _| (thread_index() == 0).then(|| sync_block());
}

#[test]
fn a_barrier_publishes_shared_writes() {
    // SAFETY: each thread writes its own word and reads the other's after the barrier.
    run(|_, shared| unsafe {
        store_shared::<4>(shared + 4 * thread_index(), [thread_index() + 7, 0, 0, 0]);
        sync_block();
        assert_eq!(
            load_shared::<4>(shared + 4 * (1 - thread_index()))[0],
            8 - thread_index()
        );
    });
}

#[test]
#[should_panic(expected = "index [1, 2] is out of bounds for shape [2, 2]")]
fn views_check_their_indices() {
    let mut launch = Launch::new(1, 1);
    let view = launch
        .view(&[7u8; 8], &Layout::c(&[2, 2], 1).unwrap())
        .unwrap();
    launch.run(|| {
        assert_eq!(
            (view.get([1, 1], NC), view.get([2, 0], NC)),
            (Some(7), None)
        );
        view.load([1, 2], NC);
    });
}
