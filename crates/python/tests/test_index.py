"""Gathers and scatters, against NumPy's indexing."""

import subprocess
import sys

import numpy as np
import pytest
import restride
from frameworks import DTYPES, FRAMEWORKS, WRITABLE, need, noise, random_view


@pytest.mark.parametrize("source", FRAMEWORKS)
@pytest.mark.parametrize("destination", WRITABLE)
def test_random_indices(destination, source):
    to, of, rng = FRAMEWORKS[destination](), FRAMEWORKS[source](), np.random.default_rng(2)
    for turn in range(9):
        shape, dtype = rng.integers(1, 7, rng.integers(1, 4)), rng.choice(DTYPES)
        axis = int(rng.integers(-len(shape), len(shape)))
        count, sides, keywords = shape[axis], [], {}
        for side, name in enumerate(["dst_index", "src_index"]):
            own, index = shape.copy(), np.arange(count)
            if turn % 3 != side:
                own[axis] += 3
                index = rng.choice(own[axis], count, replace=side == 1)
                index = index - own[axis] * rng.integers(0, 2, count)
                ways = [index.tolist(), to.put(index), of.put(index.astype("i4"))]
                keywords[name] = ways[turn // 3]
            base, view = random_view(rng, own)
            sides.append((noise(rng, base, dtype), view, index))
        (before, dst_view, dst_index), (values, src_view, src_index) = sides
        dst = to.put(before)
        restride.copyto(dst_view(to, dst), src_view(of, of.put(values)), axis=axis, **keywords)
        taken = np.moveaxis(src_view(of, values), axis, 0)[src_index]
        np.moveaxis(dst_view(to, before), axis, 0)[dst_index] = taken
        np.testing.assert_array_equal(to.get(dst), before)


@pytest.mark.parametrize("name", WRITABLE)
def test_one_index_serves_a_batch_that_follows_it(name):
    framework, values = FRAMEWORKS[name](), np.arange(48.0).reshape(4, 6, 2)
    cache, out = framework.put(values), framework.put(np.zeros((4, 2, 2)))
    slots = framework.put(np.array([5, 0]))
    restride.copyto_many(list(out), list(cache), src_index=slots)
    np.testing.assert_array_equal(framework.get(out), values[:, [5, 0]])
    batch = restride.Batch(list(out), list(cache), src_index=slots, skip_negative=True)
    restride.copyto(slots, [-1, 3])
    batch.run()
    np.testing.assert_array_equal(framework.get(out), values[:, [5, 3]])


def test_records_and_numbers_go_by_indices_too():
    dst, src = np.zeros(3, "i2,f8"), np.array([(1, 2.0), (3, 4.0)], ">i2,f8")
    restride.copyto(dst, src, axis=-1, dst_index=[2, 0])
    assert dst.tolist() == [(3, 4.0), (0, 0.0), (1, 2.0)]
    rows = np.zeros((3, 2), "u1")
    restride.copyto(rows, 7, dst_index=[1])
    restride.copyto(rows, 9, dst_index=[])
    restride.rescale(rows, np.ones((1, 2)), [2, 3], dst_index=[-1])
    assert rows.tolist() == [[0, 0], [7, 7], [2, 3]]


def test_indices_in_a_field_of_the_destination_are_read_first():
    dst, src = np.array([(1, 7), (0, 8)], "<i4,<i4"), np.array([(5, 6), (7, 8)], "<i4,>i4")
    restride.copyto(dst, src, src_index=dst["f0"])
    assert dst.tolist() == [(7, 8), (5, 6)]


def test_indices_may_lie_on_another_gpu():
    if restride.device_count() < 2:
        pytest.skip("needs two GPUs")
    dst, src = (restride.from_dlpack(np.arange(2)).copy(device="cuda:0") for _ in range(2))
    restride.copyto(dst, src, src_index=src.flip(0).copy(device="cuda:1"))
    assert np.asarray(dst.copy(device="cpu")).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("keywords", "error", "words"),
    [
        ({"src_index": [0, -3]}, IndexError, "index -3, at position 1"),
        ({"dst_index": [1, -1]}, ValueError, "same slice"),
        ({"src_index": [0]}, ValueError, "2 indices"),
        ({"src_index": [0.0, 1.0]}, ValueError, "int32"),
        ({"src_index": [True, False]}, ValueError, "int32"),
        ({"src_index": np.array([0, 1], ">i8")}, ValueError, "int32"),
        ({"src_index": [0, 1], "axis": -2}, ValueError, "axis -2"),
    ],
)
def test_bad_indices_write_nothing(keywords, error, words):
    dst = np.zeros(2, "i8")
    with pytest.raises(error, match=words):
        restride.copyto(dst, np.array([999, 1, 2])[1:], **keywords)
    assert not dst.any()


def test_a_bad_index_on_a_gpu_is_never_silent():
    need("restride", gpu=True)
    program = """
import ctypes, numpy, restride
dst, src, bad = (restride.from_dlpack(numpy.array(it)).copy(device="cuda") for it in ([7, 7], [1, 2], [1, 9]))
restride.copyto(dst, src, src_index=bad)
try:
    restride.synchronize()
except IndexError as error:
    print(error, numpy.asarray(dst.copy(device="cpu")))
restride.copyto(dst, src, dst_index=bad)
# Another library's wait says nothing.
driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
driver.cuCtxPushCurrent_v2(context)
driver.cuCtxSynchronize()
"""
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    assert "index 9, at position 1 of the source's" in done.stdout
    assert "[2 7]" in done.stdout
    assert "index 9, at position 1 of the destination's" in done.stderr


def test_a_graph_follows_new_indices():
    torch = need("torch", gpu=True)
    table = torch.arange(40, device="cuda").reshape(10, 4)
    out, rows = torch.zeros(2, 4, device="cuda"), torch.zeros(2, dtype=torch.int32, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        restride.rescale(out, table, 0.5, src_index=rows)
    rows.copy_(torch.tensor([7, 2]))
    graph.replay()
    assert torch.equal(out, table[[7, 2]] * 0.5)
