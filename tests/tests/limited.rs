//! GPUs with no memory pools, whose managed memory the host cannot touch while a kernel runs.

use restride::cuda::Stream;
use restride::{Array, Error, Memory, Place};
use restride_model::Machine;
use restride_tests::cuda::{Context, SIDE, Turn, assert_transposed, hold, is_busy, square};
use restride_tests::{Foreign, ask, call, driver, programs};

fn turn() -> (Turn, Stream) {
    driver::start_on(Machine {
        pools: false,
        shares_managed: false,
    });
    restride_tests::cuda::turn()
}

#[test]
fn random_programs_need_no_pools() {
    drop(turn());
    programs::check(driver::cases(80, 100));
}

#[test]
fn a_drop_waits_for_no_other_stream() {
    let (_turn, stream) = turn();
    let (array, unrelated) = (square(1, &stream), Stream::new(0).unwrap());
    let _held = hold(&unrelated);
    drop(array);
    assert!(is_busy(&unrelated));
}

#[test]
fn freed_memory_serves_the_next_allocation() {
    let (_turn, stream) = turn();
    let _context = Context::primary(0);
    let (mut free, mut total) = (0usize, 0usize);
    call!(cuMemGetInfo_v2(&raw mut free, &raw mut total));
    let large = || {
        Array::empty_dyn(
            &[free / 5 * 3],
            restride::DType::U8,
            restride::Order::C,
            &stream,
        )
    };
    let first = large().unwrap();
    stream.synchronize().unwrap();
    // The drop cannot free it, since that would wait for this.
    restride_tests::cuda::stall(&Stream::new(0).unwrap());
    drop(first);
    large().unwrap();
}

#[test]
fn the_host_never_touches_managed_memory() {
    let (_turn, stream) = turn();
    let own = square(3, Place::Managed(&stream));
    assert_eq!(
        (own.memory(), own.view().get(&[0, 1])),
        (Memory::Pinned, Ok(4))
    );

    let _context = Context::primary(0);
    let address = ask!(cuMemAllocManaged(4 * SIDE * SIDE, 1u32));
    // Some frameworks label it as host memory.
    for label in [13, 1] {
        let tensor = Foreign::new(address as *const u32, &[SIDE as i64; 2], &[SIDE as i64, 1]);
        let tensor = tensor.with(|it| it.device = (label, 0)).versioned();
        // SAFETY: the memory is live, and nothing else uses it.
        let array = unsafe { Array::from_dlpack(tensor, restride::dlpack::Ready::Now) };
        let mut array = array.unwrap().into_typed::<u32>().unwrap();
        array.copy_from(&own.view().transpose()).unwrap();
        assert_eq!(
            array.view().get(&[0, 0]),
            Err(Error::NotOnHost(Memory::Managed))
        );
        assert_eq!(
            array.view().as_slice(),
            Err(Error::NotOnHost(Memory::Managed))
        );
        assert_transposed(array.view(), 3);
    }
    call!(cuMemFree_v2(address));
}
