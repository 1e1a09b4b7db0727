"""Order and lifetimes on a GPU, behind a slow kernel that keeps the copy pending."""

import numpy as np
import pytest
import restride
from frameworks import need, run_python

N = 512
ON_GPU = {"torch": {"device": "cuda"}, "cupy": {"dtype": "f4"}}
COPIES = [
    pytest.param(restride.copyto, id="copyto"),
    pytest.param(lambda dst, src: restride.copyto_many(list(dst), list(src)), id="copyto_many"),
    pytest.param(lambda dst, src: restride.Batch([dst], [src]).run(), id="Batch"),
]


@pytest.fixture
def torch():
    torch = need("torch", gpu=True)
    # Loading a kernel waits for the GPU, so the ones used here are loaded first.
    warm = torch.zeros(N, N, device="cuda")
    for src in (warm.clone(), warm.clone().T, torch.ones(N, N).pin_memory().T):
        restride.copyto(warm, src)
    warm.fill_(1).clone().eq(1).all().item()
    torch.cuda._sleep(1)
    yield torch
    torch.cuda.synchronize()


def stall(torch, handle=None):
    with torch.cuda.stream(torch.cuda.ExternalStream(handle) if handle else None):
        torch.cuda._sleep(100_000_000)


def full(torch, value):
    return torch.full((N, N), float(value), device="cuda")


@pytest.mark.parametrize("wrap", [lambda x: x, restride.from_dlpack])
def test_a_copy_joins_torchs_current_stream(torch, wrap):
    src, dst, side = full(torch, 0), full(torch, 0), torch.cuda.Stream()
    ours = wrap(src.T)
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        stall(torch)
        src.fill_(1)
        restride.copyto(dst, ours)
        src.fill_(2)
        assert not side.query()
        assert dst.eq(1).all().item()


@pytest.mark.parametrize("busy", ["torch", "cupy"])
def test_two_producers_on_two_streams(torch, busy):
    cupy = need("cupy", gpu=True)
    tensor, array = full(torch, 0), cupy.zeros((N, N), "f4")
    array.fill(0)
    ours, theirs = torch.cuda.Stream(), cupy.cuda.Stream(non_blocking=True)
    handle = ours.cuda_stream if busy == "torch" else theirs.ptr
    torch.cuda.synchronize()
    with torch.cuda.stream(ours), theirs:
        stall(torch, handle)
        array.fill(1)
        restride.copyto(tensor, array[::-1].T)
        array.fill(2)
        assert tensor.eq(1).all().item()
        stall(torch, handle)
        tensor.fill_(3)
        restride.copyto(array[::-1], tensor)
        tensor.fill_(4)
        assert (array.get() == 3).all()


@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize(
    "source", ["torch", "wrapped", "adopted", "pinned", "cupy", "jax", "restride"]
)
def test_a_source_may_be_dropped_at_once(torch, source, given):
    def make(value):
        values = np.full((N, N), value, "f4")
        if source in ("cupy", "jax"):
            return need("cupy" if source == "cupy" else "jax.numpy").array(values)
        if source == "adopted":
            return torch.from_dlpack(need("cupy").array(values))
        if source == "restride":
            return restride.from_dlpack(values).copy(device="cuda")
        tensor = torch.from_numpy(values)
        tensor = tensor.pin_memory() if source == "pinned" else tensor.cuda()
        return restride.from_dlpack(tensor) if source == "wrapped" else tensor

    src, dst, side = make(1), full(torch, 0), torch.cuda.Stream()
    torch.cuda.synchronize()
    stall(torch, side.cuda_stream)
    with torch.cuda.stream(None if given else side):
        restride.copyto(dst, src, stream=side if given else None)
    del src
    assert side.query() == (source == "pinned" and not given), "it waited"
    reused = [make(2) for _ in range(4)]
    torch.cuda.synchronize()
    assert dst.eq(1).all().item() and reused


