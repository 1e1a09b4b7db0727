"""Fits the weights of the GPU planner's cost model to the output of `sweep --terms`.

The formula mirrors `Demand::cost`. It rewrites the numbers in `weights.rs`.
"""

import re
import sys
from pathlib import Path

import torch

GROUPS = ("memory", "issue", "latency")
STEPS = 500
WEIGHTS = Path(__file__).parent.parent / "crates/host/src/gpu/plan/weights.rs"
# A term is ((name, weight), count).
TERM = re.compile(r'\(\("(\w+)", ([^)]+)\), ([^)]+)\)')


class Kernel:
    """The trials of one kernel, with weights that start from those they were planned by."""

    def __init__(self, demands: list[str]) -> None:
        def fields(name: str) -> list[str]:
            pattern = re.compile(rf"{name}: (\[.*?\]|[^,}} ]+)")
            return [pattern.findall(demand)[0] for demand in demands]

        def column(name: str) -> torch.Tensor:
            return torch.tensor([float(field) for field in fields(name)])

        terms = {group: [TERM.findall(field) for field in fields(group)] for group in GROUPS}
        self.names = {group: [term[0] for term in terms[group][0]] for group in GROUPS}
        self.counts = {
            group: torch.tensor([[float(term[2]) for term in own] for own in terms[group]])
            for group in GROUPS
        }
        self.start = {
            group: torch.tensor([float(term[1]) for term in terms[group][0]]).log()
            for group in GROUPS
        }
        self.logs = {group: self.start[group].clone().requires_grad_() for group in GROUPS}
        self.blocks, self.resident = column("blocks"), column("resident")
        self.uncached = (column("footprint") / (48 << 20) - 0.33).clamp(0, 1)

    def nanoseconds(self) -> torch.Tensor:
        memory, issue, latency = (self.counts[group] @ self.logs[group].exp() for group in GROUPS)
        waves = self.blocks / (132 * self.resident)
        limits = [
            memory * (0.58 + 0.42 * self.uncached),
            issue,
            latency * waves,
            0.56 * self.blocks,
        ]
        slowest: torch.Tensor = torch.stack(limits).norm(p=4, dim=0)
        return 550 + 0.6 * latency + slowest

    def distance(self) -> torch.Tensor:
        """How far the weights have moved. Those that the trials do not settle should stay."""
        return torch.cat([self.logs[group] - self.start[group] for group in GROUPS]).square().sum()


def main() -> None:
    # A row has a case, a score, microseconds, choices, a kernel and its demand.
    kinds: dict[str, list[list[str]]] = {}
    for path in sys.argv[1:]:
        for line in Path(path).read_text().splitlines():
            row = line.split(";")
            kinds.setdefault(TERM.findall(row[5])[0][0], []).append([path + row[0], *row[1:]])
    kernels = [Kernel([row[5] for row in own]) for own in kinds.values()]
    rows = [row for own in kinds.values() for row in own]
    names = {name: at for at, name in enumerate(dict.fromkeys(row[0] for row in rows))}
    case = torch.tensor([names[row[0]] for row in rows])
    measured = torch.tensor([float(row[2]) * 1e3 for row in rows]).clamp(min=100).log()

    def per_case(values: torch.Tensor, how: str) -> torch.Tensor:
        return torch.zeros(len(names)).scatter_reduce(0, case, values, how, include_self=False)

    def shares(logits: torch.Tensor) -> torch.Tensor:
        odds = (logits - per_case(logits.detach(), "amax")[case]).exp()
        return odds / per_case(odds, "sum")[case]

    def estimates() -> torch.Tensor:
        return torch.cat([kernel.nanoseconds() for kernel in kernels]).log()

    # What matters is the time lost to the plan that is picked, and then the error near the best.
    regret, near = measured - per_case(measured, "amin")[case], shares(-4 * measured)
    print(f"mean loss before: {per_case(shares(-1e5 * estimates()) * regret, 'sum').mean():.3f}")
    optimizer = torch.optim.Adam([logs for kernel in kernels for logs in kernel.logs.values()])
    for step in range(STEPS):
        optimizer.param_groups[0]["lr"] = 0.03 * (1 - step / STEPS)
        estimated = estimates()
        error = estimated - measured
        bias = per_case(near * error, "sum")
        # The pick is soft at first, or a kernel that starts out too dear would never be tried.
        picked = shares(-100 * min(1, 0.3 + step / STEPS) * estimated)
        losses = near * (error - bias[case]).abs() + 10 * picked * regret
        loss = (per_case(losses, "sum") + 0.25 * bias.abs()).mean()
        optimizer.zero_grad()
        (loss + 1e-4 * sum(kernel.distance() for kernel in kernels)).backward()
        optimizer.step()
    print(f"mean loss after: {per_case(shares(-1e5 * estimates()) * regret, 'sum').mean():.3f}")
    text = WEIGHTS.read_text()
    for kernel in kernels:
        for group, logs in kernel.logs.items():
            for name, weight in zip(kernel.names[group], logs.exp().tolist(), strict=True):
                number = re.sub(r"e\+?(-?)0?(\d)", r"e\1\2", f"{weight:.2e}")
                text = re.sub(rf"\b{name} = [^;]+", f"{name} = {number}", text)
    WEIGHTS.write_text(text)


if __name__ == "__main__":
    main()
