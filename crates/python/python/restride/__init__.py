"""Copies between any two strided layouts, for every framework that speaks DLPack."""

from ._native import Array, copyto, empty, from_dlpack, has_cuda

__all__ = ["Array", "copyto", "empty", "from_dlpack", "has_cuda"]
