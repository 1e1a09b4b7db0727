"""Casts and rescales, against NumPy and `ml_dtypes`."""

import itertools

import numpy as np
import pytest
import restride
from frameworks import FRAMEWORKS, WRITABLE, need, random_view

NUMBERS = [
    "?",
    "u1",
    "u2",
    "u4",
    "u8",
    "i1",
    "i2",
    "i4",
    "i8",
    "f2",
    "f4",
    "f8",
    "c8",
    "c16",
    ">i2",
    ">f4",
    ">c16",
]


@pytest.mark.parametrize("casting", ["no", "equiv", "safe", "same_kind", "unsafe"])
def test_casting_allows_what_numpys_does(casting):
    for to, of in itertools.product(map(np.dtype, NUMBERS), repeat=2):
        dst, src = np.zeros((3, 40), to), np.arange(120).reshape(40, 3).astype(of).T
        if np.can_cast(of, to, casting) and (to.kind == "c" or of.kind != "c"):
            restride.copyto(dst, src, casting=casting)
            np.testing.assert_array_equal(dst, src.astype(to))
        else:
            with pytest.raises(TypeError):
                restride.copyto(dst, src, casting=casting)
            assert not dst.any()


@pytest.mark.parametrize("name", ["float16", "bfloat16", "float8_e5m2", "float8_e4m3fn"])
def test_small_floats_round_as_ml_dtypes_and_fill_do(name):
    dtype = np.dtype(getattr(need("ml_dtypes"), name, name))
    rng = np.random.default_rng(0)
    values = (rng.standard_normal(3000) * 2.0 ** rng.integers(-26, 7, 3000)).astype("f4")
    found = restride.contiguous(values, dtype)
    assert found.tobytes() == values.astype(dtype).tobytes()
    with pytest.raises(TypeError, match="same_kind"):
        restride.copyto(found, values)
    one = np.zeros((), dtype)
    for value in [*values[:300].tolist(), 1 + 2**-11 + 2**-30, 465.0, 65520.0, -1e300]:
        restride.from_dlpack(one).fill(value)
        assert one.tobytes() == restride.contiguous(np.array(value), dtype).tobytes()


def test_numbers_that_do_not_fit_are_cast_only_if_asked():
    dst = np.zeros(2, "u1")
    with pytest.raises(TypeError):
        restride.copyto(dst, 3.7)
    for value, expected in [(3.7, [3, 3]), (257, [1, 1]), ([-1.0, 1e9], [0, 255])]:
        restride.copyto(dst, value, casting="unsafe")
        assert dst.tolist() == expected
    restride.rescale(dst, 2.6, [1, 100])
    assert dst.tolist() == [3, 255]
    with pytest.raises(ValueError, match="same_kind"):
        restride.copyto(dst, dst, casting="any")


@pytest.mark.parametrize("source", FRAMEWORKS)
@pytest.mark.parametrize("destination", WRITABLE)
def test_images_are_normalised_between_any_frameworks(destination, source):
    to, of, rng = FRAMEWORKS[destination](), FRAMEWORKS[source](), np.random.default_rng(1)
    base, view = random_view(rng, (2, 3, 9, 11))
    pixels = rng.integers(0, 256, base).astype("u1")
    scale, offset = np.float32([0.5, 0.25, 2]).reshape(3, 1, 1), np.arange(11.0)
    dst = to.put(np.zeros((2, 3, 9, 11), "f4"))
    for factors in [(scale, offset), (to.put(scale), of.put(offset)), (scale.tolist(), offset)]:
        restride.copyto(dst, view(of, of.put(pixels)))
        np.testing.assert_array_equal(to.get(dst), view(of, pixels))
        restride.rescale(dst, view(of, of.put(pixels)), *factors)
        np.testing.assert_array_equal(to.get(dst), view(of, pixels) * scale + offset)


def test_a_rescale_rounds_and_saturates():
    dst = np.zeros(6, "i1")
    restride.rescale(dst, np.array([1, 3, -5, 1e9, -np.inf, np.nan], "f4"), np.float32(0.5))
    assert dst.tolist() == [0, 2, -2, 127, -128, 0]
    for scale, error in [(np.ones(5), ValueError), (1j, TypeError), ("1", TypeError)]:
        with pytest.raises(error):
            restride.rescale(dst, dst, scale)


@pytest.mark.parametrize("dtype", ["m8[s]", "g", "f4,f4", "S1"])
def test_only_numbers_are_rescaled(dtype):
    other = np.ones(2, dtype)
    for arguments in [(other, other, 2), (np.ones(2), np.ones(2), other)]:
        with pytest.raises(TypeError, match="expected numbers"):
            restride.rescale(*arguments)


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_contiguous_casts_within_its_framework(name):
    framework, values = FRAMEWORKS[name](), np.arange(12.0).reshape(3, 4) + 0.75
    array = framework.put(values)
    for dtype in ["int16", np.float32]:
        found = restride.contiguous(array.T, dtype)
        assert type(found) is type(array)
        np.testing.assert_array_equal(framework.get(found), values.T.astype(dtype), strict=True)


def test_gradients_flow_through_a_cast():
    torch = need("torch")
    leaf = torch.ones(2, 3, requires_grad=True)
    for dtype in [torch.bfloat16, torch.complex64]:
        restride.contiguous(leaf.T, dtype).real.sum().backward()
    assert leaf.grad.tolist() == [[2.0] * 3] * 2


@pytest.mark.parametrize("name", WRITABLE)
def test_batches_cast(name):
    framework = FRAMEWORKS[name]()
    srcs = [framework.put(np.full((2, 3), at + 0.5)).T for at in range(8)]
    dsts = [framework.put(np.zeros((3, 2), "i4")) for _ in srcs]
    with pytest.raises(TypeError, match="pair 0"):
        restride.copyto_many(dsts, srcs)
    restride.copyto_many(dsts[:4], srcs[:4], casting="unsafe")
    restride.Batch(dsts[4:], srcs[4:], casting="unsafe").run()
    assert [framework.get(dst).tolist() for dst in dsts] == [[[at] * 2] * 3 for at in range(8)]
