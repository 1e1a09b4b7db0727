"""Copies between any two strided layouts, for every framework that speaks DLPack."""

from ._native import (
    Array,
    Batch,
    concatenate,
    contiguous,
    copyto,
    copyto_many,
    device_count,
    empty,
    from_dlpack,
    pad,
    rescale,
    roll,
    stack,
    synchronize,
)

__all__ = [
    "Array",
    "Batch",
    "concatenate",
    "contiguous",
    "copyto",
    "copyto_many",
    "device_count",
    "empty",
    "from_dlpack",
    "pad",
    "rescale",
    "roll",
    "stack",
    "synchronize",
]
