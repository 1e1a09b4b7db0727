//! The simulator catches each kind of fault that it promises to.

use restride_kernels::arch::*;
use restride_kernels::sim::Launch;

/// Runs two threads that may read 16 bytes from the given address.
fn run(kernel: impl Fn(u64, u32)) {
    let data = [0u128; 2];
    let base = data.as_ptr() as u64;
    Launch::new(1, 2)
        .shared_bytes(32)
        .reads(base..base + 16)
        .run(|| kernel(base, shared_base()));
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
    misaligned_global: "misaligned global" |global, _| load_global::<4>(global + 2);
    read_past_the_end: "out of bounds" |global, _| load_global::<1>(global + 16);
    write_to_the_source: "global write" |global, _| store_global::<4>(global, [0; 4]);
    misaligned_shared: "misaligned shared" |_, shared| store_shared::<8>(shared + 4, [0; 4]);
    shared_past_the_end: "out of bounds" |_, shared| store_shared::<1>(shared + 32, [0; 4]);
    unwritten_shared: "nothing wrote" |_, shared| load_shared::<4>(shared);
    two_writers: "race" |_, shared| store_shared::<4>(shared, [0; 4]);
    missing_barrier: "race" |_, shared| {
        store_shared::<4>(shared + 4 * thread_index(), [0; 4]);
        load_shared::<4>(shared)
    };
    missing_wait: "nothing wrote" |global, shared| {
        fetch_chunk(shared + 16 * thread_index(), global);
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
