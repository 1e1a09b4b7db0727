"""Cases that the benchmark's `--save-cases` wrote, and their views in each framework."""

import json
import math
from dataclasses import dataclass
from typing import Any

import numpy
import torch

WORDS = {1: "uint8", 2: "int16", 4: "int32", 8: "int64", 16: "complex128"}


@dataclass
class Side:
    """One side of a copy, counted in words."""

    shape: list[int]
    strides: list[int]
    offset: int
    word: int
    # The name of its type, where that matters, and whether indices pick its slices.
    dtype: str | None = None
    is_indexed: bool = False

    @property
    def lowest(self) -> int:
        return self.offset + sum(min(0, (n - 1) * s) for n, s in self.axes)

    @property
    def axes(self) -> list[tuple[int, int]]:
        return list(zip(self.shape, self.strides, strict=True))

    @property
    def flips(self) -> list[int]:
        return [axis for axis, stride in enumerate(self.strides) if stride < 0]

    @property
    def is_dense(self) -> bool:
        return self.strides == [math.prod(self.shape[at + 1 :]) for at in range(len(self.shape))]

    def in_torch(self, buffer: torch.Tensor) -> torch.Tensor:
        """The view without its flips, which PyTorch cannot express."""
        words = buffer.view(getattr(torch, self.dtype or WORDS[self.word]))
        return words.as_strided(self.shape, [abs(stride) for stride in self.strides], self.lowest)

    def in_numpy(self, buffer: Any, lib: Any = numpy) -> Any:
        """The view in NumPy or CuPy."""
        first = buffer.view(WORDS[self.word])[self.offset :]
        strides = [stride * self.word for stride in self.strides]
        return lib.lib.stride_tricks.as_strided(first, self.shape, strides)


@dataclass
class Case:
    name: str
    src: Side
    dst: Side
    buffer_bytes: int
    floor_bytes: int
    # The shape that is written, that of any scale and offset, and the axis of any indices.
    shape: list[int]
    scale: list[int] | None = None
    axis: int = 0


def parse_operation(case: dict[str, Any]) -> Case:
    def parse(side: dict[str, Any]) -> Side:
        shape, size = list(case["shape"]), getattr(torch, side["dtype"]).itemsize
        shape[case["axis"]] = side["pool"] or shape[case["axis"]]
        return Side(shape, side["strides"], side["offset"], size, side["dtype"], bool(side["pool"]))

    src, dst = parse(case["src"]), parse(case["dst"])
    most = max(case["src"]["len"] * src.word, case["dst"]["len"] * dst.word)
    rest = (case[key] for key in ("floor_bytes", "shape", "scale", "axis"))
    return Case(case["name"], src, dst, most, *rest)


def load(path: str) -> list[Case]:
    def parse(case: dict[str, Any]) -> Case:
        size = case["itemsize"]
        word = math.gcd(size, 16)
        # An element that no dtype fits gets an axis of its own.
        parts = size // word
        src, dst = (
            Side(
                case["shape"] + [parts] * (parts > 1),
                [stride * parts for stride in side["strides"]] + [1] * (parts > 1),
                side["offset"] * parts,
                word,
            )
            for side in (case["src"], case["dst"])
        )
        most = max(case["src"]["len"], case["dst"]["len"]) * size
        return Case(case["name"], src, dst, most, case["floor_bytes"], src.shape)

    with open(path) as file:
        return [
            (parse_operation if case["src"]["dtype"] else parse)(case) for case in json.load(file)
        ]
