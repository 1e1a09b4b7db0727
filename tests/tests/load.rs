//! Many copies on a GPU. `RESTRIDE_CASES` sets how many random ones run.

use restride::cuda::Stream;
use restride::{Array, Layout, Order};
use restride_tests::cuda::{Context, turn};
use restride_tests::{call, driver, generate, noise, oracle};

const THREADS: u64 = 8;

#[test]
fn threads_and_streams_share_a_gpu_while_buffers_go_early() {
    let _turn = turn();
    let count = driver::cases(1000, 20_000);
    let streams = &[0; THREADS as usize].map(|_| Stream::new(0).unwrap());
    let work = move |thread: u64| {
        let stream = |turn: u64| &streams[((thread + turn) % THREADS) as usize];
        for seed in (thread..count).step_by(THREADS as usize) {
            let case = generate::awkward(
                1 << 32 | seed,
                if seed % 199 == 0 { 1 << 22 } else { 1 << 13 },
            );
            let (src, dst) = (noise(case.src.len, seed), noise(case.dst.len, !seed >> 32));
            let mut expected = dst.view().to_vec().unwrap();
            oracle::copy(&case, &mut expected, src.view().as_slice().unwrap());
            // The source, the destination and the copy may each have their own stream.
            let src = src.view().to_array(Order::C, stream(seed / 8)).unwrap();
            let mut dst = dst.view().to_array(Order::C, stream(seed / 64)).unwrap();
            let (mut to, from) = case.views(dst.view_mut(), src.view()).unwrap();
            to.copy_with(&from, stream(0)).unwrap();
            drop(src);
            let _reused = Array::<u8>::zeros(&[case.src.len], stream(seed / 8)).unwrap();
            assert!(dst.view().to_vec().unwrap() == expected, "{case:?}");
        }
    };
    std::thread::scope(|scope| {
        (0..THREADS).for_each(|thread| _ = scope.spawn(move || work(thread)))
    });
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "reads /proc")]
fn many_small_copies_leave_memory_flat() {
    let ((_turn, stream), _context) = (turn(), Context::primary(0));
    let other = Stream::new(0).unwrap();
    let src = Array::<u32>::zeros(&[1 << 22], &stream).unwrap();
    let mut dst = Array::<u32>::zeros(&[4, 8], &stream).unwrap();
    let mut used_after = |copies: std::ops::Range<isize>| {
        for at in copies {
            // Each layout is new, and some copies change streams or allocate.
            let layout = Layout::strided(&[4, 8], &[at, 1], 4).unwrap();
            let view = src
                .view()
                .as_strided(layout, src.dtype())
                .unwrap()
                .into_typed()
                .unwrap();
            match at % 50 {
                0 => dst.copy_with(&view, &other),
                1 => dst.copy_from(&view.to_array(Order::F, &other).unwrap()),
                2 => dst.fill(7),
                _ => dst.copy_from(&view),
            }
            .unwrap();
        }
        call!(cuCtxSynchronize());
        let pages = std::fs::read_to_string("/proc/self/statm").unwrap();
        let pages: usize = pages.split(' ').nth(1).unwrap().parse().unwrap();
        let (mut free, mut total) = (0usize, 0usize);
        call!(cuMemGetInfo_v2(&raw mut free, &raw mut total));
        [pages * 4096, total - free]
    };
    let tenth = if driver::is_model() { 2000 } else { 100_000 };
    let before = used_after(0..tenth);
    let after = used_after(tenth..11 * tenth);
    println!("host and device bytes: {before:?}, then {after:?}");
    // The pinned pool may still grow to its bound, but a leak of 100 bytes a copy would show
    // in a million. The model runs fewer, and counts leaks in `programs`.
    assert!(after[0] < before[0] + (80 << 20) && after[1] < before[1] + (64 << 20));
}
