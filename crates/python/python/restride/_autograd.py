"""`contiguous` for PyTorch tensors that require a gradient."""

from typing import Any

import torch

from ._native import contiguous


class Contiguous(torch.autograd.Function):  # type: ignore[misc]
    """A copy, whose derivative is the identity."""

    @staticmethod
    def forward(context: Any, tensor: Any, dtype: Any) -> Any:
        context.is_complex = tensor.is_complex()
        return contiguous(tensor, dtype)

    @staticmethod
    def backward(context: Any, gradient: Any) -> Any:
        return gradient if context.is_complex else gradient.real, None
