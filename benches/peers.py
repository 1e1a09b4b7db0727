"""Checks and times restride and its peers on the same buffers, and draws their scores."""

import argparse
import json
import multiprocessing
import os
import statistics
from collections.abc import Callable
from typing import Any

import restride
import torch
from harness import cases, clock, plot
from harness.cases import Case
from harness.clock import Work
from harness.operations import Operation

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
DENSE = 256 << 20


class Rig:
    """Two buffers, and each library's way to copy between views of them."""

    def __init__(self, device: str, size: int) -> None:
        self.gpu = device == "cuda"
        self.lib = __import__("cupy" if self.gpu else "numpy")
        size = max(size, DENSE) // 16 * 16 + 16
        # JAX reshapes the source in whole rows, which may reach past its end.
        self.src = torch.randint(0, 64, (2 * size,), dtype=torch.uint8, device=device)
        self.dst = torch.zeros(size, dtype=torch.uint8, device=device)

    def views(self, case: Case) -> tuple[Any, Any]:
        dst, src = (self.lib.from_dlpack(buffer) for buffer in (self.dst, self.src))
        return case.dst.in_numpy(dst, self.lib), case.src.in_numpy(src, self.lib)

    def truths(self) -> torch.Tensor:
        """A source for PyTorch's bools, which must be 0 or 1."""
        return self.src[: len(self.src) // 2] & 1

    def operation(self, case: Case) -> Operation:
        is_bool = case.src.dtype == "bool"
        return Operation(case, self.dst, self.truths() if is_bool else self.src)

    def restride(self, case: Case) -> Work:
        if case.src.dtype:
            return self.operation(case).restride()

        def view(side: cases.Side, buffer: torch.Tensor) -> restride.Array:
            return restride.from_dlpack(side.in_torch(buffer)).flip(side.flips)

        dst, src = view(case.dst, self.dst), view(case.src, self.src)
        return lambda: restride.copyto(dst, src)

    def array_library(self, case: Case) -> Work | None:
        if case.src.dtype:
            return None
        dst, src = self.views(case)
        return lambda: self.lib.copyto(dst, src)

    def pytorch(self, case: Case, compiled: bool = False) -> Work | None:
        if case.src.dtype:
            return self.operation(case).pytorch(compiled)
        dst, src = case.dst.in_torch(self.dst), case.src.in_torch(self.src)
        flips = sorted(set(case.src.flips) ^ set(case.dst.flips))
        if flips and not compiled and src.flip(flips).stride() == dst.stride():
            # One pass gives the result, though in a buffer of its own.
            return lambda: src.flip(flips)

        def copy(dst: torch.Tensor, src: torch.Tensor) -> None:
            dst.copy_(src.flip(flips) if flips else src)

        if compiled:
            torch.compiler.reset()
        run = torch.compile(copy, dynamic=False) if compiled else copy
        return lambda: run(dst, src)

    def jax(self, case: Case) -> Work | None:
        import jax

        jax.config.update("jax_enable_x64", True)
        side = case.src
        if side.dtype or not case.dst.is_dense or case.dst.offset or len(side.shape) > 8:
            return None
        order = sorted(range(len(side.shape)), key=lambda axis: -abs(side.strides[axis]))
        moving = [(side.shape[at], abs(side.strides[at])) for at in order if side.strides[at]]

        def view(x: Any) -> Any:
            x = x[side.lowest :]
            for extent, stride in moving:
                short = max(0, extent * stride - x.shape[-1])
                x = jax.numpy.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, short)]) if short else x
                x = x[..., : extent * stride].reshape(*x.shape[:-1], extent, stride)
            x = x[..., 0].reshape([side.shape[at] if side.strides[at] else 1 for at in order])
            x = x.transpose([order.index(axis) for axis in range(len(order))])
            return jax.numpy.copy(jax.numpy.broadcast_to(jax.numpy.flip(x, side.flips), side.shape))

        length = side.lowest + (moving[0][0] * moving[0][1] if moving else 1)
        words = self.src.view(getattr(torch, cases.WORDS[side.word]))[:length]
        flat, run = jax.numpy.from_dlpack(words), jax.jit(view)
        return lambda: run(flat)

    def check(self, case: Case, work: Work) -> None:
        if case.src.dtype:
            if not self.operation(case).agrees(work):
                raise SystemExit(f"{case.name}: two results differ")
            return
        self.dst.fill_(255)
        result = work()
        dst, src = self.views(case)
        if result is None:
            # No source byte is 255, so this counts the bytes that were written.
            written = self.lib.count_nonzero(self.lib.from_dlpack(self.dst) != 255)
            exact = bool((dst == src).all()) and int(written) == dst.nbytes
        else:
            result = self.lib.from_dlpack(result)
            exact = bool((self.lib.flip(result, tuple(case.dst.flips)) == src).all())
        if not exact:
            raise SystemExit(f"{case.name}: a result is wrong")


