"""Times whole jobs from Python beside PyTorch: joins, pads, rolls, a small batch of images, and pages."""

import argparse
import functools
from collections.abc import Callable, Iterator
from typing import Literal

import restride
import torch
from harness import clock
from harness.clock import Work
from torch.nn import functional

# A name, PyTorch's way to the result, and ours into a given tensor.
Job = tuple[str, Callable[[], torch.Tensor], Callable[[torch.Tensor], None]]


def joins(device: str, size: int) -> Iterator[Job]:
    """With results of about `size` bytes."""

    def noise(dtype: torch.dtype, *shape: int) -> torch.Tensor:
        return torch.rand(max(1, shape[0]), *shape[1:], device=device).mul_(99).to(dtype)

    planes = [noise(torch.half, size // 6 // 1920, 1920) for _ in range(3)]
    yield (
        "stack 3 f16, last axis",
        lambda: torch.stack(planes, -1),
        lambda dst: restride.stack(dst, planes, -1),
    )
    rows = [noise(torch.half, size // 256, 64) for _ in range(2)]
    yield (
        "join rows of 64 f16",
        lambda: torch.cat(rows, 1),
        lambda dst: restride.concatenate(dst, rows, 1),
    )
    parts = [noise(torch.uint8, size // 4, width) for width in (3, 1)]
    yield (
        "join rows of 3 and 1 u8",
        lambda: torch.cat(parts, 1),
        lambda dst: restride.concatenate(dst, parts, 1),
    )
    pads: list[tuple[torch.dtype, Literal["constant", "reflect"]]] = [
        (torch.float, "constant"),
        (torch.float, "reflect"),
        (torch.half, "reflect"),
    ]
    for dtype, mode in pads:
        images = noise(dtype, size // 230**2 // dtype.itemsize, 224, 224)
        yield (
            f"pad 224x224 by 3, {mode} {dtype}",
            functools.partial(functional.pad, images, (3,) * 4, mode),
            functools.partial(restride.pad, src=images, widths=[(0, 0), (3, 3), (3, 3)], mode=mode),
        )
    side = int((size // 8) ** 0.5) | 1
    field = noise(torch.complex64, side, side)
    yield (
        "fftshift c64",
        lambda: torch.fft.fftshift(field),
        lambda dst: restride.roll(dst, field, side // 2, (0, 1)),
    )


def check(name: str, found: torch.Tensor, expected: torch.Tensor) -> None:
    if not torch.allclose(found.to(expected.device), expected, rtol=1e-3, atol=1e-3):
        raise SystemExit(f"{name}: the result is wrong")


def time_joins(device: str, size: int, timer: Callable[[Work], float]) -> None:
    """The floor is a dense copy of the result, scaled to the bytes of the sources and the result."""
    for name, theirs, ours in joins(device, size):
        expected = theirs()
        dst = torch.zeros_like(expected)
        ours(dst)
        check(name, dst, expected)
        to, of = (
            it.view(-1).view(torch.uint8)[: dst.nbytes // 4 * 4].view(torch.int32)
            for it in (dst, expected)
        )
        share = (1 + (224 / 230) ** 2) / 2 if "pad" in name else 1
        floor = timer(functools.partial(torch.bitwise_not, of, out=to)) * share
        own, peer = (floor / timer(work) for work in (functools.partial(ours, dst), theirs))
        print(f"{size >> 20:4} MiB {name:42} restride {own:.2f}, PyTorch {peer:.2f}")


def time_images(device: str, timer: Callable[[Work], float]) -> None:
    pixels = torch.randint(0, 256, (32, 224, 224, 3), dtype=torch.uint8, device=device)
    scale, offset = torch.rand(2, 3, 1, 1, device=device)
    src = pixels.permute(0, 3, 1, 2)
    for dtype in (torch.float, torch.half):
        dst = torch.empty(src.shape, dtype=dtype, device=device)
        ours = functools.partial(restride.rescale, dst, src, scale, offset)
        ours()
        check("images", dst, (src * scale + offset).to(dtype))
        compiled = torch.compile(lambda dst, src: dst.copy_(src * scale + offset), dynamic=False)
        theirs = functools.partial(compiled, dst, src)
        theirs()
        own, peer = (timer(work) * 1e6 for work in (ours, theirs))
        print(f"32 images to {dtype}: restride {own:.2f} us, torch.compile {peer:.2f} us")


def time_pages() -> None:
    """Random pages of 8 KiB, against a dense transfer of as many bytes."""
    count, page = 4096, (16, 2, 128)
    cache = torch.rand(4 * count, *page, device="cuda").half()
    host = torch.rand(4 * count, *page).half().pin_memory()
    ours, theirs = (torch.randperm(4 * count, device="cuda")[:count] for _ in range(2))
    turned = host.view(-1, 2, 16, 128).transpose(1, 2)
    for layout, pinned in (("same layout", host), ("heads first", turned)):
        for way, dst, src in (("down", pinned, cache), ("up", cache, pinned)):
            work = functools.partial(restride.copyto, dst, src, dst_index=ours, src_index=theirs)
            work()
            check("pages", dst[ours.to(dst.device)], src[theirs.to(src.device)])
            to, of = ((cache if it is cache else host)[:count] for it in (dst, src))
            link, own = (
                clock.on_host(it, 1, torch.cuda.synchronize, 9)
                for it in (functools.partial(to.copy_, of), work)
            )
            print(f"pages {way}, {layout}: {link / own:.2f} of the link")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    device = parser.parse_args().device
    large, small = (clock.on_gpu, clock.between) if device == "cuda" else (clock.on_host,) * 2
    time_joins(device, 256 << 20, large)
    time_joins(device, 2 << 20, small)
    if device == "cuda":
        time_pages()
    time_images(device, small)


if __name__ == "__main__":
    main()
