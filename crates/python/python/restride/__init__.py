"""Copies between any two strided layouts, for every framework that speaks DLPack."""

from ._native import (
    Array,
    Batch,
    contiguous,
    copyto,
    copyto_many,
    device_count,
    empty,
    from_dlpack,
    rescale,
    synchronize,
)

__all__ = [
    "Array",
    "Batch",
    "contiguous",
    "copyto",
    "copyto_many",
    "device_count",
    "empty",
    "from_dlpack",
    "rescale",
    "synchronize",
]
