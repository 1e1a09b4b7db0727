"""Joins, pads and rolls, against NumPy's."""

import numpy as np
import pytest
import restride
from frameworks import DTYPES, FRAMEWORKS, WRITABLE, noise, random_view


@pytest.mark.parametrize("source", FRAMEWORKS)
@pytest.mark.parametrize("destination", WRITABLE)
def test_random_joins(destination, source):
    to, of, rng = FRAMEWORKS[destination](), FRAMEWORKS[source](), np.random.default_rng(3)
    for mode in ["constant", "edge", "reflect", "wrap"]:
        shape, dtype = rng.integers(1, 6, rng.integers(1, 4)), rng.choice(DTYPES)
        base, view = random_view(rng, shape)
        values = [noise(rng, base, dtype) for _ in range(3)]
        srcs = [view(of, of.put(it)) for it in values]
        values = [view(of, it) for it in values]
        axis = int(rng.integers(-len(shape), len(shape)))
        widths = rng.integers(0, 9, (len(shape), 2)).tolist()
        value = {"constant_values": 1} if mode == "constant" else {}
        for ours, arguments, expected in [
            (restride.concatenate, (srcs, axis), np.concatenate(values, axis)),
            (restride.stack, (srcs, axis), np.stack(values, axis)),
            (restride.pad, (srcs[0], widths, mode, 1), np.pad(values[0], widths, mode, **value)),
            (restride.roll, (srcs[0], (4, -7), (0, axis)), np.roll(values[0], (4, -7), (0, axis))),
        ]:
            dst = to.put(noise(rng, expected.shape, dtype))
            ours(dst, *arguments)
            np.testing.assert_array_equal(to.get(dst), expected)


@pytest.mark.parametrize("widths", [2, (1,), (1, 3), [(1, 3)], [(1,), (2,)], np.eye(2, dtype=int)])
def test_widths_are_numpys(widths):
    src = np.arange(6).reshape(2, 3).astype(">i2")
    expected = np.pad(src, widths, constant_values=258)
    dst = np.zeros_like(expected)
    restride.pad(dst, src, widths, value=258)
    np.testing.assert_array_equal(dst, expected)


@pytest.mark.parametrize("name", WRITABLE)
def test_sources_in_the_destination_are_read_first(name):
    framework, values = FRAMEWORKS[name](), np.arange(20.0).reshape(4, 5)
    array = framework.put(values)
    restride.roll(array, array, 2, (0, 1))
    restride.concatenate(array, [array[1:], array[:1]])
    restride.pad(array, array[:2, :3], 1, "edge")
    expected = np.pad(np.roll(values, (1, 2), (0, 1))[:2, :3], 1, "edge")
    np.testing.assert_array_equal(framework.get(array), expected)


def test_joins_cast_as_copies_do():
    dst = np.zeros(4, "f4")
    with pytest.raises(TypeError, match="same_kind"):
        restride.concatenate(dst, [np.ones(2, "u1"), np.ones(2)])
    with pytest.raises(TypeError, match="imaginary"):
        restride.concatenate(dst, [np.ones(2, "f4"), np.ones(2, "c8")], casting="unsafe")
    assert not dst.any()
    restride.concatenate(dst, [np.ones(2, "u1"), [2.5, 3.5]], casting="same_kind")
    assert dst.tolist() == [1, 1, 2.5, 3.5]


def test_records_are_joined_whole():
    days = np.array(["2020-01-01", "2021-01-01"], "M8[D]")
    restride.roll(days, days, 1, 0)
    assert str(days[0]) == "2021-01-01"
    some = np.zeros(2, "i2,i2,i2")[["f0", "f2"]]
    for dst, src in [(days, days.astype("M8[s]")), (days, np.zeros(2, "i8")), (some, some)]:
        with pytest.raises(TypeError):
            restride.roll(dst, src, 1, 0)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda dst: restride.concatenate(dst, []), "at least one"),
        (lambda dst: restride.concatenate(dst, [np.ones(2)]), "destination of shape"),
        (lambda dst: restride.stack(dst, [np.ones(()), np.ones(1)]), "source 1"),
        (lambda dst: restride.pad(dst, np.ones(5), -1), "negative"),
        (lambda dst: restride.pad(dst, np.ones(1), 1, "mean"), "reflect"),
        (lambda dst: restride.roll(dst, np.ones(3), (1, 2), (0, 0, 0)), "2 shifts"),
        (lambda dst: restride.roll(dst, np.ones(3), 1, 1), "axis 1"),
    ],
)
def test_bad_joins_write_nothing(call, words):
    dst = np.zeros(3)
    with pytest.raises(ValueError, match=words):
        call(dst)
    assert not dst.any()