@pytest.mark.parametrize("consumer", [None, -1, 1, 2, "handle"])
def test_an_export_follows_queued_work(torch, consumer):
    first, second = torch.cuda.Stream(), torch.cuda.Stream()
    array, ones, dst = restride.empty((N, N), device="cuda"), full(torch, 1), full(torch, 0)
    array.fill(0)
    torch.cuda.synchronize()
    stall(torch, first.cuda_stream)
    restride.copyto(array, ones, stream=first)
    stream = second.cuda_stream if consumer == "handle" else consumer
    capsule = array.__dlpack__(stream=stream, max_version=(1, 0))
    assert not first.query()
    restride.copyto(dst, capsule, stream=first if stream == -1 else stream)
    torch.cuda.synchronize()
    assert dst.eq(1).all().item()


def test_a_producer_that_names_no_stream_is_waited_for(torch):
    class Opaque:
        def __init__(self, tensor):
            self.__dlpack__, self.__dlpack_device__ = tensor.__dlpack__, tensor.__dlpack_device__

    src, dst, side = full(torch, 0), full(torch, 0), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        stall(torch)
        src.fill_(1)
        restride.copyto(Opaque(dst), Opaque(src))
        assert dst.eq(1).all().item()


def test_the_host_reads_pinned_and_managed_memory_after_the_copy(torch):
    pinned, src = torch.zeros(N, N).pin_memory(), full(torch, 1)
    stall(torch)
    restride.copyto(pinned, src.T)
    assert pinned.eq(1).all()
    for device in ("pinned", "managed"):
        array, side = restride.empty((N, N), device=device), torch.cuda.Stream()
        stall(torch, side.cuda_stream)
        restride.copyto(array, src.T, stream=side)
        assert (np.from_dlpack(array) == 1).all()


def test_torch_outlives_a_borrowed_stream(torch):
    cupy = need("cupy", gpu=True)
    src, dst = full(torch, 1), cupy.zeros((N, N), "f4")
    with cupy.cuda.Stream():
        restride.copyto(dst, src)
    del src
    torch.cuda.empty_cache()
    assert (dst.get() == 1).all()


def test_a_pinned_transfer_on_a_given_stream_returns_at_once(torch):
    pinned, dst, side = torch.ones(N, N).pin_memory(), full(torch, 0), torch.cuda.Stream()
    torch.cuda.synchronize()
    stall(torch, side.cuda_stream)
    restride.copyto(dst, pinned.T, stream=side)
    assert not side.query()
    side.synchronize()
    assert dst.eq(1).all().item()


def test_capture_in_torch(torch):
    src, pinned = full(torch, 0), torch.zeros(N, N).pin_memory()
    dsts = [full(torch, 0) for _ in range(4)]
    view, planned = restride.from_dlpack(src)[::-1], restride.Batch(list(dsts[2]), list(src.T))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        restride.copyto(dsts[0], src.T)
        restride.copyto(dsts[1], view)
        planned.run()
        restride.copyto_many(list(dsts[3]), list(src.T))
        restride.copyto(pinned, src.T)
        for impossible in ((src, np.zeros((N, N), "f4")), (src[1:], src[:-1])):
            with pytest.raises(RuntimeError, match="capturing"):
                restride.copyto(*impossible)
    del view, planned
    for _ in range(2):
        junk = restride.Batch(list(src), list(dsts[0]))
        src.normal_()
        graph.replay()
        for dst, expected in zip(dsts, (src.T, src.flip(0), src.T, src.T), strict=True):
            assert torch.equal(dst, expected)
        assert torch.equal(pinned, src.T.cpu()) and junk


def test_own_arrays_are_captured_and_cannot_be_allocated_meanwhile(torch):
    a, b = (restride.empty((N, N), device="cuda") for _ in range(2))
    values, graph = torch.from_dlpack(a), torch.cuda.CUDAGraph()
    restride.copyto(b, a.T)
    with torch.cuda.graph(graph):
        restride.copyto(b, a.T)
        for allocate in (a.copy, lambda: restride.empty(1, device="cuda")):
            with pytest.raises(RuntimeError, match="capturing"):
                allocate()
        dense = restride.contiguous(values.T)
        a[0].fill(5)
    values.normal_()
    graph.replay()
    assert values[0].eq(5).all()
    graph.replay()
    assert torch.equal(torch.from_dlpack(b), values.T) and torch.equal(dense, values.T)


