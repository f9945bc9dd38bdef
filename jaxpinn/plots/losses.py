"""The history of the loss."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from matplotlib.ticker import MaxNLocator

from jaxpinn.plots.canvas import Figure, panels, plain

if TYPE_CHECKING:
    from jaxpinn.solution import Solution

type Entry = dict[str, Any]


def loss_figure(solution: "Solution") -> Figure:
    """A curve for each stage, and marks for the last fit: its slabs, its mesh or its march."""
    figure, ((axes,),) = panels(1, width=8.5)
    history, stages = solution.history, solution.record.state.stages
    constants = dict.fromkeys(name for stage in stages for name in stage.constants)
    varied = [n for n in constants if len({stage.constants.get(n, 1) for stage in stages}) > 1]
    marks = {}
    for number, stage in enumerate(stages):
        entries = [e for e in history if e["stage"] == number and not _is_slab(e)]
        label = ", ".join(f"{plain(name)} = {stage.constants.get(name, 1):.3g}" for name in varied)
        marks[axes.semilogy(*_curve(entries), ".-", ms=2)[0]] = label or "loss"
    label, last = _last_fit(history)
    if last:
        marks[axes.semilogy(*_curve(last), "o", color="k", mfc="none", ms=5)[0]] = label
    axes.set(title="Loss by stage", xlabel="optimiser step", ylabel="loss")
    axes.xaxis.set_major_locator(
        MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1)
    )
    if len(marks) > 1:
        figure.legend(marks, marks.values(), loc="outside right upper", ncols=len(marks) // 17 + 1)
    return figure


def _is_slab(entry: Entry) -> bool:
    return entry["optimiser"] == "least_squares"


def _curve(entries: Sequence[Entry]) -> list[list[float]]:
    return [[entry[key] for entry in entries if entry["loss"]] for key in ("step", "loss")]


def _last_fit(history: Sequence[Entry]) -> tuple[str, Sequence[Entry]]:
    """An entry's window is its slab's number, or the spans done so far in an unfinished march."""
    if slabs := list(filter(_is_slab, history)):
        firsts = [n for n, entry in enumerate(slabs) if entry["window"] == 0]
        return "last fit of slabs", slabs[max(firsts, default=0) :]
    if not history or "cells" not in history[-1]:
        return "", []
    begun = max((n for n, entry in enumerate(history[:-1], 1) if not entry["window"]), default=0)
    accepted = list({entry["window"]: entry for entry in reversed(history[begun:])}.values())
    return ("last march" if len(accepted) > 1 else "last mesh"), accepted
