"""The plot of error against wall time."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure

from experiments.harness.worker import Result


def plot_races(path: Path, races: Mapping[str, Mapping[str, Result]]) -> None:
    """A panel for each title, with a line for each contestant that finished."""
    figure = Figure(figsize=(5.5 * len(races), 4.2), layout="constrained")
    panels = figure.subplots(1, len(races), sharey=True, squeeze=False)[0]
    for panel, (title, results) in zip(panels, races.items(), strict=True):
        for number, (name, result) in enumerate(results.items()):
            if result:
                seconds, errors = zip(*result["curve"], strict=True)
                panel.semilogy(seconds, errors, f"C{number}", label=name, drawstyle="steps-post")
                panel.plot(seconds[-1], errors[-1], f"C{number}o")
        panel.set(title=title, xlabel="Seconds, compilation included", xlim=(0, None))
        panel.grid(alpha=0.3)
    panels[0].set_ylabel("Relative L2 error")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    figure.savefig(path, dpi=150)