@pytest.mark.parametrize("copy", COPIES)
@pytest.mark.parametrize("name", ["torch", "cupy"])
def test_own_arrays_follow_the_current_stream(torch, name, copy):
    lib = need(name, gpu=True)
    a, b = (restride.empty((N, N), device="cuda") for _ in range(2))
    a.fill(0)
    copy(b, a.T)
    side = torch.cuda.Stream() if name == "torch" else lib.cuda.Stream(non_blocking=True)
    torch.cuda.synchronize()
    with torch.cuda.stream(side) if name == "torch" else side:
        theirs, result = lib.from_dlpack(a), lib.from_dlpack(b)
        stall(torch, side.cuda_stream if name == "torch" else side.ptr)
        theirs += 1
        copy(b, a.T)
        theirs += 1
        assert (result == 1).all()


def test_a_blocking_stream_of_cupy_captures_every_entry_point(torch):
    cupy = need("cupy", gpu=True)
    src, stream = cupy.zeros((N, N), "f4"), cupy.cuda.Stream()
    dsts = [cupy.zeros((N, N), "f4") for _ in range(3)] + [restride.empty((N, N), device="cuda")]
    batch = restride.Batch(list(dsts[0]), list(src.T))
    batch.run()
    with stream:
        stream.begin_capture()
        batch.run()
        restride.copyto_many(list(dsts[1]), list(src.T))
        for dst in dsts[2:]:
            restride.copyto(dst, src.T)
        graph = stream.end_capture()
        src += cupy.arange(N, dtype="f4")
        graph.launch()
        assert all((cupy.from_dlpack(dst) == src.T).all() for dst in dsts)


@pytest.mark.parametrize("copy", COPIES)
@pytest.mark.parametrize("target", ["cupy", "numpy"])
def test_a_copy_comes_after_work_that_is_queued_on_pinned_memory(torch, target, copy):
    dst = need(target, gpu=True).zeros((N, N), "f4")
    pinned, ones = torch.zeros(N, N).pin_memory(), full(torch, 1)
    copy(dst, pinned.T)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        stall(torch)
        pinned.copy_(ones, non_blocking=True)
        copy(dst, pinned.T)
    assert (dst == 1).all()


@pytest.mark.parametrize("copy", COPIES)
def test_an_earlier_view_of_managed_memory_sees_the_copy(torch, copy):
    array, ones = restride.empty((N, N), device="managed"), full(torch, 1)
    view = np.asarray(array)
    for dst in (array, view):
        view[...] = 0
        stall(torch)
        copy(dst, ones.T)
        assert (view == 1).all()


@pytest.mark.parametrize("copy", COPIES)
def test_a_resized_tensor_is_kept_like_a_new_one(torch, copy):
    src, dst, side = full(torch, 0), full(torch, 0), torch.cuda.Stream()
    for value in (1, 2):
        src.untyped_storage().resize_(0)
        torch.cuda.synchronize()
        src.untyped_storage().resize_(4 * N * N)
        src.fill_(value)
        torch.cuda.synchronize()
        with torch.cuda.stream(side):
            stall(torch)
            copy(dst, src.T)
    del src
    reused = [full(torch, 3) for _ in range(8)]
    torch.cuda.synchronize()
    assert dst.eq(2).all().item() and reused


def test_an_external_stream_may_go_before_the_tensors():
    need("cupy", gpu=True)
    run_python("""
        import cupy, restride, torch
        src, dst = torch.ones(2, 512, 512, device="cuda").unbind()
        torch.cuda.synchronize()
        handle = cupy.cuda.runtime.streamCreate()
        with torch.cuda.stream(torch.cuda.ExternalStream(handle)):
            restride.copyto(dst, src.T)
        cupy.cuda.runtime.streamDestroy(handle)
        del src, dst
        torch.cuda.synchronize()
        torch.cuda.empty_cache()""")


