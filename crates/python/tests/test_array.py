import numpy as np
import pytest
import restride

BASE = np.arange(120, dtype="int32").reshape(2, 3, 4, 5)


def assert_same_view(ours, expected):
    found = np.from_dlpack(ours)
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
        (lambda a: restride.empty(1, ">f4"), TypeError),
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
    copy = array.copy()
    array.fill(0)
    assert copy.strides == (6, 2)
    assert repr(copy).endswith("[[0, 1, 2], [1.5, 1.5, 7]]")


@pytest.mark.skipif(restride.device_count() > 0, reason="needs a machine without a GPU")
def test_a_missing_gpu_names_the_cure():
    with pytest.raises(RuntimeError, match="install|nvidia-smi"):
        restride.empty(1, device="cuda")
