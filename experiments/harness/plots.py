"""The plot of error against wall time."""

import math
from collections.abc import Collection, Mapping
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from experiments.harness.worker import Result

COLUMNS = 3


def plot_races(
    path: Path,
    races: Mapping[str, Mapping[str, Result]],
    lines: Collection[str],
    levels: Collection[float] = (),
) -> None:
    """A panel for each title. The curves named in `lines` follow one run, and the others have a dot
    for each of several.
    """
    columns, rows = min(len(races), COLUMNS), math.ceil(len(races) / COLUMNS)
    figure = Figure(figsize=(4 * columns, 3.2 * rows + 0.6), layout="constrained")
    names = list(dict.fromkeys(name for results in races.values() for name in results))
    legend = {}
    for place, (title, results) in enumerate(races.items(), 1):
        panel = figure.add_subplot(rows, columns, place)
        for name, result in results.items():
            if curve := result.get("curve"):
                style, dots = ("-o", [-1]) if name in lines else ("o", None)
                (legend[name],) = panel.loglog(
                    *zip(*curve, strict=True), f"C{names.index(name)}{style}", markevery=dots
                )
        for level in levels:
            panel.axhline(level, color="grey", linestyle=":")
        panel.set(title=title, xlabel="Seconds", ylabel="Relative error")
        panel.xaxis.set(major_locator=LogLocator(subs=(1, 3)), major_formatter="{x:g}")
        panel.minorticks_off()
        panel.grid(alpha=0.3)
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=min(columns + 1, 4))
    figure.savefig(path, dpi=120)
