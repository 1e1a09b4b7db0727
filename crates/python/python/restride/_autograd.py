"""`contiguous` for PyTorch tensors that require a gradient."""

from typing import Any

import torch

from ._native import contiguous


class Contiguous(torch.autograd.Function):  # type: ignore[misc]
    """A copy, whose derivative is the identity."""

    @staticmethod
    def forward(_context: Any, tensor: Any) -> Any:
        return contiguous(tensor)

    @staticmethod
    def backward(_context: Any, gradient: Any) -> Any:
        return gradient
