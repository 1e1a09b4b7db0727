"""Times host-device transfers and batches from Python, beside PyTorch."""

import functools

import restride
import torch
from harness import clock
from harness.clock import Work


def compare(name: str, theirs: Work, ours: Work, runs: int, samples: int = 5) -> None:
    peer, own = (
        clock.on_host(work, runs, torch.cuda.synchronize, samples) for work in (theirs, ours)
    )
    print(f"{name:36} {peer * 1e6:9.1f} us, restride {own * 1e6:8.1f} us: {peer / own:5.2f} times")


def transfer(name: str, host: torch.Tensor, runs: int) -> None:
    device = torch.empty(host.shape, device="cuda")
    for way, dst, src in (("up", device, host), ("down", host, device)):
        ours = functools.partial(restride.copyto, dst, src)
        dst.zero_()
        src.fill_(1)[:9].normal_()
        ours()
        if not torch.equal(dst.to(src.device), src):
            raise SystemExit(f"{name} {way}: the result is wrong")
        compare(
            f"{name} {way}", functools.partial(dst.copy_, src), ours, runs, 3 if runs == 1 else 7
        )


def main() -> None:
    for memory in ("pinned", "pageable"):
        buffer = torch.zeros(8192 * 8200, pin_memory=memory == "pinned")
        for rows, columns in (
            (8192, 8192),
            (32, 32),
            (128, 128),
            (256, 256),
            (512, 512),
            (1024, 1024),
        ):
            name = f"{memory} {rows * columns >> 8} KiB"
            dense = buffer[: rows * columns].view(rows, columns)
            crop = buffer[: rows * (columns + 8)].view(rows, -1)[:, 3 : columns + 3]
            for layout, host in (("dense", dense), ("crop", crop), ("transpose", dense.T)):
                transfer(f"{name} {layout}", host, 1 if rows == 8192 else 20)

    srcs = [torch.rand(16, 16, 32, device="cuda").permute(2, 0, 1) for _ in range(1000)]
    dsts = [torch.empty(32, 16, 16, device="cuda") for _ in srcs]
    ours = functools.partial(restride.copyto_many, dsts, srcs)
    ours()
    if not torch.equal(torch.stack(dsts), torch.stack(srcs)):
        raise SystemExit("the batch is wrong")
    theirs = functools.partial(torch._foreach_copy_, dsts, srcs)
    compare("1,000 copies of 32 KiB", theirs, ours, 1, 15)
    compare("the same, planned", theirs, restride.Batch(dsts, srcs).run, 5)


if __name__ == "__main__":
    main()
