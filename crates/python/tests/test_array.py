import copy
import gc
import pickle
import weakref
from pathlib import Path

import numpy as np
import pytest
import restride

BASE = np.arange(120, dtype="int32").reshape(2, 3, 4, 5)


def assert_same_view(ours, expected):
    # NumPy 1 takes no read-only array by DLPack, and so gets a copy.
    found = (np.asarray if np.__version__ < "2.1" and ours.readonly else np.from_dlpack)(ours)
    np.testing.assert_array_equal(found, expected)
    assert (ours.shape, ours.nbytes) == (expected.shape, expected.nbytes)
    assert expected.size == 0 or ours.ptr == expected.ctypes.data == found.ctypes.data


def test_random_keys_match_numpy():
    rng = np.random.default_rng(0)
    bounds = [None, None, -9, -3, -1, 0, 1, 2, 9, 2**70, -(2**70)]

    def item():
        start, stop = (bounds[at] for at in rng.integers(len(bounds), size=2))
        cut = slice(start, stop, [None, 1, -1, 2, -3, 2**70, -(2**70)][rng.integers(7)])
        return [cut, cut, cut, rng.integers(-2, 2), None][rng.integers(5)]

    for _ in range(2000):
        key = [item() for _ in range(rng.integers(5))]
        key.insert(rng.integers(len(key) + 1), ...)
        assert_same_view(restride.from_dlpack(BASE)[tuple(key)], BASE[tuple(key)])


@pytest.mark.parametrize(
    ("view", "expected"),
    [
        (lambda a: a.T, BASE.T),
        (lambda a: a.transpose(), BASE.T),
        (lambda a: a.permute(1, -1, 0, 2), BASE.transpose(1, 3, 0, 2)),
        (lambda a: a.swapaxes(0, -2), BASE.swapaxes(0, 2)),
        (lambda a: a.flip(), np.flip(BASE)),
        (lambda a: a.flip((0, -1)), np.flip(BASE, (0, 3))),
        (lambda a: a.reshape(-1, 10), BASE.reshape(12, 10)),
        (lambda a: a.flatten(), BASE.ravel()),
        (lambda a: a[:1, :1].squeeze(), BASE[0, 0]),
        (lambda a: a[:1, :1].squeeze(1).unsqueeze(-1), BASE[:1, 0, ..., None]),
        (lambda a: a[0, 0].broadcast_to((7, 4, 5)), np.broadcast_to(BASE[0, 0], (7, 4, 5))),
        (lambda a: a.view("uint8"), BASE.view("uint8")),
        (lambda a: a.T.view(np.float32), BASE.T.view("float32")),
    ],
)
def test_views_match_numpy(view, expected):
    assert_same_view(view(restride.from_dlpack(BASE)), expected)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda a: a[2], IndexError),
        (lambda a: a[0, 0, 0, 0, 0], IndexError),
        (lambda a: a[..., ...], IndexError),
        (lambda a: a[[0, 1]], IndexError),
        (lambda a: a[True], IndexError),
        (lambda a: a[::0], ValueError),
        (lambda a: a.permute(0, 0, 1, 2), ValueError),
        (lambda a: a.flip(-5), ValueError),
        (lambda a: a.flip(0, -4), ValueError),
        (lambda a: a.T.flatten(), ValueError),
        (lambda a: a.broadcast_to(2, 2, 3, 4, 5).fill(0), ValueError),
        (lambda a: a.fill(2**40), OverflowError),
        (lambda a: restride.empty(2, "bool").fill([False]), TypeError),
        (lambda a: 0 in a, TypeError),
        (lambda a: a.copy("K"), ValueError),
        (lambda a: len(a[0, 0, 0, 0]), TypeError),
        (lambda a: restride.empty(-1), ValueError),
        (lambda a: restride.empty(1, "str"), TypeError),
        (lambda a: restride.empty(1, object), TypeError),
        (lambda a: restride.empty(range(10**6)), ValueError),
        (lambda a: restride.empty(1, device="tpu"), ValueError),
        (lambda a: restride.empty(2**60, "uint8"), MemoryError),
    ],
)
def test_errors_have_the_usual_types(call, error):
    with pytest.raises(error):
        call(restride.from_dlpack(BASE))


def test_empty_fill_assign_and_copy():
    array = restride.empty((2, 3), np.dtype("float16"), order="F")
    assert (array.strides, array.dtype, array.device) == ((2, 4), "float16", "cpu")
    array.fill(1.5)
    array[0] = np.arange(3, dtype="float16")
    array[1, -1] = 7
    dense = array.copy()
    array.fill(0)
    assert dense.strides == (6, 2)
    assert repr(dense).endswith("[[0, 1, 2], [1.5, 1.5, 7]]")