def test_a_green_context_carries_the_copy(torch):
    green = pytest.importorskip("torch.cuda.green_contexts").GreenContext.create(16, 0)
    src, dst = full(torch, 0), full(torch, 0)
    torch.cuda.synchronize()
    green.set_context()
    try:
        stall(torch)
        src.fill_(1)
        restride.copyto(dst, src.T)
        assert dst.eq(1).all().item()
    finally:
        green.pop_context()


@pytest.mark.parametrize("copy", COPIES)
def test_whole_allocations_count_against_the_bound(torch, copy):
    cupy = need("cupy", gpu=True)
    dst, pool, peak = cupy.zeros((4, 4), "f4"), cupy.get_default_memory_pool(), 0
    copy(dst, dst.copy())
    for _ in range(40):
        if torch.cuda.current_stream().query():
            stall(torch)
        copy(dst, cupy.empty(32 << 20, "f4")[:16].reshape(4, 4))
        peak = max(peak, pool.used_bytes())
    assert peak < 5 << 28
    pool.free_all_blocks()


@pytest.mark.parametrize("copy", COPIES)
def test_one_large_temporary_at_a_time_fits(torch, copy):
    dst = torch.zeros(8, 4, device="cuda")
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    stall(torch)
    for _ in range(4):
        temporary = torch.empty(3 << 28, device="cuda")
        copy(dst, temporary[:32].view(8, 4))
        del temporary
    assert torch.cuda.max_memory_reserved() < 5 << 30
    torch.cuda.empty_cache()


@pytest.mark.parametrize("name", ["torch", "cupy"])
def test_pages_of_large_pools_go_on_a_given_stream_at_once(torch, name):
    pools = [need(name, gpu=True).empty((1 << 19, 1024), **ON_GPU[name]) for _ in range(2)]
    pinned, side = torch.empty(280_000, 1024, pin_memory=True), torch.cuda.Stream()
    restride.copyto(pools[0][0], pinned[0])
    torch.cuda.synchronize()
    stall(torch, side.cuda_stream)
    for at in range(8):
        restride.copyto(pools[at % 2 if name == "torch" else 0][at], pinned[at], stream=side)
    assert not side.query()


def test_no_wait_holds_the_gil():
    need("cupy", gpu=True)
    run_python("""
        import time, cupy, restride
        stream, small = cupy.cuda.Stream(non_blocking=True), cupy.zeros((2, 8), "f4")
        restride.copyto(small[0], small[1])
        for size in (1 << 10, 1 << 25, 1 << 29):
            for device in ("cuda", "pinned", "managed")[: 3 if size < 1 << 29 else 1]:
                array = restride.empty(size, device=device)
                with stream:
                    exported = cupy.from_dlpack(array) if device != "pinned" else None
                    stream.launch_host_func(time.sleep, 0.05)
                    restride.copyto(array[:8], small[0], stream=stream)
                    stream.launch_host_func(time.sleep, 0.05)
                    del array, exported
                    time.sleep(0.005)
                    restride.copyto(small[0], small[1])
                    restride.from_dlpack(small).copy()
                stream.synchronize()""")


def test_an_object_with_only_a_cuda_array_interface(torch):
    cupy = need("cupy", gpu=True)

    class Bare:
        def __init__(self, array):
            self.array = array

        @property
        def __cuda_array_interface__(self):
            return self.array.__cuda_array_interface__

    src, dst = cupy.zeros((N, N), "f4"), cupy.zeros((N, N), "f4")
    src += cupy.arange(N, dtype="f4")
    torch.cuda.synchronize()
    with cupy.cuda.Stream(non_blocking=True) as side:
        stall(torch, side.ptr)
        src += 1
        restride.copyto(Bare(dst), Bare(src[::-1].T))
        assert (dst == src[::-1].T).all()
