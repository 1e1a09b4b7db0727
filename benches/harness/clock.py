"""Timers. Each returns the median seconds of one call."""

import statistics
import time
from collections.abc import Callable

import torch

Work = Callable[[], object]


def on_host(work: Work, runs: int = 1, finish: Work = lambda: None, samples: int = 5) -> float:
    """By the wall clock, up to the return of `finish`."""

    def once() -> float:
        finish()
        start = time.perf_counter()
        for _ in range(runs):
            work()
        finish()
        return (time.perf_counter() - start) / runs

    work()
    return statistics.median(once() for _ in range(samples))


def on_gpu(work: Work, runs: int = 8) -> float:
    """By events on PyTorch's current stream."""

    def once() -> float:
        start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        # The extra call keeps the GPU busy while the timed ones are queued.
        work()
        start.record()
        for _ in range(runs):
            work()
        stop.record()
        stop.synchronize()
        return float(start.elapsed_time(stop)) / 1e3 / runs

    return statistics.median(once() for _ in range(3))


def replayed(work: Work, runs: int = 20) -> float:
    """With the calls in a CUDA graph, so that the host's pace does not count."""
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        graph.capture_begin()
        for _ in range(runs):
            work()
        graph.capture_end()
    return on_gpu(graph.replay, 2) / runs


def between(work: Work) -> float:
    """What it adds after a tiny ordinary kernel, as it would within a model."""
    tiny = torch.zeros(1, device="cuda")
    return replayed(lambda: (tiny.add_(1), work())) - replayed(lambda: tiny.add_(1))
