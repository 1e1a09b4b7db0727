import subprocess
import sys

import numpy as np
import pytest
import restride
from frameworks import DTYPES, FRAMEWORKS, noise, random_view

SIDES = ["numpy", "torch-cpu", "torch-pinned", "torch-cuda", "cupy", "restride-cuda"]


@pytest.mark.parametrize("planned", [False, True])
@pytest.mark.parametrize("source", SIDES)
@pytest.mark.parametrize("destination", SIDES)
def test_mixed_pairs(destination, source, planned):
    to, of, rng = FRAMEWORKS[destination](), FRAMEWORKS[source](), np.random.default_rng(0)
    dsts, srcs, checks = [], [], []
    for at in range(40):
        shape = rng.integers(at > 0, 12, rng.integers(1, 4)).tolist()
        (dst_base, dst_view), (src_base, src_view) = (random_view(rng, shape) for _ in range(2))
        expected, values = (noise(rng, base, DTYPES[at % 8]) for base in (dst_base, src_base))
        dst = to.put(expected)
        dsts.append(dst_view(to, dst))
        srcs.append(src_view(of, of.put(values)))
        dst_view(to, expected)[...] = src_view(of, values)
        checks.append((dst, expected))
    restride.Batch(dsts, srcs).run() if planned else restride.copyto_many(dsts, srcs)
    for dst, expected in checks:
        np.testing.assert_array_equal(to.get(dst), expected)


def test_a_bad_batch_writes_nothing():
    dst, src = np.zeros((3, 4)), np.ones((3, 4))
    for dsts, srcs, error, words in [
        (list(dst), [*src[:2], src[2, :3]], ValueError, "pair 2"),
        (list(dst), [src[0], "text", src[2]], TypeError, "pair 1"),
        (list(dst), [*src[:2], src[2].astype("c8")], TypeError, "pair 2"),
        ([dst[0], dst[1], dst[0, ::-1]], list(src), ValueError, "pairs 0 and 2"),
        (list(dst), [src[0], dst[2], src[2]], ValueError, "pairs 1 and 2"),
        (list(dst), list(src[:2]), ValueError, "3 destinations"),
    ]:
        with pytest.raises(error, match=words):
            restride.copyto_many(dsts, srcs)
    restride.copyto_many([], [])
    assert not dst.any()


@pytest.mark.parametrize("name", ["torch-cpu", "torch-cuda"])
def test_pairs_of_one_layout(name):
    torch = FRAMEWORKS[name]()
    values = noise(np.random.default_rng(0), (6, 4, 4), "complex64")
    pages, out = torch.put(values), torch.put(0 * values)
    # The last pair but one changes layout, and the last overlaps itself.
    dsts = [*out[:5], pages[5]]
    srcs = [pages[3].T, pages[0].T, pages[4].T, pages[0].T, pages[1], pages[5].T]
    restride.copyto_many(dsts, srcs)
    np.testing.assert_array_equal(torch.get(out)[:4], values[[3, 0, 4, 0]].swapaxes(1, 2))
    np.testing.assert_array_equal(torch.get(out)[4], values[1])
    restride.copyto_many([out[0], pages[5]], [pages[0].T, pages[5].T])
    np.testing.assert_array_equal(torch.get(pages), values)
    with pytest.raises(BufferError, match="pair 1.*resolve_conj"):
        restride.copyto_many(list(out[:2]), [pages[0], pages[1].conj()])


@pytest.mark.skipif(restride.device_count() < 2, reason="needs two GPUs")
def test_pairs_on_two_gpus():
    values = np.arange(12.0).reshape(3, 4)
    first, second = (restride.from_dlpack(values).copy(device=f"cuda:{at}") for at in range(2))
    dsts = [restride.empty((4, 3), "f8", device=f"cuda:{at}") for at in (0, 1, 1, 0)]
    restride.copyto_many(dsts, [first.T, first.T, second.T, second.T])
    for dst in [*dsts, second.T.copy(device="cuda:0")]:
        np.testing.assert_array_equal(dst.copy(device="cpu"), values.T)


def test_a_batch_holds_few_bytes_for_each_pair_and_fails_cleanly_with_none():
    script = """
import resource, numpy, restride

def size():
    return int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()

def fails(call):
    try:
        call()
    except MemoryError:
        return True

dst, src = numpy.zeros((2, 200_000, 4), "f4")
dsts, srcs = list(dst), list(src)
restride.Batch(dsts[:9], srcs[:9]).run()
resource.setrlimit(resource.RLIMIT_AS, (size() + 32 * len(dsts), -1))
assert fails(lambda: restride.Batch(dsts, srcs)) and fails(lambda: restride.copyto_many(dsts, srcs))
assert fails(lambda: restride.empty(range(10**10)))
resource.setrlimit(resource.RLIMIT_AS, (size() + 256 * len(dsts), -1))
src[:] = 1
restride.Batch(dsts, srcs).run()
assert dst.min() == 1
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)


@pytest.mark.parametrize("call", [restride.copyto_many, restride.Batch])
def test_pairs_come_only_from_sequences(call):
    with pytest.raises(TypeError, match="sequence"):
        call([np.ones(2)], {0: np.ones(2)})


@pytest.mark.parametrize("source", ["tensor", 1.0])
def test_a_batch_follows_its_tensors(source):
    torch = pytest.importorskip("torch")
    dst = torch.zeros(2, 2, requires_grad=True)
    batch = restride.Batch([dst], [torch.ones(2, 2) if source == "tensor" else source])
    for _ in range(2):
        with pytest.raises(ValueError, match="gradient"):
            batch.run()
        dst.requires_grad_(False)
        batch.run()
        dst.requires_grad_(True)
    assert dst.sum() == 4
    dst.requires_grad_(False).t_()
    with pytest.raises(BufferError, match="layout"):
        batch.run()
