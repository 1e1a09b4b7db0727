"""Arrays that DLPack cannot carry, and objects that are no arrays of a framework."""

import array
import ctypes
import mmap

import numpy as np
import pytest
import restride
from frameworks import FRAMEWORKS, random_view

RECORD = np.dtype([("tag", "S3"), ("x", "<f4"), ("when", "M8[s]"), ("pair", "<i4", 2)])
NESTED = np.dtype([("id", "u1"), ("points", [("x", ">f4"), ("n", "<i2")], 2)], align=True)
TYPES = [">i2", ">c16", ">U3", "M8[ns]", ">m8[D]", "S5", "V7", "g", RECORD, NESTED, "bfloat16"]


def dtype_of(name):
    if isinstance(name, str) and name == "bfloat16":
        pytest.importorskip("ml_dtypes")
    return np.dtype(name)


def noise(rng, shape, dtype):
    return np.ndarray(shape, dtype, bytearray(rng.bytes(int(np.prod(shape)) * dtype.itemsize)))


def leaves(array):
    """The bytes of each field. NumPy may or may not copy the padding between them."""
    return [leaves(array[name]) for name in array.dtype.names or ()] or array.tobytes()


@pytest.mark.parametrize("way", ["copyto", "copyto_many", "Batch", "Array"])
@pytest.mark.parametrize("name", TYPES, ids=str)
def test_every_type_in_either_byte_order(name, way):
    dtype, numpy = dtype_of(name), FRAMEWORKS["numpy"]()
    swappable = dtype.kind not in "Vf" or dtype.names
    for seed in range(12):
        rng = np.random.default_rng(seed)
        shape = rng.integers(1, 6, rng.integers(1, 4)).tolist()
        (dst_base, dst_view), (src_base, src_view) = (random_view(rng, shape) for _ in range(2))
        other = dtype.newbyteorder() if seed % 2 and swappable else dtype
        dst, expected = (noise(np.random.default_rng(0), dst_base, dtype) for _ in range(2))
        to, of = dst_view(numpy, dst), src_view(numpy, noise(rng, src_base, other))
        {
            "copyto": restride.copyto,
            "copyto_many": lambda to, of: restride.copyto_many([to], [of]),
            "Batch": lambda to, of: restride.Batch([to], [of]).run(),
            "Array": lambda to, of: restride.copyto(to, restride.from_dlpack(of).copy("F")),
        }[way](to, of)
        np.copyto(dst_view(numpy, expected), of)
        assert leaves(dst) == leaves(expected), seed


@pytest.mark.parametrize("name", ["numpy", "torch-cpu", "torch-cuda", "cupy", "restride-cuda"])
def test_big_endian_values_and_fields_reach_any_framework(name):
    lib, records = FRAMEWORKS[name](), np.zeros((3, 4), RECORD)
    records["x"] = np.arange(12).reshape(3, 4)
    for src in (records["x"].T, records["x"].astype(">f4").T):
        dst = lib.put(np.zeros((4, 3), "f4"))
        restride.copyto(dst, src)
        np.testing.assert_array_equal(lib.get(dst), src)
        restride.copyto(src[::-1], dst)
        np.testing.assert_array_equal(src[::-1], lib.get(dst))


def test_a_view_of_some_fields_leaves_the_others():
    dst, src = np.zeros(5, "i4,f4,i2"), np.ones(5, "i4,f4,i2")
    restride.copyto(dst[["f0", "f2"]], src[["f0", "f2"]])
    assert dst.tolist() == [(1, 0.0, 1)] * 5
    with pytest.raises(ValueError, match="pairs 0 and 1"):
        restride.copyto_many([dst[["f0", "f2"]], dst["f2"]], [src[["f0", "f2"]], src["f2"]])


def test_fields_may_trade_places_or_share_bytes():
    records = np.array([(1, 2), (3, 4)], "i4,i4")
    restride.copyto(records[["f0", "f1"]], records[["f1", "f0"]])
    assert records.tolist() == [(2, 1), (4, 3)]
    union = np.dtype({"names": ["all", "low"], "formats": ["u4", "u2"], "offsets": [0, 0]})
    dst = np.zeros(2, union)
    restride.copyto(dst, np.array([5, 70000], "u4").view(union))
    assert dst["all"].tolist() == [5, 70000]


