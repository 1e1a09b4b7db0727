"""Draws every library's scores."""

import statistics

from matplotlib import pyplot

Scores = dict[str, dict[str, float]]


def draw(scores: Scores, title: str, path: str) -> None:
    """One line for each library: its cases, from its worst to its best."""
    figure, axes = pyplot.subplots(figsize=(8, 4.2), layout="constrained")
    for name, own in scores.items():
        values = sorted(own.values())
        shares = [100 * at / max(1, len(values) - 1) for at in range(len(values))]
        label = f"{name}: {statistics.geometric_mean(values):.2f} over {len(values)} cases"
        axes.plot(shares, values, marker=".", label=label, linewidth=3 if name == "restride" else 1)
    axes.set(title=title, xlim=(0, 100), ylim=(0, 1.15))
    axes.set(xlabel="each library's cases, worst to best (%)", ylabel="speed (1 = a dense copy)")
    axes.grid(alpha=0.3)
    axes.legend(title="geometric mean", loc="lower right")
    figure.savefig(path, dpi=110)
