"""Checks and times `restride.copyto` beside `numpy.copyto` on seeded random layouts, on one thread.

With OpenCV installed, it also times a swap of BGR to RGB and the normalising of images beside that.
"""

import argparse
import functools
import importlib
import importlib.util
import math
import os
import random
import statistics
import time
from collections.abc import Callable

import numpy
import restride
from numpy.typing import NDArray

DTYPES = ["uint8", "uint16", "uint32", "uint64", "complex128"]
LEAST, MOST = 1 << 10, 64 << 20
ROOM = 4 * MOST  # For one side, with its gaps.
CLIFF = 1.5

Array = NDArray[numpy.generic]


def random_shape(rng: random.Random, count: float) -> list[int]:
    """Extents that multiply to about `count`: tiny, powers of two or any."""
    shape = []
    for left in range(rng.randint(1, 5), 1, -1):
        extent = max(1, int(count ** (rng.uniform(0.3, 1.7) / left)))
        extent = rng.choice([extent, 1 << int(math.log2(extent)), min(extent, rng.randint(2, 4))])
        shape.append(extent)
        count /= extent
    shape.append(max(1, int(count)))
    rng.shuffle(shape)
    return shape


def random_view(rng: random.Random, room: Array, shape: list[int], *, source: bool) -> Array:
    """A view of `room` that may be permuted, padded, stepped, flipped or, as a source, broadcast."""
    order = list(reversed(range(len(shape))))
    if rng.random() < (0.6 if source else 0.15):
        rng.shuffle(order)
    odds = 0.15 if source else 0.05
    strides, stride, offset = [0] * len(shape), room.itemsize, rng.choice([0, 16])
    for axis in order:
        if source and rng.random() < odds:
            continue
        stride *= 2 if rng.random() < odds else 1
        strides[axis] = -stride if rng.random() < odds else stride
        offset -= min(0, strides[axis]) * (shape[axis] - 1)
        stride *= shape[axis] + (rng.randint(1, 8) if rng.random() < odds else 0)
    if stride + 16 > room.nbytes:
        return random_view(rng, room, shape, source=source)
    return numpy.ndarray(shape, room.dtype, room.data, offset, strides)


def best_times(calls: list[Callable[[], object]], size: int, rounds: int) -> list[float]:
    """The least seconds of each call, taking turns."""
    runs = max(1, min(50, (1 << 20) // size))

    def once(call: Callable[[], object]) -> float:
        start = time.perf_counter()
        for _ in range(runs):
            call()
        return (time.perf_counter() - start) / runs

    times = [[once(call) for call in calls] for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]


def ratio_to_numpy(seed: int, rooms: list[Array]) -> float:
    rng = random.Random(seed)
    dtype = numpy.dtype(rng.choice(DTYPES))
    shape = random_shape(rng, LEAST * (MOST / LEAST) ** rng.random() / dtype.itemsize)
    dst = random_view(rng, rooms[0].view(dtype), shape, source=False)
    src = random_view(rng, rooms[1].view(dtype), shape, source=True)
    restride.copyto(dst, src)
    assert numpy.array_equal(dst, src), f"seed {seed} is wrong"
    calls: list[Callable[[], object]] = [
        functools.partial(numpy.copyto, dst, src),
        functools.partial(restride.copyto, dst, src),
    ]
    theirs, ours = best_times(calls, dst.nbytes, 2)
    if ours > CLIFF * theirs:  # A second look tells a cliff from noise.
        theirs, ours = best_times(calls, dst.nbytes, 7)
    if ours > CLIFF * theirs:
        print(
            f"{ours / theirs:.2f} times {theirs * 1e6:.1f} us: seed {seed}, {dtype} {dst.shape},"
            f" strides {dst.strides} from {src.strides}",
            flush=True,
        )
    return ours / theirs


def swap_channels(room: Array) -> None:
    cv2 = importlib.import_module("cv2")
    cv2.setNumThreads(1)
    src = room[: 480 * 640 * 3].reshape(480, 640, 3)
    expected, dst, swapped = src.copy(), src.copy(), src[..., ::-1]
    calls: list[Callable[[], object]] = [
        lambda: cv2.cvtColor(src, cv2.COLOR_BGR2RGB, expected),
        lambda: restride.copyto(dst, swapped),
    ]
    theirs, ours = best_times(calls, src.nbytes // 20, 50)
    assert numpy.array_equal(dst, expected)
    print(
        f"BGR to RGB: OpenCV {cv2.__version__} {theirs * 1e6:.1f} us, restride {ours * 1e6:.1f} us"
    )


def normalise(room: Array, count: int) -> None:
    """Both allocate the planes of floats that they make of `count` images."""
    cv2 = importlib.import_module("cv2")
    images = room[: count * 224 * 224 * 3].reshape(count, 224, 224, 3)
    params = cv2.dnn.Image2BlobParams()
    params.mean, params.scalefactor = (123.7, 116.3, 103.5), (1 / 58.4, 1 / 57.1, 1 / 57.4)
    scale = numpy.array(params.scalefactor[:3], numpy.float32).reshape(3, 1, 1)
    offset = -scale * numpy.array(params.mean[:3], numpy.float32).reshape(3, 1, 1)
    listed = list(images)

    def rescale() -> NDArray[numpy.float32]:
        planes = numpy.empty((count, 3, 224, 224), numpy.float32)
        restride.rescale(planes, images.transpose(0, 3, 1, 2), scale, offset)
        return planes

    blob = functools.partial(cv2.dnn.blobFromImagesWithParams, listed, params)
    assert numpy.allclose(rescale(), blob(), atol=1e-5)
    theirs, ours = best_times([blob, rescale], images.nbytes, 7)
    print(f"normalising {count}: OpenCV {theirs * 1e6:.0f} us, restride {ours * 1e6:.0f} us")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=0, help="of the first layout")
    args = parser.parse_args()
    os.environ["RAYON_NUM_THREADS"] = "1"
    # Bytes under 127 make no NaN, which would not equal itself.
    rng = numpy.random.default_rng(args.seed)
    rooms: list[Array] = [rng.integers(127, size=ROOM, dtype=numpy.uint8) for _ in range(2)]
    if importlib.util.find_spec("cv2"):
        swap_channels(rooms[1])
        for count in (1, 32, 720):
            normalise(rooms[1], count)
    ratios = [ratio_to_numpy(args.seed + at, rooms) for at in range(args.count)]
    print(
        f"time against NumPy {numpy.__version__}: {statistics.geometric_mean(ratios):.2f} on average,"
        f" {max(ratios):.2f} at worst, {sum(it > CLIFF for it in ratios)} of {len(ratios)} over {CLIFF}"
    )


if __name__ == "__main__":
    main()
