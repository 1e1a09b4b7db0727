"""The host's time for one small copy from Python, beside each framework's own."""

import functools
import statistics
import time
from collections.abc import Callable

import cupy
import numpy
import restride
import torch

CALLS = 200  # Few enough that the driver's queue never fills.


def compare(name: str, theirs: Callable[[], object], ours: Callable[[], object]) -> None:
    def once(call: Callable[[], object]) -> float:
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(CALLS):
            call()
        return (time.perf_counter() - start) * 1e6 / CALLS

    rounds = [(once(theirs), once(ours)) for _ in range(100)]
    peer, own = (statistics.median(column) for column in zip(*rounds, strict=True))
    print(f"{name:32} {peer:6.2f} us, restride {own:6.2f} us: {peer / own:.2f} times")


def main() -> None:
    base = torch.rand(16, 8, 12, device="cuda")
    src, dst = base.permute(1, 0, 2), torch.empty(8, 16, 12, device="cuda")
    compare("Tensor.copy_", lambda: dst.copy_(src), lambda: restride.copyto(dst, src))
    compare(
        "Tensor.copy_, new view",
        lambda: dst.copy_(base.permute(1, 0, 2)),
        lambda: restride.copyto(dst, base.permute(1, 0, 2)),
    )
    compare(
        "Tensor.copy_, new destination",
        lambda: torch.empty_like(dst).copy_(src),
        lambda: restride.copyto(torch.empty_like(dst), src),
    )
    with torch.cuda.stream(torch.cuda.Stream()):
        compare(
            "Tensor.copy_, side stream", lambda: dst.copy_(src), lambda: restride.copyto(dst, src)
        )
    compare("Tensor.contiguous", src.contiguous, lambda: restride.contiguous(src))
    ours = [restride.from_dlpack(tensor).copy() for tensor in (dst, base)]
    own = functools.partial(restride.copyto, ours[0], ours[1].permute(1, 0, 2))
    compare("Tensor.copy_, restride arrays", lambda: dst.copy_(src), own)
    held = restride.from_dlpack(src)
    compare(
        "Tensor.copy_, restride view", lambda: dst.copy_(src), lambda: restride.copyto(dst, held)
    )
    half, rows = dst.half(), torch.arange(8, device="cuda").flip(0)
    compare(
        "Tensor.copy_, to f16",
        lambda: half.copy_(src),
        lambda: restride.copyto(half, src, casting="same_kind"),
    )
    compare(
        "torch.mul", lambda: torch.mul(src, 0.5, out=dst), lambda: restride.rescale(dst, src, 0.5)
    )
    compare(
        "torch.index_select",
        lambda: torch.index_select(src, 0, rows, out=dst),
        lambda: restride.copyto(dst, src, src_index=rows),
    )
    halves = [src[..., :6], src[..., 6:]]
    compare(
        "torch.cat",
        lambda: torch.cat(halves, 2, out=dst),
        lambda: restride.concatenate(dst, halves, 2),
    )
    to, of = dst.cpu(), src.cpu()
    compare("Tensor.copy_, CPU", lambda: to.copy_(of), lambda: restride.copyto(to, of))
    for module, shape in ((cupy, (16, 8, 12)), (numpy, (16, 8, 12)), (numpy, (4, 4, 4))):
        a = module.ones(shape, "f4").transpose(1, 0, 2)
        b = module.empty(a.shape, "f4")
        compare(
            f"{module.__name__}.copyto, {a.size} floats",
            functools.partial(module.copyto, b, a),
            functools.partial(restride.copyto, b, a),
        )


if __name__ == "__main__":
    main()
