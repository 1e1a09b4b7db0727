"""A conversion or an indexed copy, in restride and in PyTorch."""

import restride
import torch

from .cases import Case
from .clock import Work


class Operation:
    """Views of two buffers, with a case's factors and indices."""

    def __init__(self, case: Case, dst: torch.Tensor, src: torch.Tensor) -> None:
        self.case, self.dst, self.src = case, case.dst.in_torch(dst), case.src.in_torch(src)
        seeded, device = torch.Generator().manual_seed(0), dst.device
        shapes = [] if case.scale is None else [case.scale] * 2
        self.factors = [(torch.rand(it, generator=seeded) + 0.5).to(device) for it in shapes]
        count = case.shape[case.axis]
        self.indices = [
            torch.randperm(side.shape[case.axis], generator=seeded)[:count].to(device)
            if side.is_indexed
            else None
            for side in (case.dst, case.src)
        ]

    def restride(self) -> Work:
        dst = restride.from_dlpack(self.dst).flip(self.case.dst.flips)
        src = restride.from_dlpack(self.src).flip(self.case.src.flips)
        axis, (to, of) = self.case.axis, self.indices
        if self.factors:
            scale, offset = self.factors
            return lambda: restride.rescale(
                dst, src, scale, offset, axis=axis, dst_index=to, src_index=of
            )
        return lambda: restride.copyto(
            dst, src, casting="unsafe", axis=axis, dst_index=to, src_index=of
        )

    def pytorch(self, compiled: bool) -> Work | None:
        axis, (to, of), flips = self.case.axis, self.indices, self.case.src.flips
        if self.case.dst.flips:
            return None

        def run(dst: torch.Tensor, src: torch.Tensor, *factors: torch.Tensor) -> None:
            src = src.flip(flips) if flips else src
            if (
                of is not None
                and to is None
                and src.dtype == dst.dtype
                and not (factors or compiled)
            ):
                torch.index_select(src, axis, of, out=dst)
                return
            src = src if of is None else src.index_select(axis, of)
            if factors:
                src = torch.addcmul(factors[1], src.float(), factors[0])
                if not dst.is_floating_point():
                    src = src.round().clamp(torch.iinfo(dst.dtype).min, torch.iinfo(dst.dtype).max)
            if to is None:
                dst.copy_(src)
            else:
                # It has no kernel for 8-bit floats.
                bits = torch.uint8 if dst.element_size() == 1 else dst.dtype
                dst.view(bits).index_copy_(axis, to, src.to(dst.dtype).view(bits))

        if compiled:
            torch.compiler.reset()
        call = torch.compile(run, dynamic=False) if compiled else run
        return lambda: call(self.dst, self.src, *self.factors)

    def agrees(self, work: Work) -> bool:
        """Whether it gives restride's result to within a rounding. The Rust benchmark checks that one."""
        results = []
        for each in (self.restride(), work):
            self.dst.fill_(1)
            each()
            results.append(self.dst.float())
        step = torch.finfo(self.dst.dtype).eps if self.dst.is_floating_point() else 0
        slack = 1 if self.factors and not step else 0
        return bool(torch.allclose(results[0], results[1], rtol=2 * step, atol=slack + 1e-30))