def test_another_protocol_carries_what_dlpack_cannot():
    values, dst = np.arange(3, dtype=">i2"), np.zeros(3, "i2")

    class Wrapper:
        __dlpack__, __dlpack_device__ = values.__dlpack__, values.__dlpack_device__

        def __array__(self, dtype=None, copy=None):
            return values.copy()

    restride.copyto(dst, Wrapper())
    assert dst.tolist() == [0, 1, 2]
    with pytest.raises(TypeError, match="only `__array__`"):
        restride.Batch([dst], [Wrapper()])


def test_contiguous_keeps_a_mask():
    masked = np.ma.masked_greater(np.arange(4).reshape(2, 2), 2).T
    assert restride.contiguous(masked).tolist() == [[0, 2], [1, None]]


def test_ml_dtypes_meet_torchs():
    torch, values = pytest.importorskip("torch"), np.arange(4).astype(dtype_of("bfloat16"))
    dst = torch.zeros(4, dtype=torch.bfloat16)
    restride.copyto(dst, values[::-1])
    assert dst.tolist() == [3, 2, 1, 0]
    assert np.asarray(restride.from_dlpack(dst)).dtype == values.dtype


@pytest.mark.parametrize(
    ("dst", "src", "words"),
    [
        ("M8[s]", "M8[ms]", "datetime64"),
        ("i8", "m8[s]", "timedelta64"),
        ("u1", "V1", "uint8"),
        ("i4,f4", "f4,i4", "expected"),
        (object, object, "Python objects"),
        ("i4,O", "i4,O", "Python objects"),
    ],
)
def test_other_types_and_objects_are_refused(dst, src, words):
    with pytest.raises(TypeError, match=words):
        restride.copyto(np.zeros(2, dst), np.zeros(2, src))


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        ("f4", 1.5),
        ("f2", np.float64(0.1)),
        ("i2", np.int64(-3)),
        ("?", True),
        ("c8", 2j),
        (">f8", 3),
        ("M8[ms]", np.datetime64("2020-01-02")),
        ("i4", [[1], [2]]),
        ("S3", np.bytes_(b"ab")),
        ("S3", b"abc"),
        ("U3", "abc"),
        ("i8", range(2)),
    ],
)
def test_scalars_and_lists_take_the_destinations_type(dtype, value):
    dst, expected = np.zeros((2, 2), dtype), np.zeros((2, 2), dtype)
    restride.copyto(dst, value)
    np.copyto(expected, value)
    np.testing.assert_array_equal(dst, expected)


def test_buffers_and_array_interfaces():
    values = np.arange(4, dtype="u1")

    class Described:
        __array_interface__ = values.__array_interface__

    class Converted:
        def __array__(self, dtype=None, copy=None):
            return np.arange(4, dtype="u1")

    writable = [bytearray(4), array.array("B", bytes(4)), (ctypes.c_uint8 * 4)(), mmap.mmap(-1, 4)]
    for dst in [*writable, memoryview(bytearray(8))[::2]]:
        restride.copyto(dst, Described())
        assert bytes(dst) == b"\0\1\2\3"
    restride.copyto(Described(), b"abcd")
    assert values.tobytes() == b"abcd"
    restride.copyto(values, Converted())
    assert values.tolist() == [0, 1, 2, 3]
    for dst in (b"abcd", Converted()):
        with pytest.raises(ValueError, match="read-only"):
            restride.copyto(dst, values)
    view = restride.from_dlpack(writable[0])
    with pytest.raises(BufferError):
        writable[0].clear()
    assert view.shape == (4,)


def test_read_only_sources_are_read():
    dst = np.zeros((2, 3))
    restride.copyto(dst, np.broadcast_to(np.arange(3.0), (2, 3)))
    assert dst.tolist() == [[0, 1, 2]] * 2
