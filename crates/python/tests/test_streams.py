"""Order and lifetimes on a GPU, behind a slow kernel that keeps the copy pending."""

import numpy as np
import pytest
import restride
from frameworks import need

N = 512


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
    assert side.query() == (source == "pinned" and not given)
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