@pytest.mark.skipif(restride.device_count() > 0, reason="needs a machine without a GPU")
def test_a_missing_gpu_names_the_cure():
    with pytest.raises(RuntimeError, match="install|nvidia-smi"):
        restride.empty(1, device="cuda")


def test_asarray_copies_just_when_it_must():
    values = np.arange(3, dtype="f4")
    array = restride.from_dlpack(values)[::-1]
    assert np.shares_memory(array.__array__("f4", copy=False), values)
    assert not np.shares_memory(array.__array__(copy=True), values)
    assert np.asarray(array, "f8").tolist() == [2, 1, 0]
    with pytest.raises(ValueError, match="copy"):
        array.__array__("f8", copy=False)
    assert not np.asarray(array.broadcast_to(2, 3)).flags.writeable


@pytest.mark.parametrize("dtype", ["f4", "int16", ">i2", "M8[ms]", "u1,<f4", np.float16, complex])
def test_weak_references_copies_and_pickles(dtype):
    array = restride.empty((2, 3), dtype, order="F")
    expected = np.asarray(array)
    expected[...] = np.arange(6).reshape(2, 3).astype(dtype)
    assert expected.dtype == np.dtype(dtype) and weakref.ref(array)() is array
    for other in (copy.copy(array), copy.deepcopy(array), pickle.loads(pickle.dumps(array))):
        assert np.asarray(other).dtype == expected.dtype and other.ptr != array.ptr
        np.testing.assert_array_equal(other, expected)


def test_a_stored_pickle_opens():
    plain, records, empty = pickle.loads((Path(__file__).parent / "arrays.pickle").read_bytes())
    assert (plain.dtype, np.asarray(plain).tolist()) == ("int16", [[0, 3], [1, 4], [2, 5]])
    assert np.asarray(records).dtype == np.dtype([("id", ">u2"), ("x", "<f4")])
    assert np.asarray(records).tolist() == [(1, 0.5), (2, -1.0)]
    assert (empty.shape, empty.dtype) == ((0, 2), "bfloat16")


SMALL_FLOATS = ["float16", "bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz"]
SMALL_FLOATS += ["float8_e5m2fnuz", "float8_e4m3b11fnuz", "float8_e3m4", "float8_e4m3"]


@pytest.mark.parametrize("name", SMALL_FLOATS)
def test_fill_rounds_once_to_the_nearest(name):
    pytest.importorskip("ml_dtypes")
    array = restride.empty((), name)
    bits = np.asarray(array.reshape(1).view(f"u{array.itemsize}"))
    codes = np.arange(1 << (8 * array.itemsize - 1), dtype=bits.dtype)
    with np.errstate(invalid="ignore"):
        values = codes.view(name).astype("f8")
    values = values[np.isfinite(values)]
    for code in range(0, len(values) - 1, 1 + len(values) // 1000 * 2):
        middle = (values[code] + values[code + 1]) / 2
        near = [values[code], np.nextafter(middle, 0), middle, np.nextafter(middle, np.inf)]
        for value, expected in zip(near, [code, code, code + code % 2, code + 1], strict=True):
            array.fill(float(value))
            assert bits[0] == expected, value
    for value in (-1.5, float("nan")):
        array.fill(value)
        np.testing.assert_array_equal(np.asarray(array).astype("f8"), value)


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("float16", 1 + 2**-11 + 2**-22, b"\x01\x3c"),
        ("float32", 2**60 + 2**36 + 1, b"\x01\x00\x80\x5d"),
        ("float16", 65520.0, b"\x00\x7c"),
        ("float8_e4m3fn", 0, b"\x00"),
        ("float8_e4m3fn", -1000.0, b"\xfe"),
        ("float8_e8m0fnu", 4.0, b"\x81"),
        ("float4_e2m1fnx2", -6.0, b"\xff"),
        ("complex32", 1j, b"\x00\x00\x00\x3c"),
        ("uint8x3", 7, b"\x07\x07\x07"),
    ],
)
def test_fill_gives_these_bytes(name, value, expected):
    array = restride.empty(1, name)
    array.fill(value)
    assert np.asarray(array.view("uint8")).tobytes() == expected


@pytest.mark.parametrize("protocol", ["__dlpack__", "__array_interface__", "ndarray", "buffer"])
def test_an_object_that_keeps_its_own_view_is_collected(protocol):
    values = np.zeros(3)
    base = {"ndarray": np.ndarray, "buffer": bytearray}.get(protocol, object)
    owner = type("Owner", (base,), {})(*([] if base is object else [3]))
    if base is object:
        owner.values, owner.__dlpack_device__ = values, values.__dlpack_device__
        setattr(owner, protocol, getattr(values, protocol))
    owner.views = [restride.from_dlpack(owner)[1:]]
    owner.batch = restride.Batch([owner.views[0].copy()], owner.views)
    alive = weakref.ref(owner)
    del owner
    gc.collect()
    assert alive() is None
