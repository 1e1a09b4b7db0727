"""Copies between any two strided layouts, for every framework that speaks DLPack."""

from ._native import Array, Batch, copyto, copyto_many, empty, from_dlpack, has_cuda

__all__ = ["Array", "Batch", "copyto", "copyto_many", "empty", "from_dlpack", "has_cuda"]
