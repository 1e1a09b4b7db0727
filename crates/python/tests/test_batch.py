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
        (list(dst), [*src[:2], src[2].astype("f4")], TypeError, "pair 2"),
        ([dst[0], dst[1], dst[0, ::-1]], list(src), ValueError, "pairs 0 and 2"),
        (list(dst), [src[0], dst[2], src[2]], ValueError, "pairs 1 and 2"),
        (list(dst), list(src[:2]), ValueError, "3 destinations"),
    ]:
        with pytest.raises(error, match=words):
            restride.copyto_many(dsts, srcs)
    restride.copyto_many([], [])
    assert not dst.any()