def warm(device: str, own: list[Case]) -> None:
    """Fills torch.compile's cache on disk."""
    torch.set_num_threads(1)
    rig = Rig(device, max(case.buffer_bytes for case in own))
    for case in own:
        if case.src.word < 16 and (work := rig.pytorch(case, compiled=True)):
            work()


def time_jax(work: Work) -> float:
    last: list[Any] = [work()]
    return clock.on_host(
        lambda: last.__setitem__(0, work()), 40, lambda: last[0].block_until_ready(), 3
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", help="a file from the benchmark's --save-cases")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--peers", default="pytorch,arrays,jax,torch.compile")
    parser.add_argument("--same-size", action="store_true", help="for cases that fit the cache")
    parser.add_argument("--json", help="writes the scores here")
    parser.add_argument("--plot", help="draws the scores here")
    args = parser.parse_args()
    all_cases, peers = cases.load(args.cases), args.peers.split(",")
    if "torch.compile" in peers:
        os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
        count = min(len(all_cases), os.cpu_count() or 1)
        with multiprocessing.get_context("spawn").Pool(count) as pool:
            pool.starmap(warm, [(args.device, all_cases[at::count]) for at in range(count)])

    rig = Rig(args.device, max(case.buffer_bytes for case in all_cases))
    ways: dict[str, tuple[str, Callable[[Case], Work | None]]] = {
        "restride": ("restride", rig.restride),
        "pytorch": ("PyTorch", rig.pytorch),
        "arrays": ("CuPy" if rig.gpu else "NumPy", rig.array_library),
        "jax": ("JAX", rig.jax),
        # Inductor generates no code for complex numbers.
        "torch.compile": (
            "torch.compile",
            lambda case: rig.pytorch(case, True) if case.src.word < 16 else None,
        ),
    }
    timer: Callable[[Work], float] = clock.on_host
    if rig.gpu:
        timer = clock.between if args.same_size else clock.on_gpu

    def dense(size: int) -> float:
        dst, src = rig.dst[:size], rig.src[:size]
        if rig.gpu and args.same_size:
            # `copy_` would call the driver, and this is an ordinary vectorised kernel.
            to, of = (it[: size // 4 * 4].view(torch.int32) for it in (dst, src))
            return timer(lambda: torch.bitwise_not(of, out=to))
        return timer(lambda: dst.copy_(src))

    per_byte = dense(DENSE) / (2 * DENSE)
    scores: plot.Scores = {}
    for case in all_cases:
        floor = dense(case.floor_bytes // 2) if args.same_size else per_byte * case.floor_bytes
        for name, way in (ways[peer] for peer in ["restride", *peers]):
            if work := way(case):
                rig.check(case, work)
                seconds = time_jax(work) if name == "JAX" else timer(work)
                scores.setdefault(name, {})[case.name] = floor / seconds
        line = (f"{name} {own[case.name]:.2f}" for name, own in scores.items() if case.name in own)
        print(f"{case.name:24}", *line, sep="  ", flush=True)

    ours = scores["restride"]
    for name, own in scores.items():
        ratios = {case: ours[case] / score for case, score in own.items()}
        print(
            f"{name}: mean {statistics.geometric_mean(own.values()):.3f}, "
            f"worst {min(own.values()):.2f} over {len(own)} cases; restride is "
            f"{statistics.geometric_mean(ratios.values()):.2f} times as fast, and over 3% behind on",
            {case: round(ratio, 2) for case, ratio in ratios.items() if ratio < 0.97},
        )
    if args.json:
        with open(args.json, "w") as file:
            json.dump(scores, file)
    if args.plot:
        title = torch.cuda.get_device_name() if rig.gpu else "CPU"
        plot.draw(scores, f"Strided copies on {title}", args.plot)


if __name__ == "__main__":
    main()
